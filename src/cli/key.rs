//! `countersign key`

use countersign_format::{approval::Role, error::Result};
use countersign_host::output::{self, Exit, Output};
use countersign_records::Local;
use countersign_runner::ListedKey;
use countersign_service::http::client::Endpoint;
use serde::Serialize;

use super::backend::Backend;

#[derive(clap::Args)]
pub struct Args {
    /// Make a new key first. The old one signs no more, and its receipts still verify under its public half
    #[arg(long)]
    rotate: bool,
    /// The key that signs the runs of a service's visitors
    #[arg(long)]
    visitor: bool,
    /// List every key, retired ones too
    #[arg(long, conflicts_with_all = ["rotate", "visitor"])]
    all: bool,
    /// Of the runner at ssh://HOST or unix:PATH
    #[arg(long, value_name = "ADDRESS")]
    connect: Option<Endpoint>,
}

#[derive(Serialize)]
struct Key {
    key_id: String,
    public_key: String,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let backend = Backend::at(args.connect.clone(), Local::start)?;
    let role = if args.visitor { Role::Visitor } else { Role::Runner };
    if args.rotate {
        backend.only_local("key --rotate")?.runner.rotate_key(role)?;
        output::warn("receipts are now signed with this key; add it to every policy that should count them");
    }
    let is_in_a_fleet = backend.local().is_some_and(|local| local.config.fleet.is_some());
    let key = backend.current_key(role)?;
    if !args.all {
        let public_key = if args.visitor && is_in_a_fleet { key.labelled() } else { key.public_key };
        return output.print(&Key { key_id: key.key_id, public_key }, |key| key.public_key.clone());
    }
    if is_in_a_fleet {
        backend.current_key(Role::Visitor)?;
    }
    output.print(&backend.keys()?, |keys| keys.iter().map(ListedKey::labelled).collect::<Vec<_>>().join("\n"))
}
