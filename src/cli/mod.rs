//! The command line: one file for each command.

mod analyze;
mod answers;
mod approve;
mod architecture;
mod audit;
mod backend;
mod browser;
mod change;
mod doctor;
mod export;
mod fleet;
mod gc;
mod help;
mod hook;
mod impact;
mod init;
mod key;
mod logs;
mod mcp;
mod memory;
mod passkey;
mod plan;
mod policy;
mod protect;
mod publish;
mod published;
mod received;
mod report;
mod review;
mod run;
mod runs;
mod serve;
mod settings;
mod show;
mod sign;
mod terminal;
mod tests;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use countersign_format::error::Result;
use countersign_host::{
    command_line,
    output::{Exit, Output},
};

/// Runs a repository's checks in a sandbox after a human approves the exact plan, and signs a receipt.
#[derive(Parser)]
#[command(name = "countersign", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document and nothing else
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Set a repository up: its checks, the policy, the CI job and the agent's host
    Init(init::Args),
    /// Make a passkey, with which you approve runs in a browser
    Passkey,
    /// As root: keep the runner and its key under an account of their own
    Protect(protect::Args),
    /// Show what would run at a commit. Runs nothing
    Plan(plan::Args),
    /// Show a plan, ask for the phrase, and run it in the sandbox
    Run(run::Args),
    /// Answer a request that waits for you, and run it
    Approve(approve::Args),
    /// Show a stored plan or run
    Show(show::Args),
    /// List the latest runs
    Runs(runs::Args),
    /// Print the output that a run kept
    Logs(logs::Args),
    /// List every test of a run, with its outcome
    Tests(tests::Args),
    /// Answer a question about a run from its stored evidence
    Ask(answers::Ask),
    /// Judge a claim about a run by criteria on its checks
    Claim(answers::ClaimArgs),
    /// Say what was fixed or newly fails between two runs
    Compare(answers::Compare),
    /// Write a run's receipt folder
    Export(export::Args),
    /// Store a run's receipt under refs/countersign/ in its repository, for CI to find
    Publish(publish::Args),
    /// Write a first policy for CI, from a run that you trust
    Policy(policy::Args),
    /// Print this runner's public key, or rotate it
    Key(key::Args),
    /// Check a commit's receipts against a policy or a key, offline
    Verify(countersign_verify::command::Args),
    /// Show a repository's languages, components, dependencies and hotspots. Runs nothing
    Analyze(analyze::Args),
    /// Show what depends on some paths, and which tests reach them. Runs nothing
    Impact(impact::Args),
    /// Hold a state to the layers, forbidden edges and cycles that its base allows. Runs nothing
    Architecture(architecture::Args),
    /// Show what a change touches and reaches, and its risk. Runs nothing
    Review(review::Args),
    /// Promise a change before making it, and hold it to that promise
    #[command(subcommand)]
    Change(change::Command),
    /// Check the store's whole chain of receipts
    Audit(audit::Args),
    /// Check an agent's memory store, export runs as memory, or recall what held
    #[command(subcommand)]
    Memory(memory::Command),
    /// Serve an agent over MCP on standard input and output
    Mcp(mcp::Args),
    /// What an agent's host calls
    #[command(subcommand)]
    Hook(hook::Command),
    /// Serve visitors over HTTP, and the owner's accounts over a Unix socket
    Serve(serve::Args),
    /// Set up the database that services and workers share, or list the workers
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Take a fleet's approved jobs, and run them here
    Worker(worker::Args),
    /// The far end of --connect ssh://HOST
    #[command(hide = true)]
    Relay,
    /// Test this host's sandbox and the repository's set-up, and say how to mend them
    Doctor(doctor::Args),
    /// Give disk space back. Never removes a receipt from the store
    Gc(gc::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder, for a package
    #[command(hide = true)]
    ManualPages { folder: std::path::PathBuf },
}

pub fn main() -> ExitCode {
    let hint = || format!("`countersign help {}` lists the options.", help::named_by(std::env::args_os().skip(1)));
    let cli: Cli = match command_line::parse(help::command(), hint) {
        Ok(cli) => cli,
        Err(exit) => return exit.into(),
    };
    // For the MCP server, standard output is the protocol's alone.
    let output = Output { json: cli.json && !matches!(cli.command, Command::Mcp(_)) };
    dispatch(cli.command, output).unwrap_or_else(|error| output.fail(&error)).into()
}

fn dispatch(command: Command, output: Output) -> Result<Exit> {
    match command {
        Command::Init(args) => init::run(&args, output),
        Command::Passkey => passkey::run(output),
        Command::Protect(args) => protect::run(&args, output),
        Command::Hook(hook::Command::Stop) => Ok(hook::stop()),
        Command::Plan(args) => plan::run(args, output),
        Command::Run(args) => run::run(args, output),
        Command::Approve(args) => approve::run(&args, output),
        Command::Show(args) => show::run(args, output),
        Command::Runs(args) => runs::run(&args, output),
        Command::Tests(args) => tests::run(&args, output),
        Command::Logs(args) => logs::run(&args, output),
        Command::Ask(args) => answers::ask(&args, output),
        Command::Claim(args) => answers::claim(args, output),
        Command::Compare(args) => answers::compare(&args, output),
        Command::Export(args) => export::run(&args, output),
        Command::Publish(args) => publish::run(args, output),
        Command::Policy(args) => policy::run(&args, output),
        Command::Audit(args) => audit::run(&args, output),
        Command::Key(args) => key::run(&args, output),
        Command::Verify(args) => countersign_verify::command::run(args, output),
        Command::Analyze(args) => analyze::run(args, output),
        Command::Impact(args) => impact::run(args, output),
        Command::Memory(command) => memory::run(command, output),
        Command::Architecture(args) => architecture::run(args, output),
        Command::Review(args) => review::run(args, output),
        Command::Change(command) => change::run(command, output),
        Command::Mcp(args) => mcp::run(args),
        Command::Serve(args) => serve::run(&args, output),
        Command::Fleet(command) => fleet::run(&command, output),
        Command::Worker(args) => worker::run(&args, output),
        Command::Relay => countersign_service::http::relay::serve().map(|()| Exit::Passed),
        Command::Doctor(args) => doctor::run(&args, output),
        Command::Gc(args) => gc::run(&args, output),
        Command::Completions { shell } => help::completions(shell, output),
        Command::ManualPages { folder } => help::manual_pages(&folder),
    }
}
