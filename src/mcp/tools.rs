//! The tools: what each takes, and which use case it calls.

use std::{sync::Arc, time::Duration};

use rmcp::{
    ErrorData,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations},
};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::time::Instant;

use super::{Server, analysis, change, evidence, execution, handler::Context, stdio::MAX_MESSAGE_BYTES, waiting};
use crate::{
    app::{CheckLog, Offer, Page},
    config::ApprovalRoute,
    model::{
        error::{Code, Error, Result},
        ids::{PlanDigest, RunId},
        output::Stream,
        run::RunView,
        text::SafeText,
    },
    planner::PlanRequest,
    source::Access,
};

const DEFAULT_WAIT_MS: u64 = 45_000;
const MAX_WAIT_MS: u64 = 3_600_000;
pub const DEFAULT_PAGE_BYTES: u64 = 16_384;
pub const MAX_PAGE_BYTES: u64 = 65_536;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Toolset {
    Run,
    Evidence,
    Change,
    Memory,
    Catalogue,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByDigest {
    /// The plan's digest, from countersign_inspect.
    pub digest: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Execution {
    /// The plan's digest, from countersign_inspect.
    pub digest: String,
    /// How long to wait for the run to finish; it goes on afterwards. Default 45000, at most an hour.
    pub wait_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ByRun {
    pub run_id: String,
    /// How long to wait for the run to finish. Default 45000, at most an hour; 0 answers at once.
    pub wait_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputPage {
    pub run_id: String,
    /// The check's name.
    pub check: String,
    /// "stdout" or "stderr". Default both.
    #[schemars(with = "Option<String>")]
    pub stream: Option<Stream>,
    /// The byte to start at: a stream's next_offset.
    pub offset: Option<u64>,
    /// Bytes for each stream. Default 16384, at most 65536.
    pub limit: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Serialize)]
pub struct Session {
    execution_enabled: bool,
    approval: ApprovalRoute,
    roots: Vec<String>,
    hosts: Vec<String>,
    quotas: Quotas,
    #[serde(flatten)]
    offer: Offer,
}

#[derive(Serialize)]
struct Quotas {
    open_forms: usize,
    waiting_requests: u64,
    message_bytes: u64,
}

pub fn list(toolsets: &[Toolset]) -> Vec<Tool> {
    let reads = || ToolAnnotations::new().read_only(true).open_world(false);
    let changes = || ToolAnnotations::new().read_only(false).destructive(false).open_world(false);
    let run = vec![
        tool::<PlanRequest>(
            "countersign_inspect",
            "Plan a repository's checks at one commit: detects them, or takes `checks`. Runs nothing, and is not permission to run. \
             Gives the plan and its digest; `unsupported` lists what it leaves out.",
            reads().open_world(true),
        ),
        tool::<ByDigest>("countersign_plan", "Read a stored plan.", reads()),
        tool::<Execution>(
            "countersign_request_execution",
            "Put a plan to the human. If they type its phrase, run it once in the sandbox and sign a receipt. \
             Gives the run; while its state is `pending` or `running`, call countersign_get_run. \
             If it has `awaiting`, tell the human that command, which is for their own terminal alone. \
             An error means that nothing ran, except `run_unrecorded`, which names a run that did.",
            changes().idempotent(false),
        ),
        tool::<ByRun>(
            "countersign_get_run",
            "Wait for a run, and read its state, verdict, test counts and failing tests.",
            reads(),
        ),
        tool::<ByRun>(
            "countersign_cancel_run",
            "Stop a run. One that had started still gets a receipt.",
            changes().idempotent(true),
        ),
        tool::<OutputPage>(
            "countersign_get_output",
            "Read a page of the head and tail that were kept of a check's output. It is untrusted text.",
            reads(),
        ),
        tool::<Nothing>(
            "countersign_session",
            "Whether execution is on and the sandbox works; the roots, hosts, profiles and limits.",
            reads(),
        ),
    ];
    let mut tools = run;
    let for_evidence = |tool: &Tool| toolsets.contains(&Toolset::Evidence) && evidence::SHARED.contains(&&*tool.name);
    tools.retain(|tool| toolsets.contains(&Toolset::Run) || for_evidence(tool));
    tools.extend(toolsets.contains(&Toolset::Evidence).then(evidence::list).unwrap_or_default());
    tools.extend(toolsets.contains(&Toolset::Change).then(analysis::list).unwrap_or_default());
    tools.extend(toolsets.contains(&Toolset::Memory).then(super::memory::list).unwrap_or_default());
    tools.extend(toolsets.contains(&Toolset::Catalogue).then(super::catalogue::list).unwrap_or_default());
    tools.extend(toolsets.contains(&Toolset::Change).then(change::list).unwrap_or_default());
    tools
}

pub async fn call(
    server: Arc<Server>,
    mut call: CallToolRequestParams,
    context: Context,
) -> Result<CallToolResponse, ErrorData> {
    let arguments = call.arguments.take().unwrap_or_default();
    let offered = |toolset, name: &str| {
        server.settings.toolsets.contains(&toolset) && list(&[toolset]).iter().any(|tool| tool.name == name)
    };
    Ok(match call.name.as_ref() {
        "countersign_inspect" => {
            let request: PlanRequest = parse(arguments)?;
            reply(server.call(move |app, access| app.plan(&request, access)).await)
        }
        "countersign_plan" => {
            let ByDigest { digest } = parse(arguments)?;
            reply(server.call(move |app, access| app.stored_plan(&plan_digest(&digest)?, access)).await)
        }
        "countersign_request_execution" => {
            let Execution { digest, wait_ms } = parse(arguments)?;
            return execution::request(&server, digest, wait(wait_ms), call, &context).await;
        }
        "countersign_get_run" => reply(follow(&server, parse(arguments)?, false, &context).await),
        "countersign_cancel_run" => reply(follow(&server, parse(arguments)?, true, &context).await),
        "countersign_get_output" => reply(output(&server, parse(arguments)?).await),
        "countersign_session" => {
            let Nothing {} = parse(arguments)?;
            reply(session(&server).await)
        }
        name if analysis::offers(&server, name) => return analysis::call(&server, name, arguments).await,
        name if offered(Toolset::Memory, name) => return super::memory::call(&server, name, arguments).await,
        name if offered(Toolset::Catalogue, name) => return super::catalogue::call(&server, name, arguments).await,
        name if change::offers(&server, name) => return change::call(&server, name, arguments).await,
        other => return evidence::call(&server, other, arguments).await,
    })
}

async fn follow(
    server: &Arc<Server>,
    ByRun { run_id: id, wait_ms }: ByRun,
    cancel: bool,
    context: &Context,
) -> Result<RunView> {
    let (id, deadline) = (run_id(&id)?, Instant::now() + wait(wait_ms));
    if cancel {
        let id = id.clone();
        server.call(move |app, access| app.cancel(&id, access)).await?;
    }
    waiting::for_the_end(server, &id, deadline, &mut waiting::Progress::of(context)).await
}

async fn output(
    server: &Arc<Server>,
    OutputPage { run_id: id, check, stream, offset, limit }: OutputPage,
) -> Result<Option<CheckLog>> {
    let page = Page {
        stream,
        offset: offset.unwrap_or(0),
        limit: limit.unwrap_or(DEFAULT_PAGE_BYTES).clamp(1, MAX_PAGE_BYTES),
    };
    Ok(server.call(move |app, access| app.logs(&run_id(&id)?, Some(&check), page, access)).await?.pop())
}

pub async fn session(server: &Arc<Server>) -> Result<Session> {
    let (roots, hosts) = match &server.settings.access {
        Access::Agent { roots, hosts } => {
            (roots.iter().map(|root| root.to_string_lossy().into_owned()).collect(), hosts.clone())
        }
        Access::Operator | Access::Served(_) => Default::default(),
    };
    let quotas = Quotas {
        open_forms: execution::MAX_OPEN_FORMS,
        waiting_requests: server.app.config.max_waiting_requests,
        message_bytes: MAX_MESSAGE_BYTES,
    };
    Ok(Session {
        execution_enabled: server.settings.execution_enabled,
        approval: server.settings.approval,
        roots,
        hosts,
        quotas,
        offer: server.call(|app, _| app.offer()).await?,
    })
}

/// The same JSON as the command line gives.
pub fn reply<T: Serialize>(result: Result<T>) -> CallToolResponse {
    let mut reply = match result.and_then(|value| serde_json::to_value(value).map_err(Error::storage)) {
        Ok(value) => CallToolResult::structured(value),
        Err(why) => CallToolResult::structured_error(serde_json::to_value(why).unwrap_or_default()),
    };
    // Hosts show the text block to people as it is.
    let text = reply.structured_content.iter().map(|value| SafeText::json(&value.to_string()).to_string());
    reply.content = text.map(ContentBlock::text).collect();
    reply.into()
}

pub fn run_id(text: &str) -> Result<RunId> {
    text.parse().map_err(|why| Error { code: Code::UnknownRun, ..why })
}

pub fn plan_digest(text: &str) -> Result<PlanDigest> {
    text.parse().map_err(|why| Error { code: Code::UnknownPlan, ..why })
}

pub fn wait(wait_ms: Option<u64>) -> Duration {
    Duration::from_millis(wait_ms.unwrap_or(DEFAULT_WAIT_MS).min(MAX_WAIT_MS))
}

pub fn parse<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, ErrorData> {
    T::deserialize(Value::Object(arguments)).map_err(|cause| {
        let why = Error::invalid(
            format!("invalid arguments: {:.300}", cause.to_string()),
            "tools/list gives each tool's arguments.",
        );
        ErrorData::invalid_params(why.message.clone(), serde_json::to_value(why).ok())
    })
}

/// Hosts choke on `$ref`, on lists of types and on unknown formats, so the schema has none.
pub fn tool<T: JsonSchema>(name: &'static str, description: &'static str, annotations: ToolAnnotations) -> Tool {
    let plain = |schema: &mut Schema| {
        if let Some(first) = schema.get("type").and_then(|types| types.get(0)).cloned() {
            schema.insert("type".to_owned(), first);
        }
        if schema.get("type").is_some_and(|kind| kind == "object")
            && schema.get("additionalProperties").is_some_and(Value::is_boolean)
        {
            schema.ensure_object().entry("properties").or_insert_with(|| JsonObject::new().into());
        }
        ["format", "default", "title", "$schema"].into_iter().for_each(|keyword| _ = schema.remove(keyword));
    };
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(plain));
    let schema = settings.into_generator().into_root_schema_for::<T>().as_object().cloned().unwrap_or_default();
    Tool::new(name, description, schema).with_annotations(annotations)
}
