//! Places in the repository's own source, as stack traces and reports print them.

use countersign_format::plan::{NAMED_CLONES, WORK_FOLDER};

use super::phrases::number;

/// Folders in a working tree that hold other people's code.
const DEPENDENCY_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "dist-packages"];

/// A file of the repository, and perhaps a line in it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: Option<u32>,
}

impl<'a> Place<'a> {
    /// `None` for a runtime's or a dependency's file, which is not where a fix belongs.
    pub fn new(path: &'a str, line: Option<u64>) -> Option<Self> {
        let path = path.strip_prefix("file://").unwrap_or(path);
        let below = |folder: &str| path.strip_prefix(folder)?.strip_prefix('/');
        let path = below(WORK_FOLDER).or_else(|| Some(below(NAMED_CLONES)?.split_once('/')?.1)).unwrap_or(path);
        let file = path.strip_prefix("./").unwrap_or(path);
        let foreign = file.is_empty()
            || file.starts_with(['/', '<'])
            || file.starts_with("node:")
            || (file.starts_with("../") && file.contains("/lib/python"))
            || file.split('/').any(|part| DEPENDENCY_FOLDERS.contains(&part));
        let line = line.and_then(|line| u32::try_from(line).ok());
        (!foreign).then_some(Self { file, line })
    }

    /// `file:line` or `file:line:column`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (path, last) = split_number(text)?;
        let (path, line) = split_number(path).unwrap_or((path, last));
        Self::new(path, Some(line))
    }

    /// A JavaScript stack frame after its `at`: a place, or a function and a place in brackets.
    pub fn in_frame(frame: &'a str) -> Option<Self> {
        // An error's own properties open on the line of its last frame.
        let frame = frame.trim_end_matches([' ', '{']);
        Self::parse(match frame.strip_suffix(')') {
            Some(call) => call.split_once('(')?.1,
            None => frame.strip_prefix("async ").unwrap_or(frame),
        })
    }
}

fn split_number(text: &str) -> Option<(&str, u64)> {
    let (head, digits) = text.rsplit_once(':')?;
    Some((head, number(digits)?))
}
