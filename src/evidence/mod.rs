//! Receipts: making them, carrying them as folders, and verifying them with no store.

mod bundle;
mod issue;
mod verify;

pub use self::{
    bundle::Bundle,
    issue::{issue, read_stored},
    verify::{Expectation, Logs, Report, verify},
};
