//! `mcp --connect`: the same tools, each passed on to one service. It has no store and no key, and decides nothing.

mod execution;
mod sources;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use countersign_format::{
    error::{Error, Result},
    ids::{PlanDigest, RunId},
    json::word,
    run::RunView,
};
use countersign_insight::contracts::Whereabouts;
use countersign_records::TestsRequest;
use countersign_service::http::client::Client;
use countersign_source::Access;
use countersign_store::config::ApprovalRoute;
use rmcp::{
    ErrorData,
    model::{CallToolRequestParams, CallToolResponse},
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};
use url::form_urlencoded::Serializer;

use super::{
    Offered, Server,
    evidence::{Artifact, Ask, ClaimOfRun, Compare},
    publishing::Verify,
    running::{ByDigest, ByRun, Execution, OutputPage, wait},
    tools::{Context, Nothing, parse, reply, unknown},
    waiting::Progress,
};

/// How long the service holds one request for a run, and so how often progress is reported.
const POLL: Duration = Duration::from_secs(1);

/// The tools whose arguments are the body of a route. Their source is a folder that the service offers.
const AS_THEY_ARE: [(&str, &str); 11] = [
    ("countersign_analyze", "/v1/analyze"),
    ("countersign_draw", "/v1/draw"),
    ("countersign_impact", "/v1/impact"),
    ("countersign_code_evidence", "/v1/code-evidence"),
    ("countersign_snapshot", "/v1/snapshot"),
    ("countersign_snapshot_diff", "/v1/snapshot-diff"),
    ("countersign_architecture", "/v1/architecture"),
    ("countersign_review", "/v1/review"),
    ("countersign_change_prepare", "/v1/change/prepare"),
    ("countersign_change_safety", "/v1/change/safety"),
    ("countersign_change_verify", "/v1/change/verify"),
];

pub struct Adapter {
    pub client: Client,
    /// Only a commit under these is sent, and only by an account.
    pub roots: Vec<PathBuf>,
    pub execution_enabled: bool,
    pub approval: ApprovalRoute,
    pub tools: Offered,
    /// The service keeps one challenge open for a caller.
    pub open_form: Mutex<Option<OpenForm>>,
    pub closing: watch::Sender<bool>,
    /// Beside the protected runner, which cannot read this account's files: for the tools that only read those.
    pub beside: Option<Arc<Server>>,
}

pub struct OpenForm {
    /// Only the form carries it.
    handle: String,
    digest: PlanDigest,
    run: RunId,
}

/// A contract is in this account's own store. So are the plan that proves it, and that plan's runs.
fn is_of_a_contract(own: &Server, call: &CallToolRequestParams) -> bool {
    let argument = |name: &str| call.arguments.as_ref()?.get(name)?.as_str();
    let of_the_run = || Some(own.local.runs().run(&argument("run_id")?.parse().ok()?, &Access::Operator).ok()?.digest);
    let digest = argument("digest").and_then(|digest| digest.parse().ok()).or_else(of_the_run);
    digest.is_some_and(|digest| own.local.store.plan(&digest).is_ok_and(|plan| plan.contract.is_some()))
}

pub async fn call(
    adapter: Arc<Adapter>,
    mut call: CallToolRequestParams,
    context: Context,
) -> Result<CallToolResponse, ErrorData> {
    if let Some((server, group)) = adapter.beside.clone().zip(adapter.tools.group_of(&call.name).ok())
        && (!group.needs_the_runner() || is_of_a_contract(&server, &call))
    {
        return group.call(server, call, context).await;
    }
    let arguments = call.arguments.take().unwrap_or_default();
    let of_run = |id: &str, rest: &str| id.parse::<RunId>().map(|id| format!("/v1/runs/{id}{rest}"));
    let of_plan =
        |digest: &str, rest: &str| digest.parse::<PlanDigest>().map(|digest| format!("/v1/plans/{digest}{rest}"));
    Ok(match call.name.as_ref() {
        "countersign_inspect" => {
            let request = parse(arguments)?;
            reply(adapter.call(move |adapter| adapter.inspect(request)).await)
        }
        "countersign_plan" => reply(adapter.pass(of_plan(&parse::<ByDigest>(arguments)?.digest, ""), None).await),
        "countersign_request_execution" => {
            let Execution { digest, wait_ms } = parse(arguments)?;
            return execution::request(&adapter, &digest, wait(wait_ms), call, &context).await;
        }
        "countersign_get_run" => reply(follow(&adapter, parse(arguments)?, false, &context).await),
        "countersign_cancel_run" => reply(follow(&adapter, parse(arguments)?, true, &context).await),
        "countersign_get_output" => {
            let page: OutputPage = parse(arguments.clone())?;
            reply(adapter.pass(of_run(&page.run_id, &format!("/output?{}", query(arguments))), None).await)
        }
        "countersign_get_tests" => {
            let page: TestsRequest = parse(arguments.clone())?;
            reply(adapter.pass(of_run(&page.run_id, &format!("/tests?{}", query(arguments))), None).await)
        }
        "countersign_publish" => {
            let request = parse(arguments)?;
            reply(adapter.call(move |adapter| adapter.publish(&request)).await)
        }
        "countersign_verify" => {
            let request: Verify = parse(arguments)?;
            reply(adapter.call(move |adapter| request.perform(&adapter.access()?)).await)
        }
        "countersign_session" => {
            let Nothing {} = parse(arguments)?;
            reply(adapter.session().await)
        }
        "countersign_ask" => {
            let Ask { run_id, question } = parse(arguments)?;
            reply(adapter.pass(of_run(&run_id, "/ask"), Some(json!({"question": question}))).await)
        }
        "countersign_claim" => {
            let ClaimOfRun { run_id, claim, criteria } = parse(arguments)?;
            reply(adapter.pass(of_run(&run_id, "/claim"), Some(json!({"claim": claim, "criteria": criteria}))).await)
        }
        "countersign_compare" => {
            let _: Compare = parse(arguments.clone())?;
            reply(adapter.pass(Ok(format!("/v1/compare?{}", query(arguments))), None).await)
        }
        "countersign_simulate" => {
            reply(adapter.pass(of_plan(&parse::<ByDigest>(arguments)?.digest, "/simulation"), None).await)
        }
        "countersign_get_artifact" => {
            let artifact: Artifact = parse(arguments.clone())?;
            reply(adapter.pass(of_run(&artifact.run_id, &format!("/artifact/page?{}", query(arguments))), None).await)
        }
        "countersign_change_show" => {
            let _: Whereabouts = parse(arguments.clone())?;
            let path = adapter.with_whole_source(arguments).map(|arguments| format!("/v1/change?{}", query(arguments)));
            reply(adapter.pass(path, None).await)
        }
        other => {
            let (_, route) = AS_THEY_ARE.iter().find(|(tool, _)| *tool == other).ok_or_else(|| unknown(other))?;
            match adapter.with_whole_source(arguments) {
                Ok(arguments) => reply(adapter.pass(Ok((*route).to_owned()), Some(arguments.into())).await),
                Err(why) => reply::<()>(Err(why)),
            }
        }
    })
}

impl Adapter {
    pub async fn session(self: &Arc<Self>) -> Result<Value> {
        let mut terms: serde_json::Map<_, _> = self.call(|adapter| adapter.client.get("/v1/session")).await?;
        if !self.execution_enabled {
            terms.insert("execution_enabled".to_owned(), false.into());
        }
        terms.insert("approval".to_owned(), word(&self.route()).into());
        if self.client.is_an_accounts() {
            terms.insert("roots".to_owned(), self.roots.iter().map(|root| root.to_string_lossy()).collect());
        }
        Ok(terms.into())
    }

    pub async fn look(self: &Arc<Self>, id: &RunId, patience: Duration) -> Result<RunView> {
        let path = format!("/v1/runs/{id}?wait_ms={}", patience.as_millis());
        self.call(move |adapter| adapter.client.get(&path).map(|run| adapter.client.directed(run))).await
    }

    /// A form counts for a visitor, and for the account whose own runner it is.
    fn route(&self) -> ApprovalRoute {
        if !self.client.is_an_accounts() || self.client.is_the_owners() {
            self.approval
        } else {
            ApprovalRoute::Terminal
        }
    }

    async fn cancel(self: &Arc<Self>, id: &RunId) -> Result<()> {
        self.pass(Ok(format!("/v1/runs/{id}/cancel")), Some(json!({}))).await.map(drop)
    }

    /// The run when it has ended, or as it is at `deadline`.
    async fn for_the_end(self: &Arc<Self>, id: &RunId, deadline: Instant, context: &Context) -> Result<RunView> {
        let mut progress = Progress::of(context);
        loop {
            let run = self.look(id, deadline.saturating_duration_since(Instant::now()).min(POLL)).await?;
            let unwanted = context.ct.is_cancelled() || *self.closing.borrow();
            if run.state.has_ended() || Instant::now() >= deadline || unwanted {
                return Ok(run);
            }
            progress.about(&run).await;
        }
    }

    async fn pass(self: &Arc<Self>, path: Result<String>, body: Option<Value>) -> Result<Value> {
        self.call(move |Self { client, .. }| match body {
            Some(body) => client.post(&path?, &body),
            None => client.get(&path?),
        })
        .await
    }

    /// The client blocks, so it gets a thread.
    async fn call<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let adapter = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&adapter)).await.map_err(Error::storage)?
    }
}

async fn follow(adapter: &Arc<Adapter>, asked: ByRun, cancel: bool, context: &Context) -> Result<RunView> {
    let (id, deadline) = (asked.run_id.parse()?, Instant::now() + wait(asked.wait_ms));
    if cancel {
        adapter.cancel(&id).await?;
    }
    adapter.for_the_end(&id, deadline, context).await
}

/// A tool's arguments have the names of its route's parameters.
fn query(arguments: serde_json::Map<String, Value>) -> String {
    let given = arguments.into_iter().filter(|(name, _)| name != "run_id");
    let pairs = given.map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    Serializer::new(String::new()).extend_pairs(pairs).finish()
}
