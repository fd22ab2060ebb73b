//! `countersign ask`, `claim` and `compare`, and `run --simulate`

use super::output::{Exit, Output};
use crate::{
    answers::{Answer, Citation, Claim, Comparability, Comparison, Judgement, Simulation, Support, wording},
    app::App,
    model::{error::Result, ids::PlanDigest, outcome::word, text::SafeText},
    source::Access,
};

#[derive(clap::Args)]
pub struct Ask {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// One question, in plain English
    #[arg(required = true)]
    question: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Criteria:
  'CHECK passed'          or another outcome: 'CHECK outcome=timeout'
  'CHECK passed>=10'      a count: passed, failed, skipped or exit, with = >= <= > <
  'CHECK test=NAME'       that test passed
  'CHECK coverage>=80'    per cent of lines; or branch_coverage

Exits 0 only if every criterion is supported.")]
pub struct ClaimArgs {
    /// A run id (six digits are enough), or `last`
    run: String,
    /// The claim, in the words of whoever made it
    claim: String,
    /// What would bear it out. May be repeated
    #[arg(long, value_name = "CRITERION", required = true)]
    expect: Vec<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Exits 0 only if the runs are comparable and nothing newly fails.")]
pub struct Compare {
    /// The earlier run (six digits are enough)
    before: String,
    /// The later run, or `last`
    after: String,
}

pub fn ask(args: &Ask, output: Output) -> Result<Exit> {
    let app = App::open()?;
    output.print(&app.ask(&app.find_run(&args.run)?, &args.question.join(" "), &Access::Operator)?, render_answer)
}

pub fn claim(ClaimArgs { run, claim, expect }: ClaimArgs, output: Output) -> Result<Exit> {
    let app = App::open()?;
    let judgement = app.claim(&app.find_run(&run)?, &Claim { claim, criteria: expect }, &Access::Operator)?;
    output.print(&judgement, render_judgement)?;
    Ok(if judgement.status == Support::Supported { Exit::Passed } else { Exit::NotPassed })
}

pub fn compare(args: &Compare, output: Output) -> Result<Exit> {
    let app = App::open()?;
    let comparison = app.compare(&app.find_run(&args.before)?, &app.find_run(&args.after)?, &Access::Operator)?;
    output.print(&comparison, render_comparison)?;
    let no_worse = comparison.status == Comparability::Comparable && !comparison.has_new_failures();
    Ok(if no_worse { Exit::Passed } else { Exit::NotPassed })
}

/// Never exits 0, which a script would take for a pass.
pub fn simulate(app: &App, digest: &PlanDigest, output: Output) -> Result<Exit> {
    output.print(&app.simulate(digest, &Access::Operator)?, render_simulation).map(|_| Exit::NotPassed)
}

fn render_answer(answer: &Answer) -> String {
    let mut parts = vec![[std::slice::from_ref(&answer.answer), &answer.caveats].concat().join("\n")];
    for quote in &answer.quotes {
        let lines: String = quote.text.lines().map(|line| format!("\n  | {line}")).collect();
        parts.push(format!("From the {} of {}:{lines}", quote.stream, SafeText::line(&quote.check)));
    }
    parts.extend(answer.evidence.iter().map(citation));
    parts.extend((!answer.can_ask.is_empty()).then(|| format!("You could ask:\n  {}", answer.can_ask.join("\n  "))));
    parts.join("\n\n") + "\n"
}

fn citation(cited: &Citation) -> String {
    format!(
        "Evidence     {}: {}, logs {}\n  Command    {}\n  Ended      {}\n  stdout     {}\n  stderr     {}",
        SafeText::line(&cited.check),
        word(&cited.evidence),
        word(&cited.logs),
        SafeText::command(&cited.argv),
        wording::exit(cited.exit_code, cited.signal).unwrap_or_else(|| word(&cited.outcome)),
        cited.stdout_sha256,
        cited.stderr_sha256
    )
}

fn render_judgement(judgement: &Judgement) -> String {
    let status = word(&judgement.status).replace('_', " ").to_uppercase();
    let mut parts = vec![format!("Criteria {status}, for the claim \"{}\"", SafeText::line(&judgement.claim))];
    let rows = judgement.criteria.iter();
    let rows = rows.map(|it| format!("  {:13} {}: {}", word(&it.status), SafeText::line(&it.criterion), it.observed));
    parts.push(rows.collect::<Vec<_>>().join("\n"));
    parts.push([&[judgement.scope.to_owned()], &judgement.caveats[..]].concat().join("\n"));
    for cited in judgement.criteria.iter().flat_map(|judged| &judged.evidence).map(citation) {
        parts.extend((!parts.contains(&cited)).then_some(cited));
    }
    parts.join("\n\n") + "\n"
}

fn render_comparison(comparison: &Comparison) -> String {
    let mut lines = vec![word(&comparison.status).to_uppercase(), String::new()];
    lines.extend(comparison.reasons.iter().map(|reason| format!("  {reason}")));
    for check in &comparison.checks {
        let (before, after) = (word(&check.before.outcome), word(&check.after.outcome));
        lines.push(format!("  {:13} {}: {before}, then {after}", word(&check.change), SafeText::line(&check.check)));
        lines
            .extend(check.tests.iter().map(|it| format!("      {:13} {}", word(&it.change), SafeText::line(&it.name))));
    }
    lines.push(String::new());
    lines.extend(comparison.caveats.iter().cloned());
    for (label, side) in [("Before", &comparison.before), ("After", &comparison.after)] {
        let result = side.verdict.zip(side.commit.as_ref());
        let result = result.map(|(verdict, commit)| format!(", {} at {commit:.12}", word(&verdict)));
        lines.push(format!("{label:13}run {:.12}{}", side.run_id, result.unwrap_or_default()));
    }
    lines.join("\n") + "\n"
}

fn render_simulation(simulation: &Simulation) -> String {
    let mut lines = vec![format!("SIMULATED: nothing ran at {:.12}", simulation.commit), String::new()];
    for check in &simulation.checks {
        let (name, command) = (SafeText::line(&check.name), SafeText::command(&check.argv));
        lines.push(format!("  {:13} {name}  {command}", word(&check.evidence)));
        lines.extend(check.detail.iter().map(|detail| format!("      {}", SafeText::line(detail))));
    }
    let digest = &simulation.digest;
    lines.extend([
        String::new(),
        simulation.caveat.to_owned(),
        format!("To run it    countersign run --plan {digest:.12}"),
    ]);
    lines.join("\n") + "\n"
}
