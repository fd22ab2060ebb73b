//! Turns a request into a plan, and later tells whether that plan still describes this machine.

mod affected;
mod checks;
mod dependencies;
mod detection;
mod environment;
mod mounts;
mod programs;
mod reader;
mod request;

use self::{dependencies::Supplier, detection::Detection, reader::Reader};
pub use self::{
    reader::{ARGUMENT as READER_ARGUMENT, main as reader_main},
    request::{GivenCheck, PlanRequest},
};
use crate::{
    config::Config,
    dependencies::Layers,
    ecosystems::{self, Project},
    home::Home,
    model::{
        error::{Code, Error, Result},
        plan::{self, Isolation, IsolationLevel, Mounts, Plan, SealedPlan, SnapshotSummary},
        run::PlanView,
    },
    owner::Owner,
    profiles::Profile,
    shelf::Held,
    source::{self, Access, Snapshot, Snapshots, Wanted},
    toolchains::{self, Finder},
};

pub struct Planner<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
    pub snapshots: &'a Snapshots,
    pub layers: &'a Layers,
    pub owner: &'a Owner,
}

/// The stored trees that a plan rests on, checked and held.
#[derive(Debug)]
pub struct Inputs {
    pub source: Held,
    /// For each of the plan's dependencies: its layer, or the manifests to fetch it by.
    pub dependencies: Vec<Held>,
}

impl Planner<'_> {
    /// Runs nothing that the repository controls.
    pub fn plan(&self, request: &PlanRequest, access: &Access, isolation: Isolation) -> Result<(PlanView, Snapshot)> {
        let config = &Config::load(self.home)?;
        let request = &request.with_defaults(config, self.home, access)?;
        let profile = Profile::load(request.profile.as_ref().unwrap_or(&config.default_profile), self.home, config)?;
        let given = request.proposals()?;
        let wanted = Wanted {
            source: &request.source,
            revision: request.rev.as_deref(),
            worktree: request.worktree,
            limits: profile.source,
        };
        let pinned = source::pin(&wanted, access, self.snapshots, self.owner)?;
        let project = Project::at_root(pinned.snapshot.root()).enter(&pinned.origin.folder).ok_or_else(|| {
            Error::new(
                Code::InvalidSource,
                format!("the folder {} is not in commit {}", pinned.origin.folder, pinned.commit),
                "Commit it first, or plan from the root of the repository.",
            )
        })?;

        let detection =
            Detection { folder: pinned.origin.folder.clone(), given, only: request.only.clone(), undeclared: false };
        let reader = Reader { root: pinned.snapshot.root() };
        let mut findings = reader.findings(detection)?;
        detection::keep_detected_gaps(&mut findings, &pinned.origin.folder, &reader);
        let affected = self.narrow_to_affected(request, &pinned, &project, &mut findings, access)?;
        let wish = ecosystems::wished_profile(&project).filter(|_| request.profile.is_none());
        let profile = match wish.map(|name| self.wished_profile(&name, config, pinned.snapshot.summary())) {
            Some(Ok(wished)) => wished,
            Some(Err(why)) => {
                findings.cannot("profile", format!("countersign.toml asks for a profile, but {why}"));
                profile
            }
            None => profile,
        };
        let finder = Finder { search_path: &pinned.search_path, project: &project, home: self.home };
        let (mut checks, toolchains) = checks::resolve(&mut findings, &finder, access)?;
        let supplier = Supplier {
            planner: self,
            reader: &reader,
            toolchains: &toolchains,
            isolation: &isolation,
            may_fetch: request.fetch_deps,
            may_use_registries: access.may_use_registries(),
        };
        let dependencies = supplier.supply(&mut checks, &findings.proposals)?;
        checks::keep_declarations(&mut checks, &findings.proposals);

        let mut gaps = plan::Gaps::default();
        for gap in pinned.snapshot.gaps().iter().cloned().chain(findings.gaps) {
            gaps.add(gap, findings.scope, &findings.leave_out);
        }
        findings.gaps_around.into_iter().for_each(|gap| gaps.add(gap, plan::Scope::Named, &[]));

        let plan = Plan {
            format: plan::FORMAT,
            commit: pinned.commit,
            tree: pinned.snapshot.tree.clone(),
            snapshot: pinned.snapshot.summary().clone(),
            worktree: pinned.worktree,
            git_folder: Some(pinned.snapshot.git_folder.clone()),
            profile_sha256: profile.sha256()?,
            environment: environment::shared(&toolchains, &profile.limits, &isolation),
            mounts: mounts::for_toolchains(&toolchains, self.home, config)?,
            profile: profile.name,
            limits: profile.limits,
            isolation,
            toolchains,
            dependencies,
            checks,
            unsupported: findings.unsupported,
            scope: findings.scope,
            leave_out: findings.leave_out,
            gaps,
            // A plan of affected tests names what it leaves out.
            test_files: if affected.as_ref().is_some_and(|it| it.left_out_files > 0) {
                Vec::new()
            } else {
                findings.test_files
            },
            tests_import_a_runner: findings.tests_import_a_runner,
            affected,
            contract: None,
        };
        Ok((PlanView { plan: SealedPlan::seal(plan)?, origin: pinned.origin }, pinned.snapshot))
    }

    /// The profile that a repository would like, if the operator offers it and the source fits it.
    fn wished_profile(&self, name: &str, config: &Config, source: &SnapshotSummary) -> Result<Profile, String> {
        let profile = Profile::load(name, self.home, config).map_err(|error| error.message)?;
        let fits = source.files <= profile.source.files && source.bytes <= profile.source.bytes;
        if fits { Ok(profile) } else { Err(format!("the source is too large for {name}")) }
    }

    /// Looks again at everything that the plan names outside itself.
    pub fn recheck(&self, plan: &Plan) -> Result<Inputs> {
        let changed = |what: String| {
            Error::new(
                Code::PlanChanged,
                format!("{what} since the plan was made"),
                "Plan again, and approve the new plan.",
            )
        };
        // A server outlives the settings that it started with.
        let config = &Config::load(self.home)?;
        let profile = Profile::load(&plan.profile, self.home, config).and_then(|profile| profile.sha256());
        if profile.ok().as_ref() != Some(&plan.profile_sha256) {
            return Err(changed(format!("the profile {} has changed or been withdrawn", plan.profile)));
        }
        if plan.isolation.level == IsolationLevel::Reduced && !config.allow_reduced_isolation {
            return Err(changed("reduced isolation has been forbidden".to_owned()));
        }
        for toolchain in &plan.toolchains {
            if toolchains::sha256(toolchain.path.as_ref(), self.home).ok().as_ref() != Some(&toolchain.sha256) {
                return Err(changed(format!("{} has changed", toolchain.path)));
            }
        }
        if mounts::for_toolchains(&plan.toolchains, self.home, config)? != plan.mounts {
            return Err(changed("the folders that a check would see have changed".to_owned()));
        }
        let dependencies =
            plan.dependencies.iter().map(|wanted| self.layers.verified(wanted.supply.tree())).collect::<Result<_>>()?;
        Ok(Inputs { source: self.snapshots.verified(&plan.snapshot)?, dependencies })
    }

    /// What a check sees when it needs no toolchain outside the system's folders.
    pub fn system_mounts(&self) -> Result<Mounts> {
        mounts::for_toolchains(&[], self.home, &Config::default())
    }
}
