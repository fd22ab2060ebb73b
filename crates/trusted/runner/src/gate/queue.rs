//! Requests that wait for a human somewhere else. One belongs to no process until an answer comes,
//! and then to the process that brought the answer.

use countersign_format::{
    approval::{Approver, Channel},
    error::{Code, Error, Result},
    ids::RunId,
    json::word,
    plan::SealedPlan,
    run::RunState,
    units::{counted, now},
};
use countersign_store::database::{Asker, Request, RunRecord};

use super::{Answer, Gate, Grant, Question, approver, declined, expired, refuse, spent};
use crate::{interface::Proposal, vetting::require_a_runnable_check};

const MAX_REASON_CHARACTERS: usize = 500;

impl Gate<'_> {
    pub fn enqueue(&self, proposal: Proposal, asker: Option<&Asker>) -> Result<Request> {
        let (plan, requester) = (self.store.plan(&proposal.digest)?, approver(&proposal.via));
        require_a_runnable_check(&plan)?;
        self.vetting.vet(&plan)?;
        let requested_by = Some(requester.via.clone());
        let seconds = self.config.approval_expiry_seconds;
        let request =
            Request { requested_by, ..Request::new(&plan, proposal.origin, Channel::Terminal, requester, seconds)? };
        let (first, room) = (self.waiting()?.into_iter().next(), self.config.max_waiting_requests);
        if self.store.enqueue(&request, room, asker)? {
            return Ok(request);
        }
        Err(is_full(room, first.as_ref()))
    }

    /// The oldest first. Those whose time is up are refused on the way.
    pub fn waiting(&self) -> Result<Vec<Request>> {
        let (waiting, lapsed): (Vec<_>, Vec<_>) = self
            .store
            .queued()?
            .into_iter()
            .partition(|request| (request.requested_at..request.expires_at).contains(&now()));
        lapsed.iter().try_for_each(|request| refuse(self.store, &request.run_id, &expired(request)))?;
        Ok(waiting)
    }

    /// Looking spends nothing, unless the plan no longer describes this machine.
    pub fn look_at(&self, run: &RunId) -> Result<(Request, SealedPlan, Question)> {
        let Some(request) = self.waiting()?.into_iter().find(|request| request.run_id == *run) else {
            return Err(no_longer_waits(self.store.run(run)?));
        };
        let plan = self.store.plan(&request.digest).and_then(|plan| self.vetting.vet(&plan).map(|_| plan));
        let plan = plan.inspect_err(|why| {
            if why.code == Code::PlanChanged {
                let _ = refuse(self.store, run, why);
            }
        })?;
        let question = self.question(&request, plan.clone())?;
        Ok((request, plan, question))
    }

    /// Of any number of answers, only the first is heard.
    pub fn redeem_queued(&self, run: &RunId, channel: Channel, approver: Approver, answer: Answer) -> Result<Grant> {
        match self.store.lease_queued(run, self.custody.id())? {
            Some(request) => self.decide(Request { channel, approver, ..request }, answer),
            None => Err(no_longer_waits(self.store.run(run)?)),
        }
    }
}

/// `first` has waited longest.
pub fn is_full(room: u64, first: Option<&Request>) -> Error {
    let seconds = first.map_or(0, |first| first.expires_at.duration_since(now()).as_secs().unsigned_abs()) + 1;
    let message = format!("the queue is full, with {} waiting for a human", counted(room, "request"));
    let hint = format!("Cancel one, or wait for an answer. The oldest lapses within {seconds} s.");
    Error::busy(seconds, message, hint)
}

pub fn no_longer_waits(record: RunRecord) -> Error {
    let state = match (record.state, record.refusal) {
        (_, Some(why)) if why.code == Code::PlanChanged => return why,
        (_, Some(why)) => format!("was refused ({})", why.message),
        (RunState::Pending, None) => "is being answered somewhere else".to_owned(),
        (state, None) => format!("is {}", word(&state)),
    };
    Error { message: format!("run {} does not wait for an answer: it {state}", record.request.run_id), ..spent() }
}

/// The inner error is what the requester reads in the run's `refusal`.
pub fn refusal_by(who: &str, reason: &str) -> Result<Error> {
    if reason.chars().count() > MAX_REASON_CHARACTERS {
        return Err(Error::invalid(
            format!("the reason is longer than {MAX_REASON_CHARACTERS} characters"),
            "The request still waits. Refuse it with a shorter reason.",
        ));
    }
    Ok(declined(format!("{who} refused: {}", reason.trim()).trim_end_matches([':', ' '])))
}
