//! AVA: a `─` rule (which AVA 2 lacks), then lines such as `3 tests passed` and `1 test skipped`.
//!
//! Failed hooks, uncaught exceptions, unhandled rejections and tests left pending are failures;
//! todo tests are skips; known failures are in no count. When a test fails AVA prints no number
//! of passes, so its ticks are counted.

use countersign_format::test_results::{TestOutcome, TestUnit};

use super::tally::{Counts, Tally};
use crate::{
    drafts::{Drafts, clip},
    phrases::{counted, is_excerpt},
    place::Place,
};

pub const CUES: &[&str] = &["✔", "✘", "─", "- [", "Uncaught exception", "Unhandled rejection"];

#[derive(Default)]
pub struct Ava {
    ticks: u64,
    after_rule: bool,
    /// Its summaries so far, while there have been ticks and no rule.
    unruled: Option<Counts>,
    has_rules: bool,
    /// Failing tests were listed, and their details come between two rules.
    awaits_details: bool,
    in_details: bool,
    drafts: Drafts,
}

impl Ava {
    /// `text` is `line` without its indentation.
    pub fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        let after_rule = std::mem::take(&mut self.after_rule);
        let item = line.strip_prefix("  ").unwrap_or_default();
        if item == "─" {
            (self.after_rule, self.has_rules, self.unruled) = (true, true, None);
            self.in_details = std::mem::take(&mut self.awaits_details);
            self.drafts.close();
        } else if after_rule && let Some(counts) = self.summary(item) {
            tally.add(counts, TestUnit::Tests);
            self.finish(tally);
            *self = Self { after_rule: true, has_rules: true, ..Self::default() };
        } else if let Some(counts) = self.summary(item).filter(|_| !self.has_rules && self.ticks > 0) {
            self.unruled = Some(self.unruled.take().unwrap_or(Counts::ZERO).plus(counts));
        } else if item.starts_with("`--fail-fast` is on") {
            self.after_rule = after_rule;
        } else if let Some(title) = item.strip_prefix("✔ ") {
            self.drafts.close();
            match title.strip_prefix("[expected fail] ") {
                Some(title) => tally.list(title, TestOutcome::ExpectedFailure),
                None => {
                    self.ticks += 1;
                    tally.list(without_duration(title), TestOutcome::Passed);
                }
            }
        } else if let Some(title) = item.strip_prefix("- [skip] ").or(item.strip_prefix("- [todo] ")) {
            tally.list(title, TestOutcome::Skipped);
        } else if let Some(title) = item.strip_prefix("✘ ") {
            self.read_cross(title, tally);
        } else if item.starts_with("Uncaught exception in ") || item.starts_with("Unhandled rejection in ") {
            self.drafts.open(item);
        } else {
            self.read_detail(item, text);
        }
    }

    pub fn is_attentive(&self) -> bool {
        self.after_rule || self.in_details || self.drafts.is_open()
    }

    pub fn finish(&mut self, tally: &mut Tally) {
        self.unruled.take().into_iter().for_each(|counts| tally.add(counts, TestUnit::Tests));
        tally.record(&mut self.drafts);
    }

    fn summary(&self, item: &str) -> Option<Counts> {
        let (count, label) = counted(item)?;
        let (noun, outcome) = label.split_once(' ')?;
        Some(match (noun.trim_end_matches('s'), outcome.trim_end_matches('s')) {
            ("test", "passed") => Counts::new(count, 0, 0),
            ("test" | "hook", "failed") => Counts::new(self.ticks, count, 0),
            ("test", "skipped" | "todo") => Counts::new(0, 0, count),
            ("test", "remained pending after a timeout") | ("uncaught", "exception") | ("unhandled", "rejection") => {
                Counts::new(0, count, 0)
            }
            ("known", "failure") => Counts::ZERO,
            _ => return None,
        })
    }

    fn read_cross(&mut self, title: &str, tally: &mut Tally) {
        if let Some(name) = title.strip_prefix("[fail]: ") {
            self.awaits_details = true;
            self.drafts.open(name);
            tally.list(name, TestOutcome::Failed);
        } else if title.starts_with("No tests found in ") || title == "Couldn’t find any files to test" {
            tally.add(Counts::ZERO, TestUnit::Tests);
        }
        self.drafts.close();
    }

    fn read_detail(&mut self, item: &str, text: &str) {
        // The list runs a test's title and its message together; the details give the title alone.
        let is_listed =
            |name: &str| name.strip_prefix(clip(item)).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        let is_title = self.in_details
            && !item.is_empty()
            && self.drafts.iter_mut().any(|draft| !draft.has_message() && is_listed(draft.name()));
        if is_title {
            if let Some(draft) = self.drafts.reopen(is_listed) {
                draft.rename(item);
            }
        } else if let Some(draft) = self.drafts.current() {
            if let Some(frame) = text.strip_prefix("› ") {
                draft.end_message();
                draft.locate(Place::in_frame(frame));
            } else if !text.contains(' ')
                && let Some(place) = Place::parse(text)
            {
                draft.locate(Some(place));
            } else if !is_excerpt(text) {
                draft.read_js_error(text);
            }
        }
    }
}

/// A slow test's title is followed by `(1.2s)` or `(300ms)`.
fn without_duration(title: &str) -> &str {
    let timed = title.strip_suffix("s)").and_then(|title| title.rsplit_once(" ("));
    timed.filter(|(_, time)| time.starts_with(|c: char| c.is_ascii_digit())).map_or(title, |(title, _)| title)
}
