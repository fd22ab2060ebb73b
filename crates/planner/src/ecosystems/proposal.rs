//! A check before it is planned.

use countersign_format::plan::{CheckKind, CheckOrigin, Environment, Gap, Report, Script};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Need, NodeManager, kinds, services::Server, shell, system_programs::SystemPackages};

/// A check that someone or something suggests. It has no say in limits, mounts or toolchains.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    pub services: Vec<ProposedSidecar>,
    /// Databases and the like. Each becomes one of `services` if it can be fetched.
    pub servers: Vec<Server>,
    pub system_packages: SystemPackages,
    pub reports: Vec<Report>,
    /// Glob patterns, relative to `cwd`.
    pub artifacts: Vec<String>,
    pub needs: Vec<Need>,
    /// False where the repository has said what it needs.
    pub may_need_more: bool,
    /// The project's own install scripts. They run before `setup`, and are no part of what was declared.
    pub installing: Vec<Vec<String>>,
    /// For a package manager's script: the command that gets any further arguments, if that is its one test runner.
    pub closing_runner: Option<Vec<String>>,
    pub gap_if_skipping: Option<Gap>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposedSidecar {
    pub name: String,
    pub argv: Vec<String>,
    /// Tried until it exits 0.
    pub ready: Vec<String>,
    /// Only a server that countersign supplies does.
    #[serde(skip)]
    pub starts_first: bool,
}

impl Proposal {
    pub(super) fn detected(name: &str, argv: &[&str], from: impl Into<String>) -> Self {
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
            servers: Vec::new(),
            system_packages: SystemPackages::default(),
            reports: Vec::new(),
            artifacts: Vec::new(),
            needs: Vec::new(),
            may_need_more: true,
            installing: Vec::new(),
            closing_runner: None,
            gap_if_skipping: None,
        }
    }

    /// The runner with an adapter that its main command is sure to start.
    pub fn runner(&self) -> Option<&'static str> {
        let program = self.argv.first().filter(|_| self.kind.may_test())?;
        if NodeManager::named(program).is_none() {
            return kinds::runner_of(&self.argv.join(" "));
        }
        let is_a_test_script = |script: &&Script| script.source.ends_with(": scripts.test");
        let script =
            self.scripts.iter().find(is_a_test_script).filter(|_| self.argv[1..] == ["test"] && program != "bun")?;
        shell::chain(script.text.as_ref()?)?.into_iter().find_map(kinds::runner_of)
    }

    /// Else a caller or `countersign.toml` named it.
    pub fn is_detected(&self) -> bool {
        matches!(&self.origin, CheckOrigin::Detection { from } if !from.ends_with("countersign.toml"))
    }

    /// Whether that program comes from conda-forge, and not from the host.
    pub fn fetches(&self, program: &str) -> bool {
        let has_it = |need: &Need| matches!(need, Need::Conda(need) if need.programs.iter().any(|it| it == program));
        self.needs.iter().any(has_it)
    }

    /// Whether it starts a program that detection ever proposes.
    pub fn may_be_detected(&self) -> bool {
        !kinds::tools_like(&self.argv).is_empty() || self.argv.first().is_some_and(|program| program == "make")
    }

    /// What may be the name of a program or a folder, in its commands and in the scripts that they run.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let texts = self.commands().flatten().chain(self.scripts.iter().filter_map(|script| script.text.as_ref()));
        texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c)))
    }

    /// Everything that it runs, in order.
    pub fn commands(&self) -> impl Iterator<Item = &Vec<String>> {
        let services = self.services.iter().flat_map(|service| [&service.argv, &service.ready]);
        self.installing.iter().chain(&self.setup).chain(services).chain([&self.argv])
    }
}
