//! The runs that happened over SSH or at a named socket, kept here with their receipts, so that they can be published with no connection.

use std::{
    fs,
    path::{Path, PathBuf},
};

use countersign_format::{
    error::{AtPath, Error, Result},
    ids::RunId,
    run::RunView,
    units::{MIB, now},
};
use countersign_host::{files, home::Home, output::warn};
use countersign_records::{bundle::Bundle, find::SHORTEST_PREFIX};
use countersign_service::http::client::{Client, Endpoint};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The runner keeps them all.
const MOST_KEPT: usize = 100;
const MAX_FILE_BYTES: u64 = 128 * MIB;

#[derive(Serialize, Deserialize)]
pub struct Received {
    runner: String,
    pub run: RunView,
    /// By this machine's clock, so that no runner can keep its run the last one.
    pub at: Timestamp,
}

impl Received {
    /// For a run that has just ended. A failure is only a warning, as the receipt is safe where it was signed.
    pub fn keep(service: &Client, run: &RunView) {
        let Some(runner) = service.elsewhere().filter(|_| run.receipt_sha256.is_some()) else { return };
        let keep = || {
            let (folder, id) = (Home::locate()?.state("received")?, &run.run_id);
            let (tar, record) = (folder.join(format!("{id}.tar")), folder.join(format!("{id}.json")));
            fs::write(&tar, service.bundle(id, true)?.tar()?).at(&tar)?;
            // Last, as it says that both are whole.
            fs::write(
                &record,
                serde_json::to_vec(&Self { runner: runner.to_string(), run: run.clone(), at: now() }).at(&record)?,
            )
            .at(&record)
        };
        keep().unwrap_or_else(|why: Error| {
            warn(&format!("the receipt stays on {runner}, and was not copied here: {why}"))
        });
        for old in records().iter().skip(MOST_KEPT) {
            let _ = fs::remove_file(old).and_then(|()| fs::remove_file(old.with_extension("tar")));
        }
    }

    /// By the start of its id, or `last`.
    pub fn named(name: &str) -> Option<Self> {
        let is_meant = |record: &PathBuf| {
            name == "last"
                || name.len() >= SHORTEST_PREFIX
                    && record.file_name().is_some_and(|it| it.to_string_lossy().starts_with(name))
        };
        Self::read(&records().into_iter().find(is_meant)?)
    }

    /// The latest first.
    pub fn all() -> impl Iterator<Item = RunView> {
        records().into_iter().filter_map(|record| Some(Self::read(&record)?.run))
    }

    pub fn bundle(run: &RunId) -> Option<Bundle> {
        let record = records().into_iter().find(|record| record.file_stem() == Some(run.as_ref().as_ref()))?;
        Bundle::from_tar(&files::read_bounded(&record.with_extension("tar"), MAX_FILE_BYTES).ok()?).ok()
    }

    pub fn runner(&self) -> Result<Endpoint> {
        self.runner.parse().map_err(Error::storage)
    }

    fn read(record: &Path) -> Option<Self> {
        serde_json::from_slice(&files::read_bounded(record, MAX_FILE_BYTES).ok()?).ok()
    }
}

/// The latest first.
fn records() -> Vec<PathBuf> {
    let entries = Home::locate()
        .into_iter()
        .flat_map(|home| fs::read_dir(home.state_if_possible("received")))
        .flatten()
        .flatten();
    let mut records: Vec<PathBuf> =
        entries.map(|it| it.path()).filter(|it| it.extension() == Some("json".as_ref())).collect();
    records.sort_by_cached_key(|record| std::cmp::Reverse(record.metadata().and_then(|about| about.modified()).ok()));
    records
}
