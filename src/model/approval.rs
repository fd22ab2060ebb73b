//! The record of an approval. It says only what its channel can show.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ids::{CommitId, PlanDigest, RunId};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub run_id: RunId,
    pub commit: CommitId,
    pub plan_digest: PlanDigest,
    pub channel: Channel,
    pub approver: Approver,
    /// Neither a terminal nor a form proves who typed.
    pub approver_authenticated: bool,
    pub requested_at: Timestamp,
    pub approved_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Terminal,
    McpElicitation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approver {
    /// The account that countersign ran under.
    pub account: String,
    /// The terminal's device, or the name that the MCP client gave itself.
    pub via: String,
}
