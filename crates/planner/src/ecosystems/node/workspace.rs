//! `package.json`, and the workspace around it.

use std::collections::{BTreeMap, BTreeSet};

use countersign_format::{
    error::Result,
    plan::{Gap, GapKind},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    addresses::{self, Address, Place},
    ci, manager,
    stale::is_stale,
};
use crate::ecosystems::{Detected, Need, NodeManager, NodeNeed, OtherIndex, Project, yaml};

const PUBLIC_REGISTRIES: [&str; 2] = ["https://registry.npmjs.org/", "https://registry.yarnpkg.com/"];

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    pub name: Option<String>,
    pub main: Value,
    pub exports: Value,
    /// People keep comments among these, as arrays.
    scripts: BTreeMap<String, Value>,
    dependencies: Value,
    dev_dependencies: Value,
    optional_dependencies: Value,
    peer_dependencies: Value,
    workspaces: Value,
    package_manager: Option<String>,
}

#[derive(Clone)]
pub struct Package {
    pub folder: Project,
    pub manifest: Manifest,
}

pub struct Workspace {
    pub root: Package,
    pub members: Vec<Package>,
    pub manager: NodeManager,
    manager_version: Option<String>,
}

impl Package {
    pub fn read(folder: &Project) -> Result<Option<Self>> {
        Ok(folder.json("package.json")?.map(|manifest| Self { folder: folder.clone(), manifest }))
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.manifest.scripts.get(name)?.as_str().filter(|script| !script.trim().is_empty())
    }

    pub fn script_names(&self) -> impl Iterator<Item = &String> {
        self.manifest.scripts.keys()
    }

    pub fn has_runtime_dependencies(&self) -> bool {
        self.manifest.dependencies.as_object().is_some_and(|listed| !listed.is_empty())
    }

    /// Each name with its version or source.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &str)> {
        let Manifest { dependencies, dev_dependencies, optional_dependencies, peer_dependencies, .. } = &self.manifest;
        let tables = [dependencies, dev_dependencies, optional_dependencies, peer_dependencies];
        tables
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
            .filter_map(|(name, spec)| Some((name.as_str(), spec.as_str()?)))
    }

    fn member_folders(&self) -> Result<Vec<Project>> {
        let pnpm = yaml::read(&self.folder, "pnpm-workspace.yaml")?.unwrap_or_default();
        let own = &self.manifest.workspaces;
        let patterns = pnpm["packages"].as_array().or(own.as_array()).or(own["packages"].as_array());
        Ok(self.folder.packages(patterns.into_iter().flatten().filter_map(Value::as_str), "package.json"))
    }
}

impl Workspace {
    pub fn around(package: &Package) -> Result<Self> {
        let (mut root, mut folders) = (package.clone(), package.member_folders()?);
        for above in package.folder.and_above().skip(1) {
            // A manifest further up that cannot be read does not make this package its member.
            let Ok(Some(above)) = Package::read(&above) else { continue };
            if let Some(members) = above.member_folders().ok().filter(|members| members.contains(&package.folder)) {
                (root, folders) = (above, members);
                break;
            }
        }
        let members = folders.iter().filter_map(|folder| Package::read(folder).transpose()).collect::<Result<_>>()?;
        let (manager, manager_version) = manager::of(&root.folder, root.manifest.package_manager.as_deref());
        Ok(Self { root, members, manager, manager_version })
    }

    pub fn packages(&self) -> impl Iterator<Item = &Package> {
        [&self.root].into_iter().chain(&self.members)
    }

    /// None when there is nothing to install: no dependency, no member to link, and no manager but npm.
    pub fn need(&self, detected: &mut Detected) -> Option<Need> {
        let listed = || self.packages().flat_map(|package| package.dependencies().map(move |listed| (package, listed)));
        let lockfile = manager::lockfile(&self.root.folder, self.manager);
        let in_ci =
            if self.manager == NodeManager::Npm { ci::Installing::of(&self.root) } else { ci::Installing::default() };
        let lockfile = lockfile.filter(|file| !(in_ci.mends_the_lockfile && is_stale(self, file, detected)));
        detected.foreign("Node", &self.root.folder.path_of("package.json"), &self.unpinned(lockfile));
        note_patches(self, detected);
        (listed().next().is_some() || !self.members.is_empty() || self.manager != NodeManager::Npm).then(|| {
            Need::Node(NodeNeed {
                folder: self.root.folder.path_of("."),
                members: self.members.iter().map(|member| member.folder.path_of(".")).collect(),
                manager: self.manager,
                manager_version: self.manager_version.clone(),
                options: in_ci.options,
                is_locked: lockfile.is_some(),
                other_indexes: other_registries(self, lockfile),
            })
        })
    }

    /// What comes from no registry and no folder of the repository, and could be anything by the time it is fetched.
    fn unpinned(&self, lockfile: Option<&str>) -> Vec<String> {
        let listed = || self.packages().flat_map(|package| package.dependencies().map(move |listed| (package, listed)));
        let is_pinned = |spec: &str| {
            let is_an_address = addresses::git_repository(spec).is_some() || spec.starts_with("http");
            lockfile.is_some() && is_an_address || addresses::pinned_repository(spec).is_some()
        };
        let foreign = listed().filter(|(package, (_, spec))| is_foreign(&package.folder, spec) && !is_pinned(spec));
        let mut unpinned: Vec<String> = foreign.map(|(_, (name, spec))| format!("{name} @ {spec}")).collect();
        let specs: Vec<&str> = listed().map(|(_, (_, spec))| spec).collect();
        let locked = lockfile.map(|file| addresses::in_lockfile(file, &self.root.folder.glance(file), &specs));
        unpinned
            .extend(locked.into_iter().flatten().filter(|it| matches!(it.place, Place::Unpinned)).map(|it| it.written));
        unpinned
    }

    pub fn member_named(&self, name: &str) -> Option<&Package> {
        self.members.iter().find(|member| member.manifest.name.as_deref() == Some(name))
    }

    /// The members that a package depends on, however indirectly, each after those that it depends on.
    /// For the root, those that any package depends on.
    pub fn siblings_of(&self, package: &Package) -> Vec<&Package> {
        let is_the_root = package.folder == self.root.folder;
        let packages = self.packages().filter(|known| is_the_root || known.folder == package.folder);
        let index: BTreeMap<&str, &Package> =
            self.members.iter().filter_map(|member| Some((member.manifest.name.as_deref()?, member))).collect();
        let mut unread: Vec<(&str, bool)> =
            packages.flat_map(Package::dependencies).map(|(name, _)| (name, false)).collect();
        let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some((name, finished)) = unread.pop() {
            let Some(&member) = index.get(name) else { continue };
            if finished {
                ordered.push(member);
            } else if seen.insert(name) {
                unread.push((name, true));
                unread.extend(member.dependencies().map(|(name, _)| (name, false)));
            }
        }
        ordered.retain(|sibling| sibling.folder != package.folder);
        ordered
    }
}

fn is_foreign(folder: &Project, spec: &str) -> bool {
    match spec.split_once(':') {
        Some(("npm" | "workspace" | "catalog" | "patch", _)) => false,
        Some(("file" | "link" | "portal", path)) => !folder.has(path),
        Some(_) => true,
        None if spec.starts_with('.') => !folder.has(spec),
        None => spec.contains('/'),
    }
}

/// Code with which pnpm changes packages as it installs them. A lockfile holds what a `.pnpmfile.cjs` came to.
fn note_patches(workspace: &Workspace, detected: &mut Detected) {
    let root = &workspace.root.folder;
    let hooks = (!root.has("pnpm-lock.yaml")).then_some((".pnpmfile.cjs", "readPackage", "Commit pnpm's lockfile"));
    let plugins = ("pnpm-workspace.yaml", "configDependencies:", "Put what they set into pnpm-workspace.yaml");
    for (file, _, remedy) in hooks.into_iter().chain([plugins]).filter(|(file, sign, _)| root.mentions(file, sign)) {
        let path = root.path_of(file);
        let what = format!("the code with which {path} changes packages is not run, as there is a network then");
        detected.gap(Gap::new(GapKind::Patch, &path, &what, remedy));
    }
}

/// The registries that the project's own settings name, for all packages or for a scope that it uses.
fn other_registries(workspace: &Workspace, lockfile: Option<&str>) -> Vec<OtherIndex> {
    let root = &workspace.root.folder;
    let mut named: Vec<(&str, Option<String>, String)> = Vec::new();
    for file in [".npmrc", ".yarnrc"] {
        for line in root.glance(file).lines() {
            let Some((key, address)) = line.trim().split_once(['=', ' ']) else { continue };
            let scope = key.trim_matches(['"', ' ']).strip_suffix("registry").map(|key| key.trim_end_matches(':'));
            if let Some(scope) = scope.filter(|scope| scope.is_empty() || scope.starts_with('@')) {
                let address = address.trim_matches([' ', '=', '"', '\'']).to_owned();
                named.push((file, (!scope.is_empty()).then(|| scope.to_owned()), address));
            }
        }
    }
    let settings = yaml::read(root, ".yarnrc.yml").ok().flatten().unwrap_or_default();
    let scopes =
        settings["npmScopes"].as_object().into_iter().flatten().map(|(name, it)| (Some(format!("@{name}")), it));
    for (scope, settings) in scopes.chain([(None, &settings)]) {
        named.extend(settings["npmRegistryServer"].as_str().map(|address| (".yarnrc.yml", scope, address.to_owned())));
    }
    let install = root.toml::<Value>("bunfig.toml").ok().flatten().unwrap_or_default()["install"].take();
    let scopes = install["scopes"].as_object().into_iter().flatten();
    let scopes = scopes.map(|(name, it)| (Some(format!("@{}", name.trim_start_matches('@'))), it));
    for (scope, registry) in scopes.chain([(None, &install["registry"])]) {
        let address = registry.as_str().or(registry["url"].as_str());
        named.extend(address.map(|address| ("bunfig.toml", scope, address.to_owned())));
    }
    let is_used = |scope: &str| {
        let scope = format!("{scope}/");
        workspace.packages().flat_map(Package::dependencies).any(|(name, spec)| {
            (name.starts_with(&scope) || spec.contains(&scope)) && workspace.member_named(name).is_none()
        })
    };
    // With a lockfile's hashes, any registry can stand in for a mirror: it can serve only the very files that were locked.
    let lock = lockfile.map(|file| root.glance(file)).unwrap_or_default();
    let is_locked = ["integrity", "checksum: ", "\"sha512-"].iter().any(|sign| lock.contains(sign));
    named.retain(|(_, scope, _)| scope.as_deref().map_or(!is_locked, is_used));
    let index = |(file, scope, address): (&str, _, String)| OtherIndex {
        scope,
        is_pinned: is_locked,
        ..OtherIndex::only(&address, root.path_of(file))
    };
    let mut indexes: Vec<OtherIndex> = named.into_iter().map(index).collect();
    let file = manager::lockfile(root, workspace.manager).unwrap_or_default();
    for Address { written, place } in addresses::in_lockfile(file, &root.glance(file), &[]) {
        // Mending a lockfile, npm asks for packages by name, and no hash holds.
        let is_public = PUBLIC_REGISTRIES.iter().any(|address| written.starts_with(address));
        if let Place::Registry { path, has_a_hash } = place
            && (!has_a_hash || lockfile.is_none() && !is_public)
        {
            let scope = path.split('/').next().filter(|first| first.starts_with('@')).map(str::to_owned);
            indexes.push(OtherIndex { scope, ..OtherIndex::only(written.trim_end_matches(&path), root.path_of(file)) });
        }
    }
    indexes.dedup();
    indexes
}
