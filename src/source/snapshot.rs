//! The private store of source trees. Each lies in a folder named by its BLAKE3 hash, and is never edited.
//!
//! Whoever uses one holds a shared lock on its folder, and whoever removes one an exclusive lock.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{
    listing::{self, too_large},
    objects::ObjectDatabase,
    seal::{self, Content},
    unpack::unpack,
};
use crate::{
    files,
    home::Home,
    model::{
        error::{AtPath, Code, Error, Result},
        ids::{Blake3, CommitId, ObjectId},
        plan::{SnapshotSummary, Unsupported},
        units,
    },
    owner::Owner,
    profiles::SourceLimits,
};

const RECORD: &str = "snapshot.json";
const TREE: &str = "tree";
/// What a small file takes on disk, for the storage cap.
const BLOCK_BYTES: u64 = 4096;

pub struct Snapshots {
    folder: PathBuf,
    /// Links from git's tree ids to the folders.
    by_tree: PathBuf,
}

#[derive(Debug)]
pub struct Snapshot {
    folder: PathBuf,
    record: Record,
    pub tree: ObjectId,
    /// Whether it was stored just now.
    pub is_new: bool,
    lock: File,
}

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    summary: SnapshotSummary,
    gaps: Vec<Unsupported>,
    inodes: Blake3,
}

impl Snapshots {
    pub fn open(home: &Home) -> Result<Self> {
        Ok(Self { by_tree: home.state("snapshots/by-tree")?, folder: home.state("snapshots")? })
    }

    /// The tree that a plan names, if it is still stored and still has that content.
    pub fn verified(&self, tree: &ObjectId, wanted: &SnapshotSummary) -> Result<Snapshot> {
        let changed = |how: &str| {
            Error::new(
                Code::PlanChanged,
                format!("the plan's source tree {how}"),
                "Plan again, which stores it afresh.",
            )
        };
        let snapshot = Snapshot::hold(&self.folder.join(wanted.blake3.as_ref()), tree)
            .ok_or_else(|| changed("is no longer stored"))?;
        if snapshot.record.summary != *wanted || !snapshot.is_intact() {
            return Err(changed("was altered in the store"));
        }
        Ok(snapshot)
    }

    pub(super) fn store(
        &self,
        objects: &ObjectDatabase,
        commit: &CommitId,
        limits: SourceLimits,
        owner: &Owner,
    ) -> Result<Snapshot> {
        let mut reader = objects.reader()?;
        let tree = listing::tree_of(&mut reader, commit)?;
        let link = self.by_tree.join(tree.as_ref());
        if let Some(known) = Snapshot::hold(&link, &tree).filter(Snapshot::is_intact) {
            return known.within(limits);
        }
        let draft = owner.temporary_folder()?;
        let root = draft.path().join(TREE);
        let (summary, gaps) = unpack(objects, &listing::list(&mut reader, &tree, limits)?, limits, &root)?;
        let folder = self.folder.join(summary.blake3.as_ref());
        let target = Path::new("..").join(summary.blake3.as_ref());
        Record { inodes: seal::inodes(&root, summary.files).at(&root)?, summary, gaps }.write(draft.path())?;

        let turn = File::open(&self.folder).and_then(|turn| turn.lock().map(|()| turn)).at(&self.folder)?;
        if Snapshot::hold(&folder, &tree).is_none_or(|rival| !rival.is_intact()) {
            files::remove_tree(&folder).and_then(|()| fs::rename(draft.path(), &folder)).at(&folder)?;
        }
        let _ = fs::remove_file(&link);
        symlink(target, &link).at(&link)?;
        let stored =
            Snapshot::hold(&folder, &tree).ok_or_else(|| Error::storage(format!("{} vanished", folder.display())));
        drop(turn);
        stored.map(|stored| Snapshot { is_new: true, ..stored })
    }

    /// Removes the trees that were used longest ago, and are not in use, until the rest fit.
    /// Gives how many went, and the bytes that remain.
    pub fn trim(&self, cap: u64) -> Result<(usize, u64)> {
        let turn = File::open(&self.folder).at(&self.folder)?;
        turn.lock().at(&self.folder)?;
        let folders =
            fs::read_dir(&self.folder).at(&self.folder)?.flatten().filter(|entry| entry.path() != self.by_tree);
        let size = |folder: &Path| {
            Record::read(folder)
                .map_or(BLOCK_BYTES, |record| record.summary.bytes + (record.summary.files + 1) * BLOCK_BYTES)
        };
        let mut stored: Vec<(Option<SystemTime>, u64, PathBuf)> = folders
            .map(|entry| (entry.metadata().and_then(|about| about.modified()).ok(), size(&entry.path()), entry.path()))
            .collect();
        stored.sort();
        let (mut removed, mut total) = (0, stored.iter().map(|(_, size, _)| size).sum::<u64>());
        for (_, size, folder) in stored {
            let lock = File::open(&folder).at(&folder)?;
            if total > cap && lock.try_lock().is_ok() {
                // The record goes first: without it, half a tree is no snapshot.
                let _ = fs::remove_file(folder.join(RECORD));
                files::remove_tree(&folder).at(&folder)?;
                (removed, total) = (removed + 1, total - size);
            }
        }
        for link in
            fs::read_dir(&self.by_tree).at(&self.by_tree)?.flatten().filter(|link| removed > 0 && !link.path().exists())
        {
            fs::remove_file(link.path()).at(&link.path())?;
        }
        Ok((removed, total))
    }
}

impl Snapshot {
    fn hold(folder: &Path, tree: &ObjectId) -> Option<Self> {
        let folder = folder.canonicalize().ok()?;
        let lock = File::open(&folder).ok()?;
        lock.lock_shared().ok()?;
        Some(Self { record: Record::read(&folder)?, folder, tree: tree.clone(), is_new: false, lock })
    }

    /// Inodes change for harmless reasons too, such as a restored backup; then the content decides.
    fn is_intact(&self) -> bool {
        let Record { summary, gaps, inodes } = &self.record;
        let Ok(found) = seal::inodes(&self.root(), summary.files) else { return false };
        if found != *inodes {
            if Content::of(&self.root()).ok().as_ref() != Some(&summary.blake3) {
                return false;
            }
            let _ = Record { summary: summary.clone(), gaps: gaps.clone(), inodes: found }.write(&self.folder);
        }
        let _ = self.lock.set_modified(SystemTime::now());
        true
    }

    fn within(self, limits: SourceLimits) -> Result<Self> {
        match self.summary() {
            summary if summary.files > limits.files => {
                Err(too_large(&format!("more than {} files or folders", limits.files)))
            }
            summary if summary.bytes > limits.bytes => {
                Err(too_large(&format!("more than {} of files", units::bytes(limits.bytes))))
            }
            _ => Ok(self),
        }
    }

    pub fn root(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    pub fn summary(&self) -> &SnapshotSummary {
        &self.record.summary
    }

    /// What the commit names but does not hold.
    pub fn gaps(&self) -> &[Unsupported] {
        &self.record.gaps
    }
}

impl Record {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        let draft = tempfile::NamedTempFile::new_in(folder).at(folder)?;
        fs::write(&draft, serde_json::to_vec(self).at(folder)?).at(folder)?;
        draft.persist(folder.join(RECORD)).map(drop).map_err(|refused| refused.error).at(folder)
    }
}
