//! One check of a plan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Declaration, Environment};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
    pub argv: Vec<String>,
    /// Relative to the root of the repository.
    pub cwd: String,
    pub env: Environment,
    pub ok_exit_codes: Vec<u8>,
    pub origin: CheckOrigin,
    /// The file that `argv[0]` names. None when the check is blocked.
    pub program: Option<String>,
    pub scripts: Vec<Script>,
    /// The names of its layers, among the plan's.
    pub dependencies: Vec<String>,
    /// Run first, in order; then the services start. All share the check's sandbox, folder and limits.
    pub setup: Vec<Step>,
    pub services: Vec<Service>,
    pub reports: Vec<Report>,
    /// Glob patterns, relative to `cwd`.
    pub artifacts: Vec<String>,
    /// The test runner that its command is known to start. If that reports nothing, the check has not passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    pub blocked: Option<Blocked>,
    /// Only where planning has changed its words, to name this machine's Python or to set up a layer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<Declaration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    Test,
    Lint,
    Types,
    Build,
    Metadata,
    Other,
}

impl CheckKind {
    pub fn may_test(self) -> bool {
        matches!(self, Self::Test | Self::Other)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "by")]
pub enum CheckOrigin {
    /// Named by whoever asked for the plan.
    Caller,
    Detection {
        from: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// A bare name is looked up on the check's PATH, inside the sandbox.
    pub program: String,
    pub argv: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    pub name: String,
    pub start: Step,
    /// Tried until it exits 0.
    pub ready: Step,
}

/// Repository text that a command will hand to an interpreter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    pub source: String,
    /// None when it is binary or too long to show. It is never shown in part.
    pub text: Option<String>,
}

/// A file that a check writes about its tests, relative to its folder. May be a glob pattern.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub path: String,
    pub format: ReportFormat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportFormat {
    Junit,
    Lcov,
    Cobertura,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blocked {
    pub reason: String,
    pub fix: String,
}
