//! The receipts in the order of their chain, and an index of their verdicts by tree.

use rusqlite::{OptionalExtension, Row, Transaction, params};

use super::{Store, from_json, to_json};
use crate::{
    model::{
        error::Result,
        ids::{CommitId, ObjectId, RunId, Sha256},
        outcome::Verdict,
        receipt::{Earlier, EarlierVerdict, Receipt, Statement},
    },
    signing::{self, Role},
};

const VERDICTS_LISTED: u32 = 20;
const LINKS_AT_A_TIME: u32 = 256;

/// Where the next receipt joins the chain.
pub struct ChainEnd {
    pub sequence: u64,
    pub previous: Option<Sha256>,
    /// For the next receipt's tree. None for a visitor's run, whose receipt must tell nothing of others.
    pub earlier: Option<Earlier>,
}

/// A receipt, with what the store says of it.
pub struct Link {
    pub sequence: u64,
    pub run_id: RunId,
    pub sha256: Sha256,
    pub envelope: Vec<u8>,
}

/// A run that has a receipt.
pub struct Receipted {
    pub sequence: u64,
    pub run_id: RunId,
    pub source: String,
}

const RECEIPTED: &str = "SELECT sequence, run_id, request ->> '$.origin.source' AS source
                         FROM receipts CROSS JOIN runs USING (run_id)";

impl Store {
    /// Some of those that follow `sequence`; none at the end.
    pub fn receipted_after(&self, sequence: u64) -> Result<Vec<Receipted>> {
        let db = self.read();
        let mut query = db.prepare_cached(&format!("{RECEIPTED} WHERE sequence > ? ORDER BY sequence LIMIT ?"))?;
        query.query_and_then((sequence.cast_signed(), LINKS_AT_A_TIME), receipted)?.collect()
    }

    /// Some of one source's, the latest first. None for `sequence` starts at the end.
    pub fn receipted_before(
        &self,
        sequence: Option<u64>,
        source: &str,
        commit: Option<&CommitId>,
    ) -> Result<Vec<Receipted>> {
        let db = self.read();
        let mut query = db.prepare_cached(&format!(
            "{RECEIPTED} WHERE sequence < ?1 AND source = ?2 AND (?3 IS NULL OR request ->> '$.commit' = ?3)
             ORDER BY sequence DESC LIMIT ?4"
        ))?;
        let (before, commit) = (sequence.map_or(i64::MAX, u64::cast_signed), commit.map(AsRef::<str>::as_ref));
        query.query_and_then((before, source, commit, LINKS_AT_A_TIME), receipted)?.collect()
    }

    /// Some of the links that follow `sequence`; none at the end.
    pub fn links_after(&self, sequence: u64) -> Result<Vec<Link>> {
        let db = self.read();
        let mut query = db.prepare_cached(
            "SELECT sequence, run_id, sha256, envelope FROM receipts WHERE sequence > ? ORDER BY sequence LIMIT ?",
        )?;
        let links = query.query_and_then((sequence.cast_signed(), LINKS_AT_A_TIME), |row| {
            Ok(Link {
                sequence: row.get::<_, i64>(0)?.unsigned_abs(),
                run_id: row.get::<_, String>(1)?.try_into()?,
                sha256: row.get::<_, String>(2)?.try_into()?,
                envelope: row.get(3)?,
            })
        })?;
        links.collect()
    }

    pub fn finished_without_a_receipt(&self) -> Result<Vec<RunId>> {
        let db = self.read();
        let mut query = db.prepare(
            "SELECT run_id FROM runs WHERE state = 'finished' AND run_id NOT IN (SELECT run_id FROM receipts)",
        )?;
        query.query_and_then([], |row| row.get::<_, String>(0)?.try_into())?.collect()
    }
}

fn receipted(row: &Row<'_>) -> Result<Receipted> {
    let (sequence, run_id): (i64, String) = (row.get(0)?, row.get(1)?);
    Ok(Receipted { sequence: sequence.unsigned_abs(), run_id: run_id.try_into()?, source: row.get(2)? })
}

pub(super) fn end(db: &Transaction<'_>, run: &RunId, tree: &ObjectId) -> Result<ChainEnd> {
    index_verdicts(db)?;
    let mut query = db.prepare_cached("SELECT sequence, sha256 FROM receipts ORDER BY sequence DESC LIMIT 1")?;
    let last: Option<(i64, String)> = query.query_row([], |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
    let mut latest = db.prepare_cached("SELECT entry FROM verdicts WHERE tree = ? ORDER BY sequence DESC LIMIT ?")?;
    let latest = latest.query_and_then((tree.as_ref(), VERDICTS_LISTED), |row| from_json(row, "entry"))?;
    let mut failures = db.prepare_cached("SELECT count(*) FROM verdicts WHERE tree = ? AND failed")?;
    let failures: i64 = failures.query_row([tree.as_ref()], |row| row.get(0))?;
    let earlier = Earlier { failures: failures.unsigned_abs(), latest: latest.collect::<Result<_>>()? };
    let is_a_visitors =
        db.prepare_cached("SELECT 1 FROM caller_runs WHERE run_id = ? AND is_visitor")?.exists([run.as_ref()])?;
    Ok(ChainEnd {
        sequence: last.as_ref().map_or(0, |(sequence, _)| sequence.unsigned_abs()) + 1,
        previous: last.map(|(_, sha256)| sha256.try_into()).transpose()?,
        earlier: (!is_a_visitors).then_some(earlier),
    })
}

/// Brings the index up to the last receipt. A visitor's receipt is filed under no tree, and so is a
/// damaged one, which must not cost the next run its own.
fn index_verdicts(db: &Transaction<'_>) -> Result<()> {
    let mut unindexed = db.prepare_cached(
        "SELECT sequence, envelope FROM receipts WHERE sequence > (SELECT coalesce(max(sequence), 0) FROM verdicts)",
    )?;
    let mut insert = db.prepare_cached("INSERT INTO verdicts VALUES (?, ?, ?, ?)")?;
    let mut rows = unindexed.query([])?;
    while let Some(row) = rows.next()? {
        let payload = signing::stored_payload(&row.get::<_, Vec<u8>>(1)?).unwrap_or_default();
        let receipt = serde_json::from_slice::<Statement>(&payload).ok().map(|statement| statement.predicate);
        let receipt = receipt.filter(|receipt| Role::of(&receipt.approval) == Role::Runner);
        let (tree, entry) = receipt
            .map(|Receipt { tree, run_id, plan_digest, verdict, finished_at, .. }| {
                (tree.to_string(), EarlierVerdict { run_id, plan_digest, verdict, finished_at })
            })
            .unzip();
        let failed = entry.as_ref().is_some_and(|entry| entry.verdict == Verdict::Failed);
        insert.execute(params![row.get::<_, i64>(0)?, tree, failed, to_json(&entry)?])?;
    }
    Ok(())
}
