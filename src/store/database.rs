//! Opening the database: for writing if its disk allows that, and otherwise for reading.
//!
//! Even to read in WAL mode, SQLite makes two files beside the database (sqlite.org/wal.html#readonly).

use std::{
    env,
    fs::File,
    ops::Deref,
    os::unix::{ffi::OsStrExt, fs::OpenOptionsExt},
    path::Path,
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};
use tempfile::TempDir;

use super::schema::{self, Pending};
use crate::model::error::{AtPath, Code, Error, Result};

const FILE: &str = "countersign.db";
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

pub struct Database {
    pub connection: Connection,
    /// Why it is open only for reading.
    unwritable: Option<Error>,
    /// Holds the copy that is read in place of an older store which cannot be migrated.
    _copy: Option<TempDir>,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        // SQLite does not wait for its lock when it switches a new database to WAL, so openers take turns.
        let turn = File::open(folder).at(folder)?;
        turn.lock().at(folder)?;
        let path = folder.join(FILE);
        let named = |cause: Error| Error { message: format!("{}: {}", path.display(), cause.message), ..cause };
        let cause = match for_writing(&path).map_err(named)? {
            Ok(connection) => return Ok(Self { connection, unwritable: None, _copy: None }),
            Err(cause) => cause,
        };
        let is_read_only = matches!(cause.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen));
        let cause = named(cause.into());
        if !is_read_only && cause.code != Code::StorageFull {
            return Err(cause);
        }
        let Ok((connection, version)) = for_reading(&path) else { return Err(cause) };
        let pending = Pending::after(version).map_err(named)?;
        if pending.is_empty() {
            return Ok(Self { connection, unwritable: Some(cause), _copy: None });
        }
        let Ok((connection, copy)) = migrated_copy(&connection, &pending) else { return Err(cause) };
        Ok(Self { connection, unwritable: Some(cause), _copy: Some(copy) })
    }

    /// The disk may have room again by now.
    pub fn make_writable(&mut self, folder: &Path) -> Result<()> {
        if self.unwritable.is_some() {
            // The old one is closed first: closing a file drops every lock that this process has on it.
            self.connection = Connection::open_in_memory()?;
            *self = Self::open(folder)?;
        }
        self.unwritable.clone().map_or(Ok(()), Err)
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

/// The outer error is for a store of a later version.
fn for_writing(path: &Path) -> Result<rusqlite::Result<Connection>> {
    let (mut connection, version) = match Connection::open(path).and_then(with_version) {
        Ok(opened) => opened,
        Err(cause) => return Ok(Err(cause)),
    };
    Ok(Pending::after(version)?.apply(&mut connection).map(|()| connection))
}

fn for_reading(path: &Path) -> rusqlite::Result<(Connection, u32)> {
    let open = |options: &str| {
        let uri = format!("file:{}?{options}", percent_encode(path.as_os_str().as_bytes(), NON_ALPHANUMERIC));
        Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
    };
    // This takes locks and sees later writes, but needs both files to be there.
    if let Ok(opened) = open("readonly_shm=1").and_then(with_version) {
        return Ok(opened);
    }
    // Without them nobody is writing. A log that a crash or a backup left may still hold receipts.
    if !path.with_extension("db-wal").exists() {
        return open("immutable=1").and_then(with_version);
    }
    let connection = open("vfs=unix-none")?;
    // Having no locks, it would take itself for the last user, and delete a log that another has begun to write.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    with_version(connection)
}

fn with_version(connection: Connection) -> rusqlite::Result<(Connection, u32)> {
    connection.busy_timeout(LOCK_PATIENCE)?;
    schema::version(&connection).map(|version| (connection, version))
}

fn migrated_copy(original: &Connection, pending: &Pending) -> Result<(Connection, TempDir)> {
    let folder = TempDir::new().at(&env::temp_dir())?;
    let path = folder.path().join(FILE);
    // A temporary folder is open to others, and SQLite keeps the mode of an empty file that it is given.
    File::options().write(true).create_new(true).mode(0o600).open(&path).at(&path)?;
    original.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
    let mut copy = Connection::open(&path)?;
    pending.apply(&mut copy)?;
    Ok((copy, folder))
}
