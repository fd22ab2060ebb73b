//! The two requests that can lead to a run. Each carries a request id, and one id is one run, however often it is sent.
//!
//! A request is on disk before anything is done for it, so a crash can leave it refused or interrupted, but
//! never forgotten and never done twice. A request that is turned away before that uses up nothing.

use std::{sync::Arc, thread};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Caller, RequestId, Service, lock, log,
    quotas::{Quota, Turn},
};
use crate::{
    approval::{self, Answer},
    model::{
        error::{Code, Error, Result},
        ids::{PlanDigest, RunId, Sha256},
        json,
        run::{RunState, RunView},
    },
    source::Access,
    store::Submitted,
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
    /// Answers a challenge. Gives the run as soon as it has started; a wrong phrase is an error, and spends an attempt.
    pub fn submit(self: &Arc<Self>, caller: &Caller, submission: Submission) -> Result<RunView> {
        let (turn, content) = (lock(&self.turn), Sha256::of(&json::canonical(&submission)?));
        let Submission { request_id, run_id, confirmation, signature } = submission;
        if let Some(run) = self.repeated(&turn, caller, &request_id, &content)? {
            // The same reply as the first time.
            return run.refusal.clone().map_or(Ok(run), Err);
        }
        let run = self.run(caller, &run_id)?;
        self.require_execution()?;
        let ticket = self.challenges.ticket(caller, &run_id).filter(|_| run.state == RunState::Pending);
        let ticket = ticket.ok_or_else(|| run.refusal.unwrap_or_else(|| not_open(&run_id)))?;
        if signature.is_none() && !self.phrase_is_enough(caller, &*self.app.store.plan(&run.digest)?) {
            return Err(Error::new(
                Code::ApprovalUnsupported,
                "this plan needs more than the caller's own phrase",
                "Nothing ran. Queue it for the operator, or add the signature of one of the operator's allowed signers.",
            ));
        }
        self.require_no_other_job(&turn, caller)?;
        self.require_a_lease(&turn, caller.is_visitor())?;
        self.charge(&turn, caller, Quota::Attempts)?;
        self.record(caller, &request_id, &content, Some(&run_id))?;

        let grant = self.app.redeem(&ticket, answer(confirmation, signature))?;
        self.launch(&turn, grant, caller.is_visitor().then(|| caller.id.clone()));
        self.look(&run_id).map_err(|why| Self::disclose(why).after_run(&run_id))
    }

    /// Asks the operator to approve a plan. Gives the run, which is `pending` until they answer.
    pub fn enqueue(self: &Arc<Self>, caller: &Caller, request: &QueueRequest) -> Result<RunView> {
        let (turn, content) = (lock(&self.turn), Sha256::of(&json::canonical(request)?));
        if let Some(run) = self.repeated(&turn, caller, &request.request_id, &content)? {
            return Ok(run);
        }
        let view = self.plan(caller, &request.digest)?;
        self.require_execution()?;
        self.require_no_other_job(&turn, caller)?;
        self.charge(&turn, caller, Quota::Attempts)?;
        self.record(caller, &request.request_id, &content, None)?;

        let queued = self.app.enqueue(&view, &caller.described());
        let run =
            queued.inspect_err(|_| _ = self.app.store.forget_submission(&caller.id, request.request_id.as_ref()))?;
        let owned = self.app.store.give_run(&caller.id, caller.is_visitor(), &run.run_id);
        let owned = owned.and_then(|()| self.record(caller, &request.request_id, &content, Some(&run.run_id)));
        owned.inspect_err(|_| _ = self.app.cancel(&run.run_id, &Access::Operator))?;

        let (service, id) = (Arc::clone(self), run.run_id.clone());
        thread::spawn(move || {
            service.app.notify(&run, &Access::Served(service.sources.clone())).map_err(|why| log(&why))
        });
        self.look(&id)
    }

    /// For a caller whose reply was lost. `unknown_request` means that nothing was done.
    pub fn request(&self, caller: &Caller, id: &RequestId) -> Result<RunView> {
        // A submission that is under way is seen whole.
        let _turn = lock(&self.turn);
        match self.app.store.submission(&caller.id, id.as_ref())? {
            Some(submitted) => self.outcome(&submitted),
            None => Err(Error::new(
                Code::UnknownRequest,
                format!("no request of yours has the id {id}"),
                "Nothing ran for it. It is safe to send it again, with the same id.",
            )),
        }
    }

    fn repeated(&self, _: &Turn<'_>, caller: &Caller, id: &RequestId, content: &Sha256) -> Result<Option<RunView>> {
        match self.app.store.submission(&caller.id, id.as_ref())? {
            Some(earlier) if earlier.content != *content => Err(Error::new(
                Code::RequestConflict,
                format!("the request id {id} was already used for another request"),
                "This one did nothing. Give each request a fresh UUID.",
            )),
            earlier => earlier.map(|earlier| self.outcome(&earlier)).transpose(),
        }
    }

    fn outcome(&self, submitted: &Submitted) -> Result<RunView> {
        let cut_short = || approval::declined("the service ended while it took this request; send it with a fresh id");
        self.look(submitted.run.as_ref().ok_or_else(cut_short)?)
    }

    fn record(&self, caller: &Caller, id: &RequestId, content: &Sha256, run: Option<&RunId>) -> Result<()> {
        let submitted = Submitted { content: content.clone(), run: run.cloned() };
        self.app.store.record_submission(&caller.id, id.as_ref(), &submitted)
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
