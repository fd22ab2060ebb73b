//! Rust's test harness: `test result: ok. 3 passed; 0 failed; 1 ignored; ...`, once for each test
//! binary and for the doctests. Ignored tests are skips, and measured benchmarks are passes.

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::{Draft, Drafts, clip};
use crate::reports::phrases::{CountList, counted, leading_number};
use crate::reports::place::Place;
use crate::reports::tally::{Counts, OpenRuns, Tally};

pub const CUES: &[&str] = &["running", "test ", "failures:"];

#[derive(Default)]
pub struct Libtest {
    runs: OpenRuns,
    /// After `failures:`, which heads both the captured output and the list of names.
    in_failures: bool,
    drafts: Drafts,
}

impl Format for Libtest {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if let Some(counts) = summary(line) {
            self.finish(tally);
            tally.conclude(self.runs.end(), counts, TestUnit::Tests);
            self.in_failures = false;
        } else if let Some((_, "test" | "tests")) = line.strip_prefix("running ").and_then(counted) {
            self.finish(tally);
            self.runs.begin(tally);
        } else if line == "failures:" {
            self.in_failures = !self.runs.is_empty();
            self.drafts.close();
        } else if let Some(name) = between(line, "test ", " ... FAILED") {
            if !self.runs.is_empty() {
                self.select(name.trim_end_matches(" - should panic"));
                self.drafts.close();
            }
        } else if self.in_failures {
            self.read_failures(line, text);
        }
    }

    fn is_attentive(&self) -> bool {
        self.in_failures
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.drafts);
    }
}

impl Libtest {
    fn read_failures(&mut self, line: &str, text: &str) {
        if let Some(name) = between(line, "---- ", " stdout ----") {
            self.select(name);
        } else if let Some(draft) = self.drafts.current() {
            read_captured(draft, text);
        } else if line.starts_with("    ") && !text.contains(' ') {
            self.select(text);
            self.drafts.close();
        }
    }

    fn select(&mut self, name: &str) {
        if self.drafts.reopen(|known| known == clip(name)).is_none()
            && let Some(draft) = self.drafts.open(name)
        {
            draft.locate(doctest_place(name));
        }
    }
}

/// What the test printed comes first, and stands as the message only if nothing better follows.
fn read_captured(draft: &mut Draft, text: &str) {
    if text.starts_with("thread '")
        && let Some((_, place)) = text.split_once(" panicked at ")
    {
        draft.restart_message();
        draft.suggest(Place::parse(place.trim_end_matches(':')));
    } else if text.starts_with("note: run with `RUST_BACKTRACE") || text == "stack backtrace:" {
        draft.end_message();
    } else if let Some(place) = text.strip_prefix("note: test did not panic as expected at ") {
        draft.restart_message();
        draft.say("test did not panic as expected");
        draft.suggest(Place::parse(place));
    } else {
        if text.starts_with("Error: ") && !draft.has_place() {
            draft.restart_message();
        }
        draft.say(text);
    }
}

/// A doctest is named `src/lib.rs - item (line 4)`.
fn doctest_place(name: &str) -> Option<Place<'_>> {
    let (path, item) = name.split_once(" - ")?;
    let (line, _) = leading_number(item.rsplit_once("(line ")?.1)?;
    Place::new(path, Some(line))
}

fn summary(line: &str) -> Option<Counts> {
    let (verdict, list) = line.strip_prefix("test result: ")?.split_once(". ")?;
    let list = list.split_once("; finished in ").map_or(list, |(list, _)| list);
    let list = CountList::parse(list, "; ")?;
    (matches!(verdict, "ok" | "FAILED") && list.has(&["passed"]) && list.has(&["failed"])).then(|| Counts {
        passed: list.sum(&["passed", "measured"]),
        failed: list.sum(&["failed"]).max(u64::from(verdict == "FAILED")),
        skipped: list.sum(&["ignored"]),
    })
}

fn between<'a>(line: &'a str, prefix: &str, suffix: &str) -> Option<&'a str> {
    line.strip_prefix(prefix)?.strip_suffix(suffix)
}
