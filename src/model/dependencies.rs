//! Third-party packages: the layer that a plan pins or will fetch, and what a receipt says of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ids::{Blake3, Sha256},
    outcome::CheckResult,
    plan::{Environment, Limits, SnapshotSummary},
};

/// Where, inside a download stage and nowhere else, the registries can be reached.
pub const GATEWAY: &str = "127.0.0.1:8787";
pub const LAYERS_FOLDER: &str = "/deps";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependencies {
    /// By which checks name it.
    pub name: String,
    pub ecosystem: Ecosystem,
    /// Without credentials.
    pub registries: Vec<String>,
    /// The file that pins every version, if there is one.
    pub lockfile: Option<String>,
    /// The repository's own packages, no copy of which may stand in for them.
    pub own: Vec<String>,
    /// Covers the toolchain, the registries, the manifests and the stages.
    pub key: Sha256,
    /// What a check with this layer gets, beside the layer itself.
    pub environment: Environment,
    pub path: Vec<String>,
    pub binds: Vec<Bind>,
    #[serde(flatten)]
    pub supply: Supply,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ecosystem {
    Python,
    Node,
    Cargo,
    Go,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Supply {
    Layer(SnapshotSummary),
    Fetch(Box<Fetch>),
}

/// Neither stage sees the repository: only `manifests`, which hold no code or configuration of its.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fetch {
    pub manifests: SnapshotSummary,
    /// The packages asked for by name, where no one file of the repository lists them. They bring what they need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requested: Vec<String>,
    pub limits: Limits,
    /// The one stage that reaches the registries. It runs no package's code.
    pub download: Option<Stage>,
    /// Compiles and installs, with no network.
    pub build: Stage,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub commands: Vec<Vec<String>>,
    pub env: Environment,
}

/// A folder of the layer that also appears in the source tree, such as `node_modules`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bind {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LayerResult {
    pub name: String,
    /// None when it could not be made.
    pub blake3: Option<Blake3>,
    pub problem: Option<String>,
    pub lockfile: Option<String>,
    pub packages: Vec<Package>,
    /// Empty when the layer was there already.
    pub stages: Vec<CheckResult>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    pub name: String,
    pub version: String,
}

impl Ecosystem {
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Node => "node",
            Self::Cargo => "cargo",
            Self::Go => "go",
        }
    }

    /// Where its layer is, when it is made and when it is used.
    pub fn folder(self) -> String {
        format!("{LAYERS_FOLDER}/{}", self.name())
    }
}

impl Supply {
    /// The stored tree that the plan rests on.
    pub fn tree(&self) -> &SnapshotSummary {
        match self {
            Self::Layer(layer) => layer,
            Self::Fetch(fetch) => &fetch.manifests,
        }
    }
}
