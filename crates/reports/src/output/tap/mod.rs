//! The Test Anything Protocol, as tape, bats and many reporters print it.
//!
//! Top-level test points are counted, as assertions; `SKIP` and `TODO` are skips. Points count
//! only beside a version line or a plan. Bailing out, or stopping short of the plan, is a failure.

mod diagnostics;
pub mod point;
mod run;

use countersign_format::test_results::{TestOutcome, TestUnit};
use diagnostics::Diagnostics;
use point::Point;
use run::Run;

use super::tally::{Counts, Tally};
use crate::phrases::leading_number;

pub const CUES: &[&str] = &["TAP version", "1..", "ok", "not ok", "Bail out!"];

#[derive(Default)]
pub struct Tap {
    run: Run,
    diagnostics: Diagnostics,
}

impl Tap {
    /// `text` is `line` without its indentation.
    pub fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if self.diagnostics.read(line, text, tally) {
            return;
        }
        if let Some(point) = Point::parse(text) {
            self.read_point(&point, line.len() - text.len(), tally);
        } else if matches!(line, "TAP version 13" | "TAP version 14") {
            self.finish(tally);
            self.run.has_version = true;
        } else if let Some(plan) = plan(line) {
            self.read_plan(plan, tally);
        } else if let Some(reason) = line.strip_prefix("Bail out!")
            && (self.run.is_announced() || self.run.is_numbered() || self.run.overrun.is_some())
        {
            self.conclude(Some(("Bail out!", reason)), tally);
        }
    }

    pub fn is_attentive(&self) -> bool {
        self.diagnostics.is_attentive()
    }

    pub fn finish(&mut self, tally: &mut Tally) {
        let seen = self.run.counts().total();
        let all = self.run.numbered.plus(self.run.unnumbered);
        match self.run.plan {
            // Numbers are optional, point by point.
            Some(plan) if plan == all.total() => {
                self.run.numbered = all;
                self.conclude(None, tally);
            }
            Some(plan) if self.run.has_version || self.run.is_numbered() => {
                let message = format!("planned {plan} test points but printed {seen}");
                self.conclude(Some(("TAP plan", &message)), tally);
            }
            None if self.run.has_version && seen > 0 => {
                self.conclude(Some(("TAP plan", "the output ended without a plan")), tally);
            }
            _ => {}
        }
        self.run = Run::default();
        self.diagnostics.settle(tally);
    }

    fn read_point(&mut self, point: &Point, indent: usize, tally: &mut Tally) {
        let number = point.number.filter(|_| indent == 0);
        if number == Some(1) && self.run.is_numbered() && !self.run.has_version {
            self.finish(tally);
        }
        if point.outcome == TestOutcome::Failed {
            self.diagnostics.open(point.name, indent);
        }
        if number.is_some() && number == self.run.overrun {
            self.run.overrun = number.map(|number| number.saturating_add(1));
            tally.list(point.name, point.outcome);
            tally.add(Counts::of(point.outcome), TestUnit::Assertions);
            self.diagnostics.confirm(tally);
            return;
        }
        // With nothing else to show that this is TAP, the numbers must count up from one.
        let is_next = number.is_none_or(|number| number == self.run.numbered.total() + 1);
        if indent > 0 || !(is_next || self.run.is_announced()) {
            return;
        }
        if number.is_some() {
            self.run.overrun = None;
        }
        if number.is_some() || self.run.is_announced() && !self.run.is_numbered() {
            tally.list(point.name, point.outcome);
        }
        let counts = match point.number {
            Some(_) => &mut self.run.numbered,
            None => &mut self.run.unnumbered,
        };
        *counts = counts.plus(Counts::of(point.outcome));
        if self.run.plan == Some(counts.total()) {
            self.conclude(None, tally);
        }
    }

    fn read_plan(&mut self, plan: u64, tally: &mut Tally) {
        // A plan that the points so far do not bear out opens a new run.
        let stray_points = !self.run.has_version && !self.run.is_numbered() && self.run.unnumbered.total() != plan;
        if self.run.plan.is_some() || stray_points {
            self.finish(tally);
        }
        self.run.plan = Some(plan);
        self.run.overrun = None;
        if self.run.counts().total() >= plan {
            self.conclude(None, tally);
        }
    }

    fn conclude(&mut self, fault: Option<(&str, &str)>, tally: &mut Tally) {
        let mut counts = std::mem::take(&mut self.run).counts();
        self.run.overrun = Some(counts.total() + 1).filter(|&next| next > 1);
        if let Some((name, message)) = fault {
            counts = counts.plus(Counts::new(0, 1, 0));
            self.diagnostics.add(name, message);
        }
        tally.add(counts, TestUnit::Assertions);
        self.diagnostics.confirm(tally);
    }
}

fn plan(line: &str) -> Option<u64> {
    let (count, rest) = leading_number(line.strip_prefix("1..")?)?;
    (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(count)
}
