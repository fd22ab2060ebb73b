//! Giving disk space back. Receipts, and the plans and approvals that they name, are never removed.

use serde::Serialize;

use super::App;
use crate::{
    model::{error::Result, ids::RunId, units::MIB},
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
        let logs_dropped = self.store.drop_logs_over(self.config.max_logs_mib * MIB)?;
        let records_forgotten = self.store.forget_unused(if all { 0 } else { UNUSED_KEPT })?;
        crate::analysis::trim(&self.home, all)?;
        self.store.shrink()?;
        Ok(Collected {
            snapshots_removed,
            snapshot_bytes,
            layers_removed,
            layer_bytes,
            logs_dropped,
            log_bytes: self.store.log_bytes()?,
            records_forgotten,
            receipts: self.store.receipt_count()?,
        })
    }
}
