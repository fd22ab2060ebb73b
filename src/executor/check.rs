//! One check, from its place in the plan to its result.

use std::time::SystemTime;

use super::{
    Executor, Watcher,
    capture::Capture,
    collect,
    job::{Attendant, Job, View, Work},
    judge,
    layers::Supplied,
};
use crate::{
    model::{
        outcome::{CheckResult, Outcome},
        output::Blob,
        plan::{Check, Environment, Plan, Step, WORK_FOLDER},
    },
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
    ) -> (CheckResult, Vec<Blob>) {
        let unobserved = |outcome, why: &str| (CheckResult::unobserved(check, outcome, why), Vec::new());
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
        judge::judge(&check.name, &check.argv, &check.ok_exit_codes, seen, capture.finish(), collected)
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
    let work = Work {
        cwd: format!("{WORK_FOLDER}/{}", check.cwd),
        env,
        setup: check.setup.clone(),
        services: check.services.clone(),
        main,
    };
    job.harvest = (!check.reports.is_empty() || !check.artifacts.is_empty()).then(|| WORK_FOLDER.to_owned());
    Ok((job, work))
}

pub fn add_layer(env: &mut Environment, variables: &Environment, path: &[String]) {
    env.extend(variables.clone());
    env.entry("PATH".to_owned())
        .and_modify(|folders| *folders = [path, std::slice::from_ref(folders)].concat().join(":"));
}
