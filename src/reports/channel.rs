//! What adapters say down their pipe, one line of JSON for each event, and what follows from it.
//!
//! Any number of runners may speak at once, so each event names its run. A line is at most 4 KiB, which a pipe keeps whole.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    Ledger,
    drafts::{Draft, clip},
    lines::Splitter,
    place::Place,
};
use crate::model::{
    json::MAX_INTEGER,
    test_results::{FailedTest, Test, TestCounts, TestOutcome, TestSource, TestUnit},
};

/// As a runner with no adapter: a Rust test program that has a `main` of its own.
pub const OWN_HARNESS: &str = "a harness of its own";
const MAX_ID_BYTES: usize = 1000;
/// Of runs, and of tests in them, that have begun and not ended.
const MAX_OPEN: usize = 20_000;
const MAX_FILES: usize = 50_000;
const MAX_NOT_STARTED: usize = 1000;

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Begin {
        run: String,
        runner: String,
        unit: Option<TestUnit>,
    },
    Start {
        run: String,
        id: String,
        file: Option<String>,
    },
    Result {
        run: String,
        #[serde(flatten)]
        test: Reported,
    },
    /// The runner has finished. `ok` is its own verdict, and `idle` says that it was not asked to test.
    End {
        run: String,
        ok: bool,
        idle: bool,
    },
    /// The runner took its tests from this file too.
    Reached {
        file: String,
    },
    /// Because of what is at this path, the runner passed over tests without calling them skipped.
    NotStarted {
        path: String,
    },
    /// A runner that has no adapter has started.
    Unadapted {
        runner: String,
    },
}

/// One test, in its runner's words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    pub id: String,
    pub outcome: TestOutcome,
    pub file: Option<String>,
    pub seconds: Option<f64>,
    #[serde(default)]
    pub flaky: bool,
    #[serde(default)]
    pub subtest: bool,
    pub message: Option<String>,
    /// Where it failed, as `file:line`.
    pub place: Option<String>,
}

/// All that the adapters of one check have said.
#[derive(Default)]
pub struct Heard {
    pub ledger: Ledger,
    /// A runner that called its run a failure.
    pub failed_runner: Option<String>,
    /// Why the results are not all that there should be.
    pub unfinished: Option<String>,
    pub reach: Reach,
}

/// Which test files the runners came to.
#[derive(Default)]
pub struct Reach {
    pub files: BTreeSet<String>,
    pub not_started: BTreeSet<String>,
    /// A runner with no adapter ran too, and may have come to others.
    pub unadapted: Option<String>,
}

#[derive(Default)]
pub struct Listener {
    splitter: Splitter,
    runs: Runs,
}

#[derive(Default)]
struct Runs {
    open: BTreeMap<String, Run>,
    /// The file of each test that is under way, by its run and id.
    started: BTreeMap<(String, String), Option<String>>,
    heard: Heard,
}

struct Run {
    runner: String,
    unit: TestUnit,
}

impl Reported {
    pub fn new(id: &str, outcome: TestOutcome) -> Self {
        let id = id[..id.floor_char_boundary(MAX_ID_BYTES)].to_owned();
        Self { id, outcome, file: None, seconds: None, flaky: false, subtest: false, message: None, place: None }
    }

    #[must_use]
    pub fn explained_by(self, failure: Draft) -> Self {
        let FailedTest { file, line, message, .. } = failure.into_test();
        Self { message, place: file.zip(line).map(|(file, line)| format!("{file}:{line}")), ..self }
    }

    /// As it is listed, and as it is named if it did not go well.
    pub(super) fn into_bounded(self) -> (Test, Option<FailedTest>) {
        let went_wrong = matches!(self.outcome, TestOutcome::Failed | TestOutcome::Unfinished);
        let failure = went_wrong.then(|| {
            let mut draft = Draft::new(&self.id);
            let message = console::strip_ansi_codes(self.message.as_deref().unwrap_or_default());
            message.lines().take_while(|line| !line.trim_start().starts_with("at ")).for_each(|line| draft.say(line));
            draft.suggest(self.file.as_deref().and_then(|file| Place::new(file, None)));
            draft.suggest(self.place.as_deref().and_then(Place::parse));
            draft.into_test()
        });
        let test = Test {
            id: self.id,
            outcome: self.outcome,
            file: self.file,
            duration_ms: self.seconds.map(|seconds| ((seconds * 1000.0).round() as u64).min(MAX_INTEGER)),
            message: failure.as_ref().and_then(|failure| failure.message.clone()),
            flaky: self.flaky && self.outcome == TestOutcome::Passed,
            subtest: self.subtest,
        };
        (test, failure)
    }
}

impl Listener {
    /// Reads the next bytes, which may be cut anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| {
            if serde_json::from_slice(line).ok().and_then(|event| self.runs.hear(event)).is_none() {
                // It may have been a failure.
                self.runs.heard.unfinished.get_or_insert_with(|| "some of its results could not be read".to_owned());
            }
        });
    }

    pub fn list_bytes(&self) -> u64 {
        self.runs.heard.ledger.list.size()
    }

    pub fn finish(mut self) -> Heard {
        self.feed(b"\n");
        let Runs { open, started, mut heard } = self.runs;
        for ((_, id), file) in started {
            heard.unfinished.get_or_insert_with(|| format!("the test {} has no result", clip(&id)));
            let test = Reported { file, ..Reported::new(&id, TestOutcome::Unfinished) };
            heard.ledger.add(test, TestUnit::Tests, TestSource::Runner);
        }
        for Run { runner, unit } in open.into_values() {
            heard.unfinished.get_or_insert_with(|| format!("{runner} did not run to its end"));
            heard.ledger.add_counts(TestCounts::none(unit, TestSource::Runner));
        }
        heard
    }
}

impl Runs {
    /// None if the event is out of place, or past a limit.
    fn hear(&mut self, event: Event) -> Option<()> {
        let has_room = self.open.len() + self.started.len() < MAX_OPEN;
        match event {
            Event::Begin { run, runner, unit } => {
                let begun = Run { runner: format!("{runner:.40}"), unit: unit.unwrap_or(TestUnit::Tests) };
                // Beginning again would forget that the first never ended.
                (has_room && self.open.insert(run, begun).is_none()).then_some(())?;
            }
            Event::Start { run, id, file } => {
                has_room.then_some(())?;
                self.started.insert((run, id), file);
            }
            Event::Result { run, test } => {
                let unit = self.open.get(&run)?.unit;
                let key = (run, test.id.clone());
                // A test that is tried again may start several times, and has one result.
                self.started.remove(&key);
                test.file.iter().for_each(|file| self.reach(file));
                self.heard.ledger.add(test, unit, TestSource::Runner);
            }
            Event::End { run, ok, idle } => {
                let Run { runner, unit } = self.open.remove(&run)?;
                if !idle {
                    self.heard.ledger.add_counts(TestCounts::none(unit, TestSource::Runner));
                }
                if !ok {
                    self.heard.failed_runner.get_or_insert(runner);
                }
            }
            Event::Reached { file } => self.reach(&file),
            Event::NotStarted { path } => {
                (self.heard.reach.not_started.len() < MAX_NOT_STARTED).then_some(())?;
                self.heard.reach.not_started.insert(clip(&path).to_owned());
            }
            Event::Unadapted { runner } => self.heard.reach.unadapted = Some(format!("{runner:.40}")),
        }
        Some(())
    }

    fn reach(&mut self, file: &str) {
        let files = &mut self.heard.reach.files;
        if files.len() < MAX_FILES && !files.contains(file) {
            files.insert(clip(file).to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEGIN: &str = r#"{"event":"begin","run":"a","runner":"pytest"}"#;
    const START: &str = r#"{"event":"start","run":"a","id":"one"}"#;
    const PASS: &str = r#"{"event":"result","run":"a","id":"one","outcome":"passed"}"#;
    const END: &str = r#"{"event":"end","run":"a","ok":true,"idle":false}"#;

    fn hear(lines: &[&str]) -> Heard {
        let mut listener = Listener::default();
        lines.join("\n").as_bytes().chunks(7).for_each(|chunk| listener.feed(chunk));
        listener.finish()
    }

    #[test]
    fn only_a_run_that_began_gave_every_result_and_ended_is_whole() {
        let whole = hear(&[BEGIN, START, START, PASS, END]);
        assert_eq!((whole.unfinished, whole.ledger.counts.map(|counts| counts.passed)), (None, Some(1)));
        for (lines, why) in [
            (&[BEGIN, START, END][..], "the test one has no result"),
            (&[BEGIN, START, PASS], "pytest did not run to its end"),
            (&[BEGIN, PASS, BEGIN, END], "could not be read"),
            (&[BEGIN, PASS, END, PASS], "could not be read"),
            (&[BEGIN, &PASS[..20], END], "could not be read"),
        ] {
            assert!(hear(lines).unfinished.is_some_and(|found| found.contains(why)), "{lines:?}");
        }
    }

    #[test]
    fn a_long_list_is_kept_in_parts_that_each_hold_whole_tests() {
        let lines: Vec<&str> = [BEGIN].into_iter().chain(std::iter::repeat_n(PASS, 20_000)).chain([END]).collect();
        let list = hear(&lines).ledger.list;
        let described = list.describe().unwrap();
        let parts: Vec<_> = list.into_parts().collect();
        assert!(
            parts.len() > 1 && parts.iter().map(|part| &part.sha256).eq(described.kept.iter().map(|it| &it.sha256))
        );
        assert_eq!(parts.iter().flat_map(|part| Test::all_in(&part.bytes)).count(), 20_000);
    }
}
