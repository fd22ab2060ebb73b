//! Makes the dependency layers that a plan does not pin: download through the gateway, build without it.

use std::{
    fs::{self, File},
    io::{self, Write},
    net::TcpListener,
    os::fd::{AsFd, BorrowedFd},
    path::Path,
    time::Duration,
};

use countersign_format::{
    error::{AtPath, Error},
    json::{self, word},
    outcome::{CheckResult, LayerResult, Outcome, Package},
    plan::{
        Environment, Plan, Step,
        dependencies::{Dependencies, EcosystemName, Fetch, GatewayOrder, Stage, Supply},
    },
    units::MIB,
};
use countersign_host::{
    files::{self, Allowance},
    link,
};
use countersign_sandbox::{
    job::{Attendant, Job, View, Work},
    role::{Confined, Role},
};
use countersign_store::{
    profiles::Profile,
    shelf::{Content, Draft, Held, Shelf},
};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Executor,
    capture::Capture,
    collect::Collected,
    judge::{self, Expected, Judged},
    lanes::Turn,
    recorder::Recorder,
};

/// A build stage exits with this when it has made something that the download stage lacked.
const AGAIN: u8 = 75;
const MAX_ROUNDS: usize = 16;
/// All that passes from a build to a further download. The rest may have been rewritten by a package's code.
const CARRIED: &str = "tree/wheels";
/// In a finished layer, and so under its hash.
const PACKAGES: &str = "packages.json";
const MAX_LIST_BYTES: u64 = 2 * MIB;
const MAX_REPLY_BYTES: u64 = 32 * MIB;
const PATIENCE: Duration = Duration::from_secs(600);

/// A plan's layers. Each is made when a check first needs it, so that a trial that is not run costs nothing.
pub struct Supplies<'a> {
    plan: &'a Plan,
    pub executor: &'a Executor,
    /// Whether downloads are kept from private addresses.
    guarded: bool,
    /// Each with the layer that the plan pins, or else the manifests to fetch by.
    waiting: Vec<(&'a Dependencies, Held)>,
    made: Vec<Supplied<'a>>,
}

pub struct Supplied<'a> {
    pub wanted: &'a Dependencies,
    pub layer: Result<Held, String>,
    stages: Vec<CheckResult>,
}

struct Fetching<'a, 'b> {
    executor: &'a Executor,
    plan: &'a Plan,
    wanted: &'a Dependencies,
    fetch: &'a Fetch,
    /// The layers that it rests on.
    below: Vec<(&'a Dependencies, &'a Held)>,
    guarded: bool,
    recorder: &'a mut Recorder<'b>,
    /// What the last stage left, and so what the next starts from.
    view: View,
    draft: Option<Draft>,
    stages: Vec<CheckResult>,
}

impl<'a> Supplies<'a> {
    pub fn new(plan: &'a Plan, stored: Vec<Held>, guarded: bool, executor: &'a Executor) -> Self {
        Self { plan, executor, guarded, waiting: plan.dependencies.iter().zip(stored).collect(), made: Vec::new() }
    }

    /// A fleet's plan is made where no layer is, so it always says to fetch. A worker that has fetched the same keeps that.
    pub fn take_stored_layers(&mut self) {
        let Ok(shelf) = Shelf::of_layers(&self.executor.home) else { return };
        for (wanted, manifests) in std::mem::take(&mut self.waiting) {
            let is_fetched = matches!(wanted.supply, Supply::Fetch(_));
            match is_fetched.then(|| shelf.find(wanted.key.as_ref())).flatten() {
                Some((layer, ())) => self.made.push(Supplied::pinned(wanted, layer)),
                None => self.waiting.push((wanted, manifests)),
            }
        }
    }

    pub fn make_for(&mut self, turns: &[Turn<'_>], recorder: &mut Recorder<'_>) {
        let is_needed = |layer: &Dependencies| turns.iter().any(|turn| turn.check.dependencies.contains(&layer.name));
        let needed: Vec<_> = self.waiting.extract_if(.., |(layer, _)| is_needed(layer)).collect();
        for (wanted, stored) in needed {
            let supplied = self.make(wanted, stored, recorder);
            self.made.push(supplied);
        }
    }

    pub fn made(&self) -> &[Supplied<'a>] {
        &self.made
    }

    pub fn into_results(self) -> Vec<LayerResult> {
        self.made.into_iter().map(Supplied::into_result).collect()
    }

    fn make(&self, wanted: &'a Dependencies, stored: Held, recorder: &mut Recorder<'_>) -> Supplied<'a> {
        let Self { plan, executor, guarded, .. } = *self;
        let Supply::Fetch(fetch) = &wanted.supply else {
            return Supplied::pinned(wanted, stored);
        };
        let below = match wanted.rests_on.iter().map(|name| Supplied::named(&self.made, name)).collect() {
            Ok(below) => below,
            Err(why) => return Supplied { wanted, layer: Err(why), stages: Vec::new() },
        };
        // A stage may rename any folder, which an overlay would refuse.
        let view = View { overlay: false, ..View::of(stored.root(), stored.summary(), wanted.ecosystem.folder()) };
        let (draft, stages) = (None, Vec::new());
        let mut fetching = Fetching { executor, plan, wanted, fetch, below, guarded, recorder, view, draft, stages };
        let layer = fetching.run().and_then(|draft| executor.shelve(wanted, &draft).map_err(said));
        Supplied { wanted, layer, stages: fetching.stages }
    }
}

impl Executor {
    /// A confined process takes out of what the stages left all that is the project's own. The rest is shelved.
    fn shelve(&self, wanted: &Dependencies, draft: &Draft) -> Result<Held, Error> {
        let root = draft.root().canonicalize().at(&draft.root())?;
        let (finisher, mut packages): (_, Vec<Package>) = ask(&Role::LayerFinisher(root.clone()), wanted)?;
        drop(finisher);
        packages.sort();
        packages.dedup();
        let (list, bytes) = (root.join(PACKAGES), json::canonical(&packages)?);
        if bytes.len() as u64 > MAX_LIST_BYTES {
            return Err(Error::invalid(
                "the list of its packages is longer than the 2 MiB that a receipt holds",
                "Depend on fewer.",
            ));
        }
        // A package's build may have left a link under this name.
        let _ = fs::remove_file(&list);
        File::create_new(&list).and_then(|mut file| file.write_all(&bytes)).at(&list)?;
        files::open_to_all(&root).at(&root)?;
        Shelf::of_layers(&self.home)?.put(wanted.key.as_ref(), draft, &Content::of(&root).at(&root)?, &())
    }
}

impl<'a> Supplied<'a> {
    pub fn pinned(wanted: &'a Dependencies, layer: Held) -> Self {
        Self { wanted, layer: Ok(layer), stages: Vec::new() }
    }

    /// Or why that layer is not there.
    pub fn named(all: &'a [Supplied<'_>], name: &str) -> Result<(&'a Dependencies, &'a Held), String> {
        let found = all.iter().find(|it| it.wanted.name == name).ok_or("its dependencies are not in the plan")?;
        let layer =
            found.layer.as_ref().map_err(|why| format!("its {name} dependencies could not be fetched: {why}"))?;
        Ok((found.wanted, layer))
    }

    pub fn into_result(self) -> LayerResult {
        LayerResult {
            name: self.wanted.name.clone(),
            lockfile: self.wanted.lockfile.clone(),
            blake3: self.layer.as_ref().ok().map(|layer| layer.summary().blake3.clone()),
            packages: self.layer.as_ref().map(|layer| packages(&layer.root())).unwrap_or_default(),
            problem: self.layer.err(),
            stages: self.stages,
        }
    }
}

impl Fetching<'_, '_> {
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

    /// It reads the registries' logins, and this process never does. It ends when it is dropped.
    fn open_gateway(&self) -> Result<Confined, Error> {
        let order = GatewayOrder {
            ecosystem: self.wanted.ecosystem,
            toolchains: self.plan.toolchains.clone(),
            registries: self.wanted.registries.clone(),
            remotes: self.wanted.remotes.clone(),
            guarded: self.guarded,
            allowance: Profile::for_fetching()?.source.bytes,
        };
        ask(&Role::Gateway(self.executor.home.clone()), &order).map(|(gateway, ())| gateway)
    }

    /// Gives its exit code.
    fn stage(&mut self, kind: &str, round: usize, stage: &Stage, gateway: Option<&Confined>) -> Result<u8, String> {
        let name =
            format!("{kind}:{}{}", self.wanted.name, if round > 1 { format!(":{round}") } else { String::new() });
        if self.recorder.wants_to_stop() {
            return Err(format!("{name} was cancelled before it started"));
        }
        self.recorder.stage_started(&name);
        let (job, work) = self.job(stage, gateway.is_some()).ok_or("the stage has no command")?;
        let mut capture = Capture::new(&self.fetch.limits, None);
        let serve = |listener: TcpListener| {
            let _ = gateway.map(|gateway| link::send_descriptors(&gateway.link, &[0], &[listener.as_fd()]));
        };
        let mut seen = self.executor.sandbox.run(
            job,
            Some(&work),
            &mut Attendant {
                capture: &mut capture,
                wants_to_stop: &mut || self.recorder.wants_to_stop(),
                serve: &serve,
            },
        );
        let harvest = seen.harvest.take();
        let accepted: &[u8] = if gateway.is_some() { &[0] } else { &[0, AGAIN] };
        let expected =
            Expected { name: &name, argv: &work.main.argv, ok_exit_codes: accepted, runner: None, is_a_suite: false };
        let Judged { result, kept, .. } = judge::judge(&expected, seen, capture.finish(drop), Collected::default());
        let (code, failure) =
            (result.exit_code.unwrap_or(0), (result.outcome != Outcome::Passed).then(|| failure(&result)));
        self.recorder.stage_ended(kept);
        self.stages.push(result);
        failure.map_or(Ok(()), Err)?;
        self.keep(harvest.ok_or("the stage's files could not be read")?.folder.as_fd()).map_err(said)?;
        Ok(code)
    }

    fn job(&self, stage: &Stage, gateway: bool) -> Option<(Job, Work)> {
        let folder = self.wanted.ecosystem.folder();
        let mut env = self.plan.environment.clone();
        let mut views = vec![View { at: folder.clone(), root: self.view.root.clone(), ..self.view }];
        // Any other layer holds packages that the project chose, and none of those may run while there is a network.
        for (below, layer) in self.below.iter().filter(|(it, _)| !gateway || it.ecosystem == EcosystemName::Toolchains)
        {
            views.push(View::of(layer.root(), layer.summary(), below.ecosystem.folder()));
            add_layer(&mut env, &below.environment, &below.path);
        }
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
        let empty = Job::empty(&self.plan.isolation, &self.fetch.limits, &self.plan.mounts);
        Some((Job { views, gateway, harvest: Some(folder), ..empty }, work))
    }

    /// The approved manifests again, and what the build made for the next download.
    fn start_over(&mut self, approved: &Path) -> Result<(), Error> {
        let (built, _draft) = (self.view.root.join(CARRIED), self.draft.take());
        self.keep(File::open(approved).at(approved)?.as_fd())?;
        if built.ancestors().take(2).all(|folder| folder.symlink_metadata().is_ok_and(|about| about.is_dir())) {
            fs::rename(&built, self.view.root.join(CARRIED)).at(&built)?;
        }
        Ok(())
    }

    fn keep(&mut self, folder: BorrowedFd<'_>) -> Result<(), Error> {
        let (draft, most) = (Draft::new(self.executor.custody())?, Profile::for_fetching()?.source);
        let (root, mut left) = (draft.root(), Allowance { files: most.files, bytes: most.bytes });
        fs::create_dir(&root)
            .and_then(|()| files::copy_tree(folder, File::open(&root)?.as_fd(), &mut left))
            .at(&root)?;
        self.view.root = root;
        self.draft = Some(draft);
        Ok(())
    }
}

/// Starts a confined process, and gives it with its one reply.
fn ask<T: DeserializeOwned>(role: &Role, order: &impl Serialize) -> Result<(Confined, T), Error> {
    let talk = || -> io::Result<(Confined, Result<T, Error>)> {
        let process = role.start()?;
        process.link.set_read_timeout(Some(PATIENCE))?;
        link::send(&process.link, order)?;
        let reply = link::receive(&process.link, MAX_REPLY_BYTES)?;
        Ok((process, reply))
    };
    let (process, reply) = talk().map_err(|cause| Error {
        hint: "Try again when the machine has memory and time to spare.".to_owned(),
        ..Error::storage(format!("a helper of the fetch failed: {cause}"))
    })?;
    Ok((process, reply?))
}

fn packages(layer: &Path) -> Vec<Package> {
    files::read_bounded(&layer.join(PACKAGES), MAX_LIST_BYTES)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

fn said(error: Error) -> String {
    format!("{}. {}", error.message, error.hint)
}

/// For the receipt, and so with none of the stage's output.
fn failure(result: &CheckResult) -> String {
    let detail = result.detail.as_ref().map(|detail| format!(": {detail:.300}"));
    format!("{} ended as {}{}", result.name, word(&result.outcome), detail.unwrap_or_default())
}

pub fn add_layer(env: &mut Environment, variables: &Environment, path: &[String]) {
    env.extend(variables.clone());
    env.entry("PATH".to_owned())
        .and_modify(|folders| *folders = [path, std::slice::from_ref(folders)].concat().join(":"));
}
