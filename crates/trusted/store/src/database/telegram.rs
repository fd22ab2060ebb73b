//! How far a bot has read.

use countersign_format::{error::Result, units::now};
use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::Survives;
use crate::Store;

impl Store {
    pub fn next_update(&self, bot: i64) -> Result<Option<i64>> {
        let query = "SELECT next_update FROM telegram_offsets WHERE bot = ? AND expires_at_ms > ?";
        self.read(|db| Ok(db.query_row(query, [bot, now().as_millisecond()], |row| row.get(0)).optional()?))
    }

    pub fn set_next_update(&self, bot: i64, next: i64, until: Timestamp) -> Result<()> {
        self.write(Survives::PowerLoss, |db| {
            let row = [bot, next, until.as_millisecond()];
            Ok(db.execute("INSERT OR REPLACE INTO telegram_offsets VALUES (?, ?, ?)", row).map(drop)?)
        })
    }
}
