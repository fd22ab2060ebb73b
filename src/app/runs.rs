//! Reporting on runs.

use super::{App, plan::not_covered};
use crate::{
    answers::wording,
    approval, evidence,
    executor::admission,
    model::{
        error::Result,
        ids::{RunId, Sha256},
        outcome::{CheckResult, Evidence, Verdict},
        run::{Awaiting, CheckView, RunState, RunView},
        units::now,
    },
    source::Access,
    store::RunRecord,
};

impl App {
    pub fn run(&self, id: &RunId, access: &Access) -> Result<RunView> {
        let record = self.store.run(id)?;
        if !access.covers(&record.request.origin.source) {
            return Err(not_covered("run"));
        }
        self.view(record)
    }

    /// The latest first.
    pub fn runs(&self, limit: u32) -> Result<Vec<RunView>> {
        self.store.latest_runs(limit)?.into_iter().map(|record| self.view(record)).collect()
    }

    fn view(&self, record: RunRecord) -> Result<RunView> {
        let RunRecord { request, mut state, approval, mut refusal, progress, envelope } = record;
        if state == RunState::Pending && now() >= request.expires_at {
            (state, refusal) = (RunState::Refused, Some(approval::expired(&request)));
        }
        let receipt = envelope.as_deref().map(evidence::read_stored).transpose()?;
        let verdict = receipt.as_ref().map(|receipt| receipt.verdict);
        let provisional = progress.into_iter().map(|result| CheckResult { evidence: Evidence::Provisional, ..result });
        let (layers, results) = receipt
            .map_or_else(|| (Vec::new(), provisional.collect()), |receipt| (receipt.dependencies, receipt.checks));

        let needs_plan = state == RunState::Running || results.iter().any(|result| !result.limits_hit.is_empty());
        let plan = needs_plan.then(|| self.store.plan(&request.digest)).transpose()?;
        let waiting = (state == RunState::Running).then(|| admission::waiting(&self.home, &request.run_id)).flatten();
        let started = state == RunState::Running && waiting.is_none();
        let running = plan.as_ref().filter(|_| started).and_then(|plan| plan.checks.get(results.len()));
        let with_advice = |result: CheckResult| CheckView {
            replan: plan.as_ref().and_then(|plan| self.replan(plan, &request.origin, &result)),
            result,
        };
        let queued = state == RunState::Pending && request.requested_by.is_some();
        let command = format!("countersign approve {:.12}", request.run_id);
        // A damaged plan must not keep a run from being listed.
        let passed_plan = (verdict == Some(Verdict::Passed)).then(|| self.store.plan(&request.digest).ok()).flatten();
        let caveat = verdict.and_then(|verdict| wording::caveat(verdict, passed_plan.as_deref(), &results));
        Ok(RunView {
            caveats: caveat.into_iter().map(str::to_owned).collect(),
            awaiting: queued.then_some(Awaiting { command, expires_at: request.expires_at }),
            running_check: running.map(|check| check.name.clone()),
            checks: results.into_iter().map(with_advice).collect(),
            dependencies: layers.into_iter().map(Into::into).collect(),
            receipt_sha256: envelope.as_deref().map(Sha256::of),
            run_id: request.run_id,
            digest: request.digest,
            commit: request.commit,
            worktree: request.worktree,
            source: request.origin.source,
            uncommitted_excluded: request.origin.uncommitted_excluded,
            requested_at: request.requested_at,
            state,
            waiting,
            verdict,
            approval,
            refusal,
        })
    }
}
