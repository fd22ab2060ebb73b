//! The gaps that only a run can show: test files that no runner came to, and tests that one never started.

use std::collections::BTreeSet;

use crate::{
    model::{
        outcome::{CheckResult, Outcome},
        paths,
        plan::{Check, CheckKind, Gap, GapKind, Gaps, Language, Plan},
    },
    reports::channel::Reach,
};

/// Of one check. They are in a receipt, which has a limit.
const MAX_NOT_STARTED: usize = 100;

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
        let mut gaps = self.plan.gaps.clone();
        let not_started = self.not_started.iter().map(|path| {
            let what = format!("the test program of the package in {path} ended without starting its tests");
            Gap::new(
                GapKind::TestsNotStarted,
                path,
                &what,
                "Give it what its TestMain waits for, or have the tests skip",
            )
        });
        let (accepted, open): (Vec<Gap>, Vec<Gap>) = not_started.partition(|gap| gap.is_within(leave_out));
        let mut found: Vec<Gap> =
            [accepted, open].into_iter().flat_map(|gaps| gaps.into_iter().take(MAX_NOT_STARTED)).collect();
        // A check that stopped early did not come to everything, and that needs no saying.
        if self.all_passed {
            let is_accepted = |file: &&str| leave_out.iter().any(|path| path == "." || paths::is_under(file, path));
            let (accepted, open): (Vec<&str>, Vec<&str>) = self.unreached.into_iter().partition(is_accepted);
            // Each by itself, so that a wider folder does not bring in what is not accepted.
            for path in leave_out {
                let within: Vec<&str> =
                    accepted.iter().copied().filter(|it| path == "." || paths::is_under(it, path)).collect();
                let widest = Gap::of_test_files(&within).into_iter();
                found.extend(
                    widest.map(|gap| if gap.is_within(leave_out) { gap } else { Gap { path: path.clone(), ..gap } }),
                );
            }
            found.extend(Gap::of_test_files(&open));
        }
        found.into_iter().for_each(|gap| gaps.add(gap, *scope, leave_out));
        gaps
    }
}

/// The languages whose files this check may have tested without saying which.
fn unseen_languages(check: &Check, result: &CheckResult, reach: &Reach) -> Vec<Language> {
    let has_named_files = result.tests.is_some() && !reach.files.is_empty();
    if reach.unadapted.is_some() {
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
