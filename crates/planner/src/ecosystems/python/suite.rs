//! What a project's test files and pytest settings show about how they must be run.

use std::collections::BTreeSet;

use countersign_format::error::Result;
use toml::{Table, Value};

use super::{
    ini::Ini,
    package::{at, members, strings},
};
use crate::ecosystems::{Project, suites};

const MAX_GENERATIONS: usize = 5;
const MAX_CLASSES: usize = 2000;
pub const STANDARD_MODULES: &str = include_str!("standard_modules.txt");
/// In the order in which pytest tries them. Those with its name count even if they are empty.
pub const PYTEST_SETTINGS: [&str; 7] =
    ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"];

#[derive(Default)]
pub struct Suite {
    pub for_unittest: Vec<String>,
    /// unittest would pass over these without a word, and report the rest as the whole.
    pub for_pytest: Vec<String>,
    /// Modules that tests import, and that neither Python nor the project has.
    pub imports: BTreeSet<String>,
    /// Those of them that stand in no `try` or function.
    pub plain_imports: BTreeSet<String>,
    texts: Vec<String>,
}

impl Suite {
    pub fn read(project: &Project) -> Self {
        let mut suite = Self::default();
        let files = project.files(|name| name.ends_with(".py") || name == "pyproject.toml");
        let nested: Vec<&str> = files
            .iter()
            .filter_map(|path| path.strip_suffix("pyproject.toml").or(path.strip_suffix("setup.py")))
            .filter(|folder| folder.ends_with('/') && !project.has(&format!("{folder}__init__.py")))
            .filter(|folder| !["tests/", "test/"].contains(folder))
            .collect();
        let is_workspace = project.mentions("pyproject.toml", "[tool.uv.workspace]");
        let parts = files.iter().flat_map(|path| path.trim_end_matches(".py").split('/'));
        let known: BTreeSet<&str> = parts.chain(STANDARD_MODULES.split_whitespace()).collect();
        let mut tests = Vec::new();
        for path in files.iter().filter(|path| is_workspace || !nested.iter().any(|folder| path.starts_with(folder))) {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let is_test = name.starts_with("test") || name.ends_with("_test.py") || name == "conftest.py";
            if !is_test && !folder.split('/').any(|part| part.starts_with("test")) {
                continue;
            }
            let text = project.glance(path);
            tests.extend(is_test.then_some((path, name, suite.texts.len())));
            for line in text.lines() {
                for module in imports(line).filter(|module| !known.contains(module)) {
                    suite.imports.insert(module.to_owned());
                    suite.plain_imports.extend((!line.starts_with([' ', '\t'])).then(|| module.to_owned()));
                }
            }
            suite.texts.push(text);
        }
        let classes: Vec<Class> = suite.texts.iter().flat_map(|text| classes_in(text)).take(MAX_CLASSES).collect();
        let lineage = Lineage::of(&classes);
        let own = suites::own_files(project, |name| name.ends_with(".py"));
        let has_others = tests.iter().any(|(path, ..)| own.binary_search(path).is_ok());
        for (path, name, position) in tests {
            let text = &suite.texts[position];
            // A package's own `testing.py` may offer pytest fixtures without holding a test.
            let has_tests = text.contains("def test") || text.contains("TestCase");
            let is_an_example = has_others && own.binary_search(path).is_err();
            if is_an_example {
                continue;
            }
            if name == "conftest.py" || has_tests && (needs_pytest(text, &lineage) || !name.starts_with("test")) {
                suite.for_pytest.push(path.clone());
            } else if has_tests || text.contains("unittest") {
                suite.for_unittest.push(path.clone());
            }
        }
        suite
    }

    /// Such files have no say in which runner is planned, unless there are no others.
    pub fn pass_over(&mut self, is_left_out: impl Fn(&str) -> bool) {
        if !self.for_pytest.iter().chain(&self.for_unittest).all(|path| is_left_out(path)) {
            self.for_pytest.retain(|path| !is_left_out(path));
            self.for_unittest.retain(|path| !is_left_out(path));
        }
    }

    /// Whether a test that starts programs has a command line of this one.
    pub fn starts(&self, program: &str) -> bool {
        let mut starters = self.texts.iter().filter(|text| text.contains("subprocess") || text.contains("os.system"));
        starters.any(|text| has_a_command_line(text, program))
    }

    /// Whether a test imports that tool, or may have the code under test start it.
    pub fn uses(&self, tool: &str) -> bool {
        self.imports.contains(tool) || self.texts.iter().any(|text| has_a_command_line(text, tool))
    }
}

fn has_a_command_line(code: &str, program: &str) -> bool {
    let is_at_its_start = |at: usize| code[..at].ends_with(['"', '\'']);
    code.match_indices(program)
        .any(|(at, _)| is_at_its_start(at) && code[at + program.len()..].starts_with(['"', '\'', ' ']))
}

/// The file that configures pytest, and its settings as `key=value` lines.
pub fn pytest_settings(project: &Project) -> Result<Option<(&'static str, String)>> {
    let table = |file| project.toml::<Table>(file).map(Option::unwrap_or_default);
    for file in PYTEST_SETTINGS.into_iter().filter(|file| project.has(file)) {
        let found: Option<String> = match file {
            "pyproject.toml" => {
                let all = table(file)?;
                at(&all, "tool.pytest.ini_options").or(at(&all, "tool.pytest")).map(toml_settings)
            }
            "pytest.toml" | ".pytest.toml" => table(file)?.get("pytest").map(toml_settings),
            _ => Ini::parse_as_pytest(&project.text(file)?.unwrap_or_default())
                .section(if file == "setup.cfg" { "tool:pytest" } else { "pytest" })
                .map(|section| section.iter().map(|(key, lines)| format!("{key}={}\n", lines.join(" "))).collect()),
        };
        if let Some(settings) = found.or_else(|| file.contains("pytest").then(String::new)) {
            return Ok(Some((file, settings)));
        }
    }
    Ok(None)
}

fn toml_settings(table: &Value) -> String {
    let line = |(key, value)| format!("{key}={}\n", Vec::from_iter(strings(Some(value))).join(" ").replace('\n', " "));
    members(Some(table)).map(line).collect()
}

/// Whether pytest would collect something here that unittest would not.
fn needs_pytest(text: &str, lineage: &Lineage<'_>) -> bool {
    let is_a_function = |line: &str| {
        let name = line.trim_start_matches("async ").strip_prefix("def test");
        name.is_some_and(|rest| {
            rest.starts_with('_') && !rest.starts_with("_suite(")
                || rest.ends_with("():") && !rest.starts_with("_suite(")
        })
    };
    let is_plain = |class: &Class| {
        let is_a_mixin = lineage.mixins.contains(class.name.as_str());
        class.name.starts_with("Test") && class.has_tests && !lineage.is_a_case(class) && !is_a_mixin
    };
    text.lines().any(|line| line.starts_with("import pytest") || line.starts_with("from pytest") || is_a_function(line))
        || classes_in(text).iter().any(is_plain)
}

struct Class {
    name: String,
    /// Without their modules.
    bases: Vec<String>,
    has_tests: bool,
}

fn classes_in(text: &str) -> Vec<Class> {
    let class = |code: &str| {
        let (head, body) = code.split_once(':')?;
        let mut names = head.split(['(', ')', ',']).map(str::trim).filter(|it| !it.is_empty() && !it.contains('='));
        let name = names.next()?.to_owned();
        let bases = names.filter_map(|base| base.rsplit('.').next()).filter(|base| *base != "object");
        Some(Class { name, bases: bases.map(str::to_owned).collect(), has_tests: body.contains("def test") })
    };
    format!("\n{text}").split("\nclass ").skip(1).take(MAX_CLASSES).filter_map(class).collect()
}

/// What the classes of a whole suite are to unittest.
struct Lineage<'a> {
    /// Those that the suite defines, and that descend from no `TestCase`.
    plain: BTreeSet<&'a str>,
    /// Those that a case inherits from. Their tests run through that case.
    mixins: BTreeSet<&'a str>,
}

impl<'a> Lineage<'a> {
    fn of(classes: &'a [Class]) -> Self {
        let mut lineage = Self { plain: BTreeSet::new(), mixins: BTreeSet::new() };
        for _ in 0..MAX_GENERATIONS {
            let mut seen = BTreeSet::new();
            let first_of_its_name = classes.iter().filter(|class| seen.insert(&class.name));
            lineage.plain = first_of_its_name.filter(|it| !lineage.is_a_case(it)).map(|it| it.name.as_str()).collect();
        }
        let cases = classes.iter().filter(|class| lineage.is_a_case(class));
        lineage.mixins = cases.flat_map(|case| &case.bases).map(String::as_str).collect();
        lineage
    }

    /// A base that the suite does not define is taken to be a `TestCase`.
    fn is_a_case(&self, class: &Class) -> bool {
        class.bases.iter().any(|base| *base == class.name || !self.plain.contains(base.as_str()))
    }
}

fn imports(line: &str) -> impl Iterator<Item = &str> {
    let code = line.split(['#', ';']).next().unwrap_or(line).trim();
    let from = code.strip_prefix("from ").and_then(|rest| rest.split_once(" import")).map(|(module, _)| module);
    let named = from.or(code.strip_prefix("import ")).into_iter().flat_map(|list| list.split(','));
    let modules = named.map(|module| module.split(" as ").next().unwrap_or(module).trim());
    // Prose in a docstring has more words.
    let packages = modules.filter(|module| !module.contains(' ')).filter_map(|module| module.split('.').next());
    packages.filter(|package| !package.is_empty() && !package.starts_with('_'))
}
