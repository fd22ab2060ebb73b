//! `countersign plan`

use super::output::{self, Exit, Output};
use crate::{
    app::App,
    approval,
    model::{error::Result, run::PlanView},
    planner::PlanRequest,
    source::Access,
};

const TOOK_THE_WORKING_TREE: &str =
    "Taking the working tree, which has uncommitted changes. --rev HEAD takes the last commit.";

#[derive(clap::Args)]
#[group(id = "planning")]
pub struct Args {
    /// A git repository, a folder inside one, or a public https URL [default: .]
    source: Option<String>,
    /// The commit, branch or tag [default: HEAD, or the working tree if it has uncommitted changes]
    #[arg(long)]
    rev: Option<String>,
    /// Take the working tree as it is now: tracked and unignored files, frozen into a private commit
    #[arg(long, conflicts_with = "rev")]
    worktree: bool,
    /// The set of limits: strict, large, guest, or one of the operator's [default: strict]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Add a stage that fetches the packages that the checks need. Checks never have a network
    #[arg(long)]
    fetch_deps: bool,
    /// A check to plan in place of the detected ones. No shell runs COMMAND. May be repeated
    #[arg(long, value_name = "NAME=COMMAND")]
    check: Vec<String>,
    /// Plan only this check. May be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Plan only the tests that the change reaches. Without --rev, it takes the working tree
    #[arg(long)]
    affected: bool,
    /// The change starts at the merge base with this [default: HEAD, or for a commit its parent]
    #[arg(long, value_name = "REV", requires = "affected")]
    base: Option<String>,
}

impl Args {
    /// With what to say before anything else, if the working tree was taken though nobody asked for it.
    pub fn plan(self, app: &App) -> Result<(PlanView, Option<&'static str>)> {
        let Self { source, rev, worktree, profile, fetch_deps, check, only, affected, base } = self;
        let checks = check.iter().map(|text| text.parse()).collect::<Result<_>>()?;
        let view = app.plan(
            &PlanRequest {
                source: source.unwrap_or_else(|| ".".to_owned()),
                rev,
                worktree,
                profile,
                only,
                checks,
                fetch_deps,
                affected,
                base,
            },
            &Access::Operator,
        )?;
        let notice = (view.plan.worktree.is_some() && !worktree).then_some(TOOK_THE_WORKING_TREE);
        Ok((view, notice))
    }
}

pub fn run(args: Args, output: Output) -> Result<Exit> {
    let (view, notice) = args.plan(&App::open()?)?;
    if output.json {
        notice.into_iter().for_each(output::warn);
    }
    let first = notice.map(|notice| format!("{notice}\n\n")).unwrap_or_default();
    output.print(&view, |view| first + &render(view))
}

pub fn render(view: &PlanView) -> String {
    let digest = view.plan.digest();
    let next = App::require_a_runnable_check(&view.plan)
        .map(|()| format!("To run it    countersign run --plan {digest:.12}\n"));
    let include = if view.origin.uncommitted_excluded { "To include them, plan again with --worktree.\n" } else { "" };
    format!("{}{include}\nDigest       {digest}\n{}", approval::describe(view), next.unwrap_or_default())
}
