//! Whose plans, runs and requests are whose, among the service's callers.

use countersign_format::{
    error::Result,
    ids::{PlanDigest, RunId, Sha256},
    run::{Origin, PlanView},
};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{Queried, Survives, from_json, id, to_json};
use crate::Store;

/// The caller that is the store's own account, come from another machine.
pub const OWNER: &str = "ssh";

pub struct Submitted {
    pub content: Sha256,
    pub run: RunId,
}

/// A caller's request for a place in the queue, which is stored in one step with its run.
#[derive(Serialize, Deserialize)]
pub struct Asker {
    pub caller: String,
    pub is_visitor: bool,
    pub request: String,
    pub content: Sha256,
}

impl Asker {
    pub(super) fn record(&self, db: &Connection, run: &RunId) -> Queried<()> {
        db.execute(GIVE_RUN, params![run.as_ref(), self.caller, self.is_visitor])?;
        db.execute(SUBMIT, params![self.caller, self.request, self.content.as_ref(), run.as_ref()])?;
        Ok(())
    }
}

pub(super) const GIVE_RUN: &str = "INSERT INTO caller_runs (run_id, caller, is_visitor) VALUES (?, ?, ?)";
const SUBMIT: &str = "INSERT OR REPLACE INTO submissions VALUES (?, ?, ?, ?)";

/// Kept in a home's store, or in a fleet's database.
pub trait Callers {
    fn give_plan(&self, caller: &str, view: &PlanView) -> Result<()>;
    /// Where this caller made that plan, if they did.
    fn origin_for(&self, caller: &str, digest: &PlanDigest) -> Result<Option<Origin>>;
    /// The caller whose run it is, and whether they are a visitor.
    fn caller_of(&self, run: &RunId) -> Result<Option<(String, bool)>>;
    /// Those that were submitted, the latest first.
    fn runs_of(&self, caller: &str, limit: u32) -> Result<Vec<RunId>>;
    /// Those that were submitted and have not ended, if there are so many.
    fn jobs_of(&self, caller: &str, at_least: u64) -> Result<Vec<RunId>>;
    fn submission(&self, caller: &str, request: &str) -> Result<Option<Submitted>>;
    fn record_submission(&self, caller: &str, request: &str, submitted: &Submitted) -> Result<()>;
    fn bytes_in_use(&self) -> Result<u64>;
    /// The stored secret; `fresh` becomes it if there is none.
    fn session_secret(&self, fresh: [u8; 32]) -> Result<[u8; 32]>;
    /// Each with the Telegram user who submitted it.
    fn unreported_runs(&self) -> Result<Vec<(i64, RunId)>>;
    fn mark_reported(&self, run: &RunId) -> Result<()>;
}

impl Callers for Store {
    fn give_plan(&self, caller: &str, view: &PlanView) -> Result<()> {
        self.write(Survives::Crash, |db| {
            let row = [caller, view.plan.digest().as_ref(), &to_json(&view.origin)?];
            Ok(db.execute("INSERT OR REPLACE INTO caller_plans VALUES (?, ?, ?)", row).map(drop)?)
        })
    }

    fn origin_for(&self, caller: &str, digest: &PlanDigest) -> Result<Option<Origin>> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT origin FROM caller_plans WHERE caller = ? AND digest = ?")?;
            query.query_and_then([caller, digest.as_ref()], |row| from_json(row, "origin"))?.next().transpose()
        })
    }

    fn caller_of(&self, run: &RunId) -> Result<Option<(String, bool)>> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT caller, is_visitor FROM caller_runs WHERE run_id = ?")?;
            Ok(query.query_row([run.as_ref()], |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
        })
    }

    fn runs_of(&self, caller: &str, limit: u32) -> Result<Vec<RunId>> {
        self.read(|db| {
            let mut query = db.prepare_cached(
                "SELECT run_id FROM caller_runs CROSS JOIN submissions USING (run_id)
             WHERE caller_runs.caller = ? ORDER BY id DESC LIMIT ?",
            )?;
            query.query_and_then(params![caller, limit], |row| id(row, 0))?.collect()
        })
    }

    fn jobs_of(&self, caller: &str, at_least: u64) -> Result<Vec<RunId>> {
        let select = "SELECT run_id FROM submissions CROSS JOIN runs USING (run_id)
                      WHERE caller = ? AND state IN ('pending', 'running')";
        let jobs: Vec<RunId> =
            self.read(|db| db.prepare_cached(select)?.query_and_then([caller], |row| id(row, 0))?.collect())?;
        Ok(if jobs.len() as u64 >= at_least { jobs } else { Vec::new() })
    }

    fn submission(&self, caller: &str, request: &str) -> Result<Option<Submitted>> {
        self.read(|db| {
            let mut query = db
                .prepare_cached("SELECT content_sha256, run_id FROM submissions WHERE caller = ? AND request_id = ?")?;
            let row: Option<(String, String)> =
                query.query_row([caller, request], |row| Ok((row.get(0)?, row.get(1)?))).optional()?;
            let Some((content, run)) = row else { return Ok(None) };
            Ok(Some(Submitted { content: content.try_into()?, run: run.try_into()? }))
        })
    }

    fn record_submission(&self, caller: &str, request: &str, submitted: &Submitted) -> Result<()> {
        self.write(Survives::PowerLoss, |db| {
            let row = params![caller, request, submitted.content.as_ref(), submitted.run.as_ref()];
            Ok(db.execute(SUBMIT, row).map(drop)?)
        })
    }

    fn bytes_in_use(&self) -> Result<u64> {
        let used = "SELECT (page_count - freelist_count) * page_size
                    FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        self.read(|db| Ok(db.query_row(used, [], |row| row.get::<_, i64>(0))?.unsigned_abs()))
    }

    fn session_secret(&self, fresh: [u8; 32]) -> Result<[u8; 32]> {
        self.write(Survives::PowerLoss, |db| {
            db.execute("INSERT OR IGNORE INTO session_secret VALUES (1, ?)", [fresh])?;
            Ok(db.query_row("SELECT secret FROM session_secret", [], |row| row.get(0))?)
        })
    }

    fn unreported_runs(&self) -> Result<Vec<(i64, RunId)>> {
        self.read(|db| {
            let mut query = db.prepare(
                "SELECT CAST(substr(caller, length('telegram:') + 1) AS INTEGER), run_id FROM submissions
             WHERE caller GLOB 'telegram:*' AND run_id IS NOT NULL
               AND run_id NOT IN (SELECT run_id FROM telegram_reports)",
            )?;
            query.query_and_then([], |row| Ok((row.get(0)?, id(row, 1)?)))?.collect()
        })
    }

    fn mark_reported(&self, run: &RunId) -> Result<()> {
        self.write(Survives::Crash, |db| {
            Ok(db.execute("INSERT OR IGNORE INTO telegram_reports VALUES (?)", [run.as_ref()]).map(drop)?)
        })
    }
}

impl Store {
    pub fn give_run(&self, caller: &str, is_visitor: bool, run: &RunId) -> Result<()> {
        self.write(Survives::Crash, |db| {
            Ok(db.execute(GIVE_RUN, params![run.as_ref(), caller, is_visitor]).map(drop)?)
        })
    }

    /// Drops the oldest output of one visitor, or of all, until the rest fits. Nobody else's is touched.
    pub fn drop_visitor_logs_over(&self, caller: Option<&str>, cap: u64) -> Result<()> {
        self.write(Survives::Crash, |db| {
            let drop_oldest = "DELETE FROM logs WHERE run_id IN (
                SELECT run_id FROM (
                    SELECT run_id, sum(length(bytes)) OVER (ORDER BY logs.id DESC) AS with_later
                    FROM logs CROSS JOIN caller_runs USING (run_id) WHERE is_visitor AND caller = coalesce(?, caller))
                WHERE with_later > ? AND run_id NOT IN (SELECT run_id FROM jobs))";
            Ok(db.execute(drop_oldest, params![caller, cap.cast_signed()]).map(drop)?)
        })
    }
}
