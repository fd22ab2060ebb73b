//! How CI calls pytest, Django's runner or a script of the project's, where no tox, nox or Hatch environment says so.

use countersign_format::{
    paths,
    plan::{Gap, GapKind},
};

use crate::ecosystems::{
    Detected, Project, Proposal, make, shell,
    suites::REMEDY,
    test_jobs::{self, TestJob},
    workflows,
};

const MAX_CHECKS: usize = 4;
/// Options of pytest that choose or set up tests, and are written as one word.
const CHOOSING: [&str; 3] = ["--doctest-", "--ignore=", "--ds="];
/// Options whose value may look like a path of tests.
const WITH_A_VALUE: [&str; 8] = ["--cov", "--cov-config", "--rootdir", "--ignore", "--deselect", "-c", "-k", "-p"];
/// The start of a project's own option that only turns tests on.
const ADDING: [&str; 3] = ["--run", "--slow", "--all"];
/// In a marker of tests that no check could pass.
const ONLINE: [&str; 6] = ["network", "online", "internet", "remote", "live", "external"];
const TEST_SETTINGS: [&str; 4] = ["settings/test.py", "settings/tests.py", "settings/testing.py", "settings_test.py"];

/// The words of a call of a runner, and the file that has it.
type Call = (String, Vec<String>);

#[derive(Default)]
struct Calls {
    everyday: Vec<Call>,
    /// These need more than a check has, such as a server that their step starts.
    special: Vec<Call>,
}

pub fn after_pytest(words: &[String]) -> Option<usize> {
    Some(words.iter().position(|word| word == "pytest" || word == "py.test")? + 1)
}

/// Where CI's everyday call cannot be read, as with a matrix in a target's name, `make test` stands for it.
fn pytest_calls(project: &Project) -> Vec<Call> {
    let Calls { everyday, special } = calls(project, after_pytest);
    let of_make = || {
        let calls_make = |job: &TestJob| !job.is_special && job.commands().any(|it| it.starts_with("make test"));
        let commands = test_jobs::of(project).iter().any(calls_make).then(|| with_its_recipes(project, "make test"));
        let calls = commands.into_iter().flatten().filter_map(|command| words_from(&command, after_pytest));
        Some(Vec::from_iter(calls.map(|words| (project.path_of("Makefile"), words)))).filter(|it| !it.is_empty())
    };
    if everyday.is_empty() { of_make().unwrap_or(special) } else { everyday }
}

/// Then nothing keeps the settings of tox, nox or Hatch working, and CI says how the project is tested.
pub fn calls_a_runner_and_no_tool(project: &Project) -> bool {
    let Some(root) = project.and_above().last() else { return false };
    let names_a_tool =
        |text: &str| text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| ["tox", "nox", "hatch"].contains(&word));
    let leads_to_one = |command: String| {
        let argv = shell::split(&command).map(|(_, argv)| argv).unwrap_or_default();
        let script = shell::script_file(project, &argv).and_then(|script| script.text).unwrap_or_default();
        names_a_tool(&script) || names_a_tool(&make::recipes(project, &argv))
    };
    !workflows::workflow_files(&root).iter().any(|file| names_a_tool(&root.glance(file)))
        && !test_jobs::of(project).iter().flat_map(TestJob::commands).any(leads_to_one)
        && (!calls(project, after_pytest).everyday.is_empty() || own_script(project).is_some())
}

/// The project's own script that starts unittest's or Django's runner, if CI tests with nothing else. Such a script
/// sets up what the tests need, and the plain runner would lack that.
pub fn own_script(project: &Project) -> Option<Proposal> {
    let script_at = |words: &[String]| {
        let is_a_script = |word: &String| [".py", ".sh"].iter().any(|it| word.ends_with(it)) && project.has(word);
        words.iter().position(is_a_script).filter(|at| !words[*at].ends_with("manage.py") && words[*at] != "setup.py")
    };
    let (file, mut argv) = match &calls(project, |words| script_at(words).map(|_| 0)).everyday[..] {
        [first, others @ ..] if others.iter().all(|other| other.1 == first.1) => first.clone(),
        _ => return None,
    };
    let at = script_at(&argv)?;
    let text = project.glance(&argv[at]);
    let is_a_runner = ["unittest", "django"].iter().any(|runner| text.contains(runner));
    let is_an_argument = argv[..at].iter().any(|word| ["unittest", "nose2", "nosetests"].contains(&word.as_str()));
    let does_more = ["pytest", "pip install", "docker", "tox"].iter().any(|word| text.contains(word));
    let has_others = !pytest_calls(project).is_empty() || django_as_in_ci(project).is_some();
    if !is_a_runner
        || is_an_argument
        || does_more
        || has_others
        || argv.iter().any(|word| word.contains(['$', '|', '>']))
    {
        return None;
    }
    let interpreter = if argv[at].ends_with(".py") { "python3" } else { "bash" };
    argv.splice(..at, [interpreter.to_owned()]);
    let name = if text.contains("django") { "django" } else { "unittest" };
    Some(Proposal { argv, ..Proposal::detected(name, &[], file) })
}

/// They only add tests, so one call is enough. But it must be of the same paths, as not every module can be imported.
pub fn add_doctest_options(project: &Project, check: &mut Proposal) {
    let is_a_path = |word: &&String| !word.starts_with('-') && project.has(word);
    let paths =
        |words: &[String]| Vec::from_iter(words.iter().filter(is_a_path).map(|it| it.trim_end_matches('/').to_owned()));
    for (_, call) in pytest_calls(project) {
        let chosen = choosing(&call, project);
        if paths(&chosen) == paths(&check.argv[3..]) {
            let lacking = chosen.into_iter().filter(|it| it.starts_with("--doctest-") && !check.argv.contains(it));
            check.argv.extend(lacking.collect::<Vec<_>>());
        }
    }
}

/// The arguments of CI's calls that run tests which none of these calls does: doctests, or tests that the settings or
/// the first call leave out by a marker.
pub fn further_calls(
    project: &Project,
    settings: &str,
    planned: &[&[String]],
    detected: &mut Detected,
) -> Vec<Vec<String>> {
    let mut further: Vec<Vec<String>> = Vec::new();
    let has_a_marker = |line: &str| line.split([' ', '=']).any(|word| word.starts_with("-m"));
    let deselects = settings.lines().any(|line| line.starts_with("addopts=") && has_a_marker(line))
        || planned.iter().all(|words| words.iter().any(|word| word == "-m"));
    for (file, call) in [calls(project, after_pytest).everyday, calls_in_scripts(project)].concat() {
        let mut chosen = choosing(&call, project);
        let paths: Vec<&String> = chosen.iter().filter(|word| !word.starts_with('-') && project.has(word)).collect();
        let covers = |known: &&[String]| {
            let reaches = |path: &&String| known.iter().any(|it| paths::is_under(path, it.trim_end_matches('/')));
            chosen.iter().filter(|word| word.starts_with("--doctest-")).all(|option| known.contains(option))
                && (paths.iter().all(reaches) || !known.iter().any(|word| project.has(word)))
        };
        let has_doctests = chosen.iter().any(|it| it.starts_with("--doctest-")) && !planned.iter().any(covers);
        let marks = call.windows(2).find(|pair| pair[0] == "-m" && !pair[1].starts_with("not ")).map(|pair| &pair[1]);
        match marks.filter(|marks| deselects && !planned.iter().any(|known| known.contains(marks))) {
            Some(marks) if is_beyond_a_check(marks) || further.len() >= MAX_CHECKS => {
                let what = format!("{file} also runs the tests that are `{marks:.100}`, and no check does");
                detected.gap(Gap::new(GapKind::DroppedStep, &file, &what, REMEDY));
                continue;
            }
            Some(marks) => chosen.extend(["-m".to_owned(), marks.clone()]),
            None if has_doctests => {}
            None => continue,
        }
        if !further.contains(&chosen) {
            further.push(chosen);
        }
    }
    further
}

/// The calls of pytest in the shell scripts that CI's everyday jobs start.
fn calls_in_scripts(project: &Project) -> Vec<Call> {
    let jobs = test_jobs::of(project);
    let commands = jobs.iter().filter(|job| !job.is_special).flat_map(TestJob::commands);
    let scripts = commands.filter_map(|command| shell::script_file(project, &shell::split(&command)?.1));
    let mut found = Vec::new();
    for script in scripts.filter(|script| !script.source.ends_with(".py")) {
        let text = script.text.unwrap_or_default().replace("\\\n", " ");
        found.extend(text.lines().filter_map(|line| Some((script.source.clone(), words_from(line, after_pytest)?))));
    }
    found
}

/// CI's options that a `conftest.py` defines, such as `--runslow`. Tests often skip themselves without.
pub fn add_own_options(project: &Project, check: &mut Proposal) {
    let hooks: String = project.files(|name| name == "conftest.py").iter().map(|path| project.glance(path)).collect();
    let hooks: String = hooks.split_whitespace().collect();
    let is_own = |word: &String| {
        let name = word.split('=').next().unwrap_or(word);
        name.starts_with("--")
            && ['"', '\''].iter().any(|quote| hooks.contains(&format!("addoption({quote}{name}{quote}")))
    };
    for (file, call) in calls(project, after_pytest).everyday {
        for option in call.into_iter().filter(is_own) {
            if check.argv.contains(&option) {
                continue;
            }
            if ADDING.iter().any(|start| option.starts_with(start)) && !is_beyond_a_check(&option) {
                check.argv.push(option);
            } else {
                let what =
                    format!("tests were skipped; {file} gives pytest {option:.100}, and {} does not", check.name);
                check.gap_if_skipping.get_or_insert(Gap::new(GapKind::DroppedStep, &file, &what, REMEDY));
            }
        }
    }
}

fn is_beyond_a_check(choice: &str) -> bool {
    choice.contains('$') || test_jobs::is_special(choice) || ONLINE.iter().any(|word| choice.contains(word))
}

/// Those that choose the tests, for each check. Calls with the same options add their paths up, and calls with other
/// options are a check each. If that would run a test twice, there is one check with no arguments.
pub fn pytest_arguments(project: &Project, detected: &mut Detected) -> Vec<Vec<String>> {
    let split = |words: &[String]| -> (Vec<String>, Vec<String>) {
        words.iter().cloned().partition(|word| !word.starts_with('-') && project.has(word))
    };
    let is_among =
        |path: &String, known: &[String]| known.iter().any(|it| paths::is_under(path, it.trim_end_matches('/')));
    let mut checks: Vec<Call> = Vec::new();
    for (file, call) in pytest_calls(project) {
        let call = choosing(&call, project);
        let (new_paths, new_options) = split(&call);
        let overlaps = |(_, known): &Call| {
            let (paths, options) = split(known);
            let is_shared =
                new_paths.iter().any(|it| is_among(it, &paths)) || paths.iter().any(|it| is_among(it, &new_paths));
            paths.is_empty() != new_paths.is_empty() || options != new_options && (paths.is_empty() || is_shared)
        };
        if checks.iter().any(overlaps) || checks.len() > MAX_CHECKS {
            return Vec::new();
        }
        match checks.iter_mut().find(|(_, known)| split(known).1 == new_options) {
            Some((_, known)) => {
                let (paths, _) = split(known);
                known.extend(new_paths.into_iter().filter(|path| !is_among(path, &paths)));
            }
            None => checks.push((file, call)),
        }
    }
    for (file, words) in &checks {
        if let Some(pair) = words.windows(2).find(|pair| pair[0] == "-m") {
            let what = format!("as in {file}, pytest runs only the tests that are `{:.100}`", pair[1]);
            detected.gap(Gap::new(GapKind::DroppedStep, file, &what, REMEDY));
        }
    }
    checks.into_iter().map(|(_, words)| words).collect()
}

fn choosing(arguments: &[String], project: &Project) -> Vec<String> {
    let (mut kept, mut unread) = (Vec::new(), arguments.iter());
    let is_offline = |marks: &&String| marks.starts_with("not ") && ONLINE.iter().any(|word| marks.contains(word));
    while let Some(word) = unread.next() {
        if word == "-m" {
            kept.extend(unread.next().filter(is_offline).into_iter().flat_map(|marks| [word.clone(), marks.clone()]));
        } else if word == "--doctest-glob" {
            kept.extend(unread.next().map(|pattern| format!("{word}={pattern}")));
        } else if WITH_A_VALUE.contains(&word.as_str()) && unread.as_slice().first().is_some_and(|it| project.has(it)) {
            unread.next();
        } else if CHOOSING.iter().any(|start| word.starts_with(start)) || word != "." && project.has(word) {
            kept.push(word.clone());
        }
    }
    kept
}

/// Django's own runner, if CI calls it. Only the settings are CI's, as its other options may leave tests out.
pub fn django_as_in_ci(project: &Project) -> Option<Proposal> {
    let is_django = |word: &str| ["manage.py", "django-admin", "django"].contains(&shell::file_name(word));
    let start =
        |words: &[String]| words.windows(2).position(|it| is_django(it[0].trim_matches('`')) && it[1] == "test");
    let Calls { everyday, special } = calls(project, start);
    let (file, call) = everyday.into_iter().chain(special).next()?;
    let words: Vec<&str> = call.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let settings = words.windows(2).find(|pair| pair[0] == "--settings").map(|pair| format!("--settings={}", pair[1]));
    let mut check = match words.first() {
        Some(&script) if script.ends_with("manage.py") && project.has(script) => {
            Proposal::detected("django", &["python3", script.trim_start_matches("./"), "test"], file)
        }
        Some(script) if !script.ends_with("manage.py") => {
            Proposal::detected("django", &["python3", "-m", "django", "test"], file)
        }
        _ => return None,
    };
    check.argv.extend(settings);
    Some(check)
}

/// With the project's settings for tests, if it has one such module and `manage.py` chooses none.
pub fn django(project: &Project) -> Proposal {
    let mut check = Proposal::detected("django", &["python3", "manage.py", "test"], "manage.py");
    let mut modules = project.files(|name| paths::extension(name) == "py");
    modules.retain(|path| TEST_SETTINGS.iter().any(|ending| path.ends_with(ending)));
    if let [module] = &modules[..]
        && !project.mentions("manage.py", "DJANGO_SETTINGS_MODULE")
    {
        check.argv.push(format!("--settings={}", module.trim_end_matches(".py").replace('/', ".")));
    } else if needs_collected_files(project) {
        check.setup.push(shell::words(&["python3", "manage.py", "collectstatic", "--noinput"]));
    }
    check
}

/// Django tests with `DEBUG` off, when a storage with a manifest renders no page until that is written.
/// Where CI tests, its steps say whether to write it.
fn needs_collected_files(project: &Project) -> bool {
    let script = project.glance("manage.py");
    let module = script.split(['"', '\'']).skip_while(|text| *text != "DJANGO_SETTINGS_MODULE").nth(2);
    let settings = module.map(|it| project.glance(&format!("{}.py", it.replace('.', "/")))).unwrap_or_default();
    let sets = |word: &str| settings.lines().any(|line| line.split('#').next().is_some_and(|code| code.contains(word)));
    sets("ManifestStaticFilesStorage") && sets("STATIC_ROOT") && test_jobs::of(project).is_empty()
}

/// Each call of a runner in the project's folder, from the word that `start` finds.
fn calls(project: &Project, start: impl Fn(&[String]) -> Option<usize>) -> Calls {
    let (mut calls, jobs) = (Calls::default(), test_jobs::of(project));
    for (job, step) in jobs.iter().flat_map(|job| job.steps().iter().map(move |step| (job, step))) {
        let starts_a_server = test_jobs::script_of(step).lines().any(|line| line.trim_end().ends_with(" &"));
        let found = if job.is_special || starts_a_server { &mut calls.special } else { &mut calls.everyday };
        // After `cd tests`, a call that names no path is a call for that folder.
        let mut entered = None;
        for command in test_jobs::commands_of(step).filter(|_| job.runs_in(step, project)) {
            if let Some(folder) = command.strip_prefix("cd ") {
                entered = project.enter(folder).map(|_| folder.to_owned());
            }
            let lines = if test_jobs::is_a_test(&command) { with_its_recipes(project, &command) } else { Vec::new() };
            for mut words in lines.iter().filter_map(|line| words_from(line, &start)) {
                let names_a_path = |folder: &String| words.iter().any(|word| project.has(&format!("{folder}/{word}")));
                let folder = entered.clone().filter(|folder| !names_a_path(folder));
                words.extend(folder);
                found.push((job.file.clone(), words));
            }
        }
    }
    calls
}

fn with_its_recipes(project: &Project, command: &str) -> Vec<String> {
    let recipes = shell::split(command).map(|(_, argv)| make::recipes(project, &argv)).unwrap_or_default();
    recipes.lines().filter(|line| !line.contains('$')).chain([command]).map(str::to_owned).collect()
}

fn words_from(command: &str, start: impl Fn(&[String]) -> Option<usize>) -> Option<Vec<String>> {
    let (_, words) = shell::split(command).filter(|_| test_jobs::is_a_test(command))?;
    Some(words[start(&words)?..].to_vec())
}
