//! Cargo's settings. It has no command that reports them, so they are read from its files.

use std::{
    env,
    io::{BufRead, BufReader, Read},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    thread,
};

use toml::{Table, Value};

use super::{Registries, Registry, Tools, answer};
use crate::{model::text::parse_toml, programs::settings_text};

const MAX_REPLACEMENTS: usize = 8;

pub fn registries(tools: &Tools<'_>) -> Result<Registries, String> {
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .unwrap_or_default();
    let read = |name: &str| {
        let file = [name.to_owned(), format!("{name}.toml")]
            .map(|name| home.join(name))
            .into_iter()
            .find(|file| file.is_file());
        parse_toml::<Table>(&file.as_deref().map(settings_text).unwrap_or_default())
            .map(Value::Table)
            .map_err(|_| format!("Cargo's {name}.toml is not valid TOML"))
    };
    let files = [read("config")?, read("credentials")?];
    let setting = |keys: &[&str]| {
        let in_files = || {
            files
                .iter()
                .find_map(|file| Some(keys.iter().try_fold(file, |table, key| table.get(key))?.as_str()?.to_owned()))
        };
        env::var(format!("CARGO_{}", keys.join("_").to_uppercase().replace('-', "_"))).ok().or_else(in_files)
    };

    let replacements =
        std::iter::successors(Some("crates-io".to_owned()), |source| setting(&["source", source, "replace-with"]));
    let registry = match replacements.take(MAX_REPLACEMENTS).skip(1).last() {
        None => Registry::at(&format!("https://{}", default_host(tools)?))?,
        Some(source) => {
            let index = setting(&["source", &source, "registry"])
                .or_else(|| setting(&["registries", &source, "index"]))
                .unwrap_or_default();
            let registry = Registry::at(
                index.strip_prefix("sparse+").ok_or("only a sparse registry can stand in for the default one")?,
            )?;
            Registry {
                authorization: setting(&["registries", &source, "token"]).or(registry.authorization),
                ..registry
            }
        }
    };
    Ok(Registries {
        private: Vec::new(),
        list: vec![registry],
        proxy: setting(&["http", "proxy"]),
        certificates: setting(&["http", "cainfo"]).map(Into::into).into_iter().collect(),
    })
}

/// Cargo says which host it would ask only by asking. So it is given a proxy of ours, which notes the name and hangs up.
fn default_host(tools: &Tools<'_>) -> Result<String, String> {
    let ask = || -> Option<String> {
        let (listener, empty_home) = (TcpListener::bind("127.0.0.1:0").ok()?, tempfile::tempdir().ok()?);
        let address = listener.local_addr().ok()?;
        let mut cargo = tools.command("cargo").ok()?;
        let path = cargo.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"))?.to_owned();
        cargo
            .env_clear()
            .env("PATH", path)
            .env("CARGO_HOME", empty_home.path())
            .env("CARGO_HTTP_PROXY", address.to_string())
            .env("CARGO_NET_RETRY", "0");
        let proxy = thread::spawn(move || {
            let mut request = String::new();
            BufReader::new(listener.accept().ok()?.0.take(512)).read_line(&mut request).ok()?;
            Some(request.strip_prefix("CONNECT ")?.split(' ').next()?.to_owned())
        });
        let _ = answer(cargo.args(["install", "--quiet", "any"]));
        // Wakes the proxy, if Cargo never came.
        drop(TcpStream::connect(address));
        proxy.join().ok()?
    };
    ask().ok_or_else(|| "Cargo did not name its default registry; it must be 1.70 or later".to_owned())
}
