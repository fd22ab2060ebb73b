//! `node_modules`, installed by npm, pnpm or yarn from manifests that have lost their scripts and settings.

mod installed;
mod manifests;

use std::path::Path;

pub use self::installed::finish;
use super::{Recipe, gateway::registry_url, joined, variables, words};
use crate::{
    ecosystems::{NodeManager, NodeNeed, Project},
    model::{
        dependencies::{Bind, Ecosystem, Stage},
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
    recipe.environment = variables([
        ("npm_config_update_notifier", "false"),
        // Or a manager would try to fetch another version of itself, or install again, in a check.
        ("npm_config_manage_package_manager_versions", "false"),
        ("npm_config_verify_deps_before_run", "false"),
        ("pnpm_config_verify_deps_before_run", "false"),
    ]);
    let mut env = variables([
        ("npm_config_registry", &registry_url(0)),
        ("npm_config_ignore_scripts", "true"),
        ("npm_config_audit", "false"),
        ("npm_config_fund", "false"),
    ]);
    let version = need
        .manager_version
        .as_deref()
        .filter(|version| version.chars().all(|c| c.is_ascii_alphanumeric() || ".-^~".contains(c)));
    let get = |package: &str, default: &str| {
        words(&["npm", "install", "--prefix", &tools, "--", &format!("{package}@{}", version.unwrap_or(default))])
    };
    let either = |frozen, loose| if recipe.lockfile.is_some() { frozen } else { loose };
    let is_berry = version.is_some_and(|version| !version.trim_start_matches(['^', '~']).starts_with(['0', '1']));
    let (commands, rebuild) = match need.manager {
        NodeManager::Npm => (vec![words(&["npm", either("ci", "install")])], "npm rebuild"),
        NodeManager::Pnpm => {
            let registry = format!("--registry={}", registry_url(0));
            let install = [
                "pnpm",
                "install",
                either("--frozen-lockfile", "--no-frozen-lockfile"),
                "--ignore-scripts",
                "--ignore-pnpmfile",
                &registry,
            ];
            (vec![get("pnpm", "10"), words(&install)], "pnpm rebuild --recursive")
        }
        NodeManager::Yarn if is_berry => {
            let state = format!("{layer}/install-state.gz");
            let settings = [
                ("YARN_NODE_LINKER", "node-modules"),
                ("YARN_IGNORE_PATH", "1"),
                ("YARN_ENABLE_TELEMETRY", "0"),
                ("YARN_INSTALL_STATE_PATH", &state),
            ];
            recipe.environment.extend(variables(settings));
            let immutable = either("1", "0");
            env.extend(variables([
                ("YARN_NPM_REGISTRY_SERVER", &registry_url(0)),
                ("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1"),
                ("YARN_ENABLE_IMMUTABLE_INSTALLS", immutable),
            ]));
            recipe.manifests.entry("tree/yarn.lock".to_owned()).or_default();
            (vec![get("@yarnpkg/cli-dist", "4"), words(&["yarn", "install", "--mode=skip-build"])], "npm rebuild")
        }
        NodeManager::Yarn => {
            env.extend(variables([("YARN_REGISTRY", &registry_url(0))]));
            recipe.environment.extend(variables([("YARN_IGNORE_PATH", "1")]));
            (
                vec![
                    get("yarn", "1"),
                    words(&[
                        "yarn",
                        "install",
                        either("--frozen-lockfile", "--pure-lockfile"),
                        "--ignore-scripts",
                        "--ignore-engines",
                    ]),
                ],
                "npm rebuild",
            )
        }
    };
    recipe.download = Some(Stage { commands, env });
    // Many install scripts only download something that the tests do not need.
    let headers = r#"export npm_config_nodedir="$(dirname "$(dirname "$(command -v node)")")""#;
    recipe.build = vec![words(&[
        "sh",
        "-c",
        &format!("{headers}; {rebuild} || echo 'An install script failed; its package may not work.'"),
    ])];
    Ok(recipe)
}
