//! A server reads no repository itself. Each such request is an errand, for a fresh process that the runner starts.
//!
//! That process has no key and no link to the runner, and gives up the network once it has its source. A server could
//! not do that for good; nor could it read a repository that was cloned after it had confined itself.

use std::{borrow::Cow, io, marker::PhantomData, os::unix::net::UnixStream, sync::Arc};

use countersign_format::{
    error::{Error, Result},
    ids::PlanDigest,
    plan::Isolation,
    run::{Origin, PlanView},
    signature::PublicKey,
    units::GIB,
};
use countersign_host::{home::Home, link};
use countersign_planner::{PlanRequest, stored_plan};
use countersign_records::{
    Local, Receipts,
    paging::{Paged, Window},
};
use countersign_source::{Access, Label, Parcel};
use countersign_store::{Store, config::Config};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{
    contracts::{Contracts, Holder, Promise, VerifyChange, Whereabouts},
    memory::{
        remembered::Memory,
        requests::{Check, Recall},
    },
    questions::{
        analyze::{self, Detail},
        architecture::{self, ArchitectureRequest},
        impact,
        requests::{
            AnalyzeRequest, CodeEvidenceRequest, DrawRequest, ImpactRequest, SnapshotDiffRequest, SnapshotRequest,
        },
        review::{self, ReviewRequest},
        snapshot,
    },
};

const MAX_MESSAGE_BYTES: u64 = 2 * GIB;

#[derive(Serialize, Deserialize)]
pub enum Task {
    Plan(PlanRequest),
    StoredPlan(PlanDigest),
    Analyze(AnalyzeRequest),
    Draw(DrawRequest),
    Impact(ImpactRequest),
    CodeEvidence(CodeEvidenceRequest),
    Snapshot(SnapshotRequest),
    SnapshotDiff(SnapshotDiffRequest),
    Architecture(Paged<ArchitectureRequest>),
    Review(Paged<ReviewRequest>),
    PrepareChange(Paged<Promise>),
    Contract(Whereabouts),
    ChangeSafety(Paged<Whereabouts>),
    VerifyChange(Paged<VerifyChange>),
    Recall(Recall),
    CheckMemory(Check),
}

/// What a task gave.
pub struct Done {
    pub json: Box<RawValue>,
    /// The plan that it made or read.
    pub plan: Option<PlanView>,
}

/// A reply that is already JSON, and is known to have the shape of a `T`.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub struct Json<T>(Box<RawValue>, #[serde(skip)] PhantomData<T>);

/// The pack of a parcel follows it.
#[derive(Serialize, Deserialize)]
struct Errand<'a> {
    task: Task,
    access: Cow<'a, Access>,
    parcel: Option<Cow<'a, Label>>,
    visitor: Option<Cow<'a, str>>,
    isolation: Isolation,
    keys: Vec<PublicKey>,
    current_key: Option<PublicKey>,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    json: Box<RawValue>,
    plan: Option<(PlanDigest, Origin)>,
}

/// `visitor` is the service's visitor whose contracts are meant, if they are not the operator's.
pub fn send(local: &Local, task: Task, access: &Access, visitor: Option<&str>) -> Result<Done> {
    let plans = matches!(task, Task::Plan(_) | Task::PrepareChange(_) | Task::VerifyChange(_));
    let reads_receipts =
        matches!(task, Task::VerifyChange(_) | Task::ChangeSafety(_) | Task::Review(_) | Task::Recall(_));
    let errand = Errand {
        current_key: (plans || matches!(task, Task::StoredPlan(_))).then(|| local.current_key()).flatten(),
        task,
        access: Cow::Borrowed(access),
        parcel: access.parcel().map(|parcel| Cow::Borrowed(&parcel.label)),
        visitor: visitor.map(Cow::Borrowed),
        isolation: if plans { local.isolation()? } else { Isolation::without(Vec::new()) },
        keys: if reads_receipts { local.runner.public_keys()? } else { Vec::new() },
    };
    let Reply { json, plan } = local.runner.with_an_errand(|process| {
        let talk = || {
            link::send(&process, &errand)?;
            link::send_bytes(&process, access.parcel().map_or(&[], |parcel| &parcel.pack))?;
            link::receive(&process, MAX_MESSAGE_BYTES)
        };
        talk().map_err(|cause: io::Error| Error {
            hint: "Try again when the machine has memory and time to spare.".to_owned(),
            ..Error::storage(format!("the process that read the repository failed: {cause}"))
        })?
    })?;
    let plan = plan.map(|(digest, origin)| local.store.plan(&digest).map(|plan| PlanView { plan, origin }));
    Ok(Done { json, plan: plan.transpose()? })
}

/// For the tasks that give a plan.
pub fn plan(local: &Local, task: Task, access: &Access) -> Result<PlanView> {
    send(local, task, access, None)?.plan.ok_or_else(|| Error::storage("the errand gave no plan"))
}

/// The errand's side: one task, and one reply.
pub fn run(server: &UnixStream, home: &Home) -> io::Result<()> {
    let mut errand: Errand<'_> = link::receive(server, MAX_MESSAGE_BYTES)?;
    let pack = link::receive_bytes(server, MAX_MESSAGE_BYTES)?;
    if let (Access::Served(served), Some(label)) = (errand.access.to_mut(), errand.parcel.take()) {
        served.parcel = Some(Arc::new(Parcel { label: label.into_owned(), pack }));
    }
    link::send(server, &errand.perform(home))
}

impl Errand<'_> {
    fn perform(self, home: &Home) -> Result<Reply> {
        let (config, store, access) = (&Config::load(home)?, &Store::open(home)?, &*self.access);
        let key = &|| self.current_key.clone();
        let (planner, receipts) =
            (crate::planner(home, store, self.isolation, key), Receipts { store, keys: self.keys });
        let (contracts, holder) =
            (Contracts { config, planner, receipts }, Holder { access, visitor: self.visitor.as_deref() });
        match self.task {
            Task::Plan(request) => Reply::with_plan(&(), Some(&contracts.planner.plan(&request, access)?)),
            Task::StoredPlan(digest) => Reply::with_plan(&(), Some(&stored_plan(home, store, &digest, key, access)?)),
            Task::Analyze(AnalyzeRequest { subject, summary, paging }) => {
                Reply::of(analyze::analyze(home, &subject, Detail::of(summary), paging.window(), access))
            }
            Task::Draw(DrawRequest { subject, style, limit }) => {
                Reply::of(analyze::draw(home, &subject, style, Window::bounded(None, limit).limit, access))
            }
            Task::Impact(ImpactRequest { subject, paths, paging }) => {
                Reply::of(impact::impact(home, &subject, &paths, paging.window(), access))
            }
            Task::CodeEvidence(CodeEvidenceRequest { subject, paths, words, limit }) => {
                Reply::of(analyze::code_evidence(home, &subject, &paths, &words, limit, access))
            }
            Task::Snapshot(SnapshotRequest { subject }) => Reply::of(snapshot::snapshot(home, &subject, None, access)),
            Task::SnapshotDiff(SnapshotDiffRequest { subject, before, after, paging }) => {
                Reply::of(snapshot::snapshot_diff(home, &subject, &before, after.as_deref(), paging.window(), access))
            }
            Task::Architecture(Paged { request, paging }) => {
                Reply::of(architecture::architecture(home, &request, paging.window(), access))
            }
            Task::Review(Paged { request, paging }) => {
                Reply::of(review::review(home, &contracts.receipts, &request, paging.window(), access))
            }
            Task::PrepareChange(Paged { request, paging }) => {
                Reply::of(contracts.prepare_change(&request, paging.window(), holder))
            }
            Task::Contract(Whereabouts { source }) => Reply::of(contracts.contract(&source, holder)),
            Task::ChangeSafety(Paged { request, paging }) => {
                Reply::of(contracts.change_safety(&request.source, paging.window(), holder))
            }
            Task::VerifyChange(Paged { request, paging }) => {
                let verified = contracts.verify_change(&request, paging.window(), holder)?;
                Reply::with_plan(&verified, verified.plan.as_ref())
            }
            Task::Recall(request) => {
                let (memory, at) = (Memory { home, config, store, receipts: contracts.receipts }, request.at.clone());
                Reply::of(memory.recall(&request.topic()?, at.as_deref().map(str::parse).transpose()?, access))
            }
            Task::CheckMemory(request) => Reply::of(request.run(config, access)),
        }
    }
}

impl Reply {
    fn of(result: Result<impl Serialize>) -> Result<Self> {
        Self::with_plan(&result?, None)
    }

    fn with_plan(result: &impl Serialize, plan: Option<&PlanView>) -> Result<Self> {
        let plan = plan.map(|view| (view.plan.digest().clone(), view.origin.clone()));
        Ok(Self { json: to_raw_value(result).map_err(Error::storage)?, plan })
    }
}

impl<T> From<Done> for Json<T> {
    fn from(done: Done) -> Self {
        Self(done.json, PhantomData)
    }
}

impl<T: JsonSchema> JsonSchema for Json<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        T::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}
