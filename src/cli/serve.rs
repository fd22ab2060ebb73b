//! `countersign serve`

use std::net::SocketAddr;

use countersign_format::error::Result;
use countersign_host::{
    output::{self, Exit, Output},
    signals::Interrupt,
};
use countersign_service::{http, rules::Service, telegram::Bot};
use serde::Serialize;

#[derive(clap::Args)]
#[command(after_help = "Execution is off unless config.toml has `allow_execution = true` under [service].")]
pub struct Args {
    /// The address and port for visitors. Port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8642")]
    listen: SocketAddr,
    /// Serve /healthz and /metrics at this address and port
    #[arg(long, value_name = "ADDR")]
    monitor: Option<SocketAddr>,
}

#[derive(Serialize)]
struct Listening {
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    monitor: Option<String>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let interrupt = Interrupt::catch()?;
    let service = Service::open()?;
    let bot = Bot::configured(&service)?;
    if !args.listen.ip().is_loopback() {
        output::warn("this is plain HTTP, in which a session's cookie can be read; docs/service.md puts TLS in front");
    }
    let monitor = args.monitor.map(|address| http::monitor::serve(address, service.clone())).transpose()?;
    let announce = |url| {
        // Not before the port is ours: a service that fails to start must take no message.
        bot.iter().for_each(Bot::start);
        output.print(&Listening { url, monitor }, |listening| format!("{}\n", listening.url)).map(drop)
    };
    let has_its_runner = || service.require_its_runner().is_ok();
    http::serve(&service, args.listen, announce, || interrupt.has_come() || !has_its_runner())?;
    if interrupt.has_come() { Ok(Exit::Passed) } else { service.require_its_runner().map(|()| Exit::Passed) }
}
