//! Node packages and workspaces.

use serde_json::{Value, json};

use super::*;

fn package(scripts: Value) -> String {
    json!({"scripts": scripts, "devDependencies": {"tool": "1"}}).to_string()
}

#[test]
fn chained_scripts_are_split_only_where_that_is_safe() {
    let cases: [(Value, &[&str]); 10] = [
        (json!({"test": "A=1 node --test"}), &["node-test: A=1 node --test"]),
        (json!({"test": "echo no tests"}), &[]),
        (
            json!({"test": "npm run lint && tsc --noEmit && npm run build && mocha", "lint": "eslint .", "build": "tsc"}),
            &["node-lint: eslint . +node", "node-types: tsc --noEmit +node", "node-test: tsc; mocha +node"],
        ),
        (
            json!({"pretest": "node gen.js", "test": "ava", "posttest": "xo"}),
            &["node-test: node gen.js; ava +node", "node-lint: node gen.js; xo +node"],
        ),
        (
            json!({"test": "run-s test:*", "test:a": "jest", "test:b": "tsd"}),
            &["node-test: jest +node", "node-types: tsd +node"],
        ),
        (
            json!({"test": "nyc mocha && nyc check-coverage"}),
            &["node-test: sh -c nyc mocha && nyc check-coverage +node"],
        ),
        (json!({"test": "cd a && xo && ava"}), &["node-test: sh -c cd a && xo && ava +node"]),
        (json!({"test": "xo || true && ava"}), &["node-test: sh -c xo || true && ava +node"]),
        (json!({"test": "mocha -g 'a && b'"}), &["node-test: sh -c mocha -g 'a && b' +node"]),
        (json!({"test": "npm test"}), &["node-test: npm test +node"]),
    ];
    for (scripts, expected) in cases {
        assert_eq!(checks(&[("package.json", &package(scripts))]), expected);
    }
}

#[test]
fn no_part_of_what_the_manager_would_run_is_lost() {
    let unit = package(json!({"pretest": "node no.js", "pretest:unit": "node gen.js", "test:unit": "ava"}));
    assert_eq!(checks(&[("package.json", &unit)]), ["node-test: node gen.js; ava +node"]);
    let offline = package(json!({"test": "ava && node check.js fraud rules"}));
    assert_eq!(checks(&[("package.json", &offline)]), ["node-test: sh -c ava && node check.js fraud rules +node"]);
    for (pretest, expected) in [
        ("node gen.js", &["node-test: node gen.js; npm test -ws +node"][..]),
        ("xo", &["node-lint: xo +node", "node-test:a: ava +node"]),
    ] {
        let root = json!({"workspaces": ["a"], "scripts": {"pretest": pretest, "test": "npm test -ws"}}).to_string();
        assert_eq!(checks(&[("package.json", &root), ("a/package.json", &package(json!({"test": "ava"})))]), expected);
    }
}

#[test]
fn scripts_that_call_each_other_give_a_bounded_number_of_checks() {
    let scripts = package(json!({"test": format!("run-s{}", " unit".repeat(9)), "unit": (["ava"; 64].join(" && "))}));
    assert_eq!(checks(&[("package.json", &scripts)]).len(), 64 + 8);
}

#[test]
fn what_is_left_out_is_listed() {
    let scripts = package(json!({"test": "tape a.js && codecov", "posttest": "node notify.js"}));
    assert_listed(&[("package.json", &scripts)], &["codecov", "node notify.js"]);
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
    assert_eq!(
        checks(&[("package.json", &bare), ("test/a.js", "require('tool/x')")]),
        ["node-test: node --test +node"]
    );
    let built = r#"{"main": "dist/a.js", "scripts": {"build": "tsc", "test": "ava"}, "devDependencies": {"ava": "1"}}"#;
    assert_eq!(
        checks(&[("package.json", built), ("test.js", "import '../dist/a.js'")]),
        ["node-test: npm --prefix . run build; ava +node"]
    );
    assert_eq!(checks(&[("package.json", built), ("test.js", "import './src/a.js'")]), ["node-test: ava +node"]);
}

#[test]
fn a_member_is_tested_after_its_siblings_are_built() {
    let files = [
        ("package.json", r#"{"packageManager": "pnpm@9.1.0+sha512.ab", "scripts": {"test": "pnpm -r test"}}"#),
        ("pnpm-workspace.yaml", "packages:\n  - 'p/*'\n  - '!p/old'\n"),
        ("p/app/package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"lib": "workspace:*"}}"#),
        ("p/lib/package.json", r#"{"name": "lib", "scripts": {"build": "tsc"}, "dependencies": {"base": "*"}}"#),
        ("p/base/package.json", r#"{"name": "base", "scripts": {"build": "tsc"}}"#),
        ("p/old/package.json", r#"{"scripts": {"test": "ava"}}"#),
    ];
    assert_eq!(
        checks(&files),
        ["node-test:p/app: pnpm --dir ../base run build; pnpm --dir ../lib run build; node --test +node"]
    );
    let need = Need::Node(NodeNeed {
        folder: ".".to_owned(),
        members: shell::words(&["p/app", "p/base", "p/lib"]),
        manager: NodeManager::Pnpm,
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
        let findings = found(&[("package.json", &package(json!({"test": "ava"}))), (file, text)]);
        let [Need::Node(need)] = &findings.proposals[0].needs[..] else { panic!("{findings:?}") };
        assert_eq!((need.manager, need.manager_version.as_deref()), (manager, version));
    }
}
