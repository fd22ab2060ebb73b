//! The gaps that only a run can show: test files that no runner came to, and tests that one never started.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{
        outcome::{CheckResult, Outcome},
        paths,
        plan::{Check, CheckKind, Gap, GapKind, Gaps, Language, Plan, accepted_by},
        test_results::TestSource,
    },
    reports::channel::{OWN_HARNESS, Reach},
};

pub struct Reckoning<'a> {
    plan: &'a Plan,
    /// Of the plan's `test_files`.
    unreached: BTreeSet<&'a str>,
    not_started: BTreeSet<String>,
    all_passed: bool,
}

impl<'a> Reckoning<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let unreached = plan.test_files.iter().map(String::as_str).collect();
        Self { plan, unreached, not_started: BTreeSet::new(), all_passed: true }
    }

    pub fn add(&mut self, check: &Check, result: &CheckResult, reach: Reach) {
        self.all_passed &= result.outcome == Outcome::Passed;
        // A file that was compiled from TypeScript lies in another folder, under the same name.
        let is_compiled = |file: &&String| {
            Language::of(file) == Some(Language::JavaScript) && self.plan.test_files.binary_search(file).is_err()
        };
        let compiled: BTreeSet<&str> = reach.files.iter().filter(is_compiled).map(|file| stem(file)).collect();
        let unseen = unseen_languages(check, result, &reach);
        self.unreached.retain(|entry| {
            let is_unseen = Language::of(entry).is_some_and(|language| unseen.contains(&language))
                && (check.cwd == "." || paths::is_under(entry, &check.cwd));
            let is_reached = match paths::name(entry).strip_prefix('*') {
                Some(ending) => {
                    let folder = paths::folder(entry);
                    reach.files.iter().any(|file| file.ends_with(ending) && paths::is_under(file, folder))
                }
                None if entry.ends_with("js") => reach.files.contains(*entry),
                None => reach.files.contains(*entry) || compiled.contains(stem(entry)),
            };
            // Those have a gap of their own.
            let is_not_started = reach
                .not_started
                .iter()
                .any(|folder| paths::follow(folder, paths::name(entry)).as_deref() == Some(entry));
            !is_unseen && !is_reached && !is_not_started
        });
        // Where it failed, that is why they did not start.
        if !result.outcome.is_a_failure() {
            self.not_started.extend(reach.not_started);
        }
    }

    /// With the plan's own.
    pub fn into_gaps(self) -> Gaps {
        let Plan { scope, leave_out, .. } = self.plan;
        let not_started = (
            GapKind::TestsNotStarted,
            self.not_started.iter().map(String::as_str).collect(),
            "a runner passed over tests without calling them skipped, because of",
            "Remove the `.only` or the early exit of TestMain there",
        );
        // A check that stopped early did not come to everything, and that needs no saying.
        let unreached = (
            GapKind::TestFile,
            if self.all_passed { self.unreached } else { BTreeSet::new() },
            "no runner came to the tests in",
            "Have the project's test command run them",
        );
        let mut gaps = self.plan.gaps.clone();
        for (kind, paths, what, remedy) in [not_started, unreached] {
            // Apart, so that naming a folder for many paths never joins what is accepted with what is not.
            let mut by_acceptance: BTreeMap<Option<&String>, Vec<&str>> = BTreeMap::new();
            paths
                .into_iter()
                .for_each(|path| by_acceptance.entry(accepted_by(path, leave_out)).or_default().push(path));
            for gap in by_acceptance.values().flat_map(|paths| Gap::for_each(kind, paths, what, remedy)) {
                gaps.add(gap, *scope, leave_out);
            }
        }
        gaps
    }
}

/// The languages whose files this check may have tested without saying which.
fn unseen_languages(check: &Check, result: &CheckResult, reach: &Reach) -> Vec<Language> {
    let has_named_files =
        result.tests.as_ref().is_some_and(|it| it.source == Some(TestSource::Runner)) && !reach.files.is_empty();
    if reach.unadapted.as_ref().is_some_and(|runner| runner != OWN_HARNESS) {
        return vec![Language::JavaScript];
    }
    if has_named_files || !matches!(check.kind, CheckKind::Test | CheckKind::Other) {
        return Vec::new();
    }
    let program = check.argv.first().map_or("", |program| paths::name(program));
    let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let own = Language::ALL.into_iter().find(|language| language.programs().contains(&program));
    own.map_or(Language::ALL.to_vec(), |language| vec![language])
}

fn stem(path: &str) -> &str {
    let name = paths::name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
