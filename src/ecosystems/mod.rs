//! Finds a project's checks by reading its files. A new ecosystem is one file and one row of `ECOSYSTEMS`.

mod bats;
mod cargo;
mod cmake;
mod declared;
mod definitions;
mod go;
mod kinds;
mod make;
mod needs;
mod node;
mod project;
mod python;
pub mod shell;
#[cfg(test)]
mod tests;
mod validity;
mod workflows;
pub mod yaml;

use serde::Deserialize;

pub use self::{
    declared::wished_profile,
    definitions::{
        Defining, changes_folder, defining_files, holds_commands, includes, is_a_makefile, make_targets, scripts_in,
    },
    needs::*,
    project::Project,
    validity::validate,
};
use crate::model::{
    error::Result,
    plan::{CheckKind, CheckOrigin, Environment, Report, Script, Unsupported},
};

struct Ecosystem {
    detect: fn(&Project, &mut Findings) -> Result<()>,
    /// The repository's text that a command would run, if the command is one of this ecosystem's.
    explain: fn(&Project, &[String]) -> Vec<Script>,
    /// The packages that a command needs, if it is one of this ecosystem's.
    needs: fn(&Project, &Command<'_>, &mut Findings) -> Result<Option<Need>>,
}

const PLAIN: Ecosystem = Ecosystem { detect: |_, _| Ok(()), explain: |_, _| Vec::new(), needs: |_, _, _| Ok(None) };

/// Make and CI come last: they usually wrap a check that another row has found.
const ECOSYSTEMS: [Ecosystem; 8] = [
    Ecosystem { detect: python::detect, needs: python::needs, ..PLAIN },
    Ecosystem { detect: node::detect, needs: node::needs, explain: node::explain },
    Ecosystem { detect: cargo::detect, needs: cargo::needs, ..PLAIN },
    Ecosystem { detect: go::detect, needs: go::needs, ..PLAIN },
    Ecosystem { detect: cmake::detect, ..PLAIN },
    Ecosystem { detect: bats::detect, ..PLAIN },
    Ecosystem { detect: make::detect, needs: make::needs, explain: make::explain },
    Ecosystem { detect: workflows::detect, ..PLAIN },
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

/// A check that someone or something suggests. It has no say in limits, mounts or toolchains.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub name: String,
    pub kind: CheckKind,
    pub argv: Vec<String>,
    /// Relative to the project's folder.
    pub cwd: String,
    pub env: Environment,
    pub origin: CheckOrigin,
    pub scripts: Vec<Script>,
    pub ok_exit_codes: Vec<u8>,
    /// Commands that run first, in order.
    pub setup: Vec<Vec<String>>,
    pub services: Vec<ProposedService>,
    pub reports: Vec<Report>,
    /// Glob patterns, relative to `cwd`.
    pub artifacts: Vec<String>,
    pub needs: Vec<Need>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProposedService {
    pub name: String,
    pub argv: Vec<String>,
    /// Tried until it exits 0.
    pub ready: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub proposals: Vec<Proposal>,
    pub unsupported: Vec<Unsupported>,
}

pub fn detect(project: &Project) -> Result<Findings> {
    let mut findings = Findings::default();
    declared::detect(project, &mut findings)?;
    if !findings.proposals.is_empty() {
        return Ok(findings);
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

impl Proposal {
    fn detected(name: &str, argv: &[&str], from: impl Into<String>) -> Self {
        Self::new(name, CheckKind::Test, shell::words(argv), CheckOrigin::Detection { from: from.into() })
    }

    pub fn new(name: &str, kind: CheckKind, argv: Vec<String>, origin: CheckOrigin) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            argv,
            cwd: ".".to_owned(),
            env: Environment::new(),
            origin,
            scripts: Vec::new(),
            ok_exit_codes: vec![0],
            setup: Vec::new(),
            services: Vec::new(),
            reports: Vec::new(),
            artifacts: Vec::new(),
            needs: Vec::new(),
        }
    }
}

impl Findings {
    pub fn cannot(&mut self, stage: &str, reason: impl Into<String>) {
        let gap = Unsupported { stage: stage.to_owned(), reason: reason.into() };
        if !self.unsupported.contains(&gap) {
            self.unsupported.push(gap);
        }
    }

    /// Lists dependencies that no registry can supply. A URL may hold a password, which no plan may.
    fn foreign<S: AsRef<str>>(&mut self, ecosystem: &str, dependencies: &[S]) {
        let without_secrets = |text: &str| match text.split_once("://") {
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                let host = authority.rsplit('@').next().unwrap_or_default();
                format!("{scheme}://{host}{}", path.split('?').next().unwrap_or_default())
            }
            None => text.to_owned(),
        };
        let listed: Vec<String> = dependencies.iter().map(|text| without_secrets(text.as_ref())).collect();
        if !listed.is_empty() {
            let reason =
                format!("{ecosystem} dependencies from outside the registry and the repository cannot be fetched");
            self.cannot("dependencies", format!("{reason}: {}", some_of(&listed)));
        }
    }

    /// Goes on without a file that cannot be read, and says so.
    fn despite<T>(&mut self, read: Result<Option<T>>) -> Option<T> {
        read.inspect_err(|error| self.cannot("detection", format!("not read: {}", error.message))).ok().flatten()
    }

    /// A valid name like `wanted` that no proposal has yet.
    fn free_name(&self, wanted: &str) -> String {
        let plain = wanted.chars().map(|c| if c.is_ascii_alphanumeric() || "._:/@-".contains(c) { c } else { '_' });
        let base: String = plain.take(58).collect();
        let mut names = [base.clone()].into_iter().chain((2_usize..).map(|number| format!("{base}-{number}")));
        names.find(|name| self.proposals.iter().all(|check| check.name != *name)).unwrap_or_default()
    }
}

/// A list short enough for one line of a plan.
fn some_of<S: AsRef<str>>(names: &[S]) -> String {
    const NAMED: usize = 5;
    let named: Vec<String> = names.iter().take(NAMED).map(|name| format!("{:.120}", name.as_ref())).collect();
    match names.len().saturating_sub(NAMED) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
