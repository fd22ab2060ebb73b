//! All that a check can write to, with a fresh view of the source in it. It lasts for that one check.

use std::{
    ffi::CStr,
    fs::{self, DirBuilder, File},
    io::{self, Read},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::{DirBuilderExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use nix::{
    dir::Dir,
    fcntl::{AtFlags, OFlag, openat, readlinkat},
    mount::{MsFlags, mount},
    sched::CloneFlags,
    sys::stat::{Mode, SFlag, fstatat, mkdirat, umask},
    unistd::{chdir, symlinkat},
};

use super::{
    identity::Identity,
    protocol::{During, Fault, Order, Stage},
    root, sys,
};
use crate::{
    executor::job::Source,
    files,
    model::{
        plan::{HOME_FOLDER, Limits, Protection},
        units::MIB,
    },
    owner::Owner,
};

/// A copy behaves like any folder. An overlay starts at once, but renaming one of the source's
/// own folders in it gives EXDEV, and on Linux 6.1 removing and remaking one gives EIO.
const COPY_UP_TO_FILES: u64 = 1000;
const COPY_UP_TO_BYTES: u64 = 16 * MIB;
const PAGE_BYTES: u64 = 4096;
const FOLDER: OFlag = OFlag::O_DIRECTORY.union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);

pub struct SourceHandle {
    folder: File,
    /// A mount of it whose files belong to the check, when it is to be overlaid.
    lower: Option<OwnedFd>,
}

/// In place of the tmpfs, when there is no mount namespace.
pub struct HostScratch(PathBuf);

fn is_large(source: &Source) -> bool {
    source.files > COPY_UP_TO_FILES || source.bytes > COPY_UP_TO_BYTES
}

/// In the helper, as root: the source as a mount in which root's files are the check's.
/// None where the file system cannot do that, and the source is then copied.
pub fn shifted_source(order: &Order) -> Option<OwnedFd> {
    let wanted = order.identity.borrowed && order.job.isolation.has(Protection::Namespaces);
    let source = order.job.source.as_ref().filter(|source| wanted && is_large(source))?;
    // A user namespace can only be made by a process, which lives until `_release` is dropped.
    let (mut waiting, _release) = io::pipe().ok()?;
    let Some(holder) = sys::fork(CloneFlags::CLONE_NEWUSER).ok()? else {
        drop(_release);
        sys::run_and_exit(|| _ = waiting.read(&mut [0]));
    };
    order.identity.map_as(holder, 0).ok()?;
    let (namespace, mount) = (File::open(format!("/proc/{holder}/ns/user")).ok()?, root::clone(&source.root).ok()?);
    sys::set_mount_attributes(&mount, libc::MOUNT_ATTR_RDONLY, false, Some(namespace.as_fd())).ok().map(|()| mount)
}

impl SourceHandle {
    pub fn open(source: &Source, shifted: Option<OwnedFd>, identity: Identity) -> Result<Self, Fault> {
        let own = || (!identity.borrowed && is_large(source)).then(|| root::clone(&source.root).ok()).flatten();
        Ok(Self {
            folder: File::open(&source.root).during(Stage::Source, "opening the source")?,
            lower: shifted.or_else(own),
        })
    }
}

/// Leaves us in `staging`, with the source in `work`.
pub fn mount_at(staging: &str, limits: &Limits, source: Option<SourceHandle>) -> Result<(), Fault> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("scratch"), staging, Some("tmpfs"), flags, Some("mode=0755,size=100%"))
        .and_then(|()| chdir(staging))
        .during(Stage::Mounts, "tmpfs")?;
    fs::create_dir("work").during(Stage::Mounts, "work")?;
    for shared in ["tmp", "var/tmp", "dev/shm"] {
        fs::create_dir_all(shared)
            .and_then(|()| fs::set_permissions(shared, fs::Permissions::from_mode(0o1777)))
            .during(Stage::Mounts, shared)?;
    }
    if let Some(SourceHandle { folder, lower }) = source
        && lower.is_none_or(|lower| overlay(&lower).is_err())
    {
        File::open("work")
            .and_then(|work| copy(folder.as_fd(), work.as_fd()))
            .during(Stage::Source, "copying the source")?;
    }
    // The source is init's memory, and takes nothing from the check's room.
    let used = nix::sys::statvfs::statvfs(".").during(Stage::Mounts, "measuring the tmpfs")?;
    let bytes = (used.blocks() - used.blocks_free()) * used.block_size() + limits.scratch_bytes;
    let inodes = used.files() - used.files_free() + limits.scratch_bytes / PAGE_BYTES + 256;
    let options = format!("size={bytes},nr_inodes={inodes}");
    mount(None::<&str>, ".", None::<&str>, MsFlags::MS_REMOUNT | flags, Some(options.as_str()))
        .during(Stage::Mounts, "sizing the tmpfs")
}

fn overlay(lower: &OwnedFd) -> io::Result<()> {
    ["lower", "upper", "spare"].into_iter().try_for_each(fs::create_dir)?;
    root::attach(lower, Path::new("lower"))?;
    let options = Some("lowerdir=lower,upperdir=upper,workdir=spare,userxattr");
    Ok(mount(Some("source"), "work", Some("overlay"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, options)?)
}

/// Goes by descriptors, since we may no longer be allowed to walk the path to the store.
fn copy(from: BorrowedFd<'_>, to: BorrowedFd<'_>) -> io::Result<()> {
    let entries: Vec<_> = Dir::openat(from, ".", FOLDER, Mode::empty())?.iter().collect::<nix::Result<_>>()?;
    for name in entries.iter().map(nix::dir::Entry::file_name).filter(|name| !matches!(name.to_bytes(), b"." | b"..")) {
        let stat = fstatat(from, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        let mode = Mode::from_bits_truncate(stat.st_mode & 0o755);
        match SFlag::from_bits_truncate(stat.st_mode & SFlag::S_IFMT.bits()) {
            SFlag::S_IFDIR => {
                mkdirat(to, name, mode)?;
                copy(
                    openat(from, name, FOLDER, Mode::empty())?.as_fd(),
                    openat(to, name, FOLDER, Mode::empty())?.as_fd(),
                )?;
            }
            SFlag::S_IFLNK => symlinkat(readlinkat(from, name)?.as_os_str(), to, name)?,
            _ => copy_file(from, to, name, mode)?,
        }
    }
    Ok(())
}

fn copy_file(from: BorrowedFd<'_>, to: BorrowedFd<'_>, name: &CStr, mode: Mode) -> io::Result<()> {
    let mut original =
        File::from(openat(from, name, OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC, Mode::empty())?);
    let mut copy =
        File::from(openat(to, name, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC, mode)?);
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

impl HostScratch {
    /// Not in the store, which a check that runs as another user could not enter.
    pub fn make(name: &str, identity: Identity, owner: &Owner) -> Result<Self, Fault> {
        let place = std::env::temp_dir().canonicalize().during(Stage::Source, "finding the temporary folder")?;
        owner.note_place(&place).during(Stage::Source, "noting the scratch folder")?;
        let folder = place.join(name);
        DirBuilder::new().mode(0o700).create(&folder).during(Stage::Source, folder.display())?;
        let scratch = Self(folder);
        File::open(&scratch.0)
            .and_then(|folder| Ok(identity.give(&folder)?))
            .during(Stage::Source, scratch.0.display())?;
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for HostScratch {
    fn drop(&mut self) {
        let _ = files::remove_tree(&self.0);
    }
}

/// In init, when there is no mount namespace.
pub fn fill_on_host(order: &Order, base: &Path) -> Result<(), Fault> {
    let source = order
        .job
        .source
        .as_ref()
        .map(|source| File::open(&source.root))
        .transpose()
        .during(Stage::Source, "opening the source")?;
    order.identity.assume(false)?;
    umask(Mode::from_bits_truncate(0o022));
    let fill = || {
        ["work", "tmp", HOME_FOLDER.trim_start_matches('/')]
            .into_iter()
            .try_for_each(|name| fs::create_dir_all(base.join(name)))?;
        source.map_or(Ok(()), |source| copy(source.as_fd(), File::open(base.join("work"))?.as_fd()))
    };
    fill().during(Stage::Source, "copying the source")
}
