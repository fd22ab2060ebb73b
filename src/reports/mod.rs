//! Reads test counts and failing tests out of a check's output, as it streams.
//!
//! Bytes become plain lines (`lines`), each line goes to the formats that could want it
//! (`formats`), and their summaries are added up (`tally`). The output is untrusted: memory is
//! bounded, arithmetic saturates, and what is not recognised is left unknown.

pub mod adapters;
mod drafts;
mod files;
mod formats;
mod lines;
mod phrases;
mod place;
mod tally;
#[cfg(test)]
mod tests;

use crate::model::output::Stream;
use crate::model::test_results::{FailedTest, TestCounts};
pub use files::{FileFindings, read_file};
use formats::Formats;
use lines::Splitter;
use tally::Tally;

/// Reads one check's whole output.
///
/// The two streams are read apart, so neither the cuts between chunks nor the order in which the
/// streams' chunks arrive changes the findings.
#[derive(Default)]
pub struct Reader {
    stdout: StreamReader,
    stderr: StreamReader,
}

/// What the output said about tests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Findings {
    /// `None` when no summary was recognised; zeros when a tool said that it ran nothing.
    pub counts: Option<TestCounts>,
    /// The first failing tests. A run that crashed may name some without giving counts.
    pub failures: Vec<FailedTest>,
}

impl Reader {
    /// Reads the next chunk of a stream, which may be cut anywhere.
    pub fn feed(&mut self, stream: Stream, bytes: &[u8]) {
        match stream {
            Stream::Stdout => self.stdout.feed(bytes),
            Stream::Stderr => self.stderr.feed(bytes),
        }
    }

    /// Ends both streams.
    #[must_use]
    pub fn finish(self) -> Findings {
        let mut tally = self.stdout.finish();
        tally.merge(self.stderr.finish());
        tally.into_findings()
    }
}

#[derive(Default)]
struct StreamReader {
    splitter: Splitter,
    formats: Formats,
}

impl StreamReader {
    fn feed(&mut self, bytes: &[u8]) {
        self.splitter.feed(bytes, |line| self.formats.offer(line));
    }

    fn finish(mut self) -> Tally {
        self.feed(b"\n");
        self.formats.finish()
    }
}
