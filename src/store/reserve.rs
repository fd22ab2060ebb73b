//! Disk space held back, so that a disk that fills during a run cannot cost its receipt.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::model::{
    error::{AtPath, Code, Result},
    units::MIB,
};

const SIZE: u64 = 4 * MIB;

pub struct Reserve(PathBuf);

impl Reserve {
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join("reserve"))
    }

    pub fn fill(&self) -> Result<()> {
        let missing = SIZE.saturating_sub(fs::metadata(&self.0).map_or(0, |file| file.len()));
        if missing == 0 {
            return Ok(());
        }
        let mut file = File::options().append(true).create(true).open(&self.0).at(&self.0)?;
        // Noise, because a compressing file system would store zeros in no space at all.
        let mut noise = blake3::Hasher::new().finalize_xof().take(missing);
        io::copy(&mut noise, &mut file).and_then(|_| file.sync_data()).at(&self.0)
    }

    pub fn spend_if_needed<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(cause) if cause.code == Code::StorageFull && fs::remove_file(&self.0).is_ok() => attempt(),
            outcome => outcome,
        }
    }
}
