//! Whose plans, runs and requests are whose, and what they have used of their quotas.

use countersign_format::{
    error::{Error, Result},
    ids::{PlanDigest, RunId},
    run::{Origin, PlanView},
    units::now,
};
use countersign_store::database::{Callers, Charges, Submitted};
use jiff::Timestamp;

use super::{Database, count, damaged, from_json, get, parsed, records::run_ids, to_json};

impl Callers for Database {
    fn give_plan(&self, caller: &str, view: &PlanView) -> Result<()> {
        let insert = "INSERT INTO caller_plans (caller, digest, origin) VALUES ($1, $2, $3)
                      ON CONFLICT (digest, caller) DO UPDATE SET origin = $3, made_at = now()";
        self.execute(insert, &[&caller, &view.plan.digest().as_ref(), &to_json(&view.origin)?])
    }

    fn origin_for(&self, caller: &str, digest: &PlanDigest) -> Result<Option<Origin>> {
        let select = "SELECT origin FROM caller_plans WHERE caller = $1 AND digest = $2";
        self.row(select, &[&caller, &digest.as_ref()])?.map(|row| from_json(&row, "origin")).transpose()
    }

    fn caller_of(&self, run: &RunId) -> Result<Option<(String, bool)>> {
        let row = self.row("SELECT caller, is_visitor FROM runs WHERE run_id = $1", &[&run.as_ref()])?;
        row.map(|row| Ok((get(&row, "caller")?, get(&row, "is_visitor")?))).transpose()
    }

    fn runs_of(&self, caller: &str, limit: u32) -> Result<Vec<RunId>> {
        let select = "SELECT run_id FROM runs WHERE caller = $1 AND run_id IN (SELECT run_id FROM submissions)
                      ORDER BY id DESC LIMIT $2";
        run_ids(&self.rows(select, &[&caller, &i64::from(limit)])?)
    }

    fn jobs_of(&self, caller: &str, at_least: u64) -> Result<Vec<RunId>> {
        let select = "WITH jobs AS (
                          SELECT run_id FROM runs
                          WHERE caller = $1 AND state IN ('pending', 'waiting', 'granted', 'closing')
                            AND (state <> 'pending' OR is_queued AND expires_ms > $3)
                            AND (SELECT bound FROM open_runs_at_most) >= $2)
                      SELECT run_id FROM jobs WHERE (SELECT count(*) FROM jobs) >= $2";
        run_ids(&self.rows(select, &[&caller, &at_least.cast_signed(), &now().as_millisecond()])?)
    }

    fn submission(&self, caller: &str, request: &str) -> Result<Option<Submitted>> {
        let select = "SELECT content, run_id FROM submissions WHERE caller = $1 AND request_id = $2";
        let row = self.row(select, &[&caller, &request])?;
        row.map(|row| Ok(Submitted { content: parsed(&row, "content")?, run: parsed(&row, "run_id")? })).transpose()
    }

    fn record_submission(&self, caller: &str, request: &str, submitted: &Submitted) -> Result<()> {
        let insert = "INSERT INTO submissions VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        self.execute(insert, &[&caller, &request, &submitted.content.as_ref(), &submitted.run.as_ref()])
    }

    /// Without the packs, which are dropped when they have not been used.
    fn bytes_in_use(&self) -> Result<u64> {
        let select = "SELECT sum(pg_total_relation_size(name::regclass))::bigint AS bytes
                      FROM unnest(ARRAY['plans', 'runs', 'receipts', 'logs']) AS name";
        self.row(select, &[])?.map_or(Ok(0), |row| count(&row, "bytes"))
    }

    fn session_secret(&self, fresh: [u8; 32]) -> Result<[u8; 32]> {
        let update = "UPDATE settings SET session_secret = coalesce(session_secret, $1) RETURNING session_secret";
        let stored: Vec<u8> =
            self.row(update, &[&&fresh[..]])?.map_or(Ok(Vec::new()), |row| get(&row, "session_secret"))?;
        stored.try_into().map_err(|_| damaged("session_secret", &"it is not 32 bytes long"))
    }

    fn unreported_runs(&self) -> Result<Vec<(i64, RunId)>> {
        let select = "SELECT substr(caller, length('telegram:') + 1)::bigint AS sender, run_id FROM runs
                      WHERE caller LIKE 'telegram:%' AND NOT is_reported AND run_id IN (SELECT run_id FROM submissions)";
        self.rows(select, &[])?.iter().map(|row| Ok((get(row, "sender")?, parsed(row, "run_id")?))).collect()
    }

    fn mark_reported(&self, run: &RunId) -> Result<()> {
        self.execute("UPDATE runs SET is_reported = true WHERE run_id = $1", &[&run.as_ref()])
    }
}

impl Charges for Database {
    fn count_charges(&self, quota: &str, caller: Option<&str>) -> Result<u64> {
        let select =
            "SELECT count(*) FROM charges WHERE quota = $1 AND expires_ms > $2 AND caller = coalesce($3, caller)";
        self.row(select, &[&quota, &now().as_millisecond(), &caller])?.map_or(Ok(0), |row| count(&row, "count"))
    }

    /// Their numbers bound them, so they are counted only near the limit.
    fn has_reached(&self, limit: u64, quota: &str, caller: Option<&str>) -> Result<bool> {
        let bound = self.row("SELECT coalesce(max(id) - min(id) + 1, 0) AS bound FROM charges", &[])?;
        Ok(bound.map_or(Ok(0), |row| count(&row, "bound"))? >= limit && self.count_charges(quota, caller)? >= limit)
    }

    fn charges(&self, quota: &str, caller: Option<&str>) -> Result<Vec<Timestamp>> {
        let select =
            "SELECT expires_ms FROM charges WHERE quota = $1 AND expires_ms > $2 AND caller = coalesce($3, caller)
                      ORDER BY expires_ms";
        let rows = self.rows(select, &[&quota, &now().as_millisecond(), &caller])?;
        rows.iter().map(|row| Timestamp::from_millisecond(get(row, "expires_ms")?).map_err(Error::storage)).collect()
    }

    fn charge(&self, quota: &str, caller: &str, until: Timestamp) -> Result<()> {
        let insert = "INSERT INTO charges (quota, caller, expires_ms) VALUES ($1, $2, $3)";
        self.execute(insert, &[&quota, &caller, &until.as_millisecond()])
    }

    fn refund(&self, quota: &str, caller: &str) -> Result<()> {
        let latest = "DELETE FROM charges WHERE id = (SELECT max(id) FROM charges WHERE quota = $1 AND caller = $2)";
        self.execute(latest, &[&quota, &caller])
    }
}
