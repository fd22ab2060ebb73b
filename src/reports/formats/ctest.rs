//! `ctest`: `50% tests passed, 2 tests failed out of 4`. It counts executables, whatever each one
//! prints about the tests inside it.
//!
//! Its own total takes a skipped test for a pass and leaves out a disabled one; both are skips.

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::Drafts;
use crate::reports::phrases::{counted, leading_number, number};
use crate::reports::tally::{Counts, Mark, Tally};

pub const CUES: &[&str] = &["Test project", "No tests were", "The following", "00", "0/", "0%"];

#[derive(Default)]
pub struct Ctest {
    start: Option<Mark>,
    skipped: u64,
    disabled: u64,
    in_failed_list: bool,
    drafts: Drafts,
}

impl Format for Ctest {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if self.in_failed_list && self.read_failed(text).is_some() {
            return;
        }
        self.in_failed_list = line == "The following tests FAILED:";
        self.finish(tally);
        if line.starts_with("Test project ") {
            *self = Self { start: Some(tally.mark()), ..Self::default() };
        } else if line == "No tests were found!!!" {
            tally.add(Counts::ZERO, TestUnit::Executables);
        } else if let Some((failed, total)) = summary(line) {
            let run = std::mem::take(self);
            let passed = total.saturating_sub(failed).saturating_sub(run.skipped);
            let counts = Counts::new(passed, failed, run.skipped + run.disabled);
            tally.conclude(run.start, counts, TestUnit::Executables);
        } else if let Some(status) = progress(text) {
            self.skipped += u64::from(status.starts_with("Skipped"));
            self.disabled += u64::from(status.starts_with("Not Run (Disabled)"));
        }
    }

    fn is_attentive(&self) -> bool {
        self.in_failed_list
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.drafts);
    }
}

impl Ctest {
    /// `2 - name (Timeout)`, and then any labels.
    fn read_failed(&mut self, text: &str) -> Option<()> {
        let (name, rest) = counted(text)?.1.strip_prefix("- ")?.rsplit_once(" (")?;
        let (reason, _) = rest.split_once(')')?;
        if let Some(draft) = self.drafts.open(name) {
            draft.say(reason);
        }
        Some(())
    }
}

/// The failures and the total. Recent versions leave out `0 tests failed`.
fn summary(line: &str) -> Option<(u64, u64)> {
    let rest = leading_number(line)?.1.strip_prefix("% tests passed")?;
    let (failures, total) = rest.split_once(" out of ")?;
    let failed = match failures.strip_prefix(", ").and_then(counted) {
        Some((failed, "tests failed" | "test failed")) => failed,
        None if failures.is_empty() && line.starts_with("100%") => 0,
        _ => return None,
    };
    Some((failed, number(total)?))
}

/// What follows the stars in `3/5 Test #3: name ....***Skipped   0.00 sec`.
fn progress(text: &str) -> Option<&str> {
    let (_, rest) = counted(leading_number(text)?.1.strip_prefix('/')?)?;
    Some(rest.strip_prefix("Test ")?.rsplit_once("***")?.1)
}
