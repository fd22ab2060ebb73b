//! The one error that crosses layers: a code to branch on, what happened, and what to do next.

use std::{fmt::Display, io, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What every front end gives for a refusal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct Error {
    /// Branch on this.
    #[serde(rename = "error")]
    pub code: Code,
    pub message: String,
    /// What to do next.
    pub hint: String,
    /// When a quota refused the request: how long until it is worth trying again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
}

/// Part of the interface: programs branch on these names. A command exits 2 with one, unless that is said.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The catalogue has several models of that id.
    AmbiguousId,
    /// The human refused, or the input ended. Exit 3.
    ApprovalDeclined,
    /// The answer was late, a replay, or not to a question of this runner's. Exit 3.
    ApprovalExpired,
    /// The answer was not the phrase, or its signature does not count. Exit 3.
    ApprovalMismatch,
    /// No terminal, a client without forms, or no signature where one is required. Exit 3.
    ApprovalUnsupported,
    /// The repository has an open contract, which only a human can widen or drop. Exit 3.
    ContractOpen,
    /// A fleet's database gave no answer. Try again.
    DatabaseUnavailable,
    /// The operator has not turned execution on, for MCP or the service. Exit 3.
    ExecutionDisabled,
    /// The catalogue redirects away from its origin.
    ForeignRedirect,
    /// The catalogue names an address outside its origin.
    ForeignUrl,
    /// Git failed.
    GitFailed,
    /// The host is not among the operator's.
    HostNotAllowed,
    /// An argument is missing, unknown or wrong.
    InvalidArgument,
    /// The operator's settings cannot be used.
    InvalidConfig,
    /// The policy or its signers cannot be used.
    InvalidPolicy,
    /// The repository, or a file in it, cannot be used.
    InvalidSource,
    /// The repository has no contract, or none in force.
    NoContract,
    /// The run has not finished, or never started.
    NoReceipt,
    /// The service does not know the caller.
    NoSession,
    /// The caller may not do that.
    NotPermitted,
    /// The catalogue's model has no specification.
    NoSpecification,
    /// The catalogue's model is not published.
    NotPublished,
    /// There is no check, or all are blocked.
    NothingToRun,
    /// The path lies outside the operator's roots, whether or not it exists.
    PathNotAllowed,
    /// The plan, its source tree, a toolchain or its profile has changed. Exit 3.
    PlanChanged,
    /// A quota is used up.
    QuotaExceeded,
    /// A stored receipt does not hold under this runner's keys. Exit 1.
    ReceiptAltered,
    /// The request's id was used for other content.
    RequestConflict,
    /// The request is past the limit of size.
    RequestTooLarge,
    /// The request is past the limit of time.
    RequestTooSlow,
    /// The run that the message names did run, but its result could not be stored or read. Exit 1.
    RunUnrecorded,
    /// This host cannot sandbox. Exit 4.
    SandboxUnavailable,
    /// The service gave no answer.
    ServiceUnreachable,
    /// The repository is past a limit.
    SourceTooLarge,
    /// The catalogue's specification is past the limit of size.
    SpecTooLarge,
    /// The disk failed.
    StorageFailed,
    /// The disk is full.
    StorageFull,
    /// The list of tests was dropped with the logs, or the run is of release 1.
    TestsNotKept,
    /// An agent planned an edited tree without `worktree` or `rev`.
    UncommittedChanges,
    UnknownArtifact,
    UnknownCheck,
    UnknownModel,
    UnknownPlan,
    UnknownProfile,
    UnknownRequest,
    UnknownRevision,
    UnknownRoute,
    UnknownRun,
    /// The catalogue answered with an error.
    UpstreamHttpError,
    /// The catalogue's answer cannot be read.
    UpstreamInvalid,
    /// The catalogue gave no answer.
    UpstreamUnreachable,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), retry_after_seconds: None }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message, hint)
    }

    pub fn storage(message: impl Display) -> Self {
        Self::new(
            Code::StorageFailed,
            message.to_string(),
            "Check that the folder is yours and writable, or set COUNTERSIGN_HOME to one that is.",
        )
    }

    /// A quota that will have room again.
    pub fn busy(seconds: u64, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { retry_after_seconds: Some(seconds), ..Self::new(Code::QuotaExceeded, message, hint) }
    }

    /// Once a run has started, no error may read as if nothing had run.
    pub fn after_run(&self, run: &impl Display) -> Self {
        if self.code == Code::RunUnrecorded {
            return self.clone();
        }
        Self::new(
            Code::RunUnrecorded,
            format!("run {run} ran, but its result could not be stored or read: {}", self.message),
            format!("{} When this process has ended, `countersign show {run}` gives what was saved.", self.hint),
        )
    }

    /// Nor may one that came after an answer was sent, and before its reply.
    pub fn maybe_ran(&self, run: &impl Display, hint: &str) -> Self {
        Self::new(Code::RunUnrecorded, format!("run {run} may have run, but its state cannot be read: {self}"), hint)
    }

    pub fn disk_full(message: impl Display) -> Self {
        Self::new(
            Code::StorageFull,
            message.to_string(),
            "Free some disk space; `countersign gc --all` removes every stored source tree.",
        )
    }
}

/// Names the file that an I/O error is about.
pub trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let message = format!("{}: {cause}", path.display());
            match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::disk_full(message),
                _ => Error::storage(message),
            }
        })
    }
}
