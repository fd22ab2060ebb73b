//! From a request to a sealed plan.

use countersign_format::{
    error::{Code, Error, Result},
    plan::{self, Affected, Isolation, Plan, Protection, SealedPlan, TreeSummary},
    run::{Origin, PlanView},
    units::MIB,
};
use countersign_git::Reach;
use countersign_host::{custody::Custody, home::Home};
use countersign_reports::adapters::ADAPTERS;
use countersign_runner::mounts;
use countersign_sandbox::confine;
use countersign_source::{Access, NoBase, Pinned, Wanted};
use countersign_store::{Store, config::Config, profiles::Profile, shelf::Shelf};

use crate::{
    PlanRequest,
    comparison::{Comparer, NarrowTrials},
    detection::Detection,
    ecosystems::{self, Detected, Project},
    environment,
    equipping::{Equipped, Equipper},
    policy::{self, CurrentKey},
    reader::{Reader, keep_detected_gaps},
};

pub struct Planner<'a> {
    pub home: &'a Home,
    pub store: &'a Store,
    /// What the runner says that this host can give.
    pub isolation: Isolation,
    pub key: CurrentKey<'a>,
    pub narrow: Narrow,
    pub narrow_trials: NarrowTrials,
}

/// For `--affected`: narrows the checks to the tests that the change reaches. That takes the analysers.
pub type Narrow = fn(&Home, &PlanRequest, &Pinned<'_>, &Project, &mut Detected, &Access) -> Result<Option<Affected>>;

impl Planner<'_> {
    /// Stores the plan, so that a runner can be asked for it by its digest.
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

    /// Runs nothing that the repository controls. Once it has the source, this process gives up the network for good.
    pub fn unstored_plan(&self, request: &PlanRequest, access: &Access) -> Result<PlanView> {
        let config = &Config::load(self.home)?;
        let request = &request.with_defaults(config, self.home, access)?;
        let profile = Profile::load(request.profile.as_ref().unwrap_or(&config.default_profile), self.home, config)?;
        let given = request.proposals()?;
        let wanted = Wanted {
            source: &request.source,
            revision: request.rev.as_deref(),
            worktree: request.worktree,
            since: request.since(),
            limits: profile.source,
        };
        let (sources, custody) = (Shelf::of_sources(self.home)?, &Custody::register(self.home)?);
        let pinned = countersign_source::pin(&wanted, access, &sources, custody)?;
        confine::give_up_the_network()?;
        let project = project_of(&pinned)?;

        let detection =
            Detection { folder: pinned.origin.folder.clone(), given, only: request.only.clone(), undeclared: false };
        let reader = Reader { root: pinned.snapshot.root() };
        let mut detected = reader.detected(detection)?;
        keep_detected_gaps(&mut detected, &pinned.origin.folder, &reader);
        let affected = if request.affected {
            (self.narrow)(self.home, request, &pinned, &project, &mut detected, access)?
        } else {
            None
        };
        let wish = ecosystems::wished_profile(&project).filter(|_| request.profile.is_none());
        let wished = wish.map(|name| self.wished_profile(&name, config, pinned.snapshot.summary())).transpose();
        let cannot = |why| detected.cannot("profile", format!("countersign.toml asks for a profile, but {why}"));
        let profile = wished.map_err(cannot).ok().flatten().unwrap_or(profile);

        let (home, isolation, may_fetch) = (self.home, &self.isolation, request.may_fetch(access));
        let equipper = &Equipper { home, search_path: &pinned.search_path, custody, isolation, access, may_fetch };
        let mut own = equipper.equip(&mut detected, &project, &reader)?;
        let (base, not_compared) = match &pinned.change {
            Ok(objects) => {
                let (pinned, sources, narrow) = (&pinned, &sources, self.narrow_trials);
                let comparer =
                    Comparer { request, pinned, detected: &detected, objects, sources, custody, equipper, narrow };
                (Some(comparer.base(&mut own)?), None)
            }
            Err(NoBase(why)) => (None, Some(why.clone())),
        };
        let Equipped { checks, toolchains, layers: dependencies } = own;
        let gaps = gaps_of(&pinned, &mut detected);

        let plan = Plan {
            format: plan::FORMAT,
            commit: pinned.commit,
            tree: pinned.snapshot.tree.clone(),
            snapshot: pinned.snapshot.summary().clone(),
            worktree: pinned.worktree,
            git_folder: Some(pinned.snapshot.git_folder.clone()),
            folder_name: detected.folder_name.filter(|_| self.isolation.has(Protection::Namespaces)),
            profile_sha256: profile.sha256(&ADAPTERS)?,
            environment: environment::shared(&toolchains, &dependencies, &profile.limits, &self.isolation),
            mounts: mounts::for_toolchains(&toolchains, self.home, config)?,
            profile: profile.name,
            limits: profile.limits,
            isolation: self.isolation.clone(),
            toolchains,
            dependencies,
            checks,
            unsupported: detected.unsupported,
            scope: detected.scope,
            leave_out: detected.leave_out,
            gaps,
            // A plan of affected tests names what it leaves out.
            test_files: if affected.as_ref().is_some_and(|it| it.left_out_files > 0) {
                Vec::new()
            } else {
                detected.test_files
            },
            tests_import_a_runner: detected.tests_import_a_runner,
            affected,
            contract: None,
            base,
            accept: request.accept.clone(),
        };
        let mut view = PlanView { plan: SealedPlan::seal(plan)?, origin: Origin { not_compared, ..pinned.origin } };
        policy::add_warnings(&view.plan, &mut view.origin, self.key, access, custody);
        if pinned.snapshot.is_new || view.plan.base.is_some() {
            sources.trim(config.max_snapshots_mib * MIB)?;
        }
        Ok(view)
    }

    /// The profile that a repository would like, if the operator offers it and the source fits it.
    fn wished_profile(&self, name: &str, config: &Config, source: &TreeSummary) -> Result<Profile, String> {
        let profile = Profile::load(name, self.home, config).map_err(|error| error.message)?;
        let fits = source.files <= profile.source.files && source.bytes <= profile.source.bytes;
        if fits { Ok(profile) } else { Err(format!("the source is too large for {name}")) }
    }
}

fn project_of(pinned: &Pinned<'_>) -> Result<Project> {
    Project::at_root(pinned.snapshot.root()).enter(&pinned.origin.folder).ok_or_else(|| {
        Error::new(
            Code::InvalidSource,
            format!("the folder {} is not in commit {}", pinned.origin.folder, pinned.commit),
            "Commit it first, or plan from the root of the repository.",
        )
    })
}

/// What the source lacks, and what detection found that no check would run.
fn gaps_of(pinned: &Pinned<'_>, detected: &mut Detected) -> plan::Gaps {
    let mut gaps = plan::Gaps::default();
    for gap in pinned.snapshot.gaps().iter().cloned().chain(detected.gaps.drain(..)) {
        gaps.add(gap, detected.scope, &detected.leave_out);
    }
    detected.gaps_around.drain(..).for_each(|gap| gaps.add(gap, plan::Scope::Named, &[]));
    gaps
}
