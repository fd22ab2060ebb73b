//! The far end of `--connect ssh://HOST`: requests come on standard input, and their replies go out as they are ready.
//!
//! They go on to this account's runner: to a service's socket if it uses one, and else to a service of its own, which
//! lives as long as the connection. So SSH gives nobody more than a shell in this account would.

use std::{
    io::{self, Write},
    os::unix::net::UnixStream,
    sync::Arc,
    thread,
};

use countersign_format::{
    error::{Error, Result},
    units::{GIB, KIB},
};
use countersign_host::link;
use countersign_store::database::OWNER;
use nix::unistd::Uid;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::{
    Peer,
    client::{Endpoint, wire},
    connections::attend,
    for_accounts,
};
use crate::rules::{Caller, Service};

/// Begins the relay's first line, which a login script may print others before. The caller's id follows.
pub const GREETING: &str = "countersign relay 1 ";
pub const MAX_HEAD_BYTES: u64 = 32 * KIB;

/// The request's body follows.
#[derive(Serialize, Deserialize)]
pub struct RequestHead {
    pub number: u64,
    pub path: String,
    pub has_body: bool,
}

/// The reply's body follows.
#[derive(Serialize, Deserialize)]
pub struct ReplyHead {
    pub number: u64,
    /// Or why the service gave none.
    pub status: Result<u16, String>,
}

type Connect = Arc<dyn Fn() -> io::Result<UnixStream> + Send + Sync>;

/// Returns when the input has ended, and each run that it started here has its receipt.
pub fn serve() -> Result<()> {
    match Endpoint::by_default()? {
        Some(Endpoint::Socket(path)) => {
            relay(&format!("uid:{}", Uid::effective()), &(Arc::new(move || UnixStream::connect(&path)) as Connect))
        }
        Some(Endpoint::Ssh(further)) => {
            Err(Error::invalid(format!("the runner of that account is {further}"), "Connect to that host itself."))
        }
        None => {
            let service = Service::open_for_its_owner()?;
            let relayed = in_this_process(&service).and_then(|connect| relay(OWNER, &connect));
            service.close();
            relayed
        }
    }
}

fn relay(caller: &str, connect: &Connect) -> Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout());
    writeln!(output, "\n{GREETING}{caller}").and_then(|()| output.flush()).map_err(Error::storage)?;
    while let Ok(RequestHead { number, path, has_body }) = link::receive(&mut input, MAX_HEAD_BYTES) {
        let (Ok(body), connect) = (link::receive_bytes(&mut input, 4 * GIB), Arc::clone(connect)) else { break };
        thread::spawn(move || {
            let request = wire::Outgoing { path: &path, body: has_body.then_some(&body), cookie: None };
            let (status, body) = match connect().and_then(|stream| wire::over_a_stream(stream, &request)) {
                Ok(reply) => (Ok(reply.status), reply.body),
                Err(cause) => (Err(format!("its service: {cause}")), Vec::new()),
            };
            let mut output = io::stdout().lock();
            link::send(&mut output, &ReplyHead { number, status })?;
            link::send_bytes(&mut output, &body).and_then(|()| output.flush())
        });
    }
    Ok(())
}

fn in_this_process(service: &Arc<Service>) -> Result<Connect> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::storage)?;
    let (handle, router, service) = (runtime.handle().clone(), for_accounts(service), Arc::clone(service));
    let slots = Arc::new(Semaphore::new(service.settings().max_connections as usize));
    thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(Arc::new(move || {
        let ((ours, theirs), _within) = (UnixStream::pair()?, handle.enter());
        let slot = Arc::clone(&slots).try_acquire_owned().map_err(|_| io::Error::other("too many requests at once"))?;
        let theirs = theirs.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(theirs))?;
        handle.spawn(attend(theirs, Peer::Account(Caller::owner()), router.clone(), Arc::clone(&service), slot));
        Ok(ours)
    }))
}
