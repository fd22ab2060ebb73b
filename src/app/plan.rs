//! Making a plan, and reading a stored one.

use super::App;
use crate::{
    config::Config,
    model::{
        error::{Code, Error, Result},
        ids::PlanDigest,
        plan::Isolation,
        run::PlanView,
        units::MIB,
    },
    planner::PlanRequest,
    source::{self, Access},
};

impl App {
    pub fn plan(&self, request: &PlanRequest, access: &Access) -> Result<PlanView> {
        let view = self.unstored_plan(request, access)?;
        // A person is given the working tree. An agent has to choose, or it could test old code and report on its edits.
        if view.origin.uncommitted_excluded && request.rev.is_none() && access.is_agent() {
            return Err(Error::new(
                Code::UncommittedChanges,
                "the working tree has uncommitted changes, which a plan of HEAD would leave out",
                "Pass worktree=true to test them, or rev=\"HEAD\" to test the last commit without them.",
            ));
        }
        self.store.save_plan(&view)?;
        Ok(view)
    }

    pub(super) fn unstored_plan(&self, request: &PlanRequest, access: &Access) -> Result<PlanView> {
        let (mut view, snapshot) = self.planner()?.plan(request, access, self.isolation()?)?;
        view.origin.policy_warnings = self.policy_warnings(&view.plan, &view.origin, access);
        if snapshot.is_new {
            self.snapshots.trim(self.config.max_snapshots_mib * MIB)?;
        }
        Ok(view)
    }

    pub fn stored_plan(&self, digest: &PlanDigest, access: &Access) -> Result<PlanView> {
        let plan = self.store.plan(digest)?;
        let origin = self.store.origins(digest)?.into_iter().find(|origin| access.covers(&origin.source));
        let mut origin = origin.ok_or_else(|| not_covered("plan"))?;
        // The working tree and the policy may have changed since the plan was made.
        let now = self.worker().ok().and_then(|worker| source::leaves_work_out(&plan, &origin, access, &worker.owner));
        origin.uncommitted_excluded = now.unwrap_or(origin.uncommitted_excluded);
        origin.policy_warnings = self.policy_warnings(&plan, &origin, access);
        Ok(PlanView { plan, origin })
    }

    /// Full, unless the operator allows less and this host cannot give more.
    pub(super) fn isolation(&self) -> Result<Isolation> {
        if !Config::load(&self.home)?.allow_reduced_isolation {
            return Ok(Isolation::without(Vec::new()));
        }
        let missing =
            self.survey()?.into_iter().filter(|layer| layer.state.is_err()).filter_map(|layer| layer.optional);
        Ok(Isolation::without(missing.collect()))
    }
}

pub(super) fn not_covered(what: &str) -> Error {
    Error::new(
        Code::PathNotAllowed,
        format!("that {what} is of a source outside the permitted roots"),
        "The operator can add a root with `countersign mcp --root DIR`.",
    )
}
