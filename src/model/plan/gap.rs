//! What a run leaves out that may hide a failing test.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{paths, units::counted};

/// Past this many, files are named by their folders.
const MAX_NAMED: usize = 20;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunGap")]
pub struct Gap {
    pub kind: GapKind,
    /// What is left out, and the way to close or accept the gap.
    pub reason: String,
    /// The file or folder that it is about, from the root of the repository. `leave_out` is matched against this.
    pub path: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    /// A folder of tests that no check reaches.
    Suite,
    TestFile,
    /// Tests in a language whose packages cannot be supplied.
    Language,
    /// A part of the project's own way of testing that is not run.
    DroppedStep,
    /// A runner reached these tests, started none of them, and did not call them skipped.
    TestsNotStarted,
    /// A package that no registry can supply, and without which tests may skip themselves.
    Dependency,
    InstallScript,
    Patch,
    CompiledModule,
    Submodule,
    LfsObject,
    Toolchain,
}

/// Who chose a plan's checks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Detection did, so every test in the repository should run.
    #[default]
    Whole,
    /// A caller or `countersign.toml` did, so tests that they do not reach are no gap.
    Named,
}

/// Gaps, sorted by what they mean for a verdict.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gaps {
    /// What may hide a failing test. With any, the verdict is at best `incomplete`.
    #[serde(rename = "gaps")]
    pub open: Vec<Gap>,
    /// Gaps that `leave_out` accepts.
    #[serde(rename = "accepted_gaps", skip_serializing_if = "Vec::is_empty")]
    pub accepted: Vec<Gap>,
    /// Tests that the named checks do not reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub out_of_scope: Vec<Gap>,
}

/// The languages whose runners say which files they took their tests from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    Go,
    Rust,
}

impl Language {
    pub const ALL: [Self; 4] = [Self::Python, Self::JavaScript, Self::Go, Self::Rust];

    pub fn of(path: &str) -> Option<Self> {
        match paths::extension(path) {
            "py" => Some(Self::Python),
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Some(Self::JavaScript),
            "go" => Some(Self::Go),
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::JavaScript => "JavaScript",
            Self::Go => "Go",
            Self::Rust => "Rust",
        }
    }

    /// Those that start its tests, without a version in their names.
    pub fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["python", "pytest", "py.test", "coverage", "tox", "nox", "nose", "trial"],
            Self::JavaScript => {
                &["node", "npm", "npx", "pnpm", "yarn", "jest", "vitest", "mocha", "ava", "tape", "nyc"]
            }
            Self::Go => &["go", "gotestsum"],
            Self::Rust => &["cargo"],
        }
    }
}

impl Gap {
    /// One gap for each test file that no runner came to, or for each folder of them where they are many.
    pub fn of_test_files(files: &[&str]) -> Vec<Self> {
        let mut groups: BTreeMap<&str, usize> = files.iter().map(|file| (*file, 1)).collect();
        while groups.len() > MAX_NAMED {
            let deepest = groups.keys().map(|path| path.matches('/').count()).max().unwrap_or(0);
            for (path, count) in std::mem::take(&mut groups) {
                let wider = if path.matches('/').count() == deepest { paths::folder(path) } else { path };
                *groups.entry(wider).or_default() += count;
            }
        }
        let named: BTreeSet<&str> = files.iter().copied().collect();
        let gap = |(entry, count): (&str, usize)| {
            let path = if paths::name(entry).starts_with('*') { paths::folder(entry) } else { entry };
            let path = if path.is_empty() { "." } else { path };
            let what =
                if named.contains(entry) { path.to_owned() } else { format!("{} in {path}", counted(count, "file")) };
            let remedy = "Have the project's test command run them";
            Self::new(GapKind::TestFile, path, &format!("no runner came to the tests in {what}"), remedy)
        };
        groups.into_iter().map(gap).collect()
    }

    /// `what` is left out, and `remedy` would close the gap.
    pub fn new(kind: GapKind, path: &str, what: &str, remedy: &str) -> Self {
        let reason = format!("{what}. {remedy}, or accept that with leave_out = [{path:?}] in countersign.toml");
        Self { kind, reason, path: path.to_owned() }
    }

    /// Whether one of these paths is the gap's own, or a folder above it.
    pub fn is_within(&self, leave_out: &[String]) -> bool {
        leave_out.iter().any(|path| path == "." || paths::is_under(&self.path, path))
    }
}

impl GapKind {
    /// Whether it is only about tests that are not run. The other kinds taint the tests that are.
    fn is_about_reach(self) -> bool {
        matches!(self, Self::Suite | Self::TestFile | Self::Language | Self::DroppedStep)
    }
}

impl Gaps {
    pub fn add(&mut self, gap: Gap, scope: Scope, leave_out: &[String]) {
        let list = if gap.is_within(leave_out) {
            &mut self.accepted
        } else if scope == Scope::Named && gap.kind.is_about_reach() {
            &mut self.out_of_scope
        } else {
            &mut self.open
        };
        if !list.contains(&gap) {
            list.push(gap);
        }
    }
}
