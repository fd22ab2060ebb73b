//! What a verifier found. Each reason stands apart, under a code that programs can branch on.

use countersign_format::{
    approval::Approval,
    finding::{Compared, Finding},
    ids::{CommitId, PlanDigest, RunId, Sha256},
    outcome::CheckResult,
    plan::{Affected, Gaps},
    receipt::Earlier,
};
use schemars::JsonSchema;
use serde::Serialize;

/// What `verify --json` prints.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    /// True, with the exit status 0, only if `authentic`, `commit_matches`, `approved` and `passed` all are.
    pub verified: bool,
    pub commit: CommitId,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// False: any approved command that exits 0 would have verified.
    pub checks_judged: bool,
    pub policy: Option<PolicyOrigin>,
    pub required_checks: Vec<RequiredReport>,
    /// Each receipt, judged by itself.
    pub receipts: Vec<ReceiptReport>,
    /// The runners whose keys an agent can read, as the policy says. It could have forged their receipts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exposed_keys: Vec<String>,
    /// How to have a policy require the comparison with the base, if it does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<&'static str>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PolicyOrigin {
    pub path: String,
    /// None when it was read from the working folder.
    pub commit: Option<CommitId>,
    pub sha256: Sha256,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RequiredReport {
    pub name: String,
    pub status: Requirement,
    /// The run that met it.
    pub run_id: Option<RunId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    Met,
    Unmet,
    /// None of the paths that call for it has changed.
    NotRequired,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ReceiptReport {
    pub location: String,
    pub run_id: Option<RunId>,
    pub digest: Option<PlanDigest>,
    /// What the next receipt of its store names as the one before.
    pub receipt_sha256: Option<Sha256>,
    pub key_id: Option<String>,
    /// Whether its passes were believed.
    pub counted: bool,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub approval: Option<Approval>,
    /// The approver's name among the allowed signers.
    pub signer: Option<String>,
    pub earlier_verdicts: Option<Earlier>,
    /// The tests that its plan left out, if it was not of the whole suite.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affected: Option<Affected>,
    #[serde(flatten)]
    pub gaps: Gaps,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Compared>,
    /// Its approver accepted the commit's change to the policy.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub amends_the_policy: bool,
    pub checks: Vec<CheckResult>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Judgement {
    pub authentic: bool,
    pub commit_matches: bool,
    pub approved: bool,
    pub passed: bool,
    pub logs: Logs,
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Logs {
    Verified,
    #[default]
    Absent,
    Altered,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Reason {
    pub code: Fault,
    pub message: String,
    /// The receipt that it is about, in a report on several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

/// Why a receipt or a commit does not verify.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// There is none, or it cannot be read.
    NoReceipt,
    /// Its key is not one that was given.
    UntrustedKey,
    /// The policy has revoked its key.
    RevokedKey,
    /// The envelope has another form, or its signature does not hold.
    BadSignature,
    /// The payload is ambiguous JSON, or lacks a field.
    Malformed,
    /// It has a format, or a word that could weaken a verdict, that this verifier does not know.
    UnknownFormat,
    /// The plan is not the one that was signed for.
    PlanAltered,
    /// The receipt, its subjects and its plan disagree.
    Inconsistent,
    /// Kept output does not hash to its name.
    LogsAltered,
    /// The policy wants the output, and it did not come with the receipt.
    LogsAbsent,
    /// It is of another commit.
    WrongCommit,
    /// The approval is not this run's, or came too late.
    NotApproved,
    /// The approver's signature does not hold.
    BadApprovalSignature,
    /// The policy does not count an approval that came that way.
    ChannelNotAllowed,
    /// There are allowed signers, and the approval has no signature.
    Unsigned,
    /// The approver's key was not listed at the time.
    UnknownSigner,
    /// A touch is required, and the signature shows none.
    NoTouch,
    /// Its run has a second receipt: a fleet gave its worker up for lost before this one came.
    LateReceipt,
    /// The policy counts only the passes on the branch `countersign-receipts`, and it is not there.
    NotOnTheBranch,
    /// The verdict is not `passed`.
    NotPassed,
    /// It ran with reduced isolation, which was not accepted.
    ReducedIsolation,
    /// It ran under wider limits than the policy's.
    LimitsTooWide,
    /// No receipt that counts shows a pass of a required check.
    CheckMissing,
    /// A check ran under that name with another command, folder, variable, set-up or exit code.
    CheckDiffers,
    /// It passed fewer than `min_passed`.
    TooFewTests,
    /// Its counts came from a weaker place than `source`.
    WeakerSource,
    /// The run has a gap.
    Gap,
    /// It has a finding that nobody accepted; or a test failed in another receipt, and no pass accepts that.
    Finding,
    /// Its run had another base than the merge base, or none.
    WrongBase,
    /// A required check passed, but the base ran another command, or was not run.
    NotCompared,
    /// No new or changed test fails on the base's code.
    NoFailingTest,
    /// The commit accepts a gap that the policy does not.
    LeaveOutNotAllowed,
    /// The runs leave out tests that the policy wants.
    ScopeNotAllowed,
    /// A pinned file has changed, or an `absent` one is there.
    DefinitionChanged,
    /// A check failed, and has not passed since.
    LaterFailure,
    /// The commit changes the policy or its signers, and nobody who may has accepted that.
    PolicyChanged,
    /// The plan names no change contract.
    NoContract,
    /// Its contract has a finding that no human accepted.
    ContractUnreviewed,
    /// Its contract begins elsewhere than at the merge base.
    ContractBase,
}

impl Fault {
    pub fn because(self, message: impl Into<String>) -> Reason {
        Reason { code: self, message: message.into(), location: None }
    }
}

impl ReceiptReport {
    pub(super) fn at(location: &str) -> Self {
        Self { location: location.to_owned(), ..Self::default() }
    }
}

impl Judgement {
    pub(super) fn holds(&self) -> bool {
        self.authentic && self.commit_matches && self.approved && self.passed && self.reasons.is_empty()
    }
}
