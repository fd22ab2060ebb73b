//! A virtualenv, filled by pip. `python.py` holds the steps, as only Python can read Python's metadata.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Recipe, gateway::registry_url, package, variables, words};
use crate::{
    ecosystems::{Project, PythonNeed, requirement_name},
    model::{
        dependencies::{Ecosystem, Package, Stage},
        error::Result,
        plan::{Toolchain, WORK_FOLDER},
    },
    reports::adapters::{PYTHON_HOOK, PYTHON_HOOK_FILE},
};

pub const SCRIPT: &str = include_str!("python.py");

#[derive(Serialize)]
struct Wanted<'a> {
    requirements: &'a [String],
    constraints: BTreeMap<&'a str, &'a [String]>,
    own: &'a [String],
}

pub fn recipe(need: &PythonNeed, python: &Toolchain) -> Recipe {
    let layer = Ecosystem::Python.folder();
    let (script, venv) = (format!("{layer}/steps.py"), format!("{layer}/venv"));
    let own: Vec<String> = need.own.iter().map(|package| package.name.clone()).collect();
    let constraints = need.constraints.iter().map(|pin| (pin.requirement.as_str(), pin.sha256.as_slice())).collect();
    let wanted =
        serde_json::to_string(&Wanted { requirements: &need.requirements, constraints, own: &own }).unwrap_or_default();
    let installs = need.own.iter().filter(|package| package.install);
    let requested: BTreeSet<String> = need.requirements.iter().map(|text| requirement_name(text)).collect();
    Recipe {
        manifests: [("steps.py", SCRIPT), (PYTHON_HOOK_FILE, PYTHON_HOOK), ("tree/wanted.json", &wanted)]
            .map(|(name, text)| (name.to_owned(), text.to_owned()))
            .into(),
        lockfile: need.lockfile.clone(),
        requested: requested.into_iter().collect(),
        download: Some(Stage {
            commands: vec![words(&[&python.path, "-I", &script, "download"])],
            env: variables([("PIP_INDEX_URL", &registry_url(0))]),
        }),
        build: vec![words(&[&python.path, "-I", &script, "build"])],
        environment: variables([("VIRTUAL_ENV", &venv)]),
        path: vec![format!("{venv}/bin")],
        binds: Vec::new(),
        setup: installs
            .map(|package| words(&["python3", &script, "install", &format!("{WORK_FOLDER}/{}", package.folder)]))
            .collect(),
        own,
    }
}

pub fn finish(layer: &Project) -> Result<Vec<Package>> {
    let installed: BTreeMap<String, String> = layer.json("tree/installed.json")?.unwrap_or_default();
    Ok(installed.iter().map(|(name, version)| package(name, version)).collect())
}
