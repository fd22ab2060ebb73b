//! File operations that other people's files cannot hang, flood or block.

use std::{
    ffi::{CStr, CString},
    fs::{self, File, Permissions},
    io::{self, Read},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::fs::{OpenOptionsExt, PermissionsExt},
    },
    path::Path,
};

use nix::{
    NixPath,
    dir::{Dir, Entry},
    errno::Errno,
    fcntl::{AT_FDCWD, AtFlags, OFlag, openat, readlinkat, renameat},
    sys::stat::{FchmodatFlags, Mode, SFlag, fchmod, fchmodat, fstatat, mkdirat},
    unistd::{UnlinkatFlags, symlinkat, unlinkat},
};

use crate::model::units;

const FOLDER: OFlag = OFlag::O_DIRECTORY.union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);
const DEEPEST: u32 = 32;
const MAX_DEPTH: usize = 128;

/// What a copy may still take.
pub struct Allowance {
    pub files: u64,
    pub bytes: u64,
}

/// Opens a regular file. A FIFO or a device is refused rather than waited for.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits()).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok(file)
}

pub fn read_bounded(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_regular(path)?;
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than {}", units::bytes(limit)));
    if file.metadata()?.len() > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    if file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Removes a folder, however deep a check made it and whatever permissions it took away. Links are not followed.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    let Some(top) = unlink_or_open(AT_FDCWD, folder)? else { return Ok(()) };
    while empty(top.as_fd(), top.as_fd(), 0)? {}
    gone(unlinkat(AT_FDCWD, folder, UnlinkatFlags::RemoveDir))
}

/// What lies too deep is moved to `top` instead, which bounds the stack and the open descriptors. Says if anything was.
fn empty(top: BorrowedFd<'_>, folder: BorrowedFd<'_>, depth: u32) -> io::Result<bool> {
    let entries: Vec<_> = Dir::openat(folder, ".", FOLDER, Mode::empty())?.iter().collect::<nix::Result<_>>()?;
    let mut moved = false;
    for name in entries.iter().map(Entry::file_name).filter(|name| !matches!(name.to_bytes(), b"." | b"..")) {
        let Some(inner) = unlink_or_open(folder, name)? else { continue };
        if depth < DEEPEST {
            moved |= empty(top, inner.as_fd(), depth + 1)?;
            gone(unlinkat(folder, name, UnlinkatFlags::RemoveDir))?;
        } else {
            renameat(folder, name, top, getrandom::u64().map_err(io::Error::other)?.to_string().as_str())?;
            moved = true;
        }
    }
    Ok(moved)
}

/// Gives a folder open and writable. Anything else is removed.
fn unlink_or_open(parent: BorrowedFd<'_>, name: &(impl NixPath + ?Sized)) -> io::Result<Option<OwnedFd>> {
    match unlinkat(parent, name, UnlinkatFlags::NoRemoveDir) {
        Err(Errno::EISDIR | Errno::EPERM) => {}
        outcome => return gone(outcome).map(|()| None),
    }
    let open = || openat(parent, name, FOLDER, Mode::empty());
    let folder = match open() {
        Err(Errno::EACCES) => {
            fchmodat(parent, name, Mode::S_IRWXU, FchmodatFlags::NoFollowSymlink).and_then(|()| open())
        }
        opened => opened,
    }?;
    let _ = fchmod(&folder, Mode::S_IRWXU);
    Ok(Some(folder))
}

fn gone(removal: nix::Result<()>) -> io::Result<()> {
    if removal == Err(Errno::ENOENT) { Ok(()) } else { Ok(removal?) }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn folders_with_no_permissions_are_removed_by_their_owner() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().join("top");
        let deepest = top.join("d/".repeat(100));
        fs::create_dir_all(&deepest).unwrap();
        fs::write(deepest.join("file"), "").unwrap();
        for (closed, mode) in deepest.ancestors().take(101).zip([0, 0o500, 0o400].into_iter().cycle()) {
            fs::set_permissions(closed, fs::Permissions::from_mode(mode)).unwrap();
        }
        // Root would pass whatever the modes. Capabilities belong to a thread.
        let as_owner = || {
            caps::clear(None, caps::CapSet::Effective).unwrap();
            remove_tree(&top).and_then(|()| remove_tree(&top))
        };
        std::thread::scope(|scope| scope.spawn(as_owner).join()).unwrap().unwrap();
        assert!(!top.exists());
    }
}

/// Sorted, without `.` and `..`.
pub fn names_in(folder: BorrowedFd<'_>) -> io::Result<Vec<CString>> {
    let mut listing = Dir::openat(folder, ".", FOLDER, Mode::empty())?;
    let mut names = listing.iter().map(|entry| Ok(entry?.file_name().to_owned())).collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !matches!(name.to_bytes(), b"." | b".."));
    names.sort_unstable();
    Ok(names)
}

/// Copies folders, files with their dates, and links as links; nothing else, and no mode but the executable bit.
/// It goes by descriptors, so it follows no link and needs no right to the path above.
pub fn copy_tree(from: BorrowedFd<'_>, to: BorrowedFd<'_>, left: &mut Allowance) -> io::Result<()> {
    copy_below(from, to, left, 0)
}

fn copy_below(from: BorrowedFd<'_>, to: BorrowedFd<'_>, left: &mut Allowance, depth: usize) -> io::Result<()> {
    for name in names_in(from)? {
        let (name, stat) = (name.as_c_str(), fstatat(from, name.as_c_str(), AtFlags::AT_SYMLINK_NOFOLLOW)?);
        let room = left
            .files
            .checked_sub(1)
            .zip(left.bytes.checked_sub(stat.st_size.unsigned_abs()))
            .filter(|_| depth < MAX_DEPTH);
        (left.files, left.bytes) =
            room.ok_or_else(|| io::Error::other("there are too many files, or they are too large or too deep"))?;
        match SFlag::from_bits_truncate(stat.st_mode & SFlag::S_IFMT.bits()) {
            SFlag::S_IFDIR => {
                mkdirat(to, name, Mode::from_bits_truncate(0o755))?;
                let (from, to) = (openat(from, name, FOLDER, Mode::empty())?, openat(to, name, FOLDER, Mode::empty())?);
                copy_below(from.as_fd(), to.as_fd(), left, depth + 1)?;
            }
            SFlag::S_IFLNK => symlinkat(readlinkat(from, name)?.as_os_str(), to, name)?,
            SFlag::S_IFREG => copy_file(
                from,
                to,
                name,
                Mode::from_bits_truncate(if stat.st_mode & 0o100 == 0 { 0o644 } else { 0o755 }),
            )?,
            _ => {}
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

/// Undoes a strict umask below `root`, since a check may run as another user. The store above stays private.
pub fn open_to_all(root: &Path) -> io::Result<()> {
    let mut unread = vec![root.to_owned()];
    while let Some(path) = unread.pop() {
        let about = path.symlink_metadata()?;
        let wanted = if about.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        if !about.is_symlink() && about.permissions().mode() & 0o777 != wanted {
            fs::set_permissions(&path, Permissions::from_mode(wanted))?;
        }
        if about.is_dir() {
            unread.extend(fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
        }
    }
    Ok(())
}
