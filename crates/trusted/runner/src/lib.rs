//! The runner: the one process that holds the key. It asks through the gate, runs what was approved, and signs.
//!
//! ```text
//! front end                          runner process
//!   `client`  --- `interface` --->   `process` -> `gate` (`vetting`) -> Grant -> `run` -> `receipt`
//! ```
//!
//! It links no planner and no parser. What must be parsed goes to a confined process, and so does the network.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod client;
pub mod doctor;
pub mod fleet;
pub mod gate;
pub mod interface;
mod keyring;
pub mod mounts;
mod notify;
mod process;
mod receipt;
mod recover;
mod run;
mod vetting;

pub use self::{
    client::{Runner, Running},
    interface::{ARGUMENT, Observer},
    keyring::ListedKey,
    process::main,
    vetting::require_a_runnable_check,
};
