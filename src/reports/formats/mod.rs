//! The table of output formats, and the routing of each line to those that could want it.
//!
//! A new format is one file here and one entry in [`TABLE`].

mod ava;
mod ctest;
mod cues;
mod go;
mod jest;
mod libtest;
mod mocha;
mod node;
mod pytest;
mod tap;
mod unittest;
mod vitest;

use super::lines;
use super::tally::Tally;
use cues::{FormatSet, cued};

/// Reads one tool's output from one stream.
trait Format: Send {
    /// Reads a line that is not blank and has no escapes or trailing space. `text` is the same
    /// line without its indentation.
    fn read(&mut self, line: &str, text: &str, tally: &mut Tally);

    /// Whether it needs the next line, whatever that starts with.
    fn is_attentive(&self) -> bool;

    /// Hands over what it still holds when the stream ends.
    fn finish(&mut self, tally: &mut Tally);
}

struct Entry {
    /// How the lines start, after indentation, that the format needs when it is not attentive.
    /// Only the first two bytes are compared; `0` stands for any digit, and a lone tab for any
    /// line indented with one.
    cues: &'static [&'static str],
    start: fn() -> Box<dyn Format>,
}

const fn entry<F: Format + Default + 'static>(cues: &'static [&'static str]) -> Entry {
    Entry { cues, start: || Box::<F>::default() }
}

/// TAP comes before the formats that may enclose it, so that it has reported when they conclude.
const TABLE: [Entry; 11] = [
    entry::<tap::Tap>(tap::CUES),
    entry::<unittest::Unittest>(unittest::CUES),
    entry::<pytest::Pytest>(pytest::CUES),
    entry::<node::Node>(node::CUES),
    entry::<mocha::Mocha>(mocha::CUES),
    entry::<jest::Jest>(jest::CUES),
    entry::<vitest::Vitest>(vitest::CUES),
    entry::<ava::Ava>(ava::CUES),
    entry::<libtest::Libtest>(libtest::CUES),
    entry::<go::Go>(go::CUES),
    entry::<ctest::Ctest>(ctest::CUES),
];

/// After this many lines in a row that cue no format, attentive formats wait for a cue too: what
/// follows is a flood, not the details of a failure.
const PATIENCE: u32 = 10_000;

/// Every format's progress through one stream. Each is built when it is first cued.
#[derive(Default)]
pub struct Formats {
    started: [Option<Box<dyn Format>>; TABLE.len()],
    attentive: FormatSet,
    lines_since_cue: u32,
    scratch: Vec<u8>,
    tally: Tally,
}

impl Formats {
    /// Reads a raw line. Most are turned away here, before they are cleaned or decoded.
    #[inline]
    pub fn offer(&mut self, raw: &[u8]) {
        let text = raw.trim_ascii_start();
        let hidden = || text.iter().take(2).any(|&byte| lines::is_control(byte));
        if self.listening() | cued(raw, text) != 0 || hidden() {
            self.route(raw);
        }
    }

    fn listening(&self) -> FormatSet {
        if self.lines_since_cue < PATIENCE { self.attentive } else { 0 }
    }

    fn route(&mut self, raw: &[u8]) {
        let listening = self.listening();
        let line = lines::plain(raw, &mut self.scratch);
        let line = line.trim_ascii_end();
        let text = line.trim_ascii_start();
        let cued = cued(line.as_bytes(), text.as_bytes());
        self.lines_since_cue = if cued == 0 { self.lines_since_cue.saturating_add(1) } else { 0 };
        if text.is_empty() {
            return;
        }
        let mut waiting = if cued == 0 { listening } else { self.attentive | cued };
        while waiting != 0 {
            let index = waiting.trailing_zeros() as usize;
            let bit = 1 << index;
            waiting &= !bit;
            let format = self.started[index].get_or_insert_with(TABLE[index].start);
            format.read(line, text, &mut self.tally);
            self.attentive &= !bit;
            if format.is_attentive() {
                self.attentive |= bit;
            }
        }
    }

    pub fn finish(mut self) -> Tally {
        for format in self.started.iter_mut().flatten() {
            format.finish(&mut self.tally);
        }
        self.tally
    }
}
