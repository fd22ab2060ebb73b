//! npm's settings, which pnpm and yarn read too. npm reports all but the logins, which are in its files.

use std::{collections::BTreeMap, env, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Registries, Registry, Tools, answer, basic};
use crate::programs::settings_text;

pub fn registries(tools: &Tools<'_>) -> Result<Registries, String> {
    let reported = answer(tools.command("npm")?.args(["config", "list", "--json"]))?;
    let settings: BTreeMap<String, Value> =
        serde_json::from_str(&reported).map_err(|_| "npm's settings cannot be read")?;
    let setting = |name: &str| settings.get(name).and_then(Value::as_str);
    let files: String = ["globalconfig", "userconfig"]
        .into_iter()
        .filter_map(setting)
        .map(|file| settings_text(Path::new(file)) + "\n")
        .collect();
    let in_files = files
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim().to_owned(), expand(value.trim().trim_matches('"'))));
    let in_environment = env::vars_os().filter_map(|(name, value)| {
        let (prefix, key) = name.to_str()?.split_at_checked("npm_config_".len())?;
        prefix.eq_ignore_ascii_case("npm_config_").then_some((key.to_owned(), value.into_string().ok()?))
    });
    let secrets: BTreeMap<String, String> = in_files.chain(in_environment).collect();

    let scopes = settings.keys().filter_map(|key| key.strip_suffix(":registry")).filter(|scope| scope.starts_with('@'));
    let mut list = Vec::new();
    for scope in [None].into_iter().chain(scopes.map(Some)) {
        let key = scope.map_or_else(|| "registry".to_owned(), |scope| format!("{scope}:registry"));
        // What npm reports has any password in the address blanked.
        let address = setting(&key)
            .map(|shown| secrets.get(&key).filter(|_| shown.contains("***")).map_or(shown, String::as_str));
        let registry = Registry::at(address.unwrap_or_default())?;
        list.push(Registry {
            authorization: login(&registry, &secrets).or(registry.authorization),
            url: registry.url,
            scope: scope.map(str::to_owned),
        });
    }
    let proxy = ["https-proxy", "proxy"]
        .into_iter()
        .find_map(|key| secrets.get(key).cloned().or_else(|| setting(key).map(str::to_owned)));
    let certificates = setting("cafile")
        .map(Into::into)
        .into_iter()
        .chain(env::var_os("NODE_EXTRA_CA_CERTS").map(Into::into))
        .collect();
    Ok(Registries { list, proxy, certificates, ..Registries::default() })
}

/// Under `//host/path/:`, from the longest path to the shortest.
fn login(registry: &Registry, secrets: &BTreeMap<String, String>) -> Option<String> {
    let address = &registry.url[url::Position::BeforeHost..];
    address.rmatch_indices('/').find_map(|(end, _)| {
        let field = |name: &str| {
            ["/", ""].into_iter().find_map(|slash| secrets.get(&format!("//{}{slash}:{name}", &address[..end])))
        };
        let pair = || {
            Some(basic(field("username")?, &String::from_utf8(BASE64_STANDARD.decode(field("_password")?).ok()?).ok()?))
        };
        field("_authToken")
            .map(|token| format!("Bearer {token}"))
            .or_else(|| field("_auth").map(|pair| format!("Basic {pair}")))
            .or_else(pair)
    })
}

/// `${NAME}` stands for a variable.
fn expand(value: &str) -> String {
    let mut parts = value.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |done, part| match part.split_once('}') {
        Some((name, rest)) => done + &env::var(name.trim_end_matches('?')).unwrap_or_default() + rest,
        None => done + part,
    })
}
