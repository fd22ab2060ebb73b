//! `countersign runs`

use countersign_format::{error::Result, json::word, run::RunView, text::SafeText};
use countersign_host::output::{Exit, Output};
use countersign_records::Local;
use countersign_service::http::client::Endpoint;

use super::{backend::Backend, received::Received};

#[derive(clap::Args)]
pub struct Args {
    /// How many to list, the latest first
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// List the runs in this clone's refs/countersign/ instead, and say which the policy's keys signed
    #[arg(long)]
    published: bool,
    /// Of the runner at ssh://HOST or unix:PATH
    #[arg(long, value_name = "ADDRESS", conflicts_with = "published")]
    connect: Option<Endpoint>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    if args.published {
        return super::published::list(args.limit, output);
    }
    let backend = Backend::at(args.connect.clone(), Local::start)?;
    let mut runs = backend.latest(args.limit)?;
    if backend.local().is_some() {
        for run in Received::all() {
            runs.insert(runs.iter().take_while(|own| own.requested_at >= run.requested_at).count(), run);
        }
        runs.truncate(args.limit as usize);
    }
    output.print(&runs, |runs| {
        if runs.is_empty() {
            return "No runs yet. Start one with `countersign run`.\n".to_owned();
        }
        let header = format!("{:12}  {:10}  {:20}  {:12}  SOURCE\n", "RUN", "RESULT", "REQUESTED", "COMMIT");
        [header].into_iter().chain(runs.iter().map(row)).collect()
    })
}

fn row(run: &RunView) -> String {
    let result = run.verdict.as_ref().map_or_else(|| word(&run.state), word);
    format!(
        "{:.12}  {result:10}  {:.0}  {:.12}  {}\n",
        run.run_id,
        run.requested_at,
        run.commit,
        SafeText::line(&run.source)
    )
}
