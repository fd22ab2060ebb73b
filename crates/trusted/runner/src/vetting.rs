//! A plan is a proposal from code that is not trusted. This holds it to the operator's limits, and to this machine.
//!
//! It is done before the human is asked, when the answer comes, and again if the run had to wait.

use std::path::Path;

use countersign_format::{
    adapters::Adapters,
    error::{Code, Error, Result},
    finding::Acceptance,
    json,
    plan::{
        Check, CheckKind, Declaration, Isolation, IsolationLevel, Plan, ReportFormat, SealedPlan,
        dependencies::{Dependencies, EcosystemName, RemoteKind, Supply},
        is_a_folder_name,
    },
};
use countersign_host::home::Home;
use countersign_store::{
    config::Config,
    profiles::Profile,
    program_hashes,
    shelf::{Held, Shelf},
};

use crate::mounts;

#[derive(Clone, Copy)]
pub struct Vetting<'a> {
    pub home: &'a Home,
    pub adapters: &'a Adapters,
}

/// The stored trees that a plan rests on, checked and held.
#[derive(Debug)]
pub struct Inputs {
    pub source: Held,
    /// For each of the plan's dependencies: its layer, or the manifests to fetch it by.
    pub dependencies: Vec<Held>,
    /// The tree of each of its trials.
    pub trials: Vec<Held>,
}

impl Vetting<'_> {
    pub fn vet(&self, plan: &SealedPlan) -> Result<Inputs> {
        self.vet_all_but_the_trees(plan)?;
        let layers = Shelf::of_layers(self.home)?;
        let dependencies = plan.dependencies.iter().map(|wanted| layers.verified(wanted.supply.tree()));
        let dependencies = dependencies.collect::<Result<_>>()?;
        let sources = Shelf::of_sources(self.home)?;
        let trials = plan.trials().iter().map(|trial| sources.verified(&trial.snapshot)).collect::<Result<_>>()?;
        Ok(Inputs { source: sources.verified(&plan.snapshot)?, dependencies, trials })
    }

    pub fn vet_all_but_the_trees(&self, plan: &SealedPlan) -> Result<()> {
        // A server outlives the settings that it started with.
        let config = &Config::load(self.home)?;
        self.vet_limits(plan, config)?;
        vet_words(plan)?;
        self.vet_mounts(plan, config)
    }

    /// For a plan that is to run on another machine.
    pub fn vet_terms(&self, plan: &SealedPlan) -> Result<()> {
        self.vet_limits(plan, &Config::load(self.home)?).and_then(|()| vet_words(plan))
    }

    fn vet_limits(&self, plan: &Plan, config: &Config) -> Result<()> {
        let profile = Profile::load(&plan.profile, self.home, config).ok();
        let profile = profile.filter(|profile| profile.sha256(self.adapters).as_ref() == Ok(&plan.profile_sha256));
        let profile =
            profile.ok_or_else(|| changed(&format!("the profile {} has changed or been withdrawn", plan.profile)))?;
        if plan.limits != profile.limits {
            return Err(not_ours(&format!("its limits are not those of the profile {}", profile.name)));
        }
        let mut trees = plan.trials().iter().map(|trial| &trial.snapshot).chain([&plan.snapshot]);
        if trees.any(|tree| tree.files > profile.source.files || tree.bytes > profile.source.bytes) {
            return Err(not_ours(&format!("its source is larger than the profile {} allows", profile.name)));
        }
        if plan.isolation != Isolation::without(plan.isolation.missing.clone()) {
            return Err(not_ours("its isolation is not what it is called"));
        }
        if plan.folder_name.as_deref().is_some_and(|name| !is_a_folder_name(name)) {
            return Err(not_ours("the name of its folder is no plain name"));
        }
        if plan.isolation.level == IsolationLevel::Reduced && !config.allow_reduced_isolation {
            return Err(changed("reduced isolation has been forbidden"));
        }
        for wanted in &plan.dependencies {
            if matches!(&wanted.supply, Supply::Fetch(fetch) if fetch.limits != Profile::for_fetching()?.limits) {
                return Err(changed("the limits on fetching packages have changed"));
            }
        }
        Ok(())
    }

    fn vet_mounts(&self, plan: &Plan, config: &Config) -> Result<()> {
        let ours: Vec<_> = self.home.folders().iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let named = plan.toolchains.iter().map(|toolchain| &toolchain.path).chain(&plan.mounts.read_only);
        let mut real = named.filter_map(|path| Path::new(path).canonicalize().ok());
        if let Some(path) = real.find(|path| ours.iter().any(|folder| path.starts_with(folder))) {
            let message = format!("a check would see {}, among countersign's own keys and records", path.display());
            return Err(Error::new(Code::PlanChanged, message, "Keep that program elsewhere, and plan again."));
        }
        for toolchain in &plan.toolchains {
            if program_hashes::sha256(toolchain.path.as_ref(), self.home).ok().as_ref() != Some(&toolchain.sha256) {
                return Err(changed(&format!("{} has changed", toolchain.path)));
            }
        }
        if mounts::for_toolchains(&plan.toolchains, self.home, config)? != plan.mounts {
            return Err(changed("the folders that a check would see have changed"));
        }
        Ok(())
    }
}

pub fn require_a_runnable_check(plan: &Plan) -> Result<()> {
    if plan.checks.iter().any(|check| check.blocked.is_none()) {
        return Ok(());
    }
    let unsupported = plan.unsupported.iter().map(|it| format!(" ({}: {})", it.stage, it.reason));
    let gaps: Vec<String> =
        unsupported.chain(plan.gaps.open.iter().take(3).map(|gap| format!(" ({})", gap.reason))).collect();
    Err(match plan.checks.iter().find_map(|check| check.blocked.as_ref()) {
        Some(blocked) => {
            Error::new(Code::NothingToRun, format!("every check is blocked: {}", blocked.reason), &blocked.fix)
        }
        None if plan.affected.is_some() => Error::new(
            Code::NothingToRun,
            format!("the change reaches no test{}", gaps.concat()),
            "Leave out --affected to run them all.",
        ),
        None => Error::new(
            Code::NothingToRun,
            format!("no check was detected{}", gaps.concat()),
            "Name one: countersign run --check 'test=COMMAND'.",
        ),
    })
}

/// A verifier may carry along what it does not know. A runner would be signing what it neither showed nor enforced.
fn vet_words(plan: &SealedPlan) -> Result<()> {
    let is_unknown = |check: &Check| {
        matches!(check.kind, CheckKind::Unknown(_))
            || check.reports.iter().any(|report| matches!(report.format, ReportFormat::Unknown(_)))
    };
    let has_unknown_sources = |wanted: &Dependencies| {
        matches!(wanted.ecosystem, EcosystemName::Unknown(_))
            || wanted.remotes.iter().any(|remote| matches!(remote.kind, RemoteKind::Unknown(_)))
    };
    if json::canonical(&**plan)? != plan.bytes()
        || plan.all_checks().any(is_unknown)
        || plan.dependencies.iter().any(has_unknown_sources)
    {
        return Err(not_ours("it has a field or a word that this release does not know"));
    }
    let is_another = |check: &Check| {
        let Declaration { cwd, env, ok_exit_codes, .. } = check.declaration();
        (cwd, env, ok_exit_codes) != (check.cwd.clone(), check.env.clone(), check.ok_exit_codes.clone())
    };
    if plan.all_checks().any(is_another) {
        return Err(not_ours("a check would count as one with another folder, variables or exit codes"));
    }
    plan.accept.iter().try_for_each(Acceptance::validate)
}

fn changed(what: &str) -> Error {
    Error::new(Code::PlanChanged, format!("{what} since the plan was made"), PLAN_AGAIN)
}

fn not_ours(how: &str) -> Error {
    Error::new(Code::PlanChanged, format!("this countersign did not make the plan: {how}"), PLAN_AGAIN)
}

const PLAN_AGAIN: &str = "Plan again, and approve the new plan.";
