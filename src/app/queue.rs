//! Asking for a run that a human will approve somewhere else, and answering such a request.

use std::{
    process::{Command, Stdio},
    sync::PoisonError,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::Serialize;

use super::{App, run::approver};
use crate::{
    approval::{self, Answer, Grant, Question},
    model::{
        approval::Channel,
        error::{Error, Result},
        ids::{CommitId, PlanDigest, RunId},
        run::{PlanView, RunView},
    },
    programs::Running,
    source::Access,
    store::{Asker, Request},
};

const MAX_REASON_CHARACTERS: usize = 500;
/// An agent that asks and cancels without end must not ring without end.
const MAX_NOTIFIED_A_MINUTE: usize = 10;
const NOTIFY_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Waiting {
    pub run_id: RunId,
    pub digest: PlanDigest,
    pub commit: CommitId,
    pub source: String,
    /// In the requester's own words.
    pub requested_by: String,
    #[schemars(with = "String")]
    pub requested_at: Timestamp,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl App {
    /// Gives a pending run, which outlives this process. Call `notify` next.
    pub fn enqueue(&self, view: &PlanView, requested_by: &str, asker: Option<&Asker<'_>>) -> Result<RunView> {
        Self::require_a_runnable_check(&view.plan)?;
        self.planner()?.recheck(&view.plan)?;
        let request = self.gate()?.enqueue(view, approver(requested_by), asker)?;
        self.run(&request.run_id, &Access::Operator)
    }

    /// Runs the operator's notify command, if there is one, for up to ten seconds. Its failure changes nothing.
    pub fn notify(&self, run: &RunView, access: &Access) -> Result<(), String> {
        let Some((name, arguments)) = self.config.notify_command.split_first() else { return Ok(()) };
        let mut lately = self.notified.lock().unwrap_or_else(PoisonError::into_inner);
        lately.retain(|when| when.elapsed() < Duration::from_secs(60));
        if lately.len() >= MAX_NOTIFIED_A_MINUTE {
            return Err(format!(
                "the notify command has run {MAX_NOTIFIED_A_MINUTE} times this minute, and is not run again"
            ));
        }
        lately.push(Instant::now());
        drop(lately);
        let program = access.search_path(&[]).find(name).next();
        let mut command = Command::new(program.ok_or_else(|| format!("the notify command {name} is not installed"))?);
        // The message holds nothing that a repository or an agent chose, so it is safe in any command.
        command.args(arguments).arg(format!("A run waits for you: countersign approve {:.12}", run.run_id));
        command.env_remove(crate::config::BotToken::VARIABLE).current_dir("/").stdin(Stdio::null()).envs([
            ("COUNTERSIGN_RUN", run.run_id.as_ref()),
            ("COUNTERSIGN_DIGEST", run.digest.as_ref()),
            ("COUNTERSIGN_COMMIT", run.commit.as_ref()),
        ]);
        match Running::start(&mut command, NOTIFY_PATIENCE).and_then(Running::finish) {
            Ok((_, ended)) if ended.status.success() => Ok(()),
            Ok((_, ended)) => Err(format!("the notify command failed ({}): {}", ended.status, ended.stderr)),
            Err(cause) => Err(format!("the notify command could not be run: {cause}")),
        }
    }

    /// The oldest first.
    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        Ok(self.gate()?.waiting()?.into_iter().map(Into::into).collect())
    }

    /// What to show a human. Never asks when nothing could run, or when a receipt could not be written.
    pub fn open_request(&self, run: &RunId) -> Result<(Waiting, PlanView, Question)> {
        let (request, view, question) = self.gate()?.look_at(run)?;
        self.get_ready(&view.plan)?;
        Ok((request.into(), view, question))
    }

    /// The run is this process's to execute.
    pub fn answer_request(&self, run: &RunId, channel: Channel, via: &str, answer: Answer) -> Result<Grant> {
        let executor = &self.worker()?.executor;
        // What a caller of the service asked for keeps the service's guard, wherever it is approved.
        if self.store.caller_of(run)?.is_some() {
            executor.guard_downloads(super::service::fetch_guard(&self.config));
        }
        self.gate()?.redeem_queued(run, channel, approver(via), answer).inspect_err(|_| executor.stand_down())
    }

    /// The requester reads the reason in the run's `refusal`.
    pub fn refuse_request(&self, run: &RunId, who: &str, reason: &str) -> Result<RunView> {
        if reason.chars().count() > MAX_REASON_CHARACTERS {
            return Err(Error::invalid(
                format!("the reason is longer than {MAX_REASON_CHARACTERS} characters"),
                "The request still waits. Refuse it with a shorter reason.",
            ));
        }
        let refusal = approval::declined(format!("{who} refused: {}", reason.trim()).trim_end_matches([':', ' ']));
        match self.answer_request(run, Channel::Terminal, "", Answer::Withheld(refusal.clone())) {
            Err(why) if why != refusal => Err(why),
            _ => self.run(run, &Access::Operator),
        }
    }
}

impl From<Request> for Waiting {
    fn from(Request { run_id, digest, commit, origin, requested_by, requested_at, expires_at, .. }: Request) -> Self {
        let (source, requested_by) = (origin.source, requested_by.unwrap_or_default());
        Self { run_id, digest, commit, source, requested_by, requested_at, expires_at }
    }
}
