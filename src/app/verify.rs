//! Verifying receipt folders. This opens no store, and needs no sandbox and no network.

use std::path::{Path, PathBuf};

use crate::{
    evidence::{self, Expectation, Report},
    model::error::{Error, Result},
    signing::PublicKey,
    source,
};

pub struct VerifyRequest {
    pub folders: Vec<PathBuf>,
    pub keys: Vec<PathBuf>,
    /// None is HEAD of the working folder.
    pub commit: Option<String>,
    pub accept_reduced: bool,
}

pub fn verify(request: &VerifyRequest) -> Result<Report> {
    if request.keys.is_empty() {
        return Err(Error::invalid(
            "a receipt cannot vouch for its own key",
            "Pass --key FILE, with what `countersign key` prints on a runner that you trust.",
        ));
    }
    let keys = request.keys.iter().map(|path| PublicKey::read(path)).collect::<Result<_>>()?;
    let revision = request.commit.as_deref().unwrap_or("HEAD");
    let commit =
        revision.to_ascii_lowercase().parse().or_else(|_| source::resolve_here(revision)).map_err(|cause| Error {
            hint: "Pass --commit with the full id of the commit that the receipt must be for.".to_owned(),
            ..cause
        })?;
    let folders: Vec<(String, &Path)> =
        request.folders.iter().map(|folder| (folder.to_string_lossy().into_owned(), folder.as_path())).collect();
    Ok(evidence::verify(&folders, &Expectation { keys, commit, accept_reduced: request.accept_reduced }))
}
