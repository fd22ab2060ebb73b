//! What a test tool said about its own run.
//!
//! These values come from a check's output, which the repository controls: they can take a pass
//! away but never grant one, and their text is untrusted.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The totals of every summary that one check printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestCounts {
    pub passed: u64,
    /// Failures and errors, including a suite that could not be loaded.
    pub failed: u64,
    pub skipped: u64,
    pub unit: TestUnit,
}

/// What a tool counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestUnit {
    Tests,
    Assertions,
    Executables,
    Packages,
    /// Summaries in different units were added up.
    Mixed,
}

impl fmt::Display for TestUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Tests => "tests",
            Self::Assertions => "assertions",
            Self::Executables => "executables",
            Self::Packages => "packages",
            Self::Mixed => "mixed",
        })
    }
}

/// One failing test, with as much as its tool printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailedTest {
    pub name: String,
    /// As the tool printed it, made relative when it lies in the check's working tree.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: Option<String>,
}

/// The totals of a check's coverage reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub lines_covered: u64,
    pub lines_total: u64,
    pub branches_covered: u64,
    pub branches_total: u64,
}
