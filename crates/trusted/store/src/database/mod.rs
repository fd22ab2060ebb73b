//! The SQLite database of plans, runs and receipts. Any number of processes may share it.

mod callers;
mod chain;
mod charges;
mod contracts;
mod jobs;
mod logs;
mod opening;
mod plans;
mod queue;
mod reserve;
mod runs;
mod telegram;
mod verdicts;

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use countersign_format::error::{Error, Result};
use countersign_host::home::Home;
use rusqlite::{Connection, ErrorCode, Row, Transaction, TransactionBehavior};
use serde::{Serialize, de::DeserializeOwned};

pub use self::{
    callers::{Asker, Callers, OWNER, Submitted},
    chain::{ChainEnd, Link, Receipted},
    charges::Charges,
    contracts::{ContractRow, ContractState, Marks, NewContract, OPERATOR},
    jobs::Completion,
    plans::UNUSED_KEPT,
    runs::{Request, RunRecord},
};
use self::{opening::Database, reserve::Reserve};

pub struct Store {
    folder: PathBuf,
    database: Mutex<Database>,
    reserve: Reserve,
}

/// Every write outlives the process. Only those that an approval or a receipt rests on wait for the disk.
#[derive(Clone, Copy)]
enum Survives {
    Crash,
    PowerLoss,
}

impl Store {
    pub fn open(home: &Home) -> Result<Self> {
        let folder = home.state("store")?;
        let reserve = Reserve::in_folder(&folder);
        let database = reserve.spend_if_needed(|| Database::open(&folder))?;
        Ok(Self { folder, database: Mutex::new(database), reserve })
    }

    /// For work that gives space back, and needs a little to do so.
    pub fn with_the_reserve<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        self.reserve.spend_if_needed(work)
    }

    /// Sets aside the disk space that a run's receipt will need.
    pub fn reserve_room(&self) -> Result<()> {
        self.reserve.fill()
    }

    fn read<T>(&self, look: impl FnOnce(&Connection) -> Queried<T>) -> Result<T> {
        look(&self.database().connection).map_err(|Failed(why)| why)
    }

    fn write<T>(&self, survives: Survives, change: impl FnOnce(&Transaction<'_>) -> Queried<T>) -> Result<T> {
        self.reserve.spend_if_needed(|| self.database().make_writable(&self.folder))?;
        transact(&mut self.database().connection, survives, change).map_err(|Failed(why)| why)
    }

    fn database(&self) -> MutexGuard<'_, Database> {
        self.database.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn transact<T>(
    connection: &mut Connection,
    survives: Survives,
    change: impl FnOnce(&Transaction<'_>) -> Queried<T>,
) -> Queried<T> {
    connection.execute_batch(match survives {
        Survives::Crash => "PRAGMA synchronous = NORMAL",
        Survives::PowerLoss => "PRAGMA synchronous = FULL",
    })?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let value = change(&transaction)?;
    transaction.commit()?;
    Ok(value)
}

/// Within a query, `?` takes SQLite's errors and ours alike.
type Queried<T> = Result<T, Failed>;

struct Failed(Error);

impl From<Error> for Failed {
    fn from(why: Error) -> Self {
        Self(why)
    }
}

impl From<rusqlite::Error> for Failed {
    fn from(cause: rusqlite::Error) -> Self {
        Self(failure(&cause))
    }
}

fn failure(cause: &rusqlite::Error) -> Error {
    let no_room_for_the_index =
        cause.sqlite_error().is_some_and(|e| e.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE);
    if no_room_for_the_index || cause.sqlite_error_code() == Some(ErrorCode::DiskFull) {
        return Error::disk_full("the disk that holds the store is full");
    }
    let failure = Error::storage(format!("the store failed: {cause}"));
    if matches!(cause.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt)) {
        let hint = "Restore the `store` folder from a backup, or move it aside to start an empty one.";
        return Error { hint: hint.to_owned(), ..failure };
    }
    failure
}

fn id<T: TryFrom<String, Error = Error>>(row: &Row<'_>, column: usize) -> Queried<T> {
    Ok(row.get::<_, String>(column)?.try_into()?)
}

fn from_json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Queried<T> {
    let text: Option<String> = row.get(column)?;
    let value = serde_json::from_str(text.as_deref().unwrap_or("null"));
    Ok(value.map_err(|cause| Error::storage(format!("the store has a damaged {column}: {cause}")))?)
}

fn to_json<T: Serialize>(value: &T) -> Result<String> {
    serde_json::to_string(value).map_err(Error::storage)
}

/// Bounds for a search by hex prefix: no hex digit sorts after `g`.
fn prefix_range(prefix: &str) -> [String; 2] {
    [prefix.to_owned(), format!("{prefix}g")]
}
