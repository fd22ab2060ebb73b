//! The receipt: an in-toto Statement v1 about a commit and a plan.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    approval::Approval,
    error::{Error, Result},
    finding::{Compared, Finding, FindingKind},
    fleet::Pool,
    ids::{CommitId, ObjectId, PlanDigest, RunId, Sha256},
    outcome::{CheckResult, LayerResult, Outcome, Verdict},
    plan::{Gaps, Isolation, TrialKind, Worktree},
    signature::stored_payload,
};

pub const FORMAT: u32 = 1;
/// Named in `critical` by a receipt that has gaps, which a verifier that overlooked them would take for a pass.
pub const GAPS: &str = "gaps";
/// Likewise by one that has a finding that was not accepted.
pub const FINDINGS: &str = "findings";
pub const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub const PREDICATE_TYPE: &str = "urn:countersign:receipt:v1";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement<P = Receipt> {
    #[serde(rename = "_type")]
    pub statement_type: String,
    pub subject: Vec<Subject>,
    #[serde(rename = "predicateType")]
    pub predicate_type: String,
    pub predicate: P,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    pub digest: BTreeMap<String, String>,
}

/// The predicate of the signed statement.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// 1.
    pub format: u32,
    /// Names that a verifier must understand, or else refuse the receipt: `gaps` if there are any, and `findings` if
    /// one was not accepted.
    pub critical: Vec<String>,
    pub run_id: RunId,
    pub commit: CommitId,
    pub tree: ObjectId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    pub plan_digest: PlanDigest,
    pub isolation: Isolation,
    pub approval: Approval,
    /// Of the file `approvals/approval.json`.
    pub approval_sha256: Sha256,
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    pub verdict: Verdict,
    /// The plan's, and those that the run showed.
    #[serde(flatten)]
    pub gaps: Gaps,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// None unless the change was judged by its base's tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Compared>,
    pub dependencies: Vec<LayerResult>,
    /// A result for each check of the plan, in order.
    pub checks: Vec<CheckResult>,
    pub runner: Host,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
    /// None in a visitor's receipt, which tells nothing of other runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_verdicts: Option<Earlier>,
    /// This receipt's place in its store's chain, from 1.
    pub sequence: u64,
    /// Of the `receipt.dsse.json` before this one.
    pub previous_receipt_sha256: Option<Sha256>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub version: String,
    pub kernel: String,
    pub architecture: String,
}

/// The runs of the same tree that the store had finished before, so that a pass does not hide the tries that it took.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Earlier {
    /// Of them all, not only those listed.
    pub failures: u64,
    /// Up to 20, the latest first.
    pub latest: Vec<EarlierVerdict>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EarlierVerdict {
    pub run_id: RunId,
    pub plan_digest: PlanDigest,
    pub verdict: Verdict,
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
}

impl Receipt {
    /// The bytes that its approver signed, if `key_id` signed the receipt.
    ///
    /// A signature for a pool holds only under a key that the pool gave the run to, or where nothing is said to have passed.
    pub fn consent(&self, key_id: &str) -> Result<Vec<u8>> {
        let none_passed = self.checks.iter().all(|check| check.outcome != Outcome::Passed);
        let pool = self.pool.as_ref().filter(|pool| none_passed || pool.has_granted(&self.run_id, key_id));
        self.approval.consent(pool.map_or(key_id, |pool| &pool.name)).bytes()
    }

    pub fn blobs(&self) -> impl Iterator<Item = (&Sha256, u64)> {
        let stages = self.dependencies.iter().flat_map(|layer| &layer.stages);
        stages.chain(&self.checks).chain(self.trials()).flat_map(CheckResult::blobs)
    }

    pub fn trials(&self) -> &[CheckResult] {
        self.comparison.as_ref().map_or(&[], |compared| &compared.trials)
    }

    /// The base's tests that failed on its code, as a finding for a later run that sees it pass. A trial that hit a limit shows nothing.
    pub fn trials_as_luck(&self) -> impl Iterator<Item = Finding> {
        let had_room = self.trials().iter().all(|result| result.limits_hit.is_empty());
        let ran_on_its_code = self.trials().iter().any(|result| result.name.starts_with(TrialKind::BaseTests.prefix()));
        let failed = self.findings.iter().filter(move |finding| {
            had_room && ran_on_its_code && matches!(finding.kind, FindingKind::Fails | FindingKind::Silenced)
        });
        failed.map(|finding| Finding::new(FindingKind::Luck, &finding.id, finding.file.as_deref()))
    }

    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.accepted)
    }

    /// A digest set matches on any one field, so the tree id stays out of the commit's subject.
    pub fn subjects(&self) -> Vec<Subject> {
        let subject = |name: &str, algorithm: &str, digest: String| Subject {
            name: name.to_owned(),
            digest: BTreeMap::from([(algorithm.to_owned(), digest)]),
        };
        vec![
            subject("commit", "gitCommit", self.commit.to_string()),
            subject("plan.json", "sha256", self.plan_digest.to_string()),
        ]
    }

    pub fn into_statement(self) -> Statement {
        Statement {
            statement_type: STATEMENT_TYPE.to_owned(),
            subject: self.subjects(),
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate: self,
        }
    }
}

/// A receipt from our own store, for display. Only `verify` makes proof of one.
pub fn read_stored(envelope: &[u8]) -> Result<Receipt> {
    let statement = stored_payload(envelope)
        .and_then(|payload| serde_json::from_slice::<Statement>(&payload).map_err(|cause| cause.to_string()));
    statement
        .map(|statement| statement.predicate)
        .map_err(|cause| Error::storage(format!("a stored receipt is damaged: {cause}")))
}
