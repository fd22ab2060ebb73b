//! Where countersign keeps things: by XDG, or all under `COUNTERSIGN_HOME`.

use std::{
    env,
    ffi::OsString,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use countersign_format::error::{AtPath, Code, Error, Result};
use serde::{Deserialize, Serialize};

const CONFIG: Base = Base { variable: "XDG_CONFIG_HOME", under_home: ".config" };
const STATE: Base = Base { variable: "XDG_STATE_HOME", under_home: ".local/state" };

const STATE_FOLDERS: [&str; 14] = [
    "analysis",
    "downloads",
    "fleet",
    "keys",
    "layers",
    "line",
    "owners",
    "parcels",
    "received",
    "scratch",
    "service",
    "snapshots",
    "store",
    "toolchains",
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
}

/// One of XDG's base folders.
struct Base {
    variable: &'static str,
    under_home: &'static str,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(folder) = named_whole() {
            let folder = path::absolute(&folder).at(Path::new(&folder))?;
            return Ok(Self { config: folder.clone(), state: folder });
        }
        Ok(Self { config: CONFIG.folder()?, state: STATE.folder()? })
    }

    /// What a process would find that was started without `XDG_*`. None under `COUNTERSIGN_HOME`, which stands alone.
    pub fn without_xdg() -> Option<Self> {
        if named_whole().is_some() {
            return None;
        }
        Some(Self { config: CONFIG.by_default()?, state: STATE.by_default()? })
    }

    /// As another process of ours was told it, by `folders`.
    pub fn at(config: PathBuf, state: PathBuf) -> Self {
        Self { config, state }
    }

    /// This home, but for the folders that the environment names.
    pub fn unless_named(self) -> Self {
        Self { config: CONFIG.named().unwrap_or(self.config), state: STATE.named().unwrap_or(self.state) }
    }

    /// No check may see into these.
    pub fn folders(&self) -> [&Path; 2] {
        [&self.config, &self.state]
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn profiles(&self) -> PathBuf {
        self.config.join("profiles")
    }

    /// Only the runner reads what is in it.
    pub fn keys(&self) -> PathBuf {
        self.state.join("keys")
    }

    /// A folder of state, made on first use. Each is private by itself, because
    /// `COUNTERSIGN_HOME` may name a folder that is not.
    pub fn state(&self, name: &str) -> Result<PathBuf> {
        debug_assert!(STATE_FOLDERS.iter().any(|known| name.starts_with(known)));
        let folder = self.state.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)?;
        Ok(folder)
    }

    /// Makes every folder of state that can be made. One that came later would be closed to a confined process.
    pub fn furnish(&self) {
        for name in STATE_FOLDERS {
            let _ = self.state(name);
        }
    }

    /// For a reader, which can do without the folder and must work on a disk that is full or read-only.
    pub fn state_if_possible(&self, name: &str) -> PathBuf {
        self.state(name).unwrap_or_else(|_| self.state.join(name))
    }
}

fn named_whole() -> Option<OsString> {
    env::var_os("COUNTERSIGN_HOME").filter(|folder| !folder.is_empty())
}

impl Base {
    fn folder(&self) -> Result<PathBuf> {
        self.named().or_else(|| self.by_default()).ok_or_else(|| {
            Error::new(Code::InvalidConfig, "there is no home folder to keep runs in", "Set HOME or COUNTERSIGN_HOME.")
        })
    }

    fn named(&self) -> Option<PathBuf> {
        ours_under(env::var_os(self.variable)?.into())
    }

    fn by_default(&self) -> Option<PathBuf> {
        ours_under(env::home_dir()?.join(self.under_home))
    }
}

fn ours_under(base: PathBuf) -> Option<PathBuf> {
    base.is_absolute().then(|| base.join("countersign"))
}
