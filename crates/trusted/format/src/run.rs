//! Plans and runs as every front end reports them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    approval::Approval,
    error::Error,
    finding::{Compared, Finding},
    ids::{Blake3, CommitId, PlanDigest, RunId, Sha256},
    outcome::{CheckResult, LayerResult, Verdict},
    plan::{Gaps, Plan, SealedPlan, Worktree},
};

/// Where a plan was made. It stays outside the digest: two clones of one commit have one plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// An absolute path or an https URL.
    pub source: String,
    /// The folder that `source` names, relative to the root of its repository.
    pub folder: String,
    /// The branch that was checked out, or the revision that was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub uncommitted_excluded: bool,
    /// Why the repository's policy would refuse a receipt of this plan, each with the way out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub policy_wants_a_signature: bool,
    /// Why the plan has no base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_compared: Option<String>,
}

impl Origin {
    pub fn new(source: String, folder: String, uncommitted_excluded: bool) -> Self {
        let (branch, policy_warnings, not_compared) = (None, Vec::new(), None);
        Self {
            source,
            folder,
            branch,
            uncommitted_excluded,
            policy_warnings,
            policy_wants_a_signature: false,
            not_compared,
        }
    }

    /// For an approval that will not be signed.
    #[must_use]
    pub fn unsigned(mut self) -> Self {
        let warning = "The policy counts only signed approvals. Approve at a terminal, with --sign KEY.";
        self.policy_warnings.extend(self.policy_wants_a_signature.then(|| warning.to_owned()));
        self
    }
}

#[derive(Debug, Clone)]
pub struct PlanView {
    pub plan: SealedPlan,
    pub origin: Origin,
}

#[derive(Serialize, JsonSchema)]
struct Flat<'a> {
    digest: &'a PlanDigest,
    source: &'a str,
    uncommitted_excluded: bool,
    /// Why the repository's policy would refuse a receipt of this plan, each with the way out.
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    policy_warnings: &'a [String],
    #[serde(flatten)]
    plan: &'a Plan,
}

impl JsonSchema for PlanView {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "PlanView".into()
    }

    fn json_schema(schemas: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Flat::json_schema(schemas)
    }
}

impl Serialize for PlanView {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let Origin { source, uncommitted_excluded, policy_warnings, .. } = &self.origin;
        let (digest, plan) = (self.plan.digest(), &self.plan);
        Flat { digest, source, uncommitted_excluded: *uncommitted_excluded, policy_warnings, plan }.serialize(output)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Pending,
    Running,
    Finished,
    Refused,
}

impl RunState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Refused)
    }
}

/// A run, as `run`, `show`, `runs`, MCP and REST give it. It is not signed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    pub run_id: RunId,
    pub state: RunState,
    pub digest: PlanDigest,
    pub commit: CommitId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Worktree>,
    pub source: String,
    /// The working tree had changes that were not tested.
    pub uncommitted_excluded: bool,
    #[schemars(with = "String")]
    pub requested_at: Timestamp,
    /// Null until it has finished. So is `receipt_sha256`.
    pub verdict: Option<Verdict>,
    #[serde(flatten)]
    pub gaps: Gaps,
    /// One that is not accepted keeps the run from passing. If it is meant, plan again with its id in `accept`.
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Compared>,
    /// Why the plan has no base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_compared: Option<String>,
    /// What the verdict must not be taken to mean.
    pub caveats: Vec<String>,
    /// While the run goes on, only the checks that have ended.
    pub checks: Vec<CheckView>,
    pub dependencies: Vec<LayerView>,
    pub running_check: Option<String>,
    /// While it is approved, and waits for the host to have room.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<WaitForRoom>,
    /// While it waits in the queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaiting: Option<Awaiting>,
    pub approval: Option<Approval>,
    pub refusal: Option<Error>,
    pub receipt_sha256: Option<Sha256>,
    /// Of a receipt that a fleet's worker sent after it was given up for lost. Its failure counts, and its pass does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub late_verdict: Option<Verdict>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct WaitForRoom {
    /// Runs that were approved earlier and have not ended. In a fleet, those that wait too, counted up to 1,000.
    pub runs_ahead: usize,
    /// When it gives up, with the verdict `incomplete`.
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl std::fmt::Display for WaitForRoom {
    fn fmt(&self, output: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(output, "waiting for CPU and memory, behind {}", super::units::counted(self.runs_ahead, "run"))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Awaiting {
    /// For a human to run in their own terminal.
    pub command: String,
    /// A page where the human can approve it with a passkey, if the runner serves one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckView {
    #[serde(flatten)]
    pub result: CheckResult,
    /// After a limit was hit: the command that plans this check again with more room.
    pub replan: Option<String>,
    /// After a limit was hit: the smallest profile with more room.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fitting_profile: Option<String>,
    /// What its output says that it lacked. That is the check's own word, and no evidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Missing>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Missing {
    pub kind: MissingKind,
    pub name: String,
    pub fix: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MissingKind {
    Program,
    Header,
    Library,
    PythonModule,
    NodeModule,
    Service,
    Version,
}

/// The receipt lists every package; that can be thousands, which is too much to hand an agent.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LayerView {
    pub name: String,
    pub blake3: Option<Blake3>,
    pub problem: Option<String>,
    pub lockfile: Option<String>,
    pub package_count: usize,
    pub stages: Vec<CheckResult>,
}

impl RunView {
    /// Of each dependency stage, check and trial that has ended.
    pub fn results(&self) -> impl Iterator<Item = &CheckResult> {
        let stages = self.dependencies.iter().flat_map(|layer| &layer.stages);
        let trials = self.comparison.iter().flat_map(|compared| &compared.trials);
        stages.chain(self.checks.iter().map(|check| &check.result)).chain(trials)
    }
}

impl From<LayerResult> for LayerView {
    fn from(LayerResult { name, blake3, problem, lockfile, packages, stages }: LayerResult) -> Self {
        Self { name, blake3, problem, lockfile, package_count: packages.len(), stages }
    }
}
