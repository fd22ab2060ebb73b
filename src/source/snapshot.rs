//! Source trees on the shelf, found again by git's tree id.

use std::path::{Path, PathBuf};

use super::{
    Found, Wanted, git_folder,
    listing::{self, Listing, too_large},
    submodules,
    unpack::unpack,
    version,
};
use crate::{
    home::Home,
    model::{
        error::Result,
        ids::ObjectId,
        plan::{GitFolder, SnapshotSummary, Unsupported},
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
    pub git_folder: Option<GitFolder>,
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

    pub(super) fn store(&self, found: &Found<'_>, wanted: &Wanted<'_>, owner: &Owner) -> Result<Snapshot> {
        let (objects, limits) = (found.objects, wanted.limits);
        let mut reader = objects.reader()?;
        let (tree, top) = listing::tree_of(&mut reader, &found.commit.object())?;
        let (mut listing, mut filled) = (None, Vec::new());
        let has_submodules = found.holds_repositories || top.iter().any(|entry| entry.path == Path::new(".gitmodules"));
        if let Some(repository) = found.repository.filter(|_| has_submodules) {
            filled = submodules::fill(listing.insert(Listing::of(&mut reader, &tree, limits)?), repository)?;
        }
        let asks_git = wanted.names_git || version::is_asked_for(reader, top, found.folder);
        let git_folder = asks_git.then(|| GitFolder { tag: version::nearest_tag(found) });

        // One tree id stands for several trees on the shelf: with more or fewer submodules, and with a `.git`.
        let extras = (filled, git_folder.as_ref().map(|git| (git, found.commit)));
        let key = format!("{tree}-{:.32}", blake3::hash(format!("{extras:?}").as_bytes()).to_hex());
        if let Some((held, gaps)) = self.0.find(&key) {
            return Snapshot { held, gaps, tree, git_folder, is_new: false }.within(limits);
        }
        let listing = listing.map_or_else(|| Listing::of(&mut objects.reader()?, &tree, limits), Ok)?;
        let draft = Draft::new(owner)?;
        let (summary, gaps) = unpack(objects, &listing.entries, limits, &draft.root(), |content| {
            git_folder.as_ref().map_or(Ok(()), |git| git_folder::make(found, git, limits, &draft.root(), content))
        })?;
        Ok(Snapshot { held: self.0.put(&key, &draft, &summary, &gaps)?, gaps, tree, git_folder, is_new: true })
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
