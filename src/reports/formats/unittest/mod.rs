//! Python's `unittest`: `Ran 3 tests in 0.01s`, then `OK` or `FAILED (failures=1)`.
//!
//! It prints no count of passes, so they are what is left of the tests that ran. An expected
//! failure is in no count; an unexpected success is a failure.

mod problems;

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::phrases::{counted, is_seconds, number};
use crate::reports::tally::{Counts, Tally};
use problems::Problems;

pub const CUES: &[&str] = &["Ran", "==", "test", "..", ".s", "s.", "ss", "x.", ".x"];

#[derive(Default)]
pub struct Unittest {
    /// The number in a `Ran` line just read.
    ran: Option<u64>,
    /// The latest line of dots.
    progress: Counts,
    /// Lines that end in `... ok`.
    verbose_passes: u64,
    problems: Problems,
}

impl Format for Unittest {
    fn read(&mut self, line: &str, _: &str, tally: &mut Tally) {
        if let Some(ran) = self.ran.take()
            && let Some(verdict) = Verdict::parse(line)
        {
            tally.add(self.counts(ran, &verdict), TestUnit::Tests);
            self.finish(tally);
            *self = Self::default();
        } else if let Some(ran) = ran(line) {
            self.ran = Some(ran);
            self.problems.drafts.close();
        } else if self.problems.is_attentive() || line.starts_with('=') {
            self.problems.read(line);
        } else if line.ends_with(") ... ok") && !line.starts_with("test ") {
            self.verbose_passes += 1;
        } else if line.bytes().all(|mark| b".sxuEF".contains(&mark)) {
            let marks = |mark| line.matches(mark).count() as u64;
            self.progress = Counts::new(marks('.'), 0, marks('s'));
        }
    }

    fn is_attentive(&self) -> bool {
        self.ran.is_some() || self.problems.is_attentive()
    }

    fn finish(&mut self, tally: &mut Tally) {
        tally.record(&mut self.problems.drafts);
    }
}

impl Unittest {
    fn counts(&self, ran: u64, verdict: &Verdict) -> Counts {
        let distinct = verdict.failed.saturating_sub(self.problems.repeats);
        let failed = distinct.max(verdict.failed.min(1));
        let ran_and_not_failed = ran.saturating_sub(failed.saturating_sub(self.problems.fixtures));
        let left = ran_and_not_failed.saturating_sub(verdict.skipped).saturating_sub(verdict.expected_failures);
        // A skipped subtest, a skip in `setUpClass`, and any skip in Python 3.12.1 are not among
        // the tests that ran. Subtracting them loses passes, which the progress marks restore.
        let marked = if self.progress.skipped == verdict.skipped { self.progress.passed } else { 0 };
        let seen = marked.max(self.verbose_passes);
        let passed = seen.clamp(left, left.saturating_add(verdict.skipped).min(ran_and_not_failed));
        Counts::new(passed, failed, verdict.skipped)
    }
}

fn ran(line: &str) -> Option<u64> {
    let (count, rest) = counted(line.strip_prefix("Ran ")?)?;
    let (noun, duration) = rest.split_once(" in ")?;
    (matches!(noun, "test" | "tests") && is_seconds(duration)).then_some(count)
}

#[derive(Default)]
struct Verdict {
    failed: u64,
    skipped: u64,
    expected_failures: u64,
}

impl Verdict {
    fn parse(line: &str) -> Option<Self> {
        let (word, details) = match line.split_once(" (") {
            Some((word, details)) => (word, details.strip_suffix(')')?),
            None => (line, ""),
        };
        if !matches!(word, "OK" | "FAILED" | "NO TESTS RAN") {
            return None;
        }
        let mut verdict = Self::default();
        for detail in details.split_terminator(", ") {
            let (label, count) = detail.split_once('=')?;
            let field = match label {
                "failures" | "errors" | "unexpected successes" => &mut verdict.failed,
                "skipped" => &mut verdict.skipped,
                "expected failures" => &mut verdict.expected_failures,
                _ => continue,
            };
            *field = field.saturating_add(number(count)?);
        }
        verdict.failed = verdict.failed.max(u64::from(word == "FAILED"));
        Some(verdict)
    }
}
