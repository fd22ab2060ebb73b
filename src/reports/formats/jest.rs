//! Jest: `Test Suites: 1 failed, 1 total`, then `Tests: 1 failed, 2 passed, 3 total`.
//!
//! Todo tests are skips. A suite that fails to load has no tests, so there are at least as many
//! failures as failed suites.

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::Drafts;
use crate::reports::phrases::{CountList, is_excerpt};
use crate::reports::place::Place;
use crate::reports::tally::{Counts, Tally};

pub const CUES: &[&str] = &["Test Suites:", "No tests found", "FAIL", "PASS", "●"];

#[derive(Default)]
pub struct Jest {
    /// From a `Test Suites:` line just read.
    failed_suites: Option<u64>,
    failing_file: Option<String>,
    /// Past twenty suites, the failures are all printed a second time.
    repeating: bool,
    drafts: Drafts,
}

impl Format for Jest {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if let Some(failed_suites) = self.failed_suites.take()
            && let Some(tests) = totals(line, "Tests:")
        {
            let counts = Counts {
                passed: tests.sum(&["passed"]),
                failed: tests.sum(&["failed"]).max(failed_suites),
                skipped: tests.sum(&["skipped", "todo"]),
            };
            tally.add(counts, TestUnit::Tests);
            self.finish(tally);
            *self = Self::default();
        } else if let Some(suites) = totals(line, "Test Suites:") {
            self.failed_suites = Some(suites.sum(&["failed"]));
        } else if line.starts_with("No tests found, exiting with code ")
            || line.starts_with("No tests found related to files changed")
        {
            tally.add(Counts::ZERO, TestUnit::Tests);
        } else if let Some(suite) = text.strip_prefix("FAIL ") {
            self.drafts.close();
            self.failing_file = suite_file(suite).map(str::to_owned);
        } else if text.starts_with("PASS ") {
            self.drafts.close();
            self.failing_file = None;
        } else if line == "Summary of all failing tests" {
            self.drafts.close();
            self.repeating = true;
        } else if let Some(name) = line.strip_prefix("  ● ") {
            self.open(name);
        } else if let Some(draft) = self.drafts.current() {
            if is_excerpt(text) {
                draft.end_message();
            } else {
                draft.read_js_error(text);
            }
        }
    }

    fn is_attentive(&self) -> bool {
        self.failed_suites.is_some() || self.drafts.is_open()
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.drafts);
    }
}

impl Jest {
    fn open(&mut self, name: &str) {
        self.drafts.close();
        if let Some(file) = &self.failing_file
            && name != "Console"
            && !self.repeating
            && let Some(draft) = self.drafts.open(name)
        {
            draft.suggest(Place::new(file, None));
        }
    }
}

fn totals<'a>(line: &'a str, label: &str) -> Option<CountList<'a>> {
    let list = line.strip_prefix(label)?.trim_start();
    CountList::parse(list, ", ").filter(|_| list.ends_with(" total"))
}

/// The path in `project path (5.2 s)`, where only the path is always there.
fn suite_file(suite: &str) -> Option<&str> {
    let suite = suite.split_once(" (").map_or(suite, |(suite, _)| suite);
    suite.split(' ').next_back()
}
