//! One check, from its place in the plan to its result.

use std::{path::Path, sync::Mutex, time::SystemTime};

use countersign_format::{
    adapters,
    error::Error,
    outcome::{CheckResult, Outcome},
    paths,
    plan::{Check, CheckKind, Plan, Protection, SCRATCH, Step, WORK_FOLDER, dependencies::Supply},
};
use countersign_host::programs::{SYSTEM_PATH, is_executable};
use countersign_sandbox::{
    job::{Attendant, Job, View, Work},
    kit::Kit,
};
use countersign_store::shelf::Held;

use super::{
    Executor,
    capture::Capture,
    collect,
    judge::{self, Expected, Judged},
    layers::{Supplied, add_layer},
    recorder::{Recorder, lock},
};
use crate::vetting::Inputs;

/// The tree that a check runs on.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub tree: &'a Held,
    pub is_a_trial: bool,
}

impl Executor {
    /// Fails if the host cannot give this plan its sandbox. Else it builds the first check's while the human reads.
    /// Only `run`, with a grant, tells that a command.
    pub fn get_ready(&self, plan: &Plan, inputs: Inputs) -> Result<(), Error> {
        self.probe(&plan.isolation, &plan.limits, &plan.mounts)?;
        let stored = plan.dependencies.iter().zip(inputs.dependencies);
        let pinned = stored.filter(|(wanted, _)| matches!(wanted.supply, Supply::Layer(_)));
        let supplied: Vec<_> = pinned.map(|(wanted, layer)| Supplied::pinned(wanted, layer)).collect();
        let ground = Ground { tree: &inputs.source, is_a_trial: false };
        plan.checks.iter().take(1).for_each(|first| self.prepare(plan, first, ground, &supplied));
        self.start_a_spare_reader();
        Ok(())
    }

    pub(super) fn prepare(&self, plan: &Plan, check: &Check, ground: Ground<'_>, supplied: &[Supplied<'_>]) {
        job(plan, check, ground, supplied)
            .into_iter()
            .filter(|_| check.blocked.is_none())
            .for_each(|(job, _)| self.sandbox.prepare(job));
    }

    pub(super) fn run_check(
        &self,
        plan: &Plan,
        check: &Check,
        ground: Ground<'_>,
        supplied: &[Supplied<'_>],
        (position, of): (usize, usize),
        recorder: &Mutex<&mut Recorder<'_>>,
    ) -> Judged {
        let unobserved = |outcome, why: &str| Judged::unobserved(CheckResult::unobserved(check, outcome, why));
        if let Some(blocked) = &check.blocked {
            return unobserved(Outcome::Blocked, &format!("{}. {}", blocked.reason, blocked.fix));
        }
        if lock(recorder).wants_to_stop() {
            return unobserved(Outcome::Cancelled, "cancelled before it started");
        }
        let (job, work) = match job(plan, check, ground, supplied) {
            Ok(job) => job,
            Err(why) => return unobserved(Outcome::Blocked, &why),
        };
        let reader = match self.result_reader() {
            Ok(reader) => reader,
            Err(why) => return unobserved(Outcome::SandboxError, &format!("{}. {}", why.message, why.hint)),
        };
        lock(recorder).check_started(position, of, check);
        let (mut capture, started) = (Capture::new(&plan.limits, Some(reader)), SystemTime::now());
        let mut seen = self.sandbox.run(
            job,
            Some(&work),
            &mut Attendant {
                capture: &mut capture,
                wants_to_stop: &mut || lock(recorder).wants_to_stop(),
                serve: &drop,
            },
        );
        let collected = seen
            .harvest
            .take()
            .map(|harvest| collect::collect(check, &harvest, started, &mut capture))
            .unwrap_or_default();
        let Check { name, argv, ok_exit_codes, runner, .. } = check;
        let is_a_suite = check.kind == CheckKind::Test && !plan.test_files.is_empty();
        let expected = Expected { name, argv, ok_exit_codes, runner: runner.as_deref(), is_a_suite };
        judge::judge(&expected, seen, capture.finish(|part| lock(recorder).keep(part)), collected)
    }
}

fn job(plan: &Plan, check: &Check, ground: Ground<'_>, supplied: &[Supplied<'_>]) -> Result<(Job, Work), String> {
    let mut job = Job::empty(&plan.isolation, &plan.limits, &plan.mounts);
    let (mut env, source) = (plan.environment.clone(), ground.tree);
    env.extend(ground.is_a_trial.then(|| (adapters::TRIAL_VARIABLE.to_owned(), "1".to_owned())));
    job.views.extend(View::of_source(&source.root(), source.summary()));
    job.folder_name.clone_from(&plan.folder_name);
    let mut programs: Vec<String> = plan.toolchains.iter().map(|toolchain| toolchain.name.clone()).collect();
    env.extend(check.env.get("PATH").map(|own| ("PATH".to_owned(), with_the_plans_path(own, plan))));
    for name in &check.dependencies {
        let (wanted, layer) = Supplied::named(supplied, name)?;
        job.views.push(View::of(layer.root(), layer.summary(), wanted.ecosystem.folder()));
        job.binds.extend(wanted.binds.iter().cloned());
        programs.extend(wanted.programs.iter().cloned());
        add_layer(&mut env, &wanted.environment, &wanted.path);
    }
    env.extend(check.env.clone().into_iter().filter(|(name, _)| name != "PATH"));
    job.host_names = check.services.iter().map(|service| service.name.clone()).collect();
    let main = Step { program: check.program.clone().ok_or("it has no program")?, argv: check.argv.clone() };
    let mut work = Work {
        cwd: format!("{WORK_FOLDER}/{}", check.cwd),
        env,
        setup: check.setup.clone(),
        services: check.services.clone(),
        main,
    };
    // bats has no adapter, and the runners that its tests start must not be taken for the check's own.
    if paths::name(&work.main.program) != "bats" {
        job.adapters = Some(add_adapters(plan, source, programs, &mut work));
    }
    job.harvest = (!check.reports.is_empty() || !check.artifacts.is_empty()).then(|| WORK_FOLDER.to_owned());
    Ok((job, work))
}

/// In a check's own PATH, `$PATH` stands for the plan's. Its layers come before either.
fn with_the_plans_path(own: &str, plan: &Plan) -> String {
    let plans = plan.environment.get("PATH").map_or("", String::as_str);
    let folders: Vec<&str> =
        own.split(':').map(|it| if ["$PATH", "${PATH}"].contains(&it) { plans } else { it }).collect();
    folders.join(":")
}

fn add_adapters(plan: &Plan, source: &Held, programs: Vec<String>, work: &mut Work) -> Kit {
    let mut stand_ins = programs;
    // A script may start ctest, which is then no toolchain of the plan's.
    let has_ctest = || SYSTEM_PATH.iter().any(|folder| is_executable(&Path::new(folder).join("ctest")));
    if stand_ins.iter().any(|name| name == "cmake") || source.root().join("CMakeLists.txt").exists() && has_ctest() {
        stand_ins.push("ctest".to_owned());
    }
    if stand_ins.iter().any(|name| ["npm", "npx"].contains(&name.as_str())) {
        stand_ins.push("node".to_owned());
    }
    stand_ins.retain(|name| name == "node" || adapters::WRAPPED.contains(&name.as_str()));
    let kit = Kit { stand_ins };
    kit.set_variables(&mut work.env, if plan.isolation.has(Protection::Namespaces) { "" } else { SCRATCH });
    work.setup.iter_mut().chain([&mut work.main]).for_each(|step| kit.route(step));
    kit
}
