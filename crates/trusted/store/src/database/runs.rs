//! Reading runs back.

use std::time::Duration;

use countersign_format::{
    approval::{Approval, Approver, Channel},
    error::{Error, Result},
    fleet::Pool,
    ids::{CommitId, PlanDigest, RunId},
    outcome::CheckResult,
    plan::{SealedPlan, Worktree},
    run::{Origin, RunState, WaitForRoom},
    units::now,
};
use jiff::Timestamp;
use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::{Queried, from_json, id, prefix_range};
use crate::{Store, records::unknown_run};

/// What was asked of a human, fixed at the moment of asking.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub run_id: RunId,
    pub digest: PlanDigest,
    pub commit: CommitId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    pub origin: Origin,
    pub channel: Channel,
    pub approver: Approver,
    /// Some for a request that was put in the queue. Its channel and approver are then settled by the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<String>,
    pub requested_at: Timestamp,
    pub expires_at: Timestamp,
    /// Where a fleet's run is signed: what its receipt will say of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Pool>,
}

#[derive(Debug)]
pub struct RunRecord {
    pub request: Request,
    pub state: RunState,
    pub approval: Option<Approval>,
    pub refusal: Option<Error>,
    pub progress: Vec<CheckResult>,
    pub envelope: Option<Vec<u8>>,
    /// Only in a fleet: while no worker has taken it.
    pub waiting: Option<WaitForRoom>,
    /// Only in a fleet: from a worker that had been given up for lost.
    pub late_envelope: Option<Vec<u8>>,
}

impl Request {
    /// A question that is asked now, and can be answered for so many seconds.
    pub fn new(plan: &SealedPlan, origin: Origin, channel: Channel, approver: Approver, seconds: u64) -> Result<Self> {
        let requested_at = now();
        Ok(Self {
            run_id: RunId::random()?,
            digest: plan.digest().clone(),
            commit: plan.commit.clone(),
            worktree: plan.worktree.clone(),
            origin,
            channel,
            approver,
            requested_by: None,
            requested_at,
            expires_at: requested_at.checked_add(Duration::from_secs(seconds)).unwrap_or(requested_at),
            pool: None,
        })
    }

    /// The one that an approval answered.
    pub fn behind(approval: &Approval, plan: &SealedPlan, origin: Origin, pool: Pool) -> Self {
        let Approval { run_id, channel, approver, requested_by, requested_at, expires_at, .. } = approval.clone();
        let (digest, commit, worktree) = (plan.digest().clone(), plan.commit.clone(), plan.worktree.clone());
        let pool = Some(pool);
        Self {
            run_id,
            digest,
            commit,
            worktree,
            origin,
            channel,
            approver,
            requested_by,
            requested_at,
            expires_at,
            pool,
        }
    }
}

/// One statement, so that a run that finishes meanwhile is seen before or after, never between.
/// Results come in hex, so that no byte of one can spoil the list.
const SELECT: &str = "
    SELECT request, json_quote(state) || '' AS state, approval, refusal, envelope,
           (SELECT json_group_array(hex(result) ORDER BY position)
            FROM progress WHERE progress.run_id = runs.run_id) AS progress
    FROM runs LEFT JOIN receipts USING (run_id)";

impl Store {
    pub fn run(&self, run: &RunId) -> Result<RunRecord> {
        self.read(|db| {
            let mut query = db.prepare_cached(&format!("{SELECT} WHERE run_id = ?"))?;
            query.query_and_then([run.as_ref()], record)?.next().unwrap_or_else(|| Err(unknown_run(run).into()))
        })
    }

    /// The latest first.
    pub fn latest_runs(&self, limit: u32) -> Result<Vec<RunRecord>> {
        self.read(|db| {
            let mut query = db.prepare(&format!("{SELECT} ORDER BY id DESC LIMIT ?"))?;
            query.query_and_then([limit], record)?.collect()
        })
    }

    /// The latest approval for this source, of any plan but `except`; a visitor's word is not one.
    /// Looks only so far back, to stay quick.
    pub fn last_approved(&self, source: &str, except: Option<&PlanDigest>) -> Result<Option<Approval>> {
        self.read(|db| {
        let mut query = db.prepare_cached(
            "SELECT approval FROM runs WHERE id > (SELECT max(id) FROM runs) - 2000 AND approval IS NOT NULL
             AND (approval ->> '$.approver_authenticated' OR approval ->> '$.channel' NOT IN ('rest', 'web', 'telegram'))
             AND request ->> '$.origin.source' = ? AND digest IS NOT ? ORDER BY id DESC LIMIT 1",
        )?;
        query
            .query_and_then((source, except.map(AsRef::<str>::as_ref)), |row| from_json(row, "approval"))?
            .next()
            .transpose()
})
    }

    /// At most two, which is enough to tell that a prefix is ambiguous.
    pub fn runs_starting(&self, prefix: &str) -> Result<Vec<RunId>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT run_id FROM runs WHERE run_id >= ? AND run_id < ? LIMIT 2")?;
            query.query_and_then(prefix_range(prefix), |row| id(row, 0))?.collect()
        })
    }

    pub fn receipt_count(&self) -> Result<u64> {
        let count = "SELECT coalesce(max(sequence), 0) FROM receipts";
        let last: i64 = self.read(|db| Ok(db.query_row(count, [], |row| row.get(0))?))?;
        Ok(last.unsigned_abs())
    }
}

fn record(row: &Row<'_>) -> Queried<RunRecord> {
    let progress: Vec<String> = from_json(row, "progress").unwrap_or_default();
    Ok(RunRecord {
        request: from_json(row, "request")?,
        state: from_json(row, "state")?,
        approval: from_json(row, "approval")?,
        refusal: from_json(row, "refusal")?,
        // A damaged result makes its check `interrupted`. It must not keep the run from its receipt.
        progress: progress
            .iter()
            .filter_map(|result| serde_json::from_slice(&hex::decode(result).ok()?).ok())
            .collect(),
        envelope: row.get("envelope")?,
        waiting: None,
        late_envelope: None,
    })
}
