//! `package.json`, and the workspace around it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::{installing, manager};
use crate::{
    ecosystems::{Findings, Need, NodeManager, NodeNeed, Project, yaml},
    model::error::Result,
};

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
    pub fn need(&self, findings: &mut Findings) -> Option<Need> {
        let listed = || self.packages().flat_map(|package| package.dependencies().map(move |listed| (package, listed)));
        let foreign = listed().filter(|(package, (_, spec))| is_foreign(&package.folder, spec));
        let foreign: Vec<String> = foreign.map(|(_, (name, spec))| format!("{name} @ {spec}")).collect();
        findings.foreign("Node", &self.root.folder.path_of("package.json"), &foreign);
        installing::note_patches(self, findings);
        (listed().next().is_some() || !self.members.is_empty() || self.manager != NodeManager::Npm).then(|| {
            Need::Node(NodeNeed {
                folder: self.root.folder.path_of("."),
                members: self.members.iter().map(|member| member.folder.path_of(".")).collect(),
                manager: self.manager,
                manager_version: self.manager_version.clone(),
                other_indexes: installing::other_registries(self),
            })
        })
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
