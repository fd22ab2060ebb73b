//! What a language is given to link its files by, and what it gives back.

use std::{collections::HashMap, sync::Arc};

use super::{
    Edge, EdgeKind, FileId, Unresolved,
    facts::{Facts, Import},
    graph::Reason,
    paths,
};
use crate::source::TreeEntry;

pub struct Project<'a> {
    /// Sorted.
    pub paths: Vec<&'a str>,
    facts: &'a [Option<Arc<Facts>>],
    ids: HashMap<&'a str, FileId>,
}

#[derive(Default)]
pub struct Links {
    pub edges: Vec<Edge>,
    pub implied: Vec<Edge>,
    pub unresolved: Vec<Unresolved>,
}

/// A file that was read.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub id: FileId,
    pub path: &'a str,
    pub facts: &'a Facts,
}

impl<'a> Project<'a> {
    pub fn new(entries: &[(&'a String, &TreeEntry)], facts: &'a [Option<Arc<Facts>>]) -> Self {
        let paths: Vec<&str> = entries.iter().map(|(path, _)| path.as_str()).collect();
        Self { ids: paths.iter().copied().zip(0..).collect(), paths, facts }
    }

    pub fn find(&self, path: &str) -> Option<FileId> {
        self.ids.get(path).copied()
    }

    /// The files whose paths start with `prefix`.
    pub fn starting_with(&self, prefix: &str) -> std::ops::Range<FileId> {
        let start = self.paths.partition_point(|path| *path < prefix);
        start..start + self.paths[start..].partition_point(|path| path.starts_with(prefix))
    }

    pub fn unit(&self, id: FileId) -> Option<Unit<'a>> {
        Some(Unit { id, path: self.paths[id], facts: self.facts[id].as_deref()? })
    }

    pub fn units(&self) -> impl Iterator<Item = Unit<'a>> {
        (0..self.paths.len()).filter_map(|id| self.unit(id))
    }

    /// The folder and text of each manifest with this name.
    #[expect(dead_code, reason = "its callers are not written yet")]
    pub fn manifests(&self, name: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let named = self.units().filter(move |unit| paths::name(unit.path) == name);
        named.map(|unit| (paths::folder(unit.path), unit.facts.text.as_str()))
    }
}

impl Links {
    pub fn add(&mut self, from: FileId, to: FileId, line: u32, kind: EdgeKind) {
        let list = if kind.is_implied() { &mut self.implied } else { &mut self.edges };
        let edge = Edge { from, to, kind, line };
        if from != to && list.last() != Some(&edge) {
            list.push(edge);
        }
    }

    pub fn fail(&mut self, from: Unit<'_>, import: &Import, reason: Reason) {
        let specifier = format!("{:.200}", import.target);
        self.unresolved.push(Unresolved { reason, from: from.path.to_owned(), line: import.line, specifier });
    }
}
