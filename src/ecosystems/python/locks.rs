//! The versions and hashes in uv's, Poetry's and PDM's lockfiles.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::{
    indexes,
    package::strings,
    requirements::{Entry, name, sha256},
};
use crate::{
    ecosystems::{Pin, Project, PythonNeed},
    model::error::Result,
};

const LOCKFILES: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];

pub struct Lock {
    /// Relative to the root of the repository.
    path: String,
    pins: Vec<Pin>,
    /// No registry package had to be left unpinned.
    whole: bool,
    table: Table,
}

pub fn read(project: &Project) -> Result<Option<Lock>> {
    // A member of a uv workspace shares the lockfile of its root.
    let here = LOCKFILES.into_iter().find(|file| project.has(file)).map(|file| (project.clone(), file));
    let is_workspace =
        |above: &Project| above.has("uv.lock") && above.mentions("pyproject.toml", "[tool.uv.workspace]");
    let Some((folder, file)) = here.or_else(|| Some((project.and_above().find(is_workspace)?, "uv.lock"))) else {
        return Ok(None);
    };
    let table = folder.toml::<Table>(file)?.unwrap_or_default();
    let mut versions: BTreeMap<String, BTreeMap<&str, &Value>> = BTreeMap::new();
    for package in table.get("package").and_then(Value::as_array).into_iter().flatten().filter(|it| is_published(it)) {
        if let Some((known, version)) = strings(package.get("name")).zip(strings(package.get("version"))).next() {
            versions.entry(name(known)).or_default().insert(version, package);
        }
    }
    let mut lock = Lock { path: folder.path_of(file), pins: Vec::new(), whole: true, table: Table::new() };
    for (known, packages) in &versions {
        let pins = packages.iter().map(|(version, package)| {
            let marker = if packages.len() > 1 { format!("; {}", marker(package)?) } else { String::new() };
            let Entry::Named(requirement) = Entry::parse(&format!("{known}=={version}{marker}"), "")? else {
                return None;
            };
            Some(Pin { requirement, sha256: hashes(package) })
        });
        match pins.collect::<Option<Vec<Pin>>>() {
            Some(pins) => lock.pins.extend(pins),
            None => lock.whole = false,
        }
    }
    Ok(Some(Lock { table, ..lock }))
}

impl Lock {
    /// The need counts as locked only if every requirement is then pinned.
    pub fn constrain(self, need: &mut PythonNeed) {
        need.other_indexes.extend(indexes::of_lock(&self.table, &self.path, &need.requirements));
        let locked: Vec<String> = self.pins.iter().map(|pin| name(&pin.requirement)).collect();
        let pins_all = need.requirements.iter().all(|text| locked.contains(&name(text)));
        need.lockfile = (self.whole && pins_all).then_some(self.path);
        let agrees = |pin: &Pin| !need.requirements.iter().any(|text| contradicts(text, &pin.requirement));
        let (pins, contradicted): (Vec<_>, Vec<_>) = self.pins.into_iter().partition(agrees);
        need.lockfile.take_if(|_| !contradicted.is_empty());
        need.constraints.extend(pins);
    }
}

/// A requirements file or tox may pin a version of its own, which then wins over the lock's.
fn contradicts(requirement: &str, pin: &str) -> bool {
    let Some(((_, wanted), (_, locked))) = requirement.split_once("==").zip(pin.split_once("==")) else { return false };
    !requirement.contains(';')
        && !pin.contains(';')
        && name(requirement) == name(pin)
        && !locked.starts_with(wanted.trim().trim_end_matches('*'))
}

fn is_published(package: &Value) -> bool {
    package.get("source").is_none_or(|source| {
        source.get("registry").is_some() || source.get("type").and_then(Value::as_str) == Some("legacy")
    })
}

/// Where one of several locked versions holds.
fn marker(package: &Value) -> Option<String> {
    let listed = package.get("resolution-markers").or(package.get("markers"))?;
    let by_group = listed.as_table().into_iter().flat_map(Table::values).filter_map(Value::as_str);
    let markers: Vec<String> = strings(Some(listed)).chain(by_group).map(|marker| format!("({marker})")).collect();
    (!markers.is_empty() && !markers.iter().any(|marker| marker.contains("extra"))).then(|| markers.join(" or "))
}

pub fn hashes(package: &Value) -> Vec<String> {
    let files = ["wheels", "files"].into_iter().filter_map(|key| package.get(key)?.as_array()).flatten();
    files.chain(package.get("sdist")).filter_map(|file| sha256(file.get("hash")?.as_str()?)).collect()
}
