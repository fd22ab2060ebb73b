//! A loop that tries again says what is wrong once, and not at every try.

use countersign_format::error::Result;
use countersign_host::output::warn;

#[derive(Default)]
pub struct Complaints {
    last: Option<String>,
}

impl Complaints {
    pub fn about<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let complaint = outcome.as_ref().err().map(|why| format!("{why}. {}", why.hint));
        complaint.iter().filter(|new| self.last.as_ref() != Some(new)).for_each(|new| warn(new));
        self.last = complaint;
        outcome.ok()
    }
}
