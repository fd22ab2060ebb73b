//! `countersign mcp`

use std::path::PathBuf;

use super::{output::Exit, signals::Interrupt};
use crate::{
    app::App,
    mcp::{self, Settings, Toolset},
    model::error::{Error, Result},
    source::Access,
};

#[derive(clap::Args)]
#[command(after_help = "Execution is off unless COUNTERSIGN_MCP_ALLOW_EXECUTION=1 is in the environment.")]
pub struct Args {
    /// A folder under which the agent may name repositories. May be repeated [default: .]
    #[arg(long, value_name = "DIR", default_value = ".", hide_default_value = true)]
    root: Vec<PathBuf>,
    /// The groups of tools to offer, separated by commas
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "run")]
    toolsets: Vec<Toolset>,
}

pub fn run(args: Args) -> Result<Exit> {
    let canonical = |root: &PathBuf| {
        let folder = root.canonicalize().ok().filter(|real| real.is_dir());
        folder.ok_or_else(|| {
            Error::invalid(format!("the root {} is not a folder", root.display()), "Give --root a folder that exists.")
        })
    };
    let roots = args.root.iter().map(canonical).collect::<Result<_>>()?;
    let app = App::open()?;
    let settings = Settings {
        access: Access::Agent { roots, hosts: app.config.agent_hosts.clone() },
        execution_enabled: std::env::var_os(mcp::ALLOW_EXECUTION).is_some_and(|value| value == "1"),
        toolsets: args.toolsets,
    };
    let interrupt = Interrupt::catch()?;
    mcp::serve(app, settings, move || interrupt.has_come()).map(|()| Exit::Passed)
}
