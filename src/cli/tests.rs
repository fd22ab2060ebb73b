//! `countersign tests`

use std::io::{BufWriter, Write};

use countersign_format::{
    error::{Error, Result},
    json::word,
    text::SafeText,
};
use countersign_host::{
    files::stdout,
    output::{Exit, Output},
};
use countersign_records::ListedTest;
use countersign_records::Local;

use super::backend::Backend;

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// One check's name [default: all]
    check: Option<String>,
}

/// Each test is written as it is read, so that a list of any length takes the same memory.
pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let (backend, name) = Backend::of_run(&args.run, Local::start)?;
    let run = backend.run_to_read(&name)?;
    let mut stdout = BufWriter::new(stdout::open().map_err(stdout::unwritten)?);
    let mut write = |text: &str| stdout.write_all(text.as_bytes()).map_err(stdout::unwritten);
    let mut is_first = true;
    backend.tests(&run, args.check.as_deref(), |listed| {
        if output.json {
            let document = serde_json::to_string(&listed).map_err(Error::storage)?;
            write(&format!("{}\n  {}", if is_first { "[" } else { "," }, SafeText::json(&document)))?;
        } else {
            write(&line(&listed))?;
        }
        is_first = false;
        Ok(())
    })?;
    write(match (output.json, is_first) {
        (true, true) => "[]\n",
        (true, false) => "\n]\n",
        (false, true) => "No test was reported in this run.\n",
        (false, false) => "",
    })?;
    stdout.flush().map(|()| Exit::Passed).map_err(stdout::unwritten)
}

fn line(ListedTest { check, test }: &ListedTest) -> String {
    let flaky = if test.flaky { " (on a retry)" } else { "" };
    let source = if test.from_output { " (read from output)" } else { "" };
    format!("{:10} {}  {}{flaky}{source}\n", word(&test.outcome), SafeText::line(check), SafeText::line(&test.id))
}
