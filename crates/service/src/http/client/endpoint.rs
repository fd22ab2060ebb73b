//! A runner that knows us by our account, and which one a command uses if none is named.

use std::{
    env, fmt, io,
    path::{Path, PathBuf},
    str::FromStr,
};

use countersign_format::{
    error::{Error, Result},
    units::KIB,
};
use countersign_host::{files, home::Home};
use countersign_store::config::{self, Config};
use nix::unistd::Uid;

use super::ssh::SshAddress;

/// Has a file for each uid that uses the protected runner, with the socket's address. Only root writes there.
pub const ACCOUNTS: &str = "/etc/countersign/accounts";
/// `local`, or an endpoint.
pub const CHOICE: &str = "COUNTERSIGN_RUNNER";

/// Only these have the routes for approvers, and take a commit that is sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    Socket(PathBuf),
    Ssh(SshAddress),
}

impl Endpoint {
    /// None where this account runs its checks itself.
    pub fn by_default() -> Result<Option<Self>> {
        Self::by_default_for(&Config::load(&Home::locate()?)?)
    }

    pub fn by_default_for(config: &Config) -> Result<Option<Self>> {
        let Some((place, address)) = choice(config)? else { return Ok(None) };
        let unusable = |_| {
            Error::invalid(
                format!("{place} is \"{:.200}\"", address.trim()),
                "Make it `local`, unix:PATH or ssh://HOST.",
            )
        };
        (address.trim() != "local").then(|| address.trim().parse().map_err(unusable)).transpose()
    }

    /// Whether that is the socket of a service on this machine, such as `countersign protect` sets up.
    pub fn is_protected() -> Result<bool> {
        Ok(matches!(Self::by_default()?, Some(Self::Socket(_))))
    }
}

/// Where it is said, and what. A home that is named outright does not use the protected runner.
fn choice(config: &Config) -> Result<Option<(String, String)>> {
    let is_set = |name| env::var(name).ok().filter(|value| !value.is_empty());
    if let Some(chosen) = is_set(CHOICE) {
        return Ok(Some((CHOICE.to_owned(), chosen)));
    }
    if let Some(chosen) = config.connect.clone() {
        return Ok(Some(("`connect` in config.toml".to_owned(), chosen)));
    }
    if is_set("COUNTERSIGN_HOME").is_some() {
        return Ok(None);
    }
    let file = Path::new(ACCOUNTS).join(Uid::effective().to_string());
    match files::read_text(&file, KIB) {
        Ok(address) => Ok(Some((file.display().to_string(), address))),
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => Ok(None),
        Err(cause) => Err(config::broken(&file, &cause.to_string())),
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.starts_with("ssh:") {
            return text.parse().map(Self::Ssh);
        }
        let path = text.strip_prefix("unix:").or(text.starts_with('/').then_some(text));
        let elsewhere = "a service serves approvers only on its socket; give unix:PATH, or ssh://HOST";
        path.map(|path| Self::Socket(path.into())).ok_or(elsewhere)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Socket(path) => write!(f, "unix:{}", path.display()),
            Self::Ssh(address) => address.fmt(f),
        }
    }
}
