//! The services and workers that are there, by their own word.

use std::env;

use countersign_format::{
    error::{Error, Result},
    json::word,
    plan::Resources,
    signature::PublicKey,
};
use jiff::Timestamp;
use serde::Serialize;

use super::{Database, count, get, parsed};

/// A worker, as it introduces itself.
pub struct Member {
    pub name: String,
    pub runner_key: PublicKey,
    pub visitor_key: PublicKey,
    pub room: Resources,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Working,
    Draining,
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerState {
    Working,
    Draining,
    Stopped,
    /// Nothing has been heard of it for ten seconds.
    Silent,
}

#[derive(Serialize)]
pub struct ListedWorker {
    pub key_id: String,
    /// Its host's.
    pub name: String,
    pub state: WorkerState,
    /// Why it would not get a service's jobs.
    pub problem: Option<&'static str>,
    pub jobs: u64,
    pub architecture: String,
    pub cpu_millicores: u64,
    pub memory_bytes: u64,
    pub version: String,
    pub seen_at: Timestamp,
    pub public_key: PublicKey,
    pub visitor_key: PublicKey,
}

pub struct Census {
    pub waiting: u64,
    pub running: u64,
    pub longest_wait_seconds: u64,
    pub receipts: u64,
}

impl Database {
    pub(crate) fn worker_is_there(&self, member: &Member, presence: Presence, trusts: &[String]) -> Result<()> {
        let insert =
            "INSERT INTO workers VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, now()) ON CONFLICT (worker) DO UPDATE
            SET (runner_key, visitor_key, name, version, architecture, cpu_millicores, memory_bytes, state, trusts, seen_at)
              = ($2, $3, $4, $5, $6, $7, $8, $9, $10, now())";
        let Member { name, runner_key, visitor_key, room } = member;
        let (id, [runner, visitor]) = (runner_key.id(), [runner_key, visitor_key].map(|key| String::from(key.clone())));
        let [cpu, memory] = [room.cpu_millicores, room.memory_bytes].map(|it| i64::try_from(it).unwrap_or(i64::MAX));
        let (version, architecture) = (env!("CARGO_PKG_VERSION"), env::consts::ARCH);
        let state = word(&presence);
        self.execute(insert, &[&id, &runner, &visitor, name, &version, &architecture, &cpu, &memory, &state, &trusts])
    }

    pub(crate) fn service_is_there(&self, service: &str, key_id: &str, admits: Option<Vec<String>>) -> Result<()> {
        let insert = "INSERT INTO services VALUES ($1, $2, $3, now())
                      ON CONFLICT (service) DO UPDATE SET key = $2, admits = $3, seen_at = now()";
        self.execute(insert, &[&service, &key_id, &admits])
    }

    /// Those of the last week. Each one's `problem` is with that service, or else with any that is there.
    pub fn workers(&self, service: Option<&str>) -> Result<Vec<ListedWorker>> {
        let select = "WITH there AS (SELECT key, admits FROM services
                                     WHERE coalesce(service = $1, seen_at > now() - interval '10 seconds'))
            SELECT *, EXISTS (SELECT FROM there WHERE worker <> ALL (admits) AND admits IS NOT NULL) AS is_unlisted,
                EXISTS (SELECT FROM there WHERE key <> ALL (trusts)) AS distrusts,
                seen_at < now() - interval '10 seconds' AS is_silent,
                (extract(epoch FROM seen_at) * 1000)::bigint AS seen_ms,
                (SELECT count(*) FROM runs WHERE worker = workers.worker AND NOT is_heard AND state = 'granted') AS jobs
            FROM workers ORDER BY name, worker";
        let worker = |row| {
            let state = match (get(row, "state")?, get(row, "is_silent")?) {
                ("stopped", _) => WorkerState::Stopped,
                (_, true) => WorkerState::Silent,
                ("draining", _) => WorkerState::Draining,
                _ => WorkerState::Working,
            };
            let problem = match (get(row, "is_unlisted")?, get(row, "distrusts")?) {
                (true, _) => Some("a service's fleet.worker_keys lacks its key, or has a file that cannot be read"),
                (_, true) => Some("its fleet.service_keys lacks a service's key, or has a file that cannot be read"),
                _ => None,
            };
            let public_key: PublicKey = parsed(row, "runner_key")?;
            Ok(ListedWorker {
                key_id: public_key.id(),
                name: get(row, "name")?,
                state,
                problem,
                jobs: count(row, "jobs")?,
                architecture: get(row, "architecture")?,
                cpu_millicores: count(row, "cpu_millicores")?,
                memory_bytes: count(row, "memory_bytes")?,
                version: get(row, "version")?,
                seen_at: Timestamp::from_millisecond(get(row, "seen_ms")?).map_err(Error::storage)?,
                public_key,
                visitor_key: parsed(row, "visitor_key")?,
            })
        };
        self.rows(select, &[&service])?.iter().map(worker).collect()
    }

    pub fn census(&self) -> Result<Census> {
        let select =
            "SELECT count(*) AS waiting, coalesce(extract(epoch FROM now() - min(changed_at)), 0)::bigint AS longest,
                (SELECT count(*) FROM runs WHERE state = 'granted' AND worker IS NOT NULL AND NOT is_heard) AS running,
                (SELECT count(*) FROM receipts) AS receipts
            FROM runs WHERE state = 'waiting'";
        let row = self.row(select, &[])?.ok_or_else(|| Error::storage("the database gave no count"))?;
        Ok(Census {
            waiting: count(&row, "waiting")?,
            running: count(&row, "running")?,
            longest_wait_seconds: count(&row, "longest")?,
            receipts: count(&row, "receipts")?,
        })
    }
}
