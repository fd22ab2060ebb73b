//! The processes in which countersign runs its own untrusted code, and what each may reach.

use std::{
    env,
    ffi::OsString,
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use countersign_format::error::{Error, Result};
use countersign_host::{home::Home, programs::own};

use crate::confine;

pub const ARGUMENT: &str = "--confined";
/// Of a home's state, all that an errand may change.
const ERRAND_FOLDERS: [&str; 8] =
    ["analysis", "layers", "owners", "parcels", "scratch", "snapshots", "store", "toolchains"];

pub enum Role {
    /// Finds a project's checks and packages in this stored tree.
    ManifestReader(PathBuf),
    /// Finds the imports in the source files that it is sent.
    SourceParser,
    /// Reads what a check prints and reports. It keeps a long list of tests in this folder.
    ResultReader(PathBuf),
    /// Lists the packages that were fetched into this folder, and takes the project's own out.
    LayerFinisher(PathBuf),
    /// Passes a download stage's requests on to the operator's registries.
    Gateway(Home),
    /// Reads a repository for a server: to plan it, to analyse it, or to hold it to a contract.
    Errand(Home),
}

/// A process in one of those roles, with a socket as its standard input. It is killed when this is dropped.
pub struct Confined {
    process: Child,
    pub link: UnixStream,
}

impl Role {
    /// The first act of a process that was started with `ARGUMENT`. It has one thread.
    pub fn assume() -> Result<Self> {
        let role = Self::named(env::args_os().skip(2));
        let role = role.ok_or_else(|| Error::invalid("that is no role", "Only countersign starts it so."))?;
        match &role {
            Self::ManifestReader(tree) => confine::keep_only(Some(tree), None)?,
            Self::SourceParser => confine::keep_only(None, None)?,
            Self::ResultReader(folder) | Self::LayerFinisher(folder) => confine::keep_only(None, Some(folder))?,
            Self::Gateway(home) | Self::Errand(home) => {
                confine::die_with_the_parent();
                confine::give_up_the_key(&home.keys())?;
                let writes: &[&str] = if matches!(role, Self::Errand(_)) { &ERRAND_FOLDERS } else { &["downloads"] };
                confine::write_only_in(&writes.iter().map(|name| home.state_if_possible(name)).collect::<Vec<_>>())?;
            }
        }
        Ok(role)
    }

    /// A parser gets no environment. The other two need the operator's, for its programs and registries.
    pub fn command(&self) -> Command {
        let mut command = Command::new(own::program());
        command.arg0("countersign").arg(ARGUMENT).stdin(Stdio::piped());
        match self {
            Self::ManifestReader(tree) => command.arg("manifest-reader").arg(tree),
            Self::SourceParser => command.arg("source-parser"),
            Self::ResultReader(folder) => command.arg("result-reader").arg(folder),
            Self::LayerFinisher(folder) => command.arg("layer-finisher").arg(folder),
            Self::Gateway(home) => command.arg("gateway").args(home.folders()),
            Self::Errand(home) => command.arg("errand").args(home.folders()),
        };
        if !matches!(self, Self::Gateway(_) | Self::Errand(_)) {
            command.env_clear().current_dir("/").stderr(Stdio::null());
        }
        command
    }

    pub fn start(&self) -> io::Result<Confined> {
        let (link, theirs) = UnixStream::pair()?;
        let process = self.command().stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok(Confined { process, link })
    }

    fn named(mut words: impl Iterator<Item = OsString>) -> Option<Self> {
        let name = words.next()?;
        let mut path = || words.next().map(|word| Path::new(&word).to_owned());
        Some(match name.to_str()? {
            "manifest-reader" => Self::ManifestReader(path()?),
            "source-parser" => Self::SourceParser,
            "result-reader" => Self::ResultReader(path()?),
            "layer-finisher" => Self::LayerFinisher(path()?),
            "gateway" => Self::Gateway(Home::at(path()?, path()?)),
            "errand" => Self::Errand(Home::at(path()?, path()?)),
            _ => return None,
        })
    }
}

impl Confined {
    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In the process: the other end of its `link`.
pub fn own_link() -> io::Result<UnixStream> {
    io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from)
}
