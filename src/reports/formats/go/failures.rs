//! Matches Go's failing tests with what they logged, which comes before the result with `-v`
//! and after it without.

use std::collections::VecDeque;

use crate::reports::drafts::{Draft, Drafts, clip};
use crate::reports::place::Place;

/// How many tests' logs are held while their results are awaited.
const MAX_LOGS: usize = 64;

#[derive(Default)]
pub struct Failures {
    pub drafts: Drafts,
    /// The test that `-v` last said was speaking.
    running: String,
    logs: VecDeque<Draft>,
    /// A panic that no failing test was named for, such as a timeout.
    panic: Option<String>,
}

impl Failures {
    pub fn is_attentive(&self) -> bool {
        self.drafts.is_open()
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.running.split('/').next() == Some(name)
    }

    pub fn attribute_to(&mut self, name: &str) {
        self.drafts.close();
        clip(name).clone_into(&mut self.running);
    }

    pub fn read_result(&mut self, name: &str, failed: bool) {
        let logged = self.logs.iter().position(|log| log.name() == clip(name));
        let log = logged.and_then(|index| self.logs.remove(index));
        self.drafts.close();
        if !failed {
            return;
        }
        // A parent with nothing of its own to say failed only because this subtest did.
        let is_parent = |known: &str| name.strip_prefix(known).is_some_and(|rest| rest.starts_with('/'));
        if self.drafts.reopen(is_parent).is_some_and(|parent| !parent.has_message()) {
            self.drafts.discard();
        }
        if let (Some(draft), Some(log)) = (self.drafts.open(name), log) {
            *draft = log;
        }
    }

    pub fn read(&mut self, line: &str, text: &str) {
        if let Some(draft) = self.drafts.current() {
            if line.starts_with("panic: ") {
                draft.restart_message();
                draft.say(line);
            } else if line.starts_with("\t/") {
                draft.locate(text.split(' ').next().and_then(Place::parse));
            } else if line.starts_with(' ') {
                read_log(draft, text);
            }
        } else if line.starts_with("panic: ") {
            self.panic.get_or_insert_with(|| clip(line).to_owned());
        } else if line.starts_with("    ") {
            if self.logs.back().is_none_or(|log| log.name() != self.running) {
                if self.logs.len() == MAX_LOGS {
                    self.logs.pop_front();
                }
                self.logs.push_back(Draft::new(&self.running));
            }
            if let Some(log) = self.logs.back_mut() {
                read_log(log, text);
            }
        }
    }

    /// Go prints only a file's base name, so each test's name is given its package.
    pub fn name_package(&mut self, package: &str, detail: &str) {
        let mut named_a_test = false;
        for draft in self.drafts.iter_mut() {
            draft.rename(&format!("{} ({package})", draft.name()));
            named_a_test = true;
        }
        if !named_a_test && let Some(draft) = self.drafts.open(package) {
            let stage = detail.strip_prefix('[').and_then(|stage| stage.strip_suffix(']'));
            draft.say(stage.or(self.panic.as_deref()).unwrap_or_default());
        }
    }
}

/// `a_test.go:7: message`, or a further line of one. A test's last words are usually its failure.
fn read_log(draft: &mut Draft, text: &str) {
    let (place, message) = text.split_once(": ").unwrap_or((text.trim_end_matches(':'), ""));
    match Place::parse(place).filter(|_| !place.contains([' ', '\t'])) {
        Some(place) => {
            draft.suggest(Some(place));
            draft.restart_message();
            draft.say(message);
        }
        None => draft.say(text),
    }
}
