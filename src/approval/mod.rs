//! The gate: the only way from a plan to a `Grant`, and so the only way to a run.

mod describe;
mod differences;
mod phrase;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

pub use self::{describe::describe, differences::summary, phrase::Phrase};
use crate::{
    model::{
        approval::{Approval, Approver, Channel},
        error::{Code, Error, Result},
        ids::{RunId, Ticket},
        plan::SealedPlan,
        run::PlanView,
        units::now,
    },
    planner::{Inputs, Planner},
    store::{Request, Store},
};

pub struct Gate<'a> {
    pub store: &'a Store,
    pub planner: Planner<'a>,
}

/// One question to a human. It can be answered once, by the process that asked it.
#[derive(Debug)]
pub struct Challenge {
    pub run_id: RunId,
    pub ticket: Ticket,
    pub phrase: Phrase,
    pub expires_at: Timestamp,
    /// What differs from the plan last approved for this source, to be shown before the plan. Empty if there is none.
    pub differences: String,
}

pub enum Answer {
    Typed(String),
    TimedOut,
    /// The door got no text, and says why.
    Withheld(Error),
}

/// Proof that a human approved this plan just now. It cannot be copied, and running it uses it up.
#[derive(Debug)]
pub struct Grant {
    plan: SealedPlan,
    inputs: Inputs,
    approval: Approval,
}

impl Challenge {
    pub fn time_left(&self) -> Duration {
        self.expires_at.duration_since(now()).try_into().unwrap_or_default()
    }
}

impl Grant {
    pub fn run_id(&self) -> &RunId {
        &self.approval.run_id
    }

    pub fn plan(&self) -> &SealedPlan {
        &self.plan
    }

    pub fn into_parts(self) -> (SealedPlan, Inputs, Approval) {
        (self.plan, self.inputs, self.approval)
    }
}

impl Gate<'_> {
    pub fn begin(
        &self,
        PlanView { plan, origin }: &PlanView,
        channel: Channel,
        approver: Approver,
    ) -> Result<Challenge> {
        let earlier = self.store.last_approved(&origin.source, None)?;
        let earlier =
            earlier.and_then(|earlier| Some((self.store.plan(&earlier.plan_digest).ok()?, earlier.approved_at)));
        let differences =
            earlier.map(|(earlier, when)| differences::lead(&earlier, when, plan, self.planner.snapshots));
        let requested_at = now();
        let lifetime = SignedDuration::from_secs(self.planner.config.approval_expiry_seconds.cast_signed());
        let request = Request {
            run_id: RunId::random()?,
            digest: plan.digest().clone(),
            commit: plan.commit.clone(),
            worktree: plan.worktree.clone(),
            origin: origin.clone(),
            channel,
            approver,
            requested_at,
            expires_at: requested_at.checked_add(lifetime).unwrap_or(requested_at),
        };
        let ticket = Ticket::random()?;
        self.store.open_job(&request, self.planner.owner.id(), &ticket)?;
        let phrase = Phrase::new(&request.commit, &request.digest);
        Ok(Challenge {
            run_id: request.run_id,
            ticket,
            phrase,
            expires_at: request.expires_at,
            differences: differences.unwrap_or_default(),
        })
    }

    /// Any answer spends the challenge, a wrong one too.
    pub fn redeem(&self, ticket: &Ticket, answer: Answer) -> Result<Grant> {
        let request = self.store.pending_job(ticket, self.planner.owner.id())?.ok_or_else(spent)?;
        let run = request.run_id.clone();
        let grant = self.judge(request, answer).inspect_err(|why| _ = self.store.refuse_job(&run, why))?;
        if !self.store.start_job(&grant.approval)? {
            return Err(spent());
        }
        Ok(grant)
    }

    fn judge(&self, request: Request, answer: Answer) -> Result<Grant> {
        let typed = match answer {
            Answer::Typed(text) => text,
            Answer::TimedOut => return Err(expired(&request)),
            Answer::Withheld(why) => return Err(why),
        };
        let approved_at = now();
        // A clock that was set back must not lengthen a challenge's life.
        if !(request.requested_at..request.expires_at).contains(&approved_at) {
            return Err(expired(&request));
        }
        Phrase::new(&request.commit, &request.digest).judge(&typed)?;
        let plan = self.store.plan(&request.digest)?;
        let inputs = self.planner.recheck(&plan)?;
        let Request { run_id, digest, commit, channel, approver, requested_at, expires_at, .. } = request;
        let approval = Approval {
            run_id,
            commit,
            plan_digest: digest,
            channel,
            approver,
            approver_authenticated: false,
            requested_at,
            approved_at,
            expires_at,
        };
        Ok(Grant { plan, inputs, approval })
    }
}

const ASK_AGAIN: &str = "Nothing ran. Ask again for a fresh approval.";

pub fn expired(request: &Request) -> Error {
    let lifetime = request.expires_at.duration_since(request.requested_at);
    Error::new(Code::ApprovalExpired, format!("no approval came within {} s", lifetime.as_secs()), ASK_AGAIN)
}

pub fn declined(how: &str) -> Error {
    Error::new(Code::ApprovalDeclined, how, "Nothing ran.")
}

pub fn mismatch(how: &str) -> Error {
    Error::new(Code::ApprovalMismatch, how, ASK_AGAIN)
}

fn spent() -> Error {
    Error::new(
        Code::ApprovalExpired,
        "this challenge has been answered already, or was never issued",
        "This answer ran nothing. Ask again for a fresh approval.",
    )
}
