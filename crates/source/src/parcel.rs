//! One commit, with its base and submodules, on its way from a caller's account to the service, which cannot read that account's files.
//!
//! The service believes nothing in it. Git checks the pack as it would a stranger's, and every object
//! is hashed again as it is read.

use std::{
    fs::{self, File},
    path::{Component, Path},
    time::Duration,
};

use countersign_format::{
    error::{AtPath, Error, Result},
    ids::{CommitId, ObjectId},
    plan::SourceLimits,
    run::Origin,
};
use countersign_git::{
    Reach,
    hash::HashKind,
    objects::ObjectDatabase,
    program::{self as git, Git},
    repository::Repository,
    unusable,
};
use countersign_host::{custody::Custody, files::utf8, programs::Running};
use countersign_store::shelf::Shelf;

use crate::{
    Comparable, Depot, Found, NoBase, Pinned, Wanted,
    access::{Access, Label, Parcel},
    change::Holder,
    freeze::Frozen,
    packing::Contents,
    version,
};

pub(crate) const PATIENCE: Duration = Duration::from_secs(300);
const MAX_PATH_BYTES: usize = 4096;

impl std::fmt::Debug for Parcel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a parcel of {}", self.label.commit)
    }
}

impl Parcel {
    /// The sender's half. `named` is a canonical folder that `access` permits. What is in `held` commits is left out.
    pub fn wrap(named: &Path, wanted: &Wanted<'_>, access: &Access, held: &[CommitId], max_bytes: u64) -> Result<Self> {
        let repository = Repository::containing(named, access, tempfile::tempdir().at(&std::env::temp_dir())?)?;
        let (Frozen { commit, worktree, .. }, uncommitted_excluded) = wanted.commit_in(&repository)?;
        let folder = utf8(repository.layout.relative(named))?;
        let (base, not_compared) = match wanted.since.base_in(&repository, &commit, worktree.as_ref())? {
            Ok(base) => (Some(base), None),
            Err(NoBase(why)) => (None, Some(why)),
        };
        let head = worktree.as_ref().map_or(Some(&commit), |work| work.parent.as_ref());
        let mut contents = Contents::beside(&repository, held, head.into_iter().chain(&base), wanted.limits)?;
        let mut submodules = Vec::new();
        for needed in base.iter().chain([&commit]) {
            submodules.extend(contents.add(needed)?);
        }
        // No repository keeps a snapshot, so the next one could not rest on it. It can on the commit below.
        head.iter().for_each(|head| contents.add_if_possible(head));
        let pack = contents.pack(max_bytes)?;
        let tagged = |commit: &CommitId| Some((commit.clone(), version::describe(&repository, commit)?));
        let tags = base.iter().chain(head).filter_map(tagged).collect();
        let branch = wanted.branch_in(&repository);
        let origin = Origin { branch, not_compared, ..Origin::new(utf8(named)?, folder, uncommitted_excluded) };
        Ok(Self { label: Label { commit, worktree, base, submodules, tags, origin }, pack })
    }

    /// The service's half.
    pub(super) fn pin(
        &self,
        wanted: &Wanted<'_>,
        access: &Access,
        store: &Shelf,
        custody: &Custody,
    ) -> Result<Pinned<'static>> {
        let Label { commit, worktree, base, submodules, tags, origin } = &self.label;
        let folder = Path::new(&origin.folder);
        let descends = folder.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !descends || origin.folder.len().max(origin.source.len()) > MAX_PATH_BYTES {
            return Err(refused("it names a folder outside its commit, or a path that is too long"));
        }
        let (search_path, depot) = (access.search_path(&[]), access.served().and_then(|it| it.depot.as_ref()));
        let objects = self.unwrap(&Git::find(&search_path)?, wanted.limits, depot, custody)?;
        if let Some(claimed) = worktree {
            let record = objects.reader()?.read(&commit.object(), "commit")?;
            let header = record.split(|&byte| byte == b'\n').take_while(|line| !line.is_empty());
            let parents = header.filter_map(|line| line.strip_prefix(b"parent "));
            if !parents.eq(claimed.parent.iter().map(|parent| parent.as_ref().as_bytes())) {
                return Err(refused("its snapshot does not rest on the commit that it names"));
            }
        }
        let (repository, holds_repositories) = (None, !submodules.is_empty());
        let found =
            Found { objects: &objects, repository, commit, worktree: worktree.as_ref(), holds_repositories, tags };
        let snapshot = crate::snapshot::store(store, &found, wanted.limits, custody)?;
        let unsent = || NoBase(format!("{:.200}", origin.not_compared.as_deref().unwrap_or("none was sent")));
        let change = base.clone().ok_or_else(unsent).and_then(|base| {
            let holder = Holder::Parcel(objects, self.label.clone().into());
            Comparable::of(holder, base, commit, worktree.as_ref(), &snapshot.tree, wanted.limits)
        });
        let (commit, worktree, origin) = (commit.clone(), worktree.clone(), origin.clone());
        Ok(Pinned { commit, snapshot, worktree, origin, search_path, change })
    }

    /// `--strict` also demands every object that the commit names. So knowing the id of a tree that
    /// someone else has stored is not enough to plan it.
    fn unwrap(
        &self,
        git: &Git,
        limits: SourceLimits,
        depot: Option<&Depot>,
        custody: &Custody,
    ) -> Result<ObjectDatabase> {
        let commit = &self.label.commit;
        let objects = ObjectDatabase::empty(git, HashKind::of(&commit.object()), custody.temporary_folder()?)?;
        let (folder, received) = (objects.folder(), objects.folder().join("received"));
        let Label { worktree, base, submodules, .. } = &self.label;
        let head = worktree.as_ref().map_or(Some(commit), |work| work.parent.as_ref());
        let mut lasting: Vec<&CommitId> = head.into_iter().chain(base).chain(submodules).collect();
        lasting.dedup();
        let shallow: String = lasting.iter().chain([&commit]).map(|id| format!("{id}\n")).collect();
        depot.iter().try_for_each(|depot| depot.lend_to(&objects, commit))?;
        fs::write(folder.join("shallow"), shallow).at(folder)?;
        fs::write(&received, &self.pack).at(&received)?;
        let mut index = objects.command();
        git::bound_memory(&mut index, limits.bytes).args(["index-pack", "--stdin", "--strict", "--fix-thin"]);
        index.stdin(File::open(&received).at(&received)?);
        let (_, ended) = Running::start(&mut index, PATIENCE).and_then(Running::finish).map_err(git::not_started)?;
        if !ended.status.success() {
            // What it holds may be the cause.
            depot.iter().for_each(|depot| depot.clear());
            return Err(refused(&format!("{:.300}", ended.stderr)));
        }
        if let Some(depot) = depot {
            let ids: Vec<ObjectId> = lasting.iter().map(|commit| commit.object()).collect();
            let mut is_here = objects.has(&ids.iter().collect::<Vec<_>>())?.into_iter();
            lasting.retain(|_| is_here.next() == Some(true));
            let _ = depot.keep(&objects, &lasting);
        }
        Ok(objects)
    }
}

fn refused(why: &str) -> Error {
    unusable(format!("the commit that was sent is refused: {why}"), "Check the repository with `git fsck`.")
}
