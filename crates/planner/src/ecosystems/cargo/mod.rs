//! Cargo packages and workspaces.

mod features;
pub mod inline_tests;
mod layer;
mod lock;
mod registries;

use countersign_format::{error::Result, paths};
use toml::{Table, Value};

use self::features::note_gated_tests;
use super::{Command, Detected, Ecosystem, Need, Packages, Project, Proposal, remotes, shell, suites};

const DEPENDENCY_TABLES: [&str; 5] =
    ["dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"];
/// Subcommands that read no dependency.
const SELF_CONTAINED: [&str; 4] = ["fmt", "version", "--version", "-V"];

pub struct Cargo;

/// Doctests go with the code, so on the base's code they are not the change's, and need not run.
pub fn leave_doctests_out(check: &mut Proposal) {
    let is_plain = |word: &String| ["--offline", "--workspace", "--locked", "--all-features"].contains(&word.as_str());
    if matches!(&check.argv[..], [cargo, test, options @ ..] if cargo == "cargo" && test == "test" && options.iter().all(is_plain))
    {
        check.argv.push("--tests".to_owned());
    }
}

impl Ecosystem for Cargo {
    fn detect(&self, project: &Project, detected: &mut Detected) -> Result<()> {
        let Some(manifest) = project.toml::<Table>("Cargo.toml")? else { return Ok(()) };
        let mut check = Proposal::detected("cargo-test", &["cargo", "test", "--offline"], "Cargo.toml");
        // Where a workspace names its default members, the others often need another platform or compiler.
        if let Some(workspace) = manifest.get("workspace") {
            match workspace.get("default-members") {
                Some(_) => detected.cannot("cargo", "only the workspace's default-members are tested"),
                None if manifest.contains_key("package") && !has_a_tested_member(project, &manifest) => {}
                None => check.argv.push("--workspace".to_owned()),
            }
        }
        check.argv.extend(features::as_in_ci(project, &check.argv));
        note_gated_tests(project, &check.argv, detected);
        check.setup.extend(build_for_the_tests(project, &check.argv[2..]));
        check.needs.extend(declared(project, detected)?);
        detected.proposals.push(check);
        Ok(())
    }

    fn needs(&self, project: &Project, command: &Command<'_>, detected: &mut Detected) -> Result<Option<Need>> {
        let [program, subcommand, ..] = command.argv else { return Ok(None) };
        if program != "cargo" || SELF_CONTAINED.contains(&subcommand.as_str()) {
            return Ok(None);
        }
        let mut words =
            command.argv.iter().flat_map(|word| word.splitn(2, '=')).skip_while(|word| *word != "--manifest-path");
        let named = words.nth(1).and_then(|path| project.enter(path.rsplit_once('/')?.0));
        let project = named.as_ref().unwrap_or(project);
        if ["test", "nextest"].contains(&subcommand.as_str()) {
            note_gated_tests(project, command.argv, detected);
        }
        declared(project, detected)
    }

    fn packages(&self) -> Option<&dyn Packages> {
        Some(self)
    }
}

/// Where tests start the project's program by its path. `cargo test` makes no release build, and a debug build only
/// for the tests in `tests`.
fn build_for_the_tests(project: &Project, options: &[String]) -> Option<Vec<String>> {
    let sources = suites::own_files(project, |name| name.ends_with(".rs"));
    sources.iter().find(|path| path.ends_with("src/main.rs") || path.contains("src/bin/"))?;
    let tests = sources.iter().filter(|path| path.contains("test") || project.mentions(path, "#[test]"));
    let text: String = tests.map(|path| project.glance(path)).collect();
    let names = |profile: &str| {
        text.contains(&format!("target/{profile}/"))
            || text.contains("\"target\"") && text.contains(&format!("\"{profile}\""))
    };
    let profile: &[&str] = match (names("debug"), names("release")) {
        (true, _) if !sources.iter().any(|path| path.starts_with("tests/")) => &[],
        (false, true) => &["--release"],
        _ => return None,
    };
    Some([&shell::words(&["cargo", "build"]), options, &shell::words(profile)].concat())
}

/// Members such as fuzzers and build tools hold no test, and may turn on features that only a nightly compiler takes.
fn has_a_tested_member(root: &Project, manifest: &Table) -> bool {
    let mut sources = root.files(|name| name.ends_with(".rs"));
    sources.retain(|path| !paths::above(path).any(|folder| paths::name(folder) == "fuzz"));
    let may_test = |path: &&String| ["test", "```", "include_str!"].iter().any(|sign| root.mentions(path, sign));
    let is_of_a_member = |path: &&String| {
        let home = root.enter(paths::folder(path)).and_then(|folder| folder.nearest(&["Cargo.toml"]));
        home.is_some_and(|home| home != *root && !excludes(root, manifest, &home))
    };
    sources.iter().filter(is_of_a_member).any(|path| may_test(&path))
}

/// None when every crate is in the repository: Cargo finds those by itself.
pub fn declared(project: &Project, detected: &mut Detected) -> Result<Option<Need>> {
    let Some(package) = project.nearest(&["Cargo.toml"]) else { return Ok(None) };
    let root = workspace_root(&package)?;
    let (mut folders, mut foreign, mut published) = (vec![root.clone()], Vec::new(), false);
    let (mut repositories, lock) = (Vec::new(), root.glance("Cargo.lock"));
    // Only the lockfile pins a branch, so it must not be mended.
    let (mut next, mut needs_the_lock) = (0, false);
    while let Some(folder) = folders.get(next).cloned() {
        next += 1;
        let manifest = folder.toml::<Table>("Cargo.toml")?.unwrap_or_default();
        let mut found = folder.packages(listed(&manifest, "members"), "Cargo.toml");
        found.retain(|member| !excludes(&folder, &manifest, member));
        found.extend((folder == root).then(|| package.clone()));
        for (name, source) in dependencies(&manifest) {
            let text = |key| source.get(key).and_then(Value::as_str);
            let is_pinned = |address: &&str| {
                text("rev").is_some_and(remotes::is_a_commit) || lock.contains(address.trim_end_matches('/'))
            };
            if let Some(remote) = text("git").filter(is_pinned).and_then(remotes::git) {
                needs_the_lock |= !text("rev").is_some_and(remotes::is_a_commit);
                repositories.push(remote.url);
                continue;
            }
            match (text("path").map(|path| (path, folder.enter(path))), text("git").or(text("registry"))) {
                (Some((_, Some(inside))), _) => found.push(inside),
                (Some((place, None)), _) | (None, Some(place)) => foreign.push(format!("{name} @ {place}")),
                (None, None) => published |= source.get("workspace").is_none(),
            }
        }
        for folder in found {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    let vendors = |above: Project| {
        [".cargo/config.toml", ".cargo/config"]
            .iter()
            .any(|file| above.mentions(file, "replace-with") && above.mentions(file, "directory"))
    };
    if root.and_above().any(vendors) {
        return Ok(None);
    }
    detected.foreign("Cargo", &root.path_of("Cargo.toml"), &foreign);
    if !published && repositories.is_empty() {
        return Ok(None);
    }
    let is_locked = needs_the_lock || lock::holds(&root, &folders, detected);
    Ok(Some(Need::Cargo { folder: root.path_of("."), repositories, is_locked }))
}

fn workspace_root(package: &Project) -> Result<Project> {
    for above in package.and_above() {
        let manifest = above.toml::<Table>("Cargo.toml")?.unwrap_or_default();
        if manifest.contains_key("workspace") && !excludes(&above, &manifest, package) {
            return Ok(above);
        }
    }
    Ok(package.clone())
}

fn excludes(root: &Project, manifest: &Table, package: &Project) -> bool {
    listed(manifest, "exclude")
        .filter_map(|path| root.enter(path))
        .any(|out| package.and_above().any(|above| above == out))
}

fn listed<'a>(manifest: &'a Table, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let list = manifest.get("workspace").and_then(|workspace| workspace.get(key)?.as_array());
    list.into_iter().flatten().filter_map(Value::as_str)
}

pub fn dependencies(manifest: &Table) -> impl Iterator<Item = (&String, &Value)> {
    let inner = |key| manifest.get(key).and_then(Value::as_table).into_iter().flat_map(Table::values);
    let sections = inner("target").chain(manifest.get("workspace")).filter_map(Value::as_table).chain([manifest]);
    let tables = sections.flat_map(|section| DEPENDENCY_TABLES.map(|name| section.get(name))).flatten();
    tables.chain(inner("patch")).filter_map(Value::as_table).flatten()
}
