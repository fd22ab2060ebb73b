//! Writes a tree's files ourselves, so that no attribute, filter or umask has a say in them.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::Write,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
    thread,
    time::{Duration, SystemTime},
};

use super::{
    access::unusable,
    inventory,
    listing::{Entry, Kind, too_large},
    objects::{ObjectDatabase, ObjectReader},
};
use crate::{
    model::{
        error::{AtPath, Error, Result},
        ids::ObjectId,
        plan::{SnapshotSummary, Unsupported},
        units,
    },
    profiles::SourceLimits,
    shelf::{Content, Mark},
};

/// 2020-01-01. One date for all files makes a run repeatable; zip refuses dates before 1980.
pub const FILE_DATE: Duration = Duration::from_secs(1_577_836_800);
const MAX_LINK_BYTES: u64 = 4095;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const BLOBS_FOR_A_WORKER: usize = 200;
const MAX_WORKERS: usize = 8;

struct Written<'a> {
    entry: &'a Entry,
    hash: blake3::Hash,
    is_lfs_pointer: bool,
}

impl From<Kind> for Mark {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Folder | Kind::Submodule => Self::Folder,
            Kind::File => Self::File,
            Kind::Executable => Self::Executable,
            Kind::Link => Self::Link,
        }
    }
}

/// Fills `root`, which must not exist. `finish` may add to it. Also names what the commit only points to.
pub fn unpack(
    objects: &ObjectDatabase,
    entries: &[Entry],
    limits: SourceLimits,
    root: &Path,
    finish: impl FnOnce(&mut Content) -> Result<()>,
) -> Result<(SnapshotSummary, Vec<Unsupported>)> {
    let (blobs, folders): (Vec<&Entry>, Vec<&Entry>) = entries.iter().partition(|entry| entry.kind.is_blob());
    let sizes = objects.sizes(&blobs.iter().map(|blob| &blob.id).collect::<Vec<_>>())?;
    let bytes = sizes.iter().fold(0, |sum: u64, size| sum.saturating_add(*size));
    if bytes > limits.bytes {
        return Err(too_large(&format!("more than {} of files", units::bytes(limits.bytes))));
    }
    // All folders exist before any link does, and nothing is ever replaced: no write can pass through a link.
    for folder in [root.to_owned()].into_iter().chain(folders.iter().map(|folder| root.join(&folder.path))) {
        fs::create_dir(&folder)
            .and_then(|()| fs::set_permissions(&folder, Permissions::from_mode(0o755)))
            .at(&folder)?;
    }
    let written = write_blobs(objects, &blobs.iter().copied().zip(sizes).collect::<Vec<_>>(), root)?;

    let mut content = Content::default();
    folders.iter().for_each(|folder| content.add(&folder.path, Kind::Folder, blake3::hash(b"")));
    written.iter().for_each(|file| content.add(&file.entry.path, file.entry.kind, file.hash));
    finish(&mut content)?;
    inventory::write(root, written.iter().map(|file| (file.entry, file.hash)))?;
    let submodules = folders.iter().copied().filter(|folder| folder.kind == Kind::Submodule);
    let pointers = written.iter().filter(|file| file.is_lfs_pointer).map(|file| file.entry);
    let gaps = [
        gap(
            "submodules",
            "these folders are empty, as their commits are not at hand (try `git submodule update --init --recursive`)",
            submodules.collect(),
        ),
        gap("git-lfs", "these files are pointers, not their content", pointers.collect()),
    ];
    Ok((
        SnapshotSummary { blake3: content.finish(), files: blobs.len() as u64, bytes },
        gaps.into_iter().flatten().collect(),
    ))
}

fn write_blobs<'a>(objects: &ObjectDatabase, blobs: &[(&'a Entry, u64)], root: &Path) -> Result<Vec<Written<'a>>> {
    let workers = thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
    let write_share = |share: &[(&'a Entry, u64)]| -> Result<Vec<Written<'a>>> {
        let ids: Vec<&ObjectId> = share.iter().map(|(entry, _)| &entry.id).collect();
        objects
            .stream(&ids, |reader| share.iter().map(|&(entry, size)| write_blob(reader, entry, size, root)).collect())
    };
    thread::scope(|scope| {
        let shares = blobs.chunks(blobs.len().div_ceil(workers).max(BLOBS_FOR_A_WORKER));
        let workers: Vec<_> = shares.map(|share| scope.spawn(|| write_share(share))).collect();
        let mut written = Vec::new();
        for worker in workers {
            written.extend(worker.join().map_err(|_| Error::storage("writing the source tree failed"))??);
        }
        Ok(written)
    })
}

fn write_blob<'a>(reader: &mut ObjectReader, entry: &'a Entry, size: u64, root: &Path) -> Result<Written<'a>> {
    let path = root.join(&entry.path);
    if entry.kind == Kind::Link {
        return write_link(reader, entry, size, &path);
    }
    let mut file = File::create_new(&path).at(&path)?;
    let (mut hasher, mut start) = (blake3::Hasher::new(), Vec::<u8>::new());
    reader.next_blob(&entry.id, size, |piece| {
        start.extend(piece.iter().take(LFS_POINTER.len() - start.len()));
        hasher.update(piece);
        file.write_all(piece).at(&path)
    })?;
    file.set_permissions(Permissions::from_mode(if entry.kind == Kind::Executable { 0o755 } else { 0o644 }))
        .at(&path)?;
    file.set_modified(SystemTime::UNIX_EPOCH + FILE_DATE).at(&path)?;
    Ok(Written { entry, hash: hasher.finalize(), is_lfs_pointer: start == LFS_POINTER })
}

fn write_link<'a>(reader: &mut ObjectReader, entry: &'a Entry, size: u64, path: &Path) -> Result<Written<'a>> {
    let mut target = Vec::new();
    if size <= MAX_LINK_BYTES {
        reader.next_blob(&entry.id, size, |piece| target.write_all(piece).at(path))?;
    }
    if target.is_empty() || target.contains(&0) {
        return Err(unusable(
            format!("the link {} has a target that no file system can hold", entry.path.display()),
            "Remove it, and commit again.",
        ));
    }
    std::os::unix::fs::symlink(OsStr::from_bytes(&target), path).at(path)?;
    Ok(Written { entry, hash: blake3::hash(&target), is_lfs_pointer: false })
}

fn gap(stage: &str, meaning: &str, mut entries: Vec<&Entry>) -> Option<Unsupported> {
    const NAMED: usize = 20;
    entries.sort_by_key(|entry| &entry.path);
    let mut names: Vec<String> =
        entries.iter().take(NAMED).map(|entry| entry.path.to_string_lossy().into_owned()).collect();
    names.extend((entries.len() > NAMED).then(|| format!("and {} more", entries.len() - NAMED)));
    (!names.is_empty())
        .then(|| Unsupported { stage: stage.to_owned(), reason: format!("{meaning}: {}", names.join(", ")) })
}
