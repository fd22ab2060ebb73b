//! Named sets of limits: three built in, and those that the operator adds.

use countersign_format::{
    adapters::Adapters,
    error::{Code, Error, Result},
    ids::Sha256,
    json,
    plan::{FILESYSTEM_RULES, Limits, SYSCALL_RULES, SourceLimits},
    text::parse_toml,
    units::{KIB, MIB},
};
use countersign_host::home::Home;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{self, Config};

/// The only profile that a visitor's own word can start.
pub const GUEST: &str = "guest";

/// Unlike the other built-in ones, it gives way to an operator's profile of its name.
const HUGE: &str = "huge";

const BUILT_IN: [(&str, &str); 4] = [
    ("strict", include_str!("../../../../sandbox-profiles/strict.toml")),
    ("guest", include_str!("../../../../sandbox-profiles/guest.toml")),
    ("large", include_str!("../../../../sandbox-profiles/large.toml")),
    (HUGE, include_str!("../../../../sandbox-profiles/huge.toml")),
];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub name: String,
    pub description: String,
    pub limits: Limits,
    pub source: SourceLimits,
}

/// Limits for each check. Copy one of `sandbox-profiles/` to `profiles/NAME.toml`, beside `config.toml`. A plan that
/// was made before its profile changed must be made again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProfileFile {
    #[serde(default)]
    description: String,
    /// 1000 is one processor: 10 to 1,024,000.
    cpu_millicores: u64,
    /// The processors in sight: 1 to 1024.
    processors: u64,
    /// Memory, without swap: 8 to 4,194,304.
    memory_mib: u64,
    /// Room for files. It counts against `memory_mib`, so keep it lower.
    scratch_mib: u64,
    /// Processes and threads: 1 to 65,536.
    tasks: u64,
    /// 1 to 86,400.
    wall_seconds: u64,
    /// The output that is kept: 1 to 16,384.
    output_kib: u64,
    /// The output at which a check is stopped, and the largest list of tests: 1 to 65,536.
    flood_mib: u64,
    /// The most files in a commit, with its submodules, and the most folders: up to 2,000,000.
    source_files: u64,
    /// Their size: up to 67,108,864.
    source_kib: u64,
}

impl Profile {
    /// One of the profiles that the operator offers.
    pub fn load(name: &str, home: &Home, config: &Config) -> Result<Self> {
        let offered = offered_names(home, config);
        if !offered.iter().any(|offered| offered == name) {
            return Err(Error::new(
                Code::UnknownProfile,
                format!("no profile named \"{name:.80}\" is offered"),
                format!("Choose from: {}.", offered.join(", ")),
            ));
        }
        let path = home.profiles().join(format!("{name}.toml"));
        let text = match (BUILT_IN.iter().find(|(known, _)| *known == name), config::read(&path)?) {
            (Some((_, text)), None) => Ok((*text).to_owned()),
            (None | Some(&(HUGE, _)), Some(text)) => Ok(text),
            (Some(_), Some(_)) => Err("a built-in profile has this name; give yours another".to_owned()),
            (None, None) => Err("there is no such file".to_owned()),
        };
        text.and_then(|text| Self::parse(name, &text)).map_err(|cause| config::broken(&path, &cause))
    }

    /// The limits of the stages that fetch dependencies.
    pub fn for_fetching() -> Result<Self> {
        Self::parse("fetch", include_str!("../../../../sandbox-profiles/fetch.toml")).map_err(Error::storage)
    }

    pub fn offered(home: &Home, config: &Config) -> Result<Vec<Self>> {
        offered_names(home, config).iter().map(|name| Self::load(name, home, config)).collect()
    }

    /// Changes when anything that confines a check under this profile changes.
    pub fn sha256(&self, adapters: &Adapters) -> Result<Sha256> {
        let rules = [SYSCALL_RULES, FILESYSTEM_RULES].map(|text| Sha256::of(text.as_bytes()));
        Ok(Sha256::of(&json::canonical(&(self, rules, adapters.sha256()))?))
    }

    fn parse(name: &str, text: &str) -> Result<Self, String> {
        let file: ProfileFile = parse_toml(text)?;
        let within = config::within;
        let limits = Limits {
            cpu_millicores: within("cpu_millicores", file.cpu_millicores, 10..=1_024_000)?,
            processors: within("processors", file.processors, 1..=1024)?,
            memory_bytes: within("memory_mib", file.memory_mib, 8..=4 * MIB)? * MIB,
            scratch_bytes: within("scratch_mib", file.scratch_mib, 1..=4 * MIB)? * MIB,
            tasks: within("tasks", file.tasks, 1..=65_536)?,
            wall_ms: within("wall_seconds", file.wall_seconds, 1..=86_400)? * 1000,
            output_bytes: within("output_kib", file.output_kib, 1..=16_384)? * KIB,
            flood_bytes: within("flood_mib", file.flood_mib, 1..=65_536)? * MIB,
        };
        let source = SourceLimits {
            files: within("source_files", file.source_files, 1..=2_000_000)?,
            bytes: within("source_kib", file.source_kib, 1..=64 * MIB)? * KIB,
        };
        Ok(Self { name: name.to_owned(), description: file.description, limits, source })
    }
}

fn offered_names(home: &Home, config: &Config) -> Vec<String> {
    let files = std::fs::read_dir(home.profiles()).into_iter().flatten().flatten();
    let mut names: Vec<String> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
        .chain(BUILT_IN.map(|(name, _)| name.to_owned()))
        .filter(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)))
        .filter(|name| config.offered_profiles.as_ref().is_none_or(|offered| offered.contains(name)))
        .collect();
    names.sort();
    names.dedup();
    names
}
