//! A caller's own runs. Someone else's looks exactly like one that does not exist.

use std::time::{Duration, Instant};

use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    run::RunView,
    text::SafeText,
};
use countersign_source::Access;

use super::{Caller, Service};
use crate::passkey;

const LISTED: u32 = 50;
/// Progress, and what other processes do, is seen only by looking.
const POLL: Duration = Duration::from_millis(200);

impl Service {
    pub fn run(&self, caller: &Caller, id: &RunId) -> Result<RunView> {
        self.own(caller, id)?;
        self.look(id)
    }

    /// The run when it has ended, or as it is when `patience` runs out.
    pub fn wait(&self, caller: &Caller, id: &RunId, patience: Duration) -> Result<RunView> {
        let started = Instant::now();
        loop {
            let heard = self.ended.so_far();
            let (run, left) = (self.run(caller, id)?, patience.saturating_sub(started.elapsed()));
            if run.state.has_ended() || left.is_zero() || self.leases.are_closing() {
                return Ok(run);
            }
            // The operator may have approved it in a process of their own, which may have died.
            self.local.recover();
            self.ended.wait(heard, left.min(POLL));
        }
    }

    /// The latest that were submitted, the latest first.
    pub fn runs(&self, caller: &Caller) -> Result<Vec<RunView>> {
        self.books().runs_of(&caller.id, LISTED)?.iter().map(|id| self.look(id)).collect()
    }

    /// A pending run is refused; a running one stops within a moment, and gets its receipt.
    pub fn cancel(&self, caller: &Caller, id: &RunId) -> Result<RunView> {
        self.run(caller, id)?;
        self.gate.cancel(id)?;
        self.look(id)
    }

    /// The one check of ownership, which only an approver passes for the runs of others.
    /// What it gives opens any run, so use it for `id` alone.
    pub(super) fn own(&self, caller: &Caller, id: &RunId) -> Result<&'static Access> {
        match self.books().caller_of(id)? {
            Some((owner, _)) if owner == caller.id => Ok(&Access::Operator),
            _ if caller.is_approver() => Ok(&Access::Operator),
            _ => Err(Error::new(
                Code::UnknownRun,
                format!("you have no run with the id {id}"),
                "A run can be read only in the session that asked for it.",
            )),
        }
    }

    /// Without asking whose it is.
    pub(super) fn look(&self, id: &RunId) -> Result<RunView> {
        self.leases.require_recorded(id)?;
        let mut run = self.records().run(id, &Access::Operator)?;
        self.fit_for_a_caller(&mut run);
        self.doubt_a_strangers_pass(&mut run).map(|()| run)
    }

    pub(super) fn fit_for_a_caller(&self, run: &mut RunView) {
        run.refusal = run.refusal.take().map(super::masked);
        // That command is for a terminal beside the source, and may name a profile that this caller is not offered.
        run.checks.iter_mut().for_each(|check| check.replan = None);
        if let Some((awaiting, socket)) = run.awaiting.as_mut().zip(self.socket_option()) {
            awaiting.command = format!("countersign approve {socket} {:.12}", run.run_id);
        }
        if let Some((awaiting, port)) = run.awaiting.as_mut().zip(self.settings().approval_port) {
            let is_an_accounts = matches!(self.books().caller_of(&run.run_id), Ok(Some((_, false))));
            awaiting.url = is_an_accounts.then(|| passkey::link(port.get(), &run.run_id));
        }
    }

    /// What makes a human's command reach this service, if it has a socket.
    pub(super) fn socket_option(&self) -> Option<SafeText> {
        let socket = self.settings().socket.as_ref()?;
        Some(SafeText::command(["--connect", &format!("unix:{}", socket.display())]))
    }
}
