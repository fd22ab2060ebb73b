//! Putting a plan to the caller's own human, and whether that human's word is enough.

use countersign_format::{
    approval::Consent,
    error::Result,
    ids::{CommitId, PlanDigest, RunId},
    plan::{Plan, dependencies::Supply},
    run::RunState,
    text::SafeText,
    units::now,
};
use countersign_runner::gate::{Differences, Phrase, Question};
use countersign_store::{config::ApprovalRoute, profiles::GUEST};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, Service, lock, quotas::Quota};
use crate::http::client::Endpoint;

/// An older challenge is not shown again, as it would leave less time to answer.
const REPEAT: SignedDuration = SignedDuration::from_secs(60);

/// A question for a human. A front end shows all of `description`, and never fills the phrase in.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    /// The run that an answer would start.
    pub run_id: RunId,
    pub digest: PlanDigest,
    pub commit: CommitId,
    /// The approval screen, as text that is safe to show.
    pub description: String,
    /// The whole plan, likewise, for a human who asks for it.
    #[serde(default)]
    pub whole_plan: String,
    pub phrase: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    /// The phrase alone will not do: sign `statement`, or queue the plan for the operator.
    pub signature_required: bool,
    /// For `ssh-keygen -Y sign -n countersign-approval-v1`, byte for byte.
    pub statement: String,
}

impl Service {
    /// Withdraws the caller's earlier challenge, if it is still open.
    pub fn challenge(&self, caller: &Caller, digest: &PlanDigest) -> Result<Prompt> {
        let view = self.plan(caller, digest)?;
        self.require_execution()?;
        self.charge(&self.turn()?, caller, Quota::Challenges)?;
        Ok(Prompt::new(&self.gate.begin(caller, &view)?, !self.phrase_is_enough(caller, &view.plan)))
    }

    /// For a form that may be sent twice: a challenge that was just made for this plan, and is unanswered, is given again.
    pub fn challenge_once(&self, caller: &Caller, digest: &PlanDigest) -> Result<Prompt> {
        let view = self.plan(caller, digest)?;
        let signature_required = !self.phrase_is_enough(caller, &view.plan);
        let _repeating = lock(&self.repeating);
        let open = self.gate.challenge_of(caller)?.map(|it| Prompt::new(&it, signature_required));
        if let Some(prompt) = open.filter(|prompt| prompt.digest == *digest) {
            let run = self.look(&prompt.run_id)?;
            // Two clones have one digest, and the screen names the clone.
            let is_the_same =
                run.source == view.origin.source && run.uncommitted_excluded == view.origin.uncommitted_excluded;
            if is_the_same && run.state == RunState::Pending && now().duration_since(run.requested_at) < REPEAT {
                return Ok(prompt);
            }
        }
        self.challenge(caller, digest)
    }

    pub fn phrase_is_enough(&self, caller: &Caller, plan: &Plan) -> bool {
        self.why_the_operator(caller, plan).is_none()
    }

    /// Why the caller's phrase is not enough, if it is not.
    /// A stranger's word starts nothing that could take more than `guest` allows. A fetch has wider limits of its own.
    /// An account's word starts nothing at all: the account may be the agent's. The owner's counts as at their own machine.
    pub fn why_the_operator(&self, caller: &Caller, plan: &Plan) -> Option<&'static str> {
        let takes_a_phrase = || self.local.runner.allow_unsigned().is_ok();
        if caller.is_the_owner() {
            (self.local.config.mcp_approval != ApprovalRoute::Form || !takes_a_phrase())
                .then_some("no form counts here")
        } else if !caller.is_visitor() {
            Some("an account cannot approve its own plan")
        } else if plan.profile != GUEST {
            Some("a visitor can approve only the profile guest")
        } else if plan.dependencies.iter().any(|layer| matches!(layer.supply, Supply::Fetch(_))) {
            Some("it downloads packages")
        } else {
            (!takes_a_phrase()).then_some("this service takes only signed approvals")
        }
    }
}

impl Prompt {
    /// For a client of the service, which asks its own human.
    pub fn question(&self) -> Question {
        Question {
            run_id: self.run_id.clone(),
            phrase: Phrase { commit: self.commit.clone(), digest: self.digest.clone() },
            expires_at: self.expires_at,
            screen: self.shown(),
            differences: Differences::default(),
            diff_option: None,
            plan: SafeText::block(&self.whole_plan).to_string(),
            statement: self.statement.clone().into_bytes(),
        }
    }

    /// A client signs only for the run, commit and digest that its human is shown.
    pub fn statement_agrees(&self) -> bool {
        let statement: serde_json::Value = serde_json::from_str(&self.statement).unwrap_or_default();
        let runner_key_id = statement["runner_key_id"].as_str().unwrap_or_default();
        let Self { run_id, commit, digest: plan_digest, expires_at, .. } = self;
        let consent = Consent { run_id, commit, plan_digest, runner_key_id, expires_at: *expires_at };
        consent.bytes().is_ok_and(|bytes| bytes == self.statement.as_bytes())
    }

    /// A runner does not know by which name SSH reaches it, so its last line's command is mended by the client.
    pub fn direct_to(&mut self, runner: &Endpoint) {
        let Some((above, last)) = self.description.trim_end().rsplit_once('\n') else { return };
        if last.starts_with("Diff ") {
            self.description =
                format!("{above}\n{} --connect {runner}\n", last.split(" --connect ").next().unwrap_or(last));
        }
    }

    /// A client does not rely on the service to have made the text safe.
    pub fn shown(&self) -> String {
        SafeText::block(&self.description).to_string()
    }

    pub(super) fn new(question: &Question, signature_required: bool) -> Self {
        Self {
            run_id: question.run_id.clone(),
            digest: question.phrase.digest.clone(),
            commit: question.phrase.commit.clone(),
            description: question.shown(),
            whole_plan: question.plan.clone(),
            phrase: question.phrase.to_string(),
            expires_at: question.expires_at,
            signature_required,
            statement: String::from_utf8_lossy(&question.statement).into_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_statement_for_another_plan_than_the_one_shown_does_not_agree() {
        let (run, commit, digest, end) = ("a".repeat(32), "b".repeat(40), "c".repeat(64), "2030-01-01T00:00:00Z");
        let agrees = |signed: &str| {
            let statement = json!({"commit": commit, "expires_at": end, "plan_digest": signed, "run_id": run, "runner_key_id": "k"});
            let prompt = json!({"run_id": run, "digest": digest, "commit": commit, "description": "", "phrase": "",
                "expires_at": end, "signature_required": true, "statement": statement.to_string()});
            serde_json::from_value::<Prompt>(prompt).unwrap().statement_agrees()
        };
        assert!(agrees(&digest) && !agrees(&"d".repeat(64)));
    }
}
