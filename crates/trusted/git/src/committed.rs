//! The files of one commit, read from git's objects where they lie.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use countersign_format::{error::Result, ids::ObjectId, plan::SourceLimits};

use super::{
    listing::{self, Kind, Listing},
    objects::{ObjectDatabase, ObjectReader},
};

const MAX_LINK_BYTES: u64 = 4096;

/// One `git cat-file` for each thread that reads, used again unless an error has spoilt it.
pub struct Objects<'a> {
    database: &'a ObjectDatabase,
    idle: &'a Mutex<Vec<ObjectReader>>,
}

pub struct Committed<'a> {
    objects: Objects<'a>,
    entries: BTreeMap<PathBuf, (Kind, ObjectId)>,
}

impl<'a> Objects<'a> {
    pub fn new(database: &'a ObjectDatabase, idle: &'a Mutex<Vec<ObjectReader>>) -> Self {
        Self { database, idle }
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&mut ObjectReader) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let waiting = idle().pop();
        let mut reader = waiting.map_or_else(|| self.database.reader(), Ok)?;
        read(&mut reader).inspect(|_| idle().push(reader))
    }
}

impl<'a> Committed<'a> {
    pub fn of_commit(objects: Objects<'a>, commit: &ObjectId, max_files: u64) -> Result<Self> {
        let (tree, _) = objects.read(|reader| listing::tree_of(reader, commit))?;
        Self::of_tree(objects, &tree, max_files)
    }

    pub(super) fn of_tree(objects: Objects<'a>, tree: &ObjectId, max_files: u64) -> Result<Self> {
        let listing = objects.read(|reader| Listing::of(reader, tree, SourceLimits { files: max_files, bytes: 0 }))?;
        let entries = listing.entries.into_iter().map(|entry| (entry.path, (entry.kind, entry.id))).collect();
        Ok(Self { objects, entries })
    }

    /// Folders too.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.keys().map(PathBuf::as_path)
    }

    pub fn id(&self, path: &str) -> Option<&ObjectId> {
        self.entries.get(Path::new(path)).map(|(_, id)| id)
    }

    /// Every path, folders too, that is not the same in both.
    pub fn differences(&self, other: &Self) -> BTreeSet<PathBuf> {
        let differs = |path: &&Path| self.entries.get(*path) != other.entries.get(*path);
        self.paths().chain(other.paths()).filter(differs).map(Path::to_owned).collect()
    }

    /// A regular file: a link is not followed.
    pub fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        match self.entries.get(Path::new(path)) {
            None => Err(io::Error::new(io::ErrorKind::NotFound, "there is no such file")),
            Some((Kind::File | Kind::Executable, id)) => self.blob(id, limit),
            Some(_) => Err(io::Error::other("not a regular file")),
        }
    }

    pub fn may_be_a_program(&self, path: &str) -> bool {
        matches!(self.kind(path), Some(Kind::Executable | Kind::Link))
    }

    /// Whether it is a file, or may be one behind a link or in a submodule.
    pub fn leads_to_a_file(&self, path: &str) -> bool {
        self.kind(path).is_some_and(Kind::is_blob) || self.link_or_submodule_above(path).is_some()
    }

    pub fn link_or_submodule_above(&self, path: &str) -> Option<String> {
        Path::new(path).ancestors().skip(1).find(|folder| self.hides_files(folder))?.to_str().map(str::to_owned)
    }

    pub fn link_target(&self, path: &str) -> Option<String> {
        let id = self.id(path).filter(|_| self.is_a_link(path))?;
        String::from_utf8(self.blob(id, MAX_LINK_BYTES).ok()?).ok()
    }

    pub fn is_a_link(&self, path: &str) -> bool {
        self.kind(path) == Some(Kind::Link)
    }

    /// Whether files that this tree does not list can lie behind it.
    pub fn hides_files(&self, path: &Path) -> bool {
        matches!(self.entries.get(path), Some((Kind::Link | Kind::Submodule, _)))
    }

    fn kind(&self, path: &str) -> Option<Kind> {
        self.entries.get(Path::new(path)).map(|(kind, _)| *kind)
    }

    fn blob(&self, id: &ObjectId, limit: u64) -> io::Result<Vec<u8>> {
        self.objects.read(|reader| reader.read_at_most(id, "blob", limit)).map_err(|why| io::Error::other(why.message))
    }
}
