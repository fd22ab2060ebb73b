//! Writing a run's receipt folder.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::App;
use crate::{
    evidence::{self, Bundle},
    model::{
        error::{Code, Error, Result},
        ids::{CommitId, RunId},
        json,
        outcome::word,
    },
};

#[derive(Serialize)]
pub struct Exported {
    pub run_id: RunId,
    pub commit: CommitId,
    pub folder: PathBuf,
    /// False when some kept output had been dropped from the store.
    pub logs_complete: bool,
}

impl App {
    pub fn export(&self, id: &RunId, folder: &Path) -> Result<Exported> {
        let record = self.store.run(id)?;
        let envelope = record.envelope.ok_or_else(|| {
            Error::new(
                Code::NoReceipt,
                format!("run {id} has no receipt: it is {}", word(&record.state)),
                "A run gets its receipt when it has started and ended.",
            )
        })?;
        let receipt = evidence::read_stored(&envelope)?;
        let blobs = receipt.blobs().map(|(sha256, _)| self.store.log(id, sha256)).collect::<Result<Vec<_>>>()?;
        let logs_complete = blobs.iter().all(Option::is_some);
        let plan = self.store.plan(&receipt.plan_digest)?.bytes().to_vec();
        Bundle::new(envelope, plan, json::canonical(&receipt.approval)?, blobs.into_iter().flatten().collect())
            .write_to(folder)?;
        Ok(Exported {
            run_id: id.clone(),
            commit: receipt.commit,
            folder: folder.to_string_lossy().into_owned().into(),
            logs_complete,
        })
    }
}
