//! `countersign plan`

use countersign_format::{error::Result, finding::Acceptance, run::PlanView};
use countersign_host::output::{self, Exit, Output};
use countersign_planner::PlanRequest;
use countersign_runner::{gate, require_a_runnable_check};

use super::backend::Backend;

const TOOK_THE_WORKING_TREE: &str =
    "Taking the working tree, which has uncommitted changes. --rev HEAD takes the last commit.";

#[derive(Clone, clap::Args)]
#[group(id = "planning", args = ["source", "rev", "worktree", "profile", "fetch_deps", "no_fetch_deps", "check", "only", "affected", "base", "accept"])]
pub struct Args {
    /// A git repository, a folder inside one, or a public https URL [default: .]
    source: Option<String>,
    /// The commit, branch or tag [default: HEAD, or the working tree if it has uncommitted changes]
    #[arg(long)]
    rev: Option<String>,
    /// Take the working tree as it is now: tracked and unignored files, frozen into a private commit
    #[arg(long, conflicts_with = "rev")]
    worktree: bool,
    /// The set of limits: strict, large, huge, guest, or one of the operator's [default: strict]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    #[command(flatten)]
    fetching: Fetching,
    /// A check to plan in place of the detected ones. No shell runs COMMAND. May be repeated
    #[arg(long, value_name = "NAME=COMMAND")]
    check: Vec<String>,
    /// Plan only this check. May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Plan only the tests that the change reaches. Without --rev, it takes the working tree
    #[arg(long)]
    affected: bool,
    /// Judge the change by the tests of its merge base with this [default: the default branch; with --affected, the commit before]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    accepting: Accepting,
}

#[derive(Clone, clap::Args)]
pub struct Accepting {
    /// Ask the approver to accept a finding, by a test's id or its file, where behaviour changes on purpose. May be repeated
    #[arg(long, value_name = "ID=REASON", allow_hyphen_values = true)]
    accept: Vec<String>,
}

impl Accepting {
    pub fn acceptances(&self) -> Result<Vec<Acceptance>> {
        self.accept.iter().map(|text| text.parse()).collect()
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct Fetching {
    /// Add a stage that fetches the packages and toolchains that the checks need [default for a folder]
    #[arg(long)]
    fetch_deps: bool,
    /// Plan no such stage. What was fetched before is still used
    #[arg(long, conflicts_with = "fetch_deps")]
    no_fetch_deps: bool,
}

impl Fetching {
    pub fn choice(self) -> Option<bool> {
        (self.fetch_deps || self.no_fetch_deps).then_some(self.fetch_deps)
    }
}

impl Args {
    pub fn with_profile(self, name: &str) -> Self {
        Self { profile: Some(name.to_owned()), ..self }
    }

    /// With what to say before anything else, if the working tree was taken though nobody asked for it.
    pub fn plan(self, backend: &Backend) -> Result<(PlanView, Option<&'static str>)> {
        let Self { source, rev, worktree, profile, fetching, check, only, affected, base, accepting } = self;
        let checks = check.iter().map(|text| text.parse()).collect::<Result<_>>()?;
        let view = backend.plan(&PlanRequest {
            source: source.unwrap_or_else(|| ".".to_owned()),
            rev,
            worktree,
            profile,
            only,
            checks,
            fetch_deps: fetching.choice(),
            affected,
            base,
            accept: accepting.acceptances()?,
        })?;
        let notice = (view.plan.worktree.is_some() && !worktree).then_some(TOOK_THE_WORKING_TREE);
        Ok((view, notice))
    }
}

pub fn run(args: Args, output: Output) -> Result<Exit> {
    let (view, notice) = args.plan(&Backend::start()?)?;
    if output.json {
        notice.into_iter().for_each(output::warn);
    }
    let first = notice.map(|notice| format!("{notice}\n\n")).unwrap_or_default();
    output.print(&view, |view| first + &render(view))
}

pub fn render(view: &PlanView) -> String {
    let digest = view.plan.digest();
    let next =
        require_a_runnable_check(&view.plan).map(|()| format!("To run it    countersign run --plan {digest:.12}\n"));
    let include = if view.origin.uncommitted_excluded { "To include them, plan again with --worktree.\n" } else { "" };
    format!("{}{include}\nDigest       {digest}\n{}", gate::describe(view), next.unwrap_or_default())
}
