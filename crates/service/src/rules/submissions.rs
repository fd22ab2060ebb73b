//! The two requests that can lead to a run. Each carries a request id, and one id is one run, however often it is sent.
//!
//! A request is on disk before anything is done for it, so a crash can leave it refused or interrupted, but
//! never forgotten and never done twice. A request that is turned away before that uses up nothing.

use std::sync::Arc;

use countersign_format::{
    error::{Code, Error, Result},
    ids::{PlanDigest, RunId, Sha256},
    json,
    run::{RunState, RunView},
};
use countersign_runner::gate::{Answer, Phrase};
use countersign_store::database::{Asker, Submitted};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Caller, RequestId, Service,
    quotas::{Quota, Turn},
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// A fresh UUID. Sending the same request again gives the same run.
    pub request_id: RequestId,
    /// From the challenge.
    pub run_id: RunId,
    /// The phrase, as a human typed it.
    pub confirmation: String,
    /// An allowed signer's SSH signature over the challenge's `statement`.
    pub signature: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueRequest {
    /// A fresh UUID. Sending the same request again gives the same run.
    pub request_id: RequestId,
    pub digest: PlanDigest,
}

impl Service {
    /// Answers a challenge. Gives the run as soon as it has started; a wrong phrase is an error, and spends the challenge.
    pub fn submit(self: &Arc<Self>, caller: &Caller, submission: Submission) -> Result<RunView> {
        let (turn, content) = (self.turn()?, Sha256::of(&json::canonical(&submission)?));
        let Submission { request_id, run_id, confirmation, signature } = submission;
        if let Some(run) =
            self.repeated(&turn, caller, &request_id, &content)?.filter(|run| run.state != RunState::Pending)
        {
            // The same reply as the first time.
            return run.refusal.clone().map_or(Ok(run), Err);
        }
        let run = self.run(caller, &run_id)?;
        self.require_execution()?;
        if run.state != RunState::Pending || !self.gate.is_the_challenge_of(caller, &run_id)? {
            return Err(run.refusal.unwrap_or_else(|| not_open(&run_id)));
        }
        if signature.is_none() && !self.phrase_is_enough(caller, &*self.books().plan(&run.digest)?) {
            return Err(Error::new(
                Code::ApprovalUnsupported,
                "this plan needs more than the caller's own phrase",
                "Nothing ran. Queue it for the operator, or add the signature of one of the operator's allowed signers.",
            ));
        }
        self.require_no_other_job(&turn, caller)?;
        self.require_a_lease(&turn, caller.is_visitor())?;
        self.require_quota(&turn, caller, Quota::Attempts)?;
        // A wrong phrase still goes to the gate. It can start nothing, and the quota on challenges bounds how many come.
        if (Phrase { commit: run.commit, digest: run.digest }).accepts(&confirmation) {
            self.spend(&turn, caller, Quota::Attempts)?;
        }
        self.books().record_submission(&caller.id, request_id.as_ref(), &Submitted { content, run: run_id.clone() })?;

        let running = self.gate.redeem(caller, &run_id, answer(confirmation, signature))?;
        self.launch(&turn, running, caller.is_visitor().then(|| caller.id.clone()));
        self.look(&run_id).map_err(|why| Self::disclose(why).after_run(&run_id))
    }

    /// Asks the operator to approve a plan. Gives the run, which is `pending` until they answer.
    pub fn enqueue(&self, caller: &Caller, request: &QueueRequest) -> Result<RunView> {
        let (turn, content) = (self.turn()?, Sha256::of(&json::canonical(request)?));
        if let Some(run) = self.repeated(&turn, caller, &request.request_id, &content)? {
            return Ok(run);
        }
        let view = self.plan(caller, &request.digest)?;
        self.require_execution()?;
        self.require_no_other_job(&turn, caller)?;
        self.require_quota(&turn, caller, Quota::Attempts)?;
        let (request, is_visitor) = (request.request_id.to_string(), caller.is_visitor());
        let asker = Asker { caller: caller.id.clone(), is_visitor, request, content };
        let run = self.gate.enqueue(&view, &caller.described(), asker, &self.sources.roots)?;
        self.spend(&turn, caller, Quota::Attempts)?;
        self.look(&run)
    }

    /// For a caller whose reply was lost. `unknown_request` means that nothing was done.
    pub fn request(&self, caller: &Caller, id: &RequestId) -> Result<RunView> {
        // A submission that is under way is seen whole.
        let _turn = self.turn()?;
        match self.books().submission(&caller.id, id.as_ref())? {
            Some(submitted) => self.look(&submitted.run),
            None => Err(Error::new(
                Code::UnknownRequest,
                format!("no request of yours has the id {id}"),
                "Nothing ran for it. It is safe to send it again, with the same id.",
            )),
        }
    }

    fn repeated(&self, _: &Turn<'_>, caller: &Caller, id: &RequestId, content: &Sha256) -> Result<Option<RunView>> {
        match self.books().submission(&caller.id, id.as_ref())? {
            Some(earlier) if earlier.content != *content => Err(Error::new(
                Code::RequestConflict,
                format!("the request id {id} was already used for another request"),
                "This one did nothing. Give each request a fresh UUID.",
            )),
            earlier => earlier.map(|earlier| self.look(&earlier.run)).transpose(),
        }
    }
}

pub(super) fn answer(phrase: String, signature: Option<String>) -> Answer {
    match signature {
        Some(signature) => Answer::Signed { phrase, signature },
        None => Answer::Typed(phrase),
    }
}

fn not_open(run: &RunId) -> Error {
    Error::new(
        Code::ApprovalExpired,
        format!("run {run} has no open challenge"),
        "This answer ran nothing. Read the run, or ask for a fresh challenge.",
    )
}
