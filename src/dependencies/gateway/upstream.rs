//! The gateway's client side: the user's proxy, certificates and logins.

use std::{
    io::{Cursor, Read},
    time::Duration,
};

use ureq::{
    Agent, Proxy,
    config::Config,
    http::Uri,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};
use url::Url;

use crate::{
    dependencies::{Registries, registries::Registry},
    files,
    model::{
        error::{Code, Error, Result},
        units::MIB,
    },
    source::Guard,
};

const MAX_REDIRECTS: usize = 5;

pub struct Upstream {
    agent: Agent,
    registries: Vec<Registry>,
}

pub struct Reply {
    pub status: u16,
    pub reason: String,
    pub content_type: String,
    pub length: Option<u64>,
    /// Where it came from in the end.
    pub url: Option<Url>,
    pub body: Box<dyn Read + Send>,
}

/// Gives the client only addresses that the service's fetch guard has judged.
#[derive(Debug)]
struct Guarded(Guard);

impl Resolver for Guarded {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let url = Url::parse(&uri.to_string()).map_err(std::io::Error::other)?;
        let mut resolved = self.empty();
        let judged = self.0.addresses(&url).map_err(std::io::Error::other)?;
        judged.into_iter().take(8).for_each(|address| resolved.push(address));
        Ok(resolved)
    }
}

impl Reply {
    /// Package managers print the reason phrase, or the body, so the cause goes in both.
    pub fn of_ours(status: u16, why: &str) -> Self {
        let reason: String = why.chars().filter(|c| c.is_ascii_graphic() || *c == ' ').take(200).collect();
        let (length, body) = (Some(reason.len() as u64), Box::new(Cursor::new(reason.clone())));
        Self { status, reason, content_type: "text/plain".to_owned(), length, url: None, body }
    }
}

impl Upstream {
    pub fn new(Registries { list, proxy, certificates, .. }: Registries, guard: Option<Guard>) -> Result<Self> {
        let mut roots = crate::outbound::system_roots();
        for pem in certificates.iter().filter_map(|file| files::read_bounded(file, 8 * MIB).ok()) {
            roots.extend(
                parse_pem(&pem)
                    .flatten()
                    .filter_map(|item| if let PemItem::Certificate(root) = item { Some(root) } else { None }),
            );
        }
        let from_environment = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"]
            .iter()
            .any(|name| std::env::var(name).ok() == proxy);
        let own = proxy.as_deref().filter(|_| !from_environment).map(Proxy::new).transpose();
        let own = own.map_err(|_| {
            Error::new(Code::InvalidConfig, "the package manager's proxy setting is not a URL", "Correct it.")
        })?;
        let config = Agent::config_builder()
            // A proxy would resolve names itself, where the guard cannot judge them.
            .proxy(own.or_else(Proxy::try_from_env).filter(|_| guard.is_none()))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots)).build())
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(32)
            .max_idle_connections_per_host(16)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_per_read(Some(Duration::from_secs(180)))
            .user_agent(concat!("countersign/", env!("CARGO_PKG_VERSION")));
        let agent = match guard {
            // The operator configured the registries, so they may be private. What they name or redirect to may not.
            Some(guard) => {
                let guard = list.iter().fold(guard, |guard, registry| guard.trusting(&registry.url));
                Agent::with_parts(config.build(), DefaultConnector::new(), Guarded(guard))
            }
            None => config.build().new_agent(),
        };
        Ok(Self { agent, registries: list })
    }

    pub fn registries(&self) -> &[Registry] {
        &self.registries
    }

    /// Follows redirects itself, so that a login goes only to the origin that it is for.
    pub fn get(&self, mut url: Url, accept: &str) -> Result<Reply, String> {
        if url.scheme() == "file" {
            return Ok(self.local(&url).unwrap_or_else(|| Reply::of_ours(404, "Not Found")));
        }
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.agent.get(&url[..url::Position::AfterQuery]).header("Accept", accept);
            if let Some(authorization) = self.login(&url) {
                request = request.header("Authorization", authorization);
            }
            let response =
                request.call().map_err(|cause| format!("{}: {cause}", url.host_str().unwrap_or_default()))?;
            let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
            let status = response.status();
            if let Some(next) = header("location").filter(|_| status.is_redirection()) {
                let safe = |next: &Url| next.scheme() == "https" || (next.scheme(), url.scheme()) == ("http", "http");
                url =
                    url.join(next).ok().filter(safe).ok_or("the registry redirects to an address that is not https")?;
                continue;
            }
            // An error page might repeat the login back.
            if !status.is_success() {
                return Ok(Reply::of_ours(status.as_u16(), status.canonical_reason().unwrap_or("Error")));
            }
            let content_type = header("content-type").unwrap_or("application/octet-stream").to_owned();
            let (length, body) = (response.body().content_length(), Box::new(response.into_body().into_reader()));
            return Ok(Reply {
                status: status.as_u16(),
                reason: "OK".to_owned(),
                content_type,
                length,
                url: Some(url),
                body,
            });
        }
        Err("the registry redirects too often".to_owned())
    }

    /// That of the registry that `url` lies under, else of any on the same origin.
    fn login(&self, url: &Url) -> Option<&str> {
        let same_origin = self
            .registries
            .iter()
            .filter(|registry| registry.url.origin() == url.origin() && registry.authorization.is_some());
        let closest = same_origin.max_by_key(|registry| {
            url.as_str().starts_with(registry.url.as_str()).then_some(registry.url.as_str().len())
        });
        closest?.authorization.as_deref()
    }

    /// A Go proxy may be a folder.
    fn local(&self, url: &Url) -> Option<Reply> {
        let path = url.to_file_path().ok()?.canonicalize().ok()?;
        self.registries
            .iter()
            .filter_map(|registry| registry.url.to_file_path().ok()?.canonicalize().ok())
            .find(|folder| path.starts_with(folder))?;
        let file = files::open_regular(&path).ok()?;
        Some(Reply { length: Some(file.metadata().ok()?.len()), body: Box::new(file), ..Reply::of_ours(200, "OK") })
    }
}
