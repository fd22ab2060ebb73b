//! Cargo's registry cache, and a target folder in which every dependency is already compiled.
//!
//! Cargo compiles dependencies only on the way to a package, so each of the project's packages
//! is stood in for by its manifest and empty source files.

use std::{fs, path::PathBuf};

use countersign_fetch::{
    gateway::{Index, registry_url},
    registries::Registries,
};
use countersign_format::{
    error::{AtPath, Result},
    outcome::Package,
    paths::path_within,
    plan::{
        Toolchain, WORK_FOLDER,
        dependencies::{Bind, Dependencies, EcosystemName, Stage},
    },
};
use countersign_host::files;
use toml::{Table, Value};

use super::{Cargo, lock::Lock, registries};
use crate::ecosystems::{
    Detected, Need, Packages, Project,
    layer::{Programs, Recipe, joined, package, variables},
    remotes,
    shell::words,
    unknown_packages,
};

const MAX_PACKAGES: usize = 2000;
const PROGRAM: &str = "fn main() {}\n";

impl Packages for Cargo {
    fn name(&self) -> EcosystemName {
        EcosystemName::Cargo
    }

    fn programs(&self) -> &'static [&'static str] {
        &["cargo", "rustc"]
    }

    fn declared(&self, project: &Project, detected: &mut Detected) -> Result<Option<Need>> {
        super::declared(project, detected)
    }

    fn recipe(&self, need: &Need, root: &Project, _: &Programs) -> Result<Recipe> {
        let Need::Cargo { folder, repositories, is_locked } = need else { return Err(unknown_packages(self.name())) };
        recipe(folder, repositories, *is_locked, root)
    }

    fn registries(&self, _: &[Toolchain]) -> Result<Registries, String> {
        registries::find()
    }

    fn index(&self) -> Index {
        registries::INDEX
    }

    fn finish(&self, layer: &Project, wanted: &Dependencies) -> Result<Vec<Package>> {
        finish(layer, wanted)
    }
}

fn recipe(folder: &str, repositories: &[String], is_locked: bool, root: &Project) -> Result<Recipe> {
    let layer = EcosystemName::Cargo.folder();
    let mut recipe = Recipe::default();
    // A path dependency may lie anywhere in the repository. A manifest that is only a test's input may be broken.
    let top = joined(folder, "Cargo.toml");
    root.toml::<Table>(&top)?;
    for path in root.files(|name| name == "Cargo.toml").into_iter().take(MAX_PACKAGES) {
        if let Ok(Some(manifest)) = root.toml::<Table>(&path) {
            stand_in(root, path.rsplit_once('/').map_or(".", |(folder, _)| folder), manifest, &mut recipe);
        }
    }
    let lock = joined(folder, "Cargo.lock");
    if let Some(text) = root.text(&lock)? {
        recipe.manifests.insert(format!("tree/{lock}"), text);
        recipe.lockfile = is_locked.then_some(lock);
    }
    let locked = root.toml::<Lock>(&joined(folder, "Cargo.lock"))?.unwrap_or_default().package;
    let locked = locked.iter().filter_map(|locked| locked.source.as_ref()).filter(|source| source.starts_with("git+"));
    for remote in locked.chain(repositories).filter_map(|address| remotes::git(address)) {
        recipe.add_remote(&remote);
    }
    let source = format!(
        "[source.crates-io]\nreplace-with = \"gateway\"\n[source.gateway]\nregistry = \"sparse+{}\"\n",
        registry_url(0)
    );
    recipe.manifests.insert("home/config.toml".to_owned(), source);

    let manifest = format!("--manifest-path={top}");
    let fetch = ["cargo", "fetch", &manifest, "--locked"];
    recipe.download = Some(Stage {
        commands: vec![words(&fetch[..if recipe.lockfile.is_some() { 4 } else { 3 }])],
        env: variables([("CARGO_NET_OFFLINE", "false"), ("CARGO_NET_GIT_FETCH_WITH_CLI", "true")]),
    });
    // What does not compile here is compiled, or reported, by the check.
    let compile = r#"cargo test --workspace --no-run "$@" || echo 'Not every dependency was compiled ahead.'"#;
    let target = format!("{layer}/target");
    recipe.build = vec![words(&["sh", "-c", compile, "sh", &manifest, "--target-dir", &target])];
    recipe.environment = variables([
        ("CARGO_HOME", &format!("{layer}/home")),
        ("CARGO_NET_OFFLINE", "true"),
        // Both only fill a folder that is thrown away after the check.
        ("CARGO_INCREMENTAL", "0"),
        ("CARGO_PROFILE_DEV_DEBUG", "false"),
    ]);
    // Tests look for the programs that were built in `./target`. But what the commit has there must stay in sight.
    let usual = joined(folder, "target");
    if root.has(&usual) {
        recipe.environment.extend(variables([("CARGO_TARGET_DIR", &target)]));
    } else {
        recipe.binds.push(Bind { from: target, to: format!("{WORK_FOLDER}/{usual}") });
    }
    Ok(recipe)
}

fn stand_in(root: &Project, folder: &str, mut manifest: Table, recipe: &mut Recipe) {
    let mut targets: Vec<(String, &str)> = [("src/lib.rs", ""), ("src/main.rs", PROGRAM), ("build.rs", PROGRAM)]
        .map(|(path, text)| (path.to_owned(), text))
        .into();
    targets.extend(manifest.get("lib").and_then(|lib| lib.get("path")?.as_str()).map(|path| (path.to_owned(), "")));
    targets.extend(
        manifest
            .get("package")
            .and_then(|package| package.get("build")?.as_str())
            .map(|path| (path.to_owned(), PROGRAM)),
    );
    targets.retain(|(path, _)| root.real_path(&joined(folder, path)).is_some_and(|file| file.is_file()));
    // With no tests, examples or programs of its own, a package gets one test, which needs all its dependencies.
    manifest.retain(|section, _| !["bin", "test", "example", "bench", "lints"].contains(&section));
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        package.retain(|field, _| !["metadata", "autotests", "default-run"].contains(&field));
        recipe.own.extend(package.get("name").and_then(Value::as_str).map(str::to_owned));
        targets.push(("tests/stand_in.rs".to_owned(), ""));
        recipe.manifests.extend(
            targets
                .into_iter()
                .filter_map(|(path, text)| Some((format!("tree/{}", path_within(folder, &path)?), text.to_owned()))),
        );
    }
    recipe.manifests.insert(format!("tree/{}", joined(folder, "Cargo.toml")), manifest.to_string());
}

/// Every source file has one date, so Cargo would take a stand-in for the real package, already built,
/// and pass. It rebuilds whatever has no fingerprint; only those of registry packages are kept.
/// Nor may a stand-in's program stay, which a test could start and see succeed.
fn finish(layer: &Project, wanted: &Dependencies) -> Result<Vec<Package>> {
    let mut fetched = Vec::new();
    for lock in layer.enter("tree").iter().flat_map(|tree| tree.files(|name| name == "Cargo.lock")) {
        fetched.extend(
            layer
                .toml::<Lock>(&format!("tree/{lock}"))?
                .unwrap_or_default()
                .package
                .into_iter()
                .filter(|locked| locked.source.is_some()),
        );
    }
    let is_fetched =
        |name: &str| fetched.iter().any(|locked| locked.name == name) && !wanted.own.iter().any(|own| own == name);
    let mut unread: Vec<PathBuf> = layer.real_folder("target").into_iter().collect();
    while let Some(folder) = unread.pop() {
        for entry in fs::read_dir(&folder).at(&folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                let is_a_library = folder.ends_with("deps") && name.contains('.');
                let is_cargos_own = name.starts_with('.') || name == "CACHEDIR.TAG";
                if !is_a_library && !is_cargos_own {
                    fs::remove_file(entry.path()).at(&entry.path())?;
                }
                continue;
            }
            // A unit's folder is `<package>-<hash>`, or from Cargo's newer layout `<package>/<hash>`.
            let of_a_unit = folder.ends_with(".fingerprint") || folder.ends_with("build");
            if !of_a_unit {
                unread.push(entry.path());
            } else if !is_fetched(&name)
                && !name.rsplit_once('-').is_some_and(|(package, hash)| hash.len() == 16 && is_fetched(package))
            {
                files::remove_tree(&entry.path()).at(&entry.path())?;
            }
        }
    }
    Ok(fetched.iter().map(|locked| package(&locked.name, &locked.version)).collect())
}
