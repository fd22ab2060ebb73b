//! Where a command finds its runner and its runs: in this account's own store, or behind a socket or SSH.

use std::{env, path::Path, sync::Arc};

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    ids::{ObjectId, PlanDigest, RunId, Sha256},
    run::{PlanView, RunView},
    signature::PublicKey,
};
use countersign_host::output;
use countersign_insight::{
    answers::{Answer, Claim, Comparison, Judgement, Stored},
    planner,
};
use countersign_planner::{PlanRequest, stored_plan};
use countersign_records::{
    CheckLog, ListedTest, Local, TestsPage,
    audit::Audit,
    bundle::Bundle,
    diff::{self, Change, Diff},
    export,
    find::{self, Named},
};
use countersign_runner::{ListedKey, doctor::Diagnosis};
use countersign_service::http::client::{Client, Endpoint};
use countersign_source::Access;
use countersign_verify::Authentic;
use serde_json::json;
use url::form_urlencoded::Serializer;

use super::{protect::as_the_runner, received::Received};

pub enum Backend {
    Local(Arc<Local>),
    Connected(Client),
}

impl Backend {
    /// Call it before any thread is started.
    pub fn start() -> Result<Self> {
        Self::at(None, Local::start)
    }

    /// The one that has that run: the usual one, unless `--connect` had it happen elsewhere. With its name there.
    pub fn of_run(name: &str, start: fn() -> Result<Local>) -> Result<(Self, String)> {
        let usual = Self::at(None, start)?;
        let is_the_last = |kept: &Received| {
            usual
                .latest(1)
                .ok()
                .and_then(|mut runs| runs.pop())
                .is_none_or(|own| own.requested_at < kept.run.requested_at.min(kept.at))
        };
        Ok(match Received::named(name).filter(|kept| name != "last" || is_the_last(kept)) {
            Some(kept) => (Self::Connected(Client::new(kept.runner()?.into())), kept.run.run_id.to_string()),
            None => (usual, name.to_owned()),
        })
    }

    /// What makes another command reach this runner, if it is on another machine.
    pub fn remote(&self) -> Option<Endpoint> {
        if let Self::Connected(service) = self { service.remote() } else { None }
    }

    pub fn at(named: Option<Endpoint>, start: fn() -> Result<Local>) -> Result<Self> {
        match named.map_or_else(Endpoint::by_default, |named| Ok(Some(named)))? {
            Some(endpoint) => Ok(Self::Connected(Client::new(endpoint.into()))),
            None => Ok(Self::Local(start()?.into())),
        }
    }

    pub fn local(&self) -> Option<&Arc<Local>> {
        if let Self::Local(local) = self { Some(local) } else { None }
    }

    pub fn plan(&self, request: &PlanRequest) -> Result<PlanView> {
        match self {
            Self::Local(local) => planner(&local.home, &local.store, local.isolation()?, &|| local.current_key())
                .plan(request, &Access::Operator),
            Self::Connected(service) => {
                let (home, config) = Local::settings()?;
                service.plan(request.with_defaults(&config, &home, &Access::Operator)?, &Access::Operator)
            }
        }
    }

    pub fn stored_plan(&self, digest: &PlanDigest) -> Result<PlanView> {
        match self {
            Self::Local(local) => {
                stored_plan(&local.home, &local.store, digest, &|| local.current_key(), &Access::Operator)
            }
            Self::Connected(service) => service.stored_plan(digest, &Access::Operator),
        }
    }

    pub fn find(&self, name: &str) -> Result<Named> {
        match self {
            Self::Local(local) => find::plan_or_run(&local.store, name),
            Self::Connected(service) => match name.parse().ok().filter(|_| Received::named(name).is_some()) {
                Some(run) => Ok(Named::Run(run)),
                None => service.get(&with_query("/v1/named", [("name", Some(name))])),
            },
        }
    }

    pub fn find_plan(&self, name: &str) -> Result<PlanDigest> {
        if let Self::Local(local) = self {
            return find::plan(&local.store, name);
        }
        match self.find(name)? {
            Named::Plan(digest) => Ok(digest),
            Named::Run(_) => Err(Error::new(Code::UnknownPlan, format!("{name} is a run"), "Give a plan's digest.")),
        }
    }

    /// To read it. `last` may be a run of some other project, and that is pointed out.
    pub fn run_to_read(&self, name: &str) -> Result<RunId> {
        let run = self.find_run(name)?;
        self.other_source(name, &run).inspect(|source| output::warn(&not_ours(source)));
        Ok(run)
    }

    /// To publish it or write a policy from it: another folder's `last` is refused. A URL may be this
    /// repository's own, and those use cases go on to look for its commit here.
    pub fn run_to_act_on(&self, name: &str) -> Result<RunView> {
        let run = self.find_run(name)?;
        match self.other_source(name, &run).filter(|source| !source.starts_with("https://")) {
            Some(source) => {
                Err(Error::invalid(not_ours(&source), "Name the run by its id; `countersign runs` lists them."))
            }
            None => self.run(&run),
        }
    }

    pub fn run(&self, id: &RunId) -> Result<RunView> {
        match self {
            Self::Local(local) => local.runs().run(id, &Access::Operator),
            Self::Connected(service) => match Received::named(id.as_ref()) {
                Some(kept) => Ok(kept.run),
                None => service.get(&format!("/v1/runs/{id}")).map(|run| service.with_its_folder(run)),
            },
        }
    }

    /// The latest first.
    pub fn latest(&self, limit: u32) -> Result<Vec<RunView>> {
        match self {
            Self::Local(local) => local.runs().latest(limit),
            Self::Connected(service) => Ok(service
                .get::<Vec<_>>(&format!("/v1/history?limit={limit}"))?
                .into_iter()
                .map(|run| service.with_its_folder(run))
                .collect()),
        }
    }

    /// Those with a receipt, the latest first. A run of that tree as its base may be among them.
    pub fn runs_on_tree(&self, tree: &ObjectId) -> Result<Vec<RunId>> {
        match self {
            Self::Local(local) => local.store.runs_on_tree(tree),
            Self::Connected(service) => service.get(&format!("/v1/trees/{tree}")),
        }
    }

    pub fn logs(&self, id: &RunId, check: Option<&str>) -> Result<Vec<CheckLog>> {
        match self {
            Self::Local(local) => local.runs().logs(id, check, &Access::Operator),
            Self::Connected(service) => service.get(&with_query(&format!("/v1/runs/{id}/logs"), [("check", check)])),
        }
    }

    /// Hands over each as it is read.
    pub fn tests(&self, id: &RunId, check: Option<&str>, mut take: impl FnMut(ListedTest) -> Result<()>) -> Result<()> {
        let service = match self {
            Self::Local(local) => {
                return local.runs().tests(id, check, &Access::Operator)?.try_for_each(|it| take(it?));
            }
            Self::Connected(service) => service,
        };
        let mut next = Some(0);
        while let Some(offset) = next.map(|offset: usize| offset.to_string()) {
            let query = [("check", check), ("offset", Some(&offset)), ("limit", Some("500"))];
            let page: TestsPage = service.get(&with_query(&format!("/v1/runs/{id}/tests"), query))?;
            page.tests.into_iter().try_for_each(&mut take)?;
            next = page.next_offset;
        }
        Ok(())
    }

    pub fn ask(&self, id: &RunId, question: &str) -> Result<Answer> {
        match self {
            Self::Local(local) => Stored::of(local)?.ask(id, question, &Access::Operator),
            Self::Connected(service) => service.post(&format!("/v1/runs/{id}/ask"), &json!({"question": question})),
        }
    }

    pub fn claim(&self, id: &RunId, claim: &Claim) -> Result<Judgement> {
        match self {
            Self::Local(local) => Stored::of(local)?.claim(id, claim, &Access::Operator),
            Self::Connected(service) => service
                .post(&format!("/v1/runs/{id}/claim"), &json!({"claim": claim.claim, "criteria": claim.criteria})),
        }
    }

    pub fn compare(&self, before: &RunId, after: &RunId) -> Result<Comparison> {
        match self {
            Self::Local(local) => Stored::of(local)?.compare(before, after, &Access::Operator),
            Self::Connected(service) => service.get(&format!("/v1/compare?before={before}&after={after}")),
        }
    }

    pub fn diff(&self, name: &str) -> Result<Diff> {
        match self {
            Self::Local(local) => diff::diff(&local.home, &local.store, name),
            Self::Connected(service) => service.get(&with_query("/v1/diff", [("name", Some(&self.whole(name)))])),
        }
    }

    pub fn change(&self, name: &str) -> Result<Change> {
        match self {
            Self::Local(local) => diff::change(&local.home, &local.store, name),
            Self::Connected(service) => service.get(&with_query("/v1/diff/base", [("name", Some(&self.whole(name)))])),
        }
    }

    pub fn bundle(&self, id: &RunId, with_logs: bool) -> Result<Bundle> {
        match self {
            Self::Local(local) => export::bundle(&local.store, id, with_logs),
            Self::Connected(service) => match Received::bundle(id) {
                Some(kept) => Ok(if with_logs { kept } else { kept.without_blobs() }),
                None => service.bundle(id, with_logs),
            },
        }
    }

    pub fn authentic(&self, id: &RunId) -> Result<Authentic> {
        match self {
            Self::Local(local) => local.receipts()?.authentic(id),
            Self::Connected(_) => self.bundle(id, false)?.authentic(&self.public_keys()?),
        }
    }

    pub fn keys(&self) -> Result<Vec<ListedKey>> {
        match self {
            Self::Local(local) => local.runner.keys(),
            Self::Connected(service) => service.get("/v1/keys/all"),
        }
    }

    pub fn public_keys(&self) -> Result<Vec<PublicKey>> {
        self.keys()?.iter().map(ListedKey::key).collect()
    }

    /// It is made if need be.
    pub fn current_key(&self, role: Role) -> Result<ListedKey> {
        if let Self::Local(local) = self {
            return local.runner.current_key(role);
        }
        let current = self.keys()?.into_iter().find(|key| key.role == role && !key.retired);
        current.ok_or_else(|| Error::storage("the protected runner has no key"))
    }

    /// Whether the key lies under the account that runs this command, or one that it logs in to; and so under an agent's.
    pub fn exposes_its_key(&self) -> bool {
        match self {
            Self::Local(local) => local.config.service.socket.is_none(),
            Self::Connected(service) => service.is_the_owners(),
        }
    }

    pub fn diagnose(&self) -> Result<Diagnosis> {
        match self {
            Self::Local(local) => local.runner.diagnose(),
            Self::Connected(service) => service.get("/v1/diagnosis"),
        }
    }

    pub fn audit(&self, head: Option<&Sha256>) -> Result<Audit> {
        match self {
            Self::Local(local) => local.audit(head),
            Self::Connected(service) => service.get(&with_query("/v1/audit", [("head", head.map(AsRef::as_ref))])),
        }
    }

    /// For what only the store's own account may do.
    pub fn only_local(&self, command: &str) -> Result<&Local> {
        let Self::Local(local) = self else {
            let there = |remote| format!("Run `countersign {command}` on {remote}, in the runner's account.");
            let hint = self.remote().map_or_else(|| format!("Run: {}", as_the_runner(command)), there);
            return Err(Error::new(Code::NotPermitted, "only the protected runner's own account can do that", hint));
        };
        Ok(local)
    }

    fn find_run(&self, name: &str) -> Result<RunId> {
        if let Self::Local(local) = self {
            return find::run(&local.store, name);
        }
        match self.find(name)? {
            Named::Run(run) => Ok(run),
            Named::Plan(_) => Err(Error::new(Code::UnknownRun, format!("{name} is a plan"), "Give a run's id.")),
        }
    }

    /// An approver may name what is not theirs, and the service then finds it.
    fn whole(&self, name: &str) -> String {
        match self.find(name) {
            Ok(Named::Plan(digest)) => digest.to_string(),
            Ok(Named::Run(run)) => run.to_string(),
            Err(_) => name.to_owned(),
        }
    }

    fn other_source(&self, name: &str, run: &RunId) -> Option<String> {
        let here = env::current_dir().ok().filter(|_| name == "last")?;
        let root = here.ancestors().find(|folder| folder.join(".git").exists())?;
        Some(self.run(run).ok()?.source).filter(|source| !Path::new(source).starts_with(root))
    }
}

fn with_query<const N: usize>(path: &str, pairs: [(&str, Option<&str>); N]) -> String {
    let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
    format!("{path}?{}", Serializer::new(String::new()).extend_pairs(given).finish())
}

fn not_ours(source: &str) -> String {
    format!("the last run is of {source}, not of this repository")
}
