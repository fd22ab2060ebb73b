//! What a package manager is shown of a project: manifests without their scripts, settings, the lockfile, and the
//! patches, archives and folders that those name.

use std::collections::BTreeMap;

use countersign_fetch::gateway::registry_url;
use countersign_format::{
    error::Result,
    paths,
    plan::dependencies::{Remote, RemoteKind},
};
use serde_json::{Map, Value};

use super::settings;
use crate::ecosystems::{
    NodeManager, NodeNeed, Project,
    layer::{Recipe, joined},
    node::{
        addresses::{self, Address, Place},
        manager,
    },
    yaml,
};

/// A change to any other field, such as a script, fetches nothing again.
const PACKAGE_FIELDS: &str = "name version private bin workspaces overrides resolutions pnpm dependencies \
    devDependencies optionalDependencies peerDependencies peerDependenciesMeta dependenciesMeta bundleDependencies \
    installConfig publishConfig catalog catalogs patchedDependencies trustedDependencies allowScripts";
const COPIED_ENDINGS: [&str; 5] = [".patch", ".diff", ".tgz", ".tar.gz", ".tar"];
const MAX_PACKAGES: usize = 4096;

/// Gives the folders of the packages that get a `node_modules`, the workspace's root first.
pub fn add(need: &NodeNeed, root: &Project, recipe: &mut Recipe) -> Result<Vec<String>> {
    let top = root.enter(&need.folder).ok_or_else(|| root.broken(&need.folder, "it is not in the commit"))?;
    let mut folders: Vec<String> = [&need.folder].into_iter().chain(&need.members).cloned().collect();
    let mut manifests: BTreeMap<String, Value> = BTreeMap::new();
    let pnpm = yaml::read(&top, "pnpm-workspace.yaml")?.map(settings::harmless).unwrap_or_default();
    let mut next = 0;
    while let Some(folder) = folders.get(next).filter(|_| next < MAX_PACKAGES).cloned() {
        let manifest = package(root, &folder)?;
        for text in texts(&manifest).into_iter().chain(texts(&pnpm).into_iter().filter(|_| next == 0)) {
            let linked = add_what_it_names(text, &folder, need, root, recipe)?;
            folders.extend(linked.filter(|linked| !folders.contains(linked)));
        }
        manifests.insert(folder, manifest);
        next += 1;
    }
    recipe.own.extend(manifests.get(&need.folder).and_then(|it| it["name"].as_str()).map(str::to_owned));
    for (file, text) in settings::files(&top, need.manager)? {
        recipe.manifests.insert(in_the_tree(&need.folder, file), text);
    }

    let specs: Vec<&str> = manifests.values().flat_map(texts).collect();
    // One that pins nothing still gives npm the versions to prefer, if it can be read.
    let is_of_use = |file: &&str| need.is_locked || top.json::<Value>(file).is_ok();
    let lockfile = manager::lockfile(&top, need.manager).filter(is_of_use);
    let lock =
        lockfile.filter(|file| !file.ends_with(".lockb")).map(|file| Ok((file, top.text(file)?.unwrap_or_default())));
    let lock: Option<(&str, String)> = lock.transpose()?;
    let locked = lock.as_ref().map(|(file, text)| addresses::in_lockfile(file, text, &specs)).unwrap_or_default();
    let pinned = specs
        .iter()
        .filter(|_| lock.is_none() || !need.is_locked)
        .filter_map(|spec| addresses::pinned_repository(spec));
    // npm, and any manager with no lockfile, would ask a well-known forge for an archive in place of running git.
    let mut routes = Routes { respells_git: need.manager == NodeManager::Npm || lock.is_none(), ..Routes::default() };
    pinned.for_each(|remote| routes.add(String::new(), remote, recipe));
    for Address { written, place } in locked {
        match place {
            Place::Registry { path, .. } => _ = routes.archives.insert(written, path),
            Place::Remote(remote) => routes.add(written, remote, recipe),
            Place::Unpinned => {}
        }
    }

    for (folder, mut manifest) in manifests {
        routes.apply(&mut manifest);
        recipe.manifests.insert(in_the_tree(&folder, "package.json"), manifest.to_string());
    }
    recipe.lockfile = lockfile.filter(|_| need.is_locked).map(|file| joined(&need.folder, file));
    match lock {
        Some((file, text)) => {
            _ = recipe.manifests.insert(in_the_tree(&need.folder, file), routes.lockfile(&top, file, &text)?)
        }
        None => recipe.lockfile.clone().iter().try_for_each(|binary| recipe.copy(root, binary))?,
    }
    Ok(folders)
}

pub fn in_the_tree(folder: &str, file: &str) -> String {
    format!("tree/{}", joined(folder, file))
}

fn package(root: &Project, folder: &str) -> Result<Value> {
    let mut manifest: Map<String, Value> = root.json(&joined(folder, "package.json"))?.unwrap_or_default();
    manifest.retain(|field, _| PACKAGE_FIELDS.split_whitespace().any(|known| known == field));
    if let Some(pnpm) = manifest.get_mut("pnpm") {
        *pnpm = settings::harmless(pnpm.take());
    }
    Ok(manifest.into())
}

/// Copies the patches, archives and folders that one value of a manifest names. Gives a folder that is only linked to.
fn add_what_it_names(
    text: &str,
    folder: &str,
    need: &NodeNeed,
    root: &Project,
    recipe: &mut Recipe,
) -> Result<Option<String>> {
    let from = |folder: &str, path: &str| paths::path_within(folder, path).filter(|it| !it.contains("node_modules"));
    // As in `file:a.tgz`, and in yarn's `patch:a@1#~/a.patch&./b.patch`, where `~` is the root of the workspace.
    for word in
        text.split([':', '#', '&', '!']).filter(|word| COPIED_ENDINGS.iter().any(|ending| word.ends_with(ending)))
    {
        let path = word.strip_prefix("~/").map_or_else(|| from(folder, word), |path| from(&need.folder, path));
        path.iter().try_for_each(|path| recipe.copy(root, path))?;
    }
    let (protocol, path) = text.split_once(':').unwrap_or((if text.starts_with("..") { "file" } else { "" }, text));
    let target = from(folder, path).filter(|it| root.has(&format!("{it}/package.json")));
    let Some(target) = target.filter(|_| ["file", "link", "portal"].contains(&protocol)) else { return Ok(None) };
    if protocol != "file" || need.manager == NodeManager::Npm {
        return Ok(Some(target));
    }
    // The other managers install a copy. A folder that holds the workspace would bring its settings along, unsifted.
    if need.members.iter().chain([&need.folder]).all(|package| !paths::is_under(package, &target)) {
        let files = root.enter(&target).map(|package| package.all_files()).unwrap_or_default();
        files.iter().try_for_each(|file| recipe.copy(root, &format!("{target}/{file}")))?;
    }
    Ok(None)
}

/// Every string in it, at any depth.
fn texts(value: &Value) -> Vec<&str> {
    let (mut found, mut unread) = (Vec::new(), vec![value]);
    while let Some(value) = unread.pop() {
        found.extend(value.as_str());
        unread.extend(value.as_object().into_iter().flat_map(Map::values));
    }
    found
}

/// The gateway's address for each that the project's files name.
#[derive(Default)]
struct Routes {
    /// A lockfile names the registry of whoever wrote it. Its versions and hashes hold; the user's registry serves them.
    archives: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
    /// By the address without `.git`.
    repositories: BTreeMap<String, String>,
    /// Else git's own settings lead to the gateway.
    respells_git: bool,
}

impl Routes {
    fn add(&mut self, written: String, remote: Remote, recipe: &mut Recipe) {
        let address = recipe.add_remote(&remote);
        if remote.kind == RemoteKind::Git {
            self.repositories
                .insert(remote.url.trim_end_matches(".git").to_owned(), format!("git+{address}repository"));
        } else {
            self.files.insert(written, address + paths::name(&remote.url));
        }
    }

    fn apply(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|name, it| {
                    name != "resolved" || it.as_str().is_none_or(|it| !self.archives.contains_key(it))
                });
                fields.values_mut().for_each(|field| self.apply(field));
            }
            Value::String(text) => {
                let (address, fragment) = text.split_at(text.find('#').unwrap_or(text.len()));
                let repository = addresses::git_repository(address).filter(|_| self.respells_git);
                let repository = repository.and_then(|it| self.repositories.get(it.url.trim_end_matches(".git")));
                if let Some(route) = self.files.get(address).or(repository) {
                    *text = format!("{route}{fragment}");
                }
            }
            _ => {}
        }
    }

    fn lockfile(&self, top: &Project, file: &str, text: &str) -> Result<String> {
        if file.ends_with(".json") {
            let mut lock: Value = top.json(file)?.unwrap_or_default();
            self.apply(&mut lock);
            return Ok(lock.to_string());
        }
        let mut routed = String::new();
        // pnpm would miss the file of that checksum.
        for line in text.lines().filter(|line| !line.starts_with("pnpmfileChecksum:")) {
            let words = line.split(['"', '\'', ' ', '#', ',', '}']);
            let archives = words.filter_map(|word| Some((word, registry_url(0) + self.archives.get(word)?)));
            let files = self.files.iter().map(|(written, route)| (written.as_str(), route.clone()));
            routed +=
                &archives.chain(files).fold(line.to_owned(), |line, (written, route)| line.replace(written, &route));
            routed.push('\n');
        }
        Ok(routed)
    }
}
