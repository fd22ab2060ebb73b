//! The list of a stored tree's files, kept beside it, so that two trees compare without reading either.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use countersign_format::{
    error::{AtPath, Result},
    plan::TreeSummary,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Held, Mark, Shelf};

pub(super) const NAME: &str = "inventory";
/// A mark and a hash in hex. The path follows, and a NUL.
const FACTS_BYTES: usize = 65;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "FileChange")]
pub enum Change {
    Added,
    Changed,
    Removed,
}

pub fn write<'a>(root: &Path, files: impl Iterator<Item = (&'a Path, Mark, blake3::Hash)>) -> Result<()> {
    let mut list = Vec::new();
    for (path, mark, hash) in files {
        list.push(mark as u8);
        list.extend([hash.to_hex().as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
    }
    fs::write(root.with_file_name(NAME), list).at(root)
}

impl Shelf {
    /// Sorted by path. Fails if either tree is no longer stored.
    pub fn changes(&self, old: &TreeSummary, new: &TreeSummary) -> Result<Vec<(PathBuf, Change)>> {
        if old == new { Ok(Vec::new()) } else { between(&self.verified(old)?, &self.verified(new)?) }
    }
}

pub fn between(old: &Held, new: &Held) -> Result<Vec<(PathBuf, Change)>> {
    let read = |tree: &Held| fs::read(tree.root().with_file_name(NAME)).at(&tree.root());
    let (old, new) = (read(old)?, read(new)?);
    let (old, new) = (facts_by_path(&old), facts_by_path(&new));
    let written = new.iter().filter_map(|(path, facts)| match old.get(path) {
        None => Some((path, Change::Added)),
        Some(before) => (before != facts).then_some((path, Change::Changed)),
    });
    let removed = old.keys().filter(|path| !new.contains_key(*path)).map(|path| (path, Change::Removed));
    let sorted: BTreeMap<_, _> = written.chain(removed).collect();
    Ok(sorted.into_iter().map(|(path, change)| (OsStr::from_bytes(path).into(), change)).collect())
}

fn facts_by_path(list: &[u8]) -> BTreeMap<&[u8], &[u8]> {
    let records = list.split(|&byte| byte == 0).filter_map(|record| record.split_at_checked(FACTS_BYTES));
    records.map(|(facts, path)| (path, facts)).collect()
}
