//! Signs what was observed.

use crate::{
    model::{
        approval::Approval,
        dependencies::LayerResult,
        error::{Error, Result},
        ids::Sha256,
        json,
        outcome::{CheckResult, Verdict},
        plan::{Gaps, SealedPlan},
        receipt::{self, Receipt, Runner, Statement},
        units::now,
    },
    signing::{self, Envelope, RunnerKey},
    store::ChainEnd,
};

/// The bytes of `receipt.dsse.json`.
pub fn issue(
    plan: &SealedPlan,
    approval: &Approval,
    layers: &[LayerResult],
    checks: &[CheckResult],
    gaps: &Gaps,
    place: ChainEnd,
    key: &RunnerKey,
) -> Result<Vec<u8>> {
    let kernel =
        nix::sys::utsname::uname().map(|host| format!("{} {}", host.sysname().display(), host.release().display()));
    let receipt = Receipt {
        format: receipt::FORMAT,
        critical: Vec::from_iter((!gaps.open.is_empty()).then(|| receipt::GAPS.to_owned())),
        run_id: approval.run_id.clone(),
        commit: plan.commit.clone(),
        tree: plan.tree.clone(),
        worktree: plan.worktree.clone(),
        plan_digest: plan.digest().clone(),
        isolation: plan.isolation.clone(),
        approval: approval.clone(),
        approval_sha256: Sha256::of(&json::canonical(approval)?),
        finished_at: now(),
        verdict: Verdict::of(checks, gaps),
        gaps: gaps.clone(),
        dependencies: layers.to_vec(),
        checks: checks.to_vec(),
        runner: Runner {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            kernel: kernel.unwrap_or_default(),
            architecture: std::env::consts::ARCH.to_owned(),
        },
        earlier_verdicts: place.earlier,
        sequence: place.sequence,
        previous_receipt_sha256: place.previous,
    };
    Envelope::seal(&json::canonical(&receipt.into_statement())?, key)
}

/// A receipt from our own store, for display. Only `verify` makes proof of one.
pub fn read_stored(envelope: &[u8]) -> Result<Receipt> {
    let statement = signing::stored_payload(envelope)
        .and_then(|payload| serde_json::from_slice::<Statement>(&payload).map_err(|cause| cause.to_string()));
    statement
        .map(|statement| statement.predicate)
        .map_err(|cause| Error::storage(format!("a stored receipt is damaged: {cause}")))
}
