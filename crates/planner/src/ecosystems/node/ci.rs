//! How CI installs a package, and with which scripts it tests that, beside its test script.

use countersign_format::plan::CheckKind;

use super::{scripts, workspace::Package};
use crate::ecosystems::{
    kinds,
    test_jobs::{self, TestJob},
};

/// They only change which versions npm accepts.
const NPM_OPTIONS: [&str; 2] = ["--legacy-peer-deps", "--force"];

/// By the calls of npm in the test jobs.
#[derive(Default)]
pub struct Installing {
    /// They say `npm install`, and never `npm ci`.
    pub mends_the_lockfile: bool,
    pub options: Vec<String>,
}

impl Installing {
    pub fn of(package: &Package) -> Self {
        let commands: Vec<String> = test_jobs::of(&package.folder).iter().flat_map(TestJob::commands).collect();
        let (mut is_loose, mut is_clean, mut given) = (false, false, Vec::new());
        for command in &commands {
            let (options, words): (Vec<&str>, Vec<&str>) =
                command.split_whitespace().partition(|it| it.starts_with("--"));
            match words[..] {
                ["npm", "install" | "i"] => is_loose = true,
                ["npm", "ci" | "clean-install" | "cit"] => is_clean = true,
                _ => continue,
            }
            given.extend(options);
        }
        let options = NPM_OPTIONS.into_iter().filter(|option| given.contains(option)).map(str::to_owned).collect();
        Self { mends_the_lockfile: is_loose && !is_clean, options }
    }
}

/// Where CI never calls `main`, but does call the part of it that tests. The rest only lints, and CI may do that with
/// another Node, or not at all.
pub fn testing_part(package: &Package, main: &str) -> Option<String> {
    let jobs = test_jobs::of(&package.folder);
    let commands: Vec<String> = jobs.iter().flat_map(TestJob::commands).collect();
    if commands.iter().any(|command| scripts::reached(package, command).iter().any(|name| name == main)) {
        return None;
    }
    let reached = |name: &str| scripts::reached(package, &format!("npm run {name}"));
    let whole = reached(main);
    let leaves_only_linters = |part: &String| {
        let own = scripts::commands(package, &reached(part));
        let mut others = scripts::commands(package, &whole).into_iter().filter(|command| !own.contains(command));
        own.iter().any(|command| kinds::of_command(command) == CheckKind::Test)
            && others.all(|command| matches!(kinds::of_command(command), CheckKind::Lint | CheckKind::Types))
    };
    commands.iter().flat_map(|command| called_plainly(package, command)).find(leaves_only_linters)
}

/// Whether `hook` only lints, and CI calls `main` only with `--ignore-scripts`, which turns hooks off.
pub fn passes_over(package: &Package, main: &str, hook: &str) -> bool {
    let Some(call) = package.script(hook).filter(|call| *call == "npm run lint") else { return false };
    let commands = scripts::commands(package, &scripts::reached(package, call));
    if commands.iter().any(|command| kinds::of_command(command) == CheckKind::Test) {
        return false;
    }
    let mut calls: Vec<String> = test_jobs::of(&package.folder).iter().flat_map(TestJob::commands).collect();
    calls.retain(|command| scripts::called(package, command).iter().any(|name| name == main));
    !calls.is_empty() && calls.iter().all(|call| call.split_whitespace().any(|word| word == "--ignore-scripts"))
}

/// Those that the job which calls `main` always calls too, and that start a test runner in some other way.
pub fn further_test_scripts(package: &Package, main: &str) -> Vec<String> {
    let runners = |name: &str| -> Vec<&str> {
        let mut commands = scripts::commands(package, &scripts::reached(package, &format!("npm run {name}")));
        commands.retain(|command| kinds::of_command(command) == CheckKind::Test);
        commands
    };
    for job in test_jobs::of(&package.folder).iter().filter(|job| !job.is_special) {
        let steps = job.steps().iter().filter(|step| step.get("if").is_none() && job.runs_in(step, &package.folder));
        let commands: Vec<String> = steps.flat_map(test_jobs::commands_of).collect();
        if !commands.iter().flat_map(|command| scripts::called(package, command)).any(|name| name == main) {
            continue;
        }
        let mut called: Vec<String> = commands.iter().flat_map(|command| called_plainly(package, command)).collect();
        let mut planned = runners(main);
        called.retain(|name| {
            let own = runners(name);
            let is_new = own.iter().any(|command| !planned.iter().any(|known| only_wraps(command, known)));
            let is_everyday = !own.iter().copied().chain([name.as_str()]).any(test_jobs::is_special);
            planned.extend(own);
            is_new && is_everyday && !name.split([':', '-', '_']).any(|word| word.starts_with("cov"))
        });
        return called;
    }
    Vec::new()
}

/// As `nyc mocha --reporter dot` does `mocha`. A variable or a path may choose other tests.
fn only_wraps(command: &str, known: &str) -> bool {
    command.split_once(known).is_some_and(|(before, after)| {
        let is_a_variable = |word: &str| word.contains('=') && !word.starts_with('-') && !word.starts_with("NODE_ENV=");
        !before.split_whitespace().any(is_a_variable) && (after.is_empty() || after.starts_with(" -"))
    })
}

/// With no argument or variable, which the check would lack.
fn called_plainly(package: &Package, command: &str) -> Vec<String> {
    let words = shlex::split(command).unwrap_or_default();
    let names: Vec<&str> = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn", name] | ["npm" | "pnpm" | "yarn" | "bun", "run", name] => vec![name],
        _ => words.iter().filter_map(|word| scripts::in_shorthand(word)).collect(),
    };
    names.into_iter().filter(|name| package.script(name).is_some()).map(str::to_owned).collect()
}
