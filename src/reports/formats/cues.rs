//! Tells from a line's first two bytes which formats could want it, so that most lines cost two
//! table look-ups.

use super::TABLE;

/// One bit for each entry of the table.
pub type FormatSet = u32;

/// The formats that have a cue with a given first byte, and with a given second byte.
static CUED_BY: [[FormatSet; 256]; 2] = [cued_by(0), cued_by(1)];

/// The formats cued by `line`, which is `text` after its indentation.
#[inline]
pub fn cued(line: &[u8], text: &[u8]) -> FormatSet {
    let byte = |position| usize::from(text.get(position).copied().unwrap_or(b'\n'));
    let by_tab = if line.starts_with(b"\t") { CUED_BY[0][usize::from(b'\t')] } else { 0 };
    by_tab | (CUED_BY[0][byte(0)] & CUED_BY[1][byte(1)])
}

const fn cued_by(position: usize) -> [FormatSet; 256] {
    let mut sets = [0; 256];
    let mut format = 0;
    while format < TABLE.len() {
        let mut cues = TABLE[format].cues;
        while let [cue, rest @ ..] = cues {
            cues = rest;
            let (mut byte, last) = match cue.as_bytes().split_at(position).1 {
                [] => continue,
                [b'0', ..] => (b'0' as usize, b'9' as usize),
                [byte, ..] => (*byte as usize, *byte as usize),
            };
            while byte <= last {
                sets[byte] |= 1 << format;
                byte += 1;
            }
        }
        format += 1;
    }
    sets
}
