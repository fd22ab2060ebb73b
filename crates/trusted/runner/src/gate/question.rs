//! What the gate asks of a human, and what a front end can bring back.

use std::{ops::Deref, time::Duration};

use countersign_format::{
    approval::{Channel, Consent, Role},
    error::{Error, Result},
    ids::{RunId, Ticket},
    plan::SealedPlan,
    run::PlanView,
    units::now,
};
use countersign_store::{database::Request, shelf::Shelf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Differences, Gate, Phrase, describe, screen};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub run_id: RunId,
    pub phrase: Phrase,
    pub expires_at: Timestamp,
    /// What a human must be shown, from the plan's sealed bytes, as text that is safe to show.
    pub screen: String,
    /// From the plan last approved for this source. They follow `screen`.
    pub differences: Differences,
    /// The option of `countersign show` that gives its diff, if it has one.
    pub diff_option: Option<String>,
    /// The whole plan, likewise, for whoever asks for it.
    pub plan: String,
    /// The bytes that an approver signs.
    pub statement: Vec<u8>,
}

/// A question that can be answered once, by the process that asked it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub question: Question,
    pub ticket: Ticket,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Typed(String),
    /// With an SSH signature over the question's statement.
    Signed {
        phrase: String,
        signature: String,
    },
    TimedOut,
    /// The front end got no text, and says why.
    Withheld(Error),
}

impl Question {
    /// The same at every front end.
    pub fn shown(&self) -> String {
        let diff = |option| format!("Diff         countersign show {:.12} {option}\n", self.phrase.digest);
        format!("{}{}{}", self.screen, self.differences.text, self.diff_option.as_ref().map(diff).unwrap_or_default())
    }

    pub fn time_left(&self) -> Duration {
        self.expires_at.duration_since(now()).try_into().unwrap_or_default()
    }
}

impl Deref for Challenge {
    type Target = Question;

    fn deref(&self) -> &Question {
        &self.question
    }
}

impl Gate<'_> {
    pub(super) fn question(&self, request: &Request, plan: SealedPlan) -> Result<Question> {
        let earlier = self.store.last_approved(&request.origin.source, None)?;
        let earlier = earlier.and_then(|it| Some((self.store.plan(&it.plan_digest).ok()?, it.approved_at)));
        self.question_for(&self.keyring.current(Role::Runner)?.public().id(), request, plan, earlier)
    }

    /// `earlier` is the plan that was last approved for that source, and when.
    pub(super) fn question_for(
        &self,
        runner_key_id: &str,
        request: &Request,
        plan: SealedPlan,
        earlier: Option<(SealedPlan, Timestamp)>,
    ) -> Result<Question> {
        let Request { run_id, commit, digest, expires_at, .. } = request;
        let sources = Shelf::of_sources(self.vetting.home)?;
        // What others have run is nothing to tell a visitor.
        let earlier = earlier.filter(|_| !request.channel.is_a_visitors());
        let differences = earlier.map(|(approved, at)| Differences::between(&approved, at, &plan, &sources));
        let is_a_form = request.channel == Channel::McpElicitation && request.requested_by.is_none();
        let origin = if is_a_form { request.origin.clone().unsigned() } else { request.origin.clone() };
        let differences = differences.unwrap_or_else(|| Differences::of_a_first(&plan));
        let view = PlanView { plan, origin };
        let has_a_base = view.plan.base.is_some() && !request.channel.is_a_visitors();
        let diff_option = has_a_base.then_some("--change").or(differences.has_other_files.then_some("--diff"));
        Ok(Question {
            run_id: run_id.clone(),
            phrase: Phrase::new(commit, digest),
            expires_at: *expires_at,
            screen: screen(&view),
            differences,
            diff_option: diff_option.map(str::to_owned),
            plan: describe(&view),
            statement: Consent { run_id, commit, plan_digest: digest, runner_key_id, expires_at: *expires_at }
                .bytes()?,
        })
    }
}
