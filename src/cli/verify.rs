//! `countersign verify`

use std::path::PathBuf;

use console::style;

use super::{
    output::{Exit, Output},
    report,
};
use crate::{
    app::{self, VerifyRequest},
    evidence::Report,
    model::{error::Result, outcome::word, text::SafeText},
};

#[derive(clap::Args)]
pub struct Args {
    /// Receipt folders, as `export` writes them. All must hold
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The public key of a runner that you trust. May be repeated
    #[arg(long, value_name = "PEM")]
    key: Vec<PathBuf>,
    /// The commit that the receipts must be for [default: HEAD]
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// Count a run that had reduced isolation
    #[arg(long)]
    accept_reduced: bool,
}

pub fn run(Args { folders, key, commit, accept_reduced }: Args, output: Output) -> Result<Exit> {
    let report = app::verify(&VerifyRequest { folders, keys: key, commit, accept_reduced })?;
    output.print(&report, render)?;
    Ok(if report.verified { Exit::Passed } else { Exit::NotPassed })
}

fn render(report: &Report) -> String {
    let label = if report.verified { style("VERIFIED").green() } else { style("NOT VERIFIED").red() };
    let mut lines = vec![format!("{} for commit {}", label.bold(), report.commit)];
    for receipt in &report.receipts {
        let judgement = &receipt.judgement;
        lines.extend([String::new(), SafeText::line(&receipt.location).to_string()]);
        let answer = |holds: bool| if holds { "yes" } else { "NO" };
        lines.push(format!("  authentic  {}", answer(judgement.authentic)));
        if let Some(approval) = &receipt.approval {
            let who = if approval.approver_authenticated { "" } else { ", approver not authenticated" };
            lines.push(format!("  commit     {}", answer(judgement.commit_matches)));
            lines.push(format!(
                "  approved   {} ({}, {:.0}{who})",
                answer(judgement.approved),
                word(&approval.channel),
                approval.approved_at
            ));
            lines.push(format!("  passed     {}", answer(judgement.passed)));
            lines.push(format!("  logs       {}", word(&judgement.logs)));
        }
        for check in &receipt.checks {
            lines.push(format!("  check      {}: {}", SafeText::line(&check.name), SafeText::command(&check.argv)));
            lines.push(format!(
                "             {}",
                [vec![word(&check.outcome)], report::facts(check)].concat().join(", ")
            ));
        }
    }
    lines.push(String::new());
    lines.extend(report.judgement.reasons.iter().map(|reason| format!("- {}", SafeText::line(&reason.message))));
    if report.verified && !report.checks_judged {
        lines.push("Which checks ran was not judged: see that those above are the ones you need.".to_owned());
    }
    lines.join("\n") + "\n"
}
