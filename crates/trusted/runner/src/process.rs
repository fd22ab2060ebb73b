//! The runner's process: it takes each call on a thread of its own, until its front end has gone.

use std::{
    collections::VecDeque,
    env, io,
    os::{fd::AsFd, unix::net::UnixStream},
    process::ExitCode,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use countersign_format::{
    adapters::Adapters,
    error::{Error, Result},
    ids::RunId,
    plan::SealedPlan,
};
use countersign_host::{custody::Custody, home::Home, link, signals::Interrupt};
use countersign_sandbox::{
    confine,
    role::{self, Role},
};
use countersign_store::{Store, config::Config};
use nix::sys::signal::{SigSet, Signal};
use serde::Serialize;
use tracing::level_filters::LevelFilter;

use crate::{
    Observer,
    doctor::Doctor,
    fleet::FleetCall,
    gate::{Gate, Grant, SignatureRules, approver, fleet::Ledger},
    interface::{Call, Event, LOG_VARIABLE, MAX_MESSAGE_BYTES, Progress, Started, Waiting},
    keyring::Keyring,
    notify::Notifier,
    recover::recover,
    run::{self, Executor, Means},
    vetting::{Vetting, require_a_runnable_check},
};

/// How often a thread that waits looks whether it should end.
const POLL_MS: u16 = 100;

struct Process {
    home: Home,
    config: Config,
    store: Store,
    adapters: &'static Adapters,
    /// Made on first need, so that reading and `gc` work on a full disk.
    executor: OnceLock<Executor>,
    notifier: Notifier,
}

/// After a signal, or when the front end has closed its link, runs stop and get their receipts.
struct Closing {
    signalled: Interrupt,
    front_end_gone: AtomicBool,
}

/// One call's connection.
struct Caller<'a> {
    connection: UnixStream,
    closing: &'a Closing,
}

pub fn main(adapters: &'static Adapters) -> ExitCode {
    // If the front end is killed, so is all that it started. The next runner then signs what was left.
    confine::die_with_the_parent();
    // Or a warning, written to the terminal from our own process group, could stop us.
    let _ = SigSet::from(Signal::SIGTTOU).thread_block();
    let level = env::var(LOG_VARIABLE).ok().filter(|level| !level.is_empty()).and_then(|level| level.parse().ok());
    let log = tracing_subscriber::fmt().with_max_level(level.unwrap_or(LevelFilter::OFF));
    log.with_writer(io::stderr).with_target(false).log_internal_errors(false).init();

    let mut folders = env::args_os().skip(2).map(Into::into);
    let home = folders.next().zip(folders.next()).map(|(config, state)| Home::at(config, state));
    let (Some(home), Ok(control), Ok(signalled)) = (home, role::own_link(), Interrupt::catch()) else {
        return ExitCode::FAILURE;
    };
    let (process, closing) = (Process::open(home, adapters), &Closing { signalled, front_end_gone: false.into() });
    thread::scope(|scope| {
        while !closing.has_begun() {
            if !link::has_news(&control, POLL_MS) {
                continue;
            }
            // A call for which there is no descriptor or no thread is lost, and the runs go on.
            let mut connections = VecDeque::new();
            if !matches!(link::receive_descriptors(&control, &mut [0], &mut connections), Ok(1)) {
                closing.front_end_gone.store(true, Ordering::SeqCst);
            }
            for caller in connections.into_iter().map(|it| Caller { connection: it.into(), closing }) {
                let _ = thread::Builder::new().spawn_scoped(scope, || attend(&process, caller));
            }
        }
    });
    ExitCode::SUCCESS
}

fn attend(process: &Result<Process>, caller: Caller<'_>) {
    match (process, link::receive(&caller.connection, MAX_MESSAGE_BYTES)) {
        (Ok(process), Ok(call)) => process.take(call, caller),
        (Err(why), _) => caller.reply(&Err::<(), _>(why.clone())),
        (_, Err(cause)) => caller.reply(&Err::<(), _>(Error::invalid(cause.to_string(), "Send the runner less."))),
    }
}

impl Process {
    fn open(home: Home, adapters: &'static Adapters) -> Result<Self> {
        let (config, store) = (Config::load(&home)?, Store::open(&home)?);
        Keyring::remove_drafts(&home);
        recover(&home, &store);
        Ok(Self { home, config, store, adapters, executor: OnceLock::new(), notifier: Notifier::default() })
    }

    fn take(&self, call: Call, caller: Caller<'_>) {
        let (gate, keyring) = (|| self.gate(), || Keyring::open(&self.home));
        let doctor =
            || Ok(Doctor { home: &self.home, config: &self.config, store: &self.store, executor: self.executor()? });
        match call {
            Call::WarmUp => self.executor().into_iter().for_each(Executor::warm_up),
            Call::Begin { proposal, channel } => caller.reply(&self.store.plan(&proposal.digest).and_then(|plan| {
                self.get_ready(&plan)?;
                gate()?.begin(plan, proposal.origin, channel, approver(&proposal.via))
            })),
            Call::Redeem { ticket, answer } => self.run(gate().and_then(|gate| gate.redeem(&ticket, answer)), caller),
            Call::Enqueue { proposal, asker, roots } => {
                let queued = gate().and_then(|gate| gate.enqueue(proposal, asker.as_ref()));
                caller.reply(&queued.as_ref().map(|request| &request.run_id));
                queued.iter().for_each(|request| self.notifier.notify(&self.config.notify_command, request, &roots));
            }
            Call::Waiting => {
                let waiting = gate().and_then(|gate| gate.waiting());
                caller.reply(&waiting.map(|all| all.into_iter().map(Waiting::from).collect::<Vec<_>>()));
            }
            Call::LookAt(run) => caller.reply(&gate().and_then(|gate| {
                let (request, plan, question) = gate.look_at(&run)?;
                self.get_ready(&plan).map(|()| (Waiting::from(request), question))
            })),
            Call::Answer { run, channel, via, answer } => {
                self.run(gate().and_then(|gate| gate.redeem_queued(&run, channel, approver(&via), answer)), caller);
            }
            Call::Cancel(run) => caller.reply(&self.cancel(&run)),
            Call::AllowUnsigned => caller.reply(&SignatureRules::load(&self.home).and_then(|it| it.allow_unsigned())),
            Call::Recover => {
                recover(&self.home, &self.store);
                caller.reply(&Ok::<_, Error>(()));
            }
            Call::Keys => caller.reply(&keyring().and_then(|keyring| keyring.list())),
            Call::CurrentKey(role) => caller.reply(&keyring().and_then(|keyring| keyring.in_use(role))),
            Call::Rotate(role) => caller.reply(&self.require_no_run().and_then(|()| keyring()?.rotate(role))),
            Call::Diagnose => caller.reply(&doctor().and_then(|doctor| doctor.diagnose())),
            Call::Offer => caller.reply(&doctor().and_then(|doctor| doctor.offer())),
            Call::Isolation => caller.reply(&doctor().and_then(|doctor| doctor.isolation())),
            Call::StartErrand => self.keep_an_errand(&caller),
            Call::Fleet(call) => match gate() {
                Ok(gate) => self.take_a_fleets(*call, &gate, caller),
                Err(why) => caller.reply(&Err::<(), _>(why)),
            },
        }
    }

    fn take_a_fleets(&self, call: FleetCall, gate: &Gate<'_>, caller: Caller<'_>) {
        let ledger = || Ledger::open(&self.home);
        match call {
            FleetCall::ServiceId => caller.reply(&ledger().and_then(|ledger| ledger.service_id())),
            FleetCall::Endorse { digest, packs } => caller.reply(&gate.endorse(&digest, packs)),
            FleetCall::Ask { request, plan, earlier } => caller.reply(&gate.ask(&request, &plan, earlier)),
            FleetCall::Notify { request, roots } => {
                caller.reply(&Ok::<_, Error>(()));
                self.notifier.notify(&self.config.notify_command, &request, &roots);
            }
            FleetCall::Approve { request, plan, answer, for_a_visitor } => {
                caller.reply(&gate.approve(request, &plan, answer, for_a_visitor));
            }
            FleetCall::Assign { voucher, worker } => caller.reply(&gate.assign(&voucher, worker)),
            FleetCall::End { voucher, plan, origin, ending } => {
                caller.reply(&gate.end(&voucher, &plan, origin, &ending))
            }
            FleetCall::ForgetOldGrants => caller.reply(&ledger().and_then(|ledger| ledger.forget_old_grants())),
            FleetCall::Room => caller.reply(&self.executor().map(Executor::room)),
            FleetCall::Consider { plan, role } => {
                self.executor().into_iter().for_each(Executor::warm_up);
                caller.reply(&gate.consider(&plan, role).map(|(_, manifest)| manifest));
            }
            FleetCall::Work { grant, plan, origin } => self.run(gate.redeem_grant(grant, &plan, origin), caller),
        }
    }

    /// Fails if the plan could not run, or its receipt could not be written.
    fn get_ready(&self, plan: &SealedPlan) -> Result<()> {
        require_a_runnable_check(plan)?;
        let inputs = self.vetting().vet(plan)?;
        self.executor()?.get_ready(plan, inputs)?;
        self.store.reserve_room()
    }

    fn run(&self, grant: Result<Grant>, mut caller: Caller<'_>) {
        let (grant, executor) = match grant.and_then(|grant| Ok((grant, self.executor()?))) {
            Ok(granted) => granted,
            Err(why) => {
                self.executor.get().into_iter().for_each(Executor::stand_down);
                return caller.reply(&Err::<(), _>(why));
            }
        };
        let longest_ms = grant.plan().limits.wall_ms * grant.plan().all_checks().count() as u64;
        caller.reply(&Ok::<_, Error>(Started { run_id: grant.run_id().clone(), longest_ms }));
        let means = Means { config: &self.config, store: &self.store, vetting: self.vetting(), executor };
        let signed = run::run(grant, &means, &mut caller);
        let _ = link::send(&caller.connection, &Event::Ended(signed.map(drop)));
    }

    fn cancel(&self, run: &RunId) -> Result<()> {
        crate::gate::refuse(&self.store, run, &crate::gate::declined("the request was cancelled"))?;
        self.executor.get().into_iter().for_each(Executor::stand_down);
        self.store.request_cancel(run)
    }

    /// If a run crashed after its key was destroyed, its receipt would need the key that its approval names.
    fn require_no_run(&self) -> Result<()> {
        for (run, _) in self.store.jobs()? {
            if self.store.run(&run)?.approval.is_some() {
                return Err(Error::invalid(format!("run {run} is running"), "Rotate the key when it has ended."));
            }
        }
        Ok(())
    }

    fn keep_an_errand(&self, caller: &Caller<'_>) {
        let errand = Role::Errand(self.home.clone()).start();
        let errand = errand.map_err(|cause| Error::storage(format!("countersign could not start itself: {cause}")));
        caller.reply(&errand.as_ref().map(drop));
        let Ok(errand) = errand else { return };
        let _ = link::send_descriptors(&caller.connection, &[0], &[errand.link.as_fd()]);
        while !link::has_news(&caller.connection, POLL_MS) && !caller.closing.has_begun() {}
    }

    fn gate(&self) -> Result<Gate<'_>> {
        let (custody, keyring) = (self.executor()?.custody(), Keyring::open(&self.home)?);
        Ok(Gate { config: &self.config, store: &self.store, vetting: self.vetting(), custody, keyring })
    }

    fn vetting(&self) -> Vetting<'_> {
        Vetting { home: &self.home, adapters: self.adapters }
    }

    fn executor(&self) -> Result<&Executor> {
        if let Some(executor) = self.executor.get() {
            return Ok(executor);
        }
        let custody = Arc::new(Custody::register(&self.home)?);
        Ok(self.executor.get_or_init(|| Executor::new(self.home.clone(), custody)))
    }
}

impl Closing {
    fn has_begun(&self) -> bool {
        self.signalled.has_come() || self.front_end_gone.load(Ordering::SeqCst)
    }
}

impl Caller<'_> {
    fn reply<T: Serialize, E: Serialize>(&self, reply: &Result<T, E>) {
        let _ = link::send(&self.connection, reply);
    }
}

impl Observer for Caller<'_> {
    /// A front end that is stopped must not hold the run up, so what it has no room for is dropped.
    fn tell(&mut self, progress: Progress) {
        if link::has_room(&self.connection) {
            let _ = link::send(&self.connection, &Event::Progress(progress));
        }
    }

    /// A front end says so by closing its half of the connection.
    fn wants_to_stop(&mut self) -> bool {
        let wants_to = self.closing.has_begun() || link::has_news(&self.connection, 0);
        if wants_to {
            // A front end that is killed has its sockets closed just before the kernel kills us. That is no cancel.
            thread::sleep(Duration::from_millis(POLL_MS.into()));
        }
        wants_to
    }
}
