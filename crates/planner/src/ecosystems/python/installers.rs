//! Calls of pip, uv, Poetry and PDM, in CI or in a tox or nox environment, read for what they would install.

use super::{
    package::Package,
    requirements::{Entry, name},
};
use crate::ecosystems::{Project, shell, test_jobs};

const MANAGERS: [&str; 4] = ["uv", "poetry", "pdm", "pipenv"];
/// What CI installs in order to install, or to report. Each covers the names that continue it after a dash.
const OF_CI_ITSELF: &str = "pip pipx pipenv poetry pdm uv virtualenv wheel codacy codecov coveralls python-coveralls \
    pytest-github-actions safety";
/// Options that change nothing about which packages the tests get.
const IDLE_OPTIONS: &str = "-e --editable -U --upgrade -q --quiet -v -vv --verbose --user --system --locked --frozen \
    --no-interaction -n --no-ansi --no-root --no-cache-dir --sync --dev -d --active --inexact --frozen-lockfile \
    --no-self --disable-pip-version-check --no-progress --prefer-binary --no-build-isolation --force-reinstall \
    --break-system-packages --no-python-downloads --compile-bytecode --no-compile --no-input";

/// One call that installs.
#[derive(Default)]
pub struct Installation {
    pub entries: Vec<Entry>,
    /// Else it has a word whose meaning is not known here, and may install something else.
    pub is_understood: bool,
}

/// Of the first job that runs the tests and installs anything.
pub fn installed_in_ci(project: &Project, package: &Package) -> Vec<Entry> {
    let is_of_ci_itself = |entry: &Entry| {
        let package = entry.named().map(name).unwrap_or_default();
        OF_CI_ITSELF.split_whitespace().any(|tool| package == tool || package.starts_with(&format!("{tool}-")))
    };
    let of_commands = |job: &test_jobs::TestJob, commands: Vec<String>| -> Vec<Entry> {
        let commands = commands.iter().filter_map(|it| shell::split(&without_varying_versions(it)));
        let calls = commands.filter_map(|(_, words)| read(&words, project, package));
        // Anyone may hold a private package's name in the public index.
        let has_an_index = job.names_an_index();
        let may_be_private = |entry: &Entry| has_an_index && entry.named().is_some();
        calls.flat_map(|call| call.entries).filter(|entry| !is_of_ci_itself(entry) && !may_be_private(entry)).collect()
    };
    // What only one cell of a matrix installs may need more of that cell, such as a package of the system's.
    let of_a_job = |job: test_jobs::TestJob| {
        let always = of_commands(&job, job.commands_of_every_cell().collect());
        if always.is_empty() { of_commands(&job, job.commands().collect()) } else { always }
    };
    test_jobs::of(project).into_iter().map(of_a_job).find(|entries| !entries.is_empty()).unwrap_or_default()
}

/// Of `django==${{ matrix.django }}`, `django`. A command with any other expression comes to nothing.
fn without_varying_versions(command: &str) -> String {
    let mut parts = command.split("${{");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let Some((_, rest)) = part.split_once("}}").filter(|_| text.ends_with('=')) else { return String::new() };
        text.truncate(text.trim_end_matches(['=', '~', '>', '<']).len());
        text += rest.trim_start_matches(['.', '*', '0']);
    }
    if text.contains('$') { String::new() } else { text }
}

/// Of `poetry run pytest`, `pytest`: a check has the virtualenv on its PATH already.
pub fn without_manager(words: &[String]) -> &[String] {
    match words {
        [manager, run, program, ..]
            if MANAGERS.contains(&manager.as_str()) && run == "run" && !program.starts_with('-') =>
        {
            &words[2..]
        }
        _ => words,
    }
}

/// None if the command is no installer's. `steps.py` knows the same commands, and passes over them.
pub fn read(words: &[String], project: &Project, package: &Package) -> Option<Installation> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (is_pip, runs, arguments) = match &words[..] {
        ["pip" | "pip3", "install", rest @ ..]
        | ["uv", "pip", "install", rest @ ..]
        | [_, "-m", "pip", "install", rest @ ..] => (true, false, rest),
        ["uv" | "poetry" | "pdm", "install" | "sync", rest @ ..] => (false, false, rest),
        ["uv", "run", rest @ ..] => (false, true, rest),
        _ => return None,
    };
    let with_extras = |extras: Vec<String>| Entry::Folder(".".to_owned(), extras);
    let names = |list: &str| -> Vec<String> { list.split([',', ' ']).map(name).collect() };
    let (mut lists, mut named, mut is_understood) = (Vec::new(), Vec::new(), !runs);
    if !is_pip && !arguments.iter().any(|word| word.starts_with("--no-d") || word.starts_with("--only")) {
        lists.push(Entry::Group("dev".to_owned()));
    }
    let mut unread = arguments.iter().copied();
    while let Some(word) = unread.next() {
        let (option, attached) = match word.split_once('=').filter(|_| word.starts_with("--")) {
            Some(both) => both,
            None if ["-r", "-G", "-E"].iter().any(|short| word.starts_with(short)) => word.split_at(2),
            None => (word, ""),
        };
        let mut value = || if attached.is_empty() { unread.next().unwrap_or_default() } else { attached };
        match option {
            "-r" | "--requirement" => match value() {
                file if project.has(file) => lists.push(Entry::File(file.to_owned())),
                _ => is_understood = false,
            },
            "--extra" | "--extras" | "-E" => lists.push(with_extras(names(value()))),
            "--with" if runs => lists.extend(Entry::parse(value(), "").filter(|entry| entry.named().is_some())),
            // PDM's option names either.
            "--group" | "--with" | "--only" | "--only-group" | "-G" | "-dG" => {
                let groups = names(value());
                lists.extend(groups.iter().cloned().map(Entry::Group).chain([with_extras(groups.clone())]));
            }
            "--all-extras" => lists.push(with_extras(package.extras.keys().cloned().collect())),
            "--all-groups" => lists.extend(package.groups.keys().cloned().map(Entry::Group)),
            "--python" | "-p" | "--only-binary" | "--no-binary" | "--upgrade-strategy" => drop(value()),
            "." => {}
            own if own.starts_with(".[") => lists.extend(Entry::parse(own, "")),
            idle if IDLE_OPTIONS.split_whitespace().any(|known| known == idle) => {}
            // The rest is the command that it runs.
            _ if runs && !word.starts_with('-') => break,
            _ => match Entry::parse(word, "") {
                Some(entry @ Entry::Named(_)) if is_pip => named.push(entry),
                _ => is_understood = false,
            },
        }
    }
    // Beside an unknown option, a name may be that option's value, or a package of another index.
    lists.extend(named.into_iter().filter(|_| is_understood));
    Some(Installation { entries: lists, is_understood })
}
