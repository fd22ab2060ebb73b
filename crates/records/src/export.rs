//! A run's receipt folder.

use std::path::{Path, PathBuf};

use countersign_format::{
    error::{Code, Error, Result},
    ids::{CommitId, RunId},
    json::word,
    receipt::read_stored,
};
use countersign_store::Records;
use serde::Serialize;

use crate::bundle::Bundle;

#[derive(Serialize)]
pub struct Exported {
    pub run_id: RunId,
    pub commit: CommitId,
    pub folder: PathBuf,
    /// False when some kept output had been dropped from the store.
    pub logs_complete: bool,
}

pub fn export(bundle: &Bundle, folder: &Path) -> Result<Exported> {
    let receipt = bundle.receipt()?;
    bundle.write_to(folder)?;
    Ok(Exported {
        logs_complete: bundle.has_every_blob_of(&receipt),
        run_id: receipt.run_id,
        commit: receipt.commit,
        folder: folder.to_string_lossy().into_owned().into(),
    })
}

/// The files of a receipt folder. No key is needed, so that losing one does not lose its receipts.
pub fn bundle(store: &dyn Records, id: &RunId, with_logs: bool) -> Result<Bundle> {
    let envelope = envelope(store, id)?;
    let receipt = read_stored(&envelope)?;
    let mut bundle = Bundle::new(envelope, &receipt, &store.plan(&receipt.plan_digest)?)?;
    for (sha256, _) in receipt.blobs().filter(|_| with_logs) {
        store.log(id, sha256)?.into_iter().for_each(|blob| bundle.add(blob));
    }
    Ok(bundle)
}

pub fn envelope(store: &dyn Records, id: &RunId) -> Result<Vec<u8>> {
    let record = store.run(id)?;
    record.envelope.ok_or_else(|| {
        Error::new(
            Code::NoReceipt,
            format!("run {id} has no receipt: it is {}", word(&record.state)),
            "A run gets its receipt when it has started and ended.",
        )
    })
}
