//! The user's own registries, logins, proxy and certificates, as each package manager reports them.
//! They are asked from `/`, where no project's configuration is in reach. Logins never leave this process.

mod cargo;
mod npm;

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use url::Url;

use crate::{
    ecosystems::OtherIndex,
    model::{
        dependencies::Ecosystem,
        error::{Code, Error, Result},
        ids::Sha256,
        plan::{Blocked, Toolchain},
    },
    programs::{Running, SYSTEM_PATH, settings_text},
};

const PUBLIC_REGISTRIES: [&str; 4] = ["pypi.org", "pypi.python.org", "registry.npmjs.org", "registry.yarnpkg.com"];

#[derive(Default)]
pub struct Registries {
    pub list: Vec<Registry>,
    /// None leaves it to the usual variables.
    pub proxy: Option<String>,
    /// Trusted beside the system's roots.
    pub certificates: Vec<PathBuf>,
    /// Patterns of the Go modules that no proxy may be asked for.
    pub private: Vec<String>,
}

pub struct Registry {
    /// Ends in a slash, and has no login in it.
    pub url: Url,
    /// The value of the header.
    pub authorization: Option<String>,
    /// The npm scope that it alone serves.
    pub scope: Option<String>,
}

impl Registries {
    pub fn of(ecosystem: Ecosystem, toolchains: &[Toolchain]) -> Result<Self> {
        let tools = Tools(toolchains);
        let found = match ecosystem {
            Ecosystem::Python => pip(&tools),
            Ecosystem::Node => npm::registries(&tools),
            Ecosystem::Cargo => cargo::registries(&tools),
            Ecosystem::Go => go(&tools),
        };
        found
            .and_then(|found| if found.list.is_empty() { Err("none is configured".to_owned()) } else { Ok(found) })
            .map_err(|cause| {
                Error::new(
                    Code::InvalidConfig,
                    format!("the {} registry is not known: {cause}", ecosystem.name()),
                    "See that the package manager itself can install packages on this machine.",
                )
            })
    }

    /// As a plan shows them. Some registries put a token in the path, so a part that is not a short word is shown by its hash.
    pub fn names(&self) -> Vec<String> {
        let part = |part: &str| {
            let is_a_word = part.len() <= 12 && part.chars().all(|c| c.is_ascii_lowercase() || "-_".contains(c));
            if is_a_word { part.to_owned() } else { format!("<{:.8}>", Sha256::of(part.as_bytes())) }
        };
        let name = |Registry { url, scope, .. }: &Registry| {
            let path: Vec<String> = url.path().split('/').map(part).collect();
            format!(
                "{}{}{}",
                scope.as_ref().map(|scope| format!("{scope}:")).unwrap_or_default(),
                &url[..url::Position::BeforePath],
                path.join("/")
            )
        };
        self.list.iter().map(name).collect()
    }
}

impl Registries {
    /// Why asking these would fetch a package by its name from where the project does not take it.
    /// `go_modules` are the texts of a project's `go.mod` files.
    pub fn would_confuse<'a>(
        &self,
        named: &[OtherIndex],
        go_modules: impl Iterator<Item = &'a str>,
    ) -> Option<Blocked> {
        let required = go_modules.flat_map(str::lines).filter(|line| !line.starts_with("module"));
        let mut required = required.flat_map(str::split_whitespace).map(|word| word.trim_matches('"'));
        if let Some(module) = required.find(|module| self.is_private(module)) {
            return Some(Blocked {
                reason: format!("GOPRIVATE or GONOPROXY keeps the module {module:.200} from every proxy"),
                fix: "Commit it with `go mod vendor`, or set GONOPROXY=none if your own proxy serves it.".to_owned(),
            });
        }
        let index = named.iter().find(|index| !self.serves_alike(index))?;
        let host = Url::parse(&index.address).ok().and_then(|url| Some(url.host_str()?.to_owned()));
        let place = host.unwrap_or_else(|| "a place of its own".to_owned());
        let only = if index.is_exclusive && index.scope.is_none() { "the only one" } else { "one" };
        Some(Blocked {
            reason: format!(
                "{} takes packages from {place:.200}, and no other registry may stand in for that",
                index.from
            ),
            fix: format!("Make that registry {only} in your package manager's own settings, and plan again."),
        })
    }

    fn serves_alike(&self, index: &OtherIndex) -> bool {
        let Ok(Registry { url, .. }) = Registry::at(&index.address) else { return false };
        // The user's own registry stands for the public one.
        if url.host_str().is_some_and(|host| PUBLIC_REGISTRIES.contains(&host)) {
            return true;
        }
        let in_scope = |scope| self.list.iter().filter(move |registry| registry.scope.as_ref() == scope);
        let has_its_own = index.scope.is_some() && in_scope(index.scope.as_ref()).next().is_some();
        let mut asked = in_scope(index.scope.as_ref().filter(|_| has_its_own)).map(|registry| &registry.url);
        if index.is_exclusive { asked.all(|known| *known == url) } else { asked.any(|known| *known == url) }
    }

    /// A pattern matches the first names of a module's path.
    fn is_private(&self, module: &str) -> bool {
        self.private.iter().any(|pattern| {
            let pattern = pattern.trim_end_matches('/');
            let start: Vec<&str> = module.split('/').take(pattern.split('/').count()).collect();
            start[0].contains('.') && glob::Pattern::new(pattern).is_ok_and(|it| it.matches(&start.join("/")))
        })
    }
}

impl Registry {
    /// A login in the address, or else in `.netrc`, becomes the authorization.
    fn at(address: &str) -> Result<Self, String> {
        let mut url = Url::parse(address)
            .ok()
            .filter(|url| ["https", "http", "file"].contains(&url.scheme()))
            .ok_or("its address is not an http, https or file URL")?;
        let decoded = |part: &str| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
        let in_address = (!url.username().is_empty())
            .then(|| basic(&decoded(url.username()), &decoded(url.password().unwrap_or_default())));
        let _ = url.set_password(None).and_then(|()| url.set_username(""));
        url.set_query(None);
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self { authorization: in_address.or_else(|| netrc(url.host_str()?)), url, scope: None })
    }
}

struct Tools<'a>(&'a [Toolchain]);

impl Tools<'_> {
    /// With the user's environment, which is part of their settings, but with the plan's programs.
    fn command(&self, name: &str) -> Result<Command, String> {
        let mut command = Command::new(&super::installed(self.0, name).ok_or(format!("{name} is not installed"))?.path);
        let folders =
            self.0.iter().filter(|tool| tool.version.is_some()).filter_map(|tool| Path::new(&tool.path).parent());
        let path = env::join_paths(folders.chain(SYSTEM_PATH.map(Path::new))).map_err(|cause| cause.to_string())?;
        command.env("PATH", path).env_remove("NODE_OPTIONS").current_dir("/").stdin(Stdio::null());
        Ok(command)
    }
}

/// What it complains of is not repeated: that may quote a login.
fn answer(command: &mut Command) -> Result<String, String> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    match Running::start(command, Duration::from_secs(60)).and_then(Running::finish) {
        Ok((stdout, ended)) if ended.status.success() => Ok(String::from_utf8_lossy(&stdout).into_owned()),
        _ => Err(format!("{name} did not report its settings")),
    }
}

fn pip(tools: &Tools<'_>) -> Result<Registries, String> {
    #[derive(Deserialize)]
    struct Settings {
        indexes: Vec<String>,
        proxy: Option<String>,
        certificates: Vec<PathBuf>,
    }
    let reported = answer(tools.command("python3")?.args(["-I", "-c", super::python::SCRIPT, "settings"]))?;
    let Settings { indexes, proxy, certificates } =
        serde_json::from_str(&reported).map_err(|_| "pip's settings cannot be read")?;
    Ok(Registries {
        list: indexes.iter().map(|index| Registry::at(index)).collect::<Result<_, _>>()?,
        proxy,
        certificates,
        ..Registries::default()
    })
}

/// `direct` would mean any host that a module's path names.
fn go(tools: &Tools<'_>) -> Result<Registries, String> {
    let reported = answer(tools.command("go")?.args(["env", "GOPROXY", "GONOPROXY"]).env("GOTOOLCHAIN", "local"))?;
    // GONOPROXY is GOPRIVATE unless it is set.
    let (proxies, private) = reported.split_once('\n').unwrap_or((&reported, ""));
    let private =
        private.trim().split(',').filter(|pattern| !["", "none"].contains(pattern)).map(str::to_owned).collect();
    let proxies = proxies.trim().split([',', '|']).filter(|proxy| !["direct", "off", ""].contains(proxy));
    let addresses =
        proxies.map(|proxy| if proxy.contains("://") { proxy.to_owned() } else { format!("https://{proxy}") });
    Ok(Registries {
        list: addresses.map(|address| Registry::at(&address)).collect::<Result<_, _>>()?,
        private,
        ..Registries::default()
    })
}

fn netrc(host: &str) -> Option<String> {
    let text =
        settings_text(&env::var_os("NETRC").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".netrc")))?);
    let words: Vec<&str> = text.split_whitespace().collect();
    let entry =
        words.split(|word| ["machine", "default"].contains(word)).skip(1).find(|entry| entry.first() == Some(&host))?;
    let field = |name: &str| entry.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    Some(basic(field("login")?, field("password")?))
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}
