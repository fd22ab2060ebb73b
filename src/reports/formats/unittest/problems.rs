//! The `FAIL:` and `ERROR:` blocks that `unittest` prints before its summary.

use std::collections::HashSet;

use crate::reports::drafts::{Drafts, clip};
use crate::reports::phrases::leading_number;
use crate::reports::place::Place;

const RULE_WIDTH: usize = 70;
/// Past this many failing tests, each failing subtest is counted.
const MAX_REMEMBERED: usize = 256;
const FIXTURES: [&str; 4] = ["setUpClass", "tearDownClass", "setUpModule", "tearDownModule"];

#[derive(Default)]
pub struct Problems {
    pub drafts: Drafts,
    /// Blocks about a test that already has one: the summary counts each failing subtest.
    pub repeats: u64,
    /// Blocks about a class or module fixture, which is not among the tests that ran.
    pub fixtures: u64,
    tests: HashSet<String>,
    expects_heading: bool,
    in_traceback: bool,
}

impl Problems {
    pub fn is_attentive(&self) -> bool {
        self.expects_heading || self.drafts.is_open()
    }

    pub fn read(&mut self, line: &str) {
        if is_rule(line, b'=') {
            self.expects_heading = true;
            self.drafts.close();
        } else if std::mem::take(&mut self.expects_heading) {
            self.read_heading(line);
        } else if let Some(draft) = self.drafts.current() {
            if is_rule(line, b'-') {
                // What came before the rule that opens a traceback is the test's docstring.
                self.in_traceback = true;
            } else if let Some(frame) = line.strip_prefix("  File \"") {
                // The innermost frame comes last, as does the final exception of a chain.
                draft.suggest(frame_place(frame));
                draft.restart_message();
            } else if self.in_traceback && !line.starts_with(' ') {
                draft.say(line);
            }
        }
    }

    fn read_heading(&mut self, line: &str) {
        self.in_traceback = false;
        match line.split_once(": ") {
            Some(("FAIL" | "ERROR", name)) => {
                self.count(name);
                self.drafts.open(name);
            }
            Some(("UNEXPECTED SUCCESS", name)) => {
                if let Some(draft) = self.drafts.open(name) {
                    draft.say("unexpected success");
                }
                self.drafts.close();
                // These are listed one below another, under a single rule.
                self.expects_heading = true;
            }
            _ => {}
        }
    }

    fn count(&mut self, name: &str) {
        // A subtest's parameters follow `test_name (module.Class)`.
        let test = clip(name.split_once(") ").map_or(name.trim_end_matches(')'), |(test, _)| test));
        if self.tests.contains(test) {
            self.repeats += 1;
            return;
        }
        if self.tests.len() < MAX_REMEMBERED {
            self.tests.insert(test.to_owned());
        }
        let method = test.split_once(' ').map(|(method, _)| method);
        self.fixtures += u64::from(method.is_some_and(|method| FIXTURES.contains(&method)));
    }
}

fn is_rule(line: &str, rule: u8) -> bool {
    line.len() == RULE_WIDTH && line.bytes().all(|byte| byte == rule)
}

fn frame_place(frame: &str) -> Option<Place<'_>> {
    let (path, rest) = frame.split_once("\", line ")?;
    Place::new(path, Some(leading_number(rest)?.0))
}
