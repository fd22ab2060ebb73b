//! The routes that only the owner's socket has. They serve `--connect`, and are not in the OpenAPI document.

use std::sync::Arc;

use axum::{Router, body::Bytes, extract::State, http::request::Parts, response::Response, routing::post};
use countersign_format::{
    error::{Error, Result},
    ids::{ObjectId, RunId, Sha256},
    run::{Origin, PlanView},
};
use countersign_planner::PlanRequest;
use countersign_source::{Label, Parcel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    api::{Api, invalid},
    blocking, cookie,
    openapi::Nothing,
    reply::{self, Reply},
    routes::{ByDigest, ByRun},
};
use crate::{html, rules::Service};

pub const PARCELS: &str = "/v1/parcels";

/// The first line of a parcel's body. The pack follows it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cover {
    pub request: PlanRequest,
    pub label: Label,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    pub reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// The start of a plan's digest or of a run's id.
    name: String,
}

/// A plan by its very bytes, with where it was made.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sealed {
    pub plan: String,
    pub origin: Origin,
}

#[derive(Deserialize, JsonSchema)]
struct Latest {
    limit: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Logs {
    run_id: RunId,
    check: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct ByTree {
    tree: ObjectId,
}

#[derive(Deserialize, JsonSchema)]
struct Head {
    head: Option<Sha256>,
}

pub fn router() -> Router<Arc<Service>> {
    let mut api = Api::default();
    api.get(["/v1/approvals", "waiting", "The requests that wait."], |service, caller, Nothing {}| {
        service.waiting(caller)
    });
    api.post(
        ["/v1/approvals/{run_id}/challenge", "open_request", "What to show the human."],
        |service, caller, ByRun { run_id }, Nothing {}| service.open_request(caller, &run_id),
    );
    api.post(
        ["/v1/approvals/{run_id}/answer", "approve", "What they typed."],
        |service, caller, ByRun { run_id }, decision| service.approve(caller, &run_id, decision),
    );
    api.post(
        ["/v1/approvals/{run_id}/refusal", "refuse", "Why not."],
        |service, caller, ByRun { run_id }, Refusal { reason }| service.refuse(caller, &run_id, &reason),
    );
    api.get(["/v1/diff", "diff", "What a plan changes."], |service, caller, Named { name }| {
        service.diff(caller, &name)
    });
    api.get(["/v1/diff/base", "change", "What it changes against its base."], |service, caller, Named { name }| {
        service.change(caller, &name)
    });
    api.get(["/v1/parcels/held", "held_commits", "What need not be sent again."], |service, caller, Nothing {}| {
        service.held_commits(caller)
    });
    for_the_command_line(&mut api);
    api.into_router().route(PARCELS, post(inspect_parcel))
}

/// No document describes these replies, so they need no schema.
fn for_the_command_line(api: &mut Api) {
    api.get(["/v1/named", "find", ""], |service, caller, Named { name }| as_it_is(service.find(caller, &name)));
    api.get(["/v1/history", "history", ""], |service, caller, Latest { limit }| service.history(caller, limit));
    api.get(["/v1/sealed/{digest}", "sealed_plan", ""], |service, caller, ByDigest { digest }| {
        let PlanView { plan, origin } = service.plan(caller, &digest)?;
        Ok(Sealed { plan: String::from_utf8_lossy(plan.bytes()).into_owned(), origin })
    });
    api.get(["/v1/runs/{run_id}/logs", "logs", ""], |service, caller, Logs { run_id, check }| {
        service.logs(caller, &run_id, check.as_deref())
    });
    api.get(["/v1/runs/{run_id}/page", "report_page", ""], |service, caller, ByRun { run_id }| {
        Ok(html::report_file(&service.report(caller, &run_id)?))
    });
    api.get(["/v1/trees/{tree}", "runs_on_tree", ""], |service, caller, ByTree { tree }| {
        service.runs_on_tree(caller, &tree)
    });
    api.get(["/v1/keys/all", "all_keys", ""], |service, _, Nothing {}| as_it_is(service.all_keys()));
    api.get(["/v1/diagnosis", "diagnosis", ""], |service, _, Nothing {}| as_it_is(service.diagnosis()));
    api.get(["/v1/audit", "audit", ""], |service, _, Head { head }| as_it_is(service.audit(head.as_ref())));
}

fn as_it_is(reply: Result<impl Serialize>) -> Result<serde_json::Value> {
    serde_json::to_value(reply?).map_err(Error::storage)
}

async fn inspect_parcel(State(service): State<Arc<Service>>, head: Parts, body: Bytes) -> Response {
    let planned = blocking(&service, move |service| {
        let (cover, pack) = body.split_at(memchr::memchr(b'\n', &body).map_or(0, |end| end + 1));
        let Cover { request, label } = serde_json::from_slice(cover).map_err(|cause| invalid("parcel", &cause))?;
        service.inspect_parcel(&cookie::caller(service, &head)?, &request, Parcel { label, pack: pack.to_vec() })
    });
    planned.await.map_or_else(reply::refusal, Reply::respond)
}
