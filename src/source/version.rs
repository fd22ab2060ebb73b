//! Whether a project asks git for its version, and what git would answer.

use std::path::Path;

use memchr::memmem;

use super::{
    Found, git,
    listing::{self, Entry, Kind},
    objects::ObjectReader,
};
use crate::model::{error::Result, plan::Tag};

/// Each commit since the tag takes a placeholder.
const MAX_COMMITS_SINCE: u32 = 10_000;

const BUILD_FILES: [&str; 14] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "package.json",
    "Cargo.toml",
    "build.rs",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "CMakeLists.txt",
    "meson.build",
    "configure.ac",
    "countersign.toml",
];

const SIGNS: [&str; 19] = [
    "setuptools_scm",
    "setuptools-scm",
    "hatch-vcs",
    "versioneer",
    "versioningit",
    "dunamai",
    "dynamic-versioning",
    "git-versioning",
    "source = \"scm\"",
    "pbr=True",
    "vergen",
    "git-version",
    "git describe",
    "git log",
    "rev-parse",
    "\"git\",",
    "'git',",
    "(\"git\")",
    "GIT_EXECUTABLE",
];

/// Whether a word of a command is git, or is a script that mentions it.
pub fn names_git(word: &str) -> bool {
    word.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).any(|part| part == "git")
}

/// By the build files from the root down to `folder`. What cannot be read is no sign.
pub fn is_asked_for(mut reader: ObjectReader, mut entries: Vec<Entry>, folder: &Path) -> bool {
    let mut search = || -> Result<bool> {
        loop {
            for entry in entries.iter().filter(|entry| entry.kind.is_blob()) {
                if BUILD_FILES.iter().any(|name| entry.path.ends_with(name)) {
                    let text = reader.read(&entry.id, "blob")?;
                    if SIGNS.iter().any(|sign| memmem::find(&text, sign.as_bytes()).is_some()) {
                        return Ok(true);
                    }
                }
            }
            let below = entries.iter().find(|entry| entry.kind == Kind::Folder && folder.starts_with(&entry.path));
            let Some(below) = below else { return Ok(false) };
            entries = listing::parse(&reader.read(&below.id, "tree")?, &below.id, &below.path)?;
        }
    };
    search().unwrap_or(false)
}

/// The nearest tag with a digit in its name, which is also what setuptools-scm looks for.
pub fn nearest_tag(found: &Found<'_>) -> Option<Tag> {
    let (commit, snapshots) = match found.worktree {
        Some(work) => (work.parent.as_ref()?, 1),
        None => (found.commit, 0),
    };
    let mut describe = found.repository?.with_refs();
    describe.args(["describe", "--tags", "--long", "--match=*[0-9]*", commit.as_ref()]);
    let said = git::output(&mut describe).ok()?.ok()?;
    let mut parts = said.rsplitn(3, '-').skip(1);
    let commits_since = parts.next()?.parse::<u32>().ok()?.checked_add(snapshots)?;
    // An annotated tag says its own name, and may say anything.
    let plain = |part: &str| {
        part.starts_with(|c: char| c != '.') && part.chars().all(|c| c.is_alphanumeric() || "._+-@".contains(c))
    };
    let name = parts.next().filter(|name| name.len() <= 200 && !name.contains("..") && name.split('/').all(plain))?;
    (commits_since <= MAX_COMMITS_SINCE).then(|| Tag { name: name.to_owned(), commits_since })
}
