//! A folder as one download: a POSIX ustar archive.

use std::collections::BTreeMap;

const BLOCK: usize = 512;

/// The names are ours, and each is shorter than the format's 100 bytes.
pub fn tar(folder: &str, files: &BTreeMap<String, Vec<u8>>) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, bytes) in files {
        archive.extend(header(folder, name, bytes.len()));
        archive.extend(bytes);
        archive.resize(archive.len().next_multiple_of(BLOCK), 0);
    }
    archive.extend([0; 2 * BLOCK]);
    archive
}

fn header(folder: &str, name: &str, size: usize) -> Vec<u8> {
    let with_sum = |sum: &str| {
        // Name; mode, uid and gid; size and date (2000-01-01); checksum and type; link; magic; owner and device; prefix.
        let (ids, date) = ("0000644\x000000000\x000000000\0", 946_684_800);
        let start = format!("{name:\0<100.100}{ids}{size:011o}\0{date:011o}\0{sum}0");
        format!("{start}{:\0<100}ustar\x0000{:\0<80}{folder:\0<167.155}", "", "").into_bytes()
    };
    let sum: u32 = with_sum("        ").into_iter().map(u32::from).sum();
    with_sum(&format!("{sum:06o}\0 "))
}
