//! What a fleet's service keeps on its own disk: its id, and each grant that it has given.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use countersign_format::{
    error::{AtPath, Result},
    fleet::Assignment,
    ids::{CustodyId, RunId},
    signature::Signed,
    units::MIB,
};
use countersign_host::{files, home::Home};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

/// Longer than a question and then its voucher can live, after which no second grant could be asked for.
const KEPT: Duration = Duration::from_secs(3 * 86_400);

pub struct Ledger {
    id: PathBuf,
    grants: PathBuf,
}

impl Ledger {
    pub fn open(home: &Home) -> Result<Self> {
        Ok(Self { id: home.state("fleet")?.join("service-id"), grants: home.state("fleet/grants")? })
    }

    pub fn service_id(&self) -> Result<CustodyId> {
        once(&self.id, CustodyId::random)
    }

    /// The first grant for that run. It is on the disk before anyone sees it.
    pub fn grant(&self, run: &RunId, sign: impl FnOnce() -> Result<Signed<Assignment>>) -> Result<Signed<Assignment>> {
        once(&self.grants.join(run.as_ref()), sign)
    }

    pub fn forget_old_grants(&self) -> Result<()> {
        for entry in fs::read_dir(&self.grants).at(&self.grants)?.flatten() {
            let age = entry.metadata().and_then(|about| about.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_some_and(|age| age > KEPT) {
                fs::remove_file(entry.path()).at(&entry.path())?;
            }
        }
        Ok(())
    }
}

/// What the file holds. Of any number of processes that make it at once, all get the same.
fn once<T: Serialize + DeserializeOwned>(path: &Path, make: impl FnOnce() -> Result<T>) -> Result<T> {
    if !path.try_exists().at(path)? {
        let (folder, bytes) = (path.parent().unwrap_or(path), serde_json::to_vec(&make()?).at(path)?);
        let mut draft = NamedTempFile::new_in(folder).at(folder)?;
        draft.write_all(&bytes).and_then(|()| draft.as_file().sync_all()).at(folder)?;
        match draft.persist_noclobber(path) {
            Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => return Err(refusal).at(path),
            _ => File::open(folder).and_then(|folder| folder.sync_all()).at(folder)?,
        }
    }
    serde_json::from_slice(&files::read_bounded(path, MIB).at(path)?).at(path)
}
