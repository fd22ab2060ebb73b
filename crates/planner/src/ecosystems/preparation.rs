//! What CI's test job does before it tests, and a check can do too: set variables, make files, build, migrate a database.
//!
//! A step that fails here fails the check, so only kinds that need no network and no program of CI's are followed.

use countersign_format::plan::{CheckKind, Environment, Script};

use super::{
    Detected, Need, NodeManager, Project, Proposal, kinds, make, node, python, services, shell, skips,
    system_programs::SystemPackages,
    test_jobs::{self, TestJob},
    workflows::{in_bash, kind_of},
};

const MAX_STEPS: usize = 16;
const MAX_SCRIPTS_DEEP: u8 = 2;
const INTO_SETUP: &str = "Put it in the check's `setup`";
/// The start of the name of a variable that steers CI's installers, compilers or colours, and not the project.
const FOR_TOOLS: &str = "CARGO_ RUST CGO_ PIP_ UV_ POETRY_ PDM_ NPM_ YARN_ PNPM_ NODE_OPTIONS TOX NOX PYTEST_ PY_COLORS \
    PYTHON FORCE_COLOR CLICOLOR COVERAGE_ COVERALLS_ CODECOV_ GITHUB_ TEST_RESULTS_ MAVEN_ JAVA_ LD_";
/// The same, in a name of one word: `GOFLAGS`, and not `GOLDEN_TESTS`.
const FOR_COMPILERS: [&str; 3] = ["GO", "CC", "CXX"];
const FILE_PROGRAMS: [&str; 3] = ["cp", "mkdir", "touch"];
const IDLE_PROGRAMS: [&str; 6] = ["cd", "ls", "echo", "set", "mkdir", "chmod"];
const COMPILERS: [&str; 6] = ["cc", "gcc", "g++", "clang", "msgfmt", "protoc"];
const MAKES_FILES: [&str; 4] = ["generate", "codegen", "compile", "fixture"];
const MAKES_NOTHING: [&str; 9] =
    ["install", "sdist", "bdist", "wait", "version", "check", "compileall", "activate", "pip"];
const DATABASE_PROGRAMS: [&str; 3] = ["psql", "createdb", "createuser"];
/// These are slow, often download something, and make nothing that a unit test starts.
const SITE_BUILDERS: [&str; 7] = ["next", "nuxt", "astro", "gatsby", "ng", "react-scripts", "prisma"];
/// A script with one of these words does more than a check can.
const BEYOND_A_CHECK: [&str; 12] =
    ["install", "sync", "sudo", "docker", "docker-compose", "curl", "wget", "uv", "poetry", "pdm", "pipenv", "prisma"];

/// To be called once the check has its servers.
pub fn follow_ci(folder: &Project, check: &mut Proposal, detected: &mut Detected) {
    // Such a check has its job's variables and builds already.
    let is_from_ci = check.name.starts_with("ci-");
    if !check.is_detected() || check.kind != CheckKind::Test || is_from_ci {
        return;
    }
    let jobs = test_jobs::of(folder);
    // One that downloads what another job built tests that, and its variables point there.
    let (of_builds, jobs): (Vec<_>, Vec<_>) = jobs
        .iter()
        .filter(|job| tests_the_same(job, folder, check))
        .partition(|job| job.actions("download-artifact").next().is_some());
    let Some(&job) = jobs.first() else {
        if let Some(job) = of_builds.first() {
            skips::note_step("downloads what another job built", INTO_SETUP, job, check, detected);
        }
        return;
    };
    let with_those_of_the_call = |job: &TestJob, mut variables: Environment| {
        add_variables_of_the_call(&test_jobs::script_of(&job.test_step), folder, MAX_SCRIPTS_DEEP, &mut variables);
        variables
    };
    let mut variables = with_those_of_the_call(job, services::variables_without_servers(job, folder));
    let mut alike = Vec::new();
    for other in jobs.into_iter().filter(|other| other.is_special == job.is_special) {
        let theirs = with_those_of_the_call(other, services::variables_of(other, folder));
        if !alike.is_empty() {
            services::keep_those_agreed(&mut variables, &theirs);
        }
        alike.push((other, theirs.into_keys().filter(|name| is_the_projects(name, "")).collect()));
    }
    for (name, value) in variables.into_iter().filter(|(name, value)| is_the_projects(name, value)) {
        check.env.entry(name).or_insert(value);
    }
    check.system_packages = SystemPackages::of(job);
    let scripts = job.up_to_the_tests(folder);
    let steps: Vec<Vec<String>> =
        scripts.iter().flat_map(|script| steps(script, folder, check)).take(MAX_STEPS).collect();
    let has_python = check.needs.iter().any(|need| matches!(need, Need::Python(_)));
    // Unlike the test runner, a script may not find the project in the folder where it starts.
    if has_python && steps.iter().any(|argv| ["sh", "bash"].contains(&argv[0].as_str())) {
        let installed = python::declared(folder, detected);
        detected.despite(installed).into_iter().for_each(|need| need.join(&mut check.needs));
    }
    check.setup.extend(steps);

    let whole = scripts.iter().filter(|script| !only_makes_files(script, folder));
    let commands = whole.flat_map(|script| script.split(['\n', '&', ';', '(', ')'])).map(str::trim);
    let mut commands = commands.take_while(|command| !test_jobs::is_a_test(command));
    if let Some(dropped) = commands.find(|it| may_make_files(it, folder) && step(it, folder, check).is_none()) {
        skips::note_step(&format!("runs `{dropped:.200}`"), INTO_SETUP, job, check, detected);
    }
    let conditional = job.sometimes_before_the_tests(folder);
    let mut commands = conditional.iter().flat_map(|script| script.split(['\n', '&', ';', '(', ')'])).map(str::trim);
    if let Some(dropped) = commands.find(|it| may_make_files(it, folder)) {
        skips::note_step(&format!("may run `{dropped:.200}`"), INTO_SETUP, job, check, detected);
    }
    skips::note_wants(&alike, folder, check, detected);
}

/// Whether its test step is in the check's folder, and starts the check's tool or a script.
fn tests_the_same(job: &TestJob, folder: &Project, check: &Proposal) -> bool {
    let tools = kinds::tools_like(&check.argv);
    let may_start_it = |word: &str| {
        tools.contains(&word)
            || word == "make"
            || kinds::runs_tasks(word)
            || [".sh", "manage.py", "django-admin"].iter().any(|it| word.ends_with(it))
    };
    job.runs_in(&job.test_step, folder)
        && test_jobs::commands_of(&job.test_step).any(|command| command.split_whitespace().any(may_start_it))
}

/// As in `MODE=test pytest`, or in an `export` before that, also in the scripts that lead to it.
fn add_variables_of_the_call(script: &str, folder: &Project, depth: u8, variables: &mut Environment) {
    // A Python script that is named after the tests may only wait for their database.
    let is_a_way_to_the_tests = |script: Script| !script.source.ends_with(".py") || script.source == "manage.py";
    // An indented line may stand in a branch.
    for line in script.lines().filter(|line| !line.starts_with([' ', '\t', '#'])) {
        let Some((own, argv)) = shell::split(line.strip_prefix("export ").unwrap_or(line)) else { continue };
        if line.starts_with("export ") {
            variables.extend(own);
        } else if test_jobs::is_a_test(&argv.join(" "))
            && shell::script_file(folder, &argv).is_none_or(is_a_way_to_the_tests)
        {
            variables.extend(own);
            let called = shell::script_file(folder, python::without_manager(&argv)).and_then(|script| script.text);
            if let Some(depth) = depth.checked_sub(1) {
                add_variables_of_the_call(
                    &called.unwrap_or_else(|| make::recipes(folder, &argv)),
                    folder,
                    depth,
                    variables,
                );
            }
            return;
        }
    }
}

fn is_the_projects(name: &str, value: &str) -> bool {
    let is_for_tools = FOR_TOOLS.split_whitespace().any(|start| name.to_uppercase().starts_with(start))
        || !name.contains('_') && FOR_COMPILERS.iter().any(|start| name.starts_with(start));
    let only_looks_so = name == "PYTHONPATH" && stay_inside(&[value]);
    services::is_usable(name, value) && !value.contains(['$', '`']) && (only_looks_so || !is_for_tools)
}

fn steps(script: &str, folder: &Project, check: &Proposal) -> Vec<Vec<String>> {
    if only_makes_files(script, folder) {
        return vec![in_bash(script.trim())];
    }
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines = lines.filter(|line| !line.starts_with("export PATH=") && !line.starts_with("set -"));
    // After a line that changes folder or opens a branch, the others mean something else.
    let commands = lines.map_while(shell::chain).flatten().take_while(|command| !test_jobs::is_a_test(command));
    commands.filter_map(|line| step(line, folder, check)).collect()
}

/// Tests often skip themselves where such a file is missing, so to leave this out would be a pass with fewer tests.
fn only_makes_files(script: &str, folder: &Project) -> bool {
    let commands =
        script.split(['\n', '&', ';', '(', ')']).map(|command| command.split_whitespace().collect::<Vec<_>>());
    let is_idle = |words: &Vec<&str>| words.first().is_none_or(|it| it.starts_with('#') || IDLE_PROGRAMS.contains(it));
    let mut commands = commands.filter(|words| !is_idle(words)).peekable();
    let makes_files = |words: Vec<&str>| match words[..] {
        ["pybabel", "compile", ..] | ["python" | "python3", "manage.py", "compilemessages", ..] => true,
        [program, ..] if COMPILERS.contains(&program) => !words.contains(&"--version"),
        ["sh" | "bash", script, ..] | [script, ..] => is_a_generator(script, folder),
        [] => false,
    };
    !script.contains(['$', '`']) && commands.peek().is_some() && commands.all(makes_files)
}

/// A program of the project's, or one that says so. Installers and linters make nothing that a test looks for.
fn may_make_files(command: &str, folder: &Project) -> bool {
    let words = shell::words(&Vec::from_iter(command.split_whitespace()));
    let words = python::without_manager(&words);
    let is_idle = words.first().is_none_or(|it| it.starts_with('#') || IDLE_PROGRAMS.contains(&it.as_str()));
    let says = |hints: &[&str]| hints.iter().any(|hint| command.contains(hint));
    !is_idle
        && [CheckKind::Other, CheckKind::Build].contains(&kind_of(&words.join(" ")))
        && !says(&MAKES_NOTHING)
        && (says(&MAKES_FILES) || COMPILERS.contains(&words[0].as_str()) || shell::script_file(folder, words).is_some())
}

fn is_a_generator(script: &str, folder: &Project) -> bool {
    let name = shell::file_name(script);
    let is_named_so = name.ends_with(".sh") && MAKES_FILES.iter().any(|word| name.contains(word));
    let paths = if is_named_so { folder.files(|other| other == name) } else { Vec::new() };
    let needs_more = |path: &String| folder.glance(path).split_whitespace().any(|word| BEYOND_A_CHECK.contains(&word));
    !paths.is_empty() && !paths.iter().any(needs_more)
}

fn step(line: &str, folder: &Project, check: &Proposal) -> Option<Vec<String>> {
    let (_, argv) = shell::split(line).filter(|_| !line.contains(['$', '`']))?;
    let argv = python::without_manager(&argv).to_vec();
    let words: Vec<&str> = argv.iter().map(String::as_str).collect();
    let has = |wanted: fn(&Need) -> bool| check.needs.iter().any(wanted);
    let (has_python, has_node) = (has(|it| matches!(it, Need::Python(_))), has(|it| matches!(it, Need::Node(_))));
    let has_postgresql = check.servers.iter().any(|server| server.kind == services::ServerKind::Postgresql);
    let is_plain = shell::plain(line).is_some_and(|(env, _)| env.keys().all(|name| name == "PGPASSWORD"));
    let is_followed = match words[..] {
        // Its statement holds what a shell would act on, were that not quoted.
        [program, ..] if DATABASE_PROGRAMS.contains(&program) => {
            has_postgresql && shell::chain(line).is_some() && !line.contains(['|', '<', '>'])
        }
        _ if !is_plain => false,
        ["git", "config", "--global", "user.name" | "user.email" | "init.defaultBranch", _] => true,
        ["cp", source, _] => folder.has(source) && stay_inside(&words),
        [program, ..] if FILE_PROGRAMS.contains(&program) => program != "cp" && stay_inside(&words),
        ["make", target] => makes_that_file(target, &make::recipes(folder, &argv)) && !folder.has(target),
        ["sh" | "bash", script] => has_python && only_migrates(&folder.glance(script)),
        [manager, "run", "build"] | [manager, "run", "build", "--if-present"] | [manager, "build"]
            if NodeManager::named(manager).is_some() =>
        {
            has_node && lacks_its_build(folder, check, &argv)
        }
        [manager, "run", script] | [manager, script] if NodeManager::named(manager).is_some() => {
            has_node && has_postgresql && script.contains("migrat") && !folder.mentions("package.json", "prisma")
        }
        _ => has_python && prepares_an_application(&words),
    };
    // So it finds the project in the folder where it starts.
    let through_python: &[&str] = if words.first() == Some(&"alembic") { &["python3", "-m"] } else { &[] };
    is_followed.then(|| shell::words(&[through_python, &words].concat()))
}

fn makes_that_file(target: &str, recipes: &str) -> bool {
    let words: Vec<&str> = recipes.split_whitespace().collect();
    words.windows(2).any(|pair| [">", "-o"].contains(&pair[0]) && [target, "$@"].contains(&pair[1]))
        && !words.iter().any(|word| BEYOND_A_CHECK.contains(word))
}

/// Tests that start the built program, and do not import it, show no other sign that they need it.
fn lacks_its_build(folder: &Project, check: &Proposal, build: &[String]) -> bool {
    let is_the_build = |script: &Script| script.source == folder.path_of("package.json: scripts.build");
    let is_built = check.commands().any(|argv| node::explain(folder, argv).iter().any(is_the_build));
    let texts: Vec<String> = node::explain(folder, build).into_iter().filter_map(|script| script.text).collect();
    let builds_a_site = texts.iter().flat_map(|text| text.split_whitespace()).any(|word| SITE_BUILDERS.contains(&word));
    !is_built && !texts.is_empty() && !builds_a_site && node::tests_may_start_the_build(folder)
}

fn stay_inside(words: &[&str]) -> bool {
    words.iter().all(|word| !word.starts_with('/') && !word.contains(".."))
}

fn prepares_an_application(words: &[&str]) -> bool {
    matches!(
        words,
        ["python" | "python3", "manage.py", "migrate" | "collectstatic" | "createcachetable", ..]
            | ["alembic", "upgrade", ..]
            | ["flask", "db", "upgrade", ..]
    )
}

fn only_migrates(script: &str) -> bool {
    let lines: Vec<Vec<&str>> =
        script.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_whitespace().collect()).collect();
    lines.iter().any(|words| prepares_an_application(words))
        && !lines.iter().flatten().any(|word| BEYOND_A_CHECK.contains(word))
}
