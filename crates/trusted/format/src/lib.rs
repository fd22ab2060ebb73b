//! The data that every other crate speaks in: plans, receipts, signatures and errors. Nothing here opens a file.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod adapters;
pub mod approval;
pub mod error;
pub mod finding;
pub mod fleet;
pub mod ids;
pub mod json;
pub mod outcome;
pub mod output;
pub mod paths;
pub mod plan;
pub mod receipt;
pub mod run;
pub mod signature;
pub mod test_results;
pub mod text;
pub mod units;
pub mod word;
pub mod wording;
