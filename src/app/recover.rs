//! Cleaning up after a countersign that was killed. Only the runs of the dead are touched.

use super::App;
use crate::{
    approval, evidence,
    executor::Executor,
    model::{
        error::Result,
        ids::RunId,
        outcome::{CheckResult, Outcome},
        plan::{Check, Gap, GapKind},
    },
    owner::Owner,
    signing::Role,
};

impl App {
    /// What fails here is left as it is, and tried again by the next call.
    pub fn recover(&self) {
        let dead = Owner::inherit_from_the_dead(&self.home).unwrap_or_default();
        dead.iter().for_each(Executor::sweep);
        for (run, owner) in self.store.jobs().unwrap_or_default() {
            if dead.iter().any(|dead| *dead.id() == owner) || Owner::is_gone(&self.home, &owner) == Ok(true) {
                let _ = self.close_abandoned(&run);
            }
        }
    }

    fn close_abandoned(&self, run: &RunId) -> Result<()> {
        let record = self.store.run(run)?;
        let Some(approval) = &record.approval else {
            return self.store.refuse_job(run, &approval::declined("countersign ended before an answer came"));
        };
        let (plan, key) = (self.store.plan(&approval.plan_digest)?, self.keyring()?.current(Role::of(approval))?);
        let result = |check: &Check| {
            let recorded = record.progress.iter().find(|result| result.name == check.name).cloned();
            recorded.unwrap_or_else(|| {
                CheckResult::unobserved(
                    check,
                    Outcome::Interrupted,
                    "countersign ended before this check's result was recorded",
                )
            })
        };
        let results: Vec<CheckResult> = plan.checks.iter().map(result).collect();
        let mut gaps = plan.gaps.clone();
        let may_have_gaps = |result: &CheckResult| result.tests.is_some() || !plan.test_files.is_empty();
        if results.iter().any(|result| result.outcome == Outcome::Passed && may_have_gaps(result)) {
            let reason = "countersign ended before it had recorded which tests the checks left out. Run the plan again";
            gaps.open.push(Gap { kind: GapKind::TestFile, reason: reason.to_owned(), path: ".".to_owned() });
        }
        self.store
            .finish_job(run, &plan.tree, &[], |place| {
                evidence::issue(&plan, approval, &[], &results, &gaps, place, &key)
            })
            .map(drop)
    }
}
