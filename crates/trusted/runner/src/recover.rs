//! Cleaning up after a countersign that was killed. Only the runs of the dead are touched.

use countersign_format::{
    approval::Role,
    error::Result,
    ids::RunId,
    outcome::{CheckResult, Outcome},
    plan::{Check, Gap, GapKind},
};
use countersign_host::{custody::Custody, home::Home};
use countersign_store::Store;

use crate::{
    gate,
    keyring::Keyring,
    receipt::{Finished, Observed},
};

/// What fails here is left as it is, and tried again by the next call.
pub fn recover(home: &Home, store: &Store) {
    let dead = Custody::inherit_from_the_dead(home).unwrap_or_default();
    dead.iter().for_each(countersign_sandbox::sweep);
    for (run, custody) in store.jobs().unwrap_or_default() {
        if dead.iter().any(|dead| *dead.id() == custody) || Custody::is_gone(home, &custody) == Ok(true) {
            let _ = close_abandoned(home, store, &run);
        }
    }
}

/// The results come from the store, which front ends can write to. So a check that passed always leaves a gap.
fn close_abandoned(home: &Home, store: &Store, run: &RunId) -> Result<()> {
    let record = store.run(run)?;
    let Some(approval) = record.approval else {
        return gate::refuse(store, run, &gate::declined("countersign ended before an answer came"));
    };
    let (plan, key) = (store.plan(&approval.plan_digest)?, Keyring::open(home)?.current(Role::of(&approval))?);
    let result = |check: &Check| {
        let recorded = record.progress.iter().find(|result| result.name == check.name).cloned();
        let why = "countersign ended before this check's result was recorded";
        recorded.unwrap_or_else(|| CheckResult::unobserved(check, Outcome::Interrupted, why))
    };
    let checks: Vec<CheckResult> = plan.checks.iter().map(result).collect();
    let mut gaps = plan.gaps.clone();
    if checks.iter().any(|result| result.outcome == Outcome::Passed) {
        let reason = "countersign ended before it had recorded which tests the checks left out. Run the plan again";
        gaps.open.push(Gap { kind: GapKind::TestFile, reason: reason.to_owned(), path: ".".to_owned() });
    }
    Finished {
        plan,
        approval,
        key,
        pool: record.request.pool,
        observed: Observed { checks, gaps, ..Observed::default() },
    }
    .sign(store, &[])
    .map(drop)
}
