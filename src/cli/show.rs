//! `countersign show`

use std::path::{Path, PathBuf};

use countersign_format::{
    error::{Error, Result},
    run::{PlanView, RunView},
    text::SafeText,
};
use countersign_host::{
    files,
    output::{Exit, Output},
};
use countersign_records::{Local, find::Named, report::report as report_on};
use countersign_service::{html, http::client::Endpoint};
use countersign_source::Access;
use serde::Serialize;

use super::{backend::Backend, plan, report};

#[derive(clap::Args)]
pub struct Args {
    /// A plan digest or run id (six digits are enough), or `last`
    #[arg(value_name = "DIGEST|RUN")]
    name: String,
    /// Show how its plan and files differ from the plan approved before it for that source
    #[arg(long)]
    diff: bool,
    /// Show how its files differ from its base
    #[arg(long, conflicts_with_all = ["diff", "html"])]
    change: bool,
    /// Ask the runner at unix:PATH or ssh://HOST
    #[arg(long, value_name = "ADDRESS", conflicts_with = "html")]
    connect: Option<Endpoint>,
    /// Give the report as one self-contained web page
    #[arg(long, conflicts_with = "diff")]
    html: bool,
    /// The file that --html writes [default: standard output]
    #[arg(long, visible_alias = "out", value_name = "FILE", requires = "html")]
    to: Option<PathBuf>,
}

pub fn run(Args { name, diff, change, connect, html, to }: Args, output: Output) -> Result<Exit> {
    if html {
        return page(&name, to.as_deref(), output);
    }
    let (backend, name) = match connect {
        Some(_) => (Backend::at(connect, Local::start)?, name),
        None => Backend::of_run(&name, Local::start)?,
    };
    if change {
        return output.print(&backend.change(&name)?, |change| SafeText::block(&change.patch).to_string());
    }
    if diff {
        return output.print(&backend.diff(&name)?, |diff| {
            SafeText::block(&format!("{}{}", diff.summary, diff.patch)).to_string()
        });
    }
    output.print(&shown(&backend, &name)?, |shown| match shown {
        Shown::Plan(view) => plan::render(view),
        Shown::Run(view) => report::render(view),
    })
}

#[derive(Serialize)]
#[serde(untagged)]
enum Shown {
    Plan(Box<PlanView>),
    Run(Box<RunView>),
}

fn shown(backend: &Backend, name: &str) -> Result<Shown> {
    Ok(match backend.find(name)? {
        Named::Plan(digest) => Shown::Plan(backend.stored_plan(&digest)?.into()),
        Named::Run(run) => Shown::Run(backend.run(&run)?.into()),
    })
}

fn page(name: &str, file: Option<&Path>, output: Output) -> Result<Exit> {
    if output.json {
        return Err(Error::invalid("--html and --json are two forms of output", "Give one of them."));
    }
    let (backend, name) = Backend::of_run(name, Local::start)?;
    let page = match (shown(&backend, &name)?, &backend) {
        (Shown::Plan(view), _) => html::plan_file(&view),
        (Shown::Run(run), Backend::Local(local)) => {
            html::report_file(&report_on(local.runs(), &local.receipts()?, &run.run_id, &Access::Operator)?)
        }
        (Shown::Run(run), Backend::Connected(service)) => service.get(&format!("/v1/runs/{}/page", run.run_id))?,
    };
    let Some(file) = file else { return output.print(&page, String::clone) };
    files::write_output(file, page)
        .map(|()| Exit::Passed)
        .map_err(|cause| Error::invalid(format!("{}: {cause}", file.display()), "Give --to a file that you can write."))
}
