//! A run as people read it: the verdict first, then a line for each check.

use std::collections::BTreeSet;

use console::style;
use countersign_format::{
    approval::Approval,
    finding::{Acceptance, Finding},
    json::word,
    outcome::{CheckResult, Evidence, Outcome, Verdict},
    plan::TrialKind,
    run::{CheckView, LayerView, RunView},
    text::SafeText,
    units,
    wording::{self, failure},
};

pub use countersign_format::wording::facts;

const FAILURES_SHOWN: usize = 5;
const FINDINGS_SHOWN: usize = 10;

pub fn render(run: &RunView) -> String {
    let id = &run.run_id;
    let next = format!("Output       countersign logs {id:.12}\nReceipt      countersign export {id:.12} --to DIR\n");
    render_elsewhere(run) + if run.receipt_sha256.is_some() { &next } else { "" }
}

/// Without the commands that need the run's store.
pub fn render_elsewhere(run: &RunView) -> String {
    let mut lines = vec![headline(run), String::new()];
    let width = run.checks.iter().map(|check| check.result.name.len()).max().unwrap_or(0);
    lines.extend(run.checks.iter().flat_map(|check| check_lines(check, width)));
    lines.extend(run.dependencies.iter().filter(|layer| layer.blake3.is_some()).map(layer_line));
    lines.extend(run.running_check.iter().map(|name| format!("  {:13} {}", "running", SafeText::line(name))));
    lines.extend(run.waiting.iter().map(|waiting| format!("  {waiting}, until {:.0}", waiting.expires_at)));
    lines.extend(run.awaiting.iter().map(|wait| format!("  until {:.0}: {}", wait.expires_at, wait.command)));
    lines.extend(
        run.awaiting.iter().filter_map(|wait| Some(format!("  or open {}", SafeText::line(wait.url.as_ref()?)))),
    );
    lines.extend(run.refusal.iter().map(|why| format!("  {}", SafeText::line(&why.message))));
    lines.extend(run.gaps.open.iter().map(|gap| format!("  {:13} {}", "gap", SafeText::line(&gap.reason))));
    let left_out = run.gaps.accepted.iter().chain(&run.gaps.out_of_scope);
    lines.extend(left_out.map(|gap| format!("  {:13} {}", "left out", SafeText::line(&gap.reason))));
    lines.extend(comparison_lines(run));
    let late = |verdict| {
        format!("  {:13} its worker came back with the verdict {}; only a failure counts", "late", word(verdict))
    };
    lines.extend(run.late_verdict.iter().map(late));
    lines.extend(run.caveats.iter().flat_map(|caveat| [String::new(), caveat.clone()]));
    if let Some(work) = &run.worktree {
        let since = if run.uncommitted_excluded { " Edits made since it was taken were NOT tested." } else { "" };
        lines.extend([String::new(), format!("That is a snapshot of {work}.{since}")]);
    } else if run.uncommitted_excluded {
        lines.extend([String::new(), "Uncommitted changes were NOT tested.".to_owned()]);
    }
    let id = &run.run_id;
    lines.extend([String::new(), format!("Run          {id}"), format!("Plan         {}", run.digest)]);
    lines.extend(run.approval.iter().flat_map(approval_lines));
    lines.join("\n") + "\n"
}

fn check_lines(CheckView { result, replan, missing, .. }: &CheckView, width: usize) -> Vec<String> {
    let (outcome, name) = (word(&result.outcome), SafeText::line(&result.name));
    let mut lines = vec![format!("  {outcome:13} {name:width$}  {}", facts(result).join(", ")).trim_end().to_owned()];
    let failures = result.failures.iter().take(FAILURES_SHOWN).map(failure);
    let more =
        (result.failures.len() > FAILURES_SHOWN).then(|| "and more; `countersign tests` lists them all".to_owned());
    let notes = result
        .detail
        .iter()
        .cloned()
        .chain(failures)
        .chain(more)
        .chain(missing.iter().map(|missing| format!("it lacked {}: {}", missing.name, missing.fix)))
        .chain(replan.iter().map(|command| format!("for more room: {command}")));
    lines.extend(notes.map(|note| format!("      {}", SafeText::line(&note))));
    lines
}

fn comparison_lines(run: &RunView) -> Vec<String> {
    let row = |label: &str, text: &str| format!("  {label:13} {}", SafeText::line(text));
    let compared = run.comparison.iter().flat_map(|compared| wording::comparison(compared, FAILURES_SHOWN));
    let not_compared = run.not_compared.iter().filter(|_| run.verdict.is_some()).map(|why| format!("none, as {why}"));
    let mut lines: Vec<String> = compared.chain(not_compared).map(|text| row("base", &text)).collect();

    let (accepted, open): (Vec<&Finding>, Vec<_>) = run.findings.iter().partition(|finding| finding.accepted);
    for finding in open.iter().chain(&accepted).take(FINDINGS_SHOWN) {
        lines.push(row(if finding.accepted { "accepted" } else { "finding" }, &wording::finding(finding)));
    }
    lines.extend((run.findings.len() > FINDINGS_SHOWN).then(|| row("", "and more; --json lists them all")));
    let is_behind_a_finding =
        |it: &&CheckResult| it.outcome != Outcome::Passed && !it.name.starts_with(TrialKind::NewTests.prefix());
    let trials = run.comparison.iter().flat_map(|compared| &compared.trials).filter(|_| !open.is_empty());
    for trial in trials.filter(is_behind_a_finding) {
        lines.push(row(&word(&trial.outcome), &format!("{}  {}", trial.name, facts(trial).join(", "))));
        let notes = trial.detail.iter().cloned().chain(trial.failures.iter().take(FAILURES_SHOWN).map(failure));
        lines.extend(notes.map(|note| format!("      {}", SafeText::line(&note))));
    }
    if !open.is_empty() && open.iter().all(|finding| finding.kind.can_be_accepted()) {
        let is_many = open.len() > FINDINGS_SHOWN;
        let ids = open.iter().map(|it| it.file.as_ref().filter(|_| is_many).unwrap_or(&it.id));
        let options = ids
            .collect::<BTreeSet<_>>()
            .into_iter()
            .map(|id| SafeText::command(["--accept", &Acceptance::option_for(id)]));
        lines.extend([
            String::new(),
            "Mend what was found. Or, if the change is meant to do this, run it again with:".to_owned(),
        ]);
        lines.extend(options.take(FINDINGS_SHOWN).map(|option| format!("  {option}")));
    }
    lines
}

fn layer_line(layer: &LayerView) -> String {
    let name = SafeText::line(&layer.name);
    let how = match (layer.stages.is_empty(), layer.package_count) {
        (true, _) => "cached",
        (false, 0) => "built",
        (false, _) => "fetched",
    };
    if layer.package_count == 0 {
        return format!("  {how:13} {name}: no third-party packages");
    }
    let pinned = layer.lockfile.as_ref().map_or_else(
        || "not all pinned by a lockfile".to_owned(),
        |file| format!("pinned by {}", SafeText::line(file)),
    );
    format!("  {how:13} {name}: {}, {pinned}", units::counted(layer.package_count, "package"))
}

fn approval_lines(approval: &Approval) -> Vec<String> {
    let who = SafeText::line(&format!("{} via {}", approval.approver.account, approval.approver.via));
    let mut lines = vec![format!("Approved     {:.0}, {} ({who})", approval.approved_at, word(&approval.channel))];
    lines.extend(approval.signature.iter().map(|signature| {
        let touch = if signature.touched { ", with a touch" } else { "" };
        format!("Signed by    {}{touch}", SafeText::line(&signature.key_id))
    }));
    lines
}

fn headline(run: &RunView) -> String {
    let Some(verdict) = run.verdict else {
        return format!("{} at {}", style(word(&run.state).to_uppercase()).bold(), run.commit);
    };
    let label = style(word(&verdict).to_uppercase()).bold();
    let label = match verdict {
        Verdict::Passed => label.green(),
        Verdict::Failed => label.red(),
        Verdict::Incomplete => label.yellow(),
    };
    let passed = run.checks.iter().filter(|check| check.result.outcome == Outcome::Passed).count();
    let reduced = if run.checks.iter().any(|check| check.result.evidence == Evidence::Reduced) {
        ", under REDUCED isolation"
    } else {
        ""
    };
    let checks = units::counted(run.checks.len(), "check");
    format!("{label}: {passed} of {checks} passed at {:.12}{}{reduced}", run.commit, wording::reservations(run))
}
