//! The receipt folder: the files that travel from a runner to a verifier.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use crate::{
    files,
    model::{
        error::{Error, Result},
        ids::Sha256,
        output::Blob,
    },
};

pub const RECEIPT: &str = "receipt.dsse.json";
pub const PLAN: &str = "plan.json";
pub const APPROVAL: &str = "approvals/approval.json";

pub fn blob_path(sha256: &Sha256) -> String {
    format!("blobs/sha256/{sha256}")
}

/// Wherever a receipt's files are read from. Nothing in it is trusted.
pub trait Files {
    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>>;
}

impl Files for &Path {
    fn read(&self, name: &str, limit: u64) -> io::Result<Vec<u8>> {
        files::read_bounded(&self.join(name), limit)
    }
}

pub struct Bundle(BTreeMap<String, Vec<u8>>);

impl Bundle {
    pub fn new(envelope: Vec<u8>, plan: Vec<u8>, approval: Vec<u8>, blobs: Vec<Blob>) -> Self {
        let named =
            [(RECEIPT, envelope), (PLAN, plan), (APPROVAL, approval)].map(|(name, bytes)| (name.to_owned(), bytes));
        Self(blobs.into_iter().map(|blob| (blob_path(&blob.sha256), blob.bytes)).chain(named).collect())
    }

    /// Adds files and never replaces one, so another receipt in that folder is safe.
    pub fn write_to(&self, folder: &Path) -> Result<()> {
        let refuse = |path: &Path, cause: &dyn std::fmt::Display| {
            Error::invalid(
                format!("{}: {cause}", path.display()),
                "Export to a new or empty folder that you can write to.",
            )
        };
        let mut missing = Vec::new();
        for (name, bytes) in &self.0 {
            match folder.read(name, bytes.len() as u64) {
                Ok(there) if there == *bytes => {}
                Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    missing.push((folder.join(name), bytes))
                }
                _ => return Err(refuse(&folder.join(name), &"another file is there already")),
            }
        }
        for (path, bytes) in missing {
            let parent = path.parent().unwrap_or(folder);
            fs::create_dir_all(parent).map_err(|cause| refuse(parent, &cause))?;
            let mut file = File::create_new(&path).map_err(|cause| refuse(&path, &cause))?;
            if let Err(cause) = file.write_all(bytes) {
                let _ = fs::remove_file(&path);
                return Err(refuse(&path, &cause));
            }
        }
        Ok(())
    }
}
