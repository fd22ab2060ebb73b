//! A lockfile that `npm ci` refuses. A project whose CI calls `npm install` never notices, as that mends it.

use countersign_format::paths;
use serde_json::Value;

use super::workspace::{Package, Workspace};
use crate::ecosystems::Detected;

const LISTS: [&str; 4] = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/// If so it pins nothing, and the plan says that.
pub fn is_stale(workspace: &Workspace, file: &str, detected: &mut Detected) -> bool {
    let root = &workspace.root.folder;
    let lock: Option<Value> = root.json(file).ok().flatten();
    let has_its_lists = |lock: &Value, package: &Package| {
        let folder = root.way_to(&package.folder);
        let locked = &lock["packages"][if folder == "." { "" } else { &folder }];
        package.dependencies().all(|(name, spec)| LISTS.iter().any(|list| locked[list][name] == spec))
    };
    // The first format does not repeat the manifests, so only npm can judge it.
    let fits = |lock: Value| {
        lock["packages"].is_null()
            || workspace.packages().all(|it| has_its_lists(&lock, it)) && is_closed(&lock["packages"])
    };
    let is_stale = !lock.is_some_and(fits);
    if is_stale {
        let path = root.path_of(file);
        detected.cannot("node", format!("{path} does not fit package.json, so `npm install` mends it, as in CI"));
    }
    is_stale
}

/// Whether each locked package finds what it depends on, where Node would look. Old npms left optional ones out.
fn is_closed(locked: &Value) -> bool {
    let finds = |folder: &str, name: &str| {
        let mut folders = paths::above(folder).chain([folder, ""]);
        folders.any(|above| locked.get(format!("{above}/node_modules/{name}").trim_start_matches('/')).is_some())
    };
    let mut installed = locked.as_object().into_iter().flatten().filter(|(folder, _)| folder.contains("node_modules/"));
    installed.all(|(folder, package)| {
        let lists = ["dependencies", "optionalDependencies"].into_iter().filter_map(|list| package[list].as_object());
        let bundles = package["inBundle"] == true || !package["bundleDependencies"].is_null();
        bundles || lists.flatten().all(|(name, _)| finds(folder, name))
    })
}
