//! tox's settings, read only to learn what its test environment installs and whether tox is needed to run it.

use std::collections::BTreeSet;

use countersign_format::error::Result;
use toml::{Table, Value};

use super::{
    TestEnvironment,
    factors::{self, after_python_versions, for_some_pythons},
    tox_call,
};
use crate::ecosystems::{
    Project,
    python::{
        ini::Ini,
        package::{at, members, strings},
        requirements::{Entry, name},
    },
};

/// The name under which tox runs its base settings with the Python at hand.
const BASE: &str = "py";
const MAX_NAMES: usize = 64;
const COMMANDS: [&str; 3] = ["commands_pre", "commands", "commands_post"];
const PYTHONS: [&str; 2] = ["base_python", "basepython"];
const SHAPING: [&str; 4] = ["set_env", "setenv", "change_dir", "changedir"];

pub fn read(project: &Project, pyproject: &Table) -> Result<TestEnvironment> {
    let own_file = project.toml::<Table>("tox.toml")?.map(Value::Table);
    let in_pyproject = at(pyproject, "tool.tox").filter(|settings| settings.get("legacy_tox_ini").is_none());
    if let Some(settings) = own_file.as_ref().or(in_pyproject).filter(|_| !project.has("tox.ini")) {
        let file = if own_file.is_some() { "tox.toml" } else { "pyproject.toml" };
        return Ok(TestEnvironment { file, ..from_toml(settings) });
    }
    let (file, ini) = match strings(at(pyproject, "tool.tox.legacy_tox_ini")).next() {
        Some(text) => ("pyproject.toml", Ini::parse(text)),
        None if project.has("tox.ini") => ("tox.ini", Ini::read(project, "tox.ini")?),
        None => ("setup.cfg", Ini::read(project, "setup.cfg")?),
    };
    Ok(TestEnvironment { file, ..from_ini(&ini) })
}

fn from_toml(settings: &Value) -> TestEnvironment {
    let environment = |name: &str| {
        let own = settings.get("env").and_then(|environments| environments.get(name));
        let setting = |key: &str| own.and_then(|own| own.get(key)).or_else(|| settings.get("env_run_base")?.get(key));
        let is_plain = |word: &Value| {
            word.is_str()
                || word.get("replace").and_then(Value::as_str) == Some("posargs")
                    && strings(word.get("default")).next().is_none()
        };
        let commands: Vec<&Value> = COMMANDS.iter().filter_map(|key| setting(key)?.as_array()).flatten().collect();
        let words =
            |command: &&Value| strings(Some(command)).map(default_arguments).filter(|it| !it.is_empty()).collect();
        TestEnvironment {
            entries: entries(|key| strings(setting(key)).map(from_root).collect()),
            is_shaped: SHAPING.iter().any(|key| setting(key).is_some())
                || !commands.iter().all(|command| command.as_array().is_some_and(|words| words.iter().all(is_plain))),
            commands: commands.iter().map(words).collect(),
            tool: (!PYTHONS.iter().flat_map(|key| strings(own.and_then(|own| own.get(key)))).any(is_one_python))
                .then(|| tox_call(name, Entry::all(strings(settings.get("requires"))))),
            ..TestEnvironment::default()
        }
    };
    let listed = |name: &&String| strings(settings.get("env_list")).any(|listed| listed == *name);
    let with_commands = members(settings.get("env")).filter(|(_, own)| own.get("commands").is_some());
    choose(BASE, with_commands.map(|(name, _)| name).filter(listed).cloned().collect(), environment)
}

fn from_ini(ini: &Ini) -> TestEnvironment {
    let core = |key| [ini.lines("tox", key), ini.lines("tox:tox", key)].concat();
    let listed = [core("envlist"), core("env_list")].concat().join(",");
    let environment = |name: &str| {
        let factors: Vec<String> = name.split('-').map(str::to_owned).collect();
        let written = |key: &str| match ini.lines(&format!("testenv:{name}"), key) {
            [] => ini.lines("testenv", key),
            own => own,
        };
        let lines = |key: &str| -> Vec<String> {
            // Each reference is followed once, so that they cannot multiply a list.
            let mut seen = BTreeSet::new();
            let own = written(key).iter().filter(|line| !line.starts_with("{[") || seen.insert(*line));
            let held = |line: &String| match factors::held(line, &factors) {
                Some(held) if key == "deps" && factors::held(line, &[]).is_none() => Some(factors::at_most(held)),
                Some(held) => Some(held.to_owned()),
                None if key == "deps" => for_some_pythons(line),
                None => after_python_versions(line).filter(|_| COMMANDS.contains(&key)).map(str::to_owned),
            };
            let lines = own.flat_map(|line| referred(ini, line)).filter_map(held);
            lines.map(|line| from_root(&default_variables(&line))).collect()
        };
        let commands = COMMANDS.map(lines).concat().join("\n").replace("\\\n", " ");
        TestEnvironment {
            entries: entries(lines),
            is_shaped: SHAPING.iter().any(|key| !lines(key).is_empty())
                || commands.lines().any(|line| command(line).is_none())
                || COMMANDS.into_iter().flat_map(written).any(|line| after_python_versions(line).is_some()),
            commands: commands.lines().filter_map(command).collect(),
            tool: (!PYTHONS
                .iter()
                .flat_map(|key| ini.lines(&format!("testenv:{name}"), key))
                .any(|it| is_one_python(it)))
            .then(|| tox_call(name, Entry::all(core("requires")))),
            ..TestEnvironment::default()
        }
    };
    let has_commands = |name: &&str| !ini.lines(&format!("testenv:{name}"), "commands").is_empty();
    let mut names: BTreeSet<String> =
        listed.split(',').map(str::trim).filter(has_commands).map(str::to_owned).collect();
    let base = [vec![BASE.to_owned()], factors::chosen(&listed)].concat().join("-");
    // As where `slow: pytest -m slow` stands among the commands of the base.
    let of_the_base = environment(&base).markers();
    let variants = factors::variants(&listed).into_iter().take(MAX_NAMES).map(|factors| format!("{base}-{factors}"));
    names.extend(variants.filter(|name| environment(name).markers() != of_the_base));
    choose(&base, Vec::from_iter(names), environment)
}

/// The base environment, or failing that the first of those which tox runs by default and which test.
fn choose(base: &str, named: Vec<String>, environment: impl Fn(&str) -> TestEnvironment) -> TestEnvironment {
    let is_for_a_version = |name: &str| name.trim_start_matches(['p', 'y']).starts_with(|c: char| c.is_ascii_digit());
    let tests = |name: &String| !environment(name).test_commands().is_empty();
    let base = environment(base);
    let same_again = |name: &String| {
        let is_a_variant = |factor: &str| ["pypy", "cov", "min"].iter().any(|start| factor.starts_with(start));
        (is_for_a_version(name) || name.split(['-', '_']).any(is_a_variant) || name.ends_with("cov"))
            && (base.commands.is_empty() || [Vec::new(), base.markers()].contains(&environment(name).markers()))
    };
    let mut others: Vec<String> = named.into_iter().take(MAX_NAMES).filter(|it| !same_again(it) && tests(it)).collect();
    let chosen = if base.commands.is_empty() && !others.is_empty() { environment(&others.remove(0)) } else { base };
    // The same tests with other packages are one more cell of a matrix, as with another Python. An extra or a group of
    // the project's own may switch tests on.
    let lists = |environment: &TestEnvironment| -> Vec<Entry> {
        environment.entries.iter().filter(|it| matches!(it, Entry::Folder(..) | Entry::Group(_))).cloned().collect()
    };
    let has_the_same_tests = |other: TestEnvironment| {
        !other.is_shaped
            && !chosen.is_shaped
            && other.test_commands() == chosen.test_commands()
            && lists(&other) == lists(&chosen)
    };
    others.retain(|name| !has_the_same_tests(environment(name)));
    let other = |name: String| {
        let mut other = environment(&name);
        // The check may not have that Python.
        other.tool.take_if(|_| is_for_a_version(&name) || name.contains("pypy"));
        (name, other)
    };
    TestEnvironment { others: others.into_iter().map(other).collect(), ..chosen }
}

/// Such as `python3.13`, which the check may not have.
fn is_one_python(name: &str) -> bool {
    !["python", "python3", "py", "py3"].contains(&name)
}

fn entries(lines: impl Fn(&str) -> Vec<String>) -> Vec<Entry> {
    let names = |key| lines(key).iter().flat_map(|line| line.split(',')).map(name).collect::<Vec<_>>();
    let mut entries = Entry::all(lines("deps").iter().filter(|line| !line.contains('{')));
    entries.extend(names("dependency_groups").into_iter().map(Entry::Group));
    entries.extend(names("extras").into_iter().map(|extra| Entry::Folder(".".to_owned(), vec![extra])));
    entries
}

/// The lines that `{[section]key}` stands for, or else the line itself.
fn referred<'a>(ini: &'a Ini, line: &'a String) -> &'a [String] {
    let reference = line.strip_prefix("{[").and_then(|rest| rest.strip_suffix('}')?.split_once(']'));
    reference.map_or(std::slice::from_ref(line), |(section, key)| ini.lines(section, key))
}

/// A check gets none of the host's variables, so `{env:NAME:default}` is its default.
pub fn default_variables(line: &str) -> String {
    let mut parts = line.split("{env:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let variable = part.split_once('}').filter(|(inside, _)| !inside.contains('{'));
        match variable.and_then(|(inside, after)| Some((inside.split_once(':')?.1, after))) {
            Some((default, after)) => done + default + after,
            None => done + "{env:" + part,
        }
    })
}

fn from_root(line: &str) -> String {
    ["{toxinidir}", "{tox_root}"].iter().fold(line.replace("{/}", "/"), |line, root| line.replace(root, "."))
}

fn command(line: &str) -> Option<Vec<String>> {
    // After a dash, tox goes on if the command fails. It is of no matter for which Python an installer is called.
    let call = line.strip_prefix('-').filter(|rest| rest.contains(" install ")).unwrap_or(line);
    let call = ["{envpython}", "{env_python}"].iter().fold(call.to_owned(), |call, python| {
        call.replace(&format!("--python {python}"), "").replace(&format!("{python} -m pip "), "python -m pip ")
    });
    shlex::split(&default_arguments(&call))
}

fn default_arguments(command: &str) -> String {
    // An older way to write it.
    let command = format!("{command} ").replace(" [] ", " ");
    let command = command.trim_end();
    let Some((before, (default, after))) =
        command.split_once("{posargs").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return command.to_owned();
    };
    format!("{before}{}{after}", default.trim_start_matches(':'))
}
