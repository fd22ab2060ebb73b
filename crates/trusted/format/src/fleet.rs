//! What a fleet's services sign. It all passes through a database that is not trusted to approve.
//!
//! ```text
//! planning   Manifest     this plan was made by a service, from these files
//! approval   Voucher      a human approved it here; only the service that signed this reads it
//! claim      Assignment   that one worker may run it, once
//! ```

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    approval::Approval,
    ids::{Blake3, PlanDigest, RunId, Sha256},
    signature::{PublicKey, Signable, Signed},
};

/// Begins the name of a pool, so that a signature for a lone runner's key is never one for a pool.
const POOL_PREFIX: &str = "pool:";

/// A plan's commands and gaps are only as honest as who made it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub plan_digest: PlanDigest,
    pub architecture: String,
    pub packs: Vec<Pack>,
}

/// A stored tree as one archive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    pub tree: Blake3,
    pub sha256: Sha256,
    pub bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Voucher {
    pub approval: Approval,
    pub pool: String,
    /// A visitor asked for it, whoever approved it. Its receipt then tells nothing of other runs.
    pub for_a_visitor: bool,
    /// When it gives up waiting for a worker.
    pub expires_at: Timestamp,
}

/// The grant, as it travels to one worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    pub approval: Approval,
    pub pool: String,
    pub for_a_visitor: bool,
    /// The key that signs this. With it a verifier that trusts only the worker can tell whose pool that is in.
    pub service: PublicKey,
    /// The key that must sign the receipt.
    pub worker: PublicKey,
    /// The service's operator has listed that key. Whoever trusts the service's key then trusts it, for this run.
    pub vouched: bool,
    /// The run must start before this.
    pub expires_at: Timestamp,
}

/// Says that a run was a fleet's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pool {
    /// `pool:KEY_ID/SERVICE`. An approver's signature names this, in place of a runner's key.
    pub name: String,
    /// A DSSE envelope by the service's key, which names the worker's. None if the service itself ended the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub grant: Option<Signed<Assignment>>,
}

impl Pool {
    /// It names one service too. Each keeps its own record of grants, so a signature must be good at only one.
    pub fn name_of(key: &PublicKey, service: &str) -> String {
        format!("{POOL_PREFIX}{}/{service}", key.id())
    }

    /// Whether the service that it is named after gave that run to that key.
    pub fn has_granted(&self, run: &RunId, key_id: &str) -> bool {
        let opened = self.grant.as_ref().and_then(|grant| {
            let service = grant.unchecked().ok()?.0.service;
            Some(grant.open([&service]).ok()?.0)
        });
        opened.is_some_and(|grant| {
            self.name.starts_with(&Self::name_of(&grant.service, ""))
                && grant.approval.run_id == *run
                && grant.worker.id() == key_id
        })
    }
}

impl Signable for Manifest {
    const PAYLOAD_TYPE: &'static str = "application/vnd.countersign.manifest.v1+json";
}

impl Signable for Voucher {
    const PAYLOAD_TYPE: &'static str = "application/vnd.countersign.voucher.v1+json";
}

impl Signable for Assignment {
    const PAYLOAD_TYPE: &'static str = "application/vnd.countersign.grant.v1+json";
}
