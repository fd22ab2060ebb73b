//! The git pack of a parcel: the objects of some commits, but for those that the service holds.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use countersign_format::{
    error::{AtPath, Code, Error, Result},
    ids::{CommitId, ObjectId},
    plan::SourceLimits,
    units,
};
use countersign_git::{
    listing::{Kind, Listing, Member},
    program as git,
    repository::Repository,
};
use countersign_host::programs::Running;

use crate::{parcel::PATIENCE, submodules};

/// Each is listed whole, and the nearest few have all that a change leaves as it was.
const MAX_COMPARED: usize = 2;
/// Looking for deltas among more would take longer than sending them.
const MAX_SEARCHED: usize = 2000;
/// Git reads a line of its list into a buffer of about PATH_MAX, which on macOS is 1,024.
const MAX_NAME_BYTES: usize = 900;

pub struct Contents<'a> {
    repository: &'a Repository<'a>,
    limits: SourceLimits,
    /// Those that the service holds, and those that are in the list.
    covered: HashSet<ObjectId>,
    /// The held commits, against whose objects ours may be sent as deltas.
    bases: Vec<ObjectId>,
    /// For `git pack-objects`: an id and a path on each line.
    list: Vec<u8>,
    count: usize,
    added: HashSet<CommitId>,
}

impl<'a> Contents<'a> {
    /// `held` has the latest first. Those of `nearest` that are among them are the best to compare with.
    pub fn beside<'c>(
        repository: &'a Repository<'a>,
        held: &'c [CommitId],
        nearest: impl Iterator<Item = &'c CommitId>,
        limits: SourceLimits,
    ) -> Result<Self> {
        let (covered, bases, list, count, added) = Default::default();
        let mut contents = Self { repository, limits, covered, bases, list, count, added };
        let mut candidates: Vec<ObjectId> = nearest.filter(|it| held.contains(it)).map(CommitId::object).collect();
        if !held.is_empty() && candidates.len() < MAX_COMPARED {
            let others: Vec<ObjectId> = held.iter().map(CommitId::object).collect();
            let is_here = repository.objects.has(&others.iter().collect::<Vec<_>>())?;
            candidates
                .extend(others.into_iter().zip(is_here).filter_map(|(commit, is_here)| is_here.then_some(commit)));
        }
        candidates.dedup();
        for commit in candidates.iter().take(MAX_COMPARED) {
            let Ok((listing, members)) = contents.list(commit) else { continue };
            for member in members.iter().filter(|member| held.iter().any(|it| it.object() == member.commit)) {
                contents.covered.extend(member.objects(&listing.entries[member.entries.clone()]));
                contents.bases.push(member.commit.clone());
            }
        }
        Ok(contents)
    }

    /// Gives the commits of its submodules that are at hand, unless it was added before.
    pub fn add(&mut self, commit: &CommitId) -> Result<Vec<CommitId>> {
        if !self.added.insert(commit.clone()) {
            return Ok(Vec::new());
        }
        let (listing, members) = self.list(&commit.object())?;
        self.add_members(&listing, &members);
        members[1..].iter().map(|member| member.commit.as_ref().parse()).collect()
    }

    /// Without its submodules, and only if it is within the limits.
    pub fn add_if_possible(&mut self, commit: &CommitId) {
        if !self.covered.contains(&commit.object())
            && let Ok((listing, members)) = self.list(&commit.object())
        {
            self.add_members(&listing, &members[..1]);
        }
    }

    pub fn pack(self, max_bytes: u64) -> Result<Vec<u8>> {
        let objects = &self.repository.objects;
        let (file, bases) = (objects.folder().join("to-pack"), self.bases.iter().map(|commit| format!("-{commit}\n")));
        let list = fs::write(&file, [bases.collect::<String>().into_bytes(), self.list].concat())
            .and_then(|()| File::open(&file));
        let window = if self.bases.is_empty() || self.count > MAX_SEARCHED { "--window=0" } else { "--window=10" };
        let mut command = objects.command();
        command.args(["pack-objects", "--stdout", "-q", window, "--compression=1"]).stdin(list.at(&file)?);
        let (mut packer, mut pack) = (Running::start(&mut command, PATIENCE).map_err(git::not_started)?, Vec::new());
        packer
            .stdout()
            .map(|out| out.take(max_bytes + 1).read_to_end(&mut pack))
            .transpose()
            .map_err(git::not_started)?;
        if pack.len() as u64 > max_bytes {
            return Err(Error::new(
                Code::SourceTooLarge,
                format!(
                    "the commit packs to more than {}, which is all that the service takes",
                    units::bytes(max_bytes)
                ),
                "The operator can raise `service.max_upload_mib`.",
            ));
        }
        let (_, ended) = packer.finish().map_err(git::not_started)?;
        if ended.status.success() { Ok(pack) } else { Err(git::failure("packing the commit", &ended)) }
    }

    /// The repository itself, and then its submodules that are at hand.
    fn list(&self, commit: &ObjectId) -> Result<(Listing, Vec<Member>)> {
        let mut listing = Listing::empty(self.limits);
        let own = listing.add_commit(&mut self.repository.objects.reader()?, Path::new(""), commit)?;
        let filled = submodules::fill(&mut listing, self.repository)?;
        Ok((listing, [own].into_iter().chain(filled).collect()))
    }

    fn add_members(&mut self, listing: &Listing, members: &[Member]) {
        for member in members {
            let inside = listing.entries[member.entries.clone()].iter().filter(|entry| entry.kind != Kind::Submodule);
            let named = inside.map(|entry| (&entry.id, entry.path.strip_prefix(&member.path).unwrap_or(&entry.path)));
            for (id, path) in [(&member.commit, Path::new("")), (&member.tree, Path::new(""))].into_iter().chain(named)
            {
                if self.covered.insert(id.clone()) {
                    // The path only helps git to find a base for a delta.
                    let name = path.as_os_str().as_bytes();
                    let name = if name.len() > MAX_NAME_BYTES || name.contains(&b'\n') { &[] } else { name };
                    self.list.extend([id.as_ref().as_bytes(), b" ", name, b"\n"].concat());
                    self.count += 1;
                }
            }
        }
    }
}
