//! `countersign mcp`

use std::path::PathBuf;

use countersign_format::error::{Error, Result};
use countersign_host::{output::Exit, signals::Interrupt};
use countersign_records::Local;
use countersign_service::http::client::{Address, Client, Endpoint};
use countersign_source::Access;
use countersign_store::config::{ApprovalRoute, Config};

use crate::mcp::{self, Adapter, Offered, Server, Settings, Toolset};

#[derive(clap::Args)]
#[command(after_help = "Execution is off unless COUNTERSIGN_MCP_ALLOW_EXECUTION=1 is in the environment.
With COUNTERSIGN_MCP_APPROVAL=terminal, a request waits for `countersign approve` instead of the host's form.")]
pub struct Args {
    /// A folder under which the agent may name repositories. May be repeated [default: .]
    #[arg(long, value_name = "DIR", default_value = ".", hide_default_value = true)]
    root: Vec<PathBuf>,
    /// The groups of tools to offer, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "run")]
    toolsets: Vec<Toolset>,
    /// Pass every call on to the service at this URL, unix:PATH or ssh://HOST [default: `connect` in config.toml, or the protected runner]
    #[arg(long, value_name = "URL")]
    connect: Option<Address>,
}

pub fn run(args: Args) -> Result<Exit> {
    let canonical = |root: &PathBuf| {
        let folder = root.canonicalize().ok().filter(|real| real.is_dir());
        folder.ok_or_else(|| {
            Error::invalid(format!("the root {} is not a folder", root.display()), "Give --root a folder that exists.")
        })
    };
    let roots: Vec<PathBuf> = args.root.iter().map(canonical).collect::<Result<_>>()?;
    let execution_enabled = std::env::var_os(mcp::ALLOW_EXECUTION).is_some_and(|value| value == "1");
    let interrupt = Interrupt::catch()?;
    let (home, config) = Config::for_mcp()?;
    let approval = approval_route(config.mcp_approval)?;
    let has = |toolsets: &[Toolset]| args.toolsets.iter().any(|toolset| toolsets.contains(toolset));
    let settings = Settings {
        access: Access::Agent { roots: roots.clone(), hosts: config.agent_hosts.clone() },
        execution_enabled,
        approval,
        tools: Offered::of(&args.toolsets),
    };
    // A runner on another machine cannot read this account's files, and no more can the protected runner.
    let (named, afar) = match args.connect.clone() {
        Some(Address::Account(remote @ Endpoint::Ssh(_))) => (None, Some(remote)),
        Some(service) => (Some(service), None),
        None => (None, Endpoint::by_default_for(&config)?),
    };
    let (address, beside) = match (named, afar) {
        (Some(_), _) if has(&[Toolset::Memory, Toolset::Catalogue]) => {
            return Err(Error::invalid(
                "a service does not offer the toolsets memory and catalogue",
                "Start a second server for those, without --connect.",
            ));
        }
        (Some(address), _) => (address, None),
        (None, Some(runner)) if has(&[Toolset::Change, Toolset::Memory, Toolset::Catalogue]) => {
            (runner.into(), Some(Server::new(Local::start_a_server(home, config)?, settings)))
        }
        (None, Some(runner)) => (runner.into(), None),
        (None, None) => {
            let local = Local::start_a_server(home, config)?;
            return mcp::serve(local, settings, move || interrupt.has_come()).map(|()| Exit::Passed);
        }
    };
    let adapter = Adapter {
        client: Client::new(address),
        roots,
        execution_enabled,
        approval,
        tools: Offered::of(&args.toolsets),
        open_form: Default::default(),
        closing: Default::default(),
        beside,
    };
    mcp::connect(adapter, move || interrupt.has_come()).map(|()| Exit::Passed)
}

/// The environment often comes from a file in the project, so it cannot bring back a form that the operator has ruled out.
fn approval_route(configured: ApprovalRoute) -> Result<ApprovalRoute> {
    match std::env::var_os(mcp::APPROVAL_ROUTE).unwrap_or_default().to_string_lossy().trim() {
        "" | "form" => Ok(configured),
        "terminal" => Ok(ApprovalRoute::Terminal),
        other => Err(Error::invalid(
            format!("{} is \"{other:.40}\"", mcp::APPROVAL_ROUTE),
            "Set it to `terminal` or `form`.",
        )),
    }
}
