//! `countersign memory`

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use clap::Subcommand;

use super::output::{self, Exit, Output};
use crate::{
    app::{self, App, Recollection, Topic},
    memory::{self, CheckOptions, CheckReport, Mapping, Moment, RecallOutcome},
    model::{
        error::{Error, Result},
        outcome::word,
        text::SafeText,
    },
    source::Access,
};

const OFFENDERS_SHOWN: usize = 6;

#[derive(Subcommand)]
pub enum Command {
    /// Say which level of the Vercy Governance Overlay a store reaches. A pass means presence, not enforcement
    Check(CheckArgs),
    /// Write runs, approvals and contracts as overlay records, one on each line
    Export,
    /// Say what held for a check at some time, with its receipt. Exits 0 only for an answer that is no failure
    Recall(RecallArgs),
    /// List the overlay's fields, as JSON
    Profile,
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// A JSON array, or one object on each line; `-` reads standard input
    file: PathBuf,
    /// Your own names for the overlay's fields
    #[arg(long, value_name = "ROLE=KEY,...", overrides_with = "map")]
    map: Option<String>,
    /// The conflict policy is kept outside the records
    #[arg(long)]
    policy: bool,
    /// The level that passes: 1 to 3
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_level: u8,
    /// Also require real dates in order, unique ids, and `supersedes` that resolve
    #[arg(long)]
    strict: bool,
    /// Leave out the findings
    #[arg(long)]
    quiet: bool,
}

#[derive(clap::Args)]
pub struct RecallArgs {
    /// The check's name
    #[arg(required_unless_present = "concept")]
    check: Option<String>,
    /// The source that it was planned from
    #[arg(default_value = ".")]
    source: String,
    /// A date or a time, in UTC [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Count only the runs of this commit
    #[arg(long, alias = "rev", value_name = "REV")]
    commit: Option<String>,
    /// Instead of a check: a concept of the stores that config.toml lists
    #[arg(long, value_name = "NAME", conflicts_with_all = ["check", "commit"])]
    concept: Option<String>,
    /// Count only the records that apply to this
    #[arg(long, value_name = "NAME", conflicts_with = "check")]
    scope: Option<String>,
}

pub fn run(command: Command, output: Output) -> Result<Exit> {
    match command {
        Command::Check(args) => check(&args, output),
        Command::Export => export(output),
        Command::Recall(args) => recall(args, output),
        Command::Profile => Output { json: true }.print(&memory::overlay(), |_| String::new()),
    }
}

fn check(args: &CheckArgs, output: Output) -> Result<Exit> {
    let mapping: Mapping = args.map.as_deref().unwrap_or_default().parse()?;
    mapping.unknown_roles().for_each(|role| output::warn(&format!("--map names \"{role:.80}\", which is not checked")));
    let options = CheckOptions {
        mapping,
        policy_outside_records: args.policy,
        min_level: args.min_level,
        strict: args.strict,
        most_offenders: if output.json { usize::MAX } else { OFFENDERS_SHOWN },
    };
    let report = app::check_memory(&args.file, options, &Access::Operator)?;
    output.print(&report, |report| render_check(report, args.quiet))?;
    Ok(if report.pass { Exit::Passed } else { Exit::NotPassed })
}

fn render_check(report: &CheckReport, quiet: bool) -> String {
    if report.records == 0 {
        return "no records found\n".to_owned();
    }
    let CheckReport { records, level, profile, profile_version, min_level, scope_note, .. } = report;
    let mut text = format!("records: {records}\nlevel reached: {level} of 3\nprofile: {profile} {profile_version}\n");
    for finding in report.findings.iter().filter(|_| !quiet) {
        let shown: Vec<String> = finding.offenders.iter().map(|name| format!("{name:.200}")).collect();
        let more = finding.count - shown.len() as u64;
        let more = if more == 0 { String::new() } else { format!(" and {more} more") };
        text +=
            &format!("  {:20} {:40} {}{more}\n", finding.field, finding.requirement, SafeText::line(&shown.join(", ")));
    }
    let verdict = match (report.pass, report.strict) {
        (true, _) => "passed".to_owned(),
        (false, true) if level >= min_level => "FAILED: some values do not meet --strict".to_owned(),
        (false, _) => format!("FAILED: level {min_level} is needed; `countersign memory profile` lists its fields"),
    };
    format!("{text}\n{verdict}\nscope: {scope_note}\n")
}

fn export(output: Output) -> Result<Exit> {
    let app = App::open()?;
    if output.json {
        let mut records = Vec::new();
        app.export_memory(|record| {
            records.push(record.clone());
            Ok(())
        })?;
        return output.print(&records, |_| String::new());
    }
    let mut stdout = BufWriter::new(io::stdout().lock());
    let unwritten = |cause: io::Error| Error::invalid(format!("standard output: {cause}"), "The export is not whole.");
    app.export_memory(|record| {
        let line = serde_json::to_string(record).map_err(Error::storage)?;
        writeln!(stdout, "{}", SafeText::json(&line)).map_err(unwritten)
    })?;
    stdout.flush().map_err(unwritten).map(|()| Exit::Passed)
}

fn recall(RecallArgs { check, source, at, commit, concept, scope }: RecallArgs, output: Output) -> Result<Exit> {
    let topic = match check {
        Some(name) => Topic::Check { name, source, commit },
        None => Topic::Concept { name: concept.unwrap_or_default(), scope },
    };
    let at = at.as_deref().map(str::parse::<Moment>).transpose()?;
    let found = App::open()?.recall(&topic, at, &Access::Operator)?;
    output.print(&found, render_recall)?;
    if matches!(topic, Topic::Check { .. }) && found.recalled.outcome == RecallOutcome::Empty {
        output::warn(
            "a check is known by its name and the folder that it was planned from; `countersign runs` lists those",
        );
    }
    let holds = found.recalled.outcome == RecallOutcome::Answered && found.receipt.is_none_or(|proof| proof.passed);
    Ok(if holds { Exit::Passed } else { Exit::NotPassed })
}

fn render_recall(Recollection { recalled, receipt }: &Recollection) -> String {
    let mut lines =
        vec![format!("{}: {} at {:.0}", word(&recalled.outcome).to_uppercase(), recalled.concept, recalled.at)];
    let plain = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match (&recalled.record, receipt) {
        (Some(record), Some(proof)) => {
            let words = record.value["argv"].as_array().into_iter().flatten().map(plain);
            let [outcome, evidence] = ["outcome", "evidence"].map(|name| plain(&record.value[name]));
            lines.push(format!("  {outcome} ({evidence}): {}", SafeText::command(words)));
            lines.push(format!("  at commit {}, since {}", proof.commit, plain(&record.valid_from)));
            lines.push(format!("  receipt {}: countersign show {:.12}", proof.receipt_sha256, proof.run_id));
            lines.extend(
                (proof.is_current == Some(false))
                    .then(|| "The files have changed since. This says nothing of them as they are now.".to_owned()),
            );
        }
        (Some(record), None) => {
            let writer = recalled.written_by.as_deref().unwrap_or_default();
            lines.push(format!("  {}", plain(&record.value)));
            let source =
                if record.source.is_null() { String::new() } else { format!(", from {}", plain(&record.source)) };
            lines.push(format!("  {}, by {writer}{source}", plain(&record.record_id)));
            lines.extend((!record.applies_to.is_null()).then(|| format!("  only for {}", plain(&record.applies_to))));
            lines.push(recalled.reason.to_owned());
        }
        (None, _) => lines.push(recalled.reason.to_owned()),
    }
    lines.extend(recalled.conflicting.iter().map(|id| format!("  {}", plain(id))));
    lines.iter().map(|line| format!("{}\n", SafeText::line(line))).collect()
}
