//! One check, from its place in the plan to its result.

use std::{path::Path, time::SystemTime};

use super::{
    Executor, Watcher,
    capture::Capture,
    collect,
    job::{Attendant, Job, View, Work},
    judge::{self, Expected, Judged},
    layers::Supplied,
};
use crate::{
    model::{
        outcome::{CheckResult, Outcome},
        paths,
        plan::{Check, CheckKind, Environment, Plan, Protection, SCRATCH, Step, WORK_FOLDER},
    },
    programs::{SYSTEM_PATH, is_executable},
    reports::adapters::{self, Kit},
    shelf::Held,
};

impl Executor {
    pub(super) fn prepare(&self, plan: &Plan, check: &Check, source: &Held, supplied: &[Supplied<'_>]) {
        job(plan, check, source, supplied)
            .into_iter()
            .filter(|_| check.blocked.is_none())
            .for_each(|(job, _)| self.sandbox.prepare(job));
    }

    pub(super) fn run_check(
        &self,
        plan: &Plan,
        source: &Held,
        supplied: &[Supplied<'_>],
        position: usize,
        check: &Check,
        watcher: &mut impl Watcher,
    ) -> Judged {
        let unobserved = |outcome, why: &str| Judged::unobserved(CheckResult::unobserved(check, outcome, why));
        if let Some(blocked) = &check.blocked {
            return unobserved(Outcome::Blocked, &format!("{}. {}", blocked.reason, blocked.fix));
        }
        if watcher.wants_to_stop() {
            return unobserved(Outcome::Cancelled, "cancelled before it started");
        }
        let (job, work) = match job(plan, check, source, supplied) {
            Ok(job) => job,
            Err(why) => return unobserved(Outcome::Blocked, &why),
        };
        plan.checks.get(position + 1).into_iter().for_each(|next| self.prepare(plan, next, source, supplied));
        watcher.check_started(position);
        let (mut capture, started) = (Capture::new(&plan.limits), SystemTime::now());
        let mut seen = self.sandbox.run(
            job,
            Some(&work),
            &mut Attendant { capture: &mut capture, wants_to_stop: &mut || watcher.wants_to_stop(), serve: &drop },
        );
        let collected =
            seen.harvest.take().map(|harvest| collect::collect(check, &harvest, started)).unwrap_or_default();
        let Check { name, argv, ok_exit_codes, runner, .. } = check;
        let is_a_suite = check.kind == CheckKind::Test && !plan.test_files.is_empty();
        let expected = Expected { name, argv, ok_exit_codes, runner: runner.as_deref(), is_a_suite };
        judge::judge(&expected, seen, capture.finish(), collected)
    }
}

fn job(plan: &Plan, check: &Check, source: &Held, supplied: &[Supplied<'_>]) -> Result<(Job, Work), String> {
    let mut job = Job::empty(&plan.isolation, &plan.limits, &plan.mounts);
    let mut env = plan.environment.clone();
    job.views.extend(View::of_source(source));
    for name in &check.dependencies {
        let Supplied { wanted, layer, .. } = supplied
            .iter()
            .find(|supplied| supplied.wanted.name == *name)
            .ok_or("its dependencies are not in the plan")?;
        let layer = layer.as_ref().map_err(|why| format!("its {name} dependencies could not be fetched: {why}"))?;
        job.views.push(View::of(layer, wanted.ecosystem.folder()));
        job.binds.extend(wanted.binds.iter().cloned());
        add_layer(&mut env, &wanted.environment, &wanted.path);
    }
    env.extend(check.env.clone());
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
        job.adapters = Some(add_adapters(plan, source, &mut work));
    }
    job.harvest = (!check.reports.is_empty() || !check.artifacts.is_empty()).then(|| WORK_FOLDER.to_owned());
    Ok((job, work))
}

fn add_adapters(plan: &Plan, source: &Held, work: &mut Work) -> Kit {
    let mut stand_ins: Vec<String> = plan.toolchains.iter().map(|toolchain| toolchain.name.clone()).collect();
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

pub fn add_layer(env: &mut Environment, variables: &Environment, path: &[String]) {
    env.extend(variables.clone());
    env.entry("PATH".to_owned())
        .and_modify(|folders| *folders = [path, std::slice::from_ref(folders)].concat().join(":"));
}
