//! Reading plans, runs and output back.

use countersign_format::{
    approval::Approval,
    error::{Error, Result},
    fleet::Voucher,
    ids::{ObjectId, PlanDigest, RunId, Sha256},
    plan::SealedPlan,
    run::{Origin, RunState, WaitForRoom},
    signature::{PublicKey, Signed},
};
use countersign_store::{
    Records,
    database::RunRecord,
    records::{stored_plan, unknown_run},
};
use jiff::Timestamp;
use tokio_postgres::Row;

use super::{Database, count, from_json, get, parsed};

/// One statement, so that a run that finishes meanwhile is seen before or after, never between.
macro_rules! select_runs {
    ($rest:literal) => {
        concat!(
            "SELECT request, state, approval, refusal, progress, expires_ms,
                (SELECT envelope FROM receipts WHERE run_id = runs.run_id AND NOT is_late) AS envelope,
                (SELECT envelope FROM receipts WHERE run_id = runs.run_id AND is_late) AS late_envelope,
                (SELECT count(*) FROM (SELECT FROM runs AS other
                 WHERE runs.state = 'waiting' AND other.state = 'waiting' AND other.id < runs.id LIMIT 1000) AS it) AS ahead
             FROM runs ",
            $rest
        )
    };
}

impl Records for Database {
    fn plan(&self, digest: &PlanDigest) -> Result<SealedPlan> {
        let row = self.row("SELECT bytes FROM plans WHERE digest = $1", &[&digest.as_ref()])?;
        stored_plan(row.map(|row| get(&row, "bytes")).transpose()?, digest)
    }

    fn origins(&self, digest: &PlanDigest) -> Result<Vec<Origin>> {
        let select = "SELECT origin FROM caller_plans WHERE digest = $1 ORDER BY made_at DESC";
        self.rows(select, &[&digest.as_ref()])?.iter().map(|row| from_json(row, "origin")).collect()
    }

    fn plans_starting(&self, prefix: &str) -> Result<Vec<PlanDigest>> {
        let select = "SELECT digest FROM plans WHERE starts_with(digest, $1) LIMIT 2";
        self.rows(select, &[&prefix])?.iter().map(|row| parsed(row, "digest")).collect()
    }

    fn run(&self, run: &RunId) -> Result<RunRecord> {
        record(&self.row(select_runs!("WHERE run_id = $1"), &[&run.as_ref()])?.ok_or_else(|| unknown_run(run))?)
    }

    fn latest_runs(&self, limit: u32) -> Result<Vec<RunRecord>> {
        self.rows(select_runs!("ORDER BY id DESC LIMIT $1"), &[&i64::from(limit)])?.iter().map(record).collect()
    }

    fn runs_starting(&self, prefix: &str) -> Result<Vec<RunId>> {
        run_ids(&self.rows("SELECT run_id FROM runs WHERE starts_with(run_id, $1) LIMIT 2", &[&prefix])?)
    }

    fn runs_on_tree(&self, tree: &ObjectId) -> Result<Vec<RunId>> {
        let select = "SELECT run_id FROM runs JOIN plans USING (digest)
                      WHERE trees @> ARRAY[$1] AND state = 'finished' ORDER BY changed_at DESC";
        run_ids(&self.rows(select, &[&tree.as_ref()])?)
    }

    fn last_approved(&self, source: &str, except: Option<&PlanDigest>) -> Result<Option<Approval>> {
        let select = "SELECT approval FROM runs WHERE source = $1 AND role = 'runner' AND digest IS DISTINCT FROM $2
                      ORDER BY id DESC LIMIT 1";
        let row = self.row(select, &[&as_text(source), &except.map(AsRef::<str>::as_ref)])?;
        row.map(|row| from_json(&row, "approval")).transpose()
    }

    fn unchecked_log(&self, run: &RunId, sha256: &Sha256) -> Result<Option<Vec<u8>>> {
        let row =
            self.row("SELECT bytes FROM logs WHERE run_id = $1 AND sha256 = $2", &[&run.as_ref(), &sha256.as_ref()])?;
        row.map(|row| get(&row, "bytes")).transpose()
    }
}

impl Database {
    /// Of the last run of that source which that service approved.
    pub fn last_voucher(&self, source: &str, service: &str) -> Result<Option<(PlanDigest, Signed<Voucher>)>> {
        let select = "SELECT digest, voucher FROM runs WHERE source = $1 AND role = 'runner' AND service = $2
                      ORDER BY id DESC LIMIT 1";
        let row = self.row(select, &[&as_text(source), &service])?;
        row.map(|row| Ok((parsed(&row, "digest")?, from_json(&row, "voucher")?))).transpose()
    }

    /// The keys that came with a run's receipts. Only the database says that they are a worker's or a service's.
    pub fn signers_of(&self, run: &RunId) -> Result<Vec<PublicKey>> {
        let rows = self.rows("SELECT signer FROM receipts WHERE run_id = $1", &[&run.as_ref()])?;
        rows.iter().map(|row| parsed(row, "signer")).collect()
    }
}

pub(super) fn run_ids(rows: &[Row]) -> Result<Vec<RunId>> {
    rows.iter().map(|row| parsed(row, "run_id")).collect()
}

/// PostgreSQL's text cannot hold a NUL.
pub(super) fn as_text(source: &str) -> String {
    source.replace('\0', "\u{fffd}")
}

fn record(row: &Row) -> Result<RunRecord> {
    let stored: &str = get(row, "state")?;
    let state = match stored {
        "pending" => RunState::Pending,
        "refused" => RunState::Refused,
        "finished" => RunState::Finished,
        _ => RunState::Running,
    };
    let expires_at = Timestamp::from_millisecond(get(row, "expires_ms")?).map_err(Error::storage)?;
    Ok(RunRecord {
        request: from_json(row, "request")?,
        state,
        approval: from_json(row, "approval")?,
        refusal: from_json(row, "refusal")?,
        progress: from_json(row, "progress").unwrap_or_default(),
        envelope: get(row, "envelope")?,
        waiting: (stored == "waiting").then_some(WaitForRoom { runs_ahead: count(row, "ahead")? as usize, expires_at }),
        late_envelope: get(row, "late_envelope")?,
    })
}
