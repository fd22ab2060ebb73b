//! Answering a queued request from one of the owner's accounts. The run then happens here, beside the key.
//!
//! The answer counts if it comes from an approver's account, or carries an allowed signer's signature.
//! An agent has neither.

use std::{path::PathBuf, sync::Arc};

use countersign_format::{
    approval::Channel,
    error::{Code, Error, Result},
    ids::RunId,
    run::RunView,
};
use countersign_records::diff::{self, Change, Diff};
use countersign_runner::{
    gate::{Answer, Differences, Question},
    interface::Waiting,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, Prompt, Service, callers::Role, submissions::answer};
use crate::passkey::Requests;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub confirmation: String,
    pub signature: Option<String>,
}

impl Service {
    /// The oldest first. An agent's account sees only its own.
    pub fn waiting(&self, caller: &Caller) -> Result<Vec<Waiting>> {
        let mut waiting = self.gate.waiting()?;
        waiting.retain(|request| self.may_answer(caller, &request.run_id).is_ok());
        Ok(waiting)
    }

    pub fn open_request(&self, caller: &Caller, run: &RunId) -> Result<Prompt> {
        self.may_answer(caller, run)?;
        self.require_execution()?;
        let question = self.question(run, |source| caller.is_approver() || caller.has_sent(source))?;
        let account_is_enough = caller.is_approver() && self.local.runner.allow_unsigned().is_ok();
        Ok(Prompt::new(&question, !account_is_enough))
    }

    /// For an account, which cannot read the store.
    pub fn diff(&self, caller: &Caller, plan_or_run: &str) -> Result<Diff> {
        self.may_read_the_files_of(caller, plan_or_run)?;
        diff::diff(&self.local.home, self.books(), plan_or_run)
    }

    pub fn change(&self, caller: &Caller, plan_or_run: &str) -> Result<Change> {
        self.may_read_the_files_of(caller, plan_or_run)?;
        diff::change(&self.local.home, self.books(), plan_or_run)
    }

    fn may_read_the_files_of(&self, caller: &Caller, plan_or_run: &str) -> Result<()> {
        let is_its_own = || diff::named(self.books(), plan_or_run).is_ok_and(|it| caller.has_sent(&it.origin.source));
        if caller.is_approver() || is_its_own() {
            return Ok(());
        }
        Err(Error::new(
            Code::NotPermitted,
            "a diff shows files of earlier plans, whoever's they were",
            "Ask from the account that sent that commit, or from one in `service.approvers`.",
        ))
    }

    /// `may_compare` is given the source. The differences tell of the last plan approved for it, whoever's that was.
    fn question(&self, run: &RunId, may_compare: impl Fn(&str) -> bool) -> Result<Question> {
        let (request, mut question) = self.gate.look_at(run)?;
        if !may_compare(&request.source) {
            (question.differences, question.diff_option) = (Differences::default(), None);
        }
        if let Some((option, socket)) = question.diff_option.as_mut().zip(self.socket_option()) {
            *option += &format!(" {socket}");
        }
        Ok(question)
    }

    pub fn approve(self: &Arc<Self>, caller: &Caller, run: &RunId, decision: Decision) -> Result<RunView> {
        self.may_answer(caller, run)?;
        self.require_execution()?;
        let channel = match (&caller.role, &decision.signature) {
            (Role::Approver | Role::Owner, _) => Channel::Socket,
            (_, Some(_)) => caller.channel(),
            (_, None) => {
                return Err(Error::new(
                    Code::NotPermitted,
                    "this account is an agent's, so its word is no approval",
                    "It still waits. Approve from an account in `service.approvers`, or pass --sign KEY.",
                ));
            }
        };
        self.start_queued(run, channel, &caller.id, answer(decision.confirmation, decision.signature))
    }

    fn start_queued(self: &Arc<Self>, run: &RunId, channel: Channel, via: &str, answer: Answer) -> Result<RunView> {
        let turn = self.turn()?;
        let visitor = self.books().caller_of(run)?.and_then(|(id, is_visitor)| is_visitor.then_some(id));
        self.require_a_lease(&turn, visitor.is_some())?;
        self.launch(&turn, self.gate.answer(run, channel, via, answer)?, visitor);
        self.look(run).map_err(|why| why.after_run(run))
    }

    pub fn refuse(&self, caller: &Caller, run: &RunId, reason: &str) -> Result<RunView> {
        self.may_answer(caller, run)?;
        self.gate.refuse(run, if caller.is_approver() { "the human" } else { &caller.id }, reason)?;
        self.look(run)
    }

    fn may_answer(&self, caller: &Caller, run: &RunId) -> Result<()> {
        if caller.is_visitor() {
            return Err(Error::new(
                Code::NotPermitted,
                "a visitor cannot answer a queued request",
                "Wait for the operator.",
            ));
        }
        self.own(caller, run).map(drop)
    }
}

/// Whoever opens the page knows the run's id, which only its requester and the approvers are told.
impl Requests for Arc<Service> {
    fn question(&self, run: &RunId) -> Result<Question> {
        self.require_execution()?;
        let requester = self.books().caller_of(run)?.filter(|(_, is_visitor)| !is_visitor).map(|(id, _)| id);
        let has_sent_it = |source: &str| requester.as_ref().is_some_and(|id| source.starts_with(&format!("{id}:")));
        Service::question(self, run, has_sent_it).map_err(Service::disclose)
    }

    fn approve(&self, run: &RunId, origin: &str, answer: Answer) -> Result<()> {
        self.require_execution()?;
        self.start_queued(run, Channel::Web, origin, answer).map(drop).map_err(Service::disclose)
    }

    fn refuse(&self, run: &RunId, reason: &str) -> Result<()> {
        self.gate.refuse(run, "the human", reason).map_err(Service::disclose)
    }

    fn signers(&self) -> Option<PathBuf> {
        self.local.config.allowed_signers.clone()
    }
}
