//! Node packages and workspaces. A package's test script runs whole, under npm, pnpm or yarn.

mod commands;
mod imports;
mod installing;
mod manager;
mod scripts;
mod workspace;

pub(super) use self::{
    commands::{declared, explain, needs},
    installing::add_install_scripts,
};
use self::{
    imports::{code_files, tests_import_the_build, uses_packages},
    workspace::{Package, Workspace},
};
use super::{Findings, NodeManager, Project, Proposal, kinds, shell};
use crate::model::{error::Result, plan::CheckKind};

const TEST_SCRIPTS: [&str; 3] = ["test", "test:unit", "tests"];

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let Some(package) = Package::read(project)? else { return Ok(()) };
    let workspace = Workspace::around(&package)?;
    let members = if workspace.root.folder == *project { &workspace.members[..] } else { &[] };
    let mut has_tests = false;
    if let Some(script) = test_script(&package) {
        let check = propose(project, &workspace, &package, script, findings);
        has_tests = check.kind == CheckKind::Test;
        findings.proposals.push(check);
    } else if members.is_empty() {
        bare_node_test(&workspace, &package, findings);
    }
    // A root that has tests is the project's way of testing its members too.
    for member in members.iter().filter(|_| !has_tests) {
        if let Some(script) = test_script(member) {
            let check = propose(project, &workspace, member, script, findings);
            findings.proposals.push(check);
        }
    }
    Ok(())
}

/// Whether a folder is a package with a test script, and no member of the workspace around `other`.
pub fn is_tested_apart_from(folder: &Project, other: &Project) -> bool {
    let package = |folder: &Project| Package::read(folder).ok().flatten();
    let members = package(other).and_then(|other| Workspace::around(&other).ok()).map(|workspace| workspace.members);
    package(folder).is_some_and(|package| test_script(&package).is_some())
        && !members.into_iter().flatten().any(|member| member.folder == *folder)
}

fn test_script(package: &Package) -> Option<&'static str> {
    TEST_SCRIPTS.into_iter().find(|name| package.script(name).is_some_and(scripts::does_something))
}

fn propose(
    project: &Project,
    workspace: &Workspace,
    package: &Package,
    script: &str,
    findings: &mut Findings,
) -> Proposal {
    let (manager, manifest) = (workspace.manager.program(), package.folder.path_of("package.json"));
    let argv: &[&str] = if script == "test" { &[manager, script] } else { &[manager, "run", script] };
    let mut names = scripts::reached(package, &argv.join(" "));
    let (hook, mut setup) = (format!("post{script}"), Vec::new());
    if scripts::posttest_only_reports(package, &hook) {
        let text = package.script(&hook).unwrap_or_default();
        findings.cannot("node", format!("`{text:.200}` in scripts.{hook} only audits or uploads, and is not run"));
        // No manager can leave one hook out, so the check's own copy of the manifest loses it.
        setup.push(shell::words(&["npm", "pkg", "delete", &format!("scripts.{hook}")]));
        names.retain(|name| *name != hook);
    }
    let commands = scripts::commands(package, &names);
    let kinds: Vec<CheckKind> = commands.iter().map(|command| kinds::of_command(command)).collect();
    let only_lints = !kinds.is_empty() && kinds.iter().all(|kind| matches!(kind, CheckKind::Lint | CheckKind::Types));
    let kind = if only_lints { kinds[0] } else { CheckKind::Test };
    let builds = if kinds.contains(&CheckKind::Build) {
        builds_of_others(workspace, package)
    } else {
        builds(workspace, package)
    };

    let cwd = project.way_to(&package.folder);
    let label = format!("node-{}", kinds::label(kind));
    let name = findings.free_name(&if cwd == "." { label } else { format!("{label}:{cwd}") });
    let mut check = Proposal::detected(&name, argv, format!("scripts.{script} in {manifest}"));
    let needs_packages = workspace.manager != NodeManager::Npm
        || !builds.is_empty()
        || commands.iter().any(|command| uses_packages(workspace, package, command));
    check.needs.extend(needs_packages.then(|| workspace.need(findings)).flatten());
    setup.extend(builds);
    Proposal { kind, cwd, setup, closing_runner: scripts::closing_runner(package, script), ..check }
}

/// What a developer would have built by now: the siblings that it imports, then the package itself.
fn builds(workspace: &Workspace, package: &Package) -> Vec<Vec<String>> {
    let own = tests_import_the_build(package).then_some(package);
    let packages = workspace.siblings_of(package).into_iter().chain(own);
    packages.filter_map(|built| build_command(workspace, package, built)).collect()
}

/// For a test script that builds. At the root, that is taken to build the members too.
fn builds_of_others(workspace: &Workspace, package: &Package) -> Vec<Vec<String>> {
    let siblings = workspace.siblings_of(package).into_iter().filter(|_| package.folder != workspace.root.folder);
    siblings.filter_map(|built| build_command(workspace, package, built)).collect()
}

fn build_command(workspace: &Workspace, from: &Package, built: &Package) -> Option<Vec<String>> {
    let script = ["build", "compile"].into_iter().find(|script| built.script(script).is_some())?;
    let installing = scripts::run_by_installing(built).into_iter().map(|name| format!("npm run {name}"));
    let is_built_already = installing.flat_map(|call| scripts::reached(built, &call)).any(|name| name == script);
    (!is_built_already).then(|| workspace.manager.command(&from.folder.way_to(&built.folder), script))
}

fn bare_node_test(workspace: &Workspace, package: &Package, findings: &mut Findings) {
    let files = code_files(&package.folder);
    if let Some(path) = files.iter().find(|path| path.contains("test") && package.folder.mentions(path, "node:test")) {
        let mut check = Proposal::detected("node-test", &["node", "--test"], format!("node:test in {path}"));
        check.needs.extend(uses_packages(workspace, package, "node").then(|| workspace.need(findings)).flatten());
        findings.proposals.push(check);
    }
}
