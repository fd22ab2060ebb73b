//! The policy file: what CI believes, and what it demands. docs/ci.md describes it.

mod bounds;
mod candidate;
mod comparison;
pub(crate) mod file;
pub mod patterns;
mod pins;
pub(crate) mod required;
mod scope;

use std::{collections::HashSet, ops::Not};

use countersign_format::{
    approval::Channel,
    plan::{IsolationLevel, Scope},
    signature::PublicKey,
    text::{decode_saved, parse_toml},
    units::MIB,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    bounds::Bounds,
    candidate::{Candidate, ContractRule},
    comparison::{Amendment, Forks, has_a_counterpart},
    pins::{Pin, manifest_without},
    required::RequiredCheck,
};

pub const FORMAT: u32 = 1;
/// Where a repository keeps it, unless `--policy` names another place.
pub const USUAL_PATH: &str = ".countersign/policy.toml";

/// What CI demands of a commit, in at most 1 MiB. An unknown key is refused: a misspelt demand must not be a silent
/// pass.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// 1.
    pub format: u32,
    #[serde(default, rename = "match")]
    pub matching: Matching,
    /// The run's base must have the files of the real merge base, and each check whose `source` is `runner` must have
    /// been held to the base's tests. A test that failed in any receipt of the commit must be accepted as luck. A draft
    /// has it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_comparison: bool,
    /// A change to source files must bring a new or changed test that fails on the base's code.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_failing_test: bool,
    /// `reduced` also counts runs with reduced isolation.
    #[serde(default = "full", skip_serializing_if = "is_full")]
    pub isolation: IsolationLevel,
    /// The kept output must come with the receipt.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_logs: bool,
    /// A pass counts only if it is on the branch `countersign-receipts`, where a fleet publishes every run.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_branch: bool,
    /// The plan must name a change contract that has no open finding, and that begins at the merge base.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_contract: bool,
    /// `named` takes a run of named checks or of one folder, whatever other tests the commit holds. The default,
    /// `whole`, needs the receipts to reach every test between them. For that it believes a run only if all its test
    /// checks passed, none was narrowed by `--affected`, and any that were named are the policy's. A change that
    /// `when_changed` lets off a check of tests is not held to it.
    pub scope: Option<Scope>,
    /// Paths from the root whose gaps a run may accept, or leave outside its named checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leave_out: Vec<String>,
    /// Whose receipts count. `--key` adds more.
    #[serde(alias = "runner")]
    pub runners: Vec<TrustedRunner>,
    pub approval: Approvers,
    #[serde(default)]
    pub limits: Bounds,
    /// What must have passed.
    #[serde(alias = "check")]
    pub checks: Vec<RequiredCheck>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Matching {
    /// A receipt counts for its own commit.
    #[default]
    Commit,
    /// And for any with the same files, such as a squashed one, or uncommitted work that was then committed. A check
    /// that reads `.git` may tell them apart. A draft has it.
    Tree,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrustedRunner {
    /// For whoever reads the policy.
    pub name: Option<String>,
    /// What `countersign key` prints, or its middle line. That of a fleet's service covers the workers that it lists.
    #[schemars(with = "String")]
    pub key: PublicKey,
    /// Voids every receipt of that key, whatever its date.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub revoked: bool,
    /// The key lies under the account that an agent works in. Every report says so.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub agent_can_read: bool,
}

/// Whose approval counts. It needs `channels` or signers. With signers, an approval must be signed by one.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approvers {
    /// Default any, if there are signers.
    pub channels: Option<Vec<Channel>>,
    /// A file, relative to the policy and read from where that is.
    pub allowed_signers: Option<String>,
    /// More lines of such a file.
    pub signers: Option<Vec<String>>,
    /// The signature must be by a FIDO token or a passkey that was touched.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub require_touch: bool,
}

impl Approvers {
    pub fn has_signers(&self) -> bool {
        self.allowed_signers.is_some() || self.signers.is_some()
    }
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
        let Approvers { channels, require_touch, .. } = &policy.approval;
        let (has_signers, mut names) = (policy.approval.has_signers(), HashSet::new());
        if policy.runners.is_empty() || policy.checks.is_empty() {
            return Err("it needs at least one of [[runners]] and one of [[checks]]".to_owned());
        }
        if policy.require_failing_test && !policy.require_comparison {
            return Err("require_failing_test needs require_comparison = true".to_owned());
        }
        if policy.require_branch && policy.require_logs {
            return Err("require_branch and require_logs exclude each other, as the branch holds no output".to_owned());
        }
        if !has_signers && (channels.is_none() || *require_touch) {
            let needs = if *require_touch { "require_touch needs" } else { "[approval] needs channels," };
            return Err(format!("{needs} signers or allowed_signers"));
        }
        if let Some(Channel::Unknown(word)) = channels.iter().flatten().find(|it| matches!(it, Channel::Unknown(_))) {
            return Err(format!(
                "channels has \"{word:?}\"; choose from terminal, mcp_elicitation, socket, rest, web and telegram"
            ));
        }
        let is_a_path = |path: &&String| *path == "." || path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        if let Some(path) = policy.leave_out.iter().find(|path| !is_a_path(path) || path.contains('*')) {
            return Err(format!("leave_out has \"{path:.200}\"; give a path from the root, such as \"web/tests\""));
        }
        if let Some(twice) = policy.checks.iter().find(|check| !names.insert(&check.name)) {
            return Err(format!("two checks are named \"{:.80}\"", twice.name));
        }
        policy.checks.iter().try_for_each(RequiredCheck::validate).map(|()| policy)
    }

    pub fn trusted_keys(&self) -> Vec<PublicKey> {
        self.runners.iter().filter(|runner| !runner.revoked).map(|runner| runner.key.clone()).collect()
    }

    /// The names of the runners whose keys an agent can read.
    pub fn exposed_keys(&self) -> Vec<String> {
        let exposed = self.runners.iter().filter(|runner| runner.agent_can_read && !runner.revoked);
        exposed.map(|runner| runner.name.clone().unwrap_or_else(|| runner.key.id())).collect()
    }

    pub fn revoked_keys(&self) -> Vec<PublicKey> {
        self.runners.iter().filter(|runner| runner.revoked).map(|runner| runner.key.clone()).collect()
    }

    /// Whether it cannot be judged from receipts alone.
    pub fn needs_the_commit(&self) -> bool {
        self.matching == Matching::Tree
            || self.require_branch
            || self.require_contract
            || self.require_comparison
            || self.checks.iter().any(RequiredCheck::pins_files)
    }
}

fn full() -> IsolationLevel {
    IsolationLevel::Full
}

fn is_full(level: &IsolationLevel) -> bool {
    *level == full()
}
