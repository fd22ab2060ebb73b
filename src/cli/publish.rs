//! `countersign publish`

use std::path::PathBuf;

use countersign_format::{error::Result, json::word, text::SafeText};
use countersign_host::output::{self, Exit, Output};
use countersign_records::{
    Local,
    publish::{Remote, publish, repository_of},
};

use super::backend::Backend;

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// Push the ref as well [default remote: origin]
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, default_missing_value = "origin")]
    push: Option<String>,
    /// Include the kept output and artifacts, for all who can read the repository
    #[arg(long)]
    logs: bool,
    /// The clone to store it in [default: the run's source, or . for a URL]
    #[arg(long, value_name = "DIR")]
    repository: Option<PathBuf>,
}

pub fn run(Args { run, push, logs, repository }: Args, output: Output) -> Result<Exit> {
    let (backend, run) = Backend::of_run(&run, Local::start_unconfined)?;
    let run = backend.run_to_act_on(&run)?;
    let (bundle, history) = (backend.bundle(&run.run_id, logs)?, repository_of(&run.source, repository.as_deref())?);
    let published = publish(bundle, &history, push.map(Remote::named).as_ref())?;
    if logs && !published.logs_complete {
        output::warn("some of this run's output was dropped from the store, and is not published");
    }
    output.print(&published, |published| {
        let (verdict, commit, run) = (word(&published.verdict), &published.commit, &published.run_id);
        let next = match &published.pushed_to {
            Some(remote) => format!("Pushed to {}.", SafeText::line(remote)),
            None => {
                format!("To send it to CI: countersign publish {run:.12} --push{}", if logs { " --logs" } else { "" })
            }
        };
        format!("Stored the receipt for {commit:.12} ({verdict}) as\n  {}\n{next}\n", published.name)
    })
}
