//! Source trees on the shelf, found again by git's tree id.

use std::path::PathBuf;

use super::{
    listing::{self, too_large},
    objects::ObjectDatabase,
    unpack::unpack,
};
use crate::{
    home::Home,
    model::{
        error::Result,
        ids::{CommitId, ObjectId},
        plan::{SnapshotSummary, Unsupported},
        units,
    },
    owner::Owner,
    profiles::SourceLimits,
    shelf::{Draft, Held, Shelf},
};

pub struct Snapshots(Shelf);

#[derive(Debug)]
pub struct Snapshot {
    held: Held,
    gaps: Vec<Unsupported>,
    pub tree: ObjectId,
    /// Whether it was stored just now.
    pub is_new: bool,
}

impl Snapshots {
    pub fn open(home: &Home) -> Result<Self> {
        Shelf::open(home, "snapshots").map(Self)
    }

    pub fn verified(&self, wanted: &SnapshotSummary) -> Result<Held> {
        self.0.verified(wanted, "source tree")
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
        if let Some((held, gaps)) = self.0.find(tree.as_ref()) {
            return Snapshot { held, gaps, tree, is_new: false }.within(limits);
        }
        let draft = Draft::new(owner)?;
        let (summary, gaps) = unpack(objects, &listing::list(&mut reader, &tree, limits)?, limits, &draft.root())?;
        Ok(Snapshot { held: self.0.put(tree.as_ref(), &draft, &summary, &gaps)?, gaps, tree, is_new: true })
    }

    pub fn trim(&self, cap: u64) -> Result<(usize, u64)> {
        self.0.trim(cap)
    }
}

impl Snapshot {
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
        self.held.root()
    }

    pub fn summary(&self) -> &SnapshotSummary {
        self.held.summary()
    }

    /// What the commit names but does not hold.
    pub fn gaps(&self) -> &[Unsupported] {
        &self.gaps
    }
}
