//! The use cases, one to a file. Every door calls these, and decides nothing itself.

mod analysis_requests;
mod analyze;
mod answers;
mod architecture;
mod artifacts;
mod audit;
pub mod change;
mod diff;
mod doctor;
mod export;
mod find;
mod gc;
mod impact;
mod keys;
mod logs;
mod memory;
mod memory_check;
mod paging;
mod plan;
mod policy;
mod policy_file;
mod policy_warnings;
mod publish;
mod queue;
mod recover;
mod replan;
mod report;
mod review;
mod run;
mod runs;
pub mod service;
mod session;
mod snapshot;
mod tests_of_a_run;
mod verify;

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

pub use self::{
    analysis_requests::{
        AnalyzeRequest, CodeEvidenceRequest, DrawRequest, ImpactRequest, SnapshotDiffRequest, SnapshotRequest,
    },
    analyze::{Analysis, Detail, OfState, Subject},
    architecture::{ArchitectureReport, ArchitectureRequest},
    artifacts::ArtifactFile,
    audit::Audit,
    diff::Diff,
    doctor::{Diagnosis, apparmor_profile},
    find::{SHORTEST_PREFIX, Shown},
    impact::ImpactReport,
    logs::{CheckLog, Page, StreamLog},
    memory::{Recollection, Topic},
    memory_check::check_memory,
    paging::{Paged, Paging, Window},
    policy_file::PolicySource,
    publish::PublishRequest,
    queue::Waiting,
    report::{Report, Sound},
    review::{ReviewReport, ReviewRequest},
    run::Observer,
    session::Offer,
    snapshot::{SnapshotDiff, SnapshotName},
    tests_of_a_run::{ListedTest, TestsPage, TestsRequest},
    verify::{VerifyRequest, verify},
};
use crate::{
    approval::Gate, config::Config, dependencies::Layers, executor::Executor, home::Home, model::error::Result,
    owner::Owner, planner::Planner, signing::Keyring, source::Snapshots, store::Store,
};

pub struct App {
    home: Home,
    pub config: Config,
    store: Store,
    snapshots: Snapshots,
    layers: Layers,
    /// Made on first need, so that reading and `gc` work on a full disk.
    worker: OnceLock<Worker>,
    /// When the notify command was run, lately.
    notified: Mutex<Vec<Instant>>,
}

struct Worker {
    executor: Executor,
    owner: Arc<Owner>,
}

impl App {
    pub fn open() -> Result<Self> {
        let home = Home::locate()?;
        let config = Config::load(&home)?;
        config.leave_a_pointer(&home);
        Self::in_home(home, config)
    }

    pub fn in_home(home: Home, config: Config) -> Result<Self> {
        let (store, snapshots) = (Store::open(&home)?, Snapshots::open(&home)?);
        Keyring::remove_drafts(&home);
        let app = Self {
            layers: Layers::open(&home)?,
            home,
            config,
            store,
            snapshots,
            worker: OnceLock::new(),
            notified: Mutex::default(),
        };
        app.recover();
        Ok(app)
    }

    fn worker(&self) -> Result<&Worker> {
        once(&self.worker, || {
            Owner::register(&self.home)
                .map(Arc::new)
                .map(|owner| Worker { executor: Executor::new(Arc::clone(&owner)), owner })
        })
    }

    fn planner(&self) -> Result<Planner<'_>> {
        Ok(Planner {
            home: &self.home,
            config: &self.config,
            snapshots: &self.snapshots,
            layers: &self.layers,
            owner: &self.worker()?.owner,
        })
    }

    fn gate(&self) -> Result<Gate<'_>> {
        Ok(Gate { store: &self.store, planner: self.planner()?, keyring: self.keyring()? })
    }
}

fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
