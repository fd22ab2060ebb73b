//! File operations that other people's files cannot hang, flood or block.

use std::{
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
};

use nix::fcntl::OFlag;

use crate::model::units;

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

/// Removes a folder, also when a check took away the permissions inside it. Links are not followed.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            let mut closed = vec![folder.to_owned()];
            while let Some(next) = closed.pop() {
                fs::set_permissions(&next, Permissions::from_mode(0o700))?;
                for entry in fs::read_dir(&next)? {
                    let entry = entry?;
                    if entry.file_type()?.is_dir() {
                        closed.push(entry.path());
                    }
                }
            }
            fs::remove_dir_all(folder)
        }
        other => other,
    }
}
