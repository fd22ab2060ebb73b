//! Chooses, among all that a project declares, what its tests need.

use std::{collections::BTreeSet, rc::Rc};

use countersign_format::{
    error::Result,
    paths,
    plan::{Gap, GapKind},
};

use super::{
    direct,
    environments::TestEnvironment,
    install::{self, Install},
    installers,
    locks::{self, Lock},
    package::{Lists, Package},
    requirements::{Entry, is_for_elsewhere, name},
    resolve::Resolved,
    suite::{Suite, pytest_settings},
};
use crate::ecosystems::{Detected, Need, OtherIndex, OwnPackage, Project, PythonNeed, declared, suites};

const TEST_LISTS: [&str; 4] = ["test", "tests", "testing", "unit-tests"];
const DEVELOPMENT_LISTS: [&str; 4] = ["dev", "develop", "development", "ci"];
const FILE_NAMES: [&str; 7] = [
    "requirements/*.txt",
    "requirements-*.txt",
    "requirements_*.txt",
    "requirements.*.txt",
    "*-requirements.txt",
    "*_requirements.txt",
    "*/requirements.txt",
];
/// Left out of a list that mixes them with what tests need, unless a test names one. Each covers the names that continue it after a dash.
const NOT_FOR_TESTS: &str = "autopep8 bandit black build bump2version bumpversion check-manifest codecov codespell \
    coveralls flake8 furo hatch ipdb ipython isort jupyter mkdocs mkdocstrings mypy myst nox pdoc pre-commit pycodestyle \
    pydocstyle pyflakes pylint pyright ruff sphinx sphinxcontrib towncrier tox twine ty types yapf";
const LAST_WITH_PKG_RESOURCES: &str = "setuptools<81";
/// A setting or option of pytest's, and the plug-in without which pytest refuses it.
const PLUGINS: [(&str, &str); 7] = [
    ("--cov", "pytest-cov"),
    (" -n ", "pytest-xdist"),
    ("--numprocesses", "pytest-xdist"),
    ("--timeout", "pytest-timeout"),
    ("asyncio_mode=", "pytest-asyncio"),
    ("--benchmark", "pytest-benchmark"),
    ("DJANGO_SETTINGS_MODULE=", "pytest-django"),
];

/// A project, read once.
pub struct Survey {
    custody: Rc<(Project, Package)>,
    pub suite: Suite,
    pub environment: TestEnvironment,
    pub pytest_settings: Option<(&'static str, String)>,
    /// What `countersign.toml` asks for, in place of all that would be chosen here.
    given: Option<Vec<Entry>>,
}

impl Survey {
    pub fn read(project: &Project, suite: Suite) -> Result<Self> {
        let package = Package::read(project)?;
        let environment = TestEnvironment::read(project, &package)?;
        let pytest_settings = pytest_settings(project)?;
        let given = declared::requirements(project)?.map(Entry::all);
        Ok(Self { custody: Rc::new((project.clone(), package)), suite, environment, pytest_settings, given })
    }

    /// What a command needs that names these `tools`.
    pub fn resolve(&self, tools: &[String], install: Install) -> Result<Option<Resolved>> {
        let (project, package) = &*self.custody;
        let buildable = package.name.is_some();
        let imports_docs = self.pytest_settings.as_ref().is_some_and(|(_, it)| it.contains("--doctest-modules"));
        let must_install = buildable && install::is_required(project, package, &self.suite, imports_docs);
        let is_itself =
            |entry: &Entry| matches!(entry, Entry::Folder(path, _) if project.enter(path).as_ref() == Some(project));
        let install = install == Install::Always || must_install || self.given.iter().flatten().any(is_itself);
        let mut resolved = Resolved::default();
        let own = package.name.clone().map(|name| OwnPackage { name, folder: project.path_of("."), install });
        resolved.need.own.extend(own);
        if let Some(given) = &self.given {
            let of_the_package = package.dependencies.iter().flatten();
            self.add(&mut resolved, of_the_package.chain(given).cloned().collect())?;
        } else if !self.choose(&mut resolved, must_install || !tools.is_empty())? {
            return Ok(None);
        }
        let settings =
            self.pytest_settings.as_ref().map_or(String::new(), |(_, settings)| settings.replace("addopts=", " "));
        let settings = format!("{settings} {} ", self.environment.commands.concat().join(" "));
        let plugins =
            PLUGINS.iter().filter(|(sign, _)| settings.contains(sign) && tools.iter().any(|tool| tool == "pytest"));
        for tool in tools.iter().map(String::as_str).chain(plugins.map(|(_, plugin)| *plugin)) {
            if !resolved.has(tool) {
                let declared = self.declared(tool).unwrap_or_else(|| Entry::Named(tool.to_owned()));
                resolved.add(&self.custody, vec![declared], |_| true)?;
            }
        }
        if buildable && install {
            resolved.add(&self.custody, package.build_requirements.clone(), |_| true)?;
        }
        // hatchling asks for this only once it is building.
        if resolved.has("hatchling") && resolved.need.own.iter().any(|own| own.install) {
            resolved.add(&self.custody, Entry::all(["editables"]), |_| true)?;
        }
        Ok(Some(resolved))
    }

    /// Adds what the project's own lists and its CI give the tests. False if those need no package.
    fn choose(&self, resolved: &mut Resolved, needs_some: bool) -> Result<bool> {
        let (project, package) = &*self.custody;
        // Tests may come to rely on what a linter brings with it. With a lockfile, the whole list is sure to install.
        let is_locked = locks::is_there(project) && package.dependencies.is_some();
        // A check brings its own tox, which an older one would be at odds with.
        let is_unused = |tool: &&str| *tool == "tox" || !is_locked && !self.suite.uses(tool);
        let unused: Vec<&str> = NOT_FOR_TESTS.split_whitespace().filter(is_unused).collect();
        let is_for_tests = |package: &str| {
            let is_like =
                |tool| package.strip_prefix(tool).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'));
            !unused.iter().any(is_like)
        };
        let listed = project.has("requirements.txt").then(|| vec![Entry::File("requirements.txt".to_owned())]);
        match package.dependencies.clone() {
            Some(dependencies) => resolved.add(&self.custody, dependencies, |_| true)?,
            None if listed.is_none() && project.has(locks::STANDARD_LOCKFILE) => {
                let everything = locks::read(project)?.map(|lock| lock.everything()).unwrap_or_default();
                resolved.add(&self.custody, everything, is_for_tests)?;
            }
            None => resolved.add(&self.custody, listed.clone().unwrap_or_default(), is_for_tests)?,
        }
        resolved.add(&self.custody, package.members(project), |_| true)?;
        let is_needed = |resolved: &Resolved| {
            needs_some
                || resolved.need.own.len() > usize::from(package.name.is_some())
                || !resolved.foreign.is_empty()
                || !resolved.need.requirements.iter().all(|text| is_for_elsewhere(text))
        };
        if !is_needed(resolved) && self.suite.imports.is_empty() {
            return Ok(false);
        }
        let mut entries = [self.lists(&TEST_LISTS), self.environment.entries.clone()].concat();
        resolved.add(&self.custody, entries.clone(), |_| true)?;
        if entries.is_empty() || self.suite.imports.contains("pytest") && !resolved.has("pytest") {
            entries = self.lists(&DEVELOPMENT_LISTS);
            let entries = if entries.is_empty() { listed.unwrap_or_default() } else { entries };
            resolved.add(&self.custody, entries, is_for_tests)?;
        }
        let (named, mut lists): (Vec<Entry>, Vec<Entry>) =
            installers::installed_in_ci(project, package).into_iter().partition(|entry| entry.named().is_some());
        // What uv installs in order to start tox is not in tox's environment.
        let is_isolated = !self.environment.entries.is_empty() && !self.environment.is_passed_over;
        lists.retain(|entry| !is_isolated || *entry != Entry::Group("dev".to_owned()));
        resolved.add(&self.custody, lists, is_for_tests)?;
        // The project's own word on a version goes before CI's, which may be for one job of many.
        let is_new = |entry: &Entry| entry.named().is_some_and(|text| !resolved.has(&name(text)));
        let named = named.into_iter().filter(is_new).collect();
        resolved.add(&self.custody, named, is_for_tests)?;
        // Tests may be skipped if an optional package is there, as well as if it is not. tox's list settles that.
        let imports = if is_isolated { &self.suite.plain_imports } else { &self.suite.imports };
        resolved.add(&self.custody, self.declared_for(imports, resolved), |_| true)?;
        if is_needed(resolved) {
            resolved.add(&self.custody, self.taken_for_granted(resolved), |_| true)?;
        }
        Ok(is_needed(resolved))
    }

    pub fn need(&self, tools: &[String], install: Install, detected: &mut Detected) -> Result<Option<Need>> {
        self.resolve(tools, install)?.map_or(Ok(None), |resolved| self.finish(resolved, detected))
    }

    pub fn finish(&self, resolved: Resolved, detected: &mut Detected) -> Result<Option<Need>> {
        let Resolved { mut need, foreign, .. } = resolved;
        let (project, package) = &*self.custody;
        let manifest = super::MANIFESTS.into_iter().find(|file| project.has(file)).unwrap_or(".");
        let lock = if need.requirements.is_empty() && foreign.is_empty() { None } else { locks::read(project)? };
        let unpinned = add_direct(&mut need, foreign, lock.as_ref());
        detected.foreign("Python", &project.path_of(manifest), &unpinned);
        need.other_indexes.dedup();
        if package.name.is_none() && project.mentions("setup.py", "ext_modules") {
            let (path, remedy) = (project.path_of("setup.py"), "Give the package its name as a plain string");
            let what = format!("the compiled modules of {path} are not built");
            detected.gap(Gap::new(GapKind::CompiledModule, &path, &what, remedy));
        }
        need.requirements.retain(|text| !need.own.iter().any(|own| own.name == name(text)));
        if need.requirements.is_empty() && need.direct.is_empty() {
            return Ok(None);
        }
        need.overrides = package.overrides(project);
        match lock {
            Some(lock) => lock.constrain(&mut need),
            None => pin_the_only_index(&mut need),
        }
        Ok(Some(Need::Python(need)))
    }

    pub fn add(&self, resolved: &mut Resolved, entries: Vec<Entry>) -> Result<()> {
        resolved.add(&self.custody, entries, |_| true)
    }

    /// Whether it is the root of a uv workspace that leaves testing to its members, each in its own folder.
    pub fn leaves_tests_to_members(&self) -> bool {
        let (project, package) = &*self.custody;
        let members = package.members(project);
        let is_of_a_member = |test: &String| {
            members.iter().any(|member| matches!(member, Entry::Member(folder) if paths::is_under(test, folder)))
        };
        let mut tests = self.suite.for_pytest.iter().chain(&self.suite.for_unittest);
        !members.is_empty()
            && self.pytest_settings.is_none()
            && self.environment.commands.is_empty()
            && tests.all(is_of_a_member)
    }

    pub fn is_own(&self, package: &str) -> bool {
        self.custody.1.name.as_deref() == Some(package)
    }

    /// A package as some group or extra asks for it.
    pub fn declared(&self, wanted: &str) -> Option<Entry> {
        let package = &self.custody.1;
        let mut entries = package.groups.values().chain(package.extras.values()).flatten();
        entries.find(|entry| matches!(entry, Entry::Named(text) if name(text) == wanted)).cloned()
    }

    /// Tests of optional features import what only an extra or another group lists.
    fn declared_for(&self, imports: &BTreeSet<String>, resolved: &Resolved) -> Vec<Entry> {
        let missing = imports.iter().map(|module| name(module)).filter(|module| !resolved.has(module));
        missing.filter_map(|module| self.declared(&module)).collect()
    }

    /// Projects use these without naming them, as a new virtualenv has them. Ours has neither.
    fn taken_for_granted(&self, resolved: &Resolved) -> Vec<Entry> {
        let project = &self.custody.0;
        let calls_pip =
            self.environment.commands.iter().flatten().any(|word| word == "pip") || self.suite.starts("pip");
        let mut code = suites::own_files(project, |name| name.ends_with(".py") && name != "setup.py").into_iter();
        let imports_pkg_resources = code.any(|path| {
            project.mentions(&path, "\nimport pkg_resources") || project.mentions(&path, "\nfrom pkg_resources")
        });
        let wanted = [(calls_pip, "pip"), (imports_pkg_resources, LAST_WITH_PKG_RESOURCES)];
        Entry::all(wanted.into_iter().filter(|(is_used, text)| *is_used && !resolved.has(&name(text))).map(|it| it.1))
    }

    /// The groups, extras and requirements files that go by one of these names.
    fn lists(&self, names: &[&str]) -> Vec<Entry> {
        let (project, package) = &*self.custody;
        let mut entries = Vec::new();
        for &list in names {
            let has = |lists: &Lists| lists.get(list).is_some_and(|entries| !entries.is_empty());
            entries.extend(has(&package.groups).then(|| Entry::Group(list.to_owned())));
            entries.extend(has(&package.extras).then(|| Entry::Folder(".".to_owned(), vec![list.to_owned()])));
            // What the manifest lists is what is locked. A file of the same name is left from before, or exported from it.
            if locks::is_there(project) && (has(&package.groups) || has(&package.extras)) {
                continue;
            }
            entries.extend(
                FILE_NAMES.iter().map(|file| file.replace('*', list)).filter(|file| project.has(file)).map(Entry::File),
            );
        }
        entries
    }
}

/// Gives those that nothing pins.
fn add_direct(need: &mut PythonNeed, foreign: Vec<(Project, String)>, lock: Option<&Lock>) -> Vec<String> {
    let mut unpinned = Vec::new();
    for (folder, text) in foreign {
        let found = direct::parse(&text, &folder);
        let locked = Some(name(&text)).filter(|package| lock.is_some_and(|lock| lock.has_a_source_for(package)));
        if found.is_none() && locked.is_none() {
            need.refused.extend(direct::named_in(&text));
            unpinned.push(text);
            continue;
        }
        let package = found.as_ref().and_then(|direct| direct.name.clone()).or(locked);
        need.requirements.extend(package.map(|package| direct::by_name(&text, &package)));
        need.direct.extend(found.filter(|direct| !need.direct.contains(direct)));
    }
    unpinned
}

/// A list of requirements with an `--index-url` and the hash of every package is a lockfile too.
fn pin_the_only_index(need: &mut PythonNeed) {
    let hashed = need.constraints.iter().filter(|pin| !pin.hashes.is_empty());
    let hashed: Vec<String> = hashed.map(|pin| name(&pin.requirement)).collect();
    let [index @ OtherIndex { is_exclusive: true, scope: None, .. }] = &need.other_indexes[..] else { return };
    if need.requirements.iter().all(|text| hashed.contains(&name(text))) && !hashed.is_empty() {
        let serving = |package| OtherIndex { scope: Some(package), is_pinned: true, ..index.clone() };
        need.other_indexes = hashed.into_iter().map(serving).collect();
        need.is_complete = true;
    }
}
