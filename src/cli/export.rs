//! `countersign export`

use std::path::PathBuf;

use super::output::{self, Exit, Output};
use crate::{
    app::App,
    model::{error::Result, text::SafeText},
};

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// The folder to write, which is made if need be
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let app = App::open()?;
    let exported = app.export(&app.find_run(&args.run)?, &args.to)?;
    if !exported.logs_complete {
        output::warn("some of this run's output was dropped from the store; the receipt verifies without it");
    }
    output.print(&exported, |exported| {
        let folder = SafeText::command([exported.folder.to_string_lossy()]);
        format!("Wrote {folder}. To verify it:\n  countersign key > runner.pem\n  countersign verify {folder} --key runner.pem --commit {}\n", exported.commit)
    })
}
