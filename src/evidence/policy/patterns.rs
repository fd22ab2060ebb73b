//! Path patterns, read as `.gitignore` reads them: one without a slash matches at any depth.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    written: Vec<String>,
    set: GlobSet,
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Whether a pattern names something below `folder`.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        self.written
            .iter()
            .any(|pattern| Path::new(pattern.trim_start_matches("./").trim_start_matches('/')).starts_with(folder))
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.set.is_match(path)
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    /// A pattern that could match nothing would waive its demand without a word, so those are refused.
    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in &written {
            let whole = pattern.trim_end_matches('/');
            let rooted = whole.strip_prefix("./").or_else(|| whole.strip_prefix('/'));
            let rooted = rooted.or_else(|| whole.contains('/').then_some(whole));
            let glob = rooted.map_or_else(|| format!("**/{whole}"), str::to_owned);
            if pattern.starts_with('!') || glob.split('/').any(|part| matches!(part.trim(), "" | "." | "..")) {
                return Err(format!("\"{pattern:.80}\" is not a pattern such as \"src/**\"; there is no `!` or `..`"));
            }
            set.add(GlobBuilder::new(&glob).literal_separator(true).build().map_err(|cause| cause.to_string())?);
        }
        Ok(Self { set: set.build().map_err(|cause| cause.to_string())?, written })
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_rooted_only_by_a_slash() {
        for (pattern, path, matches) in [
            ("*.py", "a/b/c.py", true),
            ("/*.py", "a/c.py", false),
            ("src/", "lib/src", true),
            ("./src", "src", true),
            ("src/*.c", "src/a/b.c", false),
            ("src/**", "src/a/b.c", true),
            ("src/**", "lib/src/a.c", false),
        ] {
            assert_eq!(
                Patterns::try_from(vec![pattern.to_owned()]).unwrap().matches(path.as_ref()),
                matches,
                "{pattern}"
            );
        }
        for dead in ["", "/", ".", "!docs", "../a", "a//b", "a["] {
            assert!(Patterns::try_from(vec![dead.to_owned()]).is_err(), "{dead}");
        }
    }
}
