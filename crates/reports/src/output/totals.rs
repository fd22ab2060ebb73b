//! Runners that print their totals and no list of tests: uvu, Jasmine, lab, and node-tap before version 16.

use super::tally::Counts;
use crate::phrases::{counted, number};

pub const AFTER_A_COUNT: &[&[u8]] = &[b" spe", b" tes", b" of ", b" pas", b" pen", b" fai"];
pub const UVU_CUES: &[&str] = &["Total:", "Passed:", "Skipped:"];

/// `Total: 3`, `Passed: 2` and `Skipped: 1`, a line each. The total leaves skipped tests out.
#[derive(Default)]
pub struct Uvu {
    total: Option<u64>,
    passed: Option<u64>,
}

impl Uvu {
    pub fn summary(&mut self, text: &str) -> Option<Counts> {
        let (label, count) = text.split_once(':')?;
        let count = number(count.trim_ascii_start())?;
        match label {
            "Total" => *self = Self { total: Some(count), passed: None },
            "Passed" => self.passed = Some(count),
            "Skipped" => {
                let (total, passed) = self.total.take().zip(self.passed.take())?;
                return Some(Counts::new(passed, total.checked_sub(passed)?, count));
            }
            _ => {}
        }
        None
    }
}

/// `5 specs, 1 failure, 2 pending specs`. An error outside a spec counts among the failures, and not among the specs.
pub fn of_jasmine(text: &str) -> Option<Counts> {
    let mut parts = text.split(", ").map(counted);
    let mut next = |noun: &str| parts.next()?.filter(|(_, label)| label.trim_end_matches('s') == noun).map(|it| it.0);
    let (specs, failed, pending) = (next("spec")?, next("failure")?, next("pending spec").unwrap_or(0));
    Some(Counts::new(specs.saturating_sub(failed).saturating_sub(pending), failed, pending))
}

/// `5 tests complete` or `1 of 5 tests failed`, perhaps with `(2 skipped)`, which the total leaves out.
pub fn of_lab(text: &str) -> Option<Counts> {
    let (totals, skipped) = match text.strip_suffix(" skipped)").and_then(|it| it.split_once(" (")) {
        Some((totals, skipped)) => (totals, number(skipped)?),
        None => (text, 0),
    };
    match counted(totals)? {
        (passed, "tests complete") => Some(Counts::new(passed, 0, skipped)),
        (failed, rest) => {
            let (total, _) = counted(rest.strip_prefix("of ")?).filter(|(_, label)| *label == "tests failed")?;
            Some(Counts::new(total.checked_sub(failed)?, failed, skipped))
        }
    }
}

/// One line of `5 passing (9ms)`, `2 pending` and `1 failing`.
pub fn of_old_tap(text: &str) -> Option<Counts> {
    match counted(text)? {
        (passed, label) if label.starts_with("passing (") => Some(Counts::new(passed, 0, 0)),
        (skipped, "pending") => Some(Counts::new(0, 0, skipped)),
        (failed, "failing") => Some(Counts::new(0, failed, 0)),
        _ => None,
    }
}
