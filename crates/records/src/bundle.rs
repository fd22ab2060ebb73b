//! A receipt folder, as it is written out.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Write},
    path::Path,
};

use countersign_format::{
    error::{Code, Error, Result},
    json,
    output::Blob,
    plan::SealedPlan,
    receipt::{Receipt, read_stored},
    signature::{Envelope, PublicKey},
};
use countersign_git::Committed;
use countersign_host::files;
use countersign_verify::{
    Authentic, authenticate,
    carrier::{APPROVAL, PLAN, RECEIPT, SIGNATURE, STATEMENT, blob_path},
};

/// 2000-01-01. tar warns of a date of zero.
const ARCHIVE_DATE: u64 = 946_684_800;

/// The files of a receipt folder, by their paths in it.
pub struct Bundle(BTreeMap<String, Vec<u8>>);

impl Bundle {
    pub fn new(envelope: Vec<u8>, receipt: &Receipt, plan: &SealedPlan) -> Result<Self> {
        let approval = &receipt.approval;
        let key_id = &Envelope::parse(&envelope).map_err(Error::storage)?.named_key().to_owned();
        let mut named =
            vec![(RECEIPT, envelope), (PLAN, plan.bytes().to_vec()), (APPROVAL, json::canonical(approval)?)];
        if let Some(signature) = &approval.signature {
            named.extend([(STATEMENT, receipt.consent(key_id)?), (SIGNATURE, signature.sshsig.clone().into())]);
        }
        Ok(Self(named.into_iter().map(|(name, bytes)| (name.to_owned(), bytes)).collect()))
    }

    /// What `tar` made.
    pub fn from_tar(bytes: &[u8]) -> Result<Self> {
        let read = || -> io::Result<Self> {
            let mut files = BTreeMap::new();
            for entry in tar::Archive::new(bytes).entries()? {
                let (mut entry, mut content) = (entry?, Vec::new());
                // A sparse file of a few bytes can stand for any number.
                if !entry.header().entry_type().is_file() {
                    continue;
                }
                entry.read_to_end(&mut content)?;
                let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                let is_a_blob = |name: &str| name.rsplit('/').next()?.parse().ok().filter(|it| blob_path(it) == name);
                let is_known = |name: &&str| {
                    [RECEIPT, PLAN, APPROVAL, STATEMENT, SIGNATURE].contains(name) || is_a_blob(name).is_some()
                };
                let name = path.strip_prefix("receipt/").filter(is_known).ok_or(io::ErrorKind::InvalidData)?;
                files.insert(name.to_owned(), content);
            }
            Ok(Self(files))
        };
        read().map_err(|cause| Error::storage(format!("the runner sent no receipt folder: {cause}")))
    }

    /// As it says itself. Only `authentic` checks that.
    pub fn receipt(&self) -> Result<Receipt> {
        read_stored(self.file(RECEIPT))
    }

    pub fn authentic(&self, keys: &[PublicKey]) -> Result<Authentic> {
        let plan = |digest: &_| SealedPlan::open(self.file(PLAN).to_vec(), digest);
        authenticate(self.file(RECEIPT), keys, &[], plan).map_err(|why| {
            Error::new(
                Code::ReceiptAltered,
                format!("the receipt does not hold: {}", why.message),
                "It proves nothing.",
            )
        })
    }

    pub fn without_blobs(mut self) -> Self {
        self.0.retain(|name, _| !name.starts_with("blobs/"));
        self
    }

    fn file(&self, name: &str) -> &[u8] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn add(&mut self, blob: Blob) {
        self.0.insert(blob_path(&blob.sha256), blob.bytes);
    }

    /// By their paths in a receipt folder.
    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.0
    }

    /// As one download, which unpacks to a folder named `receipt`. The same files give the same bytes.
    pub fn tar(&self) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, bytes) in &self.0 {
            let mut header = tar::Header::new_ustar();
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(ARCHIVE_DATE);
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, format!("receipt/{name}"), &bytes[..]).map_err(Error::storage)?;
        }
        archive.into_inner().map_err(Error::storage)
    }

    /// Takes over the output that was published before, which the store may have dropped since.
    pub fn keep_blobs_of(&mut self, earlier: &Committed<'_>, receipt: &Receipt) {
        for (sha256, size) in receipt.blobs() {
            let blob = earlier.read(&blob_path(sha256), size).map(Blob::new);
            blob.into_iter().filter(|blob| blob.sha256 == *sha256).for_each(|blob| self.add(blob));
        }
    }

    pub fn has_every_blob_of(&self, receipt: &Receipt) -> bool {
        receipt.blobs().all(|(sha256, _)| self.0.contains_key(&blob_path(sha256)))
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
            match files::read_bounded(&folder.join(name), bytes.len() as u64) {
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
            let mut file = files::create_new(&path).map_err(|cause| refuse(&path, &cause))?;
            if let Err(cause) = file.write_all(bytes) {
                let _ = fs::remove_file(&path);
                return Err(refuse(&path, &cause));
            }
        }
        Ok(())
    }
}
