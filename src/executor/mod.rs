//! Runs what a `Grant` allows, one sandbox for each check, and probes whether this host can.

mod capture;
mod job;
mod judge;
#[cfg_attr(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))), path = "elsewhere.rs")]
mod sandbox;

use std::sync::Arc;

use self::{
    capture::Capture,
    job::{Job, Program},
    sandbox::Sandbox,
};
pub use self::{
    job::Layer,
    sandbox::{HELPER_ARGUMENT, helper_main},
};
use crate::{
    approval::Grant,
    model::{
        approval::Approval,
        error::Result,
        outcome::{CheckResult, Enforced, Outcome},
        output::Blob,
        plan::{Check, Isolation, Limits, Mounts, Plan, SealedPlan},
    },
    owner::Owner,
    shelf::Held,
};

pub struct Executor {
    sandbox: Sandbox,
}

/// Follows a run, and may stop it.
pub trait Watcher {
    fn check_started(&mut self, position: usize);
    fn check_ended(&mut self, position: usize, result: &CheckResult, kept: Vec<Blob>);
    /// Asked many times a second.
    fn wants_to_stop(&mut self) -> bool;
}

/// Has a result for every check of the plan, whatever happened.
pub struct Finished {
    pub plan: SealedPlan,
    pub approval: Approval,
    pub results: Vec<CheckResult>,
}

impl Executor {
    pub fn new(owner: Arc<Owner>) -> Self {
        Self { sandbox: Sandbox::new(owner) }
    }

    pub fn run(&self, grant: Grant, watcher: &mut impl Watcher) -> Finished {
        let (plan, snapshot, approval) = grant.into_parts();
        let mut results = Vec::new();
        for (position, check) in plan.checks.iter().enumerate() {
            let (result, kept) = self.run_check(&plan, &snapshot, position, check, watcher);
            watcher.check_ended(position, &result, kept);
            results.push(result);
        }
        Finished { plan, approval, results }
    }

    fn run_check(
        &self,
        plan: &Plan,
        snapshot: &Held,
        position: usize,
        check: &Check,
        watcher: &mut impl Watcher,
    ) -> (CheckResult, Vec<Blob>) {
        let Some(program) = Program::of(check, plan) else {
            let why = check.blocked.as_ref().map(|blocked| format!("{}. {}", blocked.reason, blocked.fix));
            return (CheckResult::unobserved(check, Outcome::Blocked, why.unwrap_or_default()), Vec::new());
        };
        if watcher.wants_to_stop() {
            return (CheckResult::unobserved(check, Outcome::Cancelled, "cancelled before it started"), Vec::new());
        }
        watcher.check_started(position);
        let mut capture = Capture::new(&plan.limits);
        let observation =
            self.sandbox.run(Job::of(program, plan, snapshot), &mut capture, &mut || watcher.wants_to_stop());
        judge::judge(check, observation, capture.finish())
    }

    /// Builds a real sandbox and starts nothing in it. The error names the fix.
    pub fn probe(&self, isolation: &Isolation, limits: &Limits, mounts: &Mounts) -> Result<Enforced> {
        self.sandbox.probe(Job::empty(isolation, limits, mounts))
    }

    /// Tries each layer apart from the others.
    pub fn survey(&self, limits: &Limits, mounts: &Mounts) -> Vec<Layer> {
        self.sandbox.survey(limits, mounts)
    }

    /// Ends and removes what a dead process left outside the store.
    pub fn sweep(dead: &Owner) {
        sandbox::sweep(dead);
    }
}
