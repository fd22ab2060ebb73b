//! The record of an approval. It says only what its channel, and its signature if it has one, can show.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    ids::{CommitId, PlanDigest, RunId},
    json,
};
use crate::word::Word;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub run_id: RunId,
    pub commit: CommitId,
    pub plan_digest: PlanDigest,
    pub channel: Channel,
    pub approver: Approver,
    /// True only with a signature: no channel proves who typed.
    pub approver_authenticated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<ApprovalSignature>,
    /// For a request that waited in the queue: who put it there, in their own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<String>,
    #[schemars(with = "String")]
    pub requested_at: Timestamp,
    /// The run starts at this time.
    #[schemars(with = "String")]
    pub approved_at: Timestamp,
    /// When the question would have lapsed.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Terminal,
    /// A form of an agent's host.
    McpElicitation,
    /// An approver's account, at the service's socket.
    Socket,
    Rest,
    /// The service's page, or that on which a passkey approves.
    Web,
    Telegram,
    /// No policy that lists its channels counts it.
    #[serde(untagged)]
    #[schemars(skip)]
    Unknown(Word),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    /// The account that countersign ran under.
    pub account: String,
    /// The terminal's device, or the name that the MCP client gave itself.
    pub via: String,
}

/// A verifier believes only `sshsig`, and works the rest out again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalSignature {
    /// The fingerprint of the approver's SSH key.
    pub key_id: String,
    /// Bit 0x01 of the flags that a FIDO key signs.
    pub touched: bool,
    /// As `ssh-keygen -Y sign` writes it, over `approvals/statement.json`.
    pub sshsig: String,
}

/// What an approver signs. It holds for one run of one plan, on one runner, for a short time.
#[derive(Serialize)]
pub struct Consent<'a> {
    pub run_id: &'a RunId,
    pub commit: &'a CommitId,
    pub plan_digest: &'a PlanDigest,
    /// In a fleet, the name of the pool.
    pub runner_key_id: &'a str,
    pub expires_at: Timestamp,
}

impl Approval {
    pub fn consent<'a>(&'a self, runner_key_id: &'a str) -> Consent<'a> {
        let Self { run_id, commit, plan_digest, expires_at, .. } = self;
        Consent { run_id, commit, plan_digest, runner_key_id, expires_at: *expires_at }
    }
}

impl Channel {
    /// Whether a stranger can answer on it.
    pub fn is_a_visitors(self) -> bool {
        match self {
            Self::Terminal | Self::McpElicitation | Self::Socket => false,
            Self::Rest | Self::Web | Self::Telegram | Self::Unknown(_) => true,
        }
    }
}

impl Consent<'_> {
    /// The bytes of `approvals/statement.json`.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        json::canonical(self)
    }
}

/// Which of a runner's two keys signs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Runner,
    /// For runs that rest on nothing but the word of a service's visitor.
    Visitor,
}

impl Role {
    pub fn of(approval: &Approval) -> Self {
        if approval.channel.is_a_visitors() && approval.signature.is_none() { Self::Visitor } else { Self::Runner }
    }
}
