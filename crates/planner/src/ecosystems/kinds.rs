//! Tells what a command line is for, from the tools that it names.

use countersign_format::plan::CheckKind;

use super::shell;

const TESTS: &str = "_mocha ava bats borp ctest jasmine jest karma lab mocha nextest nodeunit nose2 prove py.test pytest \
    qunit rspec tap tape test-runner unittest uvu vitest vows --test";
const LINT: &str = "attw biome black clippy cspell dprint eclint editorconfig-checker eslint flake8 gofmt golangci-lint \
    isort jscs jshint jslint knip markdownlint neostandard oxlint prettier publint pylint remark ruff semistandard \
    shellcheck standard stylelint tslint xo";
const TYPES: &str = "dtslint flow mypy pyright tsd tstyche --noEmit";
const BUILD: &str = "babel browserify esbuild microbundle ncc rollup swc tsc tsdown tshy tsup unbuild webpack";
const RUNS_NO_TEST: &str = "--version --help -h --no-run -c -N --show-only --listTests --list -list -exec list bench";
/// These run the task that their next word names.
const TASK_RUNNERS: &str = "inv invoke just poe task";
/// These take the real command as a later word.
const WRAPPERS: &str =
    "c8 coverage cross-env env exec node npx nyc pdm pipenv pnpm poetry python python3 run uv xvfb-run yarn";

/// `Other` when no known tool is named.
pub fn of_command(command: &str) -> CheckKind {
    let words: Vec<&str> = command.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let mut plain =
        words.iter().map(|word| shell::file_name(word)).filter(|word| !word.starts_with('-') && !word.contains('='));
    let program = plain.find(|word| !is_in(WRAPPERS, word) && word.parse::<u32>().is_err()).unwrap_or_default();
    let names = |list| is_in(list, program) || words.iter().any(|word| word.starts_with("--") && is_in(list, word));
    // As in `cargo +stable hack test`.
    let subcommand = plain.find(|word| !word.starts_with('+') && *word != "hack").filter(|_| {
        ["cargo", "go", "make", "mvn", "manage.py", "vite", "playwright", "deno", "bun"].contains(&program)
            || runs_tasks(program)
    });
    if names(TYPES) {
        CheckKind::Types
    } else if names(LINT) {
        CheckKind::Lint
    } else if names(BUILD) {
        CheckKind::Build
    } else if names(TESTS) || words.iter().any(|word| is_in(TESTS, word) && is_in(WRAPPERS, words[0])) {
        CheckKind::Test
    } else {
        subcommand.map_or(CheckKind::Other, CheckKind::of_name)
    }
}

pub fn runs_tasks(program: &str) -> bool {
    is_in(TASK_RUNNERS, program)
}

/// The runner with an adapter that a command starts in order to run tests, if its words are sure of that.
pub fn runner_of(command: &str) -> Option<&'static str> {
    let words: Vec<&str> =
        command.split_whitespace().map(|word| shell::file_name(word.trim_matches(['"', '\'']))).collect();
    if words.iter().any(|word| is_in(RUNS_NO_TEST, word.split('=').next().unwrap_or(word))) {
        return None;
    }
    let is_a_wrapper =
        |word: &&str| word.starts_with('-') && *word != "--test" || word.contains('=') || is_in(WRAPPERS, word);
    let mut rest = words.iter().copied().skip_while(is_a_wrapper);
    match (rest.next()?, rest.next()) {
        ("pytest" | "py.test", _) => Some("pytest"),
        ("unittest", _) => Some("unittest"),
        ("--test", _) if words.contains(&"node") => Some("node:test"),
        ("rspec", _) => Some("rspec"),
        ("jest", _) => Some("jest"),
        ("vitest", _) => Some("vitest"),
        ("mocha" | "_mocha", _) => Some("mocha"),
        ("cargo", Some("test" | "nextest")) => Some("cargo test"),
        ("go", Some("test")) => Some("go test"),
        ("ctest", _) => Some("ctest"),
        _ => None,
    }
}

/// The names by which a Makefile may start what this command starts.
pub fn tools_like(argv: &[String]) -> Vec<&'static str> {
    let groups = [
        "python3 python pytest py.test unittest nosetests nose2 coverage tox nox hatch uv poetry pdm",
        "node npm npx pnpm yarn bun jest vitest mocha ava tape tap nyc c8",
        "go gotestsum ginkgo",
        "cargo",
        "mvn mvnw",
        "rake rspec bundle",
        "php phpunit composer",
        "ctest cmake",
        "bats",
    ];
    let program = argv.first().map_or("", |program| shell::file_name(program));
    // Only Hatch's scripts are planned through a shell beside a Makefile.
    let program = if program == "sh" { "python" } else { program };
    groups.into_iter().filter(|group| is_in(group, program)).flat_map(str::split_whitespace).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}
