//! Tests that only a second call, environment or script runs. Each gets a check or a gap.

use super::*;

const WORKFLOW: &str = ".github/workflows/ci.yml";
const TEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");

fn job(steps: &str) -> String {
    format!("jobs:\n  a:\n    steps: [{steps}]")
}

/// The words of each check after the first two, and whether there is a gap.
#[track_caller]
fn calls(files: Files<'_>) -> (Vec<String>, bool) {
    let detected = found(files);
    (detected.proposals.iter().map(|check| check.argv[2..].join(" ")).collect(), !detected.gaps.is_empty())
}

#[test]
fn a_further_call_of_pytest_is_a_check_if_it_has_other_tests() {
    let deselects = "[pytest]\naddopts = -m 'not slow'";
    for (settings, further, expected, is_a_gap) in [
        ("", "--doctest-modules p", &["pytest", "pytest --doctest-modules p"][..], false),
        (deselects, "-m slow", &["pytest", "pytest -m slow"], false),
        (deselects, "-m network", &["pytest"], true),
        ("[pytest]\naddopts = --strict-markers", "-m slow", &["pytest"], false),
        ("", "--runslow", &["pytest --runslow"], false),
    ] {
        let ci = job(&format!("{{run: pytest}}, {{run: pytest {further}}}"));
        let hook = ("conftest.py", "parser.addoption(\n    '--runslow')");
        let (planned, has_a_gap) = calls(&[TEST, hook, ("p/a.py", ""), ("pytest.ini", settings), (WORKFLOW, &ci)]);
        assert_eq!((planned, has_a_gap), (shell::words(expected), is_a_gap), "{further}");
    }
}

#[test]
fn a_skip_is_a_gap_where_ci_has_an_option_or_a_step_that_the_check_lacks() {
    for (steps, lacked) in [
        ("{run: pytest --browser=a}", "--browser=a"),
        ("{run: python generate.py, if: steps.cache.outputs.hit != 'true'}, {run: pytest}", "generate.py"),
    ] {
        let ci = job(steps);
        let files = [TEST, ("conftest.py", "parser.addoption('--browser')"), ("generate.py", ""), (WORKFLOW, &ci)];
        let mut detected = found(&files);
        within(&files, |project| complete(project, &mut detected));
        assert!(detected.proposals[0].gap_if_skipping.as_ref().unwrap().reason.contains(lacked), "{steps}");
    }
}

#[test]
fn a_variable_that_only_starts_like_a_compilers_is_the_projects() {
    let ci = job("{run: pytest, env: {GOLDEN_TESTS: a, GOFLAGS: b}}");
    let files = [TEST, (WORKFLOW, &ci)];
    let mut detected = found(&files);
    within(&files, |project| complete(project, &mut detected));
    assert_eq!(Vec::from_iter(detected.proposals[0].env.keys()), ["GOLDEN_TESTS"]);
}

#[test]
fn an_environment_or_a_session_with_other_tests_is_a_check() {
    let tox = |name: &str, call: &str| {
        format!("[tox]\nenvlist=py,{name}\n[testenv]\ncommands=pytest -m 'not a'\n[testenv:{name}]\ncommands={call}")
    };
    let by_factors =
        "[tox]\nenvlist=py,py3-slow\n[testenv]\ncommands=\n  !slow: pytest -m 'not a'\n  slow: pytest -m a";
    let nox = "@nox.session\ndef tests(s):\n    s.run('pytest', '-m', 'not a')\n\n@nox.session\ndef slow(s):\n    s.run('pytest')\n";
    for (file, text, further, is_a_gap) in [
        ("tox.ini", &*tox("admin", "pytest -m a"), "tox admin", false),
        ("tox.ini", &tox("slow", "{envpython} -m pytest -m a"), "tox slow", false),
        ("tox.ini", &tox("coverage", "pytest --cov -m 'not a'"), "", false),
        ("tox.ini", &tox("py38-slow", "pytest -m a"), "", true),
        ("tox.ini", by_factors, "tox py-slow", false),
        ("noxfile.py", nox, "nox slow", false),
    ] {
        let (planned, has_a_gap) = calls(&[TEST, (file, text)]);
        assert_eq!((&*planned[1..].join("; "), has_a_gap), (further, is_a_gap), "{text}");
    }
}

#[test]
fn a_further_script_is_a_check_if_a_variable_or_a_path_may_choose_other_tests() {
    let ci = job("{run: npm test}, {run: npm run test:recovery}");
    for (script, count) in
        [("SLOW=1 node --test", 2), ("node --test slow", 2), ("c8 node --test --test-reporter=tap", 1)]
    {
        let package = serde_json::json!({"scripts": {"test": "node --test", "test:recovery": script}}).to_string();
        assert_eq!(checks(&[("package.json", &package), (WORKFLOW, &ci)]).len(), count, "{script}");
    }
}

#[test]
fn classes_with_very_many_bases_are_read_at_once() {
    let class = |number: usize| format!("class Test{}({}): \n", number + 1, format!("Test{number},").repeat(1000));
    let text = format!("class Test0:\n  def test_a(): pass\n{}", String::from_iter((0..4).map(class)));
    assert_eq!(calls(&[("tests/test_a.py", &text)]).0, ["pytest"]);
}

#[test]
fn a_further_call_is_seen_in_a_script_and_in_a_recipe_that_is_one() {
    let script = "#!/usr/bin/env bash\nset -e\nuv run pytest -m slow\n";
    let justfile = format!("test-slow:\n  {}", script.replace('\n', "\n  "));
    for call in ["just test-slow", "bash slow.sh"] {
        let ci = job(&format!("{{run: pytest}}, {{run: {call}}}"));
        let settings = ("pytest.ini", "[pytest]\naddopts = -m 'not slow'");
        let files = [TEST, settings, ("justfile", &justfile), ("slow.sh", script), (WORKFLOW, &ci)];
        let detected = within(&files, detect).unwrap();
        assert_eq!(detected.proposals[1].argv[2..], ["pytest", "-m", "slow"], "{call}");
        assert!(detected.unsupported.is_empty(), "{detected:?}");
    }
}

#[test]
fn a_check_under_a_misspelt_heading_is_refused() {
    let refusal = within(&[TEST, ("countersign.toml", "[[cheks]]\nname = 'a'\nargv = ['false']")], detect).unwrap_err();
    assert!(refusal.message.contains("line 1: unknown key `cheks`"), "{refusal:?}");
}

#[test]
fn a_folder_with_only_development_requirements_is_a_project() {
    let files = [("backend/requirements-dev.txt", "pytest"), ("backend/tests/test_a.py", TEST.1)];
    assert_eq!(checks(&files), ["pytest:backend: python3 -m pytest +python"]);
}
