//! Vitest: `Test Files  1 failed (1)`, then `Tests  1 failed | 2 passed (3)`.
//!
//! Todo tests are skips and unhandled errors are failures. A file that fails to load has no
//! tests, so there are at least as many failures as failed files.

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::Drafts;
use crate::reports::phrases::{CountList, banner, counted, is_excerpt, number};
use crate::reports::place::Place;
use crate::reports::tally::{Counts, Tally};

pub const OPENING: &str = "RUN  v";
pub const CLOSING: &str = "Test Files ";
pub const CUES: &[&str] = &[CLOSING, "No test files found", "⎯"];

#[derive(Default)]
pub struct Vitest {
    state: State,
    drafts: Drafts,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    Failures,
    AfterFiles {
        failed: u64,
    },
    AfterTests,
}

impl Format for Vitest {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if let Some(files) = row(text, CLOSING) {
            self.state = State::AfterFiles { failed: files.failed };
            self.finish(tally);
        } else if line.starts_with("No test files found, exiting with code ") {
            tally.add(Counts::ZERO, TestUnit::Tests);
        } else if line.starts_with('⎯') {
            self.read_rule(line);
        } else {
            self.state = self.advance(text, tally);
        }
    }

    fn is_attentive(&self) -> bool {
        self.state != State::Idle
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.drafts);
    }
}

impl Vitest {
    fn advance(&mut self, text: &str, tally: &mut Tally) -> State {
        match self.state {
            State::Idle => State::Idle,
            State::Failures => {
                self.read_failure(text);
                State::Failures
            }
            State::AfterFiles { failed } => row(text, "Tests ").map_or(State::Idle, |mut counts| {
                counts.failed = counts.failed.max(failed);
                tally.add(counts, TestUnit::Tests);
                State::AfterTests
            }),
            State::AfterTests if text.starts_with("Type Errors ") => State::AfterTests,
            State::AfterTests => {
                if let Some((errors, "error" | "errors")) = text.strip_prefix("Errors  ").and_then(counted) {
                    tally.add(Counts::new(0, errors, 0), TestUnit::Tests);
                }
                State::Idle
            }
        }
    }

    fn read_rule(&mut self, line: &str) {
        self.drafts.close();
        match banner(line, '⎯') {
            Some(title @ ("Unhandled Rejection" | "Unhandled Error" | "Uncaught Exception")) => {
                self.drafts.open(title);
                self.state = State::Failures;
            }
            Some(title) if title.starts_with("Failed ") => self.state = State::Failures,
            _ => {}
        }
    }

    fn read_failure(&mut self, text: &str) {
        if let Some(name) = text.strip_prefix("FAIL  ") {
            // A file that failed as a whole is named twice: `a.test.js [ a.test.js ]`.
            let name = name.split_once(" [ ").map_or(name, |(file, _)| file);
            let file = name.split(" > ").next().and_then(|file| file.split(' ').next_back());
            if let Some(draft) = self.drafts.open(name) {
                draft.suggest(file.and_then(|file| Place::new(file, None)));
            }
        } else if let Some(draft) = self.drafts.current() {
            if let Some(frame) = text.strip_prefix("❯ ") {
                draft.end_message();
                draft.locate(frame.split(' ').next_back().and_then(Place::parse));
            } else if !is_excerpt(text) {
                draft.say(text);
            }
        }
    }
}

fn row(text: &str, label: &str) -> Option<Counts> {
    let value = text.strip_prefix(label)?.strip_prefix(' ')?;
    if value == "no tests" {
        return Some(Counts::ZERO);
    }
    let (list, total) = value.strip_suffix(')')?.rsplit_once('(')?;
    number(total)?;
    let list = CountList::parse(list.trim_end(), " | ")?;
    Some(Counts {
        passed: list.sum(&["passed"]),
        failed: list.sum(&["failed"]),
        skipped: list.sum(&["skipped", "todo"]),
    })
}
