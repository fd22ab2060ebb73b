//! The tables, as a list of migrations. `user_version` counts those applied; a released one is never edited.

use rusqlite::{Connection, TransactionBehavior};

use crate::model::error::{Code, Error, Result};

const MIGRATIONS: &[&str] = &[
    include_str!("schema_1.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
    include_str!("schema_4.sql"),
    include_str!("schema_5.sql"),
];

/// The migrations that a store lacks.
pub struct Pending(&'static [&'static str]);

pub fn version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

impl Pending {
    pub fn after(applied: u32) -> Result<Self> {
        MIGRATIONS.get(applied as usize..).map(Self).ok_or_else(|| {
            Error::new(
                Code::StorageFailed,
                format!("the store has schema {applied}, and this countersign knows up to {}", MIGRATIONS.len()),
                "Upgrade countersign. The store was not touched.",
            )
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, connection: &mut Connection) -> rusqlite::Result<()> {
        connection.execute_batch("PRAGMA foreign_keys = ON")?;
        if self.is_empty() {
            return Ok(());
        }
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in self.0 {
            transaction.execute_batch(migration)?;
        }
        transaction.execute_batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))?;
        transaction.commit()
    }
}
