//! Finds a project's checks and packages by reading its files.
//! A new ecosystem is one folder that implements `Ecosystem`, and one entry of `ECOSYSTEMS`.

mod at_hand;
mod bats;
mod cargo;
mod cmake;
pub mod conda;
mod declared;
mod definitions;
mod detected;
mod folder_name;
mod folders;
mod go;
mod just;
mod kinds;
pub mod layer;
mod make;
mod maven;
pub mod narrowing;
mod needs;
mod node;
mod preparation;
mod project;
mod proposal;
mod python;
pub mod registries;
pub mod remotes;
pub mod services;
pub mod shell;
mod skips;
mod suites;
mod system_programs;
pub mod test_jobs;
#[cfg(test)]
mod tests;
mod validity;
mod workflows;
pub mod yaml;

use countersign_fetch::{gateway::Index, registries::Registries};
use countersign_format::{
    error::{Error, Result},
    outcome::Package,
    plan::{
        Blocked, Environment, Scope, Script, Toolchain,
        dependencies::{Dependencies, EcosystemName},
    },
};

pub use self::{
    cargo::{inline_tests::InlineTests, leave_doctests_out},
    declared::{declared_toolchains, schema, wished_profile},
    definitions::{
        Defining, arguments_of, defines_a_check, defining_files, folders_entered, holds_commands, includes,
        is_a_makefile, make_targets, routine_parts, scripts_in, sets_tests_up, test_parts, words_in,
    },
    detected::Detected,
    needs::*,
    project::Project,
    proposal::{Proposal, ProposedSidecar},
    python::{PYTEST_SETTINGS, STANDARD_MODULES, pytest_settings, requirement_name},
    validity::validate,
};
use self::{
    detected::some_of,
    layer::{Programs, Recipe},
    narrowing::Open,
};

/// One way of building and testing projects.
trait Ecosystem: Sync {
    /// Proposes the project's checks.
    fn detect(&self, project: &Project, detected: &mut Detected) -> Result<()>;

    /// The repository's text that a command would run, if the command is one of this ecosystem's.
    fn explain(&self, _project: &Project, _argv: &[String]) -> Vec<Script> {
        Vec::new()
    }

    /// The packages that a command needs, if it is one of this ecosystem's.
    fn needs(&self, _project: &Project, _command: &Command<'_>, _detected: &mut Detected) -> Result<Option<Need>> {
        Ok(None)
    }

    /// The test runner that a command starts, if it can be given fewer tests, and how many words name it.
    fn narrowing(&self, _words: &[&str]) -> Option<(Open, usize)> {
        None
    }

    /// None where it has no packages of its own.
    fn packages(&self) -> Option<&dyn Packages> {
        None
    }
}

/// How an ecosystem's third-party packages become a layer.
pub trait Packages {
    fn name(&self) -> EcosystemName;

    /// The host's programs that the stages run.
    fn programs(&self) -> &'static [&'static str];

    /// Those that they run if the host has them.
    fn optional_programs(&self) -> &'static [&'static str] {
        &[]
    }

    /// All that the project asks for, for a check that says it needs these packages.
    fn declared(&self, project: &Project, detected: &mut Detected) -> Result<Option<Need>>;

    /// `root` is the root of the repository.
    fn recipe(&self, need: &Need, root: &Project, programs: &Programs) -> Result<Recipe>;

    /// The operator's. Some settings lie beside one of the plan's toolchains.
    fn registries(&self, toolchains: &[Toolchain]) -> Result<Registries, String>;

    /// A recipe names the first registry. This tells it of the others, or says why they must not be asked.
    fn adapt(&self, _recipe: &mut Recipe, _registries: &Registries) -> Result<(), Blocked> {
        Ok(())
    }

    fn index(&self) -> Index;

    /// Takes the project's own packages out of what the stages left, and lists the rest.
    fn finish(&self, layer: &Project, wanted: &Dependencies) -> Result<Vec<Package>>;
}

/// Make and CI come last: they usually wrap a check that another has found.
static ECOSYSTEMS: [&dyn Ecosystem; 14] = [
    &python::Python,
    &node::Node,
    &cargo::Cargo,
    &go::Go,
    &maven::Maven,
    &at_hand::Ruby,
    &at_hand::Php,
    &cmake::CMake,
    &bats::Bats,
    &conda::Conda(EcosystemName::Toolchains),
    &conda::Conda(EcosystemName::Conda),
    &make::Make,
    &folders::Folders,
    &workflows::Workflows,
];

const UNSUPPLIED: [(&str, &str); 2] = [("build.gradle", "Gradle"), ("build.gradle.kts", "Gradle")];
const MANIFESTS: [&str; 6] = ["pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "CMakeLists.txt"];
/// How many commands of a script are looked at for their needs.
const MAX_INNER_COMMANDS: usize = 32;

struct Command<'a> {
    argv: &'a [String],
    env: &'a Environment,
}

/// Before any check is found.
pub fn begin(project: &Project, scope: Scope) -> Result<Detected> {
    let mut detected = Detected { scope, leave_out: declared::leave_out(project)?, ..Detected::default() };
    (detected.packages, detected.services) = declared::packages_and_services(project)?;
    detected.folder_name = folder_name::folder_name(project);
    let root = project.and_above().last();
    for path in detected.leave_out.clone().iter().filter(|path| root.as_ref().is_some_and(|root| !root.has(path))) {
        detected.cannot("leave_out", format!("{path:.200} is no file or folder of the commit"));
    }
    Ok(detected)
}

/// Once the checks are chosen: adds what runs with them, and finds the tests that they do not reach.
pub fn complete(project: &Project, detected: &mut Detected) {
    for mut check in std::mem::take(&mut detected.proposals) {
        if let Some(folder) = project.enter(&check.cwd) {
            check.servers = services::for_a_check(&folder, &check, detected);
            preparation::follow_ci(&folder, &mut check, detected);
            let explained: Vec<Script> = check.commands().flat_map(|argv| explain(&folder, argv)).collect();
            check.scripts.extend(explained);
            node::add_install_scripts(&folder, &mut check, detected);
        }
        for script in std::mem::take(&mut check.scripts) {
            if !check.scripts.contains(&script) {
                check.scripts.push(script);
            }
        }
        detected.proposals.push(check);
    }
    suites::survey(project, detected);
}

/// As if the project declared no checks.
pub fn detect_undeclared(project: &Project) -> Result<Detected> {
    let mut detected = begin(project, Scope::Whole)?;
    ECOSYSTEMS.iter().try_for_each(|ecosystem| ecosystem.detect(project, &mut detected)).map(|()| detected)
}

pub fn detect(project: &Project) -> Result<Detected> {
    let mut detected = begin(project, Scope::Whole)?;
    declared::detect(project, &mut detected)?;
    if !detected.proposals.is_empty() {
        return Ok(Detected { scope: Scope::Named, ..detected });
    }
    for ecosystem in &ECOSYSTEMS {
        ecosystem.detect(project, &mut detected)?;
    }
    for (file, tool) in UNSUPPLIED.into_iter().filter(|(file, _)| project.has(file)) {
        let reason = format!("{file}: {tool}'s dependencies cannot be supplied, so its tests are not planned");
        detected.cannot(&tool.to_lowercase(), reason);
    }
    if detected.proposals.is_empty() {
        let mut below = project.files(|name| MANIFESTS.contains(&name));
        below.retain(|path| (1..=2).contains(&path.matches('/').count()));
        if !below.is_empty() {
            detected.cannot("folders", format!("to test one of these, plan from its folder: {}", some_of(&below)));
        }
    }
    Ok(detected)
}

/// What the commands of a check need of the project in `folder`, at most one need for each ecosystem.
pub fn needs(folder: &Project, check: &Proposal, detected: &mut Detected) -> Result<Vec<Need>> {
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
                if let Some(need) = ecosystem.needs(folder, &Command { argv: &argv, env: &env }, detected)? {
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
        .flat_map(|ecosystem| ecosystem.explain(project, argv))
        .chain(shell::script_file(project, argv))
        .collect()
}

pub fn packages_of(name: EcosystemName) -> Result<&'static dyn Packages> {
    let mut all = ECOSYSTEMS.iter().filter_map(|ecosystem| ecosystem.packages());
    all.find(|packages| packages.name() == name).ok_or_else(|| unknown_packages(name))
}

fn unknown_packages(name: EcosystemName) -> Error {
    Error::invalid(
        format!("`{}` is no kind of package that countersign can fetch", name.name()),
        "Choose from: python, node, cargo, go, maven.",
    )
}
