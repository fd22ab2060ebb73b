//! All that a front end can ask of the runner, and all that it hears.
//!
//! Each call has a connection of its own. The reply is a `Result`; one that starts a run is followed by `Event`s.
//! No call takes a plan, a command or anything to sign: a plan is named by its digest, and the runner reads it itself.
//! `fleet` has the calls of a fleet, whose plans lie in no store of this machine.

use std::path::PathBuf;

use countersign_format::{
    approval::{Channel, Role},
    error::Result,
    ids::{CommitId, PlanDigest, RunId, Ticket},
    run::{Origin, WaitForRoom},
    units::MIB,
};
use countersign_store::database::{Asker, Request};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{fleet::FleetCall, gate::Answer};

pub const ARGUMENT: &str = "--runner";

pub(crate) const LOG_VARIABLE: &str = "COUNTERSIGN_LOG";

pub(crate) const MAX_MESSAGE_BYTES: u64 = 64 * MIB;

#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    /// A run is likely, so the runner starts its helpers while the front end plans. There is no reply.
    WarmUp,
    Begin {
        proposal: Proposal,
        channel: Channel,
    },
    Redeem {
        ticket: Ticket,
        answer: Answer,
    },
    /// `roots` are the folders that the requester can write to, where no notify command is looked for.
    Enqueue {
        proposal: Proposal,
        asker: Option<Asker>,
        roots: Vec<PathBuf>,
    },
    Waiting,
    LookAt(RunId),
    Answer {
        run: RunId,
        channel: Channel,
        via: String,
        answer: Answer,
    },
    Cancel(RunId),
    AllowUnsigned,
    Recover,
    Keys,
    CurrentKey(Role),
    Rotate(Role),
    Diagnose,
    Offer,
    Isolation,
    /// The reply is followed by the link to a fresh process in `Role::Errand`, which lives as long as the call.
    StartErrand,
    Fleet(Box<FleetCall>),
}

/// A stored plan that someone would like to have run.
#[derive(Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub digest: PlanDigest,
    pub origin: Origin,
    /// The terminal, client or caller that it came by.
    pub via: String,
}

#[derive(Serialize, Deserialize)]
pub struct Started {
    pub run_id: RunId,
    /// If every check takes all of its time.
    pub longest_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Progress(Progress),
    /// `Ok` means that the receipt is on disk.
    Ended(Result<()>),
}

#[derive(Serialize, Deserialize)]
pub enum Progress {
    Waiting(WaitForRoom),
    Stage(String),
    /// `command` is its start, as text that is safe to show.
    Check {
        position: usize,
        of: usize,
        name: String,
        command: String,
    },
    Warning(String),
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub run_id: RunId,
    pub digest: PlanDigest,
    pub commit: CommitId,
    pub source: String,
    /// In the requester's own words.
    pub requested_by: String,
    #[schemars(with = "String")]
    pub requested_at: Timestamp,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

/// A front end's view of a run in progress.
pub trait Observer {
    fn tell(&mut self, progress: Progress);
    fn wants_to_stop(&mut self) -> bool;
}

impl From<Request> for Waiting {
    fn from(Request { run_id, digest, commit, origin, requested_by, requested_at, expires_at, .. }: Request) -> Self {
        let (source, requested_by) = (origin.source, requested_by.unwrap_or_default());
        Self { run_id, digest, commit, source, requested_by, requested_at, expires_at }
    }
}
