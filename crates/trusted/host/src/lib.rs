//! This machine: its files, its programs and our standard streams, used so that others' input cannot hang or flood us.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod command_line;
pub mod custody;
pub mod files;
pub mod home;
pub mod link;
pub mod output;
pub mod programs;
pub mod signals;
pub mod tenancy;

use nix::unistd::{User, geteuid};

/// The name of the account that this process runs under, or else its number.
pub fn account() -> String {
    User::from_uid(geteuid()).ok().flatten().map_or_else(|| geteuid().to_string(), |user| user.name)
}
