//! The names of offending records, packed end to end: a million records may each offend several times.

use std::sync::Arc;

use serde::{Serialize, Serializer};

/// One bit for each finding.
pub type Marks = u16;

#[derive(Default)]
pub struct Ledger {
    names: String,
    /// Where each name ends, and what it offends against.
    entries: Vec<(usize, Marks)>,
    counts: [u64; Marks::BITS as usize],
}

/// Those of one finding.
pub struct Offenders {
    ledger: Arc<Ledger>,
    bit: usize,
    most: usize,
}

impl Ledger {
    /// A name is kept only while some finding of its has fewer than `most`.
    pub fn note(&mut self, marks: Marks, most: usize, name: impl FnOnce(&mut String)) {
        let mut wanted = false;
        for (_, count) in self.counts.iter_mut().enumerate().filter(|(bit, _)| marks >> bit & 1 == 1) {
            wanted |= *count < most as u64;
            *count += 1;
        }
        if wanted {
            name(&mut self.names);
            self.entries.push((self.names.len(), marks));
        }
    }

    pub fn count(&self, bit: usize) -> u64 {
        self.counts[bit]
    }
}

impl Offenders {
    pub fn of(ledger: &Arc<Ledger>, bit: usize, most: usize) -> Self {
        Self { ledger: Arc::clone(ledger), bit, most }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        let Ledger { names, entries, .. } = &*self.ledger;
        let starts = [0].into_iter().chain(entries.iter().map(|&(end, _)| end));
        let ours = starts.zip(entries).filter(|(_, (_, marks))| marks >> self.bit & 1 == 1);
        ours.map(|(start, &(end, _))| &names[start..end]).take(self.most)
    }
}

impl Serialize for Offenders {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.iter())
    }
}
