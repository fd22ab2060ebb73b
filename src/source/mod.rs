//! From a path or URL to a checked tree of files in the private store.
//!
//! Git only ever reads objects and refs here. It is never given a reason to run a hook, a filter
//! or a helper, and whatever it hands over is hashed again before it is believed.

mod access;
mod attributes;
mod batch;
mod checkout;
mod clone;
mod committed;
mod confine;
mod freeze;
mod git;
mod git_folder;
mod guard;
mod hash;
mod history;
mod ignoring;
mod index;
mod inventory;
mod layout;
mod lfs;
mod lineage;
mod listing;
mod local;
mod loose;
mod missing;
mod objects;
mod parcel;
mod patch;
mod published;
mod push;
mod reading;
mod remote;
mod settings;
mod snapshot;
mod staging;
mod submodules;
mod tree;
mod unpack;
mod version;
mod working_files;

use std::path::Path;

#[cfg(any(fuzzing, test))]
pub use self::listing::parse as parse_tree;
pub use self::{
    access::{Access, Location, Served},
    committed::Committed,
    git::Git,
    guard::Guard,
    history::History,
    index::refresh_index,
    inventory::Change,
    listing::Kind as EntryKind,
    parcel::{Label, Parcel},
    published::Published,
    push::Push,
    reading::Reading,
    snapshot::{Snapshot, Snapshots},
    tree::{State, Tree, TreeEntry},
};
use self::{freeze::Frozen, local::Repository, objects::ObjectDatabase};
use crate::{
    model::{
        error::{Code, Error, Result},
        ids::CommitId,
        plan::{Plan, Worktree},
        run::Origin,
    },
    owner::Owner,
    profiles::SourceLimits,
    programs::SearchPath,
};

const MAX_REVISION_BYTES: usize = 256;

/// One commit, with its tree stored.
pub struct Pinned {
    pub commit: CommitId,
    pub snapshot: Snapshot,
    pub worktree: Option<Worktree>,
    pub origin: Origin,
    /// Leaves out the repository's own folders.
    pub search_path: SearchPath,
}

pub struct Wanted<'a> {
    pub source: &'a str,
    /// None is HEAD; but for the operator it is the working tree, if that has been edited.
    pub revision: Option<&'a str>,
    pub worktree: bool,
    pub limits: SourceLimits,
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
}

impl Wanted<'_> {
    fn checked_revision(&self) -> Result<&str> {
        let revision = self.revision.unwrap_or("HEAD");
        check_revision(revision)?;
        if self.worktree && self.revision.is_some() {
            return Err(Error::invalid(
                "a plan is of a revision or of the working tree, not both",
                "Leave out one of them.",
            ));
        }
        Ok(revision)
    }
}

pub fn pin(wanted: &Wanted<'_>, access: &Access, snapshots: &Snapshots, owner: &Owner) -> Result<Pinned> {
    if let Some(parcel) = access.parcel() {
        return parcel.pin(wanted, access, snapshots, owner);
    }
    let revision = wanted.checked_revision()?;
    match access.locate(wanted.source)? {
        Location::Folder(named) => {
            let repository = Repository::containing(&named, access, owner.temporary_folder()?)?;
            let (Frozen { commit, worktree, holds_repositories, .. }, uncommitted_excluded) =
                repository.commit_for(wanted)?;
            let (objects, folder) = (&repository.objects, repository.layout.relative(&named));
            let found = Found {
                objects,
                repository: Some(&repository),
                commit: &commit,
                worktree: worktree.as_ref(),
                holds_repositories,
            };
            let snapshot = snapshots.store(&found, wanted, owner)?;
            let origin = Origin::new(utf8(&named)?, utf8(folder)?, uncommitted_excluded);
            Ok(Pinned { commit, snapshot, worktree, origin, search_path: repository.search_path })
        }
        Location::Url(_) if wanted.worktree => Err(freeze::no_working_tree()),
        Location::Url(url) => {
            let search_path = access.search_path(&[]);
            let (commit, objects) =
                remote::fetch(&Git::find(&search_path)?, &url, revision, wanted.limits, access, owner)?;
            let found = Found {
                objects: &objects,
                repository: None,
                commit: &commit,
                worktree: None,
                holds_repositories: false,
            };
            let snapshot = snapshots.store(&found, wanted, owner)?;
            let origin = Origin::new(url.into(), ".".to_owned(), false);
            Ok(Pinned { commit, snapshot, worktree: None, origin, search_path })
        }
    }
}

fn check_revision(revision: &str) -> Result<()> {
    if revision.is_empty()
        || revision.starts_with('-')
        || revision.len() > MAX_REVISION_BYTES
        || revision.contains(char::is_control)
    {
        return Err(Error::invalid(
            format!("\"{revision:.80}\" cannot be a revision"),
            format!("Give a commit id, a branch or a tag, of at most {MAX_REVISION_BYTES} bytes."),
        ));
    }
    Ok(())
}

fn ambiguous(revision: &str) -> Error {
    Error::new(
        Code::UnknownRevision,
        format!("\"{revision}\" names more than one ref"),
        "Give its full name, which begins with refs/heads/, refs/remotes/ or refs/tags/.",
    )
}

/// Whether the working tree that a plan was made from now has uncommitted work that it lacks.
/// None if it cannot be read.
pub fn leaves_work_out(plan: &Plan, origin: &Origin, access: &Access, owner: &Owner) -> Option<bool> {
    let Location::Folder(folder) = access.locate(&origin.source).ok()? else { return None };
    let repository = Repository::containing(&folder, access, owner.temporary_folder().ok()?).ok()?;
    if plan.worktree.is_some() {
        // With CRLF on disk, the same files can be twice as large as in the plan.
        let no_larger = SourceLimits { files: plan.snapshot.files, bytes: 2 * plan.snapshot.bytes };
        return Some(
            !freeze::working_tree(&repository, no_larger).is_ok_and(|now| now.tree.as_ref() == Some(&plan.tree)),
        );
    }
    repository.read("HEAD").ok().map(|(_, dirty)| dirty)
}

/// A plan is JSON, which can only carry UTF-8.
pub fn utf8(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::invalid(format!("the path {} is not UTF-8", path.display()), "Rename it, or use a folder above it.")
    })
}
