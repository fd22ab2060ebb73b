//! Where countersign keeps things: by XDG, or all under `COUNTERSIGN_HOME`.

use std::{
    env,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{self, Path, PathBuf},
};

use crate::model::error::{AtPath, Code, Error, Result};

#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
}

impl Home {
    pub fn locate() -> Result<Self> {
        if let Some(folder) = env::var_os("COUNTERSIGN_HOME").filter(|folder| !folder.is_empty()) {
            let folder = path::absolute(&folder).at(Path::new(&folder))?;
            return Ok(Self { config: folder.clone(), state: folder });
        }
        Ok(Self { config: xdg("XDG_CONFIG_HOME", ".config")?, state: xdg("XDG_STATE_HOME", ".local/state")? })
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

    /// A folder of state, made on first use. Each is private by itself, because
    /// `COUNTERSIGN_HOME` may name a folder that is not.
    pub fn state(&self, name: &str) -> Result<PathBuf> {
        let folder = self.state.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).at(&folder)?;
        Ok(folder)
    }
}

fn xdg(variable: &str, fallback: &str) -> Result<PathBuf> {
    let base = env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
    let base = base.or_else(|| Some(env::home_dir()?.join(fallback)).filter(|base| base.is_absolute()));
    base.map(|base| base.join("countersign")).ok_or_else(|| {
        Error::new(Code::InvalidConfig, "there is no home folder to keep runs in", "Set HOME or COUNTERSIGN_HOME.")
    })
}
