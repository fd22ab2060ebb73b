//! The other end: a client of one service, for `--connect`.
//!
//! It sends each request once, follows no redirect, and keeps the cookie in memory, where only the
//! `Cookie` header reads it. It opens one session in its life, and never a second.

mod endpoint;
mod plans;
mod ssh;
pub(super) mod wire;

use std::{
    os::unix::net::UnixStream,
    path::PathBuf,
    str::FromStr,
    sync::{Mutex, PoisonError},
};

use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    run::RunView,
};
use countersign_planner::PlanRequest;
use countersign_records::bundle::Bundle;
use countersign_source::Parcel;
use countersign_store::{config, database::OWNER};
use nix::unistd::Uid;
use serde::{Serialize, de::DeserializeOwned};
use url::Host;

pub use self::endpoint::{ACCOUNTS, CHOICE, Endpoint};
use self::{
    ssh::Tunnel,
    wire::{Incoming, Outgoing},
};
use super::{cookie, socket::Cover};

#[derive(Debug, Clone)]
pub enum Address {
    /// A scheme, a host and a port.
    Origin(String),
    Account(Endpoint),
}

pub struct Client {
    way: Way,
    cookie: Mutex<Option<String>>,
}

enum Way {
    Origin(String),
    Socket(PathBuf),
    Ssh(Box<Tunnel>),
}

impl From<Endpoint> for Address {
    fn from(endpoint: Endpoint) -> Self {
        Self::Account(endpoint)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if ["ssh:", "unix:", "/"].iter().any(|start| text.starts_with(start)) {
            return Ok(Self::Account(text.parse()?));
        }
        let url = config::origin(text).ok_or("give the service's URL, with no path, unix:PATH or ssh://HOST")?;
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        };
        if url.scheme() != "https" && !is_loopback {
            return Err("only https keeps a session secret on its way to another machine".to_owned());
        }
        Ok(Self::Origin(url.origin().ascii_serialization()))
    }
}

impl Client {
    pub fn new(address: Address) -> Self {
        let way = match address {
            Address::Origin(origin) => Way::Origin(origin),
            Address::Account(Endpoint::Socket(path)) => Way::Socket(path),
            Address::Account(Endpoint::Ssh(address)) => Way::Ssh(Tunnel::new(address).into()),
        };
        Self { way, cookie: Mutex::default() }
    }

    /// Whether the service knows us by our account, and not as a visitor.
    pub fn is_an_accounts(&self) -> bool {
        !matches!(self.way, Way::Origin(_))
    }

    /// None unless the runner is reached over SSH.
    pub fn remote(&self) -> Option<Endpoint> {
        if let Way::Ssh(tunnel) = &self.way { Some(Endpoint::Ssh(tunnel.address().clone())) } else { None }
    }

    /// None for a visitor, and for the socket that every command goes to anyway.
    pub fn elsewhere(&self) -> Option<Endpoint> {
        let Way::Socket(path) = &self.way else { return self.remote() };
        Some(Endpoint::Socket(path.clone())).filter(|it| Endpoint::by_default().ok().flatten().as_ref() != Some(it))
    }

    /// Whether the runner is that of the very account that SSH logs in to.
    pub fn is_the_owners(&self) -> bool {
        self.caller() == OWNER
    }

    /// The service puts the sender's id before a source. To the sender it is a folder of their own.
    pub fn folder_of<'s>(&self, source: &'s str) -> &'s str {
        source.strip_prefix(&self.caller()).and_then(|rest| rest.strip_prefix(':')).unwrap_or(source)
    }

    /// A runner does not know by which name SSH reaches it, so the command that it gives a human is mended here.
    pub fn directed(&self, mut run: RunView) -> RunView {
        if let Some((awaiting, remote)) = run.awaiting.as_mut().zip(self.remote()) {
            awaiting.command = format!("countersign approve --connect {remote} {:.12}", run.run_id);
        }
        run
    }

    /// For whoever sent its source.
    pub fn with_its_folder(&self, run: RunView) -> RunView {
        self.directed(RunView { source: self.folder_of(&run.source).to_owned(), ..run })
    }

    /// `path` begins with a slash, and holds nothing that was not parsed or encoded.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(path, None)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.call(path, Some(&serde_json::to_vec(body).map_err(Error::storage)?))
    }

    pub fn bundle(&self, run: &RunId, with_logs: bool) -> Result<Bundle> {
        let path = &format!("/v1/runs/{run}/receipt.tar");
        let reply = self.exchange(&Outgoing { path, body: None, cookie: self.session()?.as_deref() })?;
        if reply.status != 200 {
            read::<serde::de::IgnoredAny>(&reply)?;
        }
        Bundle::from_tar(&reply.body).map(|bundle| if with_logs { bundle } else { bundle.without_blobs() })
    }

    fn send_parcel<T: DeserializeOwned>(&self, request: PlanRequest, Parcel { label, pack }: Parcel) -> Result<T> {
        let cover = serde_json::to_vec(&Cover { request, label }).map_err(Error::storage)?;
        self.call("/v1/parcels", Some(&[&cover, &b"\n"[..], &pack].concat()))
    }

    fn call<T: DeserializeOwned>(&self, path: &str, body: Option<&[u8]>) -> Result<T> {
        let cookie = self.session()?;
        read(&self.exchange(&Outgoing { path, body, cookie: cookie.as_deref() })?).map_err(|why| match why.code {
            Code::NoSession => Error {
                hint: "A new session could not see this one's plans and runs, so none was opened. \
                       The human can restart this program to get one."
                    .to_owned(),
                ..why
            },
            _ => why,
        })
    }

    fn session(&self) -> Result<Option<String>> {
        let mut cookie = self.cookie.lock().unwrap_or_else(PoisonError::into_inner);
        if cookie.is_none() && !self.is_an_accounts() {
            let opening = Outgoing { path: "/v1/session", body: Some(br#"{"door":"mcp"}"#), cookie: None };
            let opened = self.exchange(&opening)?;
            read::<serde::de::IgnoredAny>(&opened)?;
            let mut pairs = opened.cookies.iter().filter_map(|line| line.split(';').next());
            let ours = pairs.find(|pair| pair.split('=').next() == Some(cookie::NAME));
            *cookie = Some(ours.ok_or_else(|| unreachable("it opened no session"))?.to_owned());
        }
        Ok(cookie.clone())
    }

    fn exchange(&self, request: &Outgoing<'_>) -> Result<Incoming> {
        match &self.way {
            Way::Origin(origin) => {
                wire::over_the_network(origin, request).map_err(|cause| unreachable(&format!("{origin}: {cause}")))
            }
            Way::Socket(path) => UnixStream::connect(path)
                .and_then(|stream| wire::over_a_stream(stream, request))
                .map_err(|cause| unreachable(&format!("{}: {cause}", path.display()))),
            Way::Ssh(tunnel) => tunnel.exchange(request).map_err(|cause| {
                let hint = "See that ssh can run `countersign --version` there. If it is not on that PATH, give \
                            ssh://HOST/path/to/countersign. The request was not sent again.";
                Error { hint: hint.to_owned(), ..unreachable(&format!("{}: {cause}", tunnel.address())) }
            }),
        }
    }

    fn caller(&self) -> String {
        match &self.way {
            Way::Ssh(tunnel) => tunnel.caller().unwrap_or_default(),
            _ => format!("uid:{}", Uid::effective()),
        }
    }
}

fn read<T: DeserializeOwned>(reply: &Incoming) -> Result<T> {
    // The body is left out, as it may repeat the cookie.
    let foreign = |_| unreachable(&format!("its reply, with status {}, is not one of countersign's", reply.status));
    match reply.status {
        200 => serde_json::from_slice(&reply.body).map_err(foreign),
        _ => Err(serde_json::from_slice(&reply.body).map_err(foreign)?),
    }
}

fn unreachable(cause: &str) -> Error {
    Error::new(
        Code::ServiceUnreachable,
        format!("the service did not answer: {cause}"),
        "Check that it runs (`systemctl status countersign`), and that --connect names it. The request was not sent again.",
    )
}
