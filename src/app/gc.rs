//! Giving disk space back. Receipts, and the plans and approvals that they name, are never removed.

use serde::Serialize;

use super::App;
use crate::{
    log,
    model::{
        error::{Code, Result},
        ids::RunId,
        units::MIB,
    },
    store::UNUSED_KEPT,
};

#[derive(Serialize)]
pub struct Collected {
    pub snapshots_removed: usize,
    pub snapshot_bytes: u64,
    pub layers_removed: usize,
    pub layer_bytes: u64,
    pub logs_dropped: Vec<RunId>,
    pub log_bytes: u64,
    /// Plans that never ran, and refused runs.
    pub records_forgotten: usize,
    pub receipts: u64,
}

impl App {
    /// Down to the operator's caps. With `all`, also everything that planning or fetching again would bring back.
    pub fn gc(&self, all: bool) -> Result<Collected> {
        let (snapshots_removed, snapshot_bytes) =
            self.snapshots.trim(if all { 0 } else { self.config.max_snapshots_mib * MIB })?;
        let (layers_removed, layer_bytes) = self.layers.trim(if all { 0 } else { self.config.max_layers_mib * MIB })?;
        crate::analysis::trim(&self.home, all)?;
        let mut collected = Collected {
            snapshots_removed,
            snapshot_bytes,
            layers_removed,
            layer_bytes,
            logs_dropped: Vec::new(),
            log_bytes: 0,
            records_forgotten: 0,
            receipts: self.store.receipt_count()?,
        };
        // The store comes last, as it needs room even to delete.
        match self.trim_the_store(all, &mut collected) {
            Err(cause) if cause.code == Code::StorageFull => {
                log::warn(
                    "the disk is still too full to trim the store; free a few MiB, and run `countersign gc` again",
                );
            }
            trimmed => trimmed?,
        }
        Ok(Collected { log_bytes: self.store.log_bytes()?, ..collected })
    }

    fn trim_the_store(&self, all: bool, collected: &mut Collected) -> Result<()> {
        let (store, kept) = (&self.store, if all { 0 } else { UNUSED_KEPT });
        collected.logs_dropped = store.with_the_reserve(|| store.drop_logs_over(self.config.max_logs_mib * MIB))?;
        collected.records_forgotten = store.with_the_reserve(|| store.forget_unused(kept))?;
        store.with_the_reserve(|| store.shrink())
    }
}
