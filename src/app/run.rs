//! One run: ask, redeem the answer, wait for room, execute, sign.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use nix::unistd::{User, geteuid};

use super::App;
use crate::{
    approval::{self, Answer, Challenge, Grant, SignatureRules},
    evidence,
    executor::{Executor, Finished, Watcher, admission::Place},
    model::{
        approval::{Approver, Channel},
        error::{Code, Error, Result},
        ids::{RunId, Ticket},
        outcome::{CheckResult, Outcome},
        output::Blob,
        plan::{Plan, SealedPlan},
        run::{PlanView, WaitForRoom},
        units::{MIB, counted, now},
    },
    source::Access,
    store::Completion,
};

/// How often the store is asked whether another process has cancelled the run.
const CANCEL_POLL: Duration = Duration::from_millis(100);
/// How often a run that waits looks whether its turn has come.
const LINE_POLL: Duration = Duration::from_millis(50);
/// The results exist only in memory until the receipt is stored, so a store that fails gets more chances.
const RECEIPT_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(6)];

/// A door's view of a run in progress.
pub trait Observer {
    fn waiting(&mut self, _waiting: WaitForRoom) {}
    fn stage_started(&mut self, _name: &str) {}
    fn check_started(&mut self, _position: usize) {}
    fn wants_to_stop(&mut self) -> bool;
    fn warn(&mut self, message: &str);
}

impl App {
    /// Never asks when nothing could run, or when a receipt could not be written.
    pub fn request_run(&self, view: &PlanView, channel: Channel, via: &str) -> Result<Challenge> {
        Self::require_a_runnable_check(&view.plan)?;
        self.get_ready(&view.plan)?;
        self.gate()?.begin(view, channel, approver(via))
    }

    /// Fails if the operator requires a signature, so that a door that has none need not ask.
    pub fn allow_unsigned(&self) -> Result<()> {
        SignatureRules::load(&self.home)?.allow_unsigned()
    }

    pub(super) fn get_ready(&self, plan: &SealedPlan) -> Result<()> {
        let (inputs, executor) = (self.planner()?.recheck(plan)?, &self.worker()?.executor);
        executor.probe(&plan.isolation, &plan.limits, &plan.mounts)?;
        self.store.reserve_room()?;
        executor.get_ready(plan, inputs);
        Ok(())
    }

    pub fn require_a_runnable_check(plan: &Plan) -> Result<()> {
        if plan.checks.iter().any(|check| check.blocked.is_none()) {
            return Ok(());
        }
        let unsupported = plan.unsupported.iter().map(|it| format!(" ({}: {})", it.stage, it.reason));
        let gaps: Vec<String> =
            unsupported.chain(plan.gaps.open.iter().take(3).map(|gap| format!(" ({})", gap.reason))).collect();
        Err(match plan.checks.iter().find_map(|check| check.blocked.as_ref()) {
            Some(blocked) => {
                Error::new(Code::NothingToRun, format!("every check is blocked: {}", blocked.reason), &blocked.fix)
            }
            None if plan.affected.is_some() => Error::new(
                Code::NothingToRun,
                format!("the change reaches no test{}", gaps.concat()),
                "Leave out --affected to run them all.",
            ),
            None => Error::new(
                Code::NothingToRun,
                format!("no check was detected{}", gaps.concat()),
                "Name one: countersign run --check 'test=COMMAND'.",
            ),
        })
    }

    pub fn redeem(&self, ticket: &Ticket, answer: Answer) -> Result<Grant> {
        let executor = &self.worker()?.executor;
        self.gate()?.redeem(ticket, answer).inspect_err(|_| executor.stand_down())
    }

    /// When this returns `Ok`, the receipt is on disk.
    pub fn execute(&self, grant: Grant, observer: &mut impl Observer) -> Result<()> {
        let (run, last) = (grant.run_id().clone(), grant.plan().checks.len().saturating_sub(1));
        let key = &grant.key().clone();
        let mut recorder = Recorder {
            app: self,
            run: &run,
            last,
            observer,
            unsaved: Vec::new(),
            polled: Instant::now(),
            cancelled: false,
            place: None,
        };
        let executor = &self.worker()?.executor;
        let Finished { plan, approval, layers, results, gaps } = match recorder.wait_for_room(executor, grant.plan()) {
            Ok(()) => executor.run(grant, &self.layers, &mut recorder),
            Err(NotAdmitted { outcome, why }) => Executor::forgo(grant, outcome, &why),
        };
        recorder.place = None;
        let finish = || {
            self.store.finish_job(&run, &plan.tree, &recorder.unsaved, |place| {
                evidence::issue(&plan, &approval, &layers, &results, &gaps, place, key)
            })
        };
        let mut completion = finish();
        for pause in RECEIPT_PAUSES {
            let Err(why) = &completion else { break };
            observer.warn(&format!("the receipt of run {run} is not stored yet, so trying again: {why}"));
            std::thread::sleep(pause);
            completion = finish();
        }
        let completion = completion?;

        if layers.iter().any(|layer| !layer.stages.is_empty()) {
            let _ = self.layers.trim(self.config.max_layers_mib * MIB);
        }
        if completion == Completion::NoRoomForLogs {
            observer.warn("the disk is full: the receipt was stored, and some output was not");
        }
        for dropped in self.store.drop_logs_over(self.config.max_logs_mib * MIB).unwrap_or_default() {
            observer.warn(&format!(
                "the output of run {dropped} was dropped to stay under max_logs_mib; its receipt is kept"
            ));
        }
        Ok(())
    }

    /// A pending run is refused; a running one stops within a moment, and gets its receipt.
    pub fn cancel(&self, run: &RunId, access: &Access) -> Result<()> {
        self.run(run, access)?;
        self.store.refuse_job(run, &approval::declined("the request was cancelled"))?;
        self.worker.get().into_iter().for_each(|worker| worker.executor.stand_down());
        self.store.request_cancel(run)
    }
}

pub(super) fn approver(via: &str) -> Approver {
    Approver { account: account(), via: format!("{via:.200}") }
}

pub(super) fn account() -> String {
    User::from_uid(geteuid()).ok().flatten().map_or_else(|| geteuid().to_string(), |user| user.name)
}

struct Recorder<'a, O> {
    app: &'a App,
    run: &'a RunId,
    last: usize,
    observer: &'a mut O,
    /// Output that goes into the store together with the receipt.
    unsaved: Vec<Blob>,
    polled: Instant,
    cancelled: bool,
    place: Option<Place>,
}

/// What is said of every check of a run that never started.
struct NotAdmitted {
    outcome: Outcome,
    why: String,
}

impl<O: Observer> Recorder<'_, O> {
    fn wait_for_room(&mut self, executor: &Executor, plan: &Plan) -> Result<(), NotAdmitted> {
        let mut place = match Place::take(&self.app.home, self.run, plan) {
            Ok(place) => place,
            // The line protects no one's files. On a full disk, a run that may be starved beats a spent approval.
            Err(why) => {
                self.observer.warn(&format!("this run starts without waiting its turn: {}", why.message));
                return Ok(());
            }
        };
        if let Some(runs_ahead) = place.behind(|| executor.room()) {
            // What stands ready holds memory, and mounts that will be old.
            executor.stand_down();
            self.wait(executor, &mut place, runs_ahead)?;
            place.stop_waiting();
            self.app.planner().and_then(|planner| planner.recheck(plan)).map_err(|why| NotAdmitted {
                outcome: Outcome::Interrupted,
                why: format!("it waited for room and did not start: {}. {}", why.message, why.hint),
            })?;
        }
        self.place = Some(place);
        Ok(())
    }

    fn wait(&mut self, executor: &Executor, place: &mut Place, mut runs_ahead: usize) -> Result<(), NotAdmitted> {
        let (longest, began) = (Duration::from_secs(self.app.config.admission_wait_seconds), Instant::now());
        let expires_at = now().checked_add(longest).unwrap_or(Timestamp::MAX);
        loop {
            place.show_waiting(expires_at);
            self.observer.waiting(WaitForRoom { runs_ahead, expires_at });
            std::thread::sleep(LINE_POLL);
            if self.wants_to_stop() {
                return Err(NotAdmitted { outcome: Outcome::Cancelled, why: "cancelled before it started".to_owned() });
            }
            // One clock stands still in a suspend, and the other can be set back.
            if began.elapsed() >= longest || now() >= expires_at {
                let why = format!(
                    "the host had no room for it within {} s, behind {}. \
                     Run it again when the host is less busy, or raise admission_wait_seconds",
                    longest.as_secs(),
                    counted(runs_ahead, "run")
                );
                return Err(NotAdmitted { outcome: Outcome::Interrupted, why });
            }
            match place.behind(|| executor.room()) {
                Some(now_ahead) => runs_ahead = now_ahead,
                None => return Ok(()),
            }
        }
    }
}

impl<O: Observer> Watcher for Recorder<'_, O> {
    fn stage_started(&mut self, name: &str) {
        self.place.iter().for_each(Place::start_a_step);
        self.observer.stage_started(name);
    }

    fn stage_ended(&mut self, kept: Vec<Blob>) {
        self.unsaved.extend(kept);
    }

    fn check_started(&mut self, position: usize) {
        self.place.iter().for_each(Place::start_a_step);
        self.observer.check_started(position);
    }

    fn keep(&mut self, part: Blob) {
        if self.app.store.keep_log(self.run, &part).is_err() {
            self.unsaved.push(part);
        }
    }

    fn check_ended(&mut self, position: usize, result: &CheckResult, kept: Vec<Blob>) {
        if position == self.last || self.app.store.record_progress(self.run, position as u32, result, &kept).is_err() {
            self.unsaved.extend(kept);
        }
    }

    fn wants_to_stop(&mut self) -> bool {
        if self.polled.elapsed() >= CANCEL_POLL {
            self.cancelled |= self.app.store.cancel_requested(self.run).unwrap_or(false);
            self.polled = Instant::now();
        }
        self.cancelled |= self.observer.wants_to_stop();
        self.cancelled
    }
}
