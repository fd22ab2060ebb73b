//! `countersign ask`, `claim` and `compare`, and `run --simulate`

use countersign_format::{error::Result, json::word, run::PlanView, text::SafeText};
use countersign_host::output::{Exit, Output};
use countersign_insight::answers::{self, Claim, Comparability, Judgement, Simulation, Support};
use countersign_records::Local;
use countersign_service::plain;

use super::backend::Backend;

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
    #[arg(long = "criterion", value_name = "CRITERION", required = true)]
    criteria: Vec<String>,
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
    let (backend, run) = Backend::of_run(&args.run, Local::start)?;
    output.print(&backend.ask(&backend.run_to_read(&run)?, &args.question.join(" "))?, plain::answer)
}

pub fn claim(ClaimArgs { run, claim, criteria }: ClaimArgs, output: Output) -> Result<Exit> {
    let (backend, run) = Backend::of_run(&run, Local::start)?;
    let judgement = backend.claim(&backend.run_to_read(&run)?, &Claim { claim, criteria })?;
    output.print(&judgement, render_judgement)?;
    Ok(if judgement.status == Support::Supported { Exit::Passed } else { Exit::NotPassed })
}

pub fn compare(args: &Compare, output: Output) -> Result<Exit> {
    let (backend, after) = Backend::of_run(&args.after, Local::start)?;
    let comparison = backend.compare(&backend.run_to_read(&args.before)?, &backend.run_to_read(&after)?)?;
    output.print(&comparison, plain::comparison)?;
    let no_worse = comparison.status == Comparability::Comparable && !comparison.has_new_failures();
    Ok(if no_worse { Exit::Passed } else { Exit::NotPassed })
}

/// Never exits 0, which a script would take for a pass.
pub fn simulate(view: &PlanView, output: Output) -> Result<Exit> {
    output.print(&answers::simulate(view), render_simulation).map(|_| Exit::NotPassed)
}

fn render_judgement(judgement: &Judgement) -> String {
    let status = word(&judgement.status).replace('_', " ").to_uppercase();
    let (warning, caveats) = judgement.warning_and_caveats();
    let mut parts = warning.to_vec();
    parts.push(format!("Criteria {status}, for the claim \"{}\"", SafeText::line(&judgement.claim)));
    let rows = judgement.criteria.iter();
    let rows = rows.map(|it| format!("  {:13} {}: {}", word(&it.status), SafeText::line(&it.criterion), it.observed));
    parts.push(rows.collect::<Vec<_>>().join("\n"));
    parts.push(caveats.join("\n"));
    for cited in judgement.criteria.iter().flat_map(|judged| &judged.citation).map(plain::citation) {
        parts.extend((!parts.contains(&cited)).then_some(cited));
    }
    parts.join("\n\n") + "\n"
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
        simulation.caveats.join("\n"),
        format!("To run it    countersign run --plan {digest:.12}"),
    ]);
    lines.join("\n") + "\n"
}
