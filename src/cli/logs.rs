//! `countersign logs`

use countersign_format::error::Result;
use countersign_host::output::{Exit, Output};
use countersign_records::Local;
use countersign_service::plain;

use super::backend::Backend;

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// One check's name [default: all]
    check: Option<String>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let (backend, name) = Backend::of_run(&args.run, Local::start)?;
    let logs = backend.logs(&backend.run_to_read(&name)?, args.check.as_deref())?;
    output.print(&logs, |logs| {
        if logs.is_empty() {
            "No check of this run has ended.\n".to_owned()
        } else {
            logs.iter().map(plain::output).collect()
        }
    })
}
