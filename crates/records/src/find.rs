//! Finding a run or a plan by the start of its name, as a person types it.

use countersign_format::{
    error::{Code, Error, Result},
    ids::{self, PlanDigest, RunId},
    run::PlanView,
};
use countersign_source::Access;
use countersign_store::Records;
use serde::{Deserialize, Serialize};

pub const SHORTEST_PREFIX: usize = 6;

#[derive(Serialize, Deserialize)]
pub enum Named {
    Plan(PlanDigest),
    Run(RunId),
}

pub fn plan_or_run(store: &dyn Records, prefix: &str) -> Result<Named> {
    match (run(store, prefix), plan(store, prefix)) {
        (Ok(run), Err(_)) => Ok(Named::Run(run)),
        (Err(_), Ok(digest)) => Ok(Named::Plan(digest)),
        (Ok(_), Ok(_)) => {
            Err(Error::invalid(format!("{prefix} begins both a run id and a plan digest"), "Give more of it."))
        }
        (Err(_), Err(no_plan)) if prefix.len() > 32 => Err(no_plan),
        (Err(no_run), Err(_)) => Err(no_run),
    }
}

/// By the start of its id, or `last`.
pub fn run(store: &dyn Records, prefix: &str) -> Result<RunId> {
    let unknown = |message| {
        Error::new(Code::UnknownRun, message, "Give six digits of an id that `countersign runs` lists, or `last`.")
    };
    if prefix == "last" {
        let latest = store.latest_runs(1)?.pop();
        return latest.map(|record| record.request.run_id).ok_or_else(|| unknown("there is no run yet".to_owned()));
    }
    only_match(prefix, "run", |prefix| store.runs_starting(prefix))?.map_err(unknown)
}

pub fn plan(store: &dyn Records, prefix: &str) -> Result<PlanDigest> {
    let unknown =
        |message| Error::new(Code::UnknownPlan, message, "`countersign plan` makes a plan and prints its digest.");
    only_match(prefix, "plan", |prefix| store.plans_starting(prefix))?.map_err(unknown)
}

/// With the first of its origins that the caller could have planned.
pub fn plan_as_stored(store: &dyn Records, digest: &PlanDigest, access: &Access) -> Result<PlanView> {
    let plan = store.plan(digest)?;
    let origin = store.origins(digest)?.into_iter().find(|origin| access.covers(&origin.source));
    Ok(PlanView { plan, origin: origin.ok_or_else(|| not_covered("plan"))? })
}

pub(crate) fn not_covered(what: &str) -> Error {
    Error::new(
        Code::PathNotAllowed,
        format!("that {what} is of a source outside the permitted roots"),
        "The operator can add a root with `countersign mcp --root DIR`.",
    )
}

fn only_match<T>(prefix: &str, what: &str, search: impl FnOnce(&str) -> Result<Vec<T>>) -> Result<Result<T, String>> {
    let mut found = if prefix.len() >= SHORTEST_PREFIX && ids::is_hex(prefix) { search(prefix)? } else { Vec::new() };
    Ok(match (found.pop(), found.is_empty()) {
        (Some(one), true) => Ok(one),
        (Some(_), false) => Err(format!("more than one {what} begins with {prefix}")),
        (None, _) => Err(format!("no {what} matches \"{prefix:.80}\"")),
    })
}
