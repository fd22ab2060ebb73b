//! Receipts: making them, carrying them, and judging them with no store.

mod approved;
mod authentic;
mod bundle;
mod examine;
mod folders;
mod issue;
mod policy;
mod report;
mod standing;
mod verify;

pub use self::{
    approved::signer_of,
    authentic::{Authentic, authenticate_stored},
    bundle::Bundle,
    examine::{Expectation, passed},
    folders::receipt_folders,
    issue::{issue, read_stored},
    policy::{Candidate, ContractRule, Matching, Policy, RequiredCheck, draft},
    report::{Logs, PolicyOrigin, ReceiptReport, Report},
    standing::is_a_failure,
    verify::{Given, verify},
};
