//! `countersign logs`

use super::output::{Exit, Output};
use crate::{
    app::{App, CheckLog, Page},
    model::{error::Result, output::Stream, text::SafeText},
    source::Access,
};

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// One check's name [default: all]
    check: Option<String>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let app = App::open()?;
    let logs = app.logs(&app.find_run(&args.run)?, args.check.as_deref(), Page::WHOLE, &Access::Operator)?;
    output.print(&logs, |logs| {
        if logs.is_empty() { "No check of this run has ended.\n".to_owned() } else { logs.iter().map(render).collect() }
    })
}

fn render(log: &CheckLog) -> String {
    let name = SafeText::line(&log.check);
    let mut text = String::new();
    for (stream, kept) in [(Stream::Stdout, &log.stdout), (Stream::Stderr, &log.stderr)] {
        let Some(kept) = kept.as_ref().filter(|kept| kept.size > 0) else { continue };
        text += &format!("==> {name}: {stream}{} <==\n", if kept.dropped { " (dropped to save space)" } else { "" });
        let mut shown = 0;
        for part in &kept.parts {
            if part.offset > shown {
                text += &format!("[... {} bytes were hashed and not kept ...]\n", part.offset - shown);
            }
            text += part.text.strip_suffix('\n').unwrap_or(&part.text);
            text += "\n";
            shown = part.offset + part.size;
        }
    }
    if text.is_empty() { format!("==> {name}: no output <==\n") } else { text }
}
