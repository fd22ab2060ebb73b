//! The database that a fleet shares. Each step of a run is one statement that names the state it leaves.

mod callers;
mod connecting;
mod members;
mod plans;
mod queue;
mod records;
mod requests;
mod results;
mod schema;
mod tidying;

use std::{
    collections::HashMap,
    future::{pending, poll_fn},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use countersign_format::error::{Code, Error, Result};
use countersign_store::config::DatabaseUrl;
use serde::{Serialize, de::DeserializeOwned};
use tokio::runtime::{Builder, Handle};
use tokio_postgres::{
    AsyncMessage, Client, Row, Statement,
    types::{FromSql, ToSql},
};

use self::connecting::{Connector, away, failure};
pub use self::{
    members::{Census, ListedWorker, WorkerState},
    schema::{Initialised, Pgmq},
};
pub(crate) use self::{
    members::{Member, Presence},
    queue::{Claimed, Granted, Lane, Search},
    results::{Closing, Seen, Unpublished},
};
use crate::Bell;

/// A database that is frozen, or cut off, gives no error of its own.
const PATIENCE: Duration = Duration::from_secs(15);
const LISTEN_AGAIN: Duration = Duration::from_millis(500);
/// The first half of each advisory lock's key.
const OUR_LOCKS: i32 = 0x6373_676e;

type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Database {
    connector: Connector,
    /// Of a thread that drives every connection.
    runtime: Handle,
    pool: Mutex<Pool>,
    returned: Condvar,
}

struct Pool {
    idle: Vec<Connection>,
    /// How many more may be lent.
    spare: usize,
}

struct Connection {
    client: Client,
    prepared: HashMap<&'static str, Statement>,
}

/// Goes back to the pool when it is dropped, unless it has failed.
struct Lent<'a> {
    database: &'a Database,
    connection: Option<Connection>,
}

/// Those who are told when a run needs them. A trigger in `schema.sql` does that.
#[derive(Clone, Copy)]
pub enum Audience {
    Workers,
    Services,
    Callers,
}

#[derive(Clone, Copy)]
pub enum Lock {
    /// From looking at a quota or a request id until the answer is acted on.
    Turn = 1,
    Schema,
}

/// Held against every process of the fleet, until it is dropped.
pub struct Held<'a>(Lent<'a>);

impl Database {
    /// Starts a thread, and does not connect yet.
    pub fn new(url: &DatabaseUrl, most_connections: usize) -> Result<Self> {
        let connector = Connector::new(url)?;
        let runtime = Builder::new_current_thread().enable_all().build().map_err(Error::storage)?;
        let handle = runtime.handle().clone();
        thread::Builder::new().spawn(move || runtime.block_on(pending::<()>())).map_err(Error::storage)?;
        let pool = Mutex::new(Pool { idle: Vec::new(), spare: most_connections });
        Ok(Self { connector, runtime: handle, pool, returned: Condvar::new() })
    }

    /// Rings each bell when there is news for its audience. A ring can be lost, so whoever waits looks now and then too.
    pub fn listen(&self, bells: Vec<(Audience, Arc<Bell>)>) {
        let connector = self.connector.clone();
        self.runtime.spawn(async move {
            loop {
                if let Ok((client, mut connection)) = connector.connect().await {
                    let listen: String =
                        bells.iter().map(|(audience, _)| format!("LISTEN {};", audience.channel())).collect();
                    let subscriber = tokio::spawn(async move {
                        let _ = client.batch_execute(&listen).await;
                        pending::<()>().await;
                    });
                    while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                        let AsyncMessage::Notification(news) = message else { continue };
                        let told = bells.iter().filter(|(audience, _)| audience.channel() == news.channel());
                        told.for_each(|(_, bell)| bell.ring());
                    }
                    subscriber.abort();
                }
                tokio::time::sleep(LISTEN_AGAIN).await;
            }
        });
    }

    /// The database takes it back from a holder that has gone silent.
    pub fn hold(&self, lock: Lock) -> Result<Held<'_>> {
        let mut held = Held(self.lend()?);
        held.0.script(&format!(
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'; SELECT pg_advisory_xact_lock({OUR_LOCKS}, {})",
            lock as i32
        ))?;
        Ok(held)
    }

    pub fn ping(&self) -> Result<()> {
        self.rows("SELECT 1", &[]).map(drop)
    }

    fn rows(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        self.lend()?.rows(sql, parameters)
    }

    fn row(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Option<Row>> {
        Ok(self.rows(sql, parameters)?.pop())
    }

    fn execute(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<()> {
        self.rows(sql, parameters).map(drop)
    }

    fn lend(&self) -> Result<Lent<'_>> {
        let waited = self.returned.wait_timeout_while(self.pool(), PATIENCE, |pool| pool.spare == 0);
        let (mut pool, _) = waited.unwrap_or_else(PoisonError::into_inner);
        pool.spare = pool.spare.checked_sub(1).ok_or_else(|| away("every connection to it is busy"))?;
        pool.idle.retain(|connection| !connection.client.is_closed());
        let mut lent = Lent { database: self, connection: pool.idle.pop() };
        drop(pool);
        if lent.connection.is_none() {
            let (client, connection) = self.runtime.block_on(self.connector.connect())?;
            self.runtime.spawn(connection);
            lent.connection = Some(Connection { client, prepared: HashMap::new() });
            // An approval or a receipt that was acknowledged must be on the disk.
            lent.script("SET search_path = countersign; SET synchronous_commit = on; SET jit = off")?;
        }
        Ok(lent)
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lent<'_> {
    fn rows(&mut self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        self.wait_for(async |Connection { client, prepared }| {
            if !prepared.contains_key(sql) {
                prepared.insert(sql, client.prepare(sql).await?);
            }
            client.query(&prepared[sql], parameters).await
        })
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.wait_for(async |connection| connection.client.batch_execute(sql).await)
    }

    fn wait_for<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T> {
        let mut connection = self.connection.take().ok_or_else(|| away("the connection was lost"))?;
        let done =
            self.database.runtime.block_on(async { tokio::time::timeout(PATIENCE, work(&mut connection)).await });
        let value = done.map_err(|_| away("it took too long to answer"))?.map_err(|cause| failure(&cause))?;
        self.connection = Some(connection);
        Ok(value)
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        let mut pool = self.database.pool();
        pool.idle.extend(self.connection.take());
        pool.spare += 1;
        self.database.returned.notify_one();
    }
}

impl Drop for Held<'_> {
    /// Whoever changed anything in it has committed that.
    fn drop(&mut self) {
        let _ = self.0.script("ROLLBACK");
    }
}

impl Audience {
    fn channel(self) -> &'static str {
        match self {
            Self::Workers => "countersign_workers",
            Self::Services => "countersign_services",
            Self::Callers => "countersign_callers",
        }
    }
}

fn get<'a, T: FromSql<'a>>(row: &'a Row, column: &str) -> Result<T> {
    row.try_get(column).map_err(|cause| damaged(column, &cause))
}

fn count(row: &Row, column: &str) -> Result<u64> {
    get::<i64>(row, column).map(i64::unsigned_abs)
}

/// An id or a key.
fn parsed<T: TryFrom<String, Error: std::fmt::Display>>(row: &Row, column: &str) -> Result<T> {
    get::<String>(row, column)?.try_into().map_err(|cause| damaged(column, &cause))
}

/// NULL is JSON's `null`. The columns are text, as `jsonb` cannot hold every string.
fn from_json<T: DeserializeOwned>(row: &Row, column: &str) -> Result<T> {
    serde_json::from_str(get::<Option<&str>>(row, column)?.unwrap_or("null")).map_err(|cause| damaged(column, &cause))
}

fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::storage)
}

fn damaged(column: &str, cause: &dyn std::fmt::Display) -> Error {
    let message = format!("the fleet's database has a damaged {column}: {:.300}", cause.to_string());
    Error::new(Code::StorageFailed, message, "Restore it from a backup.")
}
