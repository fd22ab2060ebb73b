//! nox's sessions, as far as their plain strings say what they install and run.

use super::{TestEnvironment, call_through_the_layer};
use crate::ecosystems::{
    Project,
    python::{
        installers,
        package::{Package, setuptools::literals},
        requirements::{self, Entry},
    },
};

const SESSION_NAMES: [&str; 4] = ["tests", "test", "unit", "pytest"];
const MAX_FUNCTIONS: usize = 64;
/// Options of pip's. Taken for a package, such a value would fetch whatever a stranger has published under that name.
const WITH_A_VALUE: [&str; 12] = [
    "-r",
    "-c",
    "-e",
    "--requirement",
    "--constraint",
    "--editable",
    "--group",
    "--only-binary",
    "--no-binary",
    "--upgrade-strategy",
    "--resolution",
    "--python",
];

/// The session for tests, with those that choose others by a marker or a path.
pub fn read(project: &Project, package: &Package) -> Option<TestEnvironment> {
    let code = project.glance("noxfile.py");
    let session = |name: &str| session(project, package, &code, name);
    let main = SESSION_NAMES.into_iter().find_map(session)?;
    let paths = |session: &TestEnvironment| -> Vec<String> {
        let commands = session.test_commands().join(" ");
        commands.split(' ').filter(|word| word.contains("test") && project.has(word)).map(str::to_owned).collect()
    };
    let (markers, reached) = (main.markers(), paths(&main));
    let tests_more = |(_, other): &(String, TestEnvironment)| {
        let is_reached = |path: &String| reached.iter().any(|it| path.starts_with(it));
        !other.test_commands().is_empty()
            && (!markers.is_empty() && other.markers() != markers
                || !reached.is_empty() && !paths(other).iter().all(is_reached))
    };
    let names = code.split("\ndef ").skip(1).take(MAX_FUNCTIONS).filter_map(|rest| rest.split('(').next());
    let others = names.filter_map(|name| Some((name.to_owned(), session(name)?))).filter(tests_more).collect();
    Some(TestEnvironment { others, ..main })
}

fn session(project: &Project, package: &Package, code: &str, name: &str) -> Option<TestEnvironment> {
    let (before, rest) = code.split_once(&format!("\ndef {name}("))?;
    before.rsplit("\n\n").next().filter(|decorators| decorators.contains("session"))?;
    let (_, rest) = rest.split_once('\n')?;
    let lines = rest.split_inclusive('\n').take_while(|it| it.starts_with([' ', '\t', '\n', ')']));
    let body = &rest[..lines.map(str::len).sum()];
    let mut environment =
        TestEnvironment { file: "noxfile.py", code: Some(body.to_owned()), ..TestEnvironment::default() };
    for call in calls(body, ".install(") {
        let words: Vec<&str> = literals(call).into_iter().map(|(text, _)| text).collect();
        let mut unread = words.into_iter();
        while let Some(word) = unread.next() {
            let value = if WITH_A_VALUE.contains(&word) { unread.next().unwrap_or_default() } else { "" };
            environment.entries.extend(match word {
                "--group" => Some(Entry::Group(requirements::name(value))),
                _ => Entry::parse(&format!("{word} {value}"), ""),
            });
        }
    }
    // nox itself passes over these when installing is off.
    for call in calls(body, ".run_install(").chain(calls(body, ".run_always(")) {
        let words: Vec<String> = literals(call).into_iter().map(|(text, _)| text.to_owned()).collect();
        environment.entries.extend(installers::read(&words, project, package).unwrap_or_default().entries);
    }
    for call in calls(body, ".run(") {
        environment.is_shaped |= !is_literal(call);
        environment.commands.push(literals(call).into_iter().map(|(text, _)| text.to_owned()).collect());
    }
    environment.is_shaped |=
        [".env", ".chdir(", ".cd(", ".notify(", " if ", " for "].iter().any(|sign| body.contains(sign));
    // Such plug-ins install from a lockfile as the session starts.
    let has_plugins = code.contains("nox_poetry") || code.contains("nox_uv");
    environment.tool = (!has_plugins).then(|| call_through_the_layer("nox", name, Entry::all(["nox"])));
    Some(environment)
}

/// Anything but plain strings, the user's own arguments and switches of nox is known only to Python.
pub fn is_literal(call: &str) -> bool {
    let known = ["*session.posargs", "external=True", "silent=True"];
    let rest = known.iter().fold(call.to_owned(), |rest, known| rest.replace(known, ""));
    let rest = literals(call).iter().fold(rest, |rest, (text, _)| rest.replacen(text, "", 1));
    !rest.contains(char::is_alphanumeric)
}

/// The arguments of each call that starts so.
pub fn calls<'a>(code: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(start).skip(1).map(|rest| {
        let mut depth = 1;
        let end = rest.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        &rest[..end.unwrap_or(rest.len())]
    })
}
