//! Reading plans, runs and their output, wherever they are kept: in a home's store, or in a fleet's database.

use countersign_format::{
    approval::Approval,
    error::{Code, Error, Result},
    ids::{ObjectId, PlanDigest, RunId, Sha256},
    output::Blob,
    plan::SealedPlan,
    run::Origin,
};

use crate::{Store, database::RunRecord};

/// Each is as the `Store`'s function of that name.
pub trait Records: Send + Sync {
    fn plan(&self, digest: &PlanDigest) -> Result<SealedPlan>;
    fn origins(&self, digest: &PlanDigest) -> Result<Vec<Origin>>;
    fn plans_starting(&self, prefix: &str) -> Result<Vec<PlanDigest>>;
    fn run(&self, run: &RunId) -> Result<RunRecord>;
    fn latest_runs(&self, limit: u32) -> Result<Vec<RunRecord>>;
    fn runs_starting(&self, prefix: &str) -> Result<Vec<RunId>>;
    fn runs_on_tree(&self, tree: &ObjectId) -> Result<Vec<RunId>>;
    fn last_approved(&self, source: &str, except: Option<&PlanDigest>) -> Result<Option<Approval>>;
    fn unchecked_log(&self, run: &RunId, sha256: &Sha256) -> Result<Option<Vec<u8>>>;

    fn log(&self, run: &RunId, sha256: &Sha256) -> Result<Option<Blob>> {
        match self.unchecked_log(run, sha256)?.map(Blob::new) {
            Some(blob) if blob.sha256 != *sha256 => Err(Error {
                hint: "Do not trust this output; run the plan again.".to_owned(),
                ..Error::storage(format!("the stored output of run {run} was altered: it does not match its receipt"))
            }),
            found => Ok(found),
        }
    }
}

/// `bytes` are what is stored under that digest, if anything is.
pub fn stored_plan(bytes: Option<Vec<u8>>, digest: &PlanDigest) -> Result<SealedPlan> {
    let Some(bytes) = bytes else {
        let message = format!("no plan has the digest {digest}");
        return Err(Error::new(Code::UnknownPlan, message, "Plan again, and use the digest that it gives."));
    };
    SealedPlan::open(bytes, digest).map_err(|why| Error::new(Code::PlanChanged, why.to_string(), "Plan again."))
}

pub fn unknown_run(run: &RunId) -> Error {
    Error::new(Code::UnknownRun, format!("no run has the id {run}"), "`countersign runs` lists the runs.")
}

impl Records for Store {
    fn plan(&self, digest: &PlanDigest) -> Result<SealedPlan> {
        Self::plan(self, digest)
    }

    fn origins(&self, digest: &PlanDigest) -> Result<Vec<Origin>> {
        Self::origins(self, digest)
    }

    fn plans_starting(&self, prefix: &str) -> Result<Vec<PlanDigest>> {
        Self::plans_starting(self, prefix)
    }

    fn run(&self, run: &RunId) -> Result<RunRecord> {
        Self::run(self, run)
    }

    fn latest_runs(&self, limit: u32) -> Result<Vec<RunRecord>> {
        Self::latest_runs(self, limit)
    }

    fn runs_starting(&self, prefix: &str) -> Result<Vec<RunId>> {
        Self::runs_starting(self, prefix)
    }

    fn runs_on_tree(&self, tree: &ObjectId) -> Result<Vec<RunId>> {
        Self::runs_on_tree(self, tree)
    }

    fn last_approved(&self, source: &str, except: Option<&PlanDigest>) -> Result<Option<Approval>> {
        Self::last_approved(self, source, except)
    }

    fn unchecked_log(&self, run: &RunId, sha256: &Sha256) -> Result<Option<Vec<u8>>> {
        Self::unchecked_log(self, run, sha256)
    }
}
