//! How each package manager is fetched and told to download, with install scripts off.

use countersign_fetch::gateway::{registry_url, tools_url};
use countersign_format::plan::{
    WORK_FOLDER,
    dependencies::{EcosystemName, Stage},
};

use super::manifests::in_the_tree;
use crate::ecosystems::{
    NodeManager, NodeNeed,
    layer::{Recipe, variables},
    shell::words,
};

/// pnpm, yarn and bun are themselves installed into `tools`.
pub fn add_download(need: &NodeNeed, tools: &str, recipe: &mut Recipe) {
    let (registry, version) = (registry_url(0), need.manager_version.as_deref());
    let layer = EcosystemName::Node.folder();
    recipe.manifests.insert("only-git.cjs".to_owned(), include_str!("only-git.cjs").to_owned());
    let mut env = variables([
        ("NODE_OPTIONS", &format!("--require={layer}/only-git.cjs")),
        ("npm_config_registry", &registry),
        ("npm_config_ignore_scripts", "true"),
        ("npm_config_audit", "false"),
        ("npm_config_fund", "false"),
    ]);
    // The manager's own script puts its program in place. It is from the operator's registry, and no code of the project's.
    let get = |package: &str, default: &str| {
        let (package, registry) =
            (format!("{package}@{}", version.unwrap_or(default)), format!("--registry={}", tools_url()));
        words(&[
            "env",
            "-u",
            "NODE_OPTIONS",
            "npm",
            "install",
            &registry,
            "--ignore-scripts=false",
            "--prefix",
            tools,
            &package,
        ])
    };
    let either = |frozen, loose| if recipe.lockfile.is_some() { frozen } else { loose };
    let is_berry = version.is_some_and(|version| !version.starts_with(['0', '1']));
    let mut commands = match need.manager {
        NodeManager::Npm => vec![[words(&["npm", either("ci", "install")]), need.options.clone()].concat()],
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
                ("YARN_ENABLE_HARDENED_MODE", "0"),
                // Some of the project's settings may be those of a plug-in, which is not here.
                ("YARN_ENABLE_STRICT_SETTINGS", "0"),
                ("YARN_ENABLE_IMMUTABLE_INSTALLS", either("1", "0")),
            ]));
            recipe.environment.extend(variables([
                ("YARN_NODE_LINKER", "node-modules"),
                ("YARN_IGNORE_PATH", "1"),
                ("YARN_ENABLE_TELEMETRY", "0"),
                ("YARN_INSTALL_STATE_PATH", &format!("{layer}/install-state.gz")),
            ]));
            if recipe.lockfile.is_none() {
                // It runs no script without the lockfile that installing writes.
                let written = format!("{layer}/{}", in_the_tree(&need.folder, "yarn.lock"));
                recipe.setup.push(words(&["cp", &written, &format!("{WORK_FOLDER}/{}", need.folder)]));
            }
            let lockfile = recipe.manifests.entry(in_the_tree(&need.folder, "yarn.lock")).or_default();
            env.extend(
                compression_level(lockfile).map(|level| ("YARN_COMPRESSION_LEVEL".to_owned(), level.to_owned())),
            );
            vec![get("@yarnpkg/cli-dist", "4"), words(&["yarn", "install", "--mode=skip-build"])]
        }
        NodeManager::Yarn => {
            // Or it would warn of the missing network at each start, into output that tests may compare.
            recipe.manifests.insert("offline.yarnrc".to_owned(), "--offline true\n".to_owned());
            env.extend(variables([("YARN_REGISTRY", &registry), ("YARN_CONFIG", "")]));
            recipe
                .environment
                .extend(variables([("YARN_IGNORE_PATH", "1"), ("YARN_CONFIG", &format!("{layer}/offline.yarnrc"))]));
            let lock = either("--frozen-lockfile", "--pure-lockfile");
            vec![get("yarn", "1"), words(&["yarn", "install", lock, "--ignore-scripts", "--ignore-engines"])]
        }
        NodeManager::Bun => {
            let (lock, registry) = (either("--frozen-lockfile", "--no-save"), format!("--registry={registry}"));
            vec![get("bun", "1"), words(&["bun", "install", lock, "--ignore-scripts", "--no-progress", &registry])]
        }
    };
    if let Some(install) = commands.last_mut().filter(|_| need.folder != ".") {
        install.splice(..0, words(&["env", "-C", &format!("./{}", need.folder)]));
    }
    recipe.download = Some(Stage { commands, env });
}

/// Yarn's checksums are of archives that it packs itself. `cacheKey: 10c0` says at which level, and a bare `10` is `mixed`.
fn compression_level(lockfile: &str) -> Option<&str> {
    let key = lockfile.lines().find_map(|line| line.strip_prefix("  cacheKey: "))?.trim();
    Some(key.split_once('c').map_or("mixed", |(_, level)| level))
}
