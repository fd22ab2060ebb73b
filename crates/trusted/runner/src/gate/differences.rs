//! What differs from the plan that was approved last, so that the tenth approval is as careful as the first.
//!
//! Plans are compared as JSON, so that no field can change unmentioned.

use std::collections::BTreeSet;

use countersign_format::{
    json::word,
    plan::{Check, Plan, SealedPlan},
    text::SafeText,
    units::{self, counted},
};
use countersign_store::shelf::Shelf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::describe::{SHORT_SCRIPT_LINES, changed_script};

const FILES_NAMED: usize = 3;
/// Fields that have rows of their own, or that follow from the files.
const TOLD_APART: [&str; 11] = [
    "base",
    "commit",
    "tree",
    "snapshot",
    "git_folder",
    "worktree",
    "checks",
    "limits",
    "profile",
    "test_files",
    "tests_import_a_runner",
];

/// Fields of a plan or a check whose names would tell a reader little. Any other goes by its name.
const IN_WORDS: [(&str, &str); 20] = [
    ("accept", "the findings to accept"),
    ("accepted_gaps", "the gaps that leave_out accepts"),
    ("affected", "the tests that --affected leaves out"),
    ("blocked", "whether it can run"),
    ("cwd", "folder"),
    ("declared", "the command as it was declared"),
    ("env", "variables"),
    ("folder_name", "the name of the source's folder"),
    ("format", "the plan's format"),
    ("kind", "the kind of check"),
    ("leave_out", "the paths in leave_out"),
    ("mounts", "what checks can read"),
    ("ok_exit_codes", "accepted exit codes"),
    ("origin", "where it was declared or detected"),
    ("out_of_scope", "the tests that these checks leave out"),
    ("profile_sha256", "the sandbox's rules or test adapters"),
    ("program", "the program's path"),
    ("runner", "test runner"),
    ("scope", "whether the checks were named or detected"),
    ("unsupported", "what the plan does not cover"),
];

/// The end of the approval screen.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Differences {
    /// Only what differs, as text that is safe to show.
    pub text: String,
    pub has_other_files: bool,
}

impl Differences {
    pub fn between(old: &SealedPlan, approved_at: Timestamp, new: &SealedPlan, snapshots: &Shelf) -> Self {
        let has_other_files = !old.has_the_files_of(new);
        let mut text = format!("Approved     {approved_at:.0}, ");
        if old.digest() == new.digest() {
            return Self { text: text + "this same plan\n", has_other_files };
        }
        text += "another plan. New since then:\n";
        let [files, commands, mut limits, also] = parts(old, new, snapshots, FILES_NAMED);
        let files = (files.0, Vec::from_iter((!files.1.is_empty()).then(|| files.1.join(", ").replace("   ", " "))));
        // The screen has the limits of another profile.
        if old.profile != new.profile {
            limits.1.truncate(1);
        }
        for (label, lines) in [files, commands, limits, also].into_iter().filter(|(_, it)| !it.is_empty()) {
            text += &rows(label, lines);
        }
        Self { text: text + &long_scripts(&new.checks, &old.checks), has_other_files }
    }

    /// Where nothing was approved before. Whoever asks can make it so, by naming another folder.
    pub fn of_a_first(plan: &Plan) -> Self {
        let scripts = long_scripts(&plan.checks, &[]);
        let text = if scripts.is_empty() { scripts } else { format!("Not approved before:\n{scripts}") };
        Self { text, has_other_files: false }
    }
}

/// The screen only names a long script, which must not let one go unseen that the human has not approved.
fn long_scripts(checks: &[Check], approved: &[Check]) -> String {
    let mut seen: Vec<_> = approved.iter().flat_map(|check| &check.scripts).collect();
    let mut text = String::new();
    for script in checks.iter().flat_map(|check| &check.scripts) {
        let is_long = script.text.as_ref().is_some_and(|text| text.split('\n').count() > SHORT_SCRIPT_LINES);
        if is_long && !seen.contains(&script) {
            text += &changed_script(script);
            seen.push(script);
        }
    }
    text
}

/// For `show --diff`: with every file, and with what has stayed the same.
pub fn summary(old: &SealedPlan, approved_at: Timestamp, new: &Plan, snapshots: &Shelf) -> String {
    let parts =
        parts(old, new, snapshots, usize::MAX).into_iter().filter(|(label, it)| *label != "Also" || !it.is_empty());
    let parts: String = parts.map(|(label, lines)| rows(label, lines)).collect();
    format!("Since plan {:.12}, approved for this source at {approved_at:.0}:\n{parts}\n", old.digest())
}

fn parts(old: &Plan, new: &Plan, snapshots: &Shelf, most_files: usize) -> [(&'static str, Vec<String>); 4] {
    let mut also = fields_that_differ(old, new);
    also.retain(|field| {
        !TOLD_APART.contains(&field.as_str()) && (field != "profile_sha256" || old.profile == new.profile)
    });
    let commit_of = |plan: &Plan| plan.base.as_ref().map(|base| base.commit.clone());
    also.extend((commit_of(old) != commit_of(new)).then(|| "the base".to_owned()));
    [
        ("Files", files(old, new, snapshots, most_files)),
        ("Commands", commands(&old.checks, &new.checks)),
        ("Limits", limits(old, new)),
        ("Also", Vec::from_iter((!also.is_empty()).then(|| format!("changed: {}", in_words(&also))))),
    ]
}

fn files(old: &Plan, new: &Plan, snapshots: &Shelf, most: usize) -> Vec<String> {
    let Ok(changes) = snapshots.changes(&old.snapshot, &new.snapshot) else {
        return vec!["DIFFERENT; they are no longer stored, so they cannot be compared".to_owned()];
    };
    let named = changes
        .iter()
        .take(most)
        .map(|(path, change)| format!("{:7} {}", word(change), SafeText::command([path.to_string_lossy()])));
    let unnamed = changes.len().saturating_sub(most);
    named.chain((unnamed > 0).then(|| format!("and {}", counted(unnamed, "other file")))).collect()
}

fn commands(old: &[Check], new: &[Check]) -> Vec<String> {
    let shown =
        |how: &str, check: &Check| format!("{how} {}: {}", SafeText::line(&check.name), SafeText::command(&check.argv));
    let mut lines = Vec::new();
    for check in new {
        match old.iter().find(|before| before.name == check.name) {
            None => lines.push(shown("added  ", check)),
            Some(before) if before == check => {}
            Some(before) => {
                lines.push(shown("changed", check));
                let mut fields = fields_that_differ(before, check);
                fields.retain(|field| field != "argv");
                lines.extend(
                    (before.argv != check.argv).then(|| format!("  was   {}", SafeText::command(&before.argv))),
                );
                lines.extend((!fields.is_empty()).then(|| format!("  in    {}", in_words(&fields))));
            }
        }
    }
    let gone = old.iter().filter(|before| new.iter().all(|check| check.name != before.name));
    lines.extend(gone.map(|before| shown("removed", before)));
    lines.extend((lines.is_empty() && old != new).then(|| "in another order".to_owned()));
    lines
}

fn limits(old: &Plan, new: &Plan) -> Vec<String> {
    let (before, now) = (json(&old.limits), json(&new.limits));
    let changed = fields_that_differ(&old.limits, &new.limits).into_iter().map(|field| {
        let (name, show): (&str, fn(u64) -> String) = match field.rsplit_once('_') {
            Some((name, "bytes")) => (name, units::bytes),
            Some((name, "ms")) => (name, units::duration),
            Some((name, "millicores")) => (name, units::cpus),
            _ => (&field, |count| count.to_string()),
        };
        let shown = |limits: &Value| show(limits[&field].as_u64().unwrap_or_default());
        format!("{name} {}, was {}", shown(&now), shown(&before))
    });
    let profile = (old.profile != new.profile)
        .then(|| format!("profile {}, was {}", SafeText::line(&new.profile), SafeText::line(&old.profile)));
    profile.into_iter().chain(changed).collect()
}

fn fields_that_differ<T: Serialize>(old: &T, new: &T) -> Vec<String> {
    let (old, new) = (json(old), json(new));
    let fields: BTreeSet<&String> =
        [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys()).collect();
    fields.into_iter().filter(|field| old[field] != new[field]).cloned().collect()
}

fn in_words(fields: &[String]) -> String {
    let words = fields.iter().map(|field| match IN_WORDS.iter().find(|(name, _)| name == field) {
        Some((_, words)) => (*words).to_owned(),
        None => field.replace('_', " "),
    });
    words.collect::<Vec<_>>().join(", ")
}

fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn rows(label: &str, mut lines: Vec<String>) -> String {
    lines.extend(lines.is_empty().then(|| "the same".to_owned()));
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(lines).map(|(label, line)| format!("  {label:11}{line}\n")).collect()
}
