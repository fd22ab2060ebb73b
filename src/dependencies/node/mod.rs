//! `node_modules`, installed by npm, pnpm or yarn from manifests that have lost their scripts and settings.

mod installed;
mod managers;
mod manifests;

use std::path::Path;

pub use self::installed::finish;
use super::{Recipe, joined, variables, words};
use crate::{
    ecosystems::{NodeManager, NodeNeed, Project},
    model::{
        dependencies::{Bind, Ecosystem},
        error::Result,
        plan::WORK_FOLDER,
    },
};

pub fn recipe(need: &NodeNeed, root: &Project) -> Result<Recipe> {
    let layer = Ecosystem::Node.folder();
    let mut recipe = Recipe::default();
    let members = need.members.iter().filter_map(|member| {
        if need.folder == "." {
            Some(member.as_str())
        } else {
            Path::new(member).strip_prefix(&need.folder).ok()?.to_str()
        }
    });
    for member in ["."].into_iter().chain(members).filter(|member| !member.split('/').any(|part| part == "..")) {
        let folder = joined(&need.folder, member);
        let (manifest, name) = manifests::package(root, &joined(&folder, "package.json"))?;
        recipe.manifests.insert(format!("tree/{}", joined(member, "package.json")), manifest);
        recipe.own.extend(name.filter(|_| member == "."));
        let modules = joined(member, "node_modules");
        recipe.binds.push(Bind {
            from: format!("{layer}/tree/{modules}"),
            to: format!("{WORK_FOLDER}/{}", joined(&need.folder, &modules)),
        });
    }
    let lockfiles: &[&str] = match need.manager {
        NodeManager::Npm => &["npm-shrinkwrap.json", "package-lock.json"],
        NodeManager::Pnpm => &["pnpm-lock.yaml"],
        NodeManager::Yarn => &["yarn.lock"],
    };
    if let Some(file) = lockfiles.iter().find(|file| root.has(&joined(&need.folder, file))) {
        let path = joined(&need.folder, file);
        recipe.manifests.insert(format!("tree/{file}"), manifests::lockfile(root, &path)?);
        recipe.lockfile = Some(path);
    }
    if let Some(workspace) = manifests::pnpm_workspace(root, &joined(&need.folder, "pnpm-workspace.yaml"))? {
        recipe.manifests.insert("tree/pnpm-workspace.yaml".to_owned(), workspace);
    }

    let tools = format!("{layer}/tools");
    recipe.path = vec![
        "./node_modules/.bin".to_owned(),
        format!("{WORK_FOLDER}/{}", joined(&need.folder, "node_modules/.bin")),
        format!("{tools}/node_modules/.bin"),
    ];
    recipe.environment = variables([("npm_config_update_notifier", "false")]);
    if need.manager == NodeManager::Pnpm {
        // Or it would try to fetch another version of itself, or install again, in a check.
        recipe.environment.extend(variables([
            ("npm_config_manage_package_manager_versions", "false"),
            ("npm_config_verify_deps_before_run", "false"),
            ("pnpm_config_verify_deps_before_run", "false"),
        ]));
    }
    managers::add_download(need, &tools, &mut recipe);
    let rebuild = if need.manager == NodeManager::Pnpm { "pnpm rebuild --recursive" } else { "npm rebuild" };
    // Many install scripts only download something that the tests do not need.
    let headers = r#"export npm_config_nodedir="$(dirname "$(dirname "$(command -v node)")")""#;
    recipe.build = vec![words(&[
        "sh",
        "-c",
        &format!("{headers}; {rebuild} || echo 'An install script failed; its package may not work.'"),
    ])];
    Ok(recipe)
}
