//! Node packages and workspaces.

use serde_json::{Value, json};

use super::*;

fn package(scripts: Value) -> String {
    json!({"scripts": scripts, "devDependencies": {"tool": "1"}}).to_string()
}

#[test]
fn a_test_script_is_one_check_under_its_manager() {
    let cases: [(Value, &[&str]); 8] = [
        (json!({"test": "A=1 node --test 2>&1"}), &["node-test: npm test"]),
        (json!({"test": "echo no tests"}), &[]),
        (json!({"test": "npm run lint && mocha", "lint": "eslint ."}), &["node-test: npm test +node"]),
        (json!({"pretest": "xo", "test": "node --test"}), &["node-test: npm test +node"]),
        (json!({"test": "xo && tsd"}), &["node-lint: npm test +node"]),
        (json!({"test:unit": "ava"}), &["node-test: npm run test:unit +node"]),
        (json!({"test": "npm test"}), &["node-test: npm test"]),
        (json!({"test": "ava", "posttest": "xo && aud"}), &["node-test: npm test +node"]),
    ];
    for (scripts, expected) in cases {
        assert_eq!(checks(&[("package.json", &package(scripts))]), expected);
    }
}

#[test]
fn only_a_posttest_that_audits_or_uploads_is_left_out() {
    for (posttest, is_left_out) in [
        ("aud --production", true),
        ("npx npm@'>=10.2' audit", true),
        ("npm run upload && codecov", true),
        ("node check.js fixtures/aud.json", false),
        ("codecov; node check.js", false),
        ("npm run lint", false),
    ] {
        let scripts = json!({"test": "ava", "posttest": posttest, "upload": "nyc report | coveralls", "lint": "xo"});
        let detected = found(&[("package.json", &package(scripts))]);
        let listed = detected.unsupported.iter().any(|it| it.reason.contains(posttest));
        assert_eq!((listed, !detected.proposals[0].setup.is_empty()), (is_left_out, is_left_out), "{posttest}");
    }
}

#[test]
fn dependencies_from_elsewhere_are_listed() {
    let foreign = r#"{"scripts": {"test": "ava"}, "dependencies": {"a": "me/a", "b": "file:../b", "c": "npm:@d/e@1"}}"#;
    assert!(!assert_listed(&[("package.json", foreign)], &["a @ me/a", "b @ file:../b"]).contains("c @"));
}

#[test]
fn hooks_and_called_scripts_are_shown() {
    let scripts =
        package(json!({"pretest": "a", "test": "nyc npm run spec", "posttest": "b", "spec": "c", "other": "d"}));
    let shown = within(&[("package.json", &scripts)], |project| explain(project, &shell::words(&["pnpm", "test"])));
    assert_eq!(
        shown.into_iter().filter_map(|script| script.text).collect::<Vec<_>>(),
        ["a", "nyc npm run spec", "b", "c"]
    );
}

#[test]
fn tests_that_import_a_package_or_the_build_get_it() {
    let bare = package(json!({"test": "node --test"}));
    assert_eq!(checks(&[("package.json", &bare), ("test/a.js", "require('tool/x')")]), ["node-test: npm test +node"]);
    let built = r#"{"main": "dist/a.js", "scripts": {"build": "tsc", "test": "ava"}, "devDependencies": {"ava": "1"}}"#;
    assert_eq!(
        checks(&[("package.json", built), ("test.js", "import '../dist/a.js'")]),
        ["node-test: npm --prefix . run build; npm test +node"]
    );
    assert_eq!(checks(&[("package.json", built), ("test.js", "import './src/a.js'")]), ["node-test: npm test +node"]);
}

#[test]
fn a_member_is_tested_after_its_siblings_are_built() {
    let files = [
        ("package.json", r#"{"packageManager": "pnpm@9.1.0+sha512.ab"}"#),
        ("pnpm-workspace.yaml", "packages:\n  - 'p/*'\n  - '!p/old'\n"),
        ("p/app/package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"lib": "workspace:*"}}"#),
        ("p/lib/package.json", r#"{"name": "lib", "scripts": {"build": "tsc"}, "dependencies": {"base": "*"}}"#),
        ("p/base/package.json", r#"{"name": "base", "scripts": {"build": "tsc"}}"#),
        ("p/old/package.json", r#"{"scripts": {"test": "ava"}}"#),
    ];
    assert_eq!(
        checks(&files),
        ["node-test:p/app: pnpm --dir ../base run build; pnpm --dir ../lib run build; pnpm test +node"]
    );
    let need = Need::Node(NodeNeed {
        folder: ".".to_owned(),
        members: shell::words(&["p/app", "p/base", "p/lib"]),
        manager: NodeManager::Pnpm,
        is_locked: false,
        options: Vec::new(),
        other_indexes: Vec::new(),
        manager_version: Some("9.1.0".to_owned()),
    });
    let from_the_member = within(&files, |project| detect(&project.enter("p/app").unwrap())).unwrap();
    assert_eq!(from_the_member.proposals[0].needs, [need]);
}

#[test]
fn the_lockfile_names_the_manager() {
    for (file, text, manager, version) in [
        ("package-lock.json", "{}", NodeManager::Npm, None),
        ("pnpm-lock.yaml", "lockfileVersion: '6.0'", NodeManager::Pnpm, Some("8")),
        ("yarn.lock", "# yarn lockfile v1", NodeManager::Yarn, Some("1")),
        ("yarn.lock", "#\n__metadata:", NodeManager::Yarn, Some("4")),
    ] {
        let detected = found(&[("package.json", &package(json!({"test": "ava"}))), (file, text)]);
        let [Need::Node(need)] = &detected.proposals[0].needs[..] else { panic!("{detected:?}") };
        assert_eq!((need.manager, need.manager_version.as_deref()), (manager, version));
    }
}

#[test]
fn a_lockfile_that_npm_mends_vouches_for_no_package_of_a_private_registry() {
    let locked = json!({"resolved": "https://npm.corp.example/a/-/a-1.0.0.tgz", "integrity": "sha512-AA=="});
    let lock = json!({"packages": {"": {"dependencies": {"a": "1"}}, "node_modules/a": locked}}).to_string();
    let ci = (".github/workflows/ci.yml", "jobs:\n  a:\n    steps: [{run: npm install}, {run: npm test}]");
    let indexes = |version: &str| {
        let package = json!({"scripts": {"test": "ava"}, "dependencies": {"a": version}}).to_string();
        let detected = found(&[("package.json", &package), ("package-lock.json", &lock), ci]);
        detected.proposals[0].needs[0].other_indexes().len()
    };
    assert_eq!(["1", "2"].map(indexes), [0, 1]);
}

#[test]
fn a_lockfile_is_stale_if_a_package_in_it_lacks_a_dependency() {
    let package = json!({"scripts": {"test": "ava"}, "dependencies": {"a": "1"}}).to_string();
    let ci = (".github/workflows/ci.yml", "jobs:\n  a:\n    steps: [{run: npm install}, {run: npm test}]");
    let is_locked = |place: &str| {
        let (root, a) = (json!({"dependencies": {"a": "1"}}), json!({"optionalDependencies": {"b": "1"}}));
        let lock = json!({"packages": {"": root, "node_modules/a": a, place: {}}}).to_string();
        let detected = found(&[("package.json", &package), ("package-lock.json", &lock), ci]);
        matches!(&detected.proposals[0].needs[0], Need::Node(need) if need.is_locked)
    };
    assert_eq!(
        ["node_modules/b", "node_modules/a/node_modules/b", "node_modules/c"].map(is_locked),
        [true, true, false]
    );
}

#[test]
fn the_part_of_a_script_that_ci_calls_stands_for_it_if_the_rest_only_lints() {
    for (rest, steps, expected) in [
        ("eslint .", "{run: npm run unit}", "npm run unit"),
        ("eslint .", "{run: npm run unit}, {run: npm test}", "npm test"),
        ("node more.js", "{run: npm run unit}", "npm test"),
    ] {
        let package = package(json!({"test": format!("npm run unit && {rest}"), "unit": "vitest run"}));
        let ci = format!("jobs:\n  a:\n    steps: [{steps}]");
        let files = [("package.json", package.as_str()), (".github/workflows/ci.yml", &ci)];
        assert_eq!(checks(&files), [format!("node-test: {expected} +node")], "{rest} {steps}");
    }
}

#[test]
fn a_job_that_only_measures_coverage_still_says_what_to_build() {
    let package = package(json!({"test": "jest", "coverage": "jest --coverage", "build": "tsc"}));
    let ci = (".github/workflows/ci.yml", "jobs:\n  a:\n    steps: [{run: npm run build}, {run: npm run coverage}]");
    let files = [("package.json", package.as_str()), ("test/a.js", "require('child_process')"), ci];
    let mut detected = found(&files);
    within(&files, |project| complete(project, &mut detected));
    assert_eq!(detected.proposals[0].setup, [["npm", "run", "build"]]);
}
