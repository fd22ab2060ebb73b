//! Finds a project's checks by reading its files. A new ecosystem is one file and one row of `ECOSYSTEMS`.

mod cargo;
mod make;
mod needs;
mod node;
mod project;
mod python;
pub mod shell;

pub use self::{needs::*, project::Project};
use crate::model::{
    error::Result,
    plan::{CheckKind, CheckOrigin, Environment, Report, Script, Unsupported},
};

struct Ecosystem {
    detect: fn(&Project, &mut Findings) -> Result<()>,
    /// The repository's text that a command would run, if the command is one of this ecosystem's.
    explain: fn(&Project, &[String]) -> Vec<Script>,
}

/// Make comes last: its `test` target usually wraps a check that another row has found.
const ECOSYSTEMS: [Ecosystem; 4] = [
    Ecosystem { detect: python::detect, explain: |_, _| Vec::new() },
    Ecosystem { detect: node::detect, explain: node::explain },
    Ecosystem { detect: cargo::detect, explain: |_, _| Vec::new() },
    Ecosystem { detect: make::detect, explain: make::explain },
];

const UNDETECTED: [(&str, &str); 5] = [
    ("go.mod", "Go"),
    ("CMakeLists.txt", "CMake"),
    ("pom.xml", "Maven"),
    ("build.gradle", "Gradle"),
    ("build.gradle.kts", "Gradle"),
];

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

#[derive(Debug, Clone)]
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
    for ecosystem in &ECOSYSTEMS {
        (ecosystem.detect)(project, &mut findings)?;
    }
    for (file, tool) in UNDETECTED.into_iter().filter(|(file, _)| project.has(file)) {
        findings.cannot(&tool.to_lowercase(), format!("{file}: {tool} checks are not detected; name one with --check"));
    }
    Ok(findings)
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
        let argv = argv.iter().map(|&word| word.to_owned()).collect();
        Self::new(name, CheckKind::Test, argv, CheckOrigin::Detection { from: from.into() })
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
        self.unsupported.push(Unsupported { stage: stage.to_owned(), reason: reason.into() });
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
