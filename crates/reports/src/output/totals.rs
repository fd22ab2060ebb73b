//! Runners that print their totals and no list of tests: uvu and Jasmine.

use super::tally::Counts;
use crate::phrases::{counted, number};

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
