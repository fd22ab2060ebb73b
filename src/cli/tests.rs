//! `countersign tests`

use std::io::{BufWriter, Write};

use super::{
    last,
    output::{Exit, Output},
};
use crate::{
    app::{App, ListedTest},
    files::stdout,
    model::{
        error::{Error, Result},
        json::word,
        text::SafeText,
    },
    source::Access,
};

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// One check's name [default: all]
    check: Option<String>,
}

/// Each test is written as it is read, so that a list of any length takes the same memory.
pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let app = App::open()?;
    let tests = app.tests(&last::run_to_read(&app, &args.run)?, args.check.as_deref(), &Access::Operator)?;
    let mut stdout = BufWriter::new(stdout::open().map_err(stdout::unwritten)?);
    let mut write = |text: &str| stdout.write_all(text.as_bytes()).map_err(stdout::unwritten);
    let mut is_first = true;
    for listed in tests {
        let listed = listed?;
        if output.json {
            let document = serde_json::to_string(&listed).map_err(Error::storage)?;
            write(&format!("{}\n  {}", if is_first { "[" } else { "," }, SafeText::json(&document)))?;
        } else {
            write(&line(&listed))?;
        }
        is_first = false;
    }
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
    format!("{:10} {}  {}{flaky}\n", word(&test.outcome), SafeText::line(check), SafeText::line(&test.id))
}
