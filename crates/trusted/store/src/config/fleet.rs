//! The `[fleet]` table: the database that services and workers share, and whose keys each believes.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    signature::PublicKey,
    units::MIB,
};
use countersign_host::files;
use schemars::JsonSchema;
use serde::Deserialize;

use super::within;

const PEM_BEGIN: &str = "-----BEGIN";
const PEM_END: &str = "-----END PUBLIC KEY-----";

/// With this table, `serve` keeps its plans and runs in PostgreSQL, and `countersign worker` runs them.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FleetConfig {
    /// A URL such as `postgres://USER:PASSWORD@HOST/DATABASE`. TLS is required and the host's name is checked, except
    /// on loopback or a Unix socket. `?sslrootcert=FILE` trusts that file's authorities in place of the system's.
    #[schemars(with = "String")]
    pub database: DatabaseUrl,
    /// For a worker: the services whose grants it takes. Each is a PEM file from `/v1/keys` or `countersign key --all`,
    /// or a folder of `.pem` files. They are read anew for each job.
    #[serde(default)]
    pub service_keys: Vec<PathBuf>,
    /// For a service: likewise, the workers that may take its jobs. A policy that trusts the service's key trusts these.
    /// Default any worker, whose receipts then count only under its own key.
    pub worker_keys: Option<Vec<PathBuf>>,
    /// For a worker: the most jobs at a time, if it has the processors and memory for them. 1 to 1024.
    #[serde(default = "default_max_jobs")]
    pub max_jobs: u64,
    /// For a service: where it publishes receipts.
    #[serde(default)]
    pub publish: Vec<Destination>,
}

/// A repository whose branch `countersign-receipts` gets the receipt of every run, but for visitors' own.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// What `git push` is given, with the credentials of the service's account.
    pub remote: String,
    /// Patterns for the `source` of its runs, in which `*` matches anything: `"*/fares"`, or `"*"` for every run.
    /// Once one run matches, so does every run of the same files.
    pub sources: Vec<String>,
}

/// It may hold a password, so it is never shown.
#[derive(Clone, Deserialize)]
pub struct DatabaseUrl(String);

/// A key of a service or a worker, with what it is for.
#[derive(Debug, Clone)]
pub struct KnownKey {
    pub key: PublicKey,
    pub role: Role,
}

impl FleetConfig {
    pub fn service_keys(&self) -> Result<Vec<KnownKey>> {
        read_keys("fleet.service_keys", &self.service_keys)
    }

    /// None takes any worker, and vouches for none.
    pub fn worker_keys(&self) -> Result<Option<Vec<KnownKey>>> {
        self.worker_keys.as_ref().map(|paths| read_keys("fleet.worker_keys", paths)).transpose()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        within("fleet.max_jobs", self.max_jobs, 1..=1024)?;
        let mut paths = self.service_keys.iter().chain(self.worker_keys.iter().flatten());
        if let Some(path) = paths.find(|path| !path.is_absolute()) {
            return Err(format!("fleet has the path \"{}\"; give an absolute one, with no ~", path.display()));
        }
        if self.publish.iter().any(|it| it.sources.is_empty() || it.remote.is_empty()) {
            return Err("each of fleet.publish needs a remote, and at least one pattern in sources".to_owned());
        }
        Ok(())
    }
}

impl DatabaseUrl {
    pub fn expose(&self) -> &str {
        self.0.trim()
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[database]")
    }
}

impl KnownKey {
    /// A visitors' key earns only what a visitor may have.
    pub fn may_sign_for(&self, role: Role) -> bool {
        self.role == Role::Runner || role == Role::Visitor
    }
}

fn default_max_jobs() -> u64 {
    64
}

fn read_keys(setting: &str, paths: &[PathBuf]) -> Result<Vec<KnownKey>> {
    let mut keys = Vec::new();
    for path in paths.iter().flat_map(|path| files_at(path)) {
        let text = files::read_text(&path, MIB).map_err(|cause| cause.to_string());
        keys.extend(text.and_then(|text| parse_keys(&text)).map_err(|cause| {
            let hint = "Save there what `countersign key --all` prints on that machine.";
            Error::new(Code::InvalidConfig, format!("{setting} has {}: {cause}", path.display()), hint)
        })?);
    }
    // Under one label it is a visitors' key, whatever other files say.
    let visitors: Vec<PublicKey> = keys.iter().filter(|it| it.role == Role::Visitor).map(|it| it.key.clone()).collect();
    keys.retain(|it| it.role == Role::Visitor || !visitors.contains(&it.key));
    Ok(keys)
}

fn files_at(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    entries.flatten().map(|entry| entry.path()).filter(|file| file.extension() == Some("pem".as_ref())).collect()
}

/// A key has no way to say that it is a visitors' key, or not to be trusted, but by the line that countersign prints above it.
fn parse_keys(text: &str) -> Result<Vec<KnownKey>, String> {
    let mut keys = Vec::new();
    for part in text.trim().split_inclusive(PEM_END) {
        let (label, pem) = part.split_at(part.find(PEM_BEGIN).unwrap_or(0));
        let role = if label.trim_start().starts_with("visitor") { Role::Visitor } else { Role::Runner };
        let key = PublicKey::try_from(pem.to_owned())?;
        if !["retired", "not listed"].iter().any(|state| label.trim_end().ends_with(state)) {
            keys.push(KnownKey { key, role });
        }
    }
    if keys.is_empty() { Err("it holds no key that is in use".to_owned()) } else { Ok(keys) }
}
