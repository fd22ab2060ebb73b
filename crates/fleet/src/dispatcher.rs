//! What a service does for the fleet beside answering its callers: it grants, ends what nobody will, and tidies.

use std::{
    sync::{Arc, atomic::AtomicU64},
    thread,
    time::{Duration, Instant},
};

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    ids::RunId,
    signature::{Envelope, PublicKey},
};
use countersign_host::output::warn;
use countersign_records::{Local, export};
use countersign_runner::fleet::PlanBytes;
use countersign_store::{
    Records,
    config::{Config, KnownKey},
};

use crate::{
    Bell, Database,
    complaints::Complaints,
    database::{Audience, Claimed, Closing},
    publisher::Publisher,
};

const TICK: Duration = Duration::from_secs(1);
/// A worker that is silent for so long is lost.
const LOST: Duration = Duration::from_secs(30);
/// After a longer pause between ticks, the silence may have been the database's or our own.
const LAPSE: Duration = Duration::from_secs(8);
const TIDY_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Dispatcher {
    pub local: Arc<Local>,
    pub database: Arc<Database>,
    pub service: String,
    /// How many remotes refused what was last pushed to them.
    pub failing_remotes: Arc<AtomicU64>,
}

/// For how long this service has reached the database without a break.
struct Contact {
    since: Instant,
    last: Instant,
}

impl Dispatcher {
    /// Its threads last as long as the process. `ended` is rung when a run has ended.
    pub fn start(local: &Arc<Local>, ended: &Arc<Bell>) -> Result<Self> {
        let settings = local.config.require_a_fleet(&local.home)?;
        let database = Arc::new(Database::new(&settings.database, 8)?);
        database.require_our_schema()?;
        let (service, failing_remotes) = (local.runner.service_id()?, Arc::default());
        let dispatcher = Self { local: Arc::clone(local), database, service, failing_remotes };
        dispatcher.show_up(&Ok(dispatcher.listed_workers()?))?;

        let needed = Arc::new(Bell::default());
        dispatcher
            .database
            .listen(vec![(Audience::Services, Arc::clone(&needed)), (Audience::Callers, Arc::clone(ended))]);
        let [granting, watching, tidying] = [(); 3].map(|()| dispatcher.clone());
        thread::spawn(move || granting.keep_granting(&needed));
        thread::spawn(move || watching.keep_watch());
        thread::spawn(move || tidying.keep_tidy());
        for destination in &settings.publish {
            let (publisher, ended) = (Publisher::new(&dispatcher, destination)?, Arc::clone(ended));
            thread::spawn(move || publisher.keep_publishing(&ended));
        }
        Ok(dispatcher)
    }

    fn keep_granting(&self, needed: &Bell) {
        let mut complaints = Complaints::default();
        loop {
            let heard = needed.so_far();
            complaints.about(self.grant_claims().and_then(|()| self.end_runs()));
            needed.wait(heard, TICK);
        }
    }

    fn keep_watch(&self) {
        let (mut complaints, mut contact) = (Complaints::default(), None::<Contact>);
        loop {
            let listed = self.listed_workers();
            let reached = self.show_up(&listed).and_then(|()| self.database.give_up_on_the_unclaimed());
            let is_there = reached.is_ok();
            complaints.about(reached.and(listed));
            let unbroken = contact.take().filter(|contact| contact.last.elapsed() < LAPSE);
            contact = is_there
                .then(|| Contact { since: unbroken.map_or_else(Instant::now, |it| it.since), last: Instant::now() });
            if contact.as_ref().is_some_and(|contact| contact.since.elapsed() > LOST) {
                let _ = self.database.give_up_on_the_lost(LOST.as_secs_f64());
            }
            thread::sleep(TICK);
        }
    }

    fn keep_tidy(&self) {
        let mut complaints = Complaints::default();
        loop {
            complaints
                .about(self.database.tidy(&self.local.config).and_then(|()| self.local.runner.forget_old_grants()));
            thread::sleep(TIDY_EVERY);
        }
    }

    fn listed_workers(&self) -> Result<Option<Vec<KnownKey>>> {
        Config::load(&self.local.home)?.require_a_fleet(&self.local.home)?.worker_keys()
    }

    /// With the workers that it takes now. While that list cannot be read it takes none.
    fn show_up(&self, listed: &Result<Option<Vec<KnownKey>>>) -> Result<()> {
        let admits = listed.clone().unwrap_or(Some(Vec::new())).map(|keys| keys.iter().map(|it| it.key.id()).collect());
        self.database.service_is_there(&self.service, &self.local.runner.current_key(Role::Runner)?.key_id, admits)
    }

    fn grant_claims(&self) -> Result<()> {
        for (run, claimed) in self.database.claims_at(&self.service)? {
            let Claimed { voucher, key } = match claimed {
                Ok(claimed) => claimed,
                Err(why) => {
                    self.database.give_up(&run, &why.message, false)?;
                    continue;
                }
            };
            match self.local.runner.assign(voucher, key) {
                Ok(grant) => self.database.grant(&run, &grant)?,
                // No grant can ever come of that voucher.
                Err(why) if why.code == Code::NotPermitted => self.database.give_up(&run, &why.message, false)?,
                Err(why) => {
                    warn(&format!("run {run} was not granted: {why}. {}", why.hint));
                    self.database.reject_claim(&run)?;
                }
            }
        }
        Ok(())
    }

    fn end_runs(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (run, closing) in self.database.closing(&self.service)? {
            match closing.map(|closing| self.sign_the_end(&run, closing)) {
                Ok(Ok(envelope)) => self.database.close(&run, &envelope, signer_of(&envelope, &self.local)?)?,
                Ok(Err(why)) if is_passing(&why) => outcome = Err(why),
                Ok(Err(why)) | Err(why) => self.database.discard(&run, &why)?,
            }
        }
        outcome
    }

    fn sign_the_end(&self, run: &RunId, Closing { digest, origin, voucher, ending }: Closing) -> Result<Vec<u8>> {
        self.local.runner.end(voucher, PlanBytes::of(&self.database.plan(&digest)?)?, origin, ending)?;
        // An earlier try may have died before it signed.
        self.local.recover();
        export::envelope(&self.local.store, run)
    }
}

/// Whether it is no fault of the run's, so that a later try may do better.
fn is_passing(why: &Error) -> bool {
    matches!(why.code, Code::DatabaseUnavailable | Code::StorageFailed | Code::StorageFull | Code::NoReceipt)
}

/// Which of this home's keys signed a receipt.
pub fn signer_of(envelope: &[u8], local: &Local) -> Result<PublicKey> {
    let envelope = Envelope::parse(envelope).map_err(Error::storage)?;
    let key = local.runner.public_keys()?.into_iter().find(|key| key.id() == envelope.named_key());
    key.ok_or_else(|| Error::storage("the receipt's key has gone"))
}
