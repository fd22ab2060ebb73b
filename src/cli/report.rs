//! A run as people read it: the verdict first, then a line for each check.

use console::style;

pub use crate::answers::wording::facts;
use crate::model::{
    outcome::{Evidence, Outcome, Verdict},
    run::{CheckView, RunView},
    text::SafeText,
    units,
};
use crate::{answers::wording::failure, model::json::word};

const FAILURES_SHOWN: usize = 5;

pub fn render(run: &RunView) -> String {
    let id = &run.run_id;
    let next = format!("Output       countersign logs {id:.12}\nReceipt      countersign export {id:.12} --to DIR\n");
    render_elsewhere(run) + if run.receipt_sha256.is_some() { &next } else { "" }
}

/// Without the commands that need the run's store.
pub fn render_elsewhere(run: &RunView) -> String {
    let mut lines = vec![headline(run), String::new()];
    let width = run.checks.iter().map(|check| check.result.name.len()).max().unwrap_or(0);
    for CheckView { result, replan } in &run.checks {
        lines.push(
            format!(
                "  {:13} {:width$}  {}",
                word(&result.outcome),
                SafeText::line(&result.name),
                facts(result).join(", ")
            )
            .trim_end()
            .to_owned(),
        );
        let failures = result.failures.iter().take(FAILURES_SHOWN).map(failure);
        let more =
            (result.failures.len() > FAILURES_SHOWN).then(|| "and more; `countersign tests` lists them all".to_owned());
        let notes = result
            .detail
            .iter()
            .cloned()
            .chain(failures)
            .chain(more)
            .chain(replan.iter().map(|command| format!("for more room: {command}")));
        lines.extend(notes.map(|note| format!("      {}", SafeText::line(&note))));
    }
    for layer in run.dependencies.iter().filter(|layer| layer.blake3.is_some()) {
        let how = if layer.stages.is_empty() { "cached" } else { "fetched" };
        if layer.package_count == 0 {
            let how = if layer.stages.is_empty() { how } else { "built" };
            lines.push(format!("  {how:13} {}: no third-party packages", SafeText::line(&layer.name)));
            continue;
        }
        let pinned = layer.lockfile.as_ref().map_or_else(
            || "not all pinned by a lockfile".to_owned(),
            |file| format!("pinned by {}", SafeText::line(file)),
        );
        lines.push(format!(
            "  {how:13} {}: {}, {pinned}",
            SafeText::line(&layer.name),
            units::counted(layer.package_count, "package")
        ));
    }
    lines.extend(run.running_check.iter().map(|name| format!("  {:13} {}", "running", SafeText::line(name))));
    lines.extend(run.waiting.iter().map(|waiting| format!("  {waiting}, until {:.0}", waiting.expires_at)));
    lines.extend(run.awaiting.iter().map(|wait| format!("  until {:.0}: {}", wait.expires_at, wait.command)));
    lines.extend(run.refusal.iter().map(|why| format!("  {}", SafeText::line(&why.message))));
    lines.extend(run.gaps.open.iter().map(|gap| format!("  {:13} {}", "gap", SafeText::line(&gap.reason))));
    let left_out = run.gaps.accepted.iter().chain(&run.gaps.out_of_scope);
    lines.extend(left_out.map(|gap| format!("  {:13} {}", "left out", SafeText::line(&gap.reason))));
    lines.extend(run.caveats.iter().flat_map(|caveat| [String::new(), caveat.clone()]));
    if let Some(work) = &run.worktree {
        let since = if run.uncommitted_excluded { " Edits made since it was taken were NOT tested." } else { "" };
        lines.extend([String::new(), format!("That is a snapshot of {work}.{since}")]);
    } else if run.uncommitted_excluded {
        lines.extend([String::new(), "Uncommitted changes were NOT tested.".to_owned()]);
    }
    let id = &run.run_id;
    lines.extend([String::new(), format!("Run          {id}"), format!("Plan         {}", run.digest)]);
    if let Some(approval) = &run.approval {
        let who = SafeText::line(&format!("{} via {}", approval.approver.account, approval.approver.via));
        lines.push(format!("Approved     {:.0}, {} ({who})", approval.approved_at, word(&approval.channel)));
        lines.extend(approval.signature.iter().map(|signature| {
            let touch = if signature.touched { ", with a touch" } else { "" };
            format!("Signed by    {}{touch}", SafeText::line(&signature.key_id))
        }));
    }
    lines.join("\n") + "\n"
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
    let gaps = match run.gaps.open.len() {
        0 => String::new(),
        count => format!(", with {}", units::counted(count, "gap")),
    };
    let checks = units::counted(run.checks.len(), "check");
    format!("{label}: {passed} of {checks} passed at {:.12}{gaps}{reduced}", run.commit)
}
