//! `Cargo.lock`, and whether it pins what the manifests ask for. Cargo mends one that does not, unless told `--locked`.

use semver::{Version, VersionReq};
use serde::Deserialize;
use toml::{Table, Value};

use super::dependencies;
use crate::ecosystems::{Detected, Project, test_jobs};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Lock {
    pub package: Vec<Locked>,
}

#[derive(Deserialize)]
pub struct Locked {
    pub name: String,
    pub version: String,
    pub source: Option<String>,
    /// Each a name, and perhaps a version after a space.
    #[serde(default)]
    dependencies: Vec<String>,
}

/// Whether the workspace's lockfile is to be followed exactly. `folders` are those of the repository's own packages.
pub fn holds(root: &Project, folders: &[Project], detected: &mut Detected) -> bool {
    let Ok(Some(lock)) = root.toml::<Lock>("Cargo.lock") else { return root.has("Cargo.lock") };
    let mut manifests = folders.iter().filter_map(|folder| Some((folder, folder.toml::<Table>("Cargo.toml").ok()??)));
    let is_demanded = |command: String| {
        command.contains("cargo")
            && ["--locked", "--frozen"].iter().any(|it| command.contains(it))
            && !command.contains("install")
    };
    if manifests.all(|(folder, manifest)| lock.fits(&manifest, folder == root))
        || test_jobs::of(root).iter().flat_map(test_jobs::TestJob::commands).any(is_demanded)
    {
        return true;
    }
    detected.cannot("cargo", format!("{} does not fit Cargo.toml, so Cargo mends it", root.path_of("Cargo.lock")));
    false
}

impl Lock {
    /// A doubt goes the lockfile's way, and Cargo then judges it.
    fn fits(&self, manifest: &Table, is_the_root: bool) -> bool {
        let field = |key: &str| manifest.get("package")?.get(key)?.as_str();
        let Some(name) = field("name") else { return true };
        let Some(own) = self.package.iter().find(|it| it.name == name && it.source.is_none()) else {
            return !is_the_root;
        };
        let locked: Vec<&str> = own.dependencies.iter().filter_map(|it| it.split(' ').next()).collect();
        let mut own_tables = manifest.clone();
        own_tables.retain(|section, _| !["workspace", "patch"].contains(&section));
        let asked: Vec<(&str, &Value)> = dependencies(&own_tables)
            .map(|(key, source)| (source.get("package").and_then(Value::as_str).unwrap_or(key), source))
            .collect();
        // The workspace may give a package another name. A package outside it is locked without what only its tests need.
        let is_known = asked.iter().all(|(_, source)| source.get("workspace").is_none());
        let has_the_same = asked.iter().all(|(name, _)| locked.contains(name) || !is_the_root)
            && locked.iter().all(|name| asked.iter().any(|(asked, _)| asked == name));
        field("version").is_none_or(|version| version == own.version)
            && (has_the_same || !is_known)
            && asked.iter().all(|(name, source)| !locked.contains(name) || self.has_a_version_for(name, source))
    }

    fn has_a_version_for(&self, name: &str, source: &Value) -> bool {
        let wanted = source.get("version").unwrap_or(source).as_str().and_then(|text| VersionReq::parse(text).ok());
        let mut versions = self.package.iter().filter(|it| it.name == name).flat_map(|it| Version::parse(&it.version));
        wanted.is_none_or(|wanted| versions.any(|version| wanted.matches(&version)))
    }
}
