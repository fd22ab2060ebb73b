//! The receipt: an in-toto Statement v1 about a commit and a plan.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    approval::Approval,
    dependencies::LayerResult,
    ids::{CommitId, ObjectId, PlanDigest, RunId, Sha256},
    outcome::{CheckResult, Verdict},
    plan::{Gaps, Isolation, Worktree},
};

pub const FORMAT: u32 = 1;
/// Named in `critical` by a receipt that has gaps, which a verifier that overlooked them would take for a pass.
pub const GAPS: &str = "gaps";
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    pub format: u32,
    /// Fields that a verifier must understand, or else refuse the receipt.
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
    pub finished_at: Timestamp,
    pub verdict: Verdict,
    /// The plan's, and those that the run showed.
    #[serde(flatten)]
    pub gaps: Gaps,
    pub dependencies: Vec<LayerResult>,
    pub checks: Vec<CheckResult>,
    pub runner: Runner,
    /// None in a visitor's receipt, which tells nothing of other runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_verdicts: Option<Earlier>,
    /// This receipt's place in its store's chain, from 1.
    pub sequence: u64,
    /// Of the `receipt.dsse.json` before this one.
    pub previous_receipt_sha256: Option<Sha256>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runner {
    pub version: String,
    pub kernel: String,
    pub architecture: String,
}

/// The runs of the same tree that the store had finished before, so that a pass does not hide the tries that it took.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earlier {
    /// Of them all, not only those listed.
    pub failures: u64,
    /// The latest first.
    pub latest: Vec<EarlierVerdict>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierVerdict {
    pub run_id: RunId,
    pub plan_digest: PlanDigest,
    pub verdict: Verdict,
    pub finished_at: Timestamp,
}

impl Receipt {
    pub fn blobs(&self) -> impl Iterator<Item = (&Sha256, u64)> {
        self.dependencies.iter().flat_map(|layer| &layer.stages).chain(&self.checks).flat_map(CheckResult::blobs)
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
