//! What is kept in a home: the operator's settings, the database of plans and runs, and stored trees.
//!
//! Front ends read it too. So the runner believes none of it without checking it again.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod admission;
pub mod config;
pub mod database;
pub mod downloads;
pub mod profiles;
pub mod program_hashes;
pub mod records;
pub mod shelf;

pub use self::{database::Store, records::Records};
