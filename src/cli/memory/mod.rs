//! `countersign memory`

mod check;
mod recall;

use std::io::{BufWriter, Write};

use clap::Subcommand;
use countersign_format::{
    error::{Error, Result},
    text::SafeText,
};
use countersign_host::{
    files::stdout,
    output::{Exit, Output},
};
use countersign_insight::memory::{self, remembered::Memory};
use countersign_records::Local;

#[derive(Subcommand)]
pub enum Command {
    /// Say which level of the Vercy Governance Overlay a store reaches. A pass means presence, not enforcement
    Check(check::Args),
    /// Write runs, approvals and contracts as overlay records, one on each line
    Export,
    /// Say what held for a check at some time, with its receipt. Exits 0 only for an answer that is no failure, and not stale
    Recall(recall::Args),
    /// List the overlay's fields, as JSON
    Profile,
}

pub fn run(command: Command, output: Output) -> Result<Exit> {
    match command {
        Command::Check(args) => check::run(&args, output),
        Command::Export => export(output),
        Command::Recall(args) => recall::run(args, output),
        Command::Profile => Output { json: true }.print(&memory::overlay(), |_| String::new()),
    }
}

fn export(output: Output) -> Result<Exit> {
    let local = Local::start()?;
    if output.json {
        let mut records = Vec::new();
        memory_of(&local)?.export_memory(|record| {
            records.push(record.clone());
            Ok(())
        })?;
        return output.print(&records, |_| String::new());
    }
    let mut lines = BufWriter::new(stdout::open().map_err(stdout::unwritten)?);
    memory_of(&local)?.export_memory(|record| {
        let line = serde_json::to_string(record).map_err(Error::storage)?;
        writeln!(lines, "{}", SafeText::json(&line)).map_err(stdout::unwritten)
    })?;
    lines.flush().map_err(stdout::unwritten).map(|()| Exit::Passed)
}

fn memory_of(local: &Local) -> Result<Memory<'_>> {
    Ok(Memory { home: &local.home, config: &local.config, store: &local.store, receipts: local.receipts()? })
}
