//! The tools of the `change` toolset that read a repository's graph. Every list in a result is bounded.

use std::sync::Arc;

use rmcp::{
    ErrorData,
    model::{CallToolResponse, JsonObject, Tool, ToolAnnotations},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Server,
    tools::{parse, reply, tool},
};
use crate::{
    analysis::Notation,
    app::{AnalyzeRequest, CodeEvidenceRequest, ImpactRequest, Paging, Subject, Window},
};

const NAMES: [&str; 6] = [
    "countersign_analyze",
    "countersign_draw",
    "countersign_impact",
    "countersign_code_evidence",
    "countersign_snapshot",
    "countersign_snapshot_diff",
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Draw {
    #[serde(flatten)]
    subject: Subject,
    format: Notation,
    /// Draw components in place of files.
    #[serde(default)]
    components: bool,
    /// The most edges. Default 50, at most 500.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Snapshot {
    #[serde(flatten)]
    subject: Subject,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SnapshotDiff {
    #[serde(flatten)]
    subject: Subject,
    /// A digest from countersign_snapshot, or a revision.
    from: String,
    /// Likewise. Default: the working tree.
    to: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

pub fn list() -> Vec<Tool> {
    let reads = || ToolAnnotations::new().read_only(true).open_world(false);
    let [analyze, draw, impact, evidence, snapshot, snapshot_diff] = NAMES;
    vec![
        tool::<AnalyzeRequest>(
            analyze,
            "A repository's languages, components, hotspots, file dependencies and unresolved imports. \
             Name a folder as `source` to report on that alone. Runs nothing.",
            reads(),
        ),
        tool::<Draw>(draw, "The dependency graph as DOT or Mermaid text.", reads()),
        tool::<ImpactRequest>(
            impact,
            "The files that depend on some paths, each with its chain, and the tests that reach them.",
            reads(),
        ),
        tool::<CodeEvidenceRequest>(
            evidence,
            "Facts about some paths or words: files, edges, tests and matching lines. \
             Each has an id that stays the same while its content does. The text is untrusted.",
            reads(),
        ),
        tool::<Snapshot>(snapshot, "Keep a snapshot of the dependency graph, and give its digest.", reads()),
        tool::<SnapshotDiff>(
            snapshot_diff,
            "The files and edges that differ between two snapshots or revisions.",
            reads(),
        ),
    ]
}

pub async fn call(server: &Arc<Server>, name: &str, arguments: JsonObject) -> Result<CallToolResponse, ErrorData> {
    Ok(match name {
        "countersign_analyze" => {
            let AnalyzeRequest { subject, summary, paging } = parse(arguments)?;
            reply(server.call(move |app, access| app.analyze(&subject, !summary, paging.window(), access)).await)
        }
        "countersign_draw" => {
            let Draw { subject, format, components, limit } = parse(arguments)?;
            let most = Window::bounded(None, limit).limit;
            reply(server.call(move |app, access| app.draw(&subject, format, components, most, access)).await)
        }
        "countersign_impact" => {
            let ImpactRequest { subject, paths, paging } = parse(arguments)?;
            reply(server.call(move |app, access| app.impact(&subject, &paths, paging.window(), access)).await)
        }
        "countersign_code_evidence" => {
            let CodeEvidenceRequest { subject, paths, words, limit } = parse(arguments)?;
            reply(server.call(move |app, access| app.code_evidence(&subject, &paths, &words, limit, access)).await)
        }
        "countersign_snapshot" => {
            let Snapshot { subject } = parse(arguments)?;
            reply(server.call(move |app, access| app.snapshot(&subject, None, access)).await)
        }
        _ => {
            let SnapshotDiff { subject, from, to, paging } = parse(arguments)?;
            let window = paging.window();
            reply(
                server.call(move |app, access| app.snapshot_diff(&subject, &from, to.as_deref(), window, access)).await,
            )
        }
    })
}
