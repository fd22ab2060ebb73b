//! A fleet: services that take approvals and workers that run them, with one PostgreSQL database between them.
//!
//! ```text
//! service   pending --answer--> waiting ----------grant--> granted            closing --> finished
//!                                  |  pgmq           ^        |                  ^      by a service's receipt
//! worker                           +----> claim -----+        +--> receipt --> finished
//! ```
//!
//! This crate only carries. The runners' `gate/fleet` decides what may run, and believes no row.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod bell;
mod complaints;
pub mod database;
mod dispatcher;
mod packs;
mod publisher;
mod worker;

pub use self::{bell::Bell, database::Database, dispatcher::Dispatcher, packs::share_plan, worker::Worker};
