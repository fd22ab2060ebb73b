//! Python projects, tested with pytest, unittest or Django, by themselves or under tox, nox or Hatch.

mod ci;
mod direct;
mod environments;
mod indexes;
mod ini;
mod install;
mod installers;
mod layer;
mod locks;
mod narrowing;
mod package;
mod registries;
mod requirements;
mod resolve;
mod suite;
mod survey;

use std::collections::BTreeSet;

use countersign_format::{
    error::Result,
    plan::{Gap, GapKind, accepted_by},
};

pub use self::suite::STANDARD_MODULES;
use self::{
    environments::{TestEnvironment, Tool},
    install::Install,
    package::Package,
    suite::Suite,
    survey::Survey,
};
pub use self::{
    installers::without_manager,
    requirements::name as requirement_name,
    suite::{PYTEST_SETTINGS, pytest_settings},
};
use super::{Command, Detected, Ecosystem, Need, Packages, Project, Proposal, narrowing::Open, shell, some_of};

pub const MANIFESTS: [&str; 9] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
    "Pipfile",
    "tox.ini",
    "pytest.ini",
    "manage.py",
];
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

pub struct Python;

impl Ecosystem for Python {
    fn detect(&self, project: &Project, detected: &mut Detected) -> Result<()> {
        let mut suite = Suite::read(project);
        suite.pass_over(|path| accepted_by(&project.path_of(path), &detected.leave_out).is_some());
        if !is_tested(project, &suite, detected) {
            return Ok(());
        }
        let mut survey = Survey::read(project, suite)?;
        if survey.leaves_tests_to_members() {
            return Ok(());
        }
        let others = survey.environment.take_runnable_others();
        let (checks, by_its_tool) = test_checks(project, &survey, detected)?;
        for mut check in checks {
            add_packages(project, &survey, by_its_tool, &mut check, detected)?;
            detected.proposals.push(Proposal { name: detected.free_name(&check.name), ..check });
        }
        for (name, other) in others {
            survey.environment = TestEnvironment { file: survey.environment.file, ..other };
            let Some(tool) = survey.environment.runnable() else { continue };
            let mut check = tool_check(project, &survey.environment, tool);
            check.name = detected.free_name(&format!("{}-{name}", check.name));
            add_packages(project, &survey, true, &mut check, detected)?;
            detected.proposals.push(check);
        }
        Ok(())
    }

    fn needs(&self, project: &Project, command: &Command<'_>, detected: &mut Detected) -> Result<Option<Need>> {
        let Some((program, arguments)) = command.argv.split_first() else { return Ok(None) };
        let is_python = shell::unversioned(program) == "python";
        let program = if program == "py.test" { "pytest" } else { program };
        if !is_python && !TOOLS.contains(&program) {
            return Ok(None);
        }
        let modules = arguments.windows(2).filter(|pair| pair[0] == "-m").map(|pair| pair[1].as_str());
        let tools: Vec<String> =
            modules.chain([program]).filter(|tool| TOOLS.contains(tool)).map(str::to_owned).collect();
        let tests = tools.iter().any(|tool| ["pytest", "coverage", "nose2"].contains(&tool.as_str()));
        let home = project.nearest(&MANIFESTS).unwrap_or_else(|| project.clone());
        // Python then looks for modules beside the script, and not in the folder where it starts.
        let starts_elsewhere = arguments.first().is_some_and(|script| script.contains('/')) && is_installable(&home);
        let importable = command.env.contains_key("PYTHONPATH")
            || source_folder(project).is_none() && is_python && !starts_elsewhere;
        let found = Survey::read(&home, Suite::read(&home)).and_then(|survey| {
            let mut tools = tools.clone();
            tools.extend(
                arguments.iter().any(|word| tests && word.starts_with("--cov")).then(|| "pytest-cov".to_owned()),
            );
            let install = (tests || tools.is_empty()) && !importable || tools.iter().any(|tool| survey.is_own(tool));
            survey.need(&tools, Install::always_if(install), detected)
        });
        if tools.is_empty() { Ok(detected.despite(found)) } else { found }
    }

    fn narrowing(&self, words: &[&str]) -> Option<(Open, usize)> {
        Some(match words {
            ["pytest", ..] => (narrowing::pytest::open, 1),
            ["python", "-m", "pytest", ..] => (narrowing::pytest::open, 3),
            ["python", "-m", "unittest", ..] => (narrowing::unittest::open, 3),
            _ => return None,
        })
    }

    fn packages(&self) -> Option<&dyn Packages> {
        Some(self)
    }
}

/// Whether the project has Python tests that a check should be planned for.
fn is_tested(project: &Project, suite: &Suite, detected: &mut Detected) -> bool {
    let tests: Vec<&String> = suite.for_pytest.iter().chain(&suite.for_unittest).collect();
    let is_usual =
        |path: &&String| !path.contains('/') || ["tests/", "test/", "src/"].iter().any(|top| path.starts_with(top));
    if !MANIFESTS.iter().any(|file| project.has(file)) && !tests.iter().any(is_usual) {
        if !tests.is_empty() {
            detected.cannot(
                "python",
                format!("no runner is planned for these, as they are outside tests/: {}", some_of(&tests)),
            );
        }
        return false;
    }
    let names_pytest =
        ["pyproject.toml", "tox.ini", "setup.cfg", "pytest.ini"].iter().any(|file| project.mentions(file, "pytest"));
    !tests.is_empty() || names_pytest || project.mentions("tox.ini", "[testenv")
}

/// The checks, and whether tox, nox or Hatch runs them.
fn test_checks(project: &Project, survey: &Survey, detected: &mut Detected) -> Result<(Vec<Proposal>, bool)> {
    let environment = &survey.environment;
    let has_pytest_anyway = survey.resolve(&[], Install::IfRequired)?.is_some_and(|resolved| resolved.has("pytest"));
    let for_pytest = why_pytest(project, survey, has_pytest_anyway && !environment.names("unittest"));
    // An environment that only calls a runner needs no tool, and may need no package at all.
    let lone = environment.lone_runner().filter(|(_, arguments)| {
        let chooses = |word: &String| word.starts_with("--doctest") || word == "-p";
        for_pytest.is_none() && !arguments.iter().any(chooses) || !arguments.iter().any(|word| word.contains('{'))
    });
    let is_defined = !environment.commands.is_empty() || environment.is_shaped;
    let tool = environment.runnable().filter(|_| is_defined && lone.is_none() && !environment.commands.is_empty());

    let django_in_ci = if is_defined || survey.pytest_settings.is_some() { None } else { ci::django_as_in_ci(project) };
    if let Some(check) = django_in_ci.filter(|_| !has_pytest_anyway || survey.suite.for_pytest.is_empty()) {
        return Ok((vec![check], false));
    }

    if let Some(check) = ci::own_script(project).filter(|_| !is_defined && survey.suite.for_pytest.is_empty()) {
        note_dropped_steps(project, environment, false, detected);
        return Ok((vec![check], false));
    }

    let from_file = environment.origin(project);
    let mut further = Vec::new();
    let mut check = match (tool, lone, for_pytest) {
        (Some(tool), ..) => tool_check(project, environment, tool),
        (_, Some(("pytest", arguments)), from) if from.is_some() || environment.names("--doctest") => {
            runner_check("pytest", arguments, from.unwrap_or(from_file))
        }
        (_, _, Some(from)) if !is_defined => {
            let mut calls = ci::pytest_arguments(project, detected).into_iter();
            let first = calls.next().unwrap_or_default();
            further.extend(calls.map(|arguments| runner_check("pytest", &arguments, from.clone())));
            runner_check("pytest", &first, from)
        }
        (_, _, Some(from)) => runner_check("pytest", &[], from),
        (_, Some(("unittest", arguments)), None) if !arguments.iter().any(|word| word.contains('{')) => {
            runner_check("unittest", arguments, from_file)
        }
        _ if project.mentions("manage.py", "django") => ci::django(project),
        _ => match unittest(project, &survey.suite.for_unittest) {
            Some(check) => check,
            None => return Ok((Vec::new(), false)),
        },
    };
    // As tox does. Without one seed, pytest's workers may each collect the tests in another order.
    if tool.is_none() && lone.is_some_and(|(_, arguments)| arguments.iter().any(|it| it.starts_with("-n"))) {
        check.env.insert("PYTHONHASHSEED".to_owned(), "1".to_owned());
    }
    if check.name == "pytest" && tool.is_none() {
        ci::add_doctest_options(project, &mut check);
        let settings = survey.pytest_settings.as_ref().map_or("", |(_, settings)| settings);
        let planned: Vec<&[String]> = further.iter().chain([&check]).map(|it| &it.argv[3..]).collect();
        for arguments in ci::further_calls(project, settings, &planned, detected) {
            further.push(runner_check("pytest", &arguments, "CI's further call of pytest".to_owned()));
        }
        further.iter_mut().chain([&mut check]).for_each(|check| ci::add_own_options(project, check));
    }
    note_dropped_steps(project, environment, is_defined && tool.is_none() && lone.is_none(), detected);
    Ok(([vec![check], further].concat(), tool.is_some()))
}

fn add_packages(
    project: &Project,
    survey: &Survey,
    by_its_tool: bool,
    check: &mut Proposal,
    detected: &mut Detected,
) -> Result<()> {
    let environment = &survey.environment;
    let tool = environment.runnable().filter(|_| by_its_tool);
    let is_called = |name: &&str| environment.commands.iter().flatten().any(|word| word.ends_with(name));
    let mut tools: Vec<String> =
        TOOLS.into_iter().filter(|_| tool.is_some()).filter(is_called).map(str::to_owned).collect();
    tools.extend((check.name == "pytest" && tool.is_none()).then(|| "pytest".to_owned()));
    let tool_entries = tool.map(|tool| tool.entries.clone()).unwrap_or_default();
    tools.extend(tool_entries.iter().take(1).filter_map(|entry| entry.named()).map(requirements::name));
    // Those tools test the package as it is installed, from any folder.
    let is_wanted_elsewhere = !tools.is_empty() && is_installable(project) && install::starts_python(project);
    // Python looks for modules beside a script, and not in the folder where it starts.
    let starts_elsewhere =
        check.argv.get(1).is_some_and(|script| project.has(script) && script.trim_start_matches("./").contains('/'));
    let install = !tool_entries.is_empty() || is_wanted_elsewhere || starts_elsewhere && is_installable(project);
    let mut resolved = survey.resolve(&tools, Install::always_if(install))?;
    if let Some(resolved) = &mut resolved {
        // The check's tox is the one that would start the environment, and no package within it.
        let is_an_old_tox = |text: &String| requirements::name(text) == "tox" && text.replace(' ', "").contains("<4");
        resolved.need.requirements.retain(|text| tool_entries.is_empty() || !is_an_old_tox(text));
        survey.add(resolved, tool_entries.clone())?;
    }
    let own = resolved.as_mut().and_then(|resolved| resolved.need.own.first_mut());
    let own = own.filter(|own| own.install && own.folder == project.path_of("."));
    let installed = own.is_some();
    if let Some(own) = own.filter(|_| tool.is_some_and(|tool| tool.installs_the_project)) {
        own.install = false;
        check.argv.push(".".to_owned());
    }
    if let Some(folder) = source_folder(project).filter(|_| !installed) {
        check.env.entry("PYTHONPATH".to_owned()).or_insert_with(|| folder.to_owned());
    }
    if let Some(resolved) = resolved {
        check.needs.extend(survey.finish(resolved, detected)?);
    }
    Ok(())
}

fn tool_check(project: &Project, environment: &TestEnvironment, tool: &Tool) -> Proposal {
    let name = ["unittest", "pytest", "django"].into_iter().find(|it| environment.names(it)).unwrap_or("test");
    let (argv, env, from) = (tool.argv.clone(), tool.env.clone(), environment.origin(project));
    let scripts = vec![shell::script(from.clone(), &environment.text())];
    Proposal { argv, env, scripts, ..Proposal::detected(name, &[], from) }
}

fn runner_check(runner: &str, arguments: &[String], from: String) -> Proposal {
    let mut check = Proposal::detected(runner, &["python3", "-m", runner], from);
    check.argv.extend_from_slice(arguments);
    check
}

fn note_dropped_steps(project: &Project, environment: &TestEnvironment, is_replaced: bool, detected: &mut Detected) {
    let path = project.path_of(environment.file);
    if environment.is_passed_over {
        detected.cannot(
            "tox",
            format!("CI calls the test runner by itself, so the test environment in {path} is not used"),
        );
    }
    for command in &environment.reporting {
        detected.cannot("tox", format!("`{command:.200}` in {path} only reports coverage, and is not run"));
    }
    let replaced =
        is_replaced.then(|| format!("the test environment in {path} cannot be run as it is with no network"));
    let names: Vec<&String> = environment.others.iter().map(|(name, _)| name).collect();
    let others = (!names.is_empty())
        .then(|| format!("these environments in {path} run tests too, and are not run: {}", some_of(&names)));
    for what in replaced.into_iter().chain(others) {
        detected.gap(Gap::new(GapKind::DroppedStep, &path, &what, "Declare the commands in countersign.toml"));
        detected.cannot("tox", what);
    }
}

/// The need that a repository declares without naming a command.
pub fn declared(project: &Project, detected: &mut Detected) -> Result<Option<Need>> {
    let home = project.nearest(&MANIFESTS).unwrap_or_else(|| project.clone());
    let survey = Survey::read(&home, Suite::read(&home))?;
    let uses_pytest = survey.pytest_settings.is_some() || !survey.suite.for_pytest.is_empty();
    let tools: Vec<String> = uses_pytest.then(|| "pytest".to_owned()).into_iter().collect();
    // Nothing says from where its commands import the project.
    survey.need(&tools, Install::always_if(source_folder(&home).is_some() || is_installable(&home)), detected)
}

/// An application may have a name and even a build backend, and no package that the backend would find.
fn is_installable(home: &Project) -> bool {
    let manifest = home.glance("pyproject.toml");
    let name = Package::read(home).ok().and_then(|package| package.name).unwrap_or_default().replace('-', "_");
    let has_its_package = home.has(&format!("{name}/__init__.py"))
        || home.has(&format!("{name}.py"))
        || ["\npackages", "packages.find]", "\npy-modules"].iter().any(|setting| manifest.contains(setting));
    home.has("setup.py")
        || has_its_package && manifest.contains("[build-system]") && !manifest.contains("package-mode = false")
}

/// A suite that unittest runs whole, with nothing to fetch, stays with unittest even where its authors use pytest.
fn why_pytest(project: &Project, survey: &Survey, fetched_anyway: bool) -> Option<String> {
    let Suite { for_pytest, for_unittest, .. } = &survey.suite;
    let missed =
        || for_unittest.iter().find(|path| Some(discovery_start(project, path)) != start(project, for_unittest));
    // With no plug-in, pytest cannot even import Django's tests.
    let is_django = project.mentions("manage.py", "django");
    if let Some((file, _)) = &survey.pytest_settings {
        Some(format!("pytest's settings in {file}"))
    } else if let Some(first) = for_pytest.first().filter(|_| fetched_anyway || !is_django) {
        Some(format!("pytest cases in {first}"))
    } else if is_django {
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
