//! What the four processes say to each other: an order and its work down, and events back as lines, all JSON.

use std::{
    fmt::Display,
    io::{self, Read, Write},
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{hindrance::Hindrance, identity::Identity, link};
use crate::executor::job::Job;

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub identity: Identity,
    /// A folder on the host, when there is no mount namespace.
    pub scratch: Option<PathBuf>,
    pub doors: Doors,
}

/// How the workload enters its cgroups.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Doors {
    pub v1_tasks: Vec<PathBuf>,
    pub v2_folder: Option<PathBuf>,
}

/// The descriptors that come with an order.
pub struct Channels {
    /// Carries the order and the events. When countersign closes it, or dies, the check is killed.
    pub control: UnixStream,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// From the workload, as its last act before it becomes the check.
    Confined(Confinement),
    Failed(Fault),
    /// From the workload: a step before the check itself failed.
    Abandoned(String),
    /// From init, each with one descriptor: the gateway's listening socket, the pipe that adapters write to, and the
    /// folder to harvest.
    Listening,
    Results,
    Harvest,
    /// From init, once every process of the check is gone.
    Ended(End),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub namespaces: Vec<String>,
    pub capabilities: Vec<String>,
    pub no_new_privs: bool,
    pub landlock_abi: u32,
    pub seccomp: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct End {
    pub status: Status,
    pub cause: Cause,
    pub wall_ms: u64,
    /// By `getrusage`, for when there is no cgroup to ask.
    pub cpu_ms: u64,
    pub peak_memory_bytes: u64,
    pub scratch_full: bool,
    pub hindrance: Hindrance,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Status {
    Exited(u8),
    Signalled(u8),
    NotStarted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    ByItself,
    TimeUp,
    Told,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub stage: Stage,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Supervision,
    Identity,
    Cgroup,
    Namespaces,
    Mounts,
    Source,
    Landlock,
    Seccomp,
    Exec,
}

/// Down the control socket go an order for the helper, then the work for init. Each has its length in front,
/// so that the first reader takes nothing of the second's.
pub fn tell<T: Serialize>(mut control: &UnixStream, message: &T) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    control.write_all(&[&(json.len() as u64).to_ne_bytes(), &json[..]].concat())
}

pub fn hear<T: DeserializeOwned>(mut control: &UnixStream) -> io::Result<T> {
    let (mut length, mut json) = ([0; 8], Vec::new());
    control.read_exact(&mut length)?;
    control.take(u64::from_ne_bytes(length)).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

impl Event {
    pub fn send_with(&self, descriptor: BorrowedFd<'_>, control: &UnixStream) -> io::Result<()> {
        link::send(control, &[&serde_json::to_vec(self)?[..], b"\n"].concat(), &[descriptor])
    }

    /// With nobody listening there is nothing more to do about it.
    pub fn send(&self, mut control: &UnixStream) {
        let _ = serde_json::to_vec(self)
            .map_err(io::Error::from)
            .and_then(|line| control.write_all(&[&line[..], b"\n"].concat()));
    }
}

impl Fault {
    pub fn new(stage: Stage, message: impl Into<String>) -> Self {
        Self { stage, message: message.into() }
    }

    pub fn lost(message: &str) -> Self {
        Self::new(Stage::Supervision, message)
    }
}

/// Names the step that an error came from.
pub trait During<T> {
    fn during(self, stage: Stage, step: impl Display) -> Result<T, Fault>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, stage: Stage, step: impl Display) -> Result<T, Fault> {
        self.map_err(|cause| Fault::new(stage, format!("{step}: {cause}")))
    }
}
