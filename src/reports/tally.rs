//! Adds up the summaries and failures of one stream, counting each run once.

use super::Findings;
use super::drafts::{Drafts, MAX_FAILURES};
use crate::model::test_results::{FailedTest, TestCounts, TestUnit};

/// The largest integer that canonical JSON holds exactly.
pub const MAX_COUNT: u64 = (1 << 53) - 1;

/// The numbers in one summary.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Counts {
    pub const ZERO: Self = Self::new(0, 0, 0);

    pub const fn new(passed: u64, failed: u64, skipped: u64) -> Self {
        Self { passed, failed, skipped }
    }

    pub fn plus(self, other: Self) -> Self {
        let sum = |left: u64, right| left.saturating_add(right).min(MAX_COUNT);
        Self {
            passed: sum(self.passed, other.passed),
            failed: sum(self.failed, other.failed),
            skipped: sum(self.skipped, other.skipped),
        }
    }

    pub fn total(self) -> u64 {
        self.passed.saturating_add(self.failed).saturating_add(self.skipped)
    }
}

/// The tally at the moment a run began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    sum: Option<(Counts, TestUnit)>,
    failures: usize,
}

#[derive(Default)]
pub struct Tally {
    sum: Option<(Counts, TestUnit)>,
    failures: Vec<FailedTest>,
}

impl Tally {
    pub fn add(&mut self, counts: Counts, unit: TestUnit) {
        let (sum, known) = self.sum.unwrap_or((Counts::ZERO, unit));
        // A run of nothing has no say in the unit.
        let unit = if counts == Counts::ZERO || known == unit {
            known
        } else if sum == Counts::ZERO {
            unit
        } else {
            TestUnit::Mixed
        };
        self.sum = Some((sum.plus(counts), unit));
    }

    pub fn mark(&self) -> Mark {
        Mark { sum: self.sum, failures: self.failures.len() }
    }

    /// Adds the summary of a run in place of whatever was counted since its `start`: that was
    /// the same run in another format, or something that its tests printed.
    ///
    /// Failures named inside a run that failed are kept, as they usually explain it.
    pub fn conclude(&mut self, start: Option<Mark>, counts: Counts, unit: TestUnit) {
        if let Some(start) = start {
            self.sum = start.sum;
            if counts.failed == 0 {
                self.failures.truncate(start.failures);
            }
        }
        self.add(counts, unit);
    }

    /// Takes the failures out of `drafts`.
    pub fn record(&mut self, drafts: &mut Drafts) {
        drafts.drain().for_each(|failure| self.keep(failure));
    }

    pub fn merge(&mut self, other: Self) {
        if let Some((counts, unit)) = other.sum {
            self.add(counts, unit);
        }
        for failure in other.failures {
            self.keep(failure);
        }
    }

    pub fn into_findings(self) -> Findings {
        Findings {
            counts: self.sum.map(|(sum, unit)| TestCounts {
                passed: sum.passed,
                failed: sum.failed,
                skipped: sum.skipped,
                unit,
            }),
            failures: self.failures,
        }
    }

    pub fn keep(&mut self, failure: FailedTest) {
        if self.failures.len() < MAX_FAILURES && !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }
}

/// Where the runs of one tool began that have not ended yet, innermost last.
#[derive(Default)]
pub struct OpenRuns(Vec<Mark>);

impl OpenRuns {
    const MAX_DEPTH: usize = 8;

    pub fn begin(&mut self, tally: &Tally) {
        if self.0.len() == Self::MAX_DEPTH {
            self.0.remove(0);
        }
        self.0.push(tally.mark());
    }

    pub fn end(&mut self) -> Option<Mark> {
        self.0.pop()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
