//! What a sandbox is asked to do, and what it saw.

use std::{
    net::TcpListener,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    time::SystemTime,
};

use countersign_format::{
    error::{Error, Result},
    outcome::{Enforced, Limit, Usage},
    output::Stream,
    plan::{
        Environment, Isolation, Limits, Mounts, Protection, Sidecar, Step, TreeSummary, WORK_FOLDER, dependencies::Bind,
    },
    units::MIB,
};
use serde::{Deserialize, Serialize};

use crate::kit::Kit;

/// A copy behaves like any folder. An overlay starts at once, but renaming one of the tree's
/// own folders in it gives EXDEV, and on Linux 6.1 removing and remaking one gives EIO.
/// So only what no test rearranges is overlaid past this size: packages, and git's objects.
const COPY_UP_TO_FILES: u64 = 1000;
const COPY_UP_TO_BYTES: u64 = 16 * MIB;
pub const PAGE_BYTES: u64 = 4096;
const GIT_OBJECTS: &str = ".git/objects";

/// A sandbox, without what is to run in it.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// Fresh, writable views of stored trees.
    pub views: Vec<View>,
    pub binds: Vec<Bind>,
    /// Once it is whole, the source moves to a folder of this name.
    pub folder_name: Option<String>,
    /// Further names for loopback, by which a check may know its services.
    pub host_names: Vec<String>,
    /// Whether to listen, inside, on the gateway's address, and hand that socket out.
    pub gateway: bool,
    /// The view to hand out when every process has ended.
    pub harvest: Option<String>,
    /// None where no test is looked for.
    pub adapters: Option<Kit>,
    pub isolation: Isolation,
    pub limits: Limits,
    pub mounts: Mounts,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    /// Absolute, as it is with a mount namespace.
    pub cwd: String,
    pub env: Environment,
    pub setup: Vec<Step>,
    pub services: Vec<Sidecar>,
    pub main: Step,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub at: String,
    pub root: PathBuf,
    /// Tells a tree from one that was stored anew under the same name.
    pub born: Option<SystemTime>,
    /// Else it is copied.
    pub overlay: bool,
    /// About what a copy takes.
    pub bytes: u64,
    /// Whether it is the source, with a `.git` of our making.
    pub is_source: bool,
}

/// What one of a check's pipes carries.
#[derive(Clone, Copy)]
pub enum Flow {
    Output(Stream),
    /// What the adapters in its test runners say.
    Results,
}

/// Takes all that a check prints or reports.
pub trait Sink {
    fn take(&mut self, flow: Flow, bytes: &[u8]);
    /// True ends the check.
    fn is_flooded(&self) -> bool;
}

/// Where a running job's output and requests go.
pub struct Attendant<'a> {
    pub capture: &'a mut dyn Sink,
    pub wants_to_stop: &'a mut dyn FnMut() -> bool,
    pub serve: &'a dyn Fn(TcpListener),
}

pub struct Observation {
    pub ending: Ending,
    /// Why the main command never started, if a step before it failed.
    pub abandoned: Option<String>,
    pub cancelled: bool,
    /// By the kernel's counters and the clock.
    pub limits_hit: Vec<Limit>,
    /// Why the time ran out through no fault of the check's, if it did.
    pub held_back: Option<String>,
    pub scratch_full: bool,
    pub usage: Usage,
    pub enforced: Option<Enforced>,
    pub harvest: Option<Harvest>,
}

pub enum Ending {
    Exited(u8),
    Signalled(u8),
    /// The sandbox stood, and the kernel would not start the program.
    NotExecutable(String),
    NotStarted,
    SandboxFailed(Error),
}

/// A folder as the job left it. Nothing can still write to it, and nothing in it is trusted.
pub struct Harvest {
    pub folder: OwnedFd,
    /// Whatever must outlive the reading.
    pub _keeper: Option<Box<dyn std::any::Any>>,
}

/// One line of `doctor`.
pub struct Safeguard {
    pub name: &'static str,
    /// What reduced isolation calls it, if it can do without.
    pub optional: Option<Protection>,
    pub state: Result<String>,
}

impl Job {
    pub fn empty(isolation: &Isolation, limits: &Limits, mounts: &Mounts) -> Self {
        let (isolation, limits, mounts) = (isolation.clone(), *limits, mounts.clone());
        let (views, binds, host_names) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            views,
            binds,
            folder_name: None,
            host_names,
            gateway: false,
            harvest: None,
            adapters: None,
            isolation,
            limits,
            mounts,
        }
    }
}

impl View {
    pub fn of(root: PathBuf, tree: &TreeSummary, at: impl Into<String>) -> Self {
        let overlay = tree.files > COPY_UP_TO_FILES || tree.bytes > COPY_UP_TO_BYTES;
        Self {
            at: at.into(),
            born: root.metadata().and_then(|root| root.modified()).ok(),
            root,
            overlay,
            bytes: tree.bytes + tree.files * PAGE_BYTES,
            is_source: false,
        }
    }

    /// Always a copy. Git's objects would double a large one, and are overlaid inside it.
    pub fn of_source(root: &Path, source: &TreeSummary) -> Vec<Self> {
        let files = Self { overlay: false, is_source: true, ..Self::of(root.to_owned(), source, WORK_FOLDER) };
        let objects = root.join(GIT_OBJECTS);
        if source.bytes <= COPY_UP_TO_BYTES || !objects.is_dir() {
            return vec![files];
        }
        vec![files, Self::of(objects, source, format!("{WORK_FOLDER}/{GIT_OBJECTS}"))]
    }
}

impl Observation {
    pub fn of_nothing(ending: Ending) -> Self {
        let (limits_hit, usage) = (Vec::new(), Usage::default());
        Self {
            ending,
            abandoned: None,
            cancelled: false,
            limits_hit,
            held_back: None,
            scratch_full: false,
            usage,
            enforced: None,
            harvest: None,
        }
    }
}
