//! What a package's scripts come to, read only to learn what they need. The package manager runs them.

use countersign_format::plan::CheckKind;

use super::workspace::Package;
use crate::ecosystems::{NodeManager, kinds, shell};

const MAX_SCRIPTS: usize = 64;
/// These run the scripts that their further words name.
const CALLERS: [&str; 9] = ["npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "npm-run-all2", "--run"];
/// These talk to a server about the package or its coverage, and test nothing.
const REPORTERS: [&str; 5] = ["aud", "codecov", "coveralls", "snyk", "audit-ci"];
/// These only install git hooks, or insist on one package manager.
const WORKFLOW_TOOLS: [&str; 8] =
    ["husky", "simple-git-hooks", "lefthook", "only-allow", "is-ci", "core.hooksPath", "git-hooks", "pre-commit"];

/// The names of the scripts that this shell text may run, however indirectly, with their hooks.
pub fn reached(package: &Package, text: &str) -> Vec<String> {
    let (mut names, mut unread) = (Vec::new(), vec![text]);
    while let Some(text) = unread.pop().filter(|_| names.len() < MAX_SCRIPTS) {
        for name in commands_in(text).flat_map(|command| called(package, command)) {
            for name in [format!("pre{name}"), name.clone(), format!("post{name}")] {
                if let Some(script) = package.script(&name).filter(|_| !names.contains(&name)) {
                    unread.push(script);
                    names.push(name);
                }
            }
        }
    }
    names
}

/// The commands of those scripts, but for the ones that only call another with npm.
pub fn commands<'a>(package: &'a Package, names: &[String]) -> Vec<&'a str> {
    let all = names.iter().filter_map(|name| package.script(name)).flat_map(commands_in);
    let only_calls = |command: &&str| {
        (command.starts_with("npm ") || command.starts_with("node --run ")) && !called(package, command).is_empty()
    };
    all.filter(|command| !only_calls(command)).collect()
}

/// `echo no tests` would pass, and prove nothing.
pub fn does_something(script: &str) -> bool {
    commands_in(script).any(|command| !["echo", "exit", "true", ":"].contains(&program(command)))
}

/// Whether each step of `posttest` audits the package or uploads its coverage.
pub fn posttest_only_reports(package: &Package, hook: &str) -> bool {
    let Some(script) = package.script(hook) else { return false };
    let names = reached(package, script);
    let texts = names.iter().filter_map(|name| package.script(name)).chain([script]);
    let mut steps = texts.flat_map(|text| text.split(['&', ';'])).map(str::trim).filter(|step| !step.is_empty());
    let reports = |command: &str| {
        let words: Vec<&str> = command.split_whitespace().collect();
        let is_a_manager = ["npm", "pnpm", "yarn"].contains(&program(command));
        REPORTERS.contains(&program(command)) || is_a_manager && words.contains(&"audit")
    };
    // What feeds an upload through a pipe is a part of it.
    steps.all(|step| commands_in(step).last().is_some_and(reports) || !called(package, step).is_empty())
}

/// The scripts of its own that an installation runs, in order.
pub fn run_by_installing(package: &Package) -> Vec<&'static str> {
    // `install` brings its own hooks.
    let first: &[&str] =
        if package.script("install").is_some() { &["install"] } else { &["preinstall", "postinstall"] };
    let changes_the_tests = |name: &&str| {
        let names = reached(package, &format!("npm run {name}"));
        let commands = commands(package, &names);
        let is_idle = |command: &&str| !does_something(command) || WORKFLOW_TOOLS.iter().any(|it| command.contains(it));
        // Some guard publishing with the tests themselves.
        !commands.iter().all(is_idle) && !commands.iter().any(|command| kinds::of_command(command) == CheckKind::Test)
    };
    first.iter().copied().chain(["prepublish", "prepare"]).filter(changes_the_tests).collect()
}

/// The words of the runner's command, if the script ends in it and all else in it only lints or checks types.
/// Words that the package manager adds to the script then go to that runner.
pub fn closing_runner(package: &Package, script: &str) -> Option<Vec<String>> {
    let last = *shell::chain(package.script(script)?)?.last()?;
    let names = reached(package, &format!("npm run {script}"));
    let mut others = commands(package, &names).into_iter().filter(|command| *command != last);
    let is_alone = others.all(|command| matches!(kinds::of_command(command), CheckKind::Lint | CheckKind::Types));
    shell::plain(last).filter(|(env, _)| is_alone && env.is_empty()).map(|(_, argv)| argv)
}

fn commands_in(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(['&', '|', ';', '\n']).map(|command| command.trim_matches([' ', '\t', '(', ')']));
    // The rest of `2>&1`.
    pieces.filter(|command| !command.is_empty() && command.parse::<u8>().is_err())
}

/// `codecov` of `npx -y ./bin/codecov.js@3`.
fn program(command: &str) -> &str {
    let mut words = command.split_whitespace().filter(|word| !word.starts_with('-') && !["npx", "node"].contains(word));
    let word = words.next().unwrap_or_default();
    shell::file_name(word.split('@').next().unwrap_or(word)).trim_end_matches(".js")
}

/// Of `npm:test`, as concurrently takes it, `test`.
pub fn in_shorthand(word: &str) -> Option<&str> {
    word.split_once(':').filter(|(manager, _)| NodeManager::named(manager).is_some()).map(|(_, name)| name)
}

pub fn called(package: &Package, command: &str) -> Vec<String> {
    let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let shorthands = words.clone().filter_map(in_shorthand);
    let arguments = words.skip_while(|word| !CALLERS.contains(word)).skip(1).take_while(|word| *word != "--");
    let matching = |word: &str| {
        let pattern = glob::Pattern::new(if word == "t" { "test" } else { word }).ok();
        package.script_names().filter(move |name| pattern.as_ref().is_some_and(|it| it.matches(name))).cloned()
    };
    arguments.chain(shorthands).take(MAX_SCRIPTS).flat_map(matching).take(MAX_SCRIPTS).collect()
}
