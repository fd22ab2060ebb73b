//! pytest's two accounts of a failure: the traceback has the line and the whole message, and the
//! short summary has the id that runs the test again.

use crate::reports::drafts::{Drafts, clip};
use crate::reports::phrases::banner;
use crate::reports::place::Place;

const ERROR_TITLES: [&str; 3] = ["ERROR at setup of ", "ERROR at teardown of ", "ERROR collecting "];

pub fn read_traceback(line: &str, drafts: &mut Drafts) {
    if let Some(title) = banner(line, '_') {
        // `_ _ _ _` only parts one frame from the next.
        if !title.starts_with("_ ") {
            let name = ERROR_TITLES.iter().find_map(|prefix| title.strip_prefix(prefix));
            drafts.open(name.unwrap_or(title));
        }
    } else if banner(line, '-').is_some_and(|title| title.starts_with("Captured ")) {
        drafts.close();
    } else if let Some(draft) = drafts.current() {
        if let Some(message) = line.strip_prefix("E  ") {
            draft.say(message);
        } else if !line.starts_with([' ', '>']) {
            let place = line.split_once(": ").map_or(line.trim_end_matches(':'), |(place, _)| place);
            if !place.contains(' ') {
                draft.suggest(Place::parse(place));
            }
        }
    }
}

pub fn read_short_summary(line: &str, drafts: &mut Drafts) {
    let Some(("FAILED" | "ERROR", rest)) = line.split_once(' ') else {
        return;
    };
    let (id, message) = split_message(rest);
    let (file, test) = id.split_once("::").unwrap_or((id, id));
    let title = test.replace("::", ".");
    if drafts.reopen(|name| name == clip(&title)).is_none() {
        drafts.open(id);
    }
    if let Some(draft) = drafts.current() {
        draft.rename(id);
        if !draft.has_place() {
            draft.suggest(Place::new(file, None));
        }
        if !draft.has_message() {
            draft.say(message);
        }
    }
}

/// Splits `id - message`, where the id's parameters in square brackets may hold a dash too.
fn split_message(text: &str) -> (&str, &str) {
    let Some((id, message)) = text.split_once(" - ") else {
        return (text, "");
    };
    if !id.contains('[') {
        return (id, message);
    }
    text.find("] - ").map_or((text, ""), |end| (&text[..=end], &text[end + "] - ".len()..]))
}
