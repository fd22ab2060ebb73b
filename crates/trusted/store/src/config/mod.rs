//! The operator's settings. Nothing that an agent or a repository says reaches them.

mod fleet;
mod memory;
mod moved;
mod service;
mod telegram;

use std::{
    collections::BTreeMap,
    io,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use countersign_format::{
    error::{Code, Error, Result},
    text::{decode_saved, parse_toml},
    units::{GIB, MIB},
};
use countersign_host::{files, home::Home};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    fleet::{DatabaseUrl, Destination, FleetConfig, KnownKey},
    service::{Allowance, ServiceConfig, origin},
    telegram::BotToken,
};

/// The operator's settings. The file is optional, and at most 1 MiB. A running server reads it only when it starts.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How long a prompt, a form or a queued request can be answered: 1 to 3600.
    pub approval_expiry_seconds: u64,
    /// Where an agent's request is put to a human. If this or `COUNTERSIGN_MCP_APPROVAL` says `terminal`, no form is
    /// shown.
    pub mcp_approval: ApprovalRoute,
    /// How many requests may wait in the queue: 1 to 1000.
    pub max_waiting_requests: u64,
    /// How long an approved run waits for a busy host to have room: 1 to 86400.
    pub admission_wait_seconds: u64,
    /// A program and its arguments, run for each request that joins the queue. It gets one more argument, `A run waits
    /// for you: countersign approve RUN`, and the server's environment with `COUNTERSIGN_RUN`, `COUNTERSIGN_DIGEST` and
    /// `COUNTERSIGN_COMMIT`; no text of an agent's or a repository's. It runs with no shell, for at most 10 s and ten
    /// times a minute. If it fails, the server warns and the request still waits. `notify-send` needs
    /// `DBUS_SESSION_BUS_ADDRESS`.
    pub notify_command: Vec<String>,
    /// The runner that your commands and agents use, as with `--connect`: `ssh://HOST` or `unix:PATH`.
    /// `COUNTERSIGN_RUNNER` comes before it.
    pub connect: Option<String>,
    /// The SSH key that signs your approvals, as with `--sign`.
    pub signing_key: Option<PathBuf>,
    /// Approve with a passkey, as with `--browser`. `countersign passkey` sets it.
    pub approve_in_browser: bool,
    /// A file of the keys that may sign an approval.
    pub allowed_signers: Option<PathBuf>,
    /// Run nothing without a signature by one of those keys.
    pub require_signature: bool,
    /// Nor without one for which a FIDO token or a passkey was touched.
    pub require_touch: bool,
    /// Run without the namespaces or cgroups that this host cannot give.
    pub allow_reduced_isolation: bool,
    /// The profile of a plan that names none.
    pub default_profile: String,
    /// The profiles that may be asked for. Default all.
    pub offered_profiles: Option<Vec<String>>,
    /// The hosts that an agent may name in an https URL.
    pub agent_hosts: Vec<String>,
    /// The cap on stored source trees. Those used longest ago go, unless in use; planning brings one back.
    pub max_snapshots_mib: u64,
    /// Likewise for dependency layers.
    pub max_layers_mib: u64,
    /// Likewise for the archives that layers were made from.
    pub max_downloads_mib: u64,
    /// The cap on kept output. The oldest run's goes, with a warning, and its receipt still verifies.
    pub max_logs_mib: u64,
    /// Host files and folders that every check may read, at their real paths. One is refused if it is missing, holds
    /// your home folder, lies in countersign's own folders, or is at `/work`, `/checkout`, `/deps` or `/proc`.
    pub extra_mounts: Vec<PathBuf>,
    /// Defaults for a repository, by its absolute path or https URL.
    pub repositories: BTreeMap<String, RepositoryDefaults>,
    pub service: ServiceConfig,
    pub fleet: Option<FleetConfig>,
    pub memory: memory::MemoryConfig,
}

/// Where an agent's request is put to a human.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalRoute {
    /// A form of the agent's host.
    Form,
    /// The queue, for `countersign approve`.
    Terminal,
}

/// What a request for one repository means when it does not say.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RepositoryDefaults {
    /// It holds for the folders inside that path too.
    pub profile: Option<String>,
    /// As for `--only`.
    pub only: Vec<String>,
    /// Each as for `--check`.
    pub checks: Vec<String>,
    /// Whether a plan fetches what is not stored. It holds for the folders inside that path too.
    pub fetch_deps: Option<bool>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            approval_expiry_seconds: 300,
            mcp_approval: ApprovalRoute::Form,
            max_waiting_requests: 32,
            admission_wait_seconds: 1800,
            notify_command: Vec::new(),
            connect: None,
            signing_key: None,
            approve_in_browser: false,
            allowed_signers: None,
            require_signature: false,
            require_touch: false,
            allow_reduced_isolation: false,
            default_profile: "strict".to_owned(),
            offered_profiles: None,
            agent_hosts: ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"]
                .map(String::from)
                .into(),
            max_snapshots_mib: 4096,
            max_layers_mib: 16_384,
            max_downloads_mib: 4096,
            max_logs_mib: 1024,
            extra_mounts: Vec::new(),
            repositories: BTreeMap::new(),
            service: ServiceConfig::default(),
            fleet: None,
            memory: memory::MemoryConfig::default(),
        }
    }
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.config_file();
        read(&path)?
            .map_or_else(|| Ok(Self::default()), |text| Self::parse(&text).map_err(|cause| broken(&path, &cause)))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let config: Self = parse_toml(text).map_err(BotToken::hidden_in)?;
        within("approval_expiry_seconds", config.approval_expiry_seconds, 1..=3600)?;
        within("max_waiting_requests", config.max_waiting_requests, 1..=1000)?;
        within("admission_wait_seconds", config.admission_wait_seconds, 1..=86_400)?;
        within("max_snapshots_mib", config.max_snapshots_mib, 0..=GIB)?;
        within("max_layers_mib", config.max_layers_mib, 0..=GIB)?;
        within("max_downloads_mib", config.max_downloads_mib, 0..=GIB)?;
        within("max_logs_mib", config.max_logs_mib, 0..=GIB)?;
        if let Some(host) = config.agent_hosts.iter().find(|host| host.contains('/') || host.is_empty()) {
            return Err(format!("agent_hosts has \"{host}\"; give a host name alone, such as \"git.example.org\""));
        }
        let stores: Vec<PathBuf> = config.memory.stores.iter().map(|store| store.path.clone()).collect();
        for (setting, paths) in [
            ("memory.stores", stores.as_slice()),
            ("extra_mounts", config.extra_mounts.as_slice()),
            ("signing_key", config.signing_key.as_slice()),
            ("allowed_signers", config.allowed_signers.as_slice()),
        ] {
            if let Some(path) = paths.iter().find(|path| !path.is_absolute()) {
                return Err(format!("{setting} has \"{}\"; give an absolute path, with no ~", path.display()));
            }
        }
        if (config.require_signature || config.require_touch) && config.allowed_signers.is_none() {
            return Err("a signature is required, but anyone can make a key; name allowed_signers too".to_owned());
        }
        if let Some(key) = config.repositories.keys().find(|key| !key.starts_with('/') && !key.starts_with("https://"))
        {
            return Err(format!("repositories has \"{key}\"; give an absolute path, with no ~, or an https URL"));
        }
        if (config.approve_in_browser || config.service.approval_port.is_some()) && config.allowed_signers.is_none() {
            return Err(
                "a passkey approves only if allowed_signers lists it; `countersign passkey` makes one".to_owned()
            );
        }
        config.service.check()?;
        config.fleet.iter().try_for_each(FleetConfig::check)?;
        Ok(config)
    }

    pub fn require_a_fleet(&self, home: &Home) -> Result<&FleetConfig> {
        self.fleet.as_ref().ok_or_else(|| {
            let hint = "Add [fleet] with database = \"postgres://...\". docs/fleet.md has the steps.";
            Error::new(Code::InvalidConfig, format!("{} has no [fleet]", home.config_file().display()), hint)
        })
    }

    /// The defaults of a canonical folder, or of the closest above it. Checks hold only for the folder that is named.
    pub fn for_folder(&self, folder: &Path) -> RepositoryDefaults {
        let known = self.repositories.iter().filter_map(|(key, set)| Some((Path::new(key).canonicalize().ok()?, set)));
        match known.filter(|(path, _)| folder.starts_with(path)).max_by_key(|(path, _)| path.components().count()) {
            Some((path, defaults)) if path == folder => defaults.clone(),
            Some((_, defaults)) => RepositoryDefaults { only: Vec::new(), checks: Vec::new(), ..defaults.clone() },
            None => RepositoryDefaults::default(),
        }
    }

    pub fn for_url(&self, url: &str) -> RepositoryDefaults {
        let plain = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_ascii_lowercase();
        let found = self.repositories.iter().find(|(key, _)| plain(key) == plain(url));
        found.map(|(_, defaults)| defaults.clone()).unwrap_or_default()
    }
}

/// The text of an operator's file, if there is one.
pub fn read(path: &Path) -> Result<Option<String>> {
    match files::read_bounded(path, MIB) {
        Ok(bytes) => Ok(Some(decode_saved(&bytes))),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(broken(path, &cause.to_string())),
    }
}

pub fn broken(path: &Path, cause: &str) -> Error {
    Error::new(
        Code::InvalidConfig,
        format!("{}: {cause}", path.display()),
        "Correct or remove that file; docs/settings.md lists every setting.",
    )
}

pub fn within(setting: &str, value: u64, range: RangeInclusive<u64>) -> Result<u64, String> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(format!("{setting} is {value}, and must be from {} to {}", range.start(), range.end()))
}
