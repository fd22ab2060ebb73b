//! The runs that this service has started, each followed by a thread of its own.
//!
//! In the store, a job is leased to its runner for as long as that lives. When it dies, the next countersign
//! to start signs an `interrupted` receipt. Nothing runs the job again: its grant died too.

use std::{
    collections::HashMap,
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    run::{RunState, RunView},
    units::{counted, now},
};
use countersign_host::output::warn;
use countersign_runner::{Observer, Running, interface::Progress};
use jiff::Timestamp;

use super::{
    Caller, Service, lock,
    quotas::{Turn, come_back},
};

const ALL_VISITORS: &str = "all visitors together";
/// When a visitor is told to come back, if their job runs in another process.
const UNKNOWN_END: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Leases {
    held: Mutex<HashMap<RunId, Lease>>,
    released: Condvar,
    closing: AtomicBool,
    /// Runs whose receipts could not be stored, and which the store therefore takes for running.
    unrecorded: Mutex<HashMap<RunId, Error>>,
}

struct Lease {
    of_a_visitor: bool,
    /// If every check takes all of its time.
    ends_by: Timestamp,
    longest: Duration,
}

/// When a job will be out of the way.
struct End {
    at: Timestamp,
    /// What may change that.
    caveat: Option<&'static str>,
}

impl End {
    fn of(run: Option<&RunView>, lease: Option<&Lease>) -> Self {
        if let Some(awaiting) = run.and_then(|run| run.awaiting.as_ref()) {
            let caveat = "Your request waits for the operator until then, unless they answer it or you cancel it.";
            return Self { at: awaiting.expires_at, caveat: Some(caveat) };
        }
        let waits = run.is_some_and(|run| run.waiting.is_some());
        Self {
            at: lease.map_or_else(|| after(UNKNOWN_END), |lease| lease.ends_by),
            caveat: waits.then_some("It may take longer: that job still waits for CPU and memory."),
        }
    }
}

impl Service {
    pub(super) fn require_no_other_job(&self, _: &Turn<'_>, caller: &Caller) -> Result<()> {
        if !caller.is_visitor() {
            return Ok(());
        }
        let mut active = Vec::new();
        for run in &self.books().jobs_of(&caller.id, self.settings().jobs.visitor)? {
            if let Some(view) = self.look(run).ok().filter(|view| !view.state.has_ended()) {
                active.push(End::of(Some(&view), lock(&self.leases.held).get(run)));
            }
        }
        within(active, self.settings().jobs.visitor, "a visitor")
    }

    /// The owner's runs neither need a lease of the visitors' nor take one.
    pub(super) fn require_a_lease(&self, _: &Turn<'_>, for_a_visitor: bool) -> Result<()> {
        if self.leases.closing.load(Ordering::SeqCst) {
            return Err(Error::new(
                Code::ExecutionDisabled,
                "the service is stopping",
                "Nothing ran. Try again later.",
            ));
        }
        let most = self.settings().jobs.total;
        if let Some(fleet) = self.fleet.as_ref().filter(|_| for_a_visitor)
            && fleet.database.visitors_have(most)?
        {
            return Err(come_back(at_most(most, ALL_VISITORS), after(UNKNOWN_END)));
        }
        let held = lock(&self.leases.held);
        let rivals = held.iter().filter(|(_, lease)| for_a_visitor && lease.of_a_visitor);
        let mut running = Vec::new();
        for (run, lease) in rivals {
            let view = self.look(run).ok();
            // A run is over once its receipt can be read, though its thread may still be tidying up.
            if view.as_ref().is_none_or(|view| view.state != RunState::Finished) {
                running.push(End::of(view.as_ref(), Some(lease)));
            }
        }
        within(running, most, ALL_VISITORS)
    }

    /// `visitor` is the id of the visitor whose run it is, if it is a visitor's.
    pub(super) fn launch(self: &Arc<Self>, _: &Turn<'_>, running: Option<Running>, visitor: Option<String>) {
        let Some(running) = running else { return };
        let (run, longest) = (running.started.run_id.clone(), Duration::from_millis(running.started.longest_ms));
        lock(&self.leases.held)
            .insert(run.clone(), Lease { of_a_visitor: visitor.is_some(), ends_by: after(longest), longest });
        let lessee = Lessee { service: Arc::clone(self), run };
        thread::spawn(move || {
            let Lessee { service, run } = &lessee;
            if let Err(why) = running.follow(&mut &lessee) {
                lock(&service.leases.unrecorded).insert(run.clone(), Self::disclose(why).after_run(run));
            }
            if let Some(Err(why)) = visitor.map(|visitor| service.trim_output(&visitor)) {
                warn(&why.message);
            }
        });
    }

    /// Takes no more runs, stops those that go on, and returns when each has its receipt.
    pub fn close(&self) {
        let _turn = lock(&self.turn);
        self.leases.closing.store(true, Ordering::SeqCst);
        self.ended.ring();
        drop(self.leases.released.wait_while(lock(&self.leases.held), |held| !held.is_empty()));
        self.local.runner.close();
    }
}

impl Leases {
    pub fn are_closing(&self) -> bool {
        self.closing.load(Ordering::SeqCst)
    }

    pub fn require_recorded(&self, run: &RunId) -> Result<()> {
        lock(&self.unrecorded).get(run).cloned().map_or(Ok(()), Err)
    }
}

/// Gives the lease back however its thread ends.
struct Lessee {
    service: Arc<Service>,
    run: RunId,
}

impl Observer for &Lessee {
    fn wants_to_stop(&mut self) -> bool {
        self.service.leases.closing.load(Ordering::SeqCst)
    }

    fn tell(&mut self, progress: Progress) {
        match progress {
            Progress::Warning(message) => warn(&message),
            // Its time has not begun.
            Progress::Waiting(_) => {
                if let Some(lease) = lock(&self.service.leases.held).get_mut(&self.run) {
                    lease.ends_by = after(lease.longest);
                }
            }
            _ => {}
        }
    }
}

impl Drop for Lessee {
    fn drop(&mut self) {
        lock(&self.service.leases.held).remove(&self.run);
        self.service.leases.released.notify_all();
        self.service.ended.ring();
    }
}

fn within(ends: Vec<End>, limit: u64, who: &str) -> Result<()> {
    let Some(soonest) = ends.iter().min_by_key(|end| end.at).filter(|_| ends.len() as u64 >= limit) else {
        return Ok(());
    };
    let mut refusal = come_back(at_most(limit, who), soonest.at);
    refusal.hint.extend(soonest.caveat.map(|caveat| format!(" {caveat}")));
    Err(refusal)
}

fn at_most(limit: u64, who: &str) -> String {
    format!("{who} may have {} at a time", counted(limit, "job"))
}

fn after(wait: Duration) -> Timestamp {
    now().checked_add(wait).unwrap_or(Timestamp::MAX)
}
