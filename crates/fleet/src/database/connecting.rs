//! From the operator's URL to a connection. No error repeats the URL, which may hold a password.

use std::{error::Error as _, net::IpAddr, sync::Arc, time::Duration};

use countersign_fetch::outbound::system_roots;
use countersign_format::error::{Code, Error, Result};
use countersign_store::config::DatabaseUrl;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tokio_postgres::{
    Client, Config, Connection, Socket,
    config::{Host, SslMode},
    error::SqlState,
    tls::MakeTlsConnect,
};
use tokio_postgres_rustls::MakeRustlsConnect;

const PATIENCE: Duration = Duration::from_secs(5);

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

#[derive(Clone)]
pub struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Connector {
    pub fn new(url: &DatabaseUrl) -> Result<Self> {
        let (place, query) = url.expose().split_once('?').unwrap_or((url.expose(), ""));
        if !["postgres://", "postgresql://"].iter().any(|scheme| place.starts_with(scheme)) {
            return Err(unusable("is not a PostgreSQL URL"));
        }
        // tokio-postgres knows neither `sslrootcert` nor `verify-full`, which is what we always do.
        let value_of = |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|it| it.1);
        let is_for_tls = |pair: &&str| pair.starts_with("sslmode=") || pair.starts_with("sslrootcert=");
        let rest: Vec<&str> = query.split('&').filter(|pair| !is_for_tls(pair)).collect();
        let mut config: Config =
            format!("{place}?{}", rest.join("&")).parse().map_err(|cause: tokio_postgres::Error| {
                unusable(&format!("cannot be read: {}", cause.source().map(ToString::to_string).unwrap_or_default()))
            })?;

        let is_near =
            config.get_hosts().iter().all(is_this_machine) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let uses_tls = match value_of("sslmode").as_deref() {
            None | Some("allow" | "prefer") => !is_near,
            Some("require" | "verify-ca" | "verify-full") => true,
            Some("disable") if is_near => false,
            Some("disable") => return Err(unusable("turns TLS off, for a host that is not on loopback")),
            Some(_) => return Err(unusable("has an sslmode that PostgreSQL does not know")),
        };
        config.ssl_mode(if uses_tls { SslMode::Require } else { SslMode::Disable });
        config.application_name("countersign").connect_timeout(PATIENCE).keepalives_idle(PATIENCE * 2);
        let roots = if uses_tls { roots(value_of("sslrootcert").as_deref())? } else { RootCertStore::empty() };
        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions().map_err(Error::storage)?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_root_certificates(roots).with_no_client_auth()) })
    }

    pub async fn connect(&self) -> Result<(Client, Connection<Socket, Stream>)> {
        let connected = tokio::time::timeout(PATIENCE, self.config.connect(self.tls.clone())).await;
        connected.map_err(|_| away("it took too long to connect"))?.map_err(|cause| failure(&cause))
    }
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    }
}

fn roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates: Vec<CertificateDer<'_>> = match file.filter(|file| *file != "system") {
        None => system_roots().iter().map(|root| root.der().to_vec().into()).collect(),
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|cause| unusable(&format!("has an sslrootcert that cannot be read: {cause}")))?,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Ok(roots)
}

/// Tells a database that may come back from one that refuses us, and from a query that failed.
pub fn failure(cause: &tokio_postgres::Error) -> Error {
    let Some(told) = cause.as_db_error() else {
        let said = cause.source().map_or_else(|| cause.to_string(), |source| format!("{cause}: {source}"));
        return away(&said);
    };
    let (code, message) = (told.code(), told.message());
    match code.code().get(..2).unwrap_or_default() {
        // Connection exceptions, insufficient resources, and operator intervention.
        "08" | "53" | "57" => away(message),
        "28" | "3D" => unusable(&format!("is refused: {message}")),
        _ if [SqlState::UNDEFINED_TABLE, SqlState::INVALID_SCHEMA_NAME].contains(code) => Error::new(
            Code::InvalidConfig,
            format!("the database is not set up: {message}"),
            "Run `countersign fleet init`.",
        ),
        _ => {
            Error::new(Code::StorageFailed, format!("the fleet's database failed: {message}"), "Its log may say more.")
        }
    }
}

pub fn away(cause: &str) -> Error {
    let hint = "Try again when it is back. Runs that have started go on, and their receipts arrive then.";
    let error = Error::new(Code::DatabaseUnavailable, format!("the fleet's database is away: {cause}"), hint);
    Error { retry_after_seconds: Some(5), ..error }
}

fn unusable(why: &str) -> Error {
    let hint =
        "Correct it in config.toml. Its form is postgres://USER:PASSWORD@HOST/DATABASE, with %XX for other signs.";
    Error::new(Code::InvalidConfig, format!("fleet.database {why}"), hint)
}
