//! Each runner's narrower command.

use serde_json::json;

use super::{NEW_PRICES, shop};
use crate::rig::{World, has, list, text};

fn command(world: &World, check: &str) -> String {
    let plan = world.json(&["plan", "repo", "--affected", "--check", &format!("test={check}")]);
    list(&plan["checks"][0]["argv"]).iter().map(text).collect::<Vec<_>>().join(" ")
}

#[test]
fn pytest_is_given_the_files_that_it_would_have_collected() {
    let (world, repository) = shop();
    let settings = |text: &str| {
        repository.commit(&[("pytest.ini", text), ("extra/test_extra.py", "import shop.prices\n"), super::SHOP[1]]);
        repository.write("shop/prices.py", NEW_PRICES);
    };
    settings("[pytest]\n");
    assert_eq!(command(&world, "pytest -q"), "pytest -q extra/test_extra.py tests/test_prices.py");
    assert_eq!(command(&world, "pytest tests/"), "pytest tests/test_prices.py");
    settings("[pytest]\ntestpaths =\n    tests\nxfail_strict = true\n");
    assert_eq!(command(&world, "pytest"), "pytest tests/test_prices.py");
    settings("[pytest]\naddopts = --doctest-modules\n");
    assert_eq!(command(&world, "pytest"), "pytest");
}

#[test]
fn node_runs_the_files_that_are_reached() {
    let Some(world) = World::sandboxed().filter(|_| has(&["node"])) else { return };
    let test = |name: &str| {
        format!("require('node:test')('{name}', () => require('node:assert').ok(require('../{name}.js')));\n")
    };
    let repository = world.repository(&[
        ("package.json", &json!({"scripts": {"test": "node --test"}}).to_string()),
        ("a.js", "module.exports = 1;\n"),
        ("b.js", "module.exports = 1;\n"),
        ("test/a.js", &test("a")),
        ("test/b.js", &test("b")),
    ]);
    repository.write("a.js", "module.exports = 0;\n");
    let check = world.run(&["repo", "--affected", "--profile", "large"]).expect(1).json()["checks"][0].clone();
    assert_eq!(check["argv"], json!(["node", "--test", "test/a.js"]));
    assert!(check["tests"]["failed"] == 1 && check["tests"]["passed"] == 0, "{check}");
    for runner in ["mocha", "jest", "vitest run"] {
        assert_eq!(command(&world, runner), format!("{runner} test/a.js"));
    }
}

#[test]
fn go_tests_the_packages_that_are_reached() {
    let world = World::new();
    let repository = world.repository(&[
        ("go.mod", "module m\n"),
        ("a/a.go", "package a\nfunc A() {}\n"),
        ("b/b_test.go", "package b\nimport \"m/a\"\nfunc TestB() { a.A() }\n"),
        ("c/c_test.go", "package c\nfunc TestC() {}\n"),
    ]);
    repository.write("a/a.go", "package a\nfunc A() { panic(1) }\n");
    assert_eq!(command(&world, "go test -v ./..."), "go test -v ./b");
}
