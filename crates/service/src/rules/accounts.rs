//! What the command line needs, beyond REST, to work through the socket as it does on a store of its own.

use countersign_fleet::database::WorkerState;
use countersign_format::{
    error::{Code, Error, Result},
    ids::{ObjectId, RunId, Sha256},
    run::RunView,
    units::counted,
};
use countersign_records::{
    audit::Audit,
    find::{self, Named},
};
use countersign_runner::doctor::{Diagnosis, Finding};

use super::{Caller, Service};

const MAX_LISTED: u32 = 100_000;

impl Service {
    /// A run by the start of its id or `last`, or a plan by the start of its digest.
    pub fn find(&self, caller: &Caller, name: &str) -> Result<Named> {
        let unknown = || {
            let hint = "Give six digits of an id that `countersign runs` lists, or `last`.";
            Error::new(Code::UnknownRun, format!("no run or plan of yours matches \"{name:.80}\""), hint)
        };
        if name == "last" {
            return self.latest_ids(caller, 1)?.pop().map(Named::Run).ok_or_else(unknown);
        }
        let found = find::plan_or_run(self.books(), name).map_err(|_| unknown())?;
        let is_theirs = match &found {
            Named::Run(run) => self.own(caller, run).is_ok(),
            Named::Plan(digest) => self.plan(caller, digest).is_ok(),
        };
        if is_theirs { Ok(found) } else { Err(unknown()) }
    }

    /// The latest first.
    pub fn history(&self, caller: &Caller, limit: u32) -> Result<Vec<RunView>> {
        self.latest_ids(caller, limit.min(MAX_LISTED))?.iter().map(|run| self.look(run)).collect()
    }

    /// Those with a receipt, the latest first.
    pub fn runs_on_tree(&self, caller: &Caller, tree: &ObjectId) -> Result<Vec<RunId>> {
        let mut runs = self.books().runs_on_tree(tree)?;
        runs.retain(|run| self.own(caller, run).is_ok());
        Ok(runs)
    }

    pub fn diagnosis(&self) -> Result<Diagnosis> {
        let mut diagnosis = self.local.runner.diagnose()?;
        if let Some(fleet) = &self.fleet {
            let mut workers = fleet.database.workers(Some(&fleet.service))?;
            workers.retain(|worker| worker.state == WorkerState::Working);
            let working = workers.iter().filter(|worker| worker.problem.is_none()).count();
            let (ok, detail) = (working > 0, format!("{} at work", counted(working, "worker")));
            let fix = (!ok).then(|| match workers.first().and_then(|worker| worker.problem) {
                Some(problem) => format!("A worker is there, but {problem}."),
                None => "Start `countersign worker` on a machine of the fleet.".to_owned(),
            });
            (diagnosis.can_run, diagnosis.layers) = (ok, vec![Finding { name: "fleet".to_owned(), ok, detail, fix }]);
        }
        Ok(diagnosis)
    }

    pub fn audit(&self, head: Option<&Sha256>) -> Result<Audit> {
        self.local.audit(head)
    }

    /// An approver may read every run.
    fn latest_ids(&self, caller: &Caller, limit: u32) -> Result<Vec<RunId>> {
        if caller.is_approver() {
            return Ok(self.books().latest_runs(limit)?.into_iter().map(|record| record.request.run_id).collect());
        }
        self.books().runs_of(&caller.id, limit)
    }
}
