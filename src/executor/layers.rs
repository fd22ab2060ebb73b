//! Makes the dependency layers that a plan does not pin: download through the gateway, build without it.

use std::{fs::File, os::fd::AsFd, path::Path};

use super::{
    Executor, Watcher,
    capture::Capture,
    check::add_layer,
    collect::Collected,
    job::{Attendant, Job, View, Work},
    judge::{self, Expected, Judged},
};
use crate::{
    dependencies::{self, CARRIED, Layers, Registries, gateway::Gateway},
    files::{self, Allowance},
    model::{
        dependencies::{Dependencies, Fetch, LayerResult, Stage, Supply},
        error::{AtPath, Error},
        json::word,
        outcome::{CheckResult, Outcome},
        plan::{Plan, Step},
    },
    profiles::Profile,
    shelf::{Draft, Held},
};

/// A build stage exits with this when it has made something that the download stage lacked.
const AGAIN: u8 = 75;
const MAX_ROUNDS: usize = 10;

pub struct Supplied<'a> {
    pub wanted: &'a Dependencies,
    pub layer: Result<Held, String>,
    stages: Vec<CheckResult>,
}

struct Fetching<'a, W> {
    executor: &'a Executor,
    plan: &'a Plan,
    wanted: &'a Dependencies,
    fetch: &'a Fetch,
    watcher: &'a mut W,
    /// What the last stage left, and so what the next starts from.
    view: View,
    draft: Option<Draft>,
    stages: Vec<CheckResult>,
}

impl Executor {
    /// `stored` is the layer that the plan pins, or else the manifests to fetch by.
    pub(super) fn supply<'a>(
        &self,
        plan: &Plan,
        wanted: &'a Dependencies,
        stored: Held,
        layers: &Layers,
        watcher: &mut impl Watcher,
    ) -> Supplied<'a> {
        let Supply::Fetch(fetch) = &wanted.supply else {
            return Supplied::pinned(wanted, stored);
        };
        // A stage may rename any folder, which an overlay would refuse.
        let view = View { overlay: false, ..View::of(&stored, wanted.ecosystem.folder()) };
        let mut fetching =
            Fetching { executor: self, plan, wanted, fetch, watcher, view, draft: None, stages: Vec::new() };
        let layer = fetching.run().and_then(|draft| layers.store_layer(wanted, &draft).map_err(said));
        Supplied { wanted, layer, stages: fetching.stages }
    }
}

impl<'a> Supplied<'a> {
    pub fn pinned(wanted: &'a Dependencies, layer: Held) -> Self {
        Self { wanted, layer: Ok(layer), stages: Vec::new() }
    }

    pub fn into_result(self) -> LayerResult {
        LayerResult {
            name: self.wanted.name.clone(),
            lockfile: self.wanted.lockfile.clone(),
            blake3: self.layer.as_ref().ok().map(|layer| layer.summary().blake3.clone()),
            packages: self.layer.as_ref().map(|layer| dependencies::packages(&layer.root())).unwrap_or_default(),
            problem: self.layer.err(),
            stages: self.stages,
        }
    }
}

impl<W: Watcher> Fetching<'_, W> {
    fn run(&mut self) -> Result<Draft, String> {
        let approved = self.view.root.clone();
        for round in 1..=MAX_ROUNDS {
            if let Some(download) = &self.fetch.download {
                let gateway = self.open_gateway().map_err(said)?;
                self.stage("download", round, download, Some(&gateway))?;
            }
            if self.stage("build", round, &self.fetch.build, None)? != AGAIN {
                return self.draft.take().ok_or_else(|| "the build left nothing".to_owned());
            }
            self.start_over(&approved).map_err(said)?;
        }
        Err(format!("more than {MAX_ROUNDS} source packages would have to be built"))
    }

    /// Logins are read only now. The addresses must still be the ones that were approved.
    fn open_gateway(&self) -> Result<Gateway, Error> {
        let registries = Registries::of(self.wanted.ecosystem, &self.plan.toolchains)?;
        if registries.names() != self.wanted.registries {
            return Err(Error::invalid("the registries have changed since the plan was made", "Plan again."));
        }
        let (guard, allowance) = (self.executor.guard.get().cloned(), Profile::for_fetching()?.source.bytes);
        Gateway::new(self.wanted.ecosystem, registries, guard, allowance)
    }

    /// Gives its exit code.
    fn stage(&mut self, kind: &str, round: usize, stage: &Stage, gateway: Option<&Gateway>) -> Result<u8, String> {
        let name =
            format!("{kind}:{}{}", self.wanted.name, if round > 1 { format!(":{round}") } else { String::new() });
        self.watcher.stage_started(&name);
        let (job, work) = self.job(stage, gateway.is_some()).ok_or("the stage has no command")?;
        let mut capture = Capture::new(&self.fetch.limits).without_test_results();
        let serve =
            |listener| gateway.into_iter().zip([listener]).for_each(|(gateway, listener)| gateway.serve(listener));
        let mut seen = self.executor.sandbox.run(
            job,
            Some(&work),
            &mut Attendant {
                capture: &mut capture,
                wants_to_stop: &mut || self.watcher.wants_to_stop(),
                serve: &serve,
            },
        );
        let harvest = seen.harvest.take();
        let accepted: &[u8] = if gateway.is_some() { &[0] } else { &[0, AGAIN] };
        let expected =
            Expected { name: &name, argv: &work.main.argv, ok_exit_codes: accepted, runner: None, is_a_suite: false };
        let Judged { result, kept, .. } = judge::judge(&expected, seen, capture.finish(), Collected::default());
        let (code, failure) =
            (result.exit_code.unwrap_or(0), (result.outcome != Outcome::Passed).then(|| failure(&result)));
        self.watcher.stage_ended(kept);
        self.stages.push(result);
        failure.map_or(Ok(()), Err)?;
        self.keep(harvest.ok_or("the stage's files could not be read")?.folder.as_fd()).map_err(said)?;
        Ok(code)
    }

    fn job(&self, stage: &Stage, gateway: bool) -> Option<(Job, Work)> {
        let folder = self.wanted.ecosystem.folder();
        let mut env = self.plan.environment.clone();
        // The source tree is not there, and nothing that it would put on PATH may be looked for.
        let path: Vec<String> = self.wanted.path.iter().filter(|entry| entry.starts_with(&folder)).cloned().collect();
        add_layer(&mut env, &self.wanted.environment, &path);
        env.extend(stage.env.clone());
        let mut setup: Vec<Step> = stage
            .commands
            .iter()
            .map(|argv| Some(Step { program: argv.first()?.clone(), argv: argv.clone() }))
            .collect::<Option<_>>()?;
        let main = setup.pop()?;
        let work = Work { cwd: format!("{folder}/tree"), env, setup, services: Vec::new(), main };
        let view = View { at: folder.clone(), root: self.view.root.clone(), ..self.view };
        let empty = Job::empty(&self.plan.isolation, &self.fetch.limits, &self.plan.mounts);
        Some((Job { views: vec![view], gateway, harvest: Some(folder), ..empty }, work))
    }

    /// The approved manifests again, and what the build made for the next download.
    fn start_over(&mut self, approved: &Path) -> Result<(), Error> {
        let (built, _draft) = (self.view.root.join(CARRIED), self.draft.take());
        self.keep(File::open(approved).at(approved)?.as_fd())?;
        if built.ancestors().take(2).all(|folder| folder.symlink_metadata().is_ok_and(|about| about.is_dir())) {
            std::fs::rename(&built, self.view.root.join(CARRIED)).at(&built)?;
        }
        Ok(())
    }

    fn keep(&mut self, folder: std::os::fd::BorrowedFd<'_>) -> Result<(), Error> {
        let (draft, most) = (Draft::new(&self.executor.owner)?, Profile::for_fetching()?.source);
        let (root, mut left) = (draft.root(), Allowance { files: most.files, bytes: most.bytes });
        std::fs::create_dir(&root)
            .and_then(|()| files::copy_tree(folder, File::open(&root)?.as_fd(), &mut left))
            .at(&root)?;
        self.view.root = root;
        self.draft = Some(draft);
        Ok(())
    }
}

fn said(error: Error) -> String {
    format!("{}. {}", error.message, error.hint)
}

/// For the receipt, and so with none of the stage's output.
fn failure(result: &CheckResult) -> String {
    let detail = result.detail.as_ref().map(|detail| format!(": {detail:.300}"));
    format!("{} ended as {}{}", result.name, word(&result.outcome), detail.unwrap_or_default())
}
