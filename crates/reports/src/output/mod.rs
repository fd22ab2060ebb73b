//! Reads the results of runners that have no adapter out of a check's output, as it streams.
//!
//! Anything can print such text, so a policy can refuse counts that came from here.

mod ava;
mod node_tap;
mod tally;
mod tap;
#[cfg(test)]
mod tests;
mod totals;

use countersign_format::{output::Stream, test_results::TestUnit};

use self::{
    ava::Ava,
    tally::Tally,
    tap::Tap,
    totals::{ONE_LINERS, Uvu},
};
use super::{
    Ledger,
    lines::{self, Splitter},
};

/// Reads one check's whole output.
///
/// The two streams are read apart, so neither the cuts between chunks nor the order in which the
/// streams' chunks arrive changes the findings.
#[derive(Default)]
pub struct Reader {
    stdout: StreamReader,
    stderr: StreamReader,
}

#[derive(Default)]
struct StreamReader {
    splitter: Splitter,
    scratch: Vec<u8>,
    tap: (Tap, Tally),
    ava: (Ava, Tally),
    node_tap: Tally,
    leaves: (node_tap::Leaves, Tally),
    uvu: (Uvu, Tally),
    one_liners: [Tally; ONE_LINERS.len()],
}

impl Reader {
    /// Reads the next chunk of a stream, which may be cut anywhere.
    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.stdout.feed(bytes),
            Stream::Stderr => self.stderr.feed(bytes),
        }
    }

    pub fn list_bytes(&self) -> u64 {
        [&self.stdout, &self.stderr].iter().map(|stream| stream.tap.1.list_bytes() + stream.ava.1.list_bytes()).sum()
    }

    /// TAP is known by its plan. Any other summary counts only where that runner is known to have run.
    pub fn finish(self, runner: Option<&str>) -> Ledger {
        let mut ledger = Ledger::default();
        for mut stream in [self.stdout, self.stderr] {
            stream.feed(b"\n");
            let StreamReader {
                tap: (mut tap, mut of_tap),
                ava: (mut ava, mut of_ava),
                node_tap,
                leaves,
                uvu,
                one_liners,
                ..
            } = stream;
            tap.finish(&mut of_tap);
            ava.finish(&mut of_ava);
            let points = of_tap.into_ledger();
            let of_leaves = leaves.1.into_ledger().filter(|_| points.is_some());
            let summary = node_tap.into_ledger().or(of_leaves).filter(|_| runner == Some("tap"));
            let of_tap = node_tap::with_summary(points, summary);
            let own = match runner {
                Some("ava") => of_ava.into_ledger(),
                // Where a reporter prints TAP as well, the totals would count each test twice.
                _ if of_tap.is_some() => None,
                Some("uvu") => uvu.1.into_ledger(),
                _ => {
                    let mut read = ONE_LINERS.iter().zip(one_liners);
                    read.find(|(it, _)| Some(it.runner) == runner).and_then(|(_, tally)| tally.into_ledger())
                }
            };
            [of_tap, own].into_iter().flatten().for_each(|read| ledger.append(read));
        }
        ledger
    }
}

impl StreamReader {
    fn feed(&mut self, bytes: &[u8]) {
        let Self {
            splitter,
            scratch,
            tap: (tap, of_tap),
            ava: (ava, of_ava),
            node_tap,
            leaves: (leaves, of_leaves),
            uvu: (uvu, of_uvu),
            one_liners,
        } = self;
        splitter.feed(bytes, |raw| {
            // Most lines are turned away here, before they are cleaned or decoded.
            let start = raw.trim_ascii_start();
            let is_cued = |cues: &[&str]| cues.iter().any(|cue| start.starts_with(cue.as_bytes()));
            let is_hidden = start.iter().take(2).any(|&byte| lines::is_control(byte));
            let for_tap = is_hidden || tap.is_attentive() || is_cued(tap::CUES) || is_cued(&[node_tap::CUE]);
            let is_counted = start.first().is_some_and(u8::is_ascii_digit)
                && start.windows(4).take(16).any(|it| totals::AFTER_A_COUNT.contains(&it));
            let for_ava = is_hidden || is_counted || ava.is_attentive() || is_cued(ava::CUES);
            let for_totals = is_hidden || is_counted || is_cued(totals::CUES);
            if !for_tap && !for_ava && !for_totals {
                return;
            }
            let line = lines::plain(raw, scratch);
            let line = line.trim_ascii_end();
            let text = line.trim_ascii_start();
            if for_tap && !text.is_empty() {
                tap.read(line, text, of_tap);
                leaves.read(line, text).into_iter().for_each(|counts| of_leaves.add(counts, TestUnit::Assertions));
                node_tap::summary(line).into_iter().for_each(|counts| node_tap.add(counts, TestUnit::Assertions));
            }
            if for_ava && !text.is_empty() {
                ava.read(line, text, of_ava);
            }
            if for_totals {
                uvu.summary(text).into_iter().for_each(|counts| of_uvu.add(counts, TestUnit::Tests));
                for (reader, tally) in ONE_LINERS.iter().zip(&mut *one_liners) {
                    (reader.read)(text).into_iter().for_each(|counts| tally.add(counts, reader.unit));
                }
            }
        });
    }
}
