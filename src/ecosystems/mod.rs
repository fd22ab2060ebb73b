//! Finds a project's checks by reading its files. A new ecosystem is one file and one row of `ECOSYSTEMS`.

mod bats;
mod cargo;
mod cargo_features;
mod cmake;
mod declared;
mod definitions;
mod findings;
mod go;
mod kinds;
mod make;
mod needs;
mod node;
mod project;
mod proposal;
mod python;
pub mod shell;
mod suites;
#[cfg(test)]
mod tests;
mod validity;
mod workflows;
pub mod yaml;

use self::findings::some_of;
pub use self::{
    declared::wished_profile,
    definitions::{
        Defining, arguments_of, defining_files, folders_entered, holds_commands, includes, is_a_makefile, make_targets,
        manifest_without, scripts_in, words_in,
    },
    findings::Findings,
    kinds::of_check as kind_of_check,
    needs::*,
    project::Project,
    proposal::{Proposal, ProposedService},
    python::{PYTEST_SETTINGS, pytest_settings, requirement_name},
    validity::validate,
};
use crate::model::{
    error::Result,
    plan::{Environment, Scope, Script},
};

struct Detector {
    detect: fn(&Project, &mut Findings) -> Result<()>,
    /// The repository's text that a command would run, if the command is one of this ecosystem's.
    explain: fn(&Project, &[String]) -> Vec<Script>,
    /// The packages that a command needs, if it is one of this ecosystem's.
    needs: fn(&Project, &Command<'_>, &mut Findings) -> Result<Option<Need>>,
}

const PLAIN: Detector = Detector { detect: |_, _| Ok(()), explain: |_, _| Vec::new(), needs: |_, _, _| Ok(None) };

/// Make and CI come last: they usually wrap a check that another row has found.
const ECOSYSTEMS: [Detector; 8] = [
    Detector { detect: python::detect, needs: python::needs, ..PLAIN },
    Detector { detect: node::detect, needs: node::needs, explain: node::explain },
    Detector { detect: cargo::detect, needs: cargo::needs, ..PLAIN },
    Detector { detect: go::detect, needs: go::needs, ..PLAIN },
    Detector { detect: cmake::detect, ..PLAIN },
    Detector { detect: bats::detect, ..PLAIN },
    Detector { detect: make::detect, needs: make::needs, explain: make::explain },
    Detector { detect: workflows::detect, ..PLAIN },
];

const UNSUPPLIED: [(&str, &str); 3] =
    [("pom.xml", "Maven"), ("build.gradle", "Gradle"), ("build.gradle.kts", "Gradle")];
const MANIFESTS: [&str; 6] = ["pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "CMakeLists.txt"];
/// How many commands of a script are looked at for their needs.
const MAX_INNER_COMMANDS: usize = 32;

struct Command<'a> {
    argv: &'a [String],
    env: &'a Environment,
}

/// Before any check is found.
pub fn begin(project: &Project, scope: Scope) -> Result<Findings> {
    let mut findings = Findings { scope, leave_out: declared::leave_out(project)?, ..Findings::default() };
    let root = project.and_above().last();
    for path in findings.leave_out.clone().iter().filter(|path| root.as_ref().is_some_and(|root| !root.has(path))) {
        findings.cannot("leave_out", format!("{path:.200} is no file or folder of the commit"));
    }
    Ok(findings)
}

/// Once the checks are chosen: adds what runs with them, and finds the tests that they do not reach.
pub fn complete(project: &Project, findings: &mut Findings) {
    for mut check in std::mem::take(&mut findings.proposals) {
        if let Some(folder) = project.enter(&check.cwd) {
            let explained: Vec<Script> = check.commands().flat_map(|argv| explain(&folder, argv)).collect();
            check.scripts.extend(explained);
            node::add_install_scripts(&folder, &mut check, findings);
        }
        for script in std::mem::take(&mut check.scripts) {
            if !check.scripts.contains(&script) {
                check.scripts.push(script);
            }
        }
        findings.proposals.push(check);
    }
    suites::survey(project, findings);
}

/// As if the project declared no checks.
pub fn detect_undeclared(project: &Project) -> Result<Findings> {
    let mut findings = begin(project, Scope::Whole)?;
    ECOSYSTEMS.iter().try_for_each(|ecosystem| (ecosystem.detect)(project, &mut findings)).map(|()| findings)
}

pub fn detect(project: &Project) -> Result<Findings> {
    let mut findings = begin(project, Scope::Whole)?;
    declared::detect(project, &mut findings)?;
    if !findings.proposals.is_empty() {
        return Ok(Findings { scope: Scope::Named, ..findings });
    }
    for ecosystem in &ECOSYSTEMS {
        (ecosystem.detect)(project, &mut findings)?;
    }
    for (file, tool) in UNSUPPLIED.into_iter().filter(|(file, _)| project.has(file)) {
        let reason = format!("{file}: {tool}'s dependencies cannot be supplied, so its tests are not planned");
        findings.cannot(&tool.to_lowercase(), reason);
    }
    if findings.proposals.is_empty() {
        let mut below = project.files(|name| MANIFESTS.contains(&name));
        below.retain(|path| (1..=2).contains(&path.matches('/').count()));
        if !below.is_empty() {
            findings.cannot("folders", format!("to test one of these, plan from its folder: {}", some_of(&below)));
        }
    }
    Ok(findings)
}

/// What the commands of a check need of the project in `folder`, at most one need for each ecosystem.
pub fn needs(folder: &Project, check: &Proposal, findings: &mut Findings) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for argv in check.commands() {
        let inner = match &argv[..] {
            [shell, option, script, ..] if ["sh", "bash"].contains(&shell.as_str()) && option.ends_with('c') => {
                script.clone()
            }
            [env, rest @ ..] if env == "env" => shell::joined(rest),
            _ => make::recipes(folder, argv),
        };
        let inner = inner.split(['&', '|', ';', '\n']).filter_map(shell::split).take(MAX_INNER_COMMANDS);
        for (mut env, argv) in [(Environment::new(), argv.clone())].into_iter().chain(inner) {
            env.extend(check.env.clone());
            for ecosystem in &ECOSYSTEMS {
                if let Some(need) = (ecosystem.needs)(folder, &Command { argv: &argv, env: &env }, findings)? {
                    need.join(&mut needs);
                }
            }
        }
    }
    Ok(needs)
}

pub fn explain(project: &Project, argv: &[String]) -> Vec<Script> {
    ECOSYSTEMS
        .iter()
        .flat_map(|ecosystem| (ecosystem.explain)(project, argv))
        .chain(shell::script_file(project, argv))
        .collect()
}
