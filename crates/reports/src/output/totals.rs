//! Runners that print their totals and no list of tests.

use countersign_format::test_results::TestUnit;

use super::tally::Counts;
use crate::phrases::{counted, number};

pub const AFTER_A_COUNT: &[&[u8]] = &[b" spe", b" tes", b" of ", b" pas", b" pen", b" fai"];
pub const CUES: &[&str] = &[
    "Total:",
    "Passed:",
    "Skipped:",
    "✓ OK",
    "✗ ",
    "- Pending",
    "OK: ",
    "FAILURES: ",
    ">> ",
    "Warning: ",
    "Completed in ",
    "passing: ",
    "failing: ",
];

/// A runner whose totals can be read a line at a time.
pub struct OneLiner {
    pub runner: &'static str,
    pub read: fn(&str) -> Option<Counts>,
    pub unit: TestUnit,
}

pub const ONE_LINERS: [OneLiner; 7] = [
    OneLiner { runner: "jasmine", read: of_jasmine, unit: TestUnit::Tests },
    OneLiner { runner: "lab", read: of_lab, unit: TestUnit::Tests },
    OneLiner { runner: "nodeunit", read: of_nodeunit, unit: TestUnit::Assertions },
    OneLiner { runner: "tap", read: of_old_tap, unit: TestUnit::Assertions },
    OneLiner { runner: "tape", read: of_tap_spec, unit: TestUnit::Assertions },
    OneLiner { runner: "test-runner", read: of_test_runner, unit: TestUnit::Tests },
    OneLiner { runner: "vows", read: of_vows, unit: TestUnit::Tests },
];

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
fn of_jasmine(text: &str) -> Option<Counts> {
    let mut parts = text.split(", ").map(counted);
    let mut next = |noun: &str| parts.next()?.filter(|(_, label)| label.trim_end_matches('s') == noun).map(|it| it.0);
    let (specs, failed, pending) = (next("spec")?, next("failure")?, next("pending spec").unwrap_or(0));
    Some(Counts::new(specs.saturating_sub(failed).saturating_sub(pending), failed, pending))
}

/// `5 tests complete` or `1 of 5 tests failed`, perhaps with `(2 skipped)`, which the total leaves out.
fn of_lab(text: &str) -> Option<Counts> {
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

/// Before version 16: one line of `5 passing (9ms)`, `2 pending` and `1 failing`.
fn of_old_tap(text: &str) -> Option<Counts> {
    match counted(text)? {
        (passed, label) if label.starts_with("passing (") => Some(Counts::new(passed, 0, 0)),
        (skipped, "pending") => Some(Counts::new(0, 0, skipped)),
        (failed, "failing") => Some(Counts::new(0, failed, 0)),
        _ => None,
    }
}

/// `OK: 3 assertions (5ms)` or `FAILURES: 1/3 assertions failed (7ms)`. Under Grunt they start with `>>` or `Warning:`.
fn of_nodeunit(text: &str) -> Option<Counts> {
    let (failed, rest) = match text.split_once(' ')? {
        ("OK:" | ">>", rest) => ("0", rest),
        ("FAILURES:" | "Warning:", rest) => rest.split_once('/')?,
        _ => return None,
    };
    let (failed, (total, _)) = (number(failed)?, counted(rest).filter(|(_, label)| label.starts_with("assertions "))?);
    Some(Counts::new(total.checked_sub(failed)?, failed, 0))
}

/// One line of `passing: 3` and `failing: 1`, which tap-spec prints in place of tape's TAP.
fn of_tap_spec(text: &str) -> Option<Counts> {
    let (label, count) = text.split_once(':')?;
    match (label, number(count.trim_ascii_start())?) {
        ("passing", passed) => Some(Counts::new(passed, 0, 0)),
        ("failing", failed) => Some(Counts::new(0, failed, 0)),
        _ => None,
    }
}

/// `Completed in 9ms. Pass: 3, fail: 1, skip: 0.`
fn of_test_runner(text: &str) -> Option<Counts> {
    let (_, rest) = text.strip_prefix("Completed in ")?.split_once(". Pass: ")?;
    let (passed, rest) = rest.split_once(", fail: ")?;
    let (failed, skipped) = rest.strip_suffix('.')?.split_once(", skip: ")?;
    Some(Counts::new(number(passed)?, number(failed)?, number(skipped)?))
}

/// `✗ Errored » 2 honored ∙ 1 broken ∙ 1 errored ∙ 1 pending (0.015s)`. A vow that is dropped never ended.
fn of_vows(text: &str) -> Option<Counts> {
    let (status, parts) = text.split_once(" » ")?;
    if !["✓ OK", "✗ Broken", "✗ Errored", "- Pending"].contains(&status) {
        return None;
    }
    let (mut passed, mut failed, mut skipped) = (0, 0_u64, 0);
    for part in parts.split(" (").next()?.split(" ∙ ") {
        match counted(part)? {
            (count, "honored") => passed = count,
            (count, "pending") => skipped = count,
            (count, "broken" | "errored" | "dropped") => failed = failed.saturating_add(count),
            _ => return None,
        }
    }
    Some(Counts::new(passed, failed, skipped))
}
