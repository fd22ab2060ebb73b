//! The plan: everything that a run will do, and so everything that an approval covers.

mod base;
mod change;
mod check;
pub mod dependencies;
mod gap;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::dependencies::Dependencies;
pub use self::{base::*, change::*, check::*, gap::*};
use crate::{
    error::{Error, Result},
    finding::Acceptance,
    ids::{Blake3, CommitId, ObjectId, PlanDigest, Sha256},
    json::{self, Unreadable},
    units::{self, MIB},
};

pub const FORMAT: u32 = 1;
pub const MAX_PLAN_BYTES: u64 = MIB;

/// Stands in the environment for a folder that is made for each check, when there is no mount
/// namespace to give it a fixed name.
pub const SCRATCH: &str = "<scratch>";
pub const WORK_FOLDER: &str = "/work";
/// Holds the source in a folder of its own name, if the plan gives one. `WORK_FOLDER` is then a link to that.
pub const NAMED_CLONES: &str = "/checkout";
pub const HOME_FOLDER: &str = "/home/sandbox";
pub const USER_NAME: &str = "sandbox";

/// With the profile and the adapters, these are what `profile_sha256` covers.
pub const SYSCALL_RULES: &str = include_str!("../../../../../sandbox-profiles/syscalls.toml");
pub const FILESYSTEM_RULES: &str = include_str!("../../../../../sandbox-profiles/filesystem.toml");

/// As a forge allows for a repository, and never hidden.
pub fn is_a_folder_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.len() <= 100 && name.chars().all(is_plain)
}

pub type Environment = BTreeMap<String, String>;

/// All that would run. It holds no time and no nonce, so the same commit, base and request on one host give the same
/// digest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// 1.
    pub format: u32,
    /// A git object id, of 40 or 64 digits. So is `tree`.
    pub commit: CommitId,
    pub tree: ObjectId,
    /// The source tree as a check gets it. `files` and `bytes` leave `.git` out.
    pub snapshot: TreeSummary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    /// A plan of release 1 may have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_folder: Option<GitFolder>,
    /// The source is then at `/checkout/NAME`, as tests may expect the name of a clone, and `/work` is a link to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder_name: Option<String>,
    pub profile: String,
    /// Covers the profile, the system-call rules, the file-system rules and the test adapters.
    pub profile_sha256: Sha256,
    pub isolation: Isolation,
    pub limits: Limits,
    /// What every check starts with; its own `env` goes on top.
    pub environment: Environment,
    pub mounts: Mounts,
    pub toolchains: Vec<Toolchain>,
    /// The layers of packages and toolchains.
    pub dependencies: Vec<Dependencies>,
    pub checks: Vec<Check>,
    /// What was seen and is not planned. What of it may hide a failing test is among the gaps too.
    pub unsupported: Vec<Unsupported>,
    #[serde(default)]
    pub scope: Scope,
    /// Paths whose gaps the project accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leave_out: Vec<String>,
    #[serde(flatten)]
    pub gaps: Gaps,
    /// Files that a runner must come to. `FOLDER/*.EXTENSION` stands for any one such file below that folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test_files: Vec<String>,
    /// Some of those that are JavaScript name a runner with an adapter, so a check that counts nothing has not run them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tests_import_a_runner: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affected: Option<Affected>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contract: Option<NamedContract>,
    /// None where there is no base, or nothing differs from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// The findings that approving this plan accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Acceptance>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SnapshotSummary")]
pub struct TreeSummary {
    pub blake3: Blake3,
    pub files: u64,
    pub bytes: u64,
}

/// Says that the commit is a snapshot of uncommitted work, which no repository holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Worktree {
    /// None before a repository's first commit.
    pub parent: Option<CommitId>,
}

impl std::fmt::Display for Worktree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.parent {
            Some(parent) => write!(f, "uncommitted work on {parent}"),
            None => f.write_str("uncommitted work, before any commit"),
        }
    }
}

/// Says that the tree holds a `.git` of our making.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GitFolder {
    pub tag: Option<Tag>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tag {
    pub name: String,
    pub commits_since: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Isolation {
    pub level: IsolationLevel,
    pub missing: Vec<Protection>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IsolationLevel {
    Full,
    Reduced,
}

/// What reduced isolation may do without. Landlock and seccomp are never among them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    Namespaces,
    CpuLimit,
    MemoryLimit,
    TaskLimit,
}

impl Plan {
    pub fn base_tree(&self) -> Option<&ObjectId> {
        self.base.as_ref().map(|base| &base.tree)
    }

    pub fn trials(&self) -> &[Trial] {
        self.base.as_ref().map_or(&[], |base| &base.trials)
    }

    /// Its own, and those of its trials.
    pub fn all_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().chain(self.trials().iter().flat_map(|trial| &trial.checks))
    }

    /// The snapshots' hashes cannot tell, as they cover a `.git` too. The counts tell whether the same submodules
    /// and LFS objects were at hand.
    pub fn has_the_files_of(&self, other: &Self) -> bool {
        (&self.tree, self.snapshot.files, self.snapshot.bytes)
            == (&other.tree, other.snapshot.files, other.snapshot.bytes)
    }
}

impl Isolation {
    pub fn without(missing: Vec<Protection>) -> Self {
        let level = if missing.is_empty() { IsolationLevel::Full } else { IsolationLevel::Reduced };
        Self { level, missing }
    }

    pub fn has(&self, protection: Protection) -> bool {
        !self.missing.contains(&protection)
    }
}

impl Protection {
    /// What it means to run without this.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::Namespaces => {
                "no namespaces: a check sees your processes and file names, can change the modes and \
                 dates of your files, and before Linux 6.12 can signal your processes"
            }
            Self::CpuLimit => "no CPU limit",
            Self::MemoryLimit => "no memory limit",
            Self::TaskLimit => "no task limit",
        }
    }
}

/// For each check.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    pub cpu_millicores: u64,
    /// How many processors the check sees, so that its thread pools fit `tasks`.
    pub processors: u64,
    pub memory_bytes: u64,
    /// Room for files that the check writes. They count against `memory_bytes` too.
    pub scratch_bytes: u64,
    pub tasks: u64,
    pub wall_ms: u64,
    /// How much output is kept.
    pub output_bytes: u64,
    /// How much output stops the check.
    pub flood_bytes: u64,
}

/// The largest tree that a profile takes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct SourceLimits {
    pub files: u64,
    pub bytes: u64,
}

/// What a run may use at most, or what a host has to give.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Resources {
    pub cpu_millicores: u64,
    pub memory_bytes: u64,
}

/// Host paths, each seen at its own name. Where two overlap, the deeper one wins.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mounts {
    pub read_only: Vec<String>,
    pub hidden: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Toolchain {
    pub name: String,
    pub path: String,
    pub version: Option<String>,
    pub sha256: Sha256,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unsupported {
    pub stage: String,
    pub reason: String,
}

/// A plan together with the exact bytes that its digest covers.
#[derive(Debug, Clone)]
pub struct SealedPlan {
    plan: Plan,
    bytes: Vec<u8>,
    digest: PlanDigest,
}

impl SealedPlan {
    pub fn seal(plan: Plan) -> Result<Self> {
        let bytes = json::canonical(&plan)?;
        if bytes.len() as u64 > MAX_PLAN_BYTES {
            return Err(Error::invalid(
                format!("the plan is larger than {}", units::bytes(MAX_PLAN_BYTES)),
                "Plan fewer or shorter checks.",
            ));
        }
        Ok(Self { digest: PlanDigest::of(&bytes), plan, bytes })
    }

    /// Reads stored bytes, which must be the ones that `digest` names.
    pub fn open(bytes: Vec<u8>, digest: &PlanDigest) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Preamble {
            format: u32,
        }
        if PlanDigest::of(&bytes) != *digest {
            return Err(Unreadable::Altered(format!("the plan's bytes do not hash to {digest}")));
        }
        let Preamble { format } = json::parse(&bytes)?;
        if format != FORMAT {
            return Err(Unreadable::Newer(format!("the plan has format {format}, and only {FORMAT} is known")));
        }
        Ok(Self { plan: serde_json::from_slice(&bytes)?, bytes, digest: digest.clone() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn digest(&self) -> &PlanDigest {
        &self.digest
    }
}

impl std::ops::Deref for SealedPlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}
