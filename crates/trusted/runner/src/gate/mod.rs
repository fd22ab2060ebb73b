//! The gate: the only way from a plan to a `Grant`, and so the only way to a run.

mod describe;
mod differences;
pub(crate) mod fleet;
mod phrase;
mod question;
mod queue;
mod signature;

use countersign_format::{
    approval::{Approval, Approver, Channel, Role},
    error::{Code, Error, Result},
    fleet::Pool,
    ids::{RunId, Ticket},
    json::word,
    plan::SealedPlan,
    run::Origin,
    units::now,
};
use countersign_host::custody::Custody;
use countersign_store::{Store, config::Config, database::Request};

pub(crate) use self::signature::SignatureRules;
pub use self::{
    describe::{describe, screen},
    differences::{Differences, summary},
    phrase::Phrase,
    question::{Answer, Challenge, Question},
    queue::{is_full, no_longer_waits, refusal_by},
};
use crate::{
    keyring::{Keyring, RunnerKey},
    vetting::{Inputs, Vetting},
};

pub(crate) struct Gate<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub vetting: Vetting<'a>,
    /// A challenge, and then its run, belongs to this process until it dies.
    pub custody: &'a Custody,
    pub keyring: Keyring,
}

/// Proof that a human approved this plan just now. It cannot be copied, and running it uses it up.
#[derive(Debug)]
pub(crate) struct Grant {
    plan: SealedPlan,
    inputs: Inputs,
    approval: Approval,
    /// What must sign the receipt, even if keys are rotated meanwhile: a signed approval names it.
    key: RunnerKey,
    pool: Option<Pool>,
}

impl Grant {
    pub fn run_id(&self) -> &RunId {
        &self.approval.run_id
    }

    pub fn plan(&self) -> &SealedPlan {
        &self.plan
    }

    pub fn into_parts(self) -> (SealedPlan, Inputs, Approval, RunnerKey, Option<Pool>) {
        (self.plan, self.inputs, self.approval, self.key, self.pool)
    }
}

impl Gate<'_> {
    /// Asks here and now: only this process can redeem the challenge.
    pub fn begin(&self, plan: SealedPlan, origin: Origin, channel: Channel, approver: Approver) -> Result<Challenge> {
        let request = Request::new(&plan, origin, channel, approver, self.config.approval_expiry_seconds)?;
        let challenge = Challenge { question: self.question(&request, plan)?, ticket: Ticket::random()? };
        self.store.open_job(&request, self.custody.id(), &challenge.ticket)?;
        Ok(challenge)
    }

    pub fn redeem(&self, ticket: &Ticket, answer: Answer) -> Result<Grant> {
        self.decide(self.store.pending_job(ticket, self.custody.id())?.ok_or_else(spent)?, answer)
    }

    /// Any answer spends the request, a wrong one too.
    fn decide(&self, request: Request, answer: Answer) -> Result<Grant> {
        let run = request.run_id.clone();
        let grant = self.judge(request, answer).inspect_err(|why| _ = refuse(self.store, &run, why))?;
        if !self.store.start_job(&grant.approval)? {
            return Err(spent());
        }
        log_approval(&grant.approval);
        Ok(grant)
    }

    fn judge(&self, request: Request, answer: Answer) -> Result<Grant> {
        let runner = self.keyring.current(Role::Runner)?;
        let approval = self.approval_of(request, answer, &runner.public().id())?;
        let key = match Role::of(&approval) {
            Role::Runner => runner,
            Role::Visitor => self.keyring.current(Role::Visitor)?,
        };
        let plan = self.store.plan(&approval.plan_digest)?;
        let inputs = self.vetting.vet(&plan)?;
        Ok(Grant { plan, inputs, approval, key, pool: None })
    }

    /// `runner` is what a signature must name.
    fn approval_of(&self, request: Request, answer: Answer, runner: &str) -> Result<Approval> {
        let (typed, signature) = match answer {
            Answer::Typed(text) => (text, None),
            Answer::Signed { phrase, signature } => (phrase, Some(signature)),
            Answer::TimedOut => return Err(expired(&request)),
            Answer::Withheld(why) => return Err(why),
        };
        let approved_at = now();
        // A clock that was set back must not lengthen a challenge's life.
        if !(request.requested_at..request.expires_at).contains(&approved_at) {
            return Err(expired(&request));
        }
        Phrase::new(&request.commit, &request.digest).judge(&typed)?;
        let Request { run_id, digest, commit, channel, approver, requested_by, requested_at, expires_at, .. } = request;
        let unsigned = Approval {
            run_id,
            commit,
            plan_digest: digest,
            channel,
            approver,
            approver_authenticated: false,
            signature: None,
            requested_by,
            requested_at,
            approved_at,
            expires_at,
        };
        SignatureRules::load(self.vetting.home)?.apply(unsigned, signature, runner)
    }
}

fn log_approval(Approval { run_id, plan_digest, channel, approver, signature, .. }: &Approval) {
    let signer = signature.as_ref().map(|signature| signature.key_id.as_str());
    tracing::info!(run = %run_id, plan = %plan_digest, channel = %word(channel), via = approver.via, signer, "approved");
}

/// Ends a request that has not been answered. Its reason is logged, and never what was typed.
pub(crate) fn refuse(store: &Store, run: &RunId, why: &Error) -> Result<()> {
    if store.refuse_job(run, why)? {
        tracing::info!(%run, code = %word(&why.code), reason = why.message, "refused");
    }
    Ok(())
}

pub fn approver(via: &str) -> Approver {
    Approver { account: countersign_host::account(), via: format!("{via:.200}") }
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

pub fn spent() -> Error {
    Error::new(
        Code::ApprovalExpired,
        "this challenge has been answered already, or was never issued",
        "This answer ran nothing. Ask again for a fresh approval.",
    )
}
