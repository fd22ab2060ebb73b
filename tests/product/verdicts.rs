//! A pass means that the project's own tests passed: small projects with their verdicts, lists of tests, and what a
//! policy makes of gaps.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::rig::{
    Client, Repository, World, has, list,
    mcp::MODERN,
    service::{GENEROUS, Service, path_of},
    text,
};

const PASSING: (&str, &str) =
    ("test_a.py", "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        pass\n");
const FAILING_BELOW: [(&str, &str); 2] = [
    ("web/package.json", r#"{"scripts": {"test": "node --test"}}"#),
    ("web/a.test.js", "const test = require('node:test');\ntest('it', () => { throw 1; });\n"),
];

/// What is wrong with the run of one case, if anything is.
fn try_case(world: &World, case: &str) -> Option<String> {
    let mut parts = case.split("\n-- ");
    let mut head = parts.next().unwrap().lines();
    let name = head.next().unwrap().split(':').next().unwrap();
    let repository = Repository::init(world.root.join(name), &[]);
    for part in parts {
        let (path, content) = part.split_once('\n').unwrap_or((part, ""));
        repository.write(path, if content.is_empty() { String::new() } else { format!("{}\n", content.trim_end()) });
    }
    if let Ok(script) = fs::read_to_string(repository.path.join("PREPARE")) {
        fs::remove_file(repository.path.join("PREPARE")).unwrap();
        assert!(Command::new("sh").args(["-c", &script]).current_dir(&repository.path).status().unwrap().success());
    }
    repository.commit(&[]);

    let wanted: Vec<&str> = head.next().unwrap().split(' ').collect();
    let lines = |key: &'static str| head.clone().filter_map(move |line| line.strip_prefix(key));
    let options: Vec<String> = lines("options ").flat_map(|options| shlex::split(options).unwrap()).collect();
    let options: Vec<&str> =
        [name, "--profile", "large"].into_iter().chain(options.iter().map(String::as_str)).collect();
    let run = world.run(&options).json();
    let (tests, is_a_pass) = (&run["checks"][0]["tests"], run["verdict"] == "passed");
    let counts = ["passed", "failed", "skipped"].map(|outcome| tests[outcome].to_string());
    let listed = world.json(&["tests", text(&run["run_id"])]);
    let line = |test: &Value| {
        format!("{} {}{}", text(&test["id"]), text(&test["outcome"]), if test["flaky"] == true { " flaky" } else { "" })
    };
    let listed: Vec<String> = list(&listed).iter().map(line).collect();
    let said = run.to_string();

    let holds = (run["verdict"] == wanted[0] || wanted[0] == "not-passed" && !is_a_pass)
        && (wanted.len() == 1 || wanted[1..] == counts || wanted[1] == "uncounted" && tests.is_null())
        && lines("says ").all(|words| said.contains(words))
        && lines("lists ").all(|test| listed.iter().any(|found| found == test))
        && world.verify(&run, &[]).json()["verified"] == is_a_pass;
    let check = &run["checks"][0];
    (!holds).then(|| {
        let (verdict, gaps, detail, failures) = (&run["verdict"], &run["gaps"], &check["detail"], &check["failures"]);
        let output = world.output_of(&run);
        let ending = &output[output.floor_char_boundary(output.len().saturating_sub(1500))..];
        format!("{name}: {verdict} {tests} {gaps} {detail} {failures} {listed:?}\n{ending}")
    })
}

fn try_cases(cases: &str) {
    let Some(world) = World::sandboxed() else { return };
    let cases = format!("\n{cases}");
    let cases: Vec<&str> = cases.split("\n=== ").skip(1).collect();
    assert!(cases.len() > 5);
    let wrong: Vec<String> = cases.into_iter().filter_map(|case| try_case(&world, case)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn each_small_project_gets_its_verdict() {
    if has(&["python3", "node", "npm", "make"]) {
        try_cases(include_str!("../fixtures/verdicts/offline.txt"));
    }
}

#[test]
#[ignore = "downloads test runners"]
fn each_project_with_a_published_python_runner_gets_its_verdict() {
    try_cases(include_str!("../fixtures/verdicts/python.txt"));
}

#[test]
#[ignore = "downloads test runners"]
fn each_project_with_a_published_node_runner_gets_its_verdict() {
    try_cases(include_str!("../fixtures/verdicts/node.txt"));
}

#[test]
#[ignore = "needs Cargo, nextest, Go and CMake"]
fn each_compiled_project_gets_its_verdict() {
    try_cases(include_str!("../fixtures/verdicts/compiled.txt"));
}

#[test]
fn a_hundred_thousand_tests_are_listed_whole_and_in_pages() {
    let Some(world) = World::sandboxed() else { return };
    let many = "import unittest\ndef load_tests(*_):\n    return unittest.TestSuite(T(n) for n in range(100000))\n\
        class T(unittest.TestCase):\n    def __init__(self, n=0):\n        super().__init__('test')\n        self.n = n\n\
        \x20   def id(self):\n        return f'number {self.n}'\n    def test(self):\n        assert self.n != 70000\n";
    world.repository(&[("test_a.py", many)]);
    let run = world.run(&["repo", "--profile", "large"]).expect(1).json();
    assert_eq!(
        run["checks"][0]["tests"],
        json!({"passed": 99_999, "failed": 1, "skipped": 0, "unit": "tests", "source": "runner"})
    );
    assert!(list(&run["checks"][0]["test_list"]["kept"]).iter().all(|part| part["size"].as_u64() < Some(300_000)));
    let all = world.json(&["tests", "last"]);
    assert_eq!(
        (list(&all).len(), &all[99_999]["id"], &all[0]["check"]),
        (100_000, &json!("number 99999"), &json!("unittest"))
    );

    let mut client = Client::start_with(&world, MODERN, json!({}), &[], "");
    let mut page = |more: Value| {
        let mut arguments = json!({"run_id": run["run_id"]});
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let call = json!({"name": "countersign_get_tests", "arguments": arguments});
        client.ask("tools/call", call)["result"]["structuredContent"].clone()
    };
    let second = page(json!({"offset": 50}));
    assert_eq!(
        (&second["total"], &second["next_offset"], &second["tests"][0]),
        (&json!(100_000), &json!(100), &all[50])
    );
    assert_eq!(page(json!({"outcome": "failed"}))["tests"], json!([all[70_000]]));
}

#[test]
fn the_service_lists_the_tests_of_a_run() {
    let Some(world) = World::sandboxed() else { return };
    world.repository(&[PASSING]);
    let service = Service::start(&world, GENEROUS);
    let visitor = service.visitor();
    let run = visitor.run(&["python3", "-m", "unittest"]);
    let page = visitor.get(&format!("{}/tests?outcome=passed", path_of(&run))).ok();
    assert_eq!((&page["total"], &page["tests"][0]["id"]), (&json!(1), &json!("test_a.T.test_a")));
}

#[test]
fn a_list_that_was_altered_or_dropped_is_not_shown() {
    let Some(world) = World::sandboxed() else { return };
    world.repository(&[PASSING]);
    let run = world.run(&["repo"]).expect(0).json();
    let part = text(&run["checks"][0]["test_list"]["sha256"]);
    let folder = world.export(&run, "receipt");
    let blob = folder.join("blobs/sha256").join(part);
    fs::write(&blob, fs::read_to_string(&blob).unwrap().replace("test_a", "test_b")).unwrap();
    let report = world.cli(&["verify", "receipt", "--key", "runner.pem", "--commit", text(&run["commit"]), "--json"]);
    assert_eq!(report.expect(1).json()["reasons"][0]["code"], "logs_altered");

    world.configure("max_logs_mib = 0");
    world.json(&["gc"]);
    world.cli(&["tests", "last", "--json"]).refused(2, "tests_not_kept");
}

#[test]
fn the_message_of_a_failure_is_published_only_with_the_logs() {
    let Some(world) = World::sandboxed() else { return };
    let repository = world.repository(&[("test_a.py", &PASSING.1.replace("pass", "self.fail('hun' + 'ter2')"))]);
    let run = world.run(&["repo"]).expect(1).json();
    assert_eq!(run["checks"][0]["failures"][0]["message"], "AssertionError: hunter2");
    world.export(&run, "receipt");
    let mut shown = Vec::new();
    for options in [&[][..], &["--logs"]] {
        let published = world.json(&[&["publish", "last"], options].concat());
        let mut verify = world.command(&[], &["verify", "--key", "../runner.pem", "--json"]);
        let report = verify.current_dir(&repository.path).output().unwrap().stdout;
        let files = repository.git(&["ls-tree", "-r", "--name-only", text(&published["ref"])]);
        shown.push((String::from_utf8(report).unwrap().contains("hunter2"), files.contains("blobs/")));
    }
    assert_eq!(shown, [(false, false), (true, true)]);
}

/// A repository whose policy was drafted from a run with these options, and lies outside it.
fn gated(world: &World, files: &[(&str, &str)], options: &[&str]) -> Repository {
    let repository = world.repository(files);
    world.run(&[&["repo"], options].concat()).expect(0);
    world.write("policy.toml", world.cli(&["policy", "last"]).expect(0).stdout);
    repository
}

/// The run's verdict, and the codes for which the policy refuses it.
fn judged(world: &World, repository: &Repository, options: &[&str]) -> (String, Vec<String>) {
    let run = world.run(&[&["repo"], options].concat()).json();
    let folder = world.export(&run, text(&run["run_id"]));
    let mut verify = world.command(&[], &["verify", folder.to_str().unwrap(), "--policy", "../policy.toml", "--json"]);
    let report: Value = serde_json::from_slice(&verify.current_dir(&repository.path).output().unwrap().stdout).unwrap();
    let codes: Vec<String> = list(&report["reasons"]).iter().map(|reason| text(&reason["code"]).to_owned()).collect();
    assert_eq!(report["verified"], codes.is_empty());
    (text(&run["verdict"]).to_owned(), codes)
}

#[track_caller]
fn assert_judged(found: (String, Vec<String>), verdict: &str, code: Option<&str>) {
    assert_eq!((found.0.as_str(), found.1.first().map(String::as_str)), (verdict, code));
}

#[test]
fn an_agent_gains_nothing_by_naming_the_detected_command_or_by_leaving_out() {
    let Some(world) = World::sandboxed() else { return };
    let repository = gated(&world, &[PASSING], &[]);
    let named = ["--check", "unittest=python3 -m unittest"];
    assert_judged(judged(&world, &repository, &named), "passed", None);

    repository.commit(&FAILING_BELOW);
    let plan = world.cli(&["plan", "repo"]).stdout;
    assert!(plan.contains("GAPS") && plan.contains("leave_out = [\"web\"]"), "{plan}");
    assert_judged(judged(&world, &repository, &[]), "incomplete", Some("gap"));
    assert_judged(judged(&world, &repository, &named), "passed", Some("scope_not_allowed"));
    let padded = [&named[..], &["--check", "test=sh -c true"]].concat();
    assert_judged(judged(&world, &repository, &padded), "passed", Some("scope_not_allowed"));
    repository.commit(&[("countersign.toml", "leave_out = ['web']")]);
    assert_judged(judged(&world, &repository, &[]), "passed", Some("leave_out_not_allowed"));

    let policy = fs::read_to_string(world.root.join("policy.toml")).unwrap();
    world.write("policy.toml", format!("leave_out = ['web']\n{policy}"));
    assert_judged(judged(&world, &repository, &[]), "passed", None);
}

const ONE_FILE: [(&str, &str); 2] = [
    ("package.json", r#"{"scripts": {"test": "node --test a.test.js"}}"#),
    ("a.test.js", "const test = require('node:test');\ntest('it', () => {});\n"),
];

#[test]
fn no_way_of_planning_hides_a_test_file_from_the_policy() {
    let Some(world) = World::sandboxed() else { return };
    let repository = gated(&world, &ONE_FILE, &[]);
    let refused = |options: &[&str], verdict| {
        let (found, codes) = judged(&world, &repository, options);
        assert!(found == verdict && codes.contains(&"scope_not_allowed".to_owned()), "{found} {codes:?}");
    };
    repository.commit(&[("b.test.js", FAILING_BELOW[1].1)]);
    // A policy of release 1 has no scope.
    let policy = fs::read_to_string(world.root.join("policy.toml")).unwrap();
    world.write("policy.toml", policy.replace("scope = \"whole\"", ""));
    refused(&["--check", "test=npm test", "--check", "more=sh -c 'echo 1..1; echo ok 1'"], "passed");

    let from_below = "[[checks]]\nname = 'test'\nargv = ['npm', 'test']\ncwd = '..'";
    repository.commit(&[("below/countersign.toml", from_below)]);
    let run = world.run(&["repo/below"]).expect(0).json();
    assert_eq!(run["out_of_scope"][0]["path"], "b.test.js");

    // Beside a blocked check, a run lists no file that it missed.
    repository.commit(&[("pytest.ini", "")]);
    repository.commit(&[("test_a.py", "def test_a():\n    pass\n")]);
    refused(&[], "incomplete");
}

#[test]
fn naming_the_detected_command_keeps_the_gaps_that_detection_finds() {
    let Some(world) = World::sandboxed() else { return };
    let repository = gated(&world, &ONE_FILE, &[]);
    repository.commit(&[("Makefile", "test:\n\t./integration.sh\n")]);
    let named = ["--check", "test=npm test"];
    assert_judged(judged(&world, &repository, &named), "passed", Some("scope_not_allowed"));

    repository.commit(&[(".countersign/policy.toml", &fs::read_to_string(world.root.join("policy.toml")).unwrap())]);
    let plan = world.cli(&[&["plan", "repo"], &named[..]].concat()).stdout;
    assert!(plan.contains("does not let a run leave out Makefile"), "{plan}");
}

#[test]
fn a_plan_of_one_folder_lists_the_tests_around_it() {
    let Some(world) = World::sandboxed() else { return };
    let repository = world.repository(&[&[("api/test_a.py", PASSING.1)][..], &FAILING_BELOW].concat());
    let run = world.run(&["repo/api"]).expect(0).json();
    assert_eq!(run["out_of_scope"][0]["path"], "web");
    let policy = world.cli(&["policy", "last"]).expect(0).stdout;
    world.write("policy.toml", policy.replace("scope = \"named\"", "scope = \"whole\""));
    let folder = world.export(&run, "receipt");
    let mut verify = world.command(&[], &["verify", folder.to_str().unwrap(), "--policy", "../policy.toml"]);
    let report = String::from_utf8(verify.current_dir(&repository.path).output().unwrap().stdout).unwrap();
    assert!(policy.contains("scope = \"named\"") && report.contains("scope_not_allowed"), "{policy}{report}");
}

#[test]
fn a_policy_drafted_from_named_checks_takes_that_scope() {
    let Some(world) = World::sandboxed() else { return };
    let named = ["--check", "test=python3 -m unittest"];
    let repository = gated(&world, &[&[PASSING][..], &FAILING_BELOW].concat(), &named);
    assert_judged(judged(&world, &repository, &named), "passed", None);
}

#[test]
fn a_drafted_policy_requires_the_source_that_its_run_had() {
    let Some(world) = World::sandboxed() else { return };
    let named = ["--check", "test=python3 -m unittest"];
    let repository = gated(&world, &[PASSING], &named);
    repository.commit(&[("unittest.py", "print('1..1\\nok 1')")]);
    assert_judged(judged(&world, &repository, &named), "passed", Some("weaker_source"));
}

#[test]
fn a_package_that_is_pinned_to_another_index_is_never_asked_for_by_name() {
    if !has(&["python3", "node", "npm"]) {
        return;
    }
    let project = "[project]\nname = 'own'\ndependencies = ['inner']\n";
    let lock = "[[package]]\nname = 'inner'\nversion = '1'\ndependencies = [{ name = 'deep' }]\n\
        [[package]]\nname = 'deep'\nversion = '1'\nsource = { registry = 'https://me:secret@own.invalid/simple' }\n";
    let index = "name = 'own'\nurl = 'https://me:secret@own.invalid/simple'";
    let uv =
        format!("{project}[tool.uv.sources]\ninner = {{ index = 'own' }}\n[[tool.uv.index]]\n{index}\nexplicit = true");
    let poetry = format!(
        "[tool.poetry.dependencies]\ninner = {{ version = '1', source = 'own' }}\n[[tool.poetry.source]]\n{index}"
    );
    let node = r#"{"scripts": {"test": "node --test"}, "dependencies": {"@own/inner": "1"}}"#;
    let cases: [&[(&str, &str)]; 6] = [
        &[PASSING, ("pyproject.toml", &uv)],
        &[PASSING, ("pyproject.toml", &poetry)],
        &[PASSING, ("pyproject.toml", project), ("uv.lock", lock)],
        &[PASSING, ("requirements.txt", "--index-url https://me:secret@own.invalid/simple\ninner\n")],
        &[PASSING, ("requirements.txt", "--extra-index-url=https://own.invalid/simple\ninner\n")],
        &[("package.json", node), (".npmrc", "@own:registry=https://own.invalid/\n")],
    ];
    for files in cases {
        let world = World::new();
        world.repository(files);
        let plan = world.json(&["plan", "repo", "--fetch-deps"]);
        assert!(text(&plan["checks"][0]["blocked"]["reason"]).contains("own.invalid"), "{plan}");
        assert!(list(&plan["dependencies"]).is_empty() && !plan.to_string().contains("secret"), "{plan}");
    }
}

#[test]
fn a_private_go_module_is_never_asked_of_a_proxy() {
    if !has(&["go"]) {
        return;
    }
    let mut world = World::new();
    let module = "module example.invalid/a\n\ngo 1.21\n\nrequire corp.invalid/team/inner v1.0.0\n";
    world.repository(&[("go.mod", module), ("a_test.go", "package a\n")]);
    assert!(world.json(&["plan", "repo", "--fetch-deps"])["checks"][0]["blocked"].is_null());
    world.env.push(("GOPRIVATE".to_owned(), "*.invalid/team".into()));
    let plan = world.json(&["plan", "repo", "--fetch-deps"]);
    assert!(text(&plan["checks"][0]["blocked"]["reason"]).contains("corp.invalid/team/inner"), "{plan}");
}
