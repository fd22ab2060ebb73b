//! Toolchains, servers and other programs from conda-forge, installed by micromamba at the path where checks see them.

use std::{
    fs::File,
    io::{BufReader, Read},
};

use countersign_fetch::{
    gateway::{Index, registry_url},
    registries::{Registries, Registry},
};
use countersign_format::{
    error::{AtPath, Result},
    outcome::Package,
    plan::{
        Toolchain,
        dependencies::{Dependencies, EcosystemName, Stage},
    },
    units::MIB,
};
use countersign_host::programs::settings_text;
use countersign_reports::adapters::ADAPTERS;
use countersign_runner::mounts::family::FAMILIES;
use serde::Deserialize;

use super::{
    CondaNeed, Detected, Ecosystem, Need, Packages, Project,
    layer::{Programs, Recipe, package, variables},
    registries::{in_home, variable},
    shell::words,
    unknown_packages, yaml,
};

pub const INSTALLER: &str = "micromamba";
pub const HOW_TO_INSTALL: &str = "Install micromamba, which is one file (mamba.readthedocs.io), and plan again. \
     A protected runner takes it from /usr/local/bin.";
/// `install.sh` splits a package at this.
const OR_ELSE: &str = " or else ";
const MAX_RECORD_BYTES: u64 = 256 * MIB;
const DEFAULT_CHANNELS: &str = "https://conda.anaconda.org";
/// Where compilers and the loader look.
const SEARCH_PATHS: [(&str, &str); 5] = [
    ("CPATH", "include"),
    ("LIBRARY_PATH", "lib"),
    ("LD_LIBRARY_PATH", "lib"),
    ("PKG_CONFIG_PATH", "lib/pkgconfig"),
    ("CMAKE_PREFIX_PATH", "."),
];

/// By the name of its layer: that of toolchains, or that of all else.
pub struct Conda(pub EcosystemName);

impl Ecosystem for Conda {
    /// It has no tests of its own.
    fn detect(&self, _: &Project, _: &mut Detected) -> Result<()> {
        Ok(())
    }

    fn packages(&self) -> Option<&dyn Packages> {
        Some(self)
    }
}

impl Packages for Conda {
    fn name(&self) -> EcosystemName {
        self.0
    }

    fn programs(&self) -> &'static [&'static str] {
        &[INSTALLER]
    }

    fn declared(&self, _: &Project, _: &mut Detected) -> Result<Option<Need>> {
        Err(unknown_packages(self.name()))
    }

    fn recipe(&self, need: &Need, _: &Project, programs: &Programs) -> Result<Recipe> {
        let (Need::Conda(need), Some(installer)) = (need, programs.get(INSTALLER)) else {
            return Err(unknown_packages(self.name()));
        };
        Ok(recipe(need, installer, &self.0.folder()))
    }

    /// Only conda-forge, wherever the operator has moved it to.
    fn registries(&self, _: &[Toolchain]) -> Result<Registries, String> {
        let files = [variable("MAMBARC").map(Into::into), variable("CONDARC").map(Into::into)];
        let files = files.into_iter().chain([".mambarc", ".condarc"].map(in_home)).flatten();
        let settings: Vec<_> = files.filter_map(|file| yaml::parse(&settings_text(&file)).ok()).collect();
        let setting = |path: &str| settings.iter().find_map(|file| Some(file.pointer(path)?.as_str()?.to_owned()));
        let channels = (variable("MAMBA_CHANNEL_ALIAS").or_else(|| variable("CONDA_CHANNEL_ALIAS")))
            .or_else(|| setting("/custom_channels/conda-forge"))
            .or_else(|| setting("/channel_alias"))
            .unwrap_or_else(|| DEFAULT_CHANNELS.to_owned());
        let channel = setting("/mirrored_channels/conda-forge/0")
            .unwrap_or_else(|| format!("{}/conda-forge", channels.trim_end_matches('/')));
        let certificates = setting("/ssl_verify").filter(|file| file.starts_with('/')).map(Into::into);
        let (list, proxy) = (vec![Registry::at(&channel)?], setting("/proxy_servers/https"));
        Ok(Registries { list, proxy, certificates: Vec::from_iter(certificates), ..Registries::default() })
    }

    fn index(&self) -> Index {
        Index::NONE
    }

    fn finish(&self, layer: &Project, _: &Dependencies) -> Result<Vec<Package>> {
        #[derive(Deserialize)]
        struct Record {
            name: String,
            version: String,
            sha256: String,
        }
        let Some(records) = layer.enter("env/conda-meta") else { return Ok(Vec::new()) };
        let mut packages = Vec::new();
        for file in records.files(|name| name.ends_with(".json")) {
            let Some(path) = records.real_path(&file).filter(|path| path.is_file()) else { continue };
            // A record lists every file of its package, so it is read as a stream.
            let record = BufReader::new(File::open(&path).at(&path)?.take(MAX_RECORD_BYTES));
            let Record { name, version, sha256 } =
                serde_json::from_reader(record).map_err(|cause| records.broken(&file, &cause.to_string()))?;
            packages.push(Package { sha256: Some(format!("{sha256:.64}")), ..package(&name, &version) });
        }
        Ok(packages)
    }
}

/// Where a fetched toolchain's program is, in a sandbox.
pub fn path_of(program: &str) -> String {
    format!("{}/env/bin/{program}", EcosystemName::Toolchains.folder())
}

/// A package with a second choice, for when the channel lacks the first. The plan shows both.
pub fn or_else(first: &str, second: &str) -> String {
    format!("{first}{OR_ELSE}{second}")
}

/// Of `python>=3.12`, `python`.
pub fn name_of(package: &str) -> &str {
    package.split(['=', '<', '>']).next().unwrap_or(package)
}

/// A name and a version or range: never an option, an address or another channel.
pub fn is_a_package(text: &str) -> bool {
    let (name, version) = text.split_at(name_of(text).len());
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= 100
        && ![".conda", ".bz2", ".txt", ".yml", ".yaml"].iter().any(|ending| text.ends_with(ending))
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && version.chars().all(|c| c.is_ascii_alphanumeric() || "=<>,.*".contains(c))
}

fn recipe(need: &CondaNeed, installer: &str, layer: &str) -> Recipe {
    let (script, prefix) = (format!("{layer}/install.sh"), format!("{layer}/env"));
    let step = |name| [words(&["sh", &script, name, installer, &registry_url(0)]), need.packages.clone()].concat();
    // A package may bring a Python or a Node of its own, which must not take the place of the plan's.
    let others = FAMILIES.iter().filter(|family| !need.programs.iter().any(|it| it == family.leader()));
    let hidden = others.flat_map(|family| family.aliases.iter().chain(family.members));
    let hidden: String = hidden.map(|program| format!("{program}\n")).collect();
    let mut environment = variables([]);
    for program in &need.programs {
        match program.as_str() {
            "node" => environment.extend(variables([("npm_config_nodedir", &prefix)])),
            "java" => environment.extend(variables([("JAVA_HOME", &format!("{prefix}/lib/jvm"))])),
            _ => {}
        }
    }
    if need.go_may_use_c {
        environment.extend(variables([("CGO_ENABLED", "1"), ("CC", "cc"), ("CXX", "c++")]));
    }
    if need.shows_libraries {
        environment.extend(SEARCH_PATHS.map(|(name, folder)| (name.to_owned(), format!("{prefix}/{folder}"))));
    }
    let manifests = [
        ("install.sh", include_str!("install.sh")),
        ("hidden.txt", &hidden),
        ("postgresql.sh", include_str!("postgresql.sh")),
        ("countersign.pth", ADAPTERS.python_hook),
    ];
    Recipe {
        manifests: manifests.map(|(name, text)| (name.to_owned(), text.to_owned())).into(),
        holds: need.packages.clone(),
        programs: need.programs.clone(),
        download: Some(Stage { commands: vec![step("download")], env: variables([]) }),
        build: vec![step("build")],
        environment,
        path: vec![format!("{layer}/bin")],
        ..Recipe::default()
    }
}
