//! From a path or URL to a checked tree of files in the private store.
//!
//! Git only ever reads objects and refs here. It is never given a reason to run a hook, a filter
//! or a helper, and whatever it hands over is hashed again before it is believed.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod access;
mod attributes;
mod batch;
mod change;
mod checkout;
mod clone;
mod depot;
mod freeze;
mod git_folder;
mod ignoring;
mod lfs;
mod lineage;
mod loose;
mod missing;
mod packing;
mod parcel;
mod patch;
mod reading;
mod remote;
mod settings;
mod snapshot;
mod submodules;
mod tree;
mod unpack;
mod version;
mod wanted;
mod working_files;

use countersign_format::{
    error::Result,
    ids::CommitId,
    plan::{Plan, SourceLimits, Tag, Worktree},
    run::Origin,
};
use countersign_git::{Git, Reach, objects::ObjectDatabase, repository::Repository};
use countersign_host::{custody::Custody, files::utf8, programs::SearchPath};
use countersign_store::shelf::Shelf;

pub use self::{
    access::{Access, Label, Location, Parcel, Served},
    change::{ChangedFile, Comparable, NoBase, Side, Sides, Since, Version},
    depot::Depot,
    patch::{diff, patch},
    reading::Reading,
    snapshot::Snapshot,
    tree::{State, Tree, TreeEntry},
    wanted::Wanted,
};
use self::{change::Holder, freeze::Frozen};

/// One commit, with its tree stored.
pub struct Pinned<'a> {
    pub commit: CommitId,
    pub snapshot: Snapshot,
    pub worktree: Option<Worktree>,
    pub origin: Origin,
    /// Leaves out the repository's own folders.
    pub search_path: SearchPath,
    pub change: Result<Comparable<'a>, NoBase>,
}

/// A commit whose objects can be read.
struct Found<'a> {
    objects: &'a ObjectDatabase,
    /// None for a URL.
    repository: Option<&'a Repository<'a>>,
    commit: &'a CommitId,
    worktree: Option<&'a Worktree>,
    /// Whether it is known to have submodules, be they listed in `.gitmodules` or not.
    holds_repositories: bool,
    /// Where there is no repository: those that came with the commit.
    tags: &'a [(CommitId, Tag)],
}

pub fn pin<'a>(wanted: &Wanted<'_>, access: &'a Access, snapshots: &Shelf, custody: &Custody) -> Result<Pinned<'a>> {
    if let Some(parcel) = access.parcel() {
        return parcel.pin(wanted, access, snapshots, custody);
    }
    let revision = wanted.checked_revision()?;
    match access.locate(wanted.source)? {
        Location::Folder(named) => {
            let repository = Repository::containing(&named, access, custody.temporary_folder()?)?;
            let (Frozen { commit, worktree, holds_repositories, .. }, uncommitted_excluded) =
                wanted.commit_in(&repository)?;
            let (objects, folder) = (&repository.objects, repository.layout.relative(&named));
            let found = Found {
                objects,
                repository: Some(&repository),
                commit: &commit,
                worktree: worktree.as_ref(),
                holds_repositories,
                tags: &[],
            };
            let snapshot = snapshot::store(snapshots, &found, wanted.limits, custody)?;
            let branch = wanted.branch_in(&repository);
            let origin = Origin { branch, ..Origin::new(utf8(&named)?, utf8(folder)?, uncommitted_excluded) };
            let base = wanted.since.base_in(&repository, &commit, worktree.as_ref())?;
            let (search_path, holder) = (repository.search_path.clone(), Holder::Repository(repository.into()));
            let change = base.and_then(|base| {
                Comparable::of(holder, base, &commit, worktree.as_ref(), &snapshot.tree, wanted.limits)
            });
            Ok(Pinned { commit, snapshot, worktree, origin, search_path, change })
        }
        Location::Url(_) if wanted.worktree => Err(freeze::no_working_tree()),
        Location::Url(url) => {
            let search_path = access.search_path(&[]);
            let (commit, objects) =
                remote::fetch(&Git::find(&search_path)?, &url, revision, wanted.limits, access, custody)?;
            let found = Found {
                objects: &objects,
                repository: None,
                commit: &commit,
                worktree: None,
                holds_repositories: false,
                tags: &[],
            };
            let snapshot = snapshot::store(snapshots, &found, wanted.limits, custody)?;
            let origin = Origin::new(url.into(), ".".to_owned(), false);
            let change = Err(NoBase("only one commit is fetched from a URL".to_owned()));
            Ok(Pinned { commit, snapshot, worktree: None, origin, search_path, change })
        }
    }
}

/// Whether the working tree that a plan was made from now has uncommitted work that it lacks.
/// None if it cannot be read.
pub fn leaves_work_out(plan: &Plan, origin: &Origin, access: &Access, custody: &Custody) -> Option<bool> {
    let Location::Folder(folder) = access.locate(&origin.source).ok()? else { return None };
    let repository = Repository::containing(&folder, access, custody.temporary_folder().ok()?).ok()?;
    if plan.worktree.is_some() {
        // With CRLF on disk, the same files can be twice as large as in the plan.
        let no_larger = SourceLimits { files: plan.snapshot.files, bytes: 2 * plan.snapshot.bytes };
        return Some(
            !freeze::working_tree(&repository, no_larger).is_ok_and(|now| now.tree.as_ref() == Some(&plan.tree)),
        );
    }
    wanted::commit_and_edits(&repository, "HEAD").ok().map(|(_, dirty)| dirty)
}
