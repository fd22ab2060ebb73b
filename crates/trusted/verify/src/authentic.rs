//! The first step with any receipt: is this what a trusted runner signed, with the plan that it names?

use countersign_format::{
    fleet::{Assignment, Pool},
    ids::{PlanDigest, Sha256},
    json::{self, Unreadable},
    plan::{MAX_PLAN_BYTES, SealedPlan},
    receipt::{self, Receipt, Statement},
    signature::{Envelope, Opened, PublicKey},
    units::MIB,
};
use serde::Deserialize;

use super::{
    carrier::{Carrier, PLAN, RECEIPT},
    report::{Fault, Reason},
};

pub const MAX_RECEIPT_BYTES: u64 = 64 * MIB;

/// Only this module can make one.
#[expect(clippy::manual_non_exhaustive, reason = "the attribute would leave it open to the rest of the crate")]
pub struct Authentic {
    pub receipt: Receipt,
    pub plan: SealedPlan,
    /// Of the envelope.
    pub sha256: Sha256,
    pub key_id: String,
    /// The trusted key of a fleet's service, if that vouches for the worker that signed.
    pub vouched_by: Option<String>,
    _checked: (),
}

impl Authentic {
    /// The key that a policy names to trust this receipt, and others like it.
    pub fn anchor(&self) -> &str {
        self.vouched_by.as_ref().unwrap_or(&self.key_id)
    }
}

pub fn authenticate_carried(
    files: &Carrier<'_>,
    trusted: &[PublicKey],
    revoked: &[PublicKey],
) -> Result<Authentic, Reason> {
    let envelope = files
        .read(RECEIPT, MAX_RECEIPT_BYTES)
        .map_err(|cause| Fault::NoReceipt.because(format!("{RECEIPT}: {cause}")))?;
    authenticate(&envelope, trusted, revoked, |digest| {
        let bytes = files.read(PLAN, MAX_PLAN_BYTES).map_err(|cause| Unreadable::Altered(cause.to_string()))?;
        SealedPlan::open(bytes, digest)
    })
}

/// Nothing of the payload is read before its signature holds, but for a grant, which has a signature of its own.
pub fn authenticate(
    envelope: &[u8],
    trusted: &[PublicKey],
    revoked: &[PublicKey],
    plan: impl FnOnce(&PlanDigest) -> Result<SealedPlan, Unreadable>,
) -> Result<Authentic, Reason> {
    let bad = |why: String| Fault::BadSignature.because(format!("{RECEIPT}: {why}"));
    let envelope = Envelope::parse(envelope).map_err(bad)?;
    let key_id = envelope.named_key().to_owned();
    let is_named = |key: &PublicKey| key.id() == key_id;
    let is_revoked = revoked.iter().any(is_named);
    let vouched = |pool: Option<&Pool>| vouching(pool?, trusted.iter().filter(|key| !revoked.contains(key)));
    let worker = (!trusted.iter().any(is_named)).then(|| vouched(pool_in(&envelope).as_ref())).flatten();
    let signers = || trusted.iter().chain(worker.iter().map(|(grant, _)| &grant.worker));
    let Some(key) = signers().find(|key| is_named(key) && !is_revoked) else {
        // The name is not signed, so changing it must not have a trusted runner's receipt set aside.
        if signers().any(|key| !is_named(key) && envelope.is_signed_by(key)) {
            return Err(bad("it misnames the key that signed it".to_owned()));
        }
        if is_revoked {
            return Err(Fault::RevokedKey.because(format!("its key {key_id} is revoked")));
        }
        let message = format!("it names \"{key_id:.80}\" as its signer, which is not a trusted key");
        return Err(Fault::UntrustedKey.because(message));
    };
    let Opened { payload, sha256 } = envelope.open(key).map_err(bad)?;

    let Statement { subject, predicate: receipt, .. } =
        statement(&payload).map_err(|why| unreadable("the signed statement", &why))?;
    let plan = plan(&receipt.plan_digest).map_err(|why| unreadable(PLAN, &why))?;
    let same_checks = plan
        .checks
        .iter()
        .map(|check| (&check.name, &check.argv))
        .eq(receipt.checks.iter().map(|check| (&check.name, &check.argv)));
    if subject != receipt.subjects()
        || plan.worktree != receipt.worktree
        || (&plan.commit, &plan.tree, &plan.isolation) != (&receipt.commit, &receipt.tree, &receipt.isolation)
        || !same_checks
    {
        return Err(Fault::Inconsistent.because("the receipt, its subjects and its plan do not describe the same run"));
    }
    let is_for_this_run = |(grant, _): &(Assignment, _)| {
        grant.worker == *key
            && grant.approval == receipt.approval
            && (&grant.approval.run_id, &grant.approval.plan_digest) == (&receipt.run_id, &receipt.plan_digest)
    };
    let vouched_by = vouched(receipt.pool.as_ref()).filter(is_for_this_run).map(|(_, service)| service.id());
    if worker.is_some() && vouched_by.is_none() {
        return Err(Fault::Inconsistent.because("the grant that vouches for its worker is for another run"));
    }
    Ok(Authentic { receipt, plan, sha256, key_id, vouched_by, _checked: () })
}

/// The grant, if one of those keys signed it and answers for its worker.
fn vouching<'k>(pool: &Pool, keys: impl Iterator<Item = &'k PublicKey>) -> Option<(Assignment, &'k PublicKey)> {
    pool.grant.as_ref()?.open(keys).ok().filter(|(grant, _)| grant.vouched && grant.pool == pool.name)
}

fn pool_in(envelope: &Envelope) -> Option<Pool> {
    #[derive(Deserialize)]
    struct Predicate {
        pool: Pool,
    }
    json::parse::<Statement<Predicate>>(envelope.unchecked_payload()).ok().map(|it| it.predicate.pool)
}

fn statement(payload: &[u8]) -> Result<Statement, Unreadable> {
    #[derive(Deserialize)]
    struct Preamble {
        format: u32,
        critical: Vec<String>,
    }
    let Statement { statement_type, predicate_type, predicate: Preamble { format, critical }, .. } =
        json::parse(payload)?;
    if statement_type != receipt::STATEMENT_TYPE
        || predicate_type != receipt::PREDICATE_TYPE
        || format != receipt::FORMAT
    {
        return Err(Unreadable::Newer(format!("this is {predicate_type:.80} format {format}")));
    }
    if let Some(name) = critical.iter().find(|name| ![receipt::GAPS, receipt::FINDINGS].contains(&name.as_str())) {
        return Err(Unreadable::Newer(format!("the receipt depends on \"{name:.80}\"")));
    }
    Ok(serde_json::from_slice(payload)?)
}

fn unreadable(what: &str, why: &Unreadable) -> Reason {
    let fault = match why {
        Unreadable::Altered(_) => Fault::PlanAltered,
        Unreadable::Newer(_) => Fault::UnknownFormat,
        Unreadable::Malformed(_) => Fault::Malformed,
    };
    fault.because(format!("{what}: {why}"))
}
