//! Kept output. Unlike a receipt it may be dropped to save space; the receipt still holds its hashes.

use countersign_format::{
    error::Result,
    ids::{RunId, Sha256},
    output::Blob,
};
use rusqlite::{OptionalExtension, Transaction, params};

use super::{Queried, Survives};
use crate::{Records, Store};

pub(super) fn insert(db: &Transaction<'_>, run: &RunId, blobs: &[Blob]) -> Queried<()> {
    for blob in blobs {
        db.prepare_cached("INSERT OR IGNORE INTO logs (run_id, sha256, bytes) VALUES (?, ?, ?)")?.execute(params![
            run.as_ref(),
            blob.sha256.as_ref(),
            blob.bytes
        ])?;
    }
    Ok(())
}

impl Store {
    /// For what is too large to wait in memory for the receipt.
    pub fn keep_log(&self, run: &RunId, blob: &Blob) -> Result<()> {
        self.write(Survives::Crash, |db| insert(db, run, std::slice::from_ref(blob)))
    }

    /// None when it was dropped. Bytes that do not match their hash are an error, never output.
    pub fn log(&self, run: &RunId, sha256: &Sha256) -> Result<Option<Blob>> {
        Records::log(self, run, sha256)
    }

    /// For a caller that checks the hash itself, and reports a mismatch in its own way.
    pub fn unchecked_log(&self, run: &RunId, sha256: &Sha256) -> Result<Option<Vec<u8>>> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT bytes FROM logs WHERE run_id = ? AND sha256 = ?")?;
            Ok(query.query_row([run.as_ref(), sha256.as_ref()], |row| row.get(0)).optional()?)
        })
    }

    pub fn log_bytes(&self) -> Result<u64> {
        self.read(|db| {
            Ok(db
                .prepare_cached("SELECT log_bytes FROM totals")?
                .query_row([], |row| row.get::<_, i64>(0))?
                .unsigned_abs())
        })
    }

    /// Drops the logs of the oldest finished runs until the rest fit, and names those runs.
    /// Those of the service's visitors go first, so that a stranger cannot push out the owner's.
    pub fn drop_logs_over(&self, cap: u64) -> Result<Vec<RunId>> {
        let mut dropped = Vec::new();
        while self.log_bytes()? > cap {
            let oldest = self.write(Survives::Crash, |db| {
                let finished =
                    "SELECT run_id FROM logs WHERE run_id NOT IN (SELECT run_id FROM jobs) ORDER BY id LIMIT 1";
                let visitors = "SELECT run_id FROM caller_runs CROSS JOIN logs USING (run_id)
                    WHERE is_visitor AND run_id NOT IN (SELECT run_id FROM jobs) ORDER BY caller_runs.id LIMIT 1";
                let first = |query| db.query_row(query, [], |row| row.get::<_, String>(0)).optional().transpose();
                let oldest = first(visitors).or_else(|| first(finished)).transpose()?;
                db.execute("DELETE FROM logs WHERE run_id = ?", [&oldest])?;
                Ok(oldest)
            })?;
            let Some(run) = oldest else { break };
            dropped.push(run.try_into()?);
        }
        Ok(dropped)
    }

    /// Hands free pages back to the file system.
    pub fn shrink(&self) -> Result<()> {
        self.read(|db| {
            // Each step of the statement frees one page.
            let mut vacuum = db.prepare("PRAGMA incremental_vacuum")?;
            let mut steps = vacuum.raw_query();
            while steps.next()?.is_some() {}
            Ok(db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
        })
    }
}
