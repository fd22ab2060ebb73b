//! Sending a run's receipt on its way: into a folder, or into a repository's refs.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::App;
use crate::{
    evidence::{self, Bundle},
    model::{
        error::{Code, Error, Result},
        ids::{CommitId, RunId},
        outcome::{Verdict, word},
        receipt::Receipt,
    },
    source::History,
};

#[derive(Serialize)]
pub struct Exported {
    pub run_id: RunId,
    pub commit: CommitId,
    pub folder: PathBuf,
    /// False when some kept output had been dropped from the store.
    pub logs_complete: bool,
}

pub struct PublishRequest {
    /// None is the run's own source, or else the working folder.
    pub repository: Option<PathBuf>,
    pub logs: bool,
    pub push_to: Option<String>,
}

#[derive(Serialize)]
pub struct Published {
    pub run_id: RunId,
    pub commit: CommitId,
    pub verdict: Verdict,
    #[serde(rename = "ref")]
    pub name: String,
    /// Whether it holds all of the output that was kept.
    pub logs_complete: bool,
    pub pushed_to: Option<String>,
}

impl App {
    pub fn export(&self, id: &RunId, folder: &Path) -> Result<Exported> {
        let (receipt, bundle) = self.bundle(id, true)?;
        bundle.write_to(folder)?;
        Ok(Exported {
            run_id: id.clone(),
            logs_complete: bundle.has_every_blob_of(&receipt),
            commit: receipt.commit,
            folder: folder.to_string_lossy().into_owned().into(),
        })
    }

    pub fn publish(&self, id: &RunId, request: &PublishRequest) -> Result<Published> {
        let (receipt, mut bundle) = self.bundle(id, request.logs)?;
        let history = self.repository_of(id, request.repository.as_deref())?;
        // A snapshot's commit is in no repository, but the one that it was taken on is.
        let known = receipt.worktree.as_ref().map_or(Some(&receipt.commit), |work| work.parent.as_ref());
        known.map(|commit| history.tree_id(commit).map_err(|_| lacks(commit))).transpose()?;
        history.published_run(&receipt.tree, id).inspect(|earlier| bundle.keep_blobs_of(earlier, &receipt));
        let name = history.publish(&receipt.tree, id, receipt.finished_at, bundle.files())?;
        request.push_to.iter().try_for_each(|remote| history.push(&name, remote))?;
        Ok(Published {
            logs_complete: bundle.has_every_blob_of(&receipt),
            run_id: receipt.run_id,
            commit: receipt.commit,
            verdict: receipt.verdict,
            name,
            pushed_to: request.push_to.clone(),
        })
    }

    /// The files of a receipt folder. No key is needed, so that losing one does not lose its receipts.
    pub fn bundle(&self, id: &RunId, logs: bool) -> Result<(Receipt, Bundle)> {
        let envelope = self.envelope(id)?;
        let receipt = evidence::read_stored(&envelope)?;
        let blobs = receipt.blobs().filter(|_| logs).map(|(sha256, _)| self.store.log(id, sha256));
        let blobs = blobs.filter_map(Result::transpose).collect::<Result<_>>()?;
        let bundle = Bundle::new(envelope, &receipt, &self.store.plan(&receipt.plan_digest)?, blobs)?;
        Ok((receipt, bundle))
    }

    pub(super) fn envelope(&self, id: &RunId) -> Result<Vec<u8>> {
        let record = self.store.run(id)?;
        record.envelope.ok_or_else(|| {
            Error::new(
                Code::NoReceipt,
                format!("run {id} has no receipt: it is {}", word(&record.state)),
                "A run gets its receipt when it has started and ended.",
            )
        })
    }

    pub(super) fn repository_of(&self, id: &RunId, named: Option<&Path>) -> Result<History> {
        let source = PathBuf::from(self.store.run(id)?.request.origin.source);
        let folder = named.unwrap_or(if source.is_absolute() && source.is_dir() { &source } else { Path::new(".") });
        History::containing(folder).map_err(|cause| Error { hint: IN_A_CLONE.to_owned(), ..cause })
    }
}

const IN_A_CLONE: &str = "Name a clone that has the run's commit, with --repository DIR.";

pub(super) fn lacks(commit: &CommitId) -> Error {
    Error::new(Code::UnknownRevision, format!("this repository does not have commit {commit}"), IN_A_CLONE)
}
