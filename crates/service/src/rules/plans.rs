//! What a caller may have planned, and which plans are theirs.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use countersign_fleet::share_plan;
use countersign_format::{
    error::{Code, Error, Result},
    ids::{CommitId, PlanDigest, Sha256},
    json,
    run::PlanView,
    units::MIB,
};
use countersign_insight::errand::{self, Task};
use countersign_planner::PlanRequest;
use countersign_source::{Access, Depot, Parcel, Served};

use super::{Caller, RequestId, Service, lock, quotas::Quota};

/// What a mistyped source, revision or check gives, and a question that the caller has yet to answer.
const SLIPS: [Code; 5] =
    [Code::InvalidSource, Code::UnknownRevision, Code::UnknownCheck, Code::InvalidArgument, Code::UncommittedChanges];
/// Later than this, the same form is meant anew: its branch may have moved.
const REPEAT: Duration = Duration::from_secs(60);

/// The inspections that are under way or have just given a plan, by the hash of who asked for what.
#[derive(Default)]
pub(super) struct Inspections(Mutex<HashMap<Sha256, Arc<Inspection>>>);

/// What it gave, and when.
type Inspection = OnceLock<(Result<PlanDigest>, Instant)>;

impl Service {
    /// Runs nothing, and is not permission to run.
    pub fn inspect(&self, caller: &Caller, mut request: PlanRequest) -> Result<PlanView> {
        let access = self.admit_source(caller, &request.source, &mut request.profile)?;
        let planned = errand::plan(&self.local, Task::Plan(request), &access).and_then(|view| self.keep(caller, view));
        if planned.as_ref().is_err_and(|why| SLIPS.contains(&why.code)) {
            self.forgive_a_slip(&self.turn()?, caller)?;
        }
        planned
    }

    /// Copies of one request, such as a double click sends, share one inspection.
    pub fn inspect_once(&self, caller: &Caller, id: &RequestId, request: PlanRequest) -> Result<PlanDigest> {
        let key = Sha256::of(&json::canonical(&(&caller.id, id, &request))?);
        let mut known = lock(&self.inspections.0);
        // No refusal is kept, so the quotas bound how many are.
        known.retain(|_, it| it.get().is_none_or(|(planned, at)| planned.is_ok() && at.elapsed() < REPEAT));
        let inspection = Arc::clone(known.entry(key).or_default());
        drop(known);
        let inspect = || (self.inspect(caller, request).map(|view| view.plan.digest().clone()), Instant::now());
        inspection.get_or_init(inspect).0.clone()
    }

    /// Plans a commit that an account has sent, in place of a source that the service could read itself.
    pub fn inspect_parcel(&self, caller: &Caller, request: &PlanRequest, mut parcel: Parcel) -> Result<PlanView> {
        if caller.is_visitor() {
            return Err(Error::new(Code::NotPermitted, "a visitor cannot send a commit", "Give a public https URL."));
        }
        // It must not pass for a folder of ours, or for another account's, in front of an approver.
        parcel.label.origin.source = format!("{}:{}", caller.id, parcel.label.origin.source);
        let (parcel, depot) = (Some(Arc::new(parcel)), Some(self.depot_of(caller)?));
        let access = Access::Served(Served { parcel, depot, ..self.sources_for(caller) });
        self.keep(caller, errand::plan(&self.local, Task::Plan(request.clone()), &access)?)
    }

    /// The commits that an account has sent before, and need not send again. The latest first.
    pub fn held_commits(&self, caller: &Caller) -> Result<Vec<CommitId>> {
        Ok(self.depot_of(caller)?.commits())
    }

    fn depot_of(&self, caller: &Caller) -> Result<Depot> {
        Depot::of(&self.local.home, &caller.id, self.local.config.max_snapshots_mib * MIB)
    }

    /// A plan of someone else's looks like one that was never made.
    pub fn plan(&self, caller: &Caller, digest: &PlanDigest) -> Result<PlanView> {
        let origin = self.books().origin_for(&caller.id, digest)?.ok_or_else(|| {
            Error::new(
                Code::UnknownPlan,
                format!("you have no plan with the digest {digest}"),
                "Inspect the source, and use the digest that it gives.",
            )
        })?;
        Ok(PlanView { plan: self.books().plan(digest)?, origin })
    }

    /// The way in for every use case that reads a source. It settles `profile`, and costs a visitor one
    /// inspection, whether or not the fetch then succeeds. What can be refused unfetched costs nothing.
    pub(super) fn admit_source(&self, caller: &Caller, source: &str, profile: &mut Option<String>) -> Result<Access> {
        if caller.is_visitor() {
            // Always named, so that neither the repository's wish nor the operator's defaults choose another.
            let offered = &self.settings().profiles;
            let name = profile.get_or_insert_with(|| offered.first().cloned().unwrap_or_default());
            if !offered.contains(name) {
                return Err(Error::new(
                    Code::UnknownProfile,
                    format!("no profile named \"{name:.80}\" is offered to visitors"),
                    format!("Choose from: {}.", offered.join(", ")),
                ));
            }
        }
        let access = Access::Served(self.sources_for(caller));
        access.locate(source)?;
        self.charge(&self.turn()?, caller, Quota::Inspections)?;
        Ok(access)
    }

    fn sources_for(&self, caller: &Caller) -> Served {
        let is_a_visitor = caller.is_visitor();
        Served { registries: self.sources.registries || !is_a_visitor, is_a_visitor, ..self.sources.clone() }
    }

    /// The one way by which a plan becomes a caller's.
    pub(super) fn keep(&self, caller: &Caller, view: PlanView) -> Result<PlanView> {
        let (checks, most) = (&view.plan.checks, self.settings().max_checks);
        if caller.is_visitor() && checks.len() as u64 > most {
            let names: Vec<&str> = checks.iter().map(|check| check.name.as_str()).collect();
            return Err(Error::invalid(
                format!("the plan has {} checks, and a visitor's may have {most}", checks.len()),
                format!("Choose some with `only`, from: {}.", names.join(", ")),
            ));
        }
        if let Some(fleet) = &self.fleet {
            share_plan(&self.local, &fleet.database, &view.plan)?;
        }
        self.books().give_plan(&caller.id, &view).map(|()| view)
    }
}
