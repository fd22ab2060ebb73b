//! Finding runs and plans, and reporting on runs.

use serde::Serialize;

use super::{App, plan::not_covered};
use crate::{
    answers::wording,
    approval, evidence,
    model::{
        error::{Code, Error, Result},
        ids::{self, PlanDigest, RunId, Sha256},
        outcome::{CheckResult, Evidence, Limit, Verdict},
        plan::{CheckOrigin, Limits, Plan},
        run::{Awaiting, CheckView, Origin, PlanView, RunState, RunView},
        text::SafeText,
        units::now,
    },
    profiles::Profile,
    source::Access,
    store::RunRecord,
};

const SHORTEST_PREFIX: usize = 6;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Shown {
    Plan(Box<PlanView>),
    Run(Box<RunView>),
}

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

    pub fn show(&self, prefix: &str) -> Result<Shown> {
        match (self.find_run(prefix), self.find_plan(prefix)) {
            (Ok(run), Err(_)) => Ok(Shown::Run(self.run(&run, &Access::Operator)?.into())),
            (Err(_), Ok(digest)) => Ok(Shown::Plan(self.stored_plan(&digest, &Access::Operator)?.into())),
            (Ok(_), Ok(_)) => {
                Err(Error::invalid(format!("{prefix} begins both a run id and a plan digest"), "Give more of it."))
            }
            (Err(_), Err(no_plan)) if prefix.len() > 32 => Err(no_plan),
            (Err(no_run), Err(_)) => Err(no_run),
        }
    }

    /// By the start of its id, or `last`.
    pub fn find_run(&self, prefix: &str) -> Result<RunId> {
        let unknown = |message| {
            Error::new(Code::UnknownRun, message, "Give six digits of an id that `countersign runs` lists, or `last`.")
        };
        if prefix == "last" {
            let latest = self.store.latest_runs(1)?.pop();
            return latest.map(|record| record.request.run_id).ok_or_else(|| unknown("there is no run yet".to_owned()));
        }
        only_match(prefix, "run", |prefix| self.store.runs_starting(prefix))?.map_err(unknown)
    }

    pub fn find_plan(&self, prefix: &str) -> Result<PlanDigest> {
        let unknown =
            |message| Error::new(Code::UnknownPlan, message, "`countersign plan` makes a plan and prints its digest.");
        only_match(prefix, "plan", |prefix| self.store.plans_starting(prefix))?.map_err(unknown)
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
        let running =
            plan.as_ref().filter(|_| state == RunState::Running).and_then(|plan| plan.checks.get(results.len()));
        let with_advice = |result: CheckResult| CheckView {
            replan: plan.as_ref().and_then(|plan| self.replan(plan, &request.origin, &result)),
            result,
        };
        let queued = state == RunState::Pending && request.requested_by.is_some();
        let command = format!("countersign approve {:.12}", request.run_id);
        // A damaged plan must not keep a run from being listed.
        let passed_plan = (verdict == Some(Verdict::Passed)).then(|| self.store.plan(&request.digest).ok()).flatten();
        Ok(RunView {
            caveat: verdict
                .and_then(|verdict| wording::caveat(verdict, passed_plan.as_deref(), &results))
                .map(str::to_owned),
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
            verdict,
            approval,
            refusal,
        })
    }

    /// The command that plans one check again under the smallest profile with more of what it ran out of.
    fn replan(&self, plan: &Plan, origin: &Origin, result: &CheckResult) -> Option<String> {
        let room = |limits: &Limits, limit: &Limit| match limit {
            Limit::Time => limits.wall_ms,
            Limit::Memory => limits.memory_bytes,
            Limit::Tasks => limits.tasks,
            Limit::Output => limits.flood_bytes,
        };
        result.limits_hit.first()?;
        let offered = Profile::offered(&self.home, &self.config).ok()?.into_iter();
        let roomier = offered.filter(|profile| {
            result.limits_hit.iter().all(|limit| room(&profile.limits, limit) > room(&plan.limits, limit))
        });
        let profile = roomier.filter(|profile| {
            profile.source.files >= plan.snapshot.files && profile.source.bytes >= plan.snapshot.bytes
        });
        let profile = profile.min_by_key(|profile| (profile.limits.memory_bytes, profile.limits.wall_ms))?;

        let check = plan.checks.iter().find(|check| check.name == result.name)?;
        let selection = if check.origin == CheckOrigin::Caller {
            let up = "../".repeat(origin.folder.split('/').filter(|part| *part != ".").count());
            let elsewhere = ["env".to_owned(), "-C".to_owned(), format!("{up}{}", check.cwd)]
                .into_iter()
                .filter(|_| check.cwd != origin.folder);
            let words: Vec<String> = check
                .env
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .chain(elsewhere)
                .chain(check.argv.clone())
                .collect();
            [
                "--check".to_owned(),
                format!("{}={}", check.name, shlex::try_join(words.iter().map(String::as_str)).ok()?),
            ]
        } else {
            ["--only".to_owned(), check.name.clone()]
        };
        // A snapshot's commit is in no repository.
        let code: &[&str] = if plan.worktree.is_some() { &["--worktree"] } else { &["--rev", plan.commit.as_ref()] };
        let start = [&["countersign", "plan", &origin.source], code, &["--profile", &profile.name]].concat();
        Some(SafeText::command(start.into_iter().chain(selection.iter().map(String::as_str))).to_string())
    }
}

fn only_match<T>(prefix: &str, what: &str, search: impl FnOnce(&str) -> Result<Vec<T>>) -> Result<Result<T, String>> {
    let mut found = if prefix.len() >= SHORTEST_PREFIX && ids::is_hex(prefix) { search(prefix)? } else { Vec::new() };
    Ok(match (found.pop(), found.is_empty()) {
        (Some(one), true) => Ok(one),
        (Some(_), false) => Err(format!("more than one {what} begins with {prefix}")),
        (None, _) => Err(format!("no {what} matches \"{prefix:.80}\"")),
    })
}
