//! What a sandbox is asked to do, and what it saw.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        error::{Error, Result},
        outcome::{Enforced, Limit, Usage},
        plan::{Check, Environment, Isolation, Limits, Mounts, Plan, Protection},
    },
    shelf::Held,
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    /// None builds the sandbox and starts nothing.
    pub program: Option<Program>,
    pub source: Option<Source>,
    pub isolation: Isolation,
    pub limits: Limits,
    pub mounts: Mounts,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub path: String,
    pub argv: Vec<String>,
    pub cwd: String,
    pub env: Environment,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub root: PathBuf,
    pub files: u64,
    pub bytes: u64,
}

pub struct Observation {
    pub ending: Ending,
    pub cancelled: bool,
    /// By the kernel's counters and the clock.
    pub limits_hit: Vec<Limit>,
    pub scratch_full: bool,
    pub usage: Usage,
    pub enforced: Option<Enforced>,
}

pub enum Ending {
    Exited(u8),
    Signalled(u8),
    /// The sandbox stood, and the kernel would not start the program.
    NotExecutable(String),
    NotStarted,
    SandboxFailed(Error),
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
        Self { program: None, source: None, isolation: isolation.clone(), limits: *limits, mounts: mounts.clone() }
    }

    pub fn of(program: Program, plan: &Plan, snapshot: &Held) -> Self {
        let source = Source { root: snapshot.root(), files: plan.snapshot.files, bytes: plan.snapshot.bytes };
        Self {
            program: Some(program),
            source: Some(source),
            ..Self::empty(&plan.isolation, &plan.limits, &plan.mounts)
        }
    }
}

impl Program {
    /// None for a blocked check.
    pub fn of(check: &Check, plan: &Plan) -> Option<Self> {
        let path = check.program.clone().filter(|_| check.blocked.is_none())?;
        let env = plan.environment.clone().into_iter().chain(check.env.clone()).collect();
        Some(Self { path, argv: check.argv.clone(), cwd: check.cwd.clone(), env })
    }
}

impl Observation {
    pub fn of_nothing(ending: Ending) -> Self {
        Self {
            ending,
            cancelled: false,
            limits_hit: Vec::new(),
            scratch_full: false,
            usage: Usage::default(),
            enforced: None,
        }
    }
}
