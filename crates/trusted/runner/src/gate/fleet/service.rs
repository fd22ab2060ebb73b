//! A service's half: it judges the answer, and signs one grant for it.

use std::{env, time::Duration};

use countersign_format::{
    approval::Role,
    error::{Error, Result},
    fleet::{Assignment, Manifest, Pack, Pool, Voucher},
    ids::PlanDigest,
    outcome::Outcome,
    plan::SealedPlan,
    run::{Origin, PlanView},
    signature::{PublicKey, Signed},
    units::now,
};
use countersign_store::{config::Config, database::Request};
use jiff::Timestamp;

use super::{Ledger, refused};
use crate::{
    fleet::{Ending, PlanBytes},
    gate::{Answer, Gate, Question, log_approval, mismatch},
    receipt::{Finished, Observed},
    require_a_runnable_check,
};

/// For the worker to get the source and start.
const GRANT_LIFE: Duration = Duration::from_secs(600);

impl Gate<'_> {
    /// Under both keys, as a worker may be given only one.
    pub fn endorse(&self, digest: &PlanDigest, packs: Vec<Pack>) -> Result<Vec<Signed<Manifest>>> {
        let plan_digest = self.store.plan(digest)?.digest().clone();
        let manifest = Manifest { plan_digest, architecture: env::consts::ARCH.to_owned(), packs };
        [Role::Runner, Role::Visitor].into_iter().map(|role| self.keyring.current(role)?.sign(&manifest)).collect()
    }

    pub fn ask(
        &self,
        request: &Request,
        plan: &PlanBytes,
        earlier: Option<(PlanBytes, Signed<Voucher>)>,
    ) -> Result<Question> {
        // The screen leaves out what was approved before, so only our own signature may say that it was.
        let earlier = earlier.and_then(|(plan, voucher)| {
            let (plan, approval) = (plan.open().ok()?, self.own(&voucher).ok()?.approval);
            let holds = *plan.digest() == approval.plan_digest && Role::of(&approval) == Role::Runner;
            holds.then_some((plan, approval.approved_at))
        });
        self.question_for(&self.pool()?, request, self.plan_of(request, plan)?, earlier)
    }

    pub fn approve(
        &self,
        request: Request,
        plan: &PlanBytes,
        answer: Answer,
        for_a_visitor: bool,
    ) -> Result<Signed<Voucher>> {
        self.plan_of(&request, plan)?;
        let pool = self.pool()?;
        let approval = self.approval_of(request, answer, &pool)?;
        log_approval(&approval);
        let (key, expires_at) =
            (self.keyring.current(Role::of(&approval))?, after(self.config.admission_wait_seconds)?);
        key.sign(&Voucher { approval, pool, for_a_visitor, expires_at })
    }

    pub fn assign(&self, voucher: &Signed<Voucher>, worker: PublicKey) -> Result<Signed<Assignment>> {
        let Voucher { approval, pool, for_a_visitor, expires_at } = self.own(voucher)?;
        if pool != self.pool()? || now() >= expires_at {
            return Err(refused("it was approved at another service, or too long ago"));
        }
        Ledger::open(self.vetting.home)?.grant(&approval.run_id.clone(), || {
            if self.store.run(&approval.run_id).is_ok() {
                return Err(refused("this service has ended it"));
            }
            let (role, config) = (Role::of(&approval), Config::load(self.vetting.home)?);
            let listed = config.require_a_fleet(self.vetting.home)?.worker_keys()?;
            if listed.as_ref().is_some_and(|keys| !keys.iter().any(|it| it.key == worker && it.may_sign_for(role))) {
                return Err(Error::invalid(
                    format!("fleet.worker_keys lacks {}", worker.id()),
                    "List it, if it is yours.",
                ));
            }
            tracing::info!(run = %approval.run_id, worker = worker.id(), "granted");
            let (vouched, expires_at) = (listed.is_some(), after(GRANT_LIFE.as_secs())?);
            let key = self.keyring.current(role)?;
            key.sign(&Assignment { approval, pool, for_a_visitor, service: key.public(), worker, vouched, expires_at })
        })
    }

    /// Any service may end any run. For an approval that it cannot check, it signs with the key that CI does not trust.
    pub fn end(&self, voucher: &Signed<Voucher>, plan: &PlanBytes, origin: Origin, ending: &Ending) -> Result<()> {
        let (role, Voucher { approval, pool, for_a_visitor, .. }) = match self.own(voucher) {
            Ok(own) => (Role::of(&own.approval), own),
            Err(_) => (Role::Visitor, voucher.unchecked().map_err(|why| refused(&why))?.0),
        };
        let (plan, pool) = (plan.open()?, Pool { name: pool, grant: None });
        if (plan.digest(), &plan.commit) != (&approval.plan_digest, &approval.commit) {
            return Err(mismatch("the approval is of another plan"));
        }
        let observed = match ending {
            Ending::Cancelled => Observed::nothing(&plan, Outcome::Cancelled, "cancelled before it started"),
            Ending::Interrupted(why) => Observed::nothing(&plan, Outcome::Interrupted, &format!("{why:.500}")),
        };
        let (key, request) = (self.keyring.current(role)?, Request::behind(&approval, &plan, origin.clone(), pool));
        self.store.save_plan(&PlanView { plan: plan.clone(), origin })?;
        self.store.adopt_job(&request, &approval, for_a_visitor, self.custody.id())?;
        if self.store.run(&approval.run_id)?.envelope.is_none() {
            Finished { plan, approval, key, pool: request.pool, observed }.sign(self.store, &[])?;
        }
        Ok(())
    }

    fn pool(&self) -> Result<String> {
        let service = Ledger::open(self.vetting.home)?.service_id()?;
        Ok(Pool::name_of(&self.keyring.current(Role::Runner)?.public(), service.as_ref()))
    }

    /// Only under the key that is in use for its kind of approval.
    fn own(&self, voucher: &Signed<Voucher>) -> Result<Voucher> {
        let not_ours = |why: String| refused(&format!("this service did not approve it: {why}"));
        let role = Role::of(&voucher.unchecked().map_err(not_ours)?.0.approval);
        Ok(voucher.open([&self.keyring.current(role)?.public()]).map_err(not_ours)?.0)
    }

    /// The plan of a request that could have been made here.
    fn plan_of(&self, request: &Request, plan: &PlanBytes) -> Result<SealedPlan> {
        let (plan, life) = (plan.open()?, request.expires_at.duration_since(request.requested_at).unsigned_abs());
        if (plan.digest(), &plan.commit) != (&request.digest, &request.commit) {
            return Err(mismatch("the request is for another plan"));
        }
        if life > Duration::from_secs(self.config.approval_expiry_seconds) {
            return Err(mismatch("the request would live longer than this service's approval_expiry_seconds"));
        }
        require_a_runnable_check(&plan)?;
        self.vetting.vet_terms(&plan).map(|()| plan)
    }
}

fn after(seconds: u64) -> Result<Timestamp> {
    now().checked_add(Duration::from_secs(seconds)).map_err(Error::storage)
}
