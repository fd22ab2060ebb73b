//! Runs that wait for a human: a caller's own challenge, or a request in the approvers' queue.

use countersign_format::{
    error::{Error, Result},
    ids::RunId,
    units::now,
};
use countersign_runner::fleet::Ending;
use countersign_store::database::{Asker, Request};

use super::{Database, from_json, records::as_text, to_json};

impl Database {
    /// The caller's earlier challenge, if it is still open, is refused with `withdrawn`.
    pub fn open_challenge(&self, request: &Request, caller: &str, is_visitor: bool, withdrawn: &Error) -> Result<()> {
        let withdraw = "UPDATE runs SET state = 'refused', refusal = $2
                        WHERE caller = $1 AND state = 'pending' AND NOT is_queued AND expires_ms > $3";
        self.execute(withdraw, &[&caller, &to_json(withdrawn)?, &now().as_millisecond()])?;
        self.insert(request, caller, is_visitor, None)
    }

    pub fn enqueue(&self, request: &Request, asker: &Asker) -> Result<()> {
        self.insert(request, &asker.caller, asker.is_visitor, Some(asker))
    }

    /// It may have lapsed.
    pub fn challenge_of(&self, caller: &str) -> Result<Option<Request>> {
        let select = "SELECT request FROM runs WHERE caller = $1 AND state = 'pending' AND NOT is_queued
                      ORDER BY id DESC LIMIT 1";
        self.row(select, &[&caller])?.map(|row| from_json(&row, "request")).transpose()
    }

    /// The oldest first.
    pub fn queued(&self) -> Result<Vec<Request>> {
        let select = "SELECT request FROM runs WHERE state = 'pending' AND is_queued AND expires_ms > $1 ORDER BY id";
        self.rows(select, &[&now().as_millisecond()])?.iter().map(|row| from_json(row, "request")).collect()
    }

    /// False if it was answered already.
    pub fn refuse(&self, run: &RunId, why: &Error) -> Result<bool> {
        let refuse =
            "UPDATE runs SET state = 'refused', refusal = $2 WHERE run_id = $1 AND state = 'pending' RETURNING true";
        Ok(self.row(refuse, &[&run.as_ref(), &to_json(why)?])?.is_some())
    }

    /// For a run that was approved. A service ends one that waits, and its worker one that runs.
    pub fn cancel(&self, run: &RunId) -> Result<()> {
        let cancel = "UPDATE runs SET is_cancelled = true, ending = CASE state WHEN 'waiting' THEN $2 END,
                          state = CASE state WHEN 'waiting' THEN 'closing' ELSE state END
                      WHERE run_id = $1 AND state IN ('waiting', 'granted')";
        self.execute(cancel, &[&run.as_ref(), &to_json(&Ending::Cancelled)?])
    }

    /// Whether all visitors together have so many approved runs that have not ended.
    pub fn visitors_have(&self, runs: u64) -> Result<bool> {
        let select = "SELECT FROM runs WHERE state IN ('waiting', 'granted', 'closing') AND is_visitor
                      AND (SELECT bound FROM open_runs_at_most) > $1 OFFSET $1 LIMIT 1";
        Ok(self.row(select, &[&runs.saturating_sub(1).cast_signed()])?.is_some())
    }

    fn insert(&self, request: &Request, caller: &str, is_visitor: bool, asker: Option<&Asker>) -> Result<()> {
        let insert = "WITH run AS (
                          INSERT INTO runs (run_id, digest, state, caller, is_visitor, source, request, expires_ms, is_queued)
                          VALUES ($1, $2, 'pending', $3, $4, $5, $6, $7, $8::text IS NOT NULL))
                      INSERT INTO submissions SELECT $3, $8, $9, $1 WHERE $8 IS NOT NULL";
        let (request_id, content) = asker.map(|asker| (asker.request.as_str(), asker.content.as_ref())).unzip();
        let (run, digest, source) = (request.run_id.as_ref(), request.digest.as_ref(), as_text(&request.origin.source));
        let (json, expires) = (to_json(request)?, request.expires_at.as_millisecond());
        self.execute(insert, &[&run, &digest, &caller, &is_visitor, &source, &json, &expires, &request_id, &content])
    }
}
