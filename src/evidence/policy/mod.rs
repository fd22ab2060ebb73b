//! The policy file: what CI believes, and what it demands. docs/ci.md describes it.

mod candidate;
mod contract;
mod definitions;
mod draft;
mod patterns;
mod pins;
mod required;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

pub use self::{candidate::Candidate, contract::ContractRule, draft::draft, required::RequiredCheck};
use super::report::{Fault, Reason};
use crate::{
    model::{
        approval::Channel,
        plan::{IsolationLevel, Plan, Protection},
        text::{decode_saved, parse_toml},
        units::MIB,
    },
    signing::PublicKey,
};

const FORMAT: u32 = 1;

/// An unknown key is refused: a misspelt demand must not be a silent pass.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    format: u32,
    #[serde(default, rename = "match")]
    pub matching: Matching,
    #[serde(default = "full")]
    pub isolation: IsolationLevel,
    #[serde(default)]
    pub require_logs: bool,
    #[serde(default)]
    pub require_contract: bool,
    #[serde(alias = "runner")]
    runners: Vec<Runner>,
    pub approval: Approvers,
    #[serde(default)]
    pub limits: Bounds,
    /// `countersign.toml` has `[[check]]`, so that spelling is read too.
    #[serde(alias = "check")]
    pub checks: Vec<RequiredCheck>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matching {
    #[default]
    Commit,
    /// Any commit or snapshot with the same files.
    Tree,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Runner {
    /// For whoever reads the policy.
    name: Option<String>,
    key: PublicKey,
    #[serde(default)]
    revoked: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approvers {
    pub channels: Option<Vec<Channel>>,
    /// A file, relative to the policy and read from where that is.
    pub allowed_signers: Option<String>,
    /// More lines of such a file.
    pub signers: Option<Vec<String>>,
    #[serde(default)]
    pub require_touch: bool,
}

/// The widest limits that count.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    cpu_millicores: Option<u64>,
    memory_bytes: Option<u64>,
    tasks: Option<u64>,
    wall_ms: Option<u64>,
    output_bytes: Option<u64>,
}

impl Policy {
    pub const MAX_BYTES: u64 = MIB;

    pub fn parse(saved: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Preamble {
            format: u32,
        }
        let text = decode_saved(saved);
        let Preamble { format } = parse_toml(&text)?;
        if format != FORMAT {
            return Err(format!("it has format {format}, and this countersign knows only {FORMAT}"));
        }
        let policy: Self = parse_toml(&text)?;
        let Approvers { channels, allowed_signers, signers, require_touch } = &policy.approval;
        let (has_signers, mut names) = (allowed_signers.is_some() || signers.is_some(), HashSet::new());
        if policy.runners.is_empty() || policy.checks.is_empty() {
            return Err("it needs at least one of [[runners]] and one of [[checks]]".to_owned());
        }
        if !has_signers && (channels.is_none() || *require_touch) {
            let needs = if *require_touch { "require_touch needs" } else { "[approval] needs channels," };
            return Err(format!("{needs} signers or allowed_signers"));
        }
        if let Some(twice) = policy.checks.iter().find(|check| !names.insert(&check.name)) {
            return Err(format!("two checks are named \"{:.80}\"", twice.name));
        }
        policy.checks.iter().try_for_each(RequiredCheck::validate).map(|()| policy)
    }

    pub fn keys(&self, revoked: bool) -> Vec<PublicKey> {
        self.runners.iter().filter(|runner| runner.revoked == revoked).map(|runner| runner.key.clone()).collect()
    }

    /// Whether it cannot be judged from receipts alone.
    pub fn needs_the_commit(&self) -> bool {
        self.matching == Matching::Tree || self.require_contract || self.checks.iter().any(RequiredCheck::pins_files)
    }
}

impl Bounds {
    /// A limit that reduced isolation did not enforce is wider than any.
    pub fn exceeded_by(&self, Plan { limits, isolation, .. }: &Plan) -> Vec<Reason> {
        let enforced = |protection, limit| isolation.has(protection).then_some(limit);
        let pairs = [
            ("cpu_millicores", self.cpu_millicores, enforced(Protection::CpuLimit, limits.cpu_millicores)),
            ("memory_bytes", self.memory_bytes, enforced(Protection::MemoryLimit, limits.memory_bytes)),
            ("tasks", self.tasks, enforced(Protection::TaskLimit, limits.tasks)),
            ("wall_ms", self.wall_ms, Some(limits.wall_ms)),
            ("output_bytes", self.output_bytes, Some(limits.output_bytes)),
        ];
        let wider = pairs.into_iter().filter_map(|(name, widest, limit)| {
            let widest = widest.filter(|&widest| limit.is_none_or(|limit| limit > widest))?;
            let limit = limit.map_or_else(|| "unlimited".to_owned(), |limit| limit.to_string());
            Some(format!("{name} was {limit}, over {widest}"))
        });
        let wider = wider.collect::<Vec<_>>().join("; ");
        let reason = Fault::LimitsTooWide.because(format!("it ran with wider limits than the policy allows: {wider}"));
        if wider.is_empty() { Vec::new() } else { vec![reason] }
    }
}

fn full() -> IsolationLevel {
    IsolationLevel::Full
}
