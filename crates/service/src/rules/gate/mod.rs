//! Where a question waits for its answer, and what a right answer starts: a run here, or a job for a fleet.

mod embedded;
mod fleet;

use std::path::PathBuf;

use countersign_format::{
    approval::Channel,
    error::{Error, Result},
    ids::RunId,
    run::PlanView,
};
use countersign_runner::{
    Running,
    gate::{self, Answer, Question},
    interface::Waiting,
};
use countersign_store::database::Asker;

pub(super) use self::embedded::Embedded;
use super::Caller;

/// The runner judges every answer. `Running` is None where the run has gone to a fleet.
pub(super) trait Gate: Send + Sync {
    /// A caller has one challenge at a time, so this withdraws their earlier one.
    fn begin(&self, caller: &Caller, view: &PlanView) -> Result<Question>;
    fn challenge_of(&self, caller: &Caller) -> Result<Option<Question>>;
    fn is_the_challenge_of(&self, caller: &Caller, run: &RunId) -> Result<bool>;
    /// Any answer spends the challenge, a wrong one too.
    fn redeem(&self, caller: &Caller, run: &RunId, answer: Answer) -> Result<Option<Running>>;

    fn enqueue(&self, view: &PlanView, via: &str, asker: Asker, roots: &[PathBuf]) -> Result<RunId>;
    /// The oldest first.
    fn waiting(&self) -> Result<Vec<Waiting>>;
    fn look_at(&self, run: &RunId) -> Result<(Waiting, Question)>;
    /// Of any number of answers to a queued request, only the first is heard.
    fn answer(&self, run: &RunId, channel: Channel, via: &str, answer: Answer) -> Result<Option<Running>>;
    fn refuse(&self, run: &RunId, who: &str, reason: &str) -> Result<()>;

    /// A pending run is refused; an approved one stops within a moment, and gets its receipt.
    fn cancel(&self, run: &RunId) -> Result<()>;
}

fn withdrawn() -> Error {
    gate::declined("a later challenge took its place")
}
