//! Rust tests that stand behind a feature which the command does not turn on.

use std::collections::{BTreeMap, BTreeSet};

use countersign_format::{
    paths,
    plan::{Gap, GapKind},
};
use toml::{Table, Value};

use crate::ecosystems::{
    Detected, Project, cargo, shell, suites,
    test_jobs::{self, TestJob},
};

const MAX_CHOICES: usize = 6;
const MAX_NESTING: u8 = 4;
/// A call with one of these is about a part of the workspace, or about another platform.
const NARROWING: [&str; 6] = ["-p", "--package", "--manifest-path", "--target", "--no-default-features", "--exclude"];
/// In the name of a feature that a stable compiler may refuse.
const FOR_NIGHTLY: [&str; 4] = ["nightly", "unstable", "simd", "bench"];

/// Features, of which one must be on.
type Gate = Vec<String>;

struct Gated {
    path: String,
    feature: String,
    /// As `--features` takes it.
    option: String,
}

/// Of the sets of features that CI tests with, the one that leaves fewest tests out. If CI always turns some on, the
/// tests may not compile without.
pub fn as_in_ci(project: &Project, argv: &[String]) -> Vec<String> {
    let left_out = |options: &Vec<String>| gated_tests(project, &[argv, options].concat()).len();
    let (mut named, mut chosen, mut tests_plainly) = (Vec::new(), Vec::new(), false);
    for job in test_jobs::of(project) {
        // Such features may need a library of the system's.
        let always = job.steps().iter().filter(|step| step.get("if").is_none_or(test_jobs::is_only_for_linux));
        if always
            .flat_map(test_jobs::commands_of)
            .any(|command| command.contains("apt-get") || command.contains("apt "))
        {
            continue;
        }
        let text = job.job.to_string();
        let is_nightly = text.contains("nightly") && !text.contains("\"stable\"");
        let steps = job
            .steps()
            .iter()
            .filter(|step| !is_nightly && step.get("if").is_none_or(holds_on_stable) && job.runs_in(step, project));
        for options in steps.flat_map(test_jobs::commands_of).filter_map(|command| feature_options(&command)) {
            tests_plainly |= options.is_empty();
            named.extend((!options.is_empty()).then_some(options));
        }
        chosen.extend(chosen_by_a_matrix(&job, project, argv));
    }
    let plain = Vec::from_iter((tests_plainly || named.is_empty()).then(Vec::new));
    let mut choices = [plain, named, chosen].concat();
    // It wins a tie, as it also has the tests whose gates are not seen, such as those in documentation. But it would
    // turn off those that stand behind `not(feature = ...)`.
    let sources = || suites::own_files(project, |name| name.ends_with(".rs"));
    if choices.len() > 1 && !sources().iter().any(|path| project.mentions(path, "not(feature")) {
        choices.sort_by_key(|options| *options != ["--all-features"]);
    }
    choices.dedup();
    choices.truncate(MAX_CHOICES);
    if choices.len() == 1 { choices.concat() } else { choices.into_iter().min_by_key(left_out).unwrap_or_default() }
}

/// As `matrix.rust != 'nightly'` and `matrix.rust == 'stable'` do.
fn holds_on_stable(condition: &serde_json::Value) -> bool {
    let holds = |part: &str| {
        let names_ours = ["stable", "ubuntu", "linux"].iter().any(|word| part.to_lowercase().contains(word));
        if names_ours { part.contains("==") } else { part.contains("!=") && part.contains("matrix.") }
    };
    condition.as_str().is_some_and(|text| text.split("||").any(|choice| choice.split("&&").all(holds)))
}

/// Where a matrix, cargo-hack or `--all-features` picks them: those that tests need, that the job may turn on, and that
/// a stable compiler takes.
fn chosen_by_a_matrix(job: &TestJob, project: &Project, argv: &[String]) -> Option<Vec<String>> {
    let picks = |command: &String| {
        command.starts_with("cargo hack") || feature_options(command).is_some_and(|it| it == ["--all-features"])
    };
    let calls = job.commands().filter(|command| command.contains(" test") && picks(command));
    let text = format!("{} {}", job.job["strategy"]["matrix"], calls.collect::<Vec<_>>().join(" "));
    let has_all =
        ["all-features", "all features", "each-feature", "feature-powerset"].iter().any(|it| text.contains(it));
    let words: BTreeSet<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).collect();
    let unstable = for_an_unstable_compiler(project);
    let is_stable =
        |feature: &String| !FOR_NIGHTLY.iter().any(|it| feature.contains(it)) && !unstable.contains(feature);
    let is_tested = |gated: &Gated| (has_all || words.contains(gated.feature.as_str())) && is_stable(&gated.feature);
    let features: BTreeSet<String> =
        gated_tests(project, argv).into_iter().filter(is_tested).map(|it| it.option).collect();
    (!features.is_empty()).then(|| vec![format!("--features={}", Vec::from_iter(features).join(","))])
}

/// As in `#![cfg_attr(feature = "fast", feature(specialization))]`.
fn for_an_unstable_compiler(project: &Project) -> BTreeSet<String> {
    let roots = suites::own_files(project, |name| ["lib.rs", "main.rs"].contains(&name));
    let code: String = roots.iter().map(|path| project.glance(path)).collect();
    let attributes = code.split("#![cfg_attr(").skip(1).filter_map(|rest| rest.split(']').next());
    let quoted = attributes.filter(|it| it.contains("feature(")).flat_map(|it| it.split('"').skip(1).step_by(2));
    quoted.map(str::to_owned).collect()
}

/// None unless it tests the whole project, in words that can be read.
fn feature_options(command: &str) -> Option<Vec<String>> {
    let (_, words) = shell::split(command).filter(|_| !command.contains('$'))?;
    let words: Vec<&str> = words.iter().filter(|it| *it != "+stable").flat_map(|word| word.splitn(2, '=')).collect();
    let tests = matches!(words[..], ["cargo", "test", ..] | ["cargo", "nextest", "run", ..]);
    if !tests || words.iter().any(|word| NARROWING.contains(word)) {
        return None;
    }
    if words.contains(&"--all-features") {
        return Some(shell::words(&["--all-features"]));
    }
    let lists: Vec<&str> =
        words.windows(2).filter(|it| ["--features", "-F"].contains(&it[0])).map(|it| it[1]).collect();
    Some(Vec::from_iter((!lists.is_empty()).then(|| format!("--features={}", lists.join(",")))))
}

/// `argv` is a call of Cargo that runs tests in `project`.
pub fn note_gated_tests(project: &Project, argv: &[String], detected: &mut Detected) {
    for Gated { path, feature, .. } in gated_tests(project, argv) {
        let what = format!("tests in {path} need the feature {feature:.80}, which is off");
        detected.gap(Gap::new(
            GapKind::Suite,
            &path,
            &what,
            "Declare the checks in countersign.toml, one with --features",
        ));
    }
}

fn gated_tests(project: &Project, argv: &[String]) -> Vec<Gated> {
    let mut found = Vec::new();
    if argv.iter().any(|word| word == "--all-features") {
        return found;
    }
    let manifests: Vec<(Project, Table)> = suites::own_files(project, |name| name == "Cargo.toml")
        .iter()
        .filter_map(|path| project.enter(paths::folder(path)).zip(project.toml(path).ok()?))
        .collect();
    let enabled = enabled(&manifests, argv);
    for (package, manifest) in &manifests {
        let Some(name) = name_of(manifest) else { continue };
        let declared = |feature: &String| {
            manifest.get("features").is_some_and(|features| features.get(feature).is_some())
                || cargo::dependencies(manifest).any(|(name, _)| name == feature)
        };
        let mut gated = in_the_manifest(manifest);
        for file in suites::own_files(package, |name| name.ends_with(".rs")) {
            if package.enter(paths::folder(&file)).and_then(|it| it.nearest(&["Cargo.toml"])).as_ref() == Some(package)
            {
                gated.extend(in_the_source(package, &file));
            }
        }
        gated.retain(|(_, gate)| !gate.iter().any(|feature| enabled.contains(&(name, feature))));
        for (file, gate) in gated {
            let Some(feature) = gate.into_iter().find(declared) else { continue };
            let option = if package == project { feature.clone() } else { format!("{name}/{feature}") };
            found.push(Gated { path: package.path_of(&file), feature, option });
        }
    }
    found
}

/// Each package's name with a feature that is on: by default, by the command, or by another package of the
/// repository, as Cargo joins those.
fn enabled<'a>(manifests: &'a [(Project, Table)], argv: &'a [String]) -> BTreeSet<(&'a str, &'a str)> {
    let words: Vec<&str> = argv.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let lists = words.windows(2).filter(|pair| ["--features", "-F"].contains(&pair[0]));
    let mut asked: Vec<&str> = lists.flat_map(|pair| pair[1].split([',', ' '])).collect();
    asked.extend((!words.contains(&"--no-default-features")).then_some("default"));
    let (mut unread, mut tables) = (Vec::new(), BTreeMap::new());
    for (_, manifest) in manifests {
        for (dependency, source) in cargo::dependencies(manifest) {
            unread.extend(strings(source.get("features")).map(|feature| (dependency.as_str(), feature)));
        }
        let Some(name) = name_of(manifest) else { continue };
        unread.extend(asked.iter().map(|feature| feature.split_once('/').unwrap_or((name, feature))));
        tables.extend(manifest.get("features").map(|features| (name, features)));
    }
    let mut enabled = BTreeSet::new();
    while let Some((package, feature)) = unread.pop() {
        if let Some((dependency, its_own)) = feature.split_once('/') {
            unread.extend([(package, dependency), (dependency.trim_end_matches('?'), its_own)]);
        } else if enabled.insert((package, feature)) {
            let further = strings(tables.get(package).and_then(|features| features.get(feature)));
            unread.extend(further.map(|feature| (package, feature)));
        }
    }
    enabled
}

fn name_of(manifest: &Table) -> Option<&str> {
    manifest.get("package")?.get("name")?.as_str()
}

fn in_the_manifest(manifest: &Table) -> BTreeSet<(String, Gate)> {
    let mut gated = BTreeSet::new();
    for test in manifest.get("test").and_then(Value::as_array).into_iter().flatten() {
        let text = |key| test.get(key).and_then(Value::as_str);
        let file = text("path").map_or_else(|| format!("tests/{}.rs", text("name").unwrap_or_default()), str::to_owned);
        gated.extend(strings(test.get("required-features")).map(|feature| (file.clone(), vec![feature.to_owned()])));
    }
    gated
}

/// Each file whose tests this one puts behind a gate, with that gate.
fn in_the_source(package: &Project, file: &str) -> Vec<(String, Gate)> {
    let text = package.glance(file);
    let (mut gated, mut attributes) = (Vec::new(), String::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")) {
        if line.starts_with("#![cfg(") && has_tests(&text) {
            gated.extend(gates_in(line).into_iter().map(|gate| (file.to_owned(), gate)));
        }
        let item =
            if line.starts_with("#[") { line.rsplit_once(']').map_or("", |(_, item)| item.trim()) } else { line };
        attributes += &line[..line.len() - item.len()];
        if item.is_empty() {
            continue;
        }
        let module = item.split_once("mod ").filter(|(before, _)| before.is_empty() || before.starts_with("pub"));
        let target = match module.map(|(_, rest)| (rest, rest.strip_suffix(';'))) {
            _ if !attributes.contains("feature") => None,
            Some((_, Some(name))) => module_file(package, file, name).and_then(|it| tests_of_module(package, &it)),
            Some((name, None)) => (name.contains("test") || attributes.contains("test")).then(|| file.to_owned()),
            None => has_tests(&attributes).then(|| file.to_owned()),
        };
        for target in target.into_iter() {
            gated.extend(attributes.split("#[").flat_map(gates_in).map(|gate| (target.clone(), gate)));
        }
        attributes.clear();
    }
    gated
}

fn gates_in(attribute: &str) -> Vec<Gate> {
    attribute.split_once("cfg(").map(|(_, rest)| gates_of(arguments(rest)[0], MAX_NESTING)).unwrap_or_default()
}

/// What a condition cannot hold without. Anything but a feature is taken to hold.
fn gates_of(condition: &str, nesting: u8) -> Vec<Gate> {
    let inner = |list| arguments(list).into_iter().map(|condition| gates_of(condition, nesting - 1));
    match condition.trim().split_once(['(', '=']).map(|(word, rest)| (word.trim_end(), rest)) {
        Some(("feature", name)) => vec![vec![name.trim().trim_matches('"').to_owned()]],
        Some(("all", list)) if nesting > 0 => inner(list).flatten().collect(),
        Some(("any", list)) if nesting > 0 => {
            let choices: Option<Vec<Gate>> = inner(list).map(|gates| gates.into_iter().next()).collect();
            Vec::from_iter(choices.map(|choices| choices.concat()))
        }
        _ => Vec::new(),
    }
}

/// Of the text after an opening bracket, what stands between its commas. There is always one.
fn arguments(list: &str) -> Vec<&str> {
    let (mut found, mut start, mut end, mut depth) = (Vec::new(), 0, list.len(), 0_usize);
    for (at, c) in list.char_indices() {
        match c {
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            ')' => {
                end = at;
                break;
            }
            ',' if depth == 0 => {
                found.push(&list[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    let last = &list[start..end];
    found.extend((found.is_empty() || !last.trim().is_empty()).then_some(last));
    found
}

/// The first file with tests: the module's own, or one of a module inside it.
fn tests_of_module(package: &Project, file: &str) -> Option<String> {
    let folder = file.strip_suffix("/mod.rs").unwrap_or(file.trim_end_matches(".rs"));
    let inside = package.enter(folder).map(|it| it.files(|name| name.ends_with(".rs"))).unwrap_or_default();
    let mut files = std::iter::once(file.to_owned()).chain(inside.iter().map(|path| paths::inside(folder, path)));
    files.find(|path| has_tests(&package.glance(path)))
}

fn has_tests(text: &str) -> bool {
    text.contains("#[test]") || text.contains("::test]")
}

fn module_file(package: &Project, parent: &str, name: &str) -> Option<String> {
    let folders = [parent.trim_end_matches(".rs"), paths::folder(parent)];
    let files = folders
        .into_iter()
        .flat_map(|folder| [".rs", "/mod.rs"].map(|end| paths::inside(folder, &format!("{name}{end}"))));
    files.into_iter().find(|path| package.has(path))
}

fn strings(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}
