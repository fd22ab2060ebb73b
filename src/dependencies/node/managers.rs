//! How each package manager is fetched and told to download, with install scripts off.

use crate::{
    dependencies::{Recipe, gateway::registry_url, variables, words},
    ecosystems::{NodeManager, NodeNeed},
    model::{
        dependencies::{Ecosystem, Stage},
        plan::WORK_FOLDER,
    },
};

/// pnpm and yarn are themselves installed into `tools`.
pub fn add_download(need: &NodeNeed, tools: &str, recipe: &mut Recipe) {
    let (registry, version) = (registry_url(0), need.manager_version.as_deref());
    let mut env = variables([
        ("npm_config_registry", &registry),
        ("npm_config_ignore_scripts", "true"),
        ("npm_config_audit", "false"),
        ("npm_config_fund", "false"),
    ]);
    let get = |package: &str, default: &str| {
        words(&["npm", "install", "--prefix", tools, "--", &format!("{package}@{}", version.unwrap_or(default))])
    };
    let either = |frozen, loose| if recipe.lockfile.is_some() { frozen } else { loose };
    let is_berry = version.is_some_and(|version| !version.starts_with(['0', '1']));
    let commands = match need.manager {
        NodeManager::Npm => vec![words(&["npm", either("ci", "install")])],
        NodeManager::Pnpm => {
            let (lock, registry) =
                (either("--frozen-lockfile", "--no-frozen-lockfile"), format!("--registry={registry}"));
            vec![
                get("pnpm", "10"),
                words(&["pnpm", "install", lock, "--ignore-scripts", "--ignore-pnpmfile", &registry]),
            ]
        }
        NodeManager::Yarn if is_berry => {
            env.extend(variables([
                ("YARN_NPM_REGISTRY_SERVER", &registry),
                ("YARN_UNSAFE_HTTP_WHITELIST", "127.0.0.1"),
                ("YARN_ENABLE_IMMUTABLE_INSTALLS", either("1", "0")),
            ]));
            recipe.environment.extend(variables([
                ("YARN_NODE_LINKER", "node-modules"),
                ("YARN_IGNORE_PATH", "1"),
                ("YARN_ENABLE_TELEMETRY", "0"),
                ("YARN_INSTALL_STATE_PATH", &format!("{}/install-state.gz", Ecosystem::Node.folder())),
            ]));
            if recipe.lockfile.is_none() {
                // It runs no script without the lockfile that installing writes.
                let written = format!("{}/tree/yarn.lock", Ecosystem::Node.folder());
                recipe.setup.push(words(&["cp", &written, &format!("{WORK_FOLDER}/{}", need.folder)]));
            }
            let lockfile = recipe.manifests.entry("tree/yarn.lock".to_owned()).or_default();
            env.extend(
                compression_level(lockfile).map(|level| ("YARN_COMPRESSION_LEVEL".to_owned(), level.to_owned())),
            );
            vec![get("@yarnpkg/cli-dist", "4"), words(&["yarn", "install", "--mode=skip-build"])]
        }
        NodeManager::Yarn => {
            env.extend(variables([("YARN_REGISTRY", &registry)]));
            recipe.environment.extend(variables([("YARN_IGNORE_PATH", "1")]));
            let lock = either("--frozen-lockfile", "--pure-lockfile");
            vec![get("yarn", "1"), words(&["yarn", "install", lock, "--ignore-scripts", "--ignore-engines"])]
        }
    };
    recipe.download = Some(Stage { commands, env });
}

/// Yarn's checksums are of archives that it packs itself. `cacheKey: 10c0` says at which level, and a bare `10` is `mixed`.
fn compression_level(lockfile: &str) -> Option<&str> {
    let key = lockfile.lines().find_map(|line| line.strip_prefix("  cacheKey: "))?.trim();
    Some(key.split_once('c').map_or("mixed", |(_, level)| level))
}
