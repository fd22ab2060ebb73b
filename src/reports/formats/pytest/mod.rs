//! pytest: `=== 1 failed, 2 passed in 0.12s ===`, which `-q` prints without the rules.
//!
//! Errors are failures. Tests that are xfailed, xpassed or deselected are in no count.

mod failures;

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::Drafts;
use crate::reports::phrases::{CountList, banner, is_seconds};
use crate::reports::tally::{Counts, Mark, OpenRuns, Tally};

pub const CUES: &[&str] = &["==", "= ", "__", "0 ", "00", "0/", "no tests"];

const OUTCOMES: &[&str] = &["passed", "failed", "skipped", "xfailed", "xpassed", "deselected"];
/// Compilers and linters count these too.
const PROBLEMS: &[&str] = &["error", "errors", "warning", "warnings"];

#[derive(Default)]
pub struct Pytest {
    sessions: OpenRuns,
    /// Where a `-q` run, which has no opening banner, began to report failures.
    quiet_failures: Option<Mark>,
    section: Option<Section>,
    drafts: Drafts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Tracebacks,
    ShortSummary,
    Other,
}

impl Format for Pytest {
    fn read(&mut self, line: &str, _: &str, tally: &mut Tally) {
        let title = banner(line, '=');
        let is_pytest = self.section.is_some() || (title.is_some() && !self.sessions.is_empty());
        if let Some(counts) = summary(title.unwrap_or(line), is_pytest) {
            self.conclude(counts, title.is_some(), tally);
        } else if let Some(title) = title {
            self.enter(title, tally);
        } else if self.section == Some(Section::Tracebacks) {
            failures::read_traceback(line, &mut self.drafts);
        } else if self.section == Some(Section::ShortSummary) {
            failures::read_short_summary(line, &mut self.drafts);
        }
    }

    fn is_attentive(&self) -> bool {
        matches!(self.section, Some(Section::Tracebacks | Section::ShortSummary))
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.drafts);
    }
}

impl Pytest {
    fn enter(&mut self, title: &str, tally: &Tally) {
        self.drafts.close();
        match title {
            "test session starts" => self.sessions.begin(tally),
            "FAILURES" | "ERRORS" => {
                self.section = Some(Section::Tracebacks);
                if self.sessions.is_empty() {
                    self.quiet_failures = Some(tally.mark());
                }
            }
            "short test summary info" => self.section = Some(Section::ShortSummary),
            "warnings summary" | "PASSES" | "XFAILURES" | "XPASSES" => {
                self.section = Some(Section::Other);
            }
            _ => {}
        }
    }

    fn conclude(&mut self, counts: Counts, has_rules: bool, tally: &mut Tally) {
        let start = if has_rules {
            self.sessions.end()
        } else if counts.failed > 0 {
            self.quiet_failures.take()
        } else {
            None
        };
        // A summary printed by a test stands only until the run around it concludes.
        if self.sessions.is_empty() && self.quiet_failures.is_none() {
            self.section = None;
            tally.record(&mut self.drafts);
        }
        tally.conclude(start, counts, TestUnit::Tests);
    }
}

fn summary(text: &str, is_pytest: bool) -> Option<Counts> {
    if !text.ends_with(['s', ')']) {
        return None;
    }
    let (outcomes, duration) = text.rsplit_once(" in ")?;
    // From a minute up, the time follows again as `(0:01:05)`.
    let seconds = duration.split_once(" (").map_or(duration, |(seconds, _)| seconds);
    let in_hundredths = seconds.split_once('.').is_some_and(|(_, rest)| rest.len() == "00s".len());
    if !is_seconds(seconds) || !in_hundredths {
        return None;
    }
    if outcomes == "no tests ran" || only_collected(outcomes) {
        return Some(Counts::ZERO);
    }
    let list = CountList::parse(outcomes, ", ")?;
    (list.has(OUTCOMES) || (is_pytest && list.has(PROBLEMS))).then(|| Counts {
        passed: list.sum(&["passed"]),
        failed: list.sum(&["failed", "error", "errors", "subtests failed"]),
        skipped: list.sum(&["skipped"]),
    })
}

/// `--collect-only` ends with `6 tests collected` or `2/6 tests collected (4 deselected)`.
fn only_collected(outcomes: &str) -> bool {
    let mut words = outcomes.split(' ');
    let is_count = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'/');
    words.next().is_some_and(|word| word == "no" || is_count(word))
        && matches!(words.next(), Some("test" | "tests"))
        && matches!(words.next(), Some("collected" | "collected,"))
}
