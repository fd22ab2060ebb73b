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

pub fn migrate(connection: &mut Connection) -> Result<()> {
    connection.execute_batch("PRAGMA foreign_keys = ON")?;
    let applied = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let Some(pending) = MIGRATIONS.get(applied..) else {
        return Err(Error::new(
            Code::StorageFailed,
            format!("the store has schema {applied}, and this countersign knows up to {}", MIGRATIONS.len()),
            "Upgrade countersign. The store was not touched.",
        ));
    };
    if pending.is_empty() {
        return Ok(());
    }
    connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in pending {
        transaction.execute_batch(migration)?;
    }
    transaction.execute_batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))?;
    Ok(transaction.commit()?)
}
