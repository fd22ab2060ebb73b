//! The overlay's times: a whole day, or an instant.

use std::str::FromStr;

use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
    tz::Offset,
};

use crate::model::error::{Error, Result};

/// UTC unless it says otherwise. For an instant, both ends are the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub first: Timestamp,
    pub last: Timestamp,
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        let utc = |time: DateTime| Offset::UTC.to_timestamp(time).ok();
        // ISO 8601 would also read a bare 20260101, which is as likely a count of something.
        if text.as_bytes().get(4) != Some(&b'-') {
            return None;
        }
        if text.len() == "2026-01-01".len() {
            let day: Date = text.parse().ok()?;
            // Stores write 9999-12-31 for "never", which is past the last instant that can be held.
            let within = |time| utc(day.to_datetime(time)).unwrap_or(Timestamp::MAX);
            return Some(Self { first: within(Time::MIN), last: within(Time::MAX) });
        }
        let instant = text.parse().ok().or_else(|| utc(text.parse().ok()?))?;
        Some(Self { first: instant, last: instant })
    }
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text.trim()).ok_or_else(|| {
            Error::invalid(
                format!("\"{text:.60}\" is not a date or a time"),
                "Write 2026-03-01, or 2026-03-01T14:30:00Z.",
            )
        })
    }
}
