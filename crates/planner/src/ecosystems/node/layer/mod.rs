//! `node_modules`, installed by the project's own package manager, which runs none of the project's code meanwhile.

mod installed;
mod managers;
mod manifests;
mod settings;

use countersign_fetch::{gateway::Index, registries::Registries};
use countersign_format::{
    error::Result,
    outcome::Package,
    plan::{
        Toolchain, WORK_FOLDER,
        dependencies::{Bind, Dependencies, EcosystemName},
    },
};

use super::{Node, registries};
use crate::ecosystems::{
    Detected, Need, NodeManager, NodeNeed, Packages, Project,
    layer::{Programs, Recipe, joined, variables},
    shell::words,
    unknown_packages,
};

/// By their settings files. They must replay no cached result, and hand on the variables of the test adapters.
const TASK_RUNNERS: [(&str, [(&str, &str); 2]); 3] = [
    ("turbo.json", [("TURBO_FORCE", "true"), ("TURBO_ENV_MODE", "loose")]),
    ("turbo.jsonc", [("TURBO_FORCE", "true"), ("TURBO_ENV_MODE", "loose")]),
    ("nx.json", [("NX_SKIP_NX_CACHE", "true"), ("NX_DAEMON", "false")]),
];

impl Packages for Node {
    fn name(&self) -> EcosystemName {
        EcosystemName::Node
    }

    fn programs(&self) -> &'static [&'static str] {
        &["node", "npm"]
    }

    fn declared(&self, project: &Project, detected: &mut Detected) -> Result<Option<Need>> {
        super::declared(project, detected)
    }

    fn recipe(&self, need: &Need, root: &Project, _: &Programs) -> Result<Recipe> {
        let Need::Node(need) = need else { return Err(unknown_packages(self.name())) };
        recipe(need, root)
    }

    fn registries(&self, toolchains: &[Toolchain]) -> Result<Registries, String> {
        registries::find(toolchains)
    }

    fn index(&self) -> Index {
        registries::INDEX
    }

    fn finish(&self, layer: &Project, wanted: &Dependencies) -> Result<Vec<Package>> {
        installed::finish(layer, wanted)
    }
}

fn recipe(need: &NodeNeed, root: &Project) -> Result<Recipe> {
    let layer = EcosystemName::Node.folder();
    let mut recipe = Recipe::default();
    for folder in manifests::add(need, root, &mut recipe)? {
        let modules = joined(&folder, "node_modules");
        recipe.binds.push(Bind { from: format!("{layer}/tree/{modules}"), to: format!("{WORK_FOLDER}/{modules}") });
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
    for (_, settings) in TASK_RUNNERS.iter().filter(|(file, _)| root.has(&joined(&need.folder, file))) {
        recipe.environment.extend(variables(*settings));
    }
    managers::add_download(need, &tools, &mut recipe);
    let rebuild = match need.manager {
        NodeManager::Npm => "npm rebuild",
        NodeManager::Pnpm => "pnpm rebuild --recursive",
        // Where two packages have a program of one name, npm would link the other.
        NodeManager::Yarn | NodeManager::Bun => "npm rebuild --no-bin-links",
    };
    // Many install scripts only download something that the tests do not need.
    let script = format!(r#"cd "./$0" && {rebuild} || echo 'An install script failed; its package may not work.'"#);
    recipe.build = vec![words(&["sh", "-c", &script, &need.folder])];
    Ok(recipe)
}
