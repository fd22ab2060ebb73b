//! A virtualenv, filled by uv. `fetching.py` holds the steps, as only Python can read Python's metadata.

use std::collections::{BTreeMap, BTreeSet};

use countersign_fetch::{
    gateway::{Index, registry_url, tools_url},
    registries::Registries,
};
use countersign_format::{
    error::Result,
    outcome::Package,
    paths,
    plan::{
        Blocked, Toolchain, WORK_FOLDER,
        dependencies::{Dependencies, EcosystemName, RemoteKind, Stage},
    },
};
use countersign_reports::adapters::ADAPTERS;
use serde::Serialize;

use super::{Python, registries};
use crate::ecosystems::{
    Detected, Direct, DirectSource, Need, Packages, Project, PythonNeed,
    layer::{Programs, Recipe, package, variables},
    requirement_name,
    shell::words,
    unknown_packages,
};

/// An older one cannot even read `fetching.py`.
const REQUIRE_A_LATER_PYTHON: &str = "import sys; sys.version_info < (3, 8) and \
    sys.exit('error: packages need Python 3.8 or later; name one under [toolchains] in countersign.toml')";

#[derive(Serialize)]
struct Wanted<'a> {
    requirements: &'a [String],
    constraints: BTreeMap<&'a str, Vec<&'a String>>,
    refused: &'a [String],
    is_complete: bool,
    overrides: &'a [String],
    direct: Vec<Located<'a>>,
    own: &'a [String],
}

/// A direct package, as the download stage finds it.
#[derive(Serialize)]
struct Located<'a> {
    name: Option<&'a str>,
    /// A path in the stage's folder, or an address of the gateway.
    place: String,
    commit: Option<&'a str>,
    hash: Option<&'a str>,
    subdirectory: Option<String>,
}

impl Packages for Python {
    fn name(&self) -> EcosystemName {
        EcosystemName::Python
    }

    fn programs(&self) -> &'static [&'static str] {
        &["python3"]
    }

    fn optional_programs(&self) -> &'static [&'static str] {
        &["uv"]
    }

    fn declared(&self, project: &Project, detected: &mut Detected) -> Result<Option<Need>> {
        super::declared(project, detected)
    }

    fn recipe(&self, need: &Need, root: &Project, programs: &Programs) -> Result<Recipe> {
        let (Need::Python(need), Some(python)) = (need, programs.get("python3")) else {
            return Err(unknown_packages(self.name()));
        };
        recipe(need, root, python, programs.get("uv"))
    }

    fn registries(&self, toolchains: &[Toolchain]) -> Result<Registries, String> {
        registries::find(toolchains)
    }

    fn adapt(&self, recipe: &mut Recipe, registries: &Registries) -> Result<(), Blocked> {
        let others: Vec<String> = (1..registries.list.len()).map(registry_url).collect();
        let settings = variables([("PIP_EXTRA_INDEX_URL", &others.join(" "))]);
        recipe.download.iter_mut().for_each(|download| download.env.extend(settings.clone()));
        Ok(())
    }

    fn index(&self) -> Index {
        registries::INDEX
    }

    fn finish(&self, layer: &Project, _: &Dependencies) -> Result<Vec<Package>> {
        finish(layer)
    }
}

fn recipe(need: &PythonNeed, root: &Project, python: &str, uv: Option<&String>) -> Result<Recipe> {
    let layer = EcosystemName::Python.folder();
    let (fetching, steps, venv) =
        (format!("{layer}/fetching.py"), format!("{layer}/steps.py"), format!("{layer}/venv"));
    let mut recipe = Recipe::default();
    let own: Vec<String> = need.own.iter().map(|package| package.name.clone()).collect();
    let mut constraints: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
    need.constraints.iter().for_each(|pin| constraints.entry(&pin.requirement).or_default().extend(&pin.hashes));
    let wanted = Wanted {
        requirements: &need.requirements,
        constraints,
        refused: &need.refused,
        is_complete: need.is_complete,
        overrides: &need.overrides,
        direct: need.direct.iter().map(|direct| locate(direct, root, &mut recipe)).collect::<Result<_>>()?,
        own: &own,
    };
    let manifests = [
        ("fetching.py", include_str!("fetching.py")),
        ("steps.py", include_str!("steps.py")),
        ("countersign.pth", ADAPTERS.python_hook),
        ("tree/wanted.json", &serde_json::to_string(&wanted).unwrap_or_default()),
    ];
    let installs = need.own.iter().filter(|package| package.install);
    let requested: BTreeSet<String> = need.requirements.iter().map(|text| requirement_name(text)).collect();
    let mut download = words(&[python, "-I", &fetching, "download"]);
    download.extend(uv.cloned());
    Ok(Recipe {
        manifests: manifests.map(|(name, text)| (name.to_owned(), text.to_owned())).into(),
        lockfile: need.lockfile.clone(),
        requested: requested.into_iter().collect(),
        download: Some(Stage {
            commands: vec![words(&[python, "-I", "-S", "-c", REQUIRE_A_LATER_PYTHON]), download],
            env: variables([("PIP_INDEX_URL", &registry_url(0)), ("TOOLS_INDEX_URL", &tools_url())]),
        }),
        build: vec![words(&[python, "-I", &fetching, "build"])],
        environment: variables([("VIRTUAL_ENV", &venv)]),
        path: vec![format!("{venv}/bin")],
        setup: installs
            .map(|package| words(&["python3", &steps, "install", &format!("{WORK_FOLDER}/{}", package.folder)]))
            .collect(),
        own,
        ..recipe
    })
}

fn locate<'a>(direct: &'a Direct, root: &Project, recipe: &mut Recipe) -> Result<Located<'a>> {
    let subdirectory = direct.subdirectory.as_ref().and_then(|folder| paths::path_within("", folder));
    let named = Located { name: direct.name.as_deref(), place: String::new(), commit: None, hash: None, subdirectory };
    Ok(match &direct.source {
        DirectSource::Committed(path) => {
            let place = format!("committed/{}/{}", recipe.copied.len(), paths::name(path));
            recipe.copy_to(root, path, &place)?;
            Located { place, ..named }
        }
        DirectSource::Remote(remote, commit) if remote.kind == RemoteKind::Git => {
            Located { place: recipe.add_remote(remote) + "repository", commit: Some(commit), ..named }
        }
        DirectSource::Remote(remote, hash) => {
            Located { place: recipe.add_remote(remote) + paths::name(&remote.url), hash: Some(hash), ..named }
        }
    })
}

fn finish(layer: &Project) -> Result<Vec<Package>> {
    let installed: BTreeMap<String, String> = layer.json("tree/installed.json")?.unwrap_or_default();
    Ok(installed.iter().map(|(name, version)| package(name, version)).collect())
}
