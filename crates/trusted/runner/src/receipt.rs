//! Signs what was observed. Nothing else signs a receipt.

use countersign_format::{
    approval::Approval,
    error::Result,
    finding::{Compared, Finding},
    fleet::Pool,
    ids::Sha256,
    json::{self, word},
    outcome::{CheckResult, LayerResult, Outcome, Verdict},
    output::Blob,
    plan::{Gaps, SealedPlan},
    receipt::{self, Host, Receipt},
    units::now,
};
use countersign_store::{
    Store,
    database::{ChainEnd, Completion},
};

use crate::keyring::RunnerKey;

/// A run that has ended, with a result for every check of its plan. `run` makes one from a `Grant`.
/// `recover` makes one for a runner that died, and a fleet's service one for a lost worker. Those are never a pass.
pub struct Finished {
    pub plan: SealedPlan,
    pub approval: Approval,
    pub key: RunnerKey,
    pub pool: Option<Pool>,
    pub observed: Observed,
}

#[derive(Default)]
pub struct Observed {
    pub layers: Vec<LayerResult>,
    pub checks: Vec<CheckResult>,
    pub gaps: Gaps,
    pub findings: Vec<Finding>,
    pub comparison: Option<Compared>,
}

/// A receipt that is signed, and on disk at the end of the chain.
pub struct SignedReceipt {
    pub completion: Completion,
}

impl Finished {
    /// One transaction gives the receipt its place in the chain, and stores it with the output that is not stored yet.
    pub fn sign(&self, store: &Store, unsaved: &[Blob]) -> Result<SignedReceipt> {
        let run = &self.approval.run_id;
        let completion = store.finish_job(run, &self.plan.tree, unsaved, |place| envelope(self, place))?;
        tracing::info!(%run, verdict = %word(&self.observed.verdict()), "ended");
        Ok(SignedReceipt { completion })
    }
}

impl Observed {
    /// Of a run in which no check was seen to start.
    pub fn nothing(plan: &SealedPlan, outcome: Outcome, why: &str) -> Self {
        let checks = plan.checks.iter().map(|check| CheckResult::unobserved(check, outcome, why));
        Self { checks: checks.collect(), gaps: plan.gaps.clone(), ..Self::default() }
    }

    fn verdict(&self) -> Verdict {
        Verdict::of(&self.checks, &self.gaps, &self.findings)
    }

    fn critical(&self) -> Vec<String> {
        let has_findings = self.findings.iter().any(|finding| !finding.accepted);
        let fields = [(receipt::GAPS, !self.gaps.open.is_empty()), (receipt::FINDINGS, has_findings)];
        fields.into_iter().filter(|(_, is_critical)| *is_critical).map(|(name, _)| name.to_owned()).collect()
    }
}

/// The bytes of `receipt.dsse.json`.
fn envelope(finished: &Finished, place: ChainEnd) -> Result<Vec<u8>> {
    let Finished { plan, approval, key, pool, observed } = finished;
    let Observed { layers, checks, gaps, findings, comparison } = observed;
    let kernel =
        nix::sys::utsname::uname().map(|host| format!("{} {}", host.sysname().display(), host.release().display()));
    let receipt = Receipt {
        format: receipt::FORMAT,
        critical: observed.critical(),
        run_id: approval.run_id.clone(),
        commit: plan.commit.clone(),
        tree: plan.tree.clone(),
        worktree: plan.worktree.clone(),
        plan_digest: plan.digest().clone(),
        isolation: plan.isolation.clone(),
        approval: approval.clone(),
        approval_sha256: Sha256::of(&json::canonical(approval)?),
        finished_at: now(),
        verdict: observed.verdict(),
        gaps: gaps.clone(),
        findings: findings.clone(),
        comparison: comparison.clone(),
        dependencies: layers.clone(),
        checks: checks.clone(),
        runner: Host {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            kernel: kernel.unwrap_or_default(),
            architecture: std::env::consts::ARCH.to_owned(),
        },
        pool: pool.clone(),
        earlier_verdicts: place.earlier,
        sequence: place.sequence,
        previous_receipt_sha256: place.previous,
    };
    key.seal(&json::canonical(&receipt.into_statement())?)
}
