//! The adapters that go into a check's test runners.

use std::path::Path;

use serde::{Deserialize, Serialize};

pub const FOLDER: &str = "/run/countersign";
pub const RESULTS: &str = "/run/countersign/results";
pub const EXECUTABLE: &str = "countersign";
pub const PYTHON_HOOK_FILE: &str = "countersign.pth";
pub const PYTHON_HOOK: &str = "";

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kit {}

impl Kit {
    pub fn needs_the_executable(&self) -> bool {
        false
    }

    pub fn files(&self, _base: &Path) -> Vec<(String, String)> {
        Vec::new()
    }
}
