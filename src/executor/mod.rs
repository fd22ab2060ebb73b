//! Runs what a `Grant` allows, one sandbox for each check, and probes whether this host can.

pub mod admission;
mod capture;
mod check;
mod collect;
mod job;
mod judge;
mod layers;
mod reach;
#[cfg_attr(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))), path = "elsewhere.rs")]
mod sandbox;

use std::sync::{Arc, OnceLock};

use self::{admission::Resources, job::Job, judge::Judged, layers::Supplied, reach::Reckoning, sandbox::Sandbox};
pub use self::{
    job::Layer,
    sandbox::{HELPER_ARGUMENT, helper_main},
};
use crate::{
    approval::Grant,
    dependencies::Layers,
    model::{
        approval::Approval,
        dependencies::{LayerResult, Supply},
        error::Result,
        outcome::{CheckResult, Enforced, Outcome},
        output::Blob,
        plan::{Gaps, Isolation, Limits, Mounts, Plan, SealedPlan},
    },
    owner::Owner,
    planner::Inputs,
    source::Guard,
};

pub struct Executor {
    sandbox: Sandbox,
    owner: Arc<Owner>,
    guard: OnceLock<Guard>,
}

/// Follows a run, and may stop it.
pub trait Watcher {
    fn stage_started(&mut self, name: &str);
    fn stage_ended(&mut self, kept: Vec<Blob>);
    fn check_started(&mut self, position: usize);
    /// One of the many parts of a long list of tests, before its check has ended.
    fn keep(&mut self, part: Blob);
    fn check_ended(&mut self, position: usize, result: &CheckResult, kept: Vec<Blob>);
    /// Asked many times a second.
    fn wants_to_stop(&mut self) -> bool;
}

/// Has a result for every check of the plan, whatever happened.
pub struct Finished {
    pub plan: SealedPlan,
    pub approval: Approval,
    pub layers: Vec<LayerResult>,
    pub results: Vec<CheckResult>,
    pub gaps: Gaps,
}

impl Executor {
    pub fn new(owner: Arc<Owner>) -> Self {
        Self { sandbox: Sandbox::new(Arc::clone(&owner)), owner, guard: OnceLock::new() }
    }

    /// From now on, and for good.
    pub fn guard_downloads(&self, guard: Guard) {
        self.guard.get_or_init(|| guard);
    }

    pub fn run(&self, grant: Grant, layers: &Layers, watcher: &mut impl Watcher) -> Finished {
        let (plan, inputs, approval) = grant.into_parts();
        let wanted = plan.dependencies.iter().zip(inputs.dependencies);
        let supplied: Vec<Supplied<'_>> =
            wanted.map(|(wanted, stored)| self.supply(&plan, wanted, stored, layers, watcher)).collect();
        let (mut results, mut reckoning) = (Vec::new(), Reckoning::of(&plan));
        for (position, check) in plan.checks.iter().enumerate() {
            let Judged { result, mut kept, list, reach } =
                self.run_check(&plan, &inputs.source, &supplied, position, check, watcher);
            let mut parts = list.into_parts();
            kept.extend(parts.next());
            parts.for_each(|part| watcher.keep(part));
            reckoning.add(check, &result, reach);
            watcher.check_ended(position, &result, kept);
            results.push(result);
        }
        self.stand_down();
        let layers = supplied.into_iter().map(Supplied::into_result).collect();
        let gaps = reckoning.into_gaps();
        Finished { plan, approval, layers, results, gaps }
    }

    /// Uses the grant up, and runs nothing.
    pub fn forgo(grant: Grant, outcome: Outcome, why: &str) -> Finished {
        let (plan, _, approval) = grant.into_parts();
        let results = plan.checks.iter().map(|check| CheckResult::unobserved(check, outcome, why)).collect();
        Finished { gaps: plan.gaps.clone(), plan, approval, layers: Vec::new(), results }
    }

    /// What all runs together can be given just now.
    pub fn room(&self) -> Resources {
        self.sandbox.room()
    }

    /// Builds the first check's sandbox while the human reads. Only `run`, with a grant, tells it a command.
    pub fn get_ready(&self, plan: &Plan, inputs: Inputs) {
        let stored = plan.dependencies.iter().zip(inputs.dependencies);
        let pinned = stored.filter(|(wanted, _)| matches!(wanted.supply, Supply::Layer(_)));
        let supplied: Vec<_> = pinned.map(|(wanted, layer)| Supplied::pinned(wanted, layer)).collect();
        plan.checks.iter().take(1).for_each(|first| self.prepare(plan, first, &inputs.source, &supplied));
    }

    /// Takes down whatever stands ready.
    pub fn stand_down(&self) {
        self.sandbox.stand_down();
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
