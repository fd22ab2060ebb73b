//! Mocha: `3 passing (12ms)`, then perhaps `1 pending` and `2 failing`, then each failure.

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::Drafts;
use crate::reports::phrases::{counted, leading_number};
use crate::reports::tally::{Counts, Tally};

pub const CUES: &[&str] = &["0 ", "00"];

#[derive(Default)]
pub struct Mocha {
    state: State,
    /// The number that heads the latest failure.
    listed: u64,
    failing: u64,
    drafts: Drafts,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    Summary,
    /// A title takes a line for each suite, and ends with a colon.
    Title,
    Error,
}

impl Format for Mocha {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if let Some(passed) = passing(line) {
            self.finish(tally);
            tally.add(Counts::new(passed, 0, 0), TestUnit::Tests);
            self.state = State::Summary;
            return;
        }
        match (self.state, counted(text)) {
            (State::Summary, Some((count, "pending"))) => {
                tally.add(Counts::new(0, 0, count), TestUnit::Tests);
            }
            (State::Summary, Some((count, "failing"))) => {
                tally.add(Counts::new(0, count, 0), TestUnit::Tests);
                self.state = State::Error;
                self.listed = 0;
                self.failing = count;
            }
            (State::Idle | State::Summary, _) => self.state = State::Idle,
            (State::Title | State::Error, _) => self.read_failure(text),
        }
    }

    fn is_attentive(&self) -> bool {
        self.state != State::Idle
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.drafts);
    }
}

impl Mocha {
    fn read_failure(&mut self, text: &str) {
        let after_title = if text.ends_with(':') { State::Error } else { State::Title };
        if let Some((number, rest)) = leading_number(text)
            && let Some(title) = rest.strip_prefix(") ")
            && number == self.listed + 1
            && number <= self.failing
        {
            self.listed = number;
            self.drafts.open(title.trim_end_matches(':'));
            self.state = after_title;
        } else if let Some(draft) = self.drafts.current() {
            if self.state == State::Title {
                draft.rename(&format!("{} {}", draft.name(), text.trim_end_matches(':')));
                self.state = after_title;
            } else {
                draft.read_js_error(text);
            }
        }
    }
}

fn passing(line: &str) -> Option<u64> {
    let (count, rest) = counted(line.strip_prefix("  ")?)?;
    let (_, unit) = leading_number(rest.strip_prefix("passing (")?)?;
    matches!(unit, "ms)" | "s)" | "m)" | "h)").then_some(count)
}
