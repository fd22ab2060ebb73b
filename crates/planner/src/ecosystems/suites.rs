//! The tests that a repository holds, and which of them no check can reach.
//!
//! What is sure before the run is a gap in the plan. The other test files are listed there, and the runners then say
//! which they came to. A doubt goes the project's way, as false alarms would teach people to ignore gaps.

use std::collections::{BTreeMap, BTreeSet};

use countersign_format::{
    paths,
    plan::{Gap, GapKind, Language, Scope, accepted_by},
};

use super::{Detected, Project, Proposal, node, shell};

/// Build tags that Go sets by itself for a system, a processor or a way of building, or that mean "never".
pub const AUTOMATIC_TAGS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 \
    solaris unix wasip1 windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x \
    wasm cgo gc gccgo race msan asan ignore tools appengine tinygo purego gofuzz";

/// A folder whose name ends with one of these words holds no tests of the project's.
const NOT_SUITES: &str = "fixture fixtures testdata data example examples sample samples demo demos template templates \
    scaffold skeleton playground vendor vendored party thirdparty 3rdparty extern external deps doc docs bench benches \
    benchmark benchmarks perf fuzz dist target snapshots mocks helper helpers";
/// Nor does one whose name starts with one of these.
const NOT_SUITES_AT_THE_START: [&str; 7] = ["fixture", "fixtures", "example", "examples", "sample", "demo", "template"];
const SHARED_BY_TESTS: [&str; 7] = ["base", "case", "common", "helper", "mixin", "runner", "util"];
const ADAPTED_MODULES: [&str; 3] = ["node:test", "vitest", "@jest/globals"];
/// Past this, the plan names the folders of test files.
const MAX_LISTED_BYTES: usize = 256 * 1024;
/// Past this many, the suites around a planned folder are one gap.
const MAX_AROUND: usize = 200;
/// Programs that run whatever the repository's files say.
const OPAQUE: [&str; 8] = ["make", "gmake", "sh", "bash", "dash", "env", "ctest", "just"];
/// Checks that are declared replace those that are detected.
pub const REMEDY: &str = "List every check in countersign.toml, the detected ones too";

/// Tests of which no adapter reports the files.
struct Foreign {
    language: &'static str,
    endings: &'static [&'static str],
    manifests: &'static [&'static str],
    tools: &'static [&'static str],
}

const FOREIGN: [Foreign; 10] = [
    Foreign { language: "bats", endings: &[".bats"], manifests: &[], tools: &["bats"] },
    Foreign {
        language: "JVM",
        endings: &["Test.java", "Tests.java", "Test.kt", "Tests.kt", "Test.scala", "Spec.scala", "Spec.groovy"],
        manifests: &["pom.xml", "build.gradle", "build.gradle.kts", "build.sbt"],
        tools: &["mvn", "mvnw", "gradle", "gradlew", "sbt", "java", "ant"],
    },
    Foreign {
        language: "Ruby",
        endings: &["_spec.rb", "_test.rb"],
        manifests: &["Gemfile"],
        tools: &["ruby", "rake", "rspec", "bundle"],
    },
    Foreign {
        language: "PHP",
        endings: &["Test.php"],
        manifests: &["composer.json"],
        tools: &["php", "phpunit", "composer"],
    },
    Foreign { language: ".NET", endings: &["Test.cs", "Tests.cs", "Tests.fs"], manifests: &[], tools: &["dotnet"] },
    Foreign { language: "Elixir", endings: &["_test.exs"], manifests: &["mix.exs"], tools: &["mix"] },
    Foreign { language: "Swift", endings: &["Tests.swift"], manifests: &["Package.swift"], tools: &["swift"] },
    Foreign { language: "Dart", endings: &["_test.dart"], manifests: &["pubspec.yaml"], tools: &["dart", "flutter"] },
    Foreign { language: "Haskell", endings: &["Spec.hs"], manifests: &["stack.yaml"], tools: &["stack", "cabal"] },
    Foreign { language: "Perl", endings: &[".t"], manifests: &["Makefile.PL", "cpanfile"], tools: &["perl", "prove"] },
];

/// A check that may run tests, as far as its words show.
struct Runs {
    folder: Project,
    words: BTreeSet<String>,
    is_opaque: bool,
}

/// To be called once the checks are final.
pub fn survey(project: &Project, detected: &mut Detected) {
    let testing = detected.proposals.iter().filter(|check| check.kind.may_test());
    let checks: Vec<Runs> = testing.filter_map(|check| Runs::of(check, project)).collect();
    survey_folder(project, None, &checks, detected);
    // What lies around a folder is no gap in a plan of that folder, but a policy may want it tested.
    if let Some(root) = project.and_above().skip(1).last() {
        let checks = if detected.scope == Scope::Named { &checks[..] } else { &[] };
        survey_folder(&root, Some(&project.path_of(".")), checks, detected);
    }
    detected.test_files = bounded(std::mem::take(&mut detected.test_files));
}

/// Whether `home`, a folder below `project`, holds tests that no check so far can reach. With no language, Java's.
pub fn has_unreached_tests(project: &Project, home: &Project, language: Option<Language>, detected: &Detected) -> bool {
    let testing = detected.proposals.iter().filter(|check| check.kind.may_test());
    let mut checks = testing.filter_map(|check| Runs::of(check, project));
    let Some(language) = language else {
        return !checks.any(|check| check.may_enter(home) && (check.is_opaque || check.may_start(&["mvn"])));
    };
    !checks.any(|check| check.may_reach(language, home, Some(home)))
        && own_files(home, |name| Language::of(name) == Some(language)).iter().any(|it| holds_tests(language, home, it))
}

fn survey_folder(project: &Project, except: Option<&str>, checks: &[Runs], detected: &mut Detected) {
    let mut suites: BTreeMap<(String, &str), GapKind> = BTreeMap::new();
    let files = own_files(project, |name| Language::of(name).is_some() || foreign(name).is_some());
    for path in files.into_iter().filter(|path| except.is_none_or(|except| !paths::is_under(path, except))) {
        let Some(folder) = project.enter(paths::folder(&path)) else { continue };
        let (suite, language, kind) = if let Some(foreign) = foreign(&path) {
            if checks.iter().any(|check| check.may_start(foreign.tools) && check.may_enter(&folder)) {
                continue;
            }
            let kind = if foreign.language == "bats" { GapKind::Suite } else { GapKind::Language };
            (folder.nearest(foreign.manifests).unwrap_or(folder).path_of("."), foreign.language, kind)
        } else if let Some(language) = Language::of(&path).filter(|language| holds_tests(*language, project, &path)) {
            let home = folder.nearest(manifests(language));
            if checks.iter().any(|check| check.may_reach(language, &folder, home.as_ref())) {
                detected.tests_import_a_runner |= language == Language::JavaScript && imports_a_runner(project, &path);
                detected.test_files.push(as_runners_name_it(language, project.path_of(&path), home.as_ref()));
                continue;
            }
            // A manifest at the root would make accepting this gap accept every other.
            let home = home.filter(|home| home != project).map(|home| home.path_of("."));
            let top = path.split_once('/').map_or(path.as_str(), |(top, _)| top);
            (home.unwrap_or_else(|| project.path_of(top)), language.name(), GapKind::Suite)
        } else {
            continue;
        };
        let file = project.path_of(&path);
        let holds_the_planned = except.is_some_and(|except| suite == "." || paths::is_under(except, &suite));
        let suite = match accepted_by(&file, &detected.leave_out) {
            Some(entry) if accepted_by(&suite, &detected.leave_out).is_none() => entry.clone(),
            _ if holds_the_planned => file,
            _ => suite,
        };
        suites.insert((suite, language), kind);
    }
    for ((path, language), kind) in suites {
        let gap = Gap::new(kind, &path, &format!("no check runs the {language} tests in {path}"), REMEDY);
        if except.is_some() { detected.gaps_around.push(gap) } else { detected.gap(gap) }
    }
    if detected.gaps_around.len() > MAX_AROUND {
        let what = "no check runs the tests outside the folder that was planned";
        detected.gaps_around = vec![Gap::new(GapKind::Suite, ".", what, REMEDY)];
    }
}

/// Without fixtures, examples, templates, and other people's code.
pub fn own_files(project: &Project, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let is_no_suite = |name: &str| {
        let name = name.to_ascii_lowercase();
        let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        name.contains("{{")
            || words.first().is_some_and(|first| NOT_SUITES_AT_THE_START.contains(first))
            || NOT_SUITES.split_whitespace().any(|known| words.last() == Some(&known))
    };
    let mut files = project.files(wanted);
    let folders: BTreeSet<&str> =
        files.iter().flat_map(|path| paths::above(path)).filter(|it| !it.is_empty()).collect();
    // No commit can hold a `.git`, so a folder that has one is a submodule.
    let is_apart = |folder: &&str| is_no_suite(paths::name(folder)) || project.has(&format!("{folder}/.git"));
    let apart: BTreeSet<String> = folders.into_iter().filter(is_apart).map(str::to_owned).collect();
    files.retain(|path| !paths::above(path).any(|folder| apart.contains(folder)));
    files
}

fn imports_a_runner(project: &Project, path: &str) -> bool {
    project.glance(path).split(['"', '\'']).any(|quoted| ADAPTED_MODULES.contains(&quoted))
}

fn foreign(name: &str) -> Option<&'static Foreign> {
    FOREIGN.iter().find(|foreign| foreign.endings.iter().any(|ending| name.ends_with(ending)))
}

pub fn manifests(language: Language) -> &'static [&'static str] {
    match language {
        Language::Python => &["pyproject.toml", "setup.py"],
        Language::JavaScript => &["package.json"],
        Language::Go => &["go.mod"],
        Language::Rust => &["Cargo.toml"],
    }
}

fn holds_tests(language: Language, project: &Project, path: &str) -> bool {
    let name = paths::name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let text = || project.glance(path);
    match language {
        Language::Python => {
            // A suite that is run apart has a word of its own first, as in `e2e_test_login`.
            let is_shared = stem.split('_').any(|word| SHARED_BY_TESTS.contains(&word.trim_end_matches('s')));
            let is_named =
                stem.starts_with("test_") || stem.ends_with("_test") || stem.contains("_test_") && !is_shared;
            (is_named || ["test", "tests"].contains(&stem)) && {
                let whole = text();
                // A module's docstring may show a test as an example.
                let documented = whole.strip_prefix("\"\"\"").and_then(|rest| rest.split_once("\"\"\""));
                let text = documented.map_or(whole.as_str(), |(_, code)| code);
                let is_a_test = |line: &str| line.starts_with("def test") || line.starts_with("async def test");
                let has_a_class = text.contains("TestCase") || is_named && text.contains("\nclass Test");
                text.lines().any(|line| is_named && is_a_test(line) || has_a_class && is_a_test(line.trim_start()))
            }
        }
        Language::JavaScript => {
            let is_named = stem.starts_with("test-")
                || ["test", "spec"].contains(&stem.rsplit(['.', '-', '_']).next().unwrap_or(stem));
            let is_placed =
                paths::above(path).any(|it| ["test", "tests", "__tests__", "spec"].contains(&paths::name(it)));
            (is_named || is_placed) && declares_javascript_tests(&text())
        }
        // Go passes over such folders. Whether a constraint holds is not known here.
        Language::Go if path.split('/').any(|part| part.starts_with('_')) => false,
        Language::Go => {
            stem.strip_suffix("_test").is_some_and(|stem| !is_for_one_platform(stem)) && {
                let text = text();
                let mut tests = text.lines().filter(|line| line.starts_with("func Test") && line.contains("testing.T"));
                !text.contains("//go:build") && !text.contains("// +build") && tests.next().is_some()
            }
        }
        Language::Rust => {
            let text = text();
            !text.contains("#![cfg(") && text.lines().any(|line| line.trim_start().starts_with("#[test]"))
        }
    }
}

fn declares_javascript_tests(text: &str) -> bool {
    let is_about_types = ["tstyche", "'tsd'", "\"tsd\"", "expect-type"].iter().any(|tool| text.contains(tool));
    let declares = |line: &str| {
        let call = line.trim_start_matches("await ").split(['(', '.']).next().unwrap_or_default();
        // As in `require("node:test")(…)`, with any quotes.
        let is_called_at_once = line.split_once("node:test").is_some_and(|(_, rest)| rest.get(1..3) == Some(")("));
        line.contains('(') && ["test", "it", "describe", "suite"].contains(&call) || is_called_at_once
    };
    !is_about_types && text.lines().any(declares)
}

/// Rust's runner knows a test only by the root of its crate, so all that can be asked is that it came to the package.
fn as_runners_name_it(language: Language, path: String, home: Option<&Project>) -> String {
    let Some(home) = home.filter(|_| language == Language::Rust) else { return path };
    let is_a_program_of_its_own =
        paths::folder(&path) == home.path_of("tests") && !home.mentions("Cargo.toml", "autotests");
    if is_a_program_of_its_own { path } else { home.path_of("*.rs") }
}

/// Each entry is a file, or `FOLDER/*.EXTENSION` for any one such file below that folder.
fn bounded(files: Vec<String>) -> Vec<String> {
    let mut entries: BTreeSet<String> = files.into_iter().collect();
    let mut depth = entries.iter().map(|path| path.matches('/').count()).max().unwrap_or(0) + 1;
    while entries.iter().map(String::len).sum::<usize>() > MAX_LISTED_BYTES && depth > 0 {
        depth -= 1;
        let widened = |path: String| {
            let folder: Vec<&str> = paths::folder(&path).split('/').take(depth).collect();
            paths::inside(&folder.join("/"), &format!("*.{}", paths::extension(&path)))
        };
        entries = entries.into_iter().map(widened).collect();
    }
    entries.into_iter().collect()
}

impl Runs {
    fn of(check: &Proposal, project: &Project) -> Option<Self> {
        let words: BTreeSet<String> = check.words().map(|word| shell::unversioned(word).to_ascii_lowercase()).collect();
        let program = check.argv.first()?;
        let is_opaque = OPAQUE.contains(&shell::file_name(program)) || program.contains('/');
        Some(Self { folder: project.enter(&check.cwd)?, words, is_opaque })
    }

    fn may_start(&self, tools: &[&str]) -> bool {
        tools.iter().chain(&["ctest"]).any(|tool| self.words.contains(*tool))
    }

    fn may_enter(&self, folder: &Project) -> bool {
        folder.and_above().any(|above| above == self.folder)
    }

    /// `home` is the folder of the nearest manifest.
    fn may_reach(&self, language: Language, folder: &Project, home: Option<&Project>) -> bool {
        if !self.may_enter(folder) || !self.is_opaque && !self.may_start(language.programs()) {
            return false;
        }
        let Some(home) = home.filter(|home| **home != self.folder && self.may_enter(home)) else { return true };
        let is_named = self.words.contains(&paths::name(&home.path_of(".")).to_ascii_lowercase());
        let is_apart = match language {
            Language::Go => true,
            Language::Rust => {
                !self.folder.mentions("Cargo.toml", "[workspace") || home.mentions("Cargo.toml", "[workspace]")
            }
            Language::JavaScript => node::is_tested_apart_from(home, &self.folder),
            Language::Python => false,
        };
        self.is_opaque || is_named || !is_apart
    }
}

/// As `a_windows` is, by its name alone.
fn is_for_one_platform(stem: &str) -> bool {
    stem.rsplit_once('_').is_some_and(|(_, last)| last != "linux" && is_automatic(last))
}

pub fn is_automatic(tag: &str) -> bool {
    tag.starts_with("go1") || tag.starts_with("goexperiment") || AUTOMATIC_TAGS.split_whitespace().any(|it| it == tag)
}
