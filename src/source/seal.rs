//! Two ways to tell that a stored tree is unchanged: by its content, and quickly by its inodes.

use std::{
    ffi::{CStr, CString},
    fs, io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use nix::{
    dir::Dir,
    fcntl::{AtFlags, OFlag},
    sys::stat::{FileStat, Mode, SFlag, fstat, fstatat},
};

use super::listing::Kind;
use crate::{files, model::ids::Blake3};

const MAX_WALKERS: usize = 4;
/// Below this a thread costs more than it saves.
const FILES_FOR_A_WALKER: u64 = 1000;

/// The BLAKE3 hash of a tree, as docs/formats.md defines it.
#[derive(Default)]
pub struct Content(Vec<(Vec<u8>, u8, blake3::Hash)>);

impl Content {
    pub fn add(&mut self, path: &Path, kind: Kind, hash: blake3::Hash) {
        let letter = match kind {
            Kind::Folder | Kind::Submodule => b'd',
            Kind::File => b'f',
            Kind::Executable => b'x',
            Kind::Link => b'l',
        };
        self.0.push((path.as_os_str().as_bytes().to_vec(), letter, hash));
    }

    pub fn finish(mut self) -> Blake3 {
        self.0.sort_by(|left, right| left.0.cmp(&right.0));
        let mut hasher = blake3::Hasher::new();
        for (path, letter, hash) in &self.0 {
            hasher.update(&[*letter]).update(path).update(b"\0").update(hash.as_bytes());
        }
        hasher.finalize().into()
    }

    /// Reads every byte under `root`.
    pub fn of(root: &Path) -> io::Result<Blake3> {
        let (mut content, mut unread) = (Self::default(), vec![PathBuf::new()]);
        while let Some(folder) = unread.pop() {
            for entry in fs::read_dir(root.join(&folder))? {
                let entry = entry?;
                let (path, about) = (folder.join(entry.file_name()), entry.metadata()?);
                if about.is_dir() {
                    content.add(&path, Kind::Folder, blake3::hash(b""));
                    unread.push(path);
                } else if about.is_symlink() {
                    content.add(&path, Kind::Link, blake3::hash(fs::read_link(entry.path())?.as_os_str().as_bytes()));
                } else {
                    let kind = if about.permissions().mode() & 0o100 == 0 { Kind::File } else { Kind::Executable };
                    content.add(
                        &path,
                        kind,
                        blake3::Hasher::new().update_reader(files::open_regular(&entry.path())?)?.finalize(),
                    );
                }
            }
        }
        Ok(content.finish())
    }
}

/// A hash of every inode's number, size, mode and change time. No program can write to a file,
/// or add to a folder, without the kernel moving that time.
pub fn inodes(root: &Path, files: u64) -> io::Result<Blake3> {
    let walkers = match usize::try_from(files / FILES_FOR_A_WALKER) {
        Ok(0 | 1) => 1,
        wanted => thread::available_parallelism()?.get().min(wanted.unwrap_or(MAX_WALKERS)).min(MAX_WALKERS),
    };
    let top = Dir::open(root, OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?;
    let mut hasher = blake3::Hasher::new();
    hasher.update(&facts(&fstat(&top)?));
    let top = std::os::fd::AsFd::as_fd(&top);
    let mut level = vec![c".".to_owned()];
    while !level.is_empty() {
        let next = AtomicUsize::new(0);
        let walk = || -> io::Result<Vec<Listed>> {
            let turns = std::iter::from_fn(|| level.get(next.fetch_add(1, Ordering::Relaxed)));
            turns.map(|folder| Listed::read(top, folder)).collect()
        };
        let mut listed = thread::scope(|scope| -> io::Result<Vec<Listed>> {
            let others: Vec<_> = (1..walkers.min(level.len())).map(|_| scope.spawn(walk)).collect();
            let mut listed = walk()?;
            for other in others {
                listed.extend(other.join().map_err(|_| io::Error::other("a walker failed"))??);
            }
            Ok(listed)
        })?;
        listed.sort_by_key(|folder| *folder.hash.as_bytes());
        listed.iter().for_each(|folder| _ = hasher.update(folder.hash.as_bytes()));
        level = listed.into_iter().flat_map(|folder| folder.folders).collect();
    }
    Ok(hasher.finalize().into())
}

struct Listed {
    hash: blake3::Hash,
    folders: Vec<CString>,
}

impl Listed {
    fn read(top: std::os::fd::BorrowedFd<'_>, path: &CStr) -> io::Result<Self> {
        let mut folder =
            Dir::openat(top, path, OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?;
        let entries: Vec<_> = folder.iter().collect::<nix::Result<_>>()?;
        let (mut all, mut folders) = (path.to_bytes_with_nul().to_vec(), Vec::new());
        for name in
            entries.iter().map(nix::dir::Entry::file_name).filter(|name| !matches!(name.to_bytes(), b"." | b".."))
        {
            let stat = fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
            all.extend(name.to_bytes_with_nul());
            all.extend(facts(&stat));
            if stat.st_mode & SFlag::S_IFMT.bits() == SFlag::S_IFDIR.bits() {
                folders.push(CString::new([path.to_bytes(), b"/", name.to_bytes()].concat())?);
            }
        }
        Ok(Self { hash: blake3::hash(&all), folders })
    }
}

fn facts(stat: &FileStat) -> [u8; 40] {
    let facts = [stat.st_ino.cast_signed(), stat.st_size, stat.st_mode.into(), stat.st_ctime, stat.st_ctime_nsec];
    let mut bytes = [0; 40];
    bytes.copy_from_slice(facts.map(i64::to_le_bytes).as_flattened());
    bytes
}
