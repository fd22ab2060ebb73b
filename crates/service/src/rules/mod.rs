//! The service's rules: who a caller is, what is theirs, what they may plan, how much, and whose word starts a run.
//!
//! REST, the web page and Telegram are front ends onto these blocking functions, and decide nothing themselves.
//! Every function that touches a plan or a run takes a `Caller`, and shows them only what is theirs.
//!
//! ```text
//! inspect -> challenge -> submit          a visitor's phrase: `guest` only, signed with the visitor key
//! inspect -> enqueue -> an approver       everything else: signed with the runner's key
//! ```

mod accounts;
mod approvals;
mod callers;
mod challenges;
mod changes;
mod evidence;
mod gate;
mod leases;
mod plans;
mod quotas;
mod request_id;
mod runs;
mod sessions;
mod submissions;
mod telegram;
mod terms;
mod workers;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_fetch::Guard;
use countersign_fleet::{Bell, Database, Dispatcher};
use countersign_format::{
    error::{Code, Error, Result},
    ids,
};
use countersign_host::{output::warn, tenancy::Tenancy};
use countersign_records::{Local, Runs};
use countersign_runner::doctor::Offer;
use countersign_source::Served;
use countersign_store::{
    Records,
    config::{self, ServiceConfig},
    database::{Callers, Charges},
    profiles::Profile,
};

pub use self::{
    approvals::Decision,
    callers::{Caller, Door},
    challenges::Prompt,
    evidence::Keys,
    request_id::RequestId,
    submissions::{QueueRequest, Submission},
    terms::Terms,
};
use self::{
    callers::Accounts,
    gate::{Embedded, Gate},
    leases::Leases,
    plans::Inspections,
};

pub struct Service {
    local: Arc<Local>,
    gate: Box<dyn Gate>,
    fleet: Option<Dispatcher>,
    /// What visitors may plan.
    sources: Served,
    accounts: Accounts,
    session_secret: [u8; 32],
    /// Probed once, as anyone may ask for it.
    offer: Offer,
    /// Held from looking at a quota, a request id or the leases until the answer is acted on.
    turn: Mutex<()>,
    /// Held from looking for a challenge to show again until a new one is open.
    repeating: Mutex<()>,
    inspections: Inspections,
    leases: Leases,
    /// Rung when a run has ended, and when the service closes.
    ended: Arc<Bell>,
    /// Keeps out a second service, which would have a `turn` and leases of its own. None if it serves only its owner.
    tenancy: Option<Tenancy>,
}

/// Where the service keeps what it knows: its home's store, or a fleet's database.
trait Books: Records + Callers + Charges {}

impl<T: Records + Callers + Charges> Books for T {}

impl Service {
    /// Runs that an earlier service left unfinished have their `interrupted` receipts when this returns.
    pub fn open() -> Result<Arc<Self>> {
        let (home, config) = Local::settings()?;
        let (local, ended) = (Arc::new(Local::start_a_server(home, config)?), Arc::default());
        let is_in_a_fleet = local.config.fleet.is_some();
        // The services of a fleet take their turns in its database.
        let tenancy = if is_in_a_fleet { Tenancy::shared(&local.home) } else { Tenancy::sole(&local.home) }?;
        let fleet = is_in_a_fleet.then(|| Dispatcher::start(&local, &ended)).transpose()?;
        Self::with(local, fleet, ended, Some(tenancy))
    }

    /// For this account itself, come over SSH. It is as one more of its commands, and is no part of a fleet.
    pub fn open_for_its_owner() -> Result<Arc<Self>> {
        Self::with(Arc::new(Local::start()?), None, Arc::default(), None)
    }

    fn with(
        local: Arc<Local>,
        fleet: Option<Dispatcher>,
        ended: Arc<Bell>,
        tenancy: Option<Tenancy>,
    ) -> Result<Arc<Self>> {
        let misconfigured = |why: String| config::broken(&local.home.config_file(), &why);
        let sources = sources(&local).map_err(misconfigured)?;
        let accounts = Accounts::look_up(&local.config.service).map_err(misconfigured)?;
        let gate: Box<dyn Gate> = match &fleet {
            Some(fleet) => Box::new(fleet.clone()),
            None => Box::new(Embedded::new(Arc::clone(&local))),
        };
        let mut offer = local.runner.offer()?;
        if fleet.is_some() {
            // No worker starts on a host that cannot sandbox, and this host need not.
            (offer.sandbox.available, offer.sandbox.problem) = (true, None);
        }
        let session_secret = books(&local, fleet.as_ref()).session_secret(ids::random()?)?;
        let (turn, repeating, inspections, leases) = Default::default();
        Ok(Arc::new(Self {
            local,
            gate,
            fleet,
            sources,
            accounts,
            session_secret,
            offer,
            turn,
            repeating,
            inspections,
            leases,
            ended,
            tenancy,
        }))
    }

    /// None unless it is in a fleet.
    pub fn database(&self) -> Option<&Database> {
        self.fleet.as_ref().map(|fleet| &*fleet.database)
    }

    pub fn failing_remotes(&self) -> u64 {
        self.fleet.as_ref().map_or(0, |fleet| fleet.failing_remotes.load(std::sync::atomic::Ordering::Relaxed))
    }

    pub fn settings(&self) -> &ServiceConfig {
        &self.local.config.service
    }

    /// Without its runner, a service can only read.
    pub fn require_its_runner(&self) -> Result<()> {
        self.local.runner.require_alive()
    }

    /// An error as a caller may see it. A fault of ours goes to the log, as it names our files.
    pub fn disclose(error: Error) -> Error {
        let shown = masked(error.clone());
        if shown != error {
            warn(&format!("{error}. {}", error.hint));
        }
        shown
    }

    fn books(&self) -> &dyn Books {
        books(&self.local, self.fleet.as_ref())
    }

    fn records(&self) -> Runs<'_> {
        Runs { store: self.books(), ..self.local.runs() }
    }

    fn require_execution(&self) -> Result<()> {
        if self.settings().allow_execution || self.tenancy.is_none() {
            return Ok(());
        }
        Err(Error::new(
            Code::ExecutionDisabled,
            "execution is off on this service",
            "Nothing ran. The operator turns it on with `allow_execution = true` under [service].",
        ))
    }
}

fn books<'a>(local: &'a Local, fleet: Option<&'a Dispatcher>) -> &'a dyn Books {
    match fleet {
        Some(fleet) => &*fleet.database,
        None => &local.store,
    }
}

fn masked(error: Error) -> Error {
    if !matches!(error.code, Code::StorageFailed | Code::StorageFull | Code::InvalidConfig | Code::GitFailed) {
        return error;
    }
    Error::new(error.code, "the service could not do that", "Its log has the cause; tell the operator.")
}

fn sources(local: &Local) -> Result<Served, String> {
    let settings = &local.config.service;
    for name in settings.profiles.iter().filter(|_| settings.allow_visitors) {
        Profile::load(name, &local.home, &local.config).map_err(|why| format!("service.profiles: {why}"))?;
    }
    let roots = settings.roots.iter().map(|root| {
        let folder = root.canonicalize().ok().filter(|real| real.is_dir());
        folder.ok_or_else(|| format!("service.roots has {}, which is not a folder", root.display()))
    });
    let guard = Guard::of_the_service(&local.config);
    Ok(Served {
        roots: roots.collect::<Result<_, _>>()?,
        guard,
        registries: settings.allow_packages,
        is_a_visitor: true,
        parcel: None,
        depot: None,
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
