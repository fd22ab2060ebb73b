//! node-tap's totals. Its last line has them whichever the reporter: `# { total: 5, pass: 3, fail: 1, skip: 1 }`.

use super::{tally::Counts, tap::point::Point};
use crate::Ledger;

pub const CUE: &str = "# { total: ";

/// Before version 18 there is no such line. What it would count are the points that close no subtest.
#[derive(Default)]
pub struct Leaves {
    last_indent: usize,
}

impl Leaves {
    /// `text` is `line` without its indentation.
    pub fn read(&mut self, line: &str, text: &str) -> Option<Counts> {
        let (point, indent) = (Point::parse(text).filter(|point| point.number.is_some())?, line.len() - text.len());
        (std::mem::replace(&mut self.last_indent, indent) <= indent).then(|| Counts::of(point.outcome))
    }
}

pub fn summary(line: &str) -> Option<Counts> {
    let fields = line.strip_prefix("# { ")?.strip_suffix(" }")?.split(", ");
    let fields: Vec<(&str, &str)> = fields.map(|field| field.split_once(": ")).collect::<Option<_>>()?;
    let count =
        |name| fields.iter().find(|(known, _)| *known == name).map_or(Some(0), |(_, it)| it.parse::<u64>().ok());
    Some(Counts::new(count("pass")?, count("fail")?, count("skip")?.saturating_add(count("todo")?)))
}

/// Its TAP has one top-level point for each file, so the summary counts better. It may not hide a failure.
pub fn with_summary(points: Option<Ledger>, summary: Option<Ledger>) -> Option<Ledger> {
    match (points, summary) {
        (Some(mut points), Some(summary)) if summary.has_a_failure() || !points.has_a_failure() => {
            points.counts = summary.counts;
            Some(points)
        }
        (points, summary) => points.or(summary),
    }
}
