//! Stored plans, and the places that they were made from.

use countersign_format::{
    error::Result,
    ids::PlanDigest,
    plan::SealedPlan,
    run::{Origin, PlanView},
};
use rusqlite::{OptionalExtension, Transaction, params};

use super::{Queried, Survives, from_json, id, prefix_range, to_json};
use crate::{Store, records};

pub const UNUSED_KEPT: u32 = 1000;
/// A refused run that a request id names is kept for this many later runs, so that sending it again queues nothing.
const REQUEST_IDS_KEPT: u32 = 100_000;

impl Store {
    pub fn save_plan(&self, PlanView { plan, origin }: &PlanView) -> Result<()> {
        self.write(Survives::Crash, |db| {
            let digest = plan.digest().as_ref();
            db.execute(
                "INSERT INTO plans VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2 WHERE bytes != ?2",
                params![digest, plan.bytes()],
            )?;
            db.execute(
                "INSERT OR REPLACE INTO origins (digest, source, origin) VALUES (?, ?, ?)",
                params![digest, origin.source, to_json(origin)?],
            )?;
            forget_now_and_then(db)
        })
    }

    pub fn plan(&self, digest: &PlanDigest) -> Result<SealedPlan> {
        let bytes = self.read(|db| {
            let mut query = db.prepare_cached("SELECT bytes FROM plans WHERE digest = ?")?;
            Ok(query.query_row([digest.as_ref()], |row| row.get(0)).optional()?)
        })?;
        records::stored_plan(bytes, digest)
    }

    /// The latest first.
    pub fn origins(&self, digest: &PlanDigest) -> Result<Vec<Origin>> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT origin FROM origins WHERE digest = ? ORDER BY id DESC")?;
            query.query_and_then([digest.as_ref()], |row| from_json(row, "origin"))?.collect()
        })
    }

    /// At most two, which is enough to tell that a prefix is ambiguous.
    pub fn plans_starting(&self, prefix: &str) -> Result<Vec<PlanDigest>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT digest FROM plans WHERE digest >= ? AND digest < ? LIMIT 2")?;
            query.query_and_then(prefix_range(prefix), |row| id(row, 0))?.collect()
        })
    }

    pub fn forget_unused(&self, keep: u32) -> Result<usize> {
        self.write(Survives::Crash, |db| forget_unused(db, keep))
    }
}

/// An agent can add plans and refused runs without a human, so they are bounded. Call after an insert.
pub(super) fn forget_now_and_then(db: &Transaction<'_>) -> Queried<()> {
    if db.last_insert_rowid() % 256 == 0 {
        forget_unused(db, UNUSED_KEPT)?;
    }
    Ok(())
}

/// Forgets all but the latest `keep` of the refused runs, and of the plans that no run names.
fn forget_unused(db: &Transaction<'_>, keep: u32) -> Queried<usize> {
    let runs = db.execute(
        "DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE state = 'refused' ORDER BY id DESC LIMIT -1 OFFSET ?1)
         AND (run_id NOT IN (SELECT run_id FROM submissions WHERE run_id IS NOT NULL)
              OR id < (SELECT max(id) FROM runs) - ?2)",
        [keep, REQUEST_IDS_KEPT],
    )?;
    let plans = db.execute(
        "DELETE FROM plans WHERE digest IN (
             SELECT digest FROM origins WHERE digest NOT IN (SELECT digest FROM runs)
             GROUP BY digest ORDER BY max(id) DESC LIMIT -1 OFFSET ?)",
        [keep],
    )?;
    Ok(runs + plans)
}
