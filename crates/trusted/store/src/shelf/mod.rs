//! A private store of trees, for sources and for dependency layers. Each lies in a folder named by
//! its BLAKE3 hash, is never edited, and is checked whenever it is taken down.
//!
//! Whoever uses a tree holds a shared lock on its folder, and whoever removes one an exclusive lock.

mod content;
pub mod inventory;
mod seal;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::SystemTime,
};

use countersign_format::{
    error::{AtPath, Code, Error, Result},
    plan::TreeSummary,
};
use countersign_host::{custody::Custody, files, home::Home};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::TempDir;

pub use self::{
    content::{Content, Mark},
    inventory::Change,
};

const TREE: &str = "tree";
const SEAL: &str = "seal";
const SUMMARY: &str = "summary.json";
const UNCOUNTED: &str = "uncounted-bytes";
/// What a small file takes on disk, for the storage cap.
const BLOCK_BYTES: u64 = 4096;

pub struct Shelf {
    /// What an error calls one of its trees.
    holds: &'static str,
    folder: PathBuf,
    /// For each key, the tree that it led to and the notes on it.
    index: PathBuf,
}

/// A tree that cannot be removed while this lives.
#[derive(Debug)]
pub struct Held {
    folder: PathBuf,
    summary: TreeSummary,
    lock: File,
}

/// A place for a tree that is being written.
pub struct Draft(TempDir);

impl Draft {
    pub fn new(custody: &Custody) -> Result<Self> {
        custody.temporary_folder().map(Self)
    }

    /// Is to hold the tree, and what is kept beside it.
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// Not made yet.
    pub fn root(&self) -> PathBuf {
        self.0.path().join(TREE)
    }

    /// For the storage cap: what the tree takes beyond the bytes in its summary.
    pub fn note_uncounted_bytes(&self, bytes: u64) -> Result<()> {
        write_json(&self.0.path().join(UNCOUNTED), &bytes)
    }
}

impl Shelf {
    pub fn of_sources(home: &Home) -> Result<Self> {
        Self::open(home, "snapshots", "source tree")
    }

    pub fn of_layers(home: &Home) -> Result<Self> {
        Self::open(home, "layers", "dependency layer")
    }

    fn open(home: &Home, name: &str, holds: &'static str) -> Result<Self> {
        let index = home.state_if_possible(&format!("{name}/index"));
        let folder = home.state_if_possible(name);
        let folder = if folder.exists() { folder.canonicalize().at(&folder)? } else { folder };
        Ok(Self { holds, folder, index })
    }

    /// `key` must be safe as a file's name.
    pub fn find<N: DeserializeOwned>(&self, key: &str) -> Option<(Held, N)> {
        let (summary, notes) = read_json(&self.index.join(key))?;
        Some((self.hold(&summary).filter(Held::is_intact)?, notes))
    }

    /// The tree that a plan names, if it is still stored and still has that content.
    pub fn verified(&self, wanted: &TreeSummary) -> Result<Held> {
        let what = self.holds;
        let changed = |how: &str| {
            Error::new(Code::PlanChanged, format!("the plan's {what} {how}"), "Plan again, which stores it afresh.")
        };
        let held = self.hold(wanted).ok_or_else(|| changed("is no longer stored"))?;
        held.is_intact().then_some(held).ok_or_else(|| changed("was altered in the store"))
    }

    pub fn put<N: Serialize>(&self, key: &str, draft: &Draft, summary: &TreeSummary, notes: &N) -> Result<Held> {
        let (drafted, folder) = (draft.0.path(), self.folder.join(summary.blake3.as_ref()));
        fs::write(drafted.join(SEAL), seal::make(&draft.root()).at(drafted)?).at(drafted)?;
        write_json(&drafted.join(SUMMARY), summary)?;

        let _turn = self.take_turn()?;
        if self.hold(summary).is_none_or(|rival| !rival.is_intact()) {
            files::remove_tree(&folder).and_then(|()| fs::rename(drafted, &folder)).at(&folder)?;
        }
        write_json(&self.index.join(key), &(summary, notes))?;
        self.hold(summary).ok_or_else(|| Error::storage(format!("{} vanished", folder.display())))
    }

    /// Removes the trees that were used longest ago, and are not in use, until the rest fit.
    /// Gives how many went, and the bytes that remain.
    pub fn trim(&self, cap: u64) -> Result<(usize, u64)> {
        let _turn = self.take_turn()?;
        let folders =
            fs::read_dir(&self.folder).at(&self.folder)?.flatten().filter(|entry| entry.file_name() != "index");
        let size = |folder: &Path| {
            read_json(&folder.join(SUMMARY)).map_or(0, |tree: TreeSummary| tree.bytes + tree.files * BLOCK_BYTES)
                + read_json(&folder.join(UNCOUNTED)).unwrap_or(0)
                + BLOCK_BYTES
        };
        let mut stored: Vec<(Option<SystemTime>, u64, PathBuf)> = folders
            .map(|entry| (entry.metadata().and_then(|about| about.modified()).ok(), size(&entry.path()), entry.path()))
            .collect();
        stored.sort();
        let (mut removed, mut total) = (0, stored.iter().map(|(_, size, _)| size).sum::<u64>());
        for (_, size, folder) in stored {
            let lock = File::open(&folder).at(&folder)?;
            if total > cap && lock.try_lock().is_ok() {
                // The summary goes first: without it, half a tree is no tree.
                let _ = fs::remove_file(folder.join(SUMMARY));
                files::remove_tree(&folder).at(&folder)?;
                (removed, total) = (removed + 1, total - size);
            }
        }
        for key in fs::read_dir(&self.index).at(&self.index)?.flatten().filter(|_| removed > 0).map(|key| key.path()) {
            let led_to: Option<(TreeSummary, serde::de::IgnoredAny)> = read_json(&key);
            if led_to.is_none_or(|(tree, _)| !self.folder.join(tree.blake3.as_ref()).exists()) {
                fs::remove_file(&key).at(&key)?;
            }
        }
        Ok((removed, total))
    }

    fn hold(&self, wanted: &TreeSummary) -> Option<Held> {
        let folder = self.folder.join(wanted.blake3.as_ref());
        let lock = File::open(&folder).ok()?;
        lock.lock_shared().ok()?;
        let summary = read_json(&folder.join(SUMMARY)).filter(|found| found == wanted)?;
        Some(Held { folder, summary, lock })
    }

    fn take_turn(&self) -> Result<File> {
        File::open(&self.folder).and_then(|turn| turn.lock().map(|()| turn)).at(&self.folder)
    }
}

impl Held {
    /// Canonical.
    pub fn root(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    /// The tree and what is kept beside it, by their names in a `Draft`'s folder.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let parts = [TREE, inventory::NAME, UNCOUNTED].map(|name| (name, self.folder.join(name)));
        parts.into_iter().filter(|(_, path)| path.exists())
    }

    pub fn summary(&self) -> &TreeSummary {
        &self.summary
    }

    /// Inodes change for harmless reasons too, such as a restored backup; then the content decides.
    fn is_intact(&self) -> bool {
        let (root, seal_file) = (self.root(), self.folder.join(SEAL));
        if !fs::read(&seal_file).is_ok_and(|seal| seal::holds(&root, &seal)) {
            // Made first, so that a change during the reading breaks it.
            let Ok(fresh) = seal::make(&root) else { return false };
            if !Content::of(&root).is_ok_and(|found| found.blake3 == self.summary.blake3) {
                return false;
            }
            let _ = replace(&seal_file, &fresh);
        }
        let _ = self.lock.set_modified(SystemTime::now());
        true
    }
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn write_json<T: Serialize>(file: &Path, value: &T) -> Result<()> {
    replace(file, &serde_json::to_vec(value).at(file)?)
}

fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    let draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file)).at(file)?;
    fs::write(&draft, bytes).at(file)?;
    draft.persist(file).map(drop).map_err(|refused| refused.error).at(file)
}
