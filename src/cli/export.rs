//! `countersign export`

use std::path::PathBuf;

use countersign_format::{error::Result, text::SafeText};
use countersign_host::output::{self, Exit, Output};
use countersign_records::Local;
use countersign_records::export::export;

use super::backend::Backend;

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// The folder to write, which is made if need be
    #[arg(long, visible_alias = "out", value_name = "DIR")]
    to: PathBuf,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let (backend, name) = Backend::of_run(&args.run, Local::start)?;
    let exported = export(&backend.bundle(&backend.run_to_read(&name)?, true)?, &args.to)?;
    if !exported.logs_complete {
        output::warn("some of this run's output was dropped from the store; the receipt verifies without it");
    }
    if backend.keys().is_ok_and(|keys| keys.iter().any(|key| key.retired)) {
        output::warn("if a retired key signed this run, take that key from `countersign key --all`");
    }
    output.print(&exported, |exported| {
        let there = backend.remote().map(|remote| format!(" --connect {remote}")).unwrap_or_default();
        let folder = SafeText::command([exported.folder.to_string_lossy()]);
        format!("Wrote {folder}. To verify it:\n  countersign key{there} > runner.pem\n  countersign verify {folder} --key runner.pem --commit {}\n", exported.commit)
    })
}
