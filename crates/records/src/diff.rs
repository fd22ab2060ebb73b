//! How a plan differs from the one that was approved before it, and from its base.

use countersign_format::{
    error::{Code, Error, Result},
    ids::{CommitId, PlanDigest},
    plan::TrialKind,
    run::PlanView,
};
use countersign_host::{custody::Custody, home::Home};
use countersign_runner::gate;
use countersign_source::{Access, patch};
use countersign_store::{Records, shelf::Shelf};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::find::{self, Named};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    pub before: PlanDigest,
    pub after: PlanDigest,
    pub summary: String,
    /// Untrusted text.
    pub patch: String,
}

/// Against the latest other plan that was approved for the same source.
pub fn diff(home: &Home, store: &dyn Records, prefix: &str) -> Result<Diff> {
    let PlanView { plan, origin } = named(store, prefix)?;
    let approval = store.last_approved(&origin.source, Some(plan.digest()))?.ok_or_else(|| {
        Error::new(
            Code::UnknownPlan,
            format!("no other plan has been approved for {}", origin.source),
            "There is nothing to compare with; leave out --diff to read the plan.",
        )
    })?;
    let earlier = store.plan(&approval.plan_digest)?;
    let (sources, custody) = (Shelf::of_sources(home)?, Custody::register(home)?);
    Ok(Diff {
        summary: gate::summary(&earlier, approval.approved_at, &plan, &sources),
        patch: patch(&sources, &earlier.snapshot, &plan.snapshot, origin.source.as_ref(), &custody)?,
        before: approval.plan_digest,
        after: plan.digest().clone(),
    })
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub base: CommitId,
    /// Untrusted text.
    pub patch: String,
}

/// Against the plan's base.
pub fn change(home: &Home, store: &dyn Records, prefix: &str) -> Result<Change> {
    let PlanView { plan, origin } = named(store, prefix)?;
    let Some((base, trial)) = plan.base.as_ref().and_then(|base| Some((base, base.trial(TrialKind::Base)?))) else {
        return Err(Error::invalid("that plan has no base to compare with", "Plan it again with --base REV."));
    };
    let (sources, custody) = (Shelf::of_sources(home)?, Custody::register(home)?);
    let patch = patch(&sources, &trial.snapshot, &plan.snapshot, origin.source.as_ref(), &custody)?;
    Ok(Change { base: base.commit.clone(), patch })
}

pub fn named(store: &dyn Records, prefix: &str) -> Result<PlanView> {
    let digest = match find::plan_or_run(store, prefix)? {
        Named::Plan(digest) => digest,
        Named::Run(run) => store.run(&run)?.request.digest,
    };
    find::plan_as_stored(store, &digest, &Access::Operator)
}
