//! The version of a toolchain that a project asks for.

use super::Family;
use crate::{ecosystems::Project, model::error::Result};

pub struct Wish {
    pub file: &'static str,
    pub version: String,
}

/// For each family: its own files, and its names in the files that all share.
const SOURCES: [(&str, &[&str], &[&str]); 5] = [
    ("python", &[".python-version"], &["python"]),
    ("node", &[".nvmrc", ".node-version"], &["node", "nodejs"]),
    ("rust", &["rust-toolchain.toml", "rust-toolchain"], &["rust"]),
    ("go", &[".go-version"], &["go", "golang"]),
    ("java", &[".java-version"], &["java"]),
];
const SHARED_FILES: [&str; 3] = ["mise.toml", ".mise.toml", ".tool-versions"];

/// From the nearest folder that says anything.
pub fn of(family: &Family, project: &Project) -> Result<Option<Wish>> {
    let Some((_, own_files, names)) = SOURCES.iter().find(|(name, ..)| *name == family.name) else { return Ok(None) };
    for folder in project.and_above() {
        for &file in own_files.iter().chain(&SHARED_FILES) {
            let Some(text) = folder.text(file)? else { continue };
            let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default());
            let mut lines = lines
                .map(|line| line.split([' ', '\t', '=', '"', '\'', '[', ']', ',']).filter(|word| !word.is_empty()));
            let version = if SHARED_FILES.contains(&file) {
                lines.find_map(|mut words| words.next().filter(|key| names.contains(key)).and(words.next()))
            } else if text.contains("[toolchain]") {
                lines.find_map(|mut words| words.next().filter(|key| *key == "channel").and(words.next()))
            } else {
                lines.find_map(|mut words| words.next())
            };
            // Only a version may come of this: never a path, and never an alias such as `lts/*`.
            let plain = |version: &&str| {
                version.len() <= 64 && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-+".contains(c))
            };
            if let Some(version) =
                version.filter(plain).filter(|version| !["system", "node", "lts", "latest"].contains(version))
            {
                return Ok(Some(Wish { file, version: version.strip_prefix('v').unwrap_or(version).to_owned() }));
            }
        }
    }
    Ok(None)
}
