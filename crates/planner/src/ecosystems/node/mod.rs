//! Node packages and workspaces. A package's test script runs whole, under npm, pnpm, yarn or bun.

mod addresses;
mod ci;
mod commands;
mod imports;
mod installing;
mod layer;
mod manager;
mod narrowing;
mod registries;
mod scripts;
mod stale;
mod workspace;

use countersign_format::{
    error::Result,
    json::word,
    plan::{CheckKind, Report, ReportFormat, Script},
};

pub(super) use self::{
    commands::{declared, explain, needs},
    imports::tests_may_start_the_build,
    installing::add_install_scripts,
};
use self::{
    imports::{code_files, tests_import_the_build, uses_packages},
    workspace::{Package, Workspace},
};
use super::{
    Command, Detected, Ecosystem, Need, NodeManager, Packages, Project, Proposal, kinds, narrowing::Open, shell,
};

const TEST_SCRIPTS: [&str; 3] = ["test", "test:unit", "tests"];
const BUN_REPORT: &str = "countersign-junit.xml";

pub struct Node;

impl Ecosystem for Node {
    fn detect(&self, project: &Project, detected: &mut Detected) -> Result<()> {
        let Some(package) = Package::read(project)? else { return Ok(()) };
        let workspace = Workspace::around(&package)?;
        let members = if workspace.root.folder == *project { &workspace.members[..] } else { &[] };
        let mut has_tests = false;
        if let Some(script) = test_script(&package) {
            let part = ci::testing_part(&package, script);
            let script = part.as_deref().unwrap_or(script);
            let check = propose(project, &workspace, &package, script, detected);
            has_tests = check.kind == CheckKind::Test;
            detected.proposals.push(check);
            for further in ci::further_test_scripts(&package, script) {
                let check = propose(project, &workspace, &package, &further, detected);
                let name = detected.free_name(&format!("node-{further}"));
                detected.proposals.push(Proposal { name, ..check });
            }
        } else if members.is_empty() {
            bare_node_test(&workspace, &package, detected);
        }
        // A root that has tests is the project's way of testing its members too.
        for member in members.iter().filter(|_| !has_tests) {
            if let Some(script) = test_script(member) {
                let check = propose(project, &workspace, member, script, detected);
                detected.proposals.push(check);
            }
        }
        Ok(())
    }

    fn explain(&self, project: &Project, argv: &[String]) -> Vec<Script> {
        explain(project, argv)
    }

    fn needs(&self, project: &Project, command: &Command<'_>, detected: &mut Detected) -> Result<Option<Need>> {
        needs(project, command, detected)
    }

    fn narrowing(&self, words: &[&str]) -> Option<(Open, usize)> {
        Some(match words {
            ["node", "--test", ..] => (narrowing::node, 2),
            ["mocha", ..] => (narrowing::mocha, 1),
            ["jest", ..] => (narrowing::jest, 1),
            ["vitest", "run", ..] => (narrowing::vitest, 2),
            ["vitest", ..] => (narrowing::vitest, 1),
            _ => return None,
        })
    }

    fn packages(&self) -> Option<&dyn Packages> {
        Some(self)
    }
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
    detected: &mut Detected,
) -> Proposal {
    let (manager, manifest) = (workspace.manager.program(), package.folder.path_of("package.json"));
    // `bun test` is bun's own test runner, and not the script.
    let argv: &[&str] = if script == "test" && workspace.manager != NodeManager::Bun {
        &[manager, script]
    } else {
        &[manager, "run", script]
    };
    let mut names = scripts::reached(package, &argv.join(" "));
    let (hook, mut setup) = (format!("post{script}"), Vec::new());
    let why_not = if scripts::posttest_only_reports(package, &hook) {
        Some("only audits or uploads")
    } else {
        ci::passes_over(package, script, &hook).then_some("is turned off in CI's tests")
    };
    if let Some(why_not) = why_not {
        let text = package.script(&hook).unwrap_or_default();
        detected.cannot("node", format!("`{text:.200}` in scripts.{hook} {why_not}, and is not run"));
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
    let label = format!("node-{}", word(&kind));
    let name = detected.free_name(&if cwd == "." { label } else { format!("{label}:{cwd}") });
    let mut check = Proposal::detected(&name, argv, format!("scripts.{script} in {manifest}"));
    let needs_packages = workspace.manager != NodeManager::Npm
        || !builds.is_empty()
        || commands.iter().any(|command| uses_packages(workspace, package, command));
    check.needs.extend(needs_packages.then(|| workspace.need(detected)).flatten());
    setup.extend(builds);
    // bun's own runner has no adapter. A script's last command gets the further arguments.
    if workspace.manager == NodeManager::Bun
        && commands.last().is_some_and(|last| last.starts_with("bun test"))
        && names == [script]
    {
        check.argv.extend(["--reporter=junit".to_owned(), format!("--reporter-outfile={BUN_REPORT}")]);
        check.reports.push(Report { path: BUN_REPORT.to_owned(), format: ReportFormat::Junit });
    }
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

fn bare_node_test(workspace: &Workspace, package: &Package, detected: &mut Detected) {
    let files = code_files(&package.folder);
    if let Some(path) = files.iter().find(|path| path.contains("test") && package.folder.mentions(path, "node:test")) {
        let mut check = Proposal::detected("node-test", &["node", "--test"], format!("node:test in {path}"));
        check.needs.extend(uses_packages(workspace, package, "node").then(|| workspace.need(detected)).flatten());
        detected.proposals.push(check);
    }
}
