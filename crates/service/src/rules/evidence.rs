//! Reading the evidence of a caller's own run.

use countersign_format::{
    approval::Role,
    error::Result,
    ids::{PlanDigest, RunId},
};
use countersign_insight::answers::{self, Answer, Claim, Comparison, Judgement, Simulation, Stored};
use countersign_records::{
    CheckLog, Page, TestsPage, TestsRequest,
    artifacts::{ArtifactFile, artifact},
    bundle::Bundle,
    export,
    report::{Report, report},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, Service};

/// In SPKI PEM.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Keys {
    /// Signs the runs that an approver or an allowed signer approved.
    pub runner: String,
    /// Signs the runs that rest on a visitor's word. No CI gate should trust it. In a fleet a line above it
    /// says so, by which a worker knows it: keep that line.
    pub visitor: String,
}

impl Service {
    /// Of one check, or of all that have ended.
    pub fn logs(&self, caller: &Caller, id: &RunId, check: Option<&str>) -> Result<Vec<CheckLog>> {
        self.records().logs(id, check, self.own(caller, id)?)
    }

    pub fn output(&self, caller: &Caller, id: &RunId, check: &str, page: Page) -> Result<CheckLog> {
        self.records().output(id, check, page, self.own(caller, id)?)
    }

    pub fn tests(&self, caller: &Caller, request: &TestsRequest) -> Result<TestsPage> {
        self.records().page_of_tests(request, self.own(caller, &request.run_id.parse()?)?)
    }

    pub fn report(&self, caller: &Caller, id: &RunId) -> Result<Report> {
        let mut report = report(self.records(), &self.receipts(&[id])?, id, self.own(caller, id)?)?;
        if let Report::Sound(sound) = &mut report {
            self.fit_for_a_caller(&mut sound.run);
        }
        Ok(report)
    }

    pub fn artifact(&self, caller: &Caller, id: &RunId, check: &str, path: &str) -> Result<ArtifactFile> {
        artifact(self.records(), &self.receipts(&[id])?, id, check, path, self.own(caller, id)?)
    }

    pub fn ask(&self, caller: &Caller, id: &RunId, question: &str) -> Result<Answer> {
        self.stored(&[id])?.ask(id, question, self.own(caller, id)?)
    }

    pub fn claim(&self, caller: &Caller, id: &RunId, claim: &Claim) -> Result<Judgement> {
        self.stored(&[id])?.claim(id, claim, self.own(caller, id)?)
    }

    pub fn compare(&self, caller: &Caller, before: &RunId, after: &RunId) -> Result<Comparison> {
        self.stored(&[before, after])?.compare(before, after, self.own(caller, before).and(self.own(caller, after))?)
    }

    pub fn simulate(&self, caller: &Caller, digest: &PlanDigest) -> Result<Simulation> {
        Ok(answers::simulate(&self.plan(caller, digest)?))
    }

    /// The bytes of `receipt.dsse.json`.
    pub fn receipt(&self, caller: &Caller, id: &RunId) -> Result<Vec<u8>> {
        self.own(caller, id)?;
        export::envelope(self.books(), id)
    }

    /// The whole receipt folder.
    pub fn bundle(&self, caller: &Caller, id: &RunId) -> Result<Bundle> {
        self.own(caller, id)?;
        export::bundle(self.books(), id, true)
    }

    pub fn keys(&self) -> Result<Keys> {
        let [runner, visitor] = [Role::Runner, Role::Visitor].map(|role| self.local.runner.current_key(role));
        let (runner, visitor) = (runner?.public_key, visitor?);
        Ok(Keys { runner, visitor: if self.fleet.is_some() { visitor.labelled() } else { visitor.public_key } })
    }

    fn stored(&self, runs: &[&RunId]) -> Result<Stored<'_>> {
        Ok(Stored { runs: self.records(), receipts: self.receipts(runs)? })
    }
}
