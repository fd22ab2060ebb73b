//! A lockfile that `npm ci` refuses. A project whose CI calls `npm install` never notices, as that mends it.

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
    let fits = |lock: Value| lock["packages"].is_null() || workspace.packages().all(|it| has_its_lists(&lock, it));
    let is_stale = !lock.is_some_and(fits);
    if is_stale {
        let path = root.path_of(file);
        detected.cannot("node", format!("{path} does not fit package.json, so `npm install` mends it, as in CI"));
    }
    is_stale
}
