//! Python projects, tested with pytest, unittest or Django, by themselves or under tox, nox or Hatch.

mod environments;
mod indexes;
mod ini;
mod install;
mod locks;
mod package;
mod poetry;
mod requirements;
mod resolve;
mod setuptools;
mod suite;
mod survey;
mod tox;

use std::collections::BTreeSet;

use self::{environments::TestEnvironment, install::Install, suite::Suite, survey::Survey};
pub use self::{
    requirements::name as requirement_name,
    suite::{PYTEST_SETTINGS, pytest_settings},
};
use super::{Command, Findings, Need, Project, Proposal, shell, some_of};
use crate::model::{
    error::Result,
    plan::{Gap, GapKind, accepted_by},
};

const MANIFESTS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini", "pytest.ini", "manage.py"];
/// Programs and modules that come from the package of the same name.
const TOOLS: [&str; 14] = [
    "bandit",
    "black",
    "codespell",
    "coverage",
    "flake8",
    "isort",
    "mypy",
    "nose2",
    "pycodestyle",
    "pyflakes",
    "pylint",
    "pytest",
    "ruff",
    "ty",
];

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let mut suite = Suite::read(project);
    suite.pass_over(|path| accepted_by(&project.path_of(path), &findings.leave_out).is_some());
    let tests: Vec<&String> = suite.for_pytest.iter().chain(&suite.for_unittest).collect();
    let is_usual =
        |path: &&String| !path.contains('/') || ["tests/", "test/", "src/"].iter().any(|top| path.starts_with(top));
    if !MANIFESTS.iter().any(|file| project.has(file)) && !tests.iter().any(is_usual) {
        if !tests.is_empty() {
            findings.cannot(
                "python",
                format!("no runner is planned for these, as they are outside tests/: {}", some_of(&tests)),
            );
        }
        return Ok(());
    }
    if tests.is_empty()
        && !["pyproject.toml", "tox.ini", "setup.cfg", "pytest.ini"].iter().any(|file| project.mentions(file, "pytest"))
        && !project.mentions("tox.ini", "[testenv")
    {
        return Ok(());
    }
    let survey = Survey::read(project, suite)?;
    let environment = &survey.environment;
    let has_pytest_anyway = survey.resolve(&[], Install::IfRequired)?.is_some_and(|resolved| resolved.has("pytest"));
    let for_pytest = why_pytest(project, &survey, has_pytest_anyway && !environment.names("unittest"));
    // An environment that only calls a runner needs no tool, and may need no package at all.
    let lone = environment.lone_runner().filter(|(_, arguments)| {
        let chooses = |word: &String| word.starts_with("--doctest") || word == "-p";
        for_pytest.is_none() && !arguments.iter().any(chooses) || !arguments.iter().any(|word| word.contains('{'))
    });
    let is_defined = !environment.commands.is_empty() || environment.is_shaped;
    let tool = environment.runnable().filter(|_| is_defined && lone.is_none() && !environment.commands.is_empty());

    let from_file = format!("the test environment in {}", project.path_of(environment.file));
    let mut check = match (tool, lone, for_pytest) {
        (Some(tool), ..) => {
            let name = ["unittest", "pytest", "django"].into_iter().find(|it| environment.names(it)).unwrap_or("test");
            let (argv, env) = (tool.argv.clone(), tool.env.clone());
            let scripts = vec![shell::script(from_file.clone(), &environment.text())];
            Proposal { argv, env, scripts, ..Proposal::detected(name, &[], from_file) }
        }
        (_, Some(("pytest", arguments)), from) if from.is_some() || environment.names("--doctest") => {
            runner_check("pytest", arguments, from.unwrap_or(from_file))
        }
        (_, _, Some(from)) => runner_check("pytest", &[], from),
        (_, Some(("unittest", arguments)), None) if !arguments.iter().any(|word| word.contains('{')) => {
            runner_check("unittest", arguments, from_file)
        }
        _ if project.mentions("manage.py", "django") => {
            Proposal::detected("django", &["python3", "manage.py", "test"], "manage.py")
        }
        _ => match unittest(project, &survey.suite.for_unittest) {
            Some(check) => check,
            None => return Ok(()),
        },
    };
    note_dropped_steps(project, environment, is_defined && tool.is_none() && lone.is_none(), findings);

    let is_called = |name: &&str| environment.commands.iter().flatten().any(|word| word.ends_with(name));
    let mut tools: Vec<String> =
        TOOLS.into_iter().filter(|_| tool.is_some()).filter(is_called).map(str::to_owned).collect();
    tools.extend((check.name == "pytest" && tool.is_none()).then(|| "pytest".to_owned()));
    let tool_entries = tool.map(|tool| tool.entries.clone()).unwrap_or_default();
    tools.extend(tool_entries.iter().take(1).filter_map(|entry| entry.named()).map(requirements::name));
    // Those tools test the package as it is installed, from any folder.
    let mut resolved = survey.resolve(&tools, Install::always_if(!tool_entries.is_empty()))?;
    resolved.iter_mut().try_for_each(|resolved| survey.add(resolved, tool_entries.clone()))?;
    let own = resolved.as_ref().and_then(|resolved| resolved.need.own.first());
    let installed = own.is_some_and(|own| own.install && own.folder == project.path_of("."));
    if let Some(folder) = source_folder(project).filter(|_| !installed) {
        check.env.entry("PYTHONPATH".to_owned()).or_insert_with(|| folder.to_owned());
    }
    if let Some(resolved) = resolved {
        check.needs.extend(survey.finish(resolved, findings)?);
    }
    findings.proposals.push(check);
    Ok(())
}

fn runner_check(runner: &str, arguments: &[String], from: String) -> Proposal {
    let mut check = Proposal::detected(runner, &["python3", "-m", runner], from);
    check.argv.extend_from_slice(arguments);
    check
}

fn note_dropped_steps(project: &Project, environment: &TestEnvironment, is_replaced: bool, findings: &mut Findings) {
    let path = project.path_of(environment.file);
    let replaced =
        is_replaced.then(|| format!("the test environment in {path} cannot be run as it is with no network"));
    let others = (!environment.others.is_empty()).then(|| {
        format!("these environments in {path} run tests too, and are not run: {}", some_of(&environment.others))
    });
    for what in replaced.into_iter().chain(others) {
        findings.gap(Gap::new(GapKind::DroppedStep, &path, &what, "Declare the commands in countersign.toml"));
        findings.cannot("tox", what);
    }
}

pub fn needs(project: &Project, command: &Command<'_>, findings: &mut Findings) -> Result<Option<Need>> {
    let Some((program, arguments)) = command.argv.split_first() else { return Ok(None) };
    let is_python = shell::unversioned(program) == "python";
    let program = if program == "py.test" { "pytest" } else { program };
    if !is_python && !TOOLS.contains(&program) {
        return Ok(None);
    }
    let modules = arguments.windows(2).filter(|pair| pair[0] == "-m").map(|pair| pair[1].as_str());
    let tools: Vec<String> = modules.chain([program]).filter(|tool| TOOLS.contains(tool)).map(str::to_owned).collect();
    let tests = tools.iter().any(|tool| ["pytest", "coverage", "nose2"].contains(&tool.as_str()));
    let importable = command.env.contains_key("PYTHONPATH") || source_folder(project).is_none() && is_python;
    let home = project.nearest(&MANIFESTS).unwrap_or_else(|| project.clone());
    let found = Survey::read(&home, Suite::read(&home)).and_then(|survey| {
        let mut tools = tools.clone();
        tools.extend(arguments.iter().any(|word| tests && word.starts_with("--cov")).then(|| "pytest-cov".to_owned()));
        let install = (tests || tools.is_empty()) && !importable || tools.iter().any(|tool| survey.is_own(tool));
        survey.need(&tools, Install::always_if(install), findings)
    });
    if tools.is_empty() { Ok(findings.despite(found)) } else { found }
}

/// The need that a repository declares without naming a command.
pub fn declared(project: &Project, findings: &mut Findings) -> Result<Option<Need>> {
    let home = project.nearest(&MANIFESTS).unwrap_or_else(|| project.clone());
    let survey = Survey::read(&home, Suite::read(&home))?;
    let uses_pytest = survey.pytest_settings.is_some() || !survey.suite.for_pytest.is_empty();
    let tools: Vec<String> = uses_pytest.then(|| "pytest".to_owned()).into_iter().collect();
    survey.need(&tools, Install::always_if(source_folder(&home).is_some()), findings)
}

/// A suite that unittest runs whole, with nothing to fetch, stays with unittest even where its authors use pytest.
fn why_pytest(project: &Project, survey: &Survey, fetched_anyway: bool) -> Option<String> {
    let Suite { for_pytest, for_unittest, .. } = &survey.suite;
    let missed =
        || for_unittest.iter().find(|path| Some(discovery_start(project, path)) != start(project, for_unittest));
    if let Some((file, _)) = &survey.pytest_settings {
        Some(format!("pytest's settings in {file}"))
    } else if let Some(first) = for_pytest.first() {
        Some(format!("pytest cases in {first}"))
    } else if project.mentions("manage.py", "django") {
        None
    } else if let Some(missed) = missed() {
        Some(format!("{missed}, which unittest would not discover"))
    } else {
        (fetched_anyway && !for_unittest.is_empty()).then(|| "pytest among the project's dependencies".to_owned())
    }
}

fn unittest(project: &Project, tests: &[String]) -> Option<Proposal> {
    let start = start(project, tests)?;
    let arguments = if start == "." { Vec::new() } else { shell::words(&["discover", "-s", start]) };
    Some(runner_check("unittest", &arguments, format!("unittest cases in {}", tests.first()?)))
}

/// The usual folder from which unittest would discover some of these.
fn start(project: &Project, tests: &[String]) -> Option<&'static str> {
    let starts: BTreeSet<&str> = tests.iter().map(|path| discovery_start(project, path)).collect();
    [".", "tests", "test", "src"].into_iter().find(|start| starts.contains(start))
}

/// The folder that holds the project's packages, when that is not its root.
fn source_folder(project: &Project) -> Option<&'static str> {
    ["src", "lib"].into_iter().find(|folder| {
        let is_code = |name: &str| if *folder == "src" { name.ends_with(".py") } else { name == "__init__.py" };
        project.enter(folder).is_some_and(|inside| !inside.has("__init__.py") && !inside.files(is_code).is_empty())
    })
}

/// Discovery descends only through packages, so it must start at the nearest folder that is not one.
fn discovery_start<'a>(project: &Project, test: &'a str) -> &'a str {
    let mut folders = std::iter::successors(Some(test), |path| Some(path.rsplit_once('/')?.0)).skip(1);
    folders.find(|folder| !project.has(&format!("{folder}/__init__.py"))).unwrap_or(".")
}
