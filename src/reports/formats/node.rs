//! `node:test`, whose TAP and spec reporters end with the same block: `# pass 3` or `ℹ pass 3`.
//!
//! Cancelled tests are failures and todo tests are skips. The TAP format names the failures of
//! the TAP reporter, and its count of the same run is replaced here.

use super::Format;
use crate::model::test_results::TestUnit;
use crate::reports::drafts::Drafts;
use crate::reports::phrases::number;
use crate::reports::place::Place;
use crate::reports::tally::{Counts, Mark, Tally};

pub const CUES: &[&str] = &["TAP version", "not ok", "# ", "ℹ", "✖"];

#[derive(Default)]
pub struct Node {
    tap_start: Option<Mark>,
    /// A suite whose hook fails is reported, but may be in none of the block's counts.
    tap_failed: bool,
    block: Option<Block>,
    /// The last block counted no failure.
    block_passed: bool,
    in_failing_list: bool,
    /// The `test at` line that comes before a failure's name.
    declared_at: String,
    drafts: Drafts,
}

#[derive(Default)]
struct Block {
    counts: Counts,
    /// Other tools print the same block without this line.
    has_cancelled: bool,
}

impl Format for Node {
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally) {
        let block = self.block.take();
        if let Some(field) = line.strip_prefix("# ") {
            self.read_block(block, field, true, tally);
        } else if let Some(field) = line.strip_prefix("ℹ ") {
            self.read_block(block, field, false, tally);
        } else if line.starts_with("TAP version ") {
            self.tap_start = Some(tally.mark());
            self.tap_failed = false;
        } else if line.starts_with("not ok ") {
            self.tap_failed |= !is_excused(line);
        } else if line == "✖ failing tests:" {
            self.in_failing_list = true;
        } else if self.in_failing_list {
            self.read_failing_list(line, text, tally);
        }
    }

    fn is_attentive(&self) -> bool {
        self.in_failing_list
    }

    fn finish(&mut self, tally: &mut Tally) {
        self.in_failing_list = false;
        tally.record(&mut self.drafts);
    }
}

impl Node {
    fn read_block(&mut self, block: Option<Block>, field: &str, is_tap: bool, tally: &mut Tally) {
        let Some((label, value)) = field.split_once(' ') else {
            return;
        };
        self.block = match (label, number(value), block) {
            ("tests", Some(_), _) => Some(Block::default()),
            ("duration_ms", _, Some(block)) if block.has_cancelled => {
                self.conclude(block.counts, is_tap, tally);
                None
            }
            (_, Some(count), Some(block)) => Some(Block {
                counts: block.counts.plus(match label {
                    "pass" => Counts::new(count, 0, 0),
                    "fail" | "cancelled" => Counts::new(0, count, 0),
                    "skipped" | "todo" => Counts::new(0, 0, count),
                    _ => Counts::ZERO,
                }),
                has_cancelled: block.has_cancelled || label == "cancelled",
            }),
            _ => None,
        };
    }

    fn conclude(&mut self, mut counts: Counts, is_tap: bool, tally: &mut Tally) {
        let start = self.tap_start.take().filter(|_| is_tap);
        if start.is_some() && self.tap_failed {
            counts.failed = counts.failed.max(1);
        }
        self.block_passed = counts.failed == 0;
        tally.conclude(start, counts, TestUnit::Tests);
        self.finish(tally);
    }

    fn read_failing_list(&mut self, line: &str, text: &str, tally: &mut Tally) {
        if let Some(place) = line.strip_prefix("test at ") {
            place.clone_into(&mut self.declared_at);
        } else if line.starts_with(['✖', '⚠']) && is_excused(line) {
            self.drafts.close();
        } else if let Some(title) = line.strip_prefix("✖ ") {
            if std::mem::take(&mut self.block_passed) {
                tally.add(Counts::new(0, 1, 0), TestUnit::Tests);
            }
            let timed = title.strip_suffix("ms)").and_then(|title| title.rsplit_once(" ("));
            if let Some(draft) = self.drafts.open(timed.map_or(title, |(name, _)| name)) {
                draft.suggest(Place::parse(&self.declared_at));
            }
            self.declared_at.clear();
        } else if !line.starts_with(' ') {
            self.finish(tally);
        } else if let Some(draft) = self.drafts.current() {
            draft.read_js_error(text);
        }
    }
}

/// A todo test may fail. The spec reporter prints its reason in place of the word.
fn is_excused(line: &str) -> bool {
    line.contains(" # TODO") || line.contains(" # SKIP") || line.contains("ms) # ")
}
