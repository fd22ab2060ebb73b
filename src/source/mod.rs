//! From a path or URL to a checked tree of files in the private store.
//!
//! Git only ever reads objects and refs here. It is never given a reason to run a hook, a filter
//! or a helper, and whatever it hands over is hashed again before it is believed.

mod access;
mod checkout;
mod confine;
mod git;
mod layout;
mod listing;
mod local;
mod objects;
mod remote;
mod snapshot;
mod unpack;

use std::path::Path;

#[cfg(any(fuzzing, test))]
pub use self::listing::parse as parse_tree;
pub use self::{
    access::{Access, Location},
    git::Git,
    snapshot::{Snapshot, Snapshots},
};
use self::{local::Repository, objects::ObjectDatabase};
use crate::{
    model::{
        error::{AtPath, Error, Result},
        ids::CommitId,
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
    pub origin: Origin,
    /// Leaves out the repository's own folders.
    pub search_path: SearchPath,
}

pub struct Wanted<'a> {
    pub source: &'a str,
    pub revision: Option<&'a str>,
    pub limits: SourceLimits,
}

pub fn pin(wanted: &Wanted<'_>, access: &Access, snapshots: &Snapshots, owner: &Owner) -> Result<Pinned> {
    let revision = wanted.revision.unwrap_or("HEAD");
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
    let store = |objects: &ObjectDatabase, commit: &CommitId| snapshots.store(objects, commit, wanted.limits, owner);
    match access.locate(wanted.source)? {
        Location::Folder(folder) => {
            let repository = Repository::containing(&folder, access, owner.temporary_folder()?)?;
            let (commit, uncommitted_excluded) = repository.read(revision)?;
            Ok(Pinned {
                snapshot: store(&repository.objects, &commit)?,
                commit,
                origin: Origin {
                    source: utf8(&folder)?,
                    folder: utf8(repository.layout.relative(&folder))?,
                    uncommitted_excluded,
                },
                search_path: repository.search_path,
            })
        }
        Location::Url(url) => {
            let search_path = access.search_path(&[]);
            let (commit, objects) =
                remote::fetch(&Git::find(&search_path)?, &url, revision, wanted.limits, access, owner)?;
            let origin = Origin { source: url.into(), folder: ".".to_owned(), uncommitted_excluded: false };
            Ok(Pinned { snapshot: store(&objects, &commit)?, commit, origin, search_path })
        }
    }
}

/// A revision of the repository that the working folder is in.
pub fn resolve_here(revision: &str) -> Result<CommitId> {
    let access = Access::Operator;
    let scratch = tempfile::tempdir().at(&std::env::temp_dir())?;
    Repository::containing(&access.resolve(Path::new("."))?, &access, scratch)?.resolve(revision)
}

/// Whether the working tree that a plan was made from has uncommitted changes now. None if it cannot be read.
pub fn leaves_work_out(origin: &Origin, access: &Access, owner: &Owner) -> Option<bool> {
    let Location::Folder(folder) = access.locate(&origin.source).ok()? else { return None };
    let repository = Repository::containing(&folder, access, owner.temporary_folder().ok()?).ok()?;
    repository.read("HEAD").ok().map(|(_, dirty)| dirty)
}

/// A plan is JSON, which can only carry UTF-8.
pub fn utf8(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::invalid(format!("the path {} is not UTF-8", path.display()), "Rename it, or use a folder above it.")
    })
}
