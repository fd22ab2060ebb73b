//! What a sandbox is asked to do, and what it saw.

use std::{net::TcpListener, os::fd::OwnedFd, path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::capture::Capture;
use crate::{
    model::{
        dependencies::Bind,
        error::{Error, Result},
        outcome::{Enforced, Limit, Usage},
        plan::{Environment, Isolation, Limits, Mounts, Protection, Service, Step, WORK_FOLDER},
        units::MIB,
    },
    reports::adapters::Kit,
    shelf::Held,
};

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
    pub services: Vec<Service>,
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

/// Where a running job's output and requests go.
pub struct Attendant<'a> {
    pub capture: &'a mut Capture,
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
pub struct Layer {
    pub name: &'static str,
    /// What reduced isolation calls it, if it can do without.
    pub optional: Option<Protection>,
    pub state: Result<String>,
}

impl Job {
    pub fn empty(isolation: &Isolation, limits: &Limits, mounts: &Mounts) -> Self {
        let (isolation, limits, mounts) = (isolation.clone(), *limits, mounts.clone());
        let (views, binds) = (Vec::new(), Vec::new());
        Self { views, binds, gateway: false, harvest: None, adapters: None, isolation, limits, mounts }
    }
}

impl View {
    pub fn of(tree: &Held, at: impl Into<String>) -> Self {
        let overlay = tree.summary().files > COPY_UP_TO_FILES || tree.summary().bytes > COPY_UP_TO_BYTES;
        Self {
            at: at.into(),
            born: tree.root().metadata().and_then(|root| root.modified()).ok(),
            root: tree.root(),
            overlay,
            bytes: tree.summary().bytes + tree.summary().files * PAGE_BYTES,
            is_source: false,
        }
    }

    /// Always a copy. Git's objects would double a large one, and are overlaid inside it.
    pub fn of_source(source: &Held) -> Vec<Self> {
        let files = Self { overlay: false, is_source: true, ..Self::of(source, WORK_FOLDER) };
        let objects = source.root().join(GIT_OBJECTS);
        if source.summary().bytes <= COPY_UP_TO_BYTES || !objects.is_dir() {
            return vec![files];
        }
        vec![files, Self { root: objects, ..Self::of(source, format!("{WORK_FOLDER}/{GIT_OBJECTS}")) }]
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
