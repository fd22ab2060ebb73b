//! Analysis, review and change contracts, of the folders under the operator's roots.

use super::{Caller, Service};
use crate::{
    analysis::Evidence,
    app::{
        Analysis, ArchitectureReport, ArchitectureRequest, ImpactReport, OfState, ReviewReport, ReviewRequest, Subject,
        Window,
        change::{ContractView, Holder, Prepared, Promise, Safety, Verification, VerifyChange},
    },
    model::error::Result,
    source::Access,
};

impl Service {
    pub fn analyze(&self, caller: &Caller, subject: &Subject, with_lists: bool, window: Window) -> Result<Analysis> {
        self.app.analyze(subject, with_lists, window, &self.admit_folder(caller, &subject.source, &mut None)?)
    }

    pub fn impact(&self, caller: &Caller, subject: &Subject, paths: &[String], window: Window) -> Result<ImpactReport> {
        self.app.impact(subject, paths, window, &self.admit_folder(caller, &subject.source, &mut None)?)
    }

    pub fn code_evidence(
        &self,
        caller: &Caller,
        subject: &Subject,
        paths: &[String],
        words: &[String],
        limit: Option<usize>,
    ) -> Result<OfState<Evidence>> {
        self.app.code_evidence(subject, paths, words, limit, &self.admit_folder(caller, &subject.source, &mut None)?)
    }

    pub fn architecture(
        &self,
        caller: &Caller,
        request: &ArchitectureRequest,
        window: Window,
    ) -> Result<ArchitectureReport> {
        self.app.architecture(request, window, &self.admit_folder(caller, &request.source, &mut None)?)
    }

    pub fn review(&self, caller: &Caller, request: &ReviewRequest, window: Window) -> Result<ReviewReport> {
        self.app.review(request, window, &self.admit_folder(caller, &request.source, &mut None)?)
    }

    pub fn prepare_change(&self, caller: &Caller, mut promise: Promise, window: Window) -> Result<Prepared> {
        let access = self.admit_folder(caller, &promise.source, &mut promise.profile)?;
        self.app.prepare_change(&promise, window, holder(caller, &access))
    }

    pub fn contract(&self, caller: &Caller, source: &str) -> Result<ContractView> {
        self.app.contract(source, holder(caller, &self.admit_folder(caller, source, &mut None)?))
    }

    pub fn change_safety(&self, caller: &Caller, source: &str, window: Window) -> Result<Safety> {
        self.app.change_safety(source, window, holder(caller, &self.admit_folder(caller, source, &mut None)?))
    }

    /// The plan becomes the caller's, to be approved like any other.
    pub fn verify_change(&self, caller: &Caller, mut request: VerifyChange, window: Window) -> Result<Verification> {
        let access = self.admit_folder(caller, &request.source, &mut request.profile)?;
        let verified = self.app.verify_change(&request, window, holder(caller, &access))?;
        verified.plan.iter().try_for_each(|view| self.keep(caller, view.clone()).map(drop)).map(|()| verified)
    }

    /// Each costs a visitor one inspection. A URL is refused before that, and is never fetched.
    fn admit_folder(&self, caller: &Caller, source: &str, profile: &mut Option<String>) -> Result<Access> {
        Access::Served(self.sources.clone()).local_folder(source)?;
        self.admit_source(caller, source, profile)
    }
}

fn holder<'a>(caller: &'a Caller, access: &'a Access) -> Holder<'a> {
    Holder { access, visitor: caller.is_visitor().then_some(&caller.id) }
}
