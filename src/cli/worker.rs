//! `countersign worker`

use std::{net::SocketAddr, sync::Arc};

use countersign_fleet::Worker;
use countersign_format::error::Result;
use countersign_host::{
    output::{Exit, Output},
    signals::Interrupt,
};
use countersign_records::Local;
use countersign_service::http::monitor;
use serde::Serialize;

#[derive(clap::Args)]
#[command(after_help = "It needs `database` and `service_keys` under [fleet] in config.toml.
On SIGTERM or Ctrl-C it takes no more jobs, and ends when those that it has are done.")]
pub struct Args {
    /// Serve /healthz and /metrics at this address and port
    #[arg(long, value_name = "ADDR")]
    monitor: Option<SocketAddr>,
}

#[derive(Serialize)]
struct Working {
    key_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    monitor: Option<String>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let (interrupt, (home, config)) = (Interrupt::catch()?, Local::settings()?);
    let worker = Arc::new(Worker::new(Local::start_a_server(home, config)?)?);
    let monitor = args.monitor.map(|address| monitor::serve(address, worker.clone())).transpose()?;
    let working = Working { key_id: worker.key_id(), monitor };
    let announce = || output.print(&working, |working| format!("Working as {}\n", working.key_id)).map(drop);
    worker.work(announce, || interrupt.has_come()).map(|()| Exit::Passed)
}
