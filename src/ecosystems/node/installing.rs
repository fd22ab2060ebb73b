//! What installing a Node project does beyond unpacking its packages, and where they come from.
//!
//! Packages are installed with none of the project's code, as there is a network then. So its own install scripts
//! run at the start of each check, and what cannot be made up for there is a gap.

use super::{
    imports::uses_packages,
    scripts,
    workspace::{Package, Workspace},
};
use crate::{
    ecosystems::{Findings, Need, NodeManager, OtherIndex, Project, Proposal, shell, yaml},
    model::plan::{Gap, GapKind},
};

const NODE_PROGRAMS: [&str; 5] = ["node", "npm", "npx", "pnpm", "yarn"];

/// For any check that uses Node.
pub fn add_install_scripts(folder: &Project, check: &mut Proposal, findings: &mut Findings) {
    let has_packages = check.needs.iter().any(|need| matches!(need, Need::Node(_)));
    let names_node = |word: &str| NODE_PROGRAMS.contains(&word);
    let uses_node = has_packages || check.words().any(names_node);
    let package = folder.nearest(&["package.json"]).filter(|_| uses_node).and_then(|at| Package::read(&at).ok()?);
    let Some((workspace, package)) = package.and_then(|it| Some((Workspace::around(&it).ok()?, it))) else { return };

    let mut installed = workspace.siblings_of(&package);
    let others = if package.folder == workspace.root.folder { &workspace.members[..] } else { &[] };
    for other in others.iter().chain([&package, &workspace.root]) {
        if !installed.iter().any(|known| known.folder == other.folder) {
            installed.push(other);
        }
    }
    for each in installed {
        let manifest = each.folder.path_of("package.json");
        let names = scripts::run_by_installing(each);
        if each.folder.has("binding.gyp") && !names.contains(&"install") {
            let (file, remedy) = (each.folder.path_of("binding.gyp"), "Build it in the test script");
            findings.gap(Gap::new(GapKind::CompiledModule, &file, &format!("{file} is not built"), remedy));
        }
        for name in names {
            let reached = scripts::reached(each, &format!("npm run {name}"));
            let commands = scripts::commands(each, &reached);
            let lacks_packages = !has_packages && commands.iter().any(|it| uses_packages(&workspace, each, it));
            let what = format!("scripts.{name} in {manifest} is not run");
            let gap = Gap::new(GapKind::InstallScript, &manifest, &what, "Give the check needs = [\"node\"]");
            if gap.is_within(&findings.leave_out) || lacks_packages && !check.may_need_more {
                findings.gap(gap);
                continue;
            }
            let need = lacks_packages.then(|| workspace.need(findings)).flatten();
            need.into_iter().for_each(|need| need.join(&mut check.needs));
            let has_packages = check.needs.iter().any(|need| matches!(need, Need::Node(_)));
            let manager = if has_packages { workspace.manager } else { NodeManager::Npm };
            check.installing.push(manager.command(&folder.way_to(&each.folder), name));
            let texts = reached.iter().filter_map(|name| Some((name, each.script(name)?)));
            check.scripts.extend(texts.map(|(name, text)| shell::script(format!("{manifest}: scripts.{name}"), text)));
        }
    }
}

/// Changes to packages that the manager would make as it installs.
pub fn note_patches(workspace: &Workspace, findings: &mut Findings) {
    let root = &workspace.root.folder;
    let signs = [
        ("package.json", "\"patchedDependencies\""),
        ("pnpm-workspace.yaml", "patchedDependencies:"),
        ("package.json", "\"patch:"),
        (".pnpmfile.cjs", "readPackage"),
    ];
    let in_members = workspace.members.iter().map(|member| (&member.folder, ("package.json", "\"patch:")));
    for (folder, (file, sign)) in signs.into_iter().map(|sign| (root, sign)).chain(in_members) {
        if folder.mentions(file, sign) {
            let (path, remedy) = (folder.path_of(file), "Apply them in an install script, as patch-package does");
            findings.gap(Gap::new(
                GapKind::Patch,
                &path,
                &format!("the patches that {path} names are not applied"),
                remedy,
            ));
        }
    }
}

/// The registries that the project's own settings name, for all packages or for a scope that it uses.
pub fn other_registries(workspace: &Workspace) -> Vec<OtherIndex> {
    let root = &workspace.root.folder;
    let mut named: Vec<(&str, Option<String>, String)> = Vec::new();
    for file in [".npmrc", ".yarnrc"] {
        for line in root.glance(file).lines() {
            let Some((key, address)) = line.trim().split_once(['=', ' ']) else { continue };
            let scope = key.trim_matches(['"', ' ']).strip_suffix("registry").map(|key| key.trim_end_matches(':'));
            if let Some(scope) = scope.filter(|scope| scope.is_empty() || scope.starts_with('@')) {
                let address = address.trim_matches([' ', '=', '"', '\'']).to_owned();
                named.push((file, (!scope.is_empty()).then(|| scope.to_owned()), address));
            }
        }
    }
    let settings = yaml::read(root, ".yarnrc.yml").ok().flatten().unwrap_or_default();
    let scopes =
        settings["npmScopes"].as_object().into_iter().flatten().map(|(name, it)| (Some(format!("@{name}")), it));
    for (scope, settings) in scopes.chain([(None, &settings)]) {
        named.extend(settings["npmRegistryServer"].as_str().map(|address| (".yarnrc.yml", scope, address.to_owned())));
    }
    let is_used = |scope: &str| {
        let scope = format!("{scope}/");
        workspace.packages().flat_map(Package::dependencies).any(|(name, spec)| {
            (name.starts_with(&scope) || spec.contains(&scope)) && workspace.member_named(name).is_none()
        })
    };
    // With a lockfile's hashes, any registry can stand in for a mirror: it can serve only the very files that were locked.
    let is_locked = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"].iter().any(|file| {
        let text = root.glance(file);
        text.contains("integrity") || text.contains("checksum: ")
    });
    named.retain(|(_, scope, _)| scope.as_deref().map_or(!is_locked, is_used));
    let index = |(file, scope, address): (&str, _, String)| OtherIndex {
        scope,
        ..OtherIndex::only(&address, root.path_of(file))
    };
    named.into_iter().map(index).collect()
}
