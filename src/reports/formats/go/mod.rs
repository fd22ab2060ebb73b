//! `go test`, which ends each package with a line such as `ok  <tab>example.com/a<tab>0.01s`.
//!
//! With `-v`, top-level tests are counted; without it, packages. A package with no test files,
//! or no tests to run, counts as nothing.

mod failures;

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::phrases::is_seconds;
use crate::reports::tally::{Counts, Mark, Tally};
use failures::Failures;

pub const CUES: &[&str] = &["=== RUN", "--- ", "ok ", "FAIL", "PASS", "? ", "testing:", "panic:", "\t"];

/// The package being read.
#[derive(Default)]
pub struct Go {
    /// Where its first `=== RUN` line came, which only `-v` prints.
    verbose_start: Option<Mark>,
    tests: Counts,
    ran_nothing: bool,
    /// Its test binary printed `PASS` or `FAIL`.
    has_verdict: bool,
    failures: Failures,
}

impl Format for Go {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if let Some((status, package, detail)) = package_line(line) {
            self.conclude(status, package, detail, tally);
        } else if let Some((event, name)) = event_line(line) {
            if self.has_verdict {
                std::mem::take(self).finish(tally);
            }
            if event == "RUN" {
                self.verbose_start.get_or_insert(tally.mark());
            }
            self.failures.attribute_to(name);
        } else if let Some((outcome, name)) = self.result_line(text) {
            if line.len() == text.len() {
                self.tests = self.tests.plus(outcome);
            }
            self.failures.read_result(name, outcome.failed > 0);
        } else if is_untested_coverage(line) {
            tally.add(Counts::ZERO, TestUnit::Packages);
        } else if line == "testing: warning: no tests to run" {
            self.ran_nothing = true;
        } else if matches!(line, "PASS" | "FAIL") {
            self.has_verdict = self.verbose_start.is_some() || self.ran_nothing;
        } else if self.is_attentive() {
            self.failures.read(line, text);
        }
    }

    fn is_attentive(&self) -> bool {
        self.verbose_start.is_some() || self.failures.is_attentive()
    }

    /// A test binary that is run directly prints no package line.
    fn finish(&mut self, tally: &mut Tally) {
        if self.has_verdict {
            tally.add(self.tests, TestUnit::Tests);
        }
        if self.verbose_start.is_some() {
            tally.record(&mut self.failures.drafts);
        }
    }
}

impl Go {
    fn conclude(&mut self, status: &str, package: &str, detail: &str, tally: &mut Tally) {
        let mut run = std::mem::take(self);
        let failed = status == "FAIL";
        if failed {
            run.failures.name_package(package, detail);
            tally.record(&mut run.failures.drafts);
        }
        if run.verbose_start.is_some() {
            // A timeout or a crash fails the package without a result for any test.
            run.tests.failed = run.tests.failed.max(u64::from(failed));
            tally.conclude(run.verbose_start, run.tests, TestUnit::Tests);
        } else if failed {
            tally.add(Counts::new(0, 1, 0), TestUnit::Packages);
        } else {
            let ran = !run.ran_nothing && !detail.contains("[no test");
            tally.add(Counts::new(u64::from(ran), 0, 0), TestUnit::Packages);
        }
    }

    /// `--- FAIL: TestName (0.00s)`, perhaps after output that did not end its line.
    fn result_line<'a>(&self, text: &'a str) -> Option<(Counts, &'a str)> {
        let (before, result) = text.strip_suffix(')')?.split_once("--- ")?;
        let (word, rest) = result.split_once(": ")?;
        let (name, duration) = rest.rsplit_once(" (")?;
        let outcome = match word {
            "PASS" => Counts::new(1, 0, 0),
            "FAIL" => Counts::new(0, 1, 0),
            "SKIP" => Counts::new(0, 0, 1),
            _ => return None,
        };
        let is_result = before.is_empty() || self.failures.is_running(name);
        (is_result && is_seconds(duration)).then_some((outcome, name))
    }
}

fn event_line(line: &str) -> Option<(&str, &str)> {
    let (event, name) = line.strip_prefix("=== ")?.split_once(' ')?;
    let name = name.trim_start();
    (matches!(event, "RUN" | "CONT" | "NAME") && !name.contains(' ')).then_some((event, name))
}

/// With `-cover`, this takes the place of `[no test files]`.
fn is_untested_coverage(line: &str) -> bool {
    line.starts_with('\t') && line.ends_with("\t\tcoverage: 0.0% of statements")
}

fn package_line(line: &str) -> Option<(&str, &str, &str)> {
    let (status, rest) = line.split_at_checked(4)?;
    let (package, detail) = rest.strip_prefix('\t')?.split_once(['\t', ' '])?;
    let first_word = detail.split(['\t', ' ']).next()?;
    let is_package_line = match status {
        "ok  " => is_seconds(first_word) || first_word == "(cached)",
        "FAIL" => is_seconds(first_word) || matches!(detail, "[build failed]" | "[setup failed]"),
        "?   " => detail == "[no test files]",
        _ => false,
    };
    is_package_line.then_some((status, package, detail))
}
