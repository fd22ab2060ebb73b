//! An agent proposes a repository's checks, a human approves that exact plan, a sandbox runs it,
//! and a signed receipt lets CI verify what happened. docs/architecture.md has the map.

#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod analysis;
mod answers;
mod app;
mod approval;
mod catalogue;
mod change;
mod cli;
mod config;
mod dependencies;
mod ecosystems;
mod evidence;
mod executor;
mod files;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod home;
mod html;
mod http;
mod log;
mod mcp;
mod memory;
mod model;
mod outbound;
mod owner;
mod plain;
mod planner;
mod profiles;
mod programs;
mod reports;
mod shelf;
mod signing;
mod source;
mod store;
mod telegram;
mod toolchains;

use std::process::ExitCode;

/// The whole program.
pub fn main() -> ExitCode {
    match std::env::args_os().nth(1).as_ref().and_then(|first| first.to_str()) {
        Some(executor::HELPER_ARGUMENT) => executor::helper_main(),
        Some(analysis::PARSER_ARGUMENT) => analysis::parser_main(),
        Some(planner::READER_ARGUMENT) => planner::reader_main(),
        Some(reports::adapters::ARGUMENT) => reports::adapters::main(),
        _ => cli::main(),
    }
}

/// Property tests try the same cases on every run, so that a failure can be repeated.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), cases: 512, failure_persistence: None, ..Config::default() }
}
