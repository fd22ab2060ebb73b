//! Reporting on runs.

use countersign_format::{
    error::Result,
    ids::{RunId, Sha256},
    outcome::{CheckResult, Evidence, LayerResult, Outcome, Verdict},
    plan::Check,
    receipt::read_stored,
    run::{Awaiting, CheckView, Missing, RunState, RunView},
    units::now,
    wording,
};
use countersign_host::home::Home;
use countersign_runner::gate;
use countersign_source::Access;
use countersign_store::{Records, admission, config::Config, database::RunRecord};

use crate::{find::not_covered, missing, replan};

#[derive(Clone, Copy)]
pub struct Runs<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
    pub store: &'a dyn Records,
}

impl Runs<'_> {
    pub fn run(&self, id: &RunId, access: &Access) -> Result<RunView> {
        let record = self.store.run(id)?;
        if !access.covers(&record.request.origin.source) {
            return Err(not_covered("run"));
        }
        self.view(record)
    }

    /// The latest first.
    pub fn latest(&self, limit: u32) -> Result<Vec<RunView>> {
        self.store.latest_runs(limit)?.into_iter().map(|record| self.view(record)).collect()
    }

    /// A receipt holds no output, as it is published without the logs. Whoever may read this run may read those.
    fn quote_the_logs(&self, run: &RunId, layers: &mut [LayerResult], results: &mut [CheckResult]) {
        let read = |sha256: &Sha256| Some(self.store.log(run, sha256).ok()??.bytes);
        results.iter_mut().for_each(|result| result.restore_messages(|sha256, _| read(sha256)));
        for result in results.iter_mut().filter(|it| it.outcome == Outcome::Failed && it.failures.is_empty()) {
            // Any other detail already names the cause.
            let Some(detail) =
                result.detail.as_mut().filter(|it| it.starts_with("no test ") || it.ends_with(" to its end"))
            else {
                continue;
            };
            let endings = [&result.stdout, &result.stderr].into_iter().filter_map(|it| read(&it.kept.last()?.sha256));
            let text: String = endings.map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n").collect();
            detail.extend(last_errors(&console::strip_ansi_codes(&text)).iter().map(|line| format!(" | {line:.200}")));
        }
        for LayerResult { problem, stages, .. } in layers {
            let failed = stages.last().filter(|stage| stage.outcome != Outcome::Passed);
            let Some((problem, stage)) = problem.as_mut().zip(failed) else { continue };
            let kept = stage.blobs().filter_map(|(sha256, _)| read(sha256));
            let text: String = kept.map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n").collect();
            let quoted: String = telling_lines(&text).iter().map(|line| format!(" | {line:.300}")).collect();
            let details = results.iter_mut().filter_map(|result| result.detail.as_mut());
            details.filter(|detail| detail.ends_with(problem.as_str())).for_each(|detail| *detail += &quoted);
            *problem += &quoted;
        }
    }

    /// A blocked check has no output, but its detail quotes that of the stage that failed.
    fn missing(&self, run: &RunId, result: &CheckResult) -> Vec<Missing> {
        if result.outcome == Outcome::Passed {
            return Vec::new();
        }
        let endings = [&result.stdout, &result.stderr].into_iter().filter_map(|stream| stream.kept.last());
        let endings = endings.filter_map(|kept| Some(self.store.log(run, &kept.sha256).ok()??.bytes));
        let text: String = endings.map(|bytes| String::from_utf8_lossy(&bytes).into_owned() + "\n").collect();
        let detail = result.detail.as_deref().unwrap_or_default().replace(" | ", "\n");
        missing::named_in(&console::strip_ansi_codes(&format!("{detail}\n{text}")))
    }

    fn view(&self, record: RunRecord) -> Result<RunView> {
        let RunRecord { request, mut state, approval, mut refusal, progress, envelope, waiting, late_envelope } =
            record;
        if state == RunState::Pending && now() >= request.expires_at {
            (state, refusal) = (RunState::Refused, Some(gate::expired(&request)));
        }
        let receipt = envelope.as_deref().map(read_stored).transpose()?;
        let verdict = receipt.as_ref().map(|receipt| receipt.verdict);
        let provisional = progress.into_iter().map(|result| CheckResult { evidence: Evidence::Provisional, ..result });
        // A damaged plan must not keep a run from being listed.
        let of_the_plan = || self.store.plan(&request.digest).map(|plan| plan.gaps.clone()).unwrap_or_default();
        let gaps = receipt.as_ref().map_or_else(of_the_plan, |receipt| receipt.gaps.clone());
        let findings = receipt.as_ref().map(|receipt| receipt.findings.clone()).unwrap_or_default();
        let mut comparison = receipt.as_ref().and_then(|receipt| receipt.comparison.clone());
        let (mut layers, mut results) = receipt
            .map_or_else(|| (Vec::new(), provisional.collect()), |receipt| (receipt.dependencies, receipt.checks));

        self.quote_the_logs(&request.run_id, &mut layers, &mut results);
        comparison.iter_mut().for_each(|it| self.quote_the_logs(&request.run_id, &mut [], &mut it.trials));

        let needs_plan = state == RunState::Running || results.iter().any(|result| !result.limits_hit.is_empty());
        let plan = needs_plan.then(|| self.store.plan(&request.digest)).transpose()?;
        let waits_here = || (state == RunState::Running).then(|| admission::waiting(self.home, &request.run_id))?;
        let waiting = waiting.or_else(waits_here);
        let started = state == RunState::Running && waiting.is_none();
        let has_not_ended = |check: &&Check| results.iter().all(|result| result.name != check.name);
        let running = plan.as_ref().filter(|_| started).and_then(|plan| plan.all_checks().find(has_not_ended));
        let with_advice = |result: CheckResult| {
            let fitting_profile = plan.as_ref().and_then(|plan| self.fitting_profile(plan, &result));
            let roomier = plan.as_ref().zip(fitting_profile.as_ref());
            let replan = roomier.and_then(|(plan, profile)| replan::command(plan, &request.origin, &result, profile));
            CheckView { missing: self.missing(&request.run_id, &result), replan, fitting_profile, result }
        };
        let queued = state == RunState::Pending && request.requested_by.is_some();
        let command = format!("countersign approve {:.12}", request.run_id);
        let passed_plan = (verdict == Some(Verdict::Passed)).then(|| self.store.plan(&request.digest).ok()).flatten();
        let caveat = verdict.and_then(|verdict| wording::caveat(verdict, passed_plan.as_deref(), &results));
        Ok(RunView {
            caveats: caveat.into_iter().map(str::to_owned).collect(),
            awaiting: queued.then_some(Awaiting { command, url: None, expires_at: request.expires_at }),
            running_check: running.map(|check| check.name.clone()),
            checks: results.into_iter().map(with_advice).collect(),
            dependencies: layers.into_iter().map(Into::into).collect(),
            receipt_sha256: envelope.as_deref().map(Sha256::of),
            late_verdict: late_envelope.and_then(|late| Some(read_stored(&late).ok()?.verdict)),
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
            not_compared: request.origin.not_compared,
            gaps,
            findings,
            comparison,
            approval,
            refusal,
        })
    }
}

/// Those that most likely say why a stage failed, so that an agent need not read its log.
fn telling_lines(text: &str) -> Vec<&str> {
    let is_telling =
        |line: &str| is_an_error(line) || line.starts_with("cause: ") || !missing::named_in(line).is_empty();
    let lines: Vec<&str> =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.contains("complete log")).collect();
    let errors: Vec<&str> = lines.iter().copied().filter(|line| is_telling(line)).take(3).collect();
    if errors.is_empty() { lines[lines.len().saturating_sub(2)..].to_vec() } else { errors }
}

/// Those that most likely say why a check failed where no test did. Earlier steps of it went well, so the last count.
fn last_errors(text: &str) -> Vec<&str> {
    const QUOTED: usize = 3;
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let errors: Vec<&str> = lines.iter().copied().filter(|line| is_an_error(line)).collect();
    let mut chosen = if errors.is_empty() { lines } else { errors };
    chosen.split_off(chosen.len().saturating_sub(QUOTED))
}

fn is_an_error(line: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_ascii_alphabetic()).map(str::to_ascii_lowercase);
    words.any(|word| {
        word.ends_with("error") || ["err", "exception", "fatal", "failed", "failure"].contains(&word.as_str())
    })
}
