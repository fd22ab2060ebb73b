//! The test environment that a project defines for tox, nox or Hatch, and how it can be run with no network.

mod factors;
mod nox;
mod tox;

use countersign_format::{
    error::Result,
    plan::{CheckKind, Environment, dependencies::EcosystemName},
};
use toml::Value;

use super::{
    ci, installers,
    package::{Package, at, members, setuptools::literals, strings},
    requirements::Entry,
};
use crate::ecosystems::{Project, kinds, shell, test_jobs};

/// A command with one of these words would need a network.
const INSTALLING: [&str; 3] = ["install", "sync", "download"];
/// With one of these, `diff-cover` may fail a change.
const THRESHOLDS: [&str; 3] = ["--fail", "-c", "--config"];
const MAX_OTHERS: usize = 4;

#[derive(Default)]
pub struct TestEnvironment {
    /// Where it is defined.
    pub file: &'static str,
    /// What it installs.
    pub entries: Vec<Entry>,
    /// As far as they can be read. A word with `{` in it is one that only the tool can fill in.
    pub commands: Vec<Vec<String>>,
    /// The code that stands for the commands, where they are not plain data.
    pub code: Option<String>,
    /// It sets variables or a folder, or has commands that could not be read.
    pub is_shaped: bool,
    pub tool: Option<Tool>,
    /// CI does not use it, so nor does the check.
    pub is_passed_over: bool,
    /// The project's other environments that run tests, by name.
    pub others: Vec<(String, Self)>,
    /// Its commands that only upload or show coverage, and are not run.
    pub reporting: Vec<String>,
}

/// The call that runs an environment.
pub struct Tool {
    pub argv: Vec<String>,
    pub env: Environment,
    /// What the call itself needs.
    pub entries: Vec<Entry>,
    /// Given the project's folder as a last word, it installs that in the way that its settings say.
    pub installs_the_project: bool,
}

impl TestEnvironment {
    pub fn read(project: &Project, package: &Package) -> Result<Self> {
        let mut environment = Self::as_written(project, package)?;
        environment.leave_installing_to_the_layer(project, package);
        environment.others.iter_mut().for_each(|(_, other)| other.leave_installing_to_the_layer(project, package));
        let may_test_more = !environment.others.is_empty() || environment.names("--doctest");
        if !environment.commands.is_empty() && !may_test_more && ci::calls_a_runner_and_no_tool(project) {
            let is_needed = installers::installed_in_ci(project, package).is_empty();
            let entries = if is_needed { environment.entries } else { Vec::new() };
            return Ok(Self { file: environment.file, entries, is_passed_over: true, ..Self::default() });
        }
        Ok(environment)
    }

    fn as_written(project: &Project, package: &Package) -> Result<Self> {
        let tox = tox::read(project, &package.pyproject)?;
        if !tox.commands.is_empty() {
            return Ok(tox);
        }
        let mut other = nox::read(project, package).or_else(|| hatch(project, package)).unwrap_or_default();
        if other.commands.is_empty() && !other.is_shaped {
            return Ok(tox);
        }
        other.entries.extend(tox.entries);
        Ok(other)
    }

    /// The layer gets what its commands would install. `steps.py` has the tool pass over those, and any that only report.
    fn leave_installing_to_the_layer(&mut self, project: &Project, package: &Package) {
        // Hatch's lines go to a shell as they are.
        if self.tool.as_ref().is_some_and(|tool| tool.entries.is_empty()) {
            return;
        }
        for command in std::mem::take(&mut self.commands) {
            if only_reports(installers::without_manager(&command)) {
                self.reporting.push(command.join(" "));
                continue;
            }
            let call = installers::read(&command, project, package).unwrap_or_default();
            self.entries.extend(call.entries);
            if !call.is_understood || command.iter().any(|word| word.contains('{')) || self.hides_words(&command) {
                self.commands.push(installers::without_manager(&command).to_vec());
            }
        }
    }

    /// Whether nox's code gives that command more than the plain strings which were read.
    fn hides_words(&self, command: &[String]) -> bool {
        let mut all = self.code.iter().flat_map(|code| nox::calls(code, ".run("));
        all.any(|call| literals(call).iter().map(|(text, _)| text).eq(command) && !nox::is_literal(call))
    }

    /// `pytest` or `unittest` with its arguments, if the environment is nothing but that one command.
    pub fn lone_runner(&self) -> Option<(&str, &[String])> {
        let [command] = &self.commands[..] else { return None };
        let words: Vec<&str> = command.iter().map(String::as_str).collect();
        let is_python = |word: &str| shell::unversioned(word) == "python" || word.contains("python}");
        match words[..] {
            _ if self.is_shaped => None,
            ["pytest" | "py.test", ..] => Some(("pytest", &command[1..])),
            [python, "-m", runner @ ("pytest" | "unittest"), ..] if is_python(python) => Some((runner, &command[3..])),
            _ => None,
        }
    }

    pub fn runnable(&self) -> Option<&Tool> {
        let installs = self.commands.iter().flatten().any(|word| INSTALLING.contains(&word.as_str()));
        let manages =
            self.commands.iter().any(|it| it.first().is_some_and(|it| ["uv", "poetry", "pdm"].contains(&&**it)));
        self.tool.as_ref().filter(|_| !installs && !manages)
    }

    /// Takes out the other environments that can be checks of their own. The rest are a gap.
    pub fn take_runnable_others(&mut self) -> Vec<(String, Self)> {
        let can_run = |(name, other): &mut (String, Self)| {
            other.runnable().is_some() && !test_jobs::is_special(&format!("{name} {}", other.text()))
        };
        self.others.extract_if(.., can_run).take(MAX_OTHERS).collect()
    }

    pub fn origin(&self, project: &Project) -> String {
        format!("the test environment in {}", project.path_of(self.file))
    }

    /// What the human is shown of it.
    pub fn text(&self) -> String {
        let lines = self.commands.iter().map(|words| words.join(" "));
        self.code.clone().unwrap_or_else(|| lines.collect::<Vec<_>>().join("\n"))
    }

    fn test_commands(&self) -> Vec<String> {
        let commands = self.commands.iter().map(|words| words.join(" "));
        let commands = commands.map(|it| it.replace("{envpython}", "python").replace("{env_python}", "python"));
        commands.filter(|it| kinds::of_command(it) == CheckKind::Test && !it.contains("pip install ")).collect()
    }

    /// By which its calls of pytest choose tests.
    fn markers(&self) -> Vec<String> {
        let calls = self.commands.iter().filter_map(|words| Some(&words[ci::after_pytest(words)?..]));
        calls.flat_map(|words| words.windows(2)).filter(|pair| pair[0] == "-m").map(|pair| pair[1].clone()).collect()
    }

    pub fn names(&self, word: &str) -> bool {
        self.commands.iter().flatten().any(|known| known.contains(word))
    }
}

/// These need a server, or a remote's branch, and test nothing.
fn only_reports(command: &[String]) -> bool {
    match command.first().map(String::as_str) {
        Some("codecov" | "coveralls") => true,
        Some("diff-cover") => !command.iter().any(|word| THRESHOLDS.iter().any(|start| word.starts_with(start))),
        _ => false,
    }
}

pub fn tox_call(environment: &str, requires: Vec<Entry>) -> Tool {
    let call = call_through_the_layer("tox", environment, [Entry::all(["tox>=4"]), requires].concat());
    Tool { installs_the_project: true, ..call }
}

/// The layer's `steps.py` starts the tool so that it finds its packages installed.
fn call_through_the_layer(tool: &str, environment: &str, entries: Vec<Entry>) -> Tool {
    let steps = format!("{}/steps.py", EcosystemName::Python.folder());
    Tool {
        argv: shell::words(&["python3", &steps, tool, environment]),
        env: Environment::new(),
        entries,
        installs_the_project: false,
    }
}

/// Hatch cannot run a script without first installing. Its settings are plain data, and it gives each line to a shell.
fn hatch(project: &Project, package: &Package) -> Option<TestEnvironment> {
    let environments = at(&package.pyproject, "tool.hatch.envs")?;
    let choices = [("hatch-test", "run"), ("test", "test"), ("test", "run"), ("tests", "test"), ("default", "test")];
    let inherited = |name: &str| {
        let own = environments.get(name)?;
        let template = own.get("template").and_then(Value::as_str).unwrap_or("default");
        Some([environments.get(template).filter(|_| name != "hatch-test"), Some(own)])
    };
    let in_ci = hatch_calls(project);
    let in_ci = in_ci.iter().map(|call| call.split_once(':').unwrap_or(("default", call)));
    let (name, layers, script) = in_ci.chain(choices).find_map(|(name, script)| {
        let layers = inherited(name)?;
        let has_it = layers.iter().flatten().any(|it| it.get("scripts").is_some_and(|it| it.get(script).is_some()));
        (has_it || name == "hatch-test").then_some((name, layers, script))
    })?;
    // A table of the environment's own replaces its template's, but for single scripts.
    let setting = |key: &str| layers.iter().rev().flatten().find_map(|layer| layer.get(key));
    let script_named = |name: &str| layers.iter().rev().flatten().find_map(|layer| layer.get("scripts")?.get(name));
    let mut lines: Vec<String> = strings(script_named(script)).map(str::to_owned).collect();
    let mut arguments = String::new();
    if name == "hatch-test" {
        let defaults = setting("default-args").map_or_else(|| vec!["tests"], |given| strings(Some(given)).collect());
        arguments = shlex::try_join(strings(setting("extra-args")).chain(defaults)).ok()?;
        lines.extend(lines.is_empty().then(|| "pytest {args}".to_owned()));
    }
    let mut expanded = Vec::new();
    for line in &lines {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        match script_named(first).filter(|_| first != script) {
            Some(called) => expanded.extend(strings(Some(called)).map(|it| fill(it, &fill(rest, &arguments)))),
            None => expanded.push(fill(line, &arguments)),
        }
    }
    let variables =
        members(setting("env-vars")).filter_map(|(name, value)| Some((name.clone(), fill(value.as_str()?, ""))));
    let env: Environment = variables.collect();
    let is_known =
        !expanded.iter().chain(env.values()).any(|text| text.contains('{')) && setting("overrides").is_none();
    let script =
        expanded.iter().map(|line| line.strip_prefix("- ").map_or(format!("({line})"), |it| format!("({it} || true)")));
    let argv = shell::words(&["sh", "-c", &script.collect::<Vec<_>>().join(" && ")]);
    Some(TestEnvironment {
        file: "pyproject.toml",
        commands: expanded.iter().filter_map(|line| shlex::split(line)).collect(),
        is_shaped: !env.is_empty() || expanded.iter().any(|line| shell::plain_step(line).is_none()),
        entries: Entry::all(strings(setting("dependencies"))),
        tool: is_known.then_some(Tool { argv, env, entries: Vec::new(), installs_the_project: false }),
        ..TestEnvironment::default()
    })
}

/// Each `ENVIRONMENT:SCRIPT` with which an everyday job of CI's tests.
fn hatch_calls(project: &Project) -> Vec<String> {
    let jobs = test_jobs::of(project);
    let commands = jobs.iter().filter(|job| !job.is_special).flat_map(test_jobs::TestJob::commands);
    let calls = commands
        .filter_map(|it| Some(it.strip_prefix("hatch run ")?.split(' ').find(|it| !it.starts_with('+'))?.to_owned()));
    let tests = |call: &String| CheckKind::of_name(call.rsplit(':').next().unwrap_or(call)) == CheckKind::Test;
    calls.filter(|call| tests(call) && !test_jobs::is_special(call)).collect()
}

fn fill(text: &str, arguments: &str) -> String {
    let text = tox::default_variables(text).replace("{root}", ".").replace("{args}", arguments);
    let Some((before, (default, after))) =
        text.split_once("{args:").and_then(|(it, rest)| Some((it, rest.split_once('}')?)))
    else {
        return text;
    };
    [before, if arguments.is_empty() { default } else { arguments }, after].concat()
}
