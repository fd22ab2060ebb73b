//! The HTTP client for a server that the operator has named.

use std::time::Duration;

use ureq::{
    Agent, Proxy,
    tls::{Certificate, RootCerts, TlsConfig},
};
use url::Url;

/// It follows no redirect, takes no status for an error, and has no time limit but on connecting.
/// Only https goes through the user's proxy, which would read anything else.
pub fn agent_for(url: &Url) -> Agent {
    let mut config = Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    if url.scheme() == "https" {
        config = config.tls_config(tls_trusting(&system_roots())).proxy(Proxy::try_from_env());
    }
    let config = config.user_agent(concat!("countersign/", env!("CARGO_PKG_VERSION")));
    config.timeout_connect(Some(Duration::from_secs(30))).build().new_agent()
}

pub fn tls_trusting(roots: &[Certificate<'static>]) -> TlsConfig {
    TlsConfig::builder().root_certs(RootCerts::new_with_certs(roots)).build()
}

/// The bundle that macOS ships. Its keychain can be read only by a program that was linked against Apple's SDK.
#[cfg(target_os = "macos")]
pub fn system_roots() -> Vec<Certificate<'static>> {
    let named = std::env::var_os("SSL_CERT_FILE").filter(|file| !file.is_empty());
    let bundle = std::fs::read(named.unwrap_or_else(|| "/etc/ssl/cert.pem".into())).unwrap_or_default();
    let certificate = |item| if let ureq::tls::PemItem::Certificate(root) = item { Some(root) } else { None };
    ureq::tls::parse_pem(&bundle).flatten().filter_map(certificate).collect()
}

#[cfg(not(target_os = "macos"))]
pub fn system_roots() -> Vec<Certificate<'static>> {
    use std::env;

    let mut roots = rustls_native_certs::load_native_certs().certs;
    // That takes an empty variable for the name of a file, and looks no further.
    let names_no_folder = env::var_os("SSL_CERT_DIR").is_none_or(|folders| folders.is_empty());
    if names_no_folder && env::var_os("SSL_CERT_FILE").is_some_and(|file| file.is_empty()) {
        let usual = openssl_probe::probe();
        let folder = usual.cert_dir.first().map(AsRef::as_ref);
        roots = rustls_native_certs::load_certs_from_paths(usual.cert_file.as_deref(), folder).certs;
    }
    roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use std::{env, process::Command};

    /// Runs itself again, as a test cannot safely set a variable in its own process.
    #[test]
    fn an_empty_certificate_file_variable_is_one_that_is_not_set() {
        const COUNTING: &str = "COUNT_THE_ROOTS";
        if env::var_os(COUNTING).is_some() {
            return eprint!("{}", super::system_roots().len());
        }
        let count = |file: Option<&str>| -> usize {
            let mut again = Command::new(env::current_exe().unwrap());
            again.args(["an_empty_certificate_file_variable", "--nocapture"]).env_clear().env(COUNTING, "1");
            let printed = again.envs(file.map(|file| ("SSL_CERT_FILE", file))).output().unwrap().stderr;
            String::from_utf8(printed).unwrap().parse().unwrap()
        };
        assert_eq!([count(Some("")), count(Some("/dev/null"))], [count(None), 0]);
    }
}
