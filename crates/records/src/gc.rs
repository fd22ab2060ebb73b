//! Giving disk space back. Receipts, and the plans and approvals that they name, are never removed.

use countersign_format::{
    error::{Code, Result},
    ids::RunId,
    units::MIB,
};
use countersign_host::{home::Home, output::warn};
use countersign_source::Depot;
use countersign_store::{Store, config::Config, database::UNUSED_KEPT, downloads, shelf::Shelf};
use serde::Serialize;

#[derive(Serialize)]
pub struct Collected {
    pub snapshots_removed: usize,
    pub snapshot_bytes: u64,
    pub layers_removed: usize,
    pub layer_bytes: u64,
    pub download_bytes: u64,
    pub logs_dropped: Vec<RunId>,
    pub log_bytes: u64,
    /// Plans that never ran, and refused runs.
    pub records_forgotten: usize,
    pub receipts: u64,
}

/// Down to the operator's caps. With `all`, also everything that planning or fetching again would bring back.
pub fn gc(home: &Home, config: &Config, store: &Store, all: bool) -> Result<Collected> {
    if all {
        Depot::clear_all(home);
    }
    let (snapshots_removed, snapshot_bytes) =
        Shelf::of_sources(home)?.trim(if all { 0 } else { config.max_snapshots_mib * MIB })?;
    let (layers_removed, layer_bytes) =
        Shelf::of_layers(home)?.trim(if all { 0 } else { config.max_layers_mib * MIB })?;
    let mut collected = Collected {
        snapshots_removed,
        snapshot_bytes,
        layers_removed,
        layer_bytes,
        download_bytes: downloads::trim(home, if all { 0 } else { config.max_downloads_mib * MIB }),
        logs_dropped: Vec::new(),
        log_bytes: 0,
        records_forgotten: 0,
        receipts: store.receipt_count()?,
    };
    // The store comes last, as it needs room even to delete.
    match trim_the_store(config, store, all, &mut collected) {
        Err(cause) if cause.code == Code::StorageFull => {
            warn("the disk is still too full to trim the store; free a few MiB, and run `countersign gc` again");
        }
        trimmed => trimmed?,
    }
    Ok(Collected { log_bytes: store.log_bytes()?, ..collected })
}

fn trim_the_store(config: &Config, store: &Store, all: bool, collected: &mut Collected) -> Result<()> {
    let kept = if all { 0 } else { UNUSED_KEPT };
    collected.logs_dropped = store.with_the_reserve(|| store.drop_logs_over(config.max_logs_mib * MIB))?;
    collected.records_forgotten = store.with_the_reserve(|| store.forget_unused(kept))?;
    store.with_the_reserve(|| store.shrink())
}
