//! The ledger behind the visitors' quotas. It is on disk, so a restart forgives nothing.

use countersign_format::{
    error::{Error, Result},
    units::now,
};
use jiff::Timestamp;
use rusqlite::params;

use super::Survives;
use crate::Store;

/// Kept in a home's store, or in a fleet's database.
pub trait Charges {
    /// How many still count: of one caller, or of all.
    fn count_charges(&self, quota: &str, caller: Option<&str>) -> Result<u64>;
    fn has_reached(&self, limit: u64, quota: &str, caller: Option<&str>) -> Result<bool> {
        Ok(self.count_charges(quota, caller)? >= limit)
    }
    /// When each charge that still counts will stop counting, the soonest first: of one caller, or of all.
    fn charges(&self, quota: &str, caller: Option<&str>) -> Result<Vec<Timestamp>>;
    fn charge(&self, quota: &str, caller: &str, until: Timestamp) -> Result<()>;
    /// Takes back the caller's latest charge.
    fn refund(&self, quota: &str, caller: &str) -> Result<()>;
}

impl Charges for Store {
    fn count_charges(&self, quota: &str, caller: Option<&str>) -> Result<u64> {
        let count =
            "SELECT count(*) FROM charges WHERE quota = ? AND expires_at_ms > ? AND caller = coalesce(?, caller)";
        let row = params![quota, now().as_millisecond(), caller];
        self.read(|db| Ok(db.query_row(count, row, |row| row.get::<_, i64>(0))?.unsigned_abs()))
    }

    fn charges(&self, quota: &str, caller: Option<&str>) -> Result<Vec<Timestamp>> {
        self.read(|db| {
            let mut query = db.prepare_cached(
            "SELECT expires_at_ms FROM charges WHERE quota = ? AND expires_at_ms > ? AND caller = coalesce(?, caller)
             ORDER BY expires_at_ms",
        )?;
            query
                .query_and_then(params![quota, now().as_millisecond(), caller], |row| {
                    Ok(Timestamp::from_millisecond(row.get(0)?).map_err(Error::storage)?)
                })?
                .collect()
        })
    }

    fn charge(&self, quota: &str, caller: &str, until: Timestamp) -> Result<()> {
        self.write(Survives::Crash, |db| {
            db.execute(
                "DELETE FROM charges WHERE quota = ? AND expires_at_ms <= ?",
                params![quota, now().as_millisecond()],
            )?;
            db.execute("INSERT INTO charges VALUES (?, ?, ?)", params![quota, caller, until.as_millisecond()])?;
            Ok(())
        })
    }

    fn refund(&self, quota: &str, caller: &str) -> Result<()> {
        let latest =
            "DELETE FROM charges WHERE rowid = (SELECT max(rowid) FROM charges WHERE quota = ? AND caller = ?)";
        self.write(Survives::Crash, |db| Ok(db.execute(latest, [quota, caller]).map(drop)?))
    }
}
