//! Cargo, Go, CMake, bats, make and CI workflows.

use super::*;

const WORKFLOW: &str = ".github/workflows/ci.yml";

#[test]
fn each_build_system_gives_its_check() {
    let workspace = ("Cargo.toml", "[workspace]\nmembers = ['crates/*']");
    let vendored = (".cargo/config.toml", "[source.crates-io]\nreplace-with = 'v'\n[source.v]\ndirectory = 'vendor'");
    let cmake = "option(A_BUILD_TESTS \"\" OFF)\noption(A_BUILD_SLOW_TESTS \"\" OFF)\nenable_testing()";
    let cases: [(Files<'_>, &str); 12] = [
        (&[("Cargo.toml", "[package]")], "cargo-test: cargo test --offline"),
        (
            &[workspace, ("crates/a/Cargo.toml", "[dependencies]\nb.path = '../b'"), ("crates/b/Cargo.toml", "")],
            "cargo-test: cargo test --offline --workspace",
        ),
        (
            &[workspace, ("crates/a/Cargo.toml", "[target.x.dev-dependencies]\nb = '1'")],
            "cargo-test: cargo test --offline --workspace +cargo",
        ),
        (&[("Cargo.toml", "[dependencies]\nb = '1'"), vendored], "cargo-test: cargo test --offline"),
        (&[("go.mod", "module a"), ("vendor/modules.txt", ""), ("a_test.go", "")], "go-test: go test -v ./... +go"),
        (
            &[("go.work", "use (\n\t./a // one\n)"), ("a/go.mod", ""), ("a/a_test.go", "")],
            "go-test:a: go test -v ./... +go",
        ),
        (
            &[("CMakeLists.txt", cmake), ("Makefile", "test:\n\t./demo")],
            "ctest: cmake -S . -B countersign-build -DA_BUILD_TESTS=ON; cmake --build countersign-build; \
             ctest --test-dir countersign-build --output-on-failure",
        ),
        (&[("test/a.bats", ""), ("test/fixtures/fails.bats", "")], "bats: bats --tap test"),
        (&[("Makefile", ".PHONY: all \\\n test\ntest:\n\t./t")], "make-test: make test"),
        (&[("Makefile", "test:\n\t./t"), ("test/a", "")], "make-test: make --eval=.PHONY:test test"),
        (&[("Makefile", ".PHONY: check\ncheck: t\n\t./t")], "make-check: make check"),
        (
            &[(
                WORKFLOW,
                "env: {A: 1, B: '${{ secrets.B }}'}\njobs:\n  a:\n    steps:\n    - run: sudo apt install x\n    - run: |\n        make\n        sh run-tests.sh",
            )],
            "ci-test: A=1 make; sh run-tests.sh",
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(checks(files), [expected], "{files:?}");
    }
}

#[test]
fn what_cannot_be_planned_is_listed() {
    let ci = "jobs:\n  a:\n    steps:\n    - run: cargo test --all\n    - run: cargo clippy";
    let cases: [(Files<'_>, &[&str]); 6] = [
        (&[("build.gradle", "")], &["Gradle"]),
        (
            &[("Cargo.toml", "[dependencies]\na.git = 'https://example.invalid/a'\nb.path = '../b'")],
            &["a @ https", "b @ ../b"],
        ),
        (&[("go.mod", "replace a => ../a"), ("a_test.go", "")], &["a => ../a"]),
        (&[("Cargo.toml", ""), (WORKFLOW, ci)], &["not planned: `cargo clippy`"]),
        (&[(WORKFLOW, "jobs:\n  a:\n    steps:\n    - run: ./test ${{ matrix.a }}")], &["./test ${{"]),
        (&[("server/go.mod", "")], &["server/go.mod"]),
    ];
    for (files, words) in cases {
        assert_listed(files, words);
    }
}

#[test]
fn a_workflow_that_is_broken_or_expands_without_end_is_listed_and_not_read() {
    let laughs: String = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for (text, cause) in
        [(format!("a0: &a0 x\n{laughs}"), "8 MiB"), ("- ".repeat(5000), "deeper"), ("a:\n b: 'c".to_owned(), "line 2")]
    {
        assert_listed(&[(WORKFLOW, &text)], &[WORKFLOW, cause]);
    }
}

#[test]
fn the_makefile_that_is_shown_is_the_one_that_make_would_read() {
    let files = [
        ("Makefile", "test:\n\ttop"),
        ("other.mk", "test:\n\tother"),
        ("sub/Makefile", "test:\n\tsub"),
        ("sub/b.mk", "test:\n\tb"),
    ];
    for (command, source, recipe) in [
        ("make -B test", "Makefile", "top"),
        ("make -f other.mk test", "other.mk", "other"),
        ("make --file=other.mk", "other.mk", "other"),
        ("make -sC sub test", "sub/Makefile", "sub"),
        ("make -fb.mk --directory sub test", "sub/b.mk", "b"),
    ] {
        let shown = within(&files, |project| explain(project, &shlex::split(command).unwrap()));
        assert!(shown.len() == 1 && shown[0].source.starts_with(source), "{command}: {shown:?}");
        assert_eq!(shown[0].text, Some(format!("test:\n\t{recipe}")));
    }
}

#[test]
fn cargo_gets_the_features_that_ci_tests_with_where_tests_need_them() {
    let manifest = ("Cargo.toml", "[package]\nname = 'a'\n[features]\nb = []\nc = []");
    let gated = "#![cfg(feature = \"b\")]\n#[test]\nfn it() {}";
    for (test, steps, options) in [
        (gated, "{run: cargo test}, {run: cargo test --all-features}", " --all-features"),
        (gated, "{run: cargo test -F c}, {run: cargo test --features b}", " --features=b"),
        (
            gated,
            "{uses: rust-toolchain@stable, with: {toolchain: nightly}}, {run: cargo test --all-features}",
            " --features=b",
        ),
        (gated, "{uses: actions-rs/cargo@v1, with: {command: test, args: --all-features}}", " --all-features"),
        (gated, "{run: cargo test -p other --all-features}", ""),
        (
            "#[cfg(not(feature = \"b\"))]\n#[test]\nfn it() {}",
            "{run: cargo test --all-features}, {run: cargo test}",
            "",
        ),
        (gated, "{run: cargo +stable test -F b}", " --features=b"),
        (gated, "{run: cargo hack test --feature-powerset}", " --features=b"),
        (gated, "{run: cargo test -F b, if: matrix.rust != '1.55' && matrix.rust != 'beta'}", " --features=b"),
        (gated, "{run: cargo test -F b, if: matrix.rust == 'nightly'}", ""),
        ("#[test]\nfn it() {}", "{run: cargo test}, {run: cargo test --all-features}", " --all-features"),
        ("#[test]\nfn it() {}", "{run: 'cargo +${{ matrix.rust }} test --all-features'}", " --all-features"),
    ] {
        let ci = format!("jobs:\n  a:\n    steps: [{steps}]");
        let files = [manifest, ("tests/a.rs", test), (WORKFLOW, &ci)];
        assert_eq!(checks(&files), [format!("cargo-test: cargo test --offline{options}")], "{steps}");
    }
}

#[test]
fn a_target_that_adds_only_test_scripts_to_the_checks_is_one_too() {
    for (recipe, settings, is_planned, gaps) in [
        ("cargo test\n\ttest/e2e_test.sh", "", true, 0),
        ("cargo test", "", false, 0),
        ("cargo test\n\ttest/e2e_test.sh $(SERVER)", "", false, 1),
        ("cargo test\n\tdocker compose up -d\n\ttest/e2e_test.sh", "", false, 1),
        ("cargo test\n\ttest/built_test", "", false, 1),
        ("cargo test\n\ttest/e2e_test.sh", "leave_out = ['Makefile']", false, 1),
    ] {
        let makefile = format!(".PHONY: test\ntest:\n\t{recipe}");
        let files =
            [("Cargo.toml", ""), ("Makefile", &makefile), ("test/e2e_test.sh", "true"), ("countersign.toml", settings)];
        let detected = found(&files);
        let has_it = detected.proposals.iter().any(|check| check.name == "make-test");
        assert_eq!((has_it, detected.gaps.len()), (is_planned, gaps), "{recipe} {settings}");
    }
}

#[test]
fn a_package_is_tested_with_its_members_only_if_one_may_hold_a_test() {
    for (member, code, options) in [("fuzz", "#[test]", ""), ("xtask", "", ""), ("a-helper", "#[test]", " --workspace")]
    {
        let root = format!("[package]\nname = 'a'\n[workspace]\nmembers = ['{member}']");
        let (manifest, source) = (format!("{member}/Cargo.toml"), format!("{member}/src/lib.rs"));
        let files = [("Cargo.toml", root.as_str()), (&manifest, "[package]\nname = 'b'"), (&source, code)];
        assert_eq!(checks(&files), [format!("cargo-test: cargo test --offline{options}")], "{member}");
    }
}

#[test]
fn a_check_asks_for_the_known_programs_that_its_job_installs() {
    let steps = "[{run: sudo apt-get install -y graphviz libfoo-dev}, {uses: a/setup-ffmpeg@v3}, {run: cargo test}]";
    let files = [("Cargo.toml", ""), (WORKFLOW, &format!("jobs:\n  a:\n    steps: {steps}"))];
    let mut detected = found(&files);
    within(&files, |project| complete(project, &mut detected));
    let programs: Vec<&str> = detected.proposals[0].system_packages.programs().map(|it| it.program).collect();
    assert_eq!(programs, ["dot", "ffmpeg"]);
}

#[test]
fn circleci_and_travis_say_what_to_install_as_others_do() {
    for (file, text) in [
        (".circleci/config.yml", "jobs:\n  a:\n    steps: [checkout, {run: {command: pip install a}}, {run: pytest}]"),
        (".travis.yml", "install: pip install a\nscript: pytest"),
    ] {
        let detected = found(&[("tests/test_a.py", "def test_a(): pass"), (file, text)]);
        let [Need::Python(need)] = &detected.proposals[0].needs[..] else { panic!("{detected:?}") };
        assert_eq!(need.requirements, ["a", "pytest"], "{file}");
    }
}

#[test]
fn a_step_of_cis_that_makes_a_missing_file_is_followed() {
    let makefile = "README:\n\tsed s/a/b/ README.md > README\nget:\n\tcurl -o get a\ndocs:\n\tsphinx-build docs";
    let ci = "jobs:\n  a:\n    steps: [{run: \"export PATH=$PATH:/opt\\nmake README\"}, {run: make get}, {run: make docs}, {run: cargo test}]";
    let files = [("Cargo.toml", ""), ("Makefile", makefile), (WORKFLOW, ci)];
    let mut detected = found(&files);
    within(&files, |project| complete(project, &mut detected));
    assert_eq!(detected.proposals[0].setup, [["make", "README"]]);
}

#[test]
fn of_a_job_for_each_database_the_check_follows_postgresqls() {
    let job = |name: &str, services: &str| {
        format!(
            "  {name}:\n    services: {{{services}}}\n    steps: [{{run: pip install for-{name}}}, {{run: pytest}}]\n"
        )
    };
    let ci =
        format!("jobs:\n{}{}{}", job("a", ""), job("b", "db: {image: mariadb}"), job("c", "db: {image: postgres}"));
    let files = [("tests/test_a.py", "def test_a(): pass"), (WORKFLOW, &ci)];
    let mut detected = found(&files);
    within(&files, |project| complete(project, &mut detected));
    let check = &detected.proposals[0];
    let [Need::Python(need)] = &check.needs[..] else { panic!("{check:?}") };
    assert_eq!((need.requirements.join(" "), check.servers.len()), ("for-c pytest".to_owned(), 1));
    // Tests that are only for the other database skip themselves.
    assert!(matches!(&detected.gaps[..], [gap] if gap.reason.contains("mariadb")), "{:?}", detected.gaps);
}

#[test]
fn a_program_that_tests_start_by_its_path_is_built_first() {
    for (file, text, setup) in [
        ("tests/a.rs", "run(\"./target/release/a\")", "cargo build --offline --release; "),
        ("src/tests.rs", "path.join(\"target\").join(\"debug\")", "cargo build --offline; "),
        ("tests/a.rs", "run(\"target/debug/a\")", ""),
        ("src/a.rs", "// See target/release/a.", ""),
    ] {
        let files = [("Cargo.toml", ""), ("src/main.rs", ""), (file, text)];
        assert_eq!(checks(&files), [format!("cargo-test: {setup}cargo test --offline")]);
    }
}

#[test]
fn a_command_that_an_action_runs_is_one_of_cis() {
    for step in [
        "{uses: a/pytest-action@v2, with: {custom-arguments: tests/unit}}",
        "{uses: a/setup-xvfb@v1, with: {run: pytest tests/unit}}",
    ] {
        let ci = format!("jobs:\n  a:\n    steps: [{step}]");
        let files = [("tests/unit/test_a.py", "def test_a(): pass"), (WORKFLOW, &ci)];
        assert_eq!(checks(&files), ["pytest: python3 -m pytest tests/unit +python"]);
    }
}

#[test]
fn a_linting_hook_is_off_where_cis_tests_turn_it_off() {
    for (lint, call, setup) in [
        ("true", "npm test --ignore-scripts", "npm pkg delete scripts.posttest; "),
        ("true", "npm test", ""),
        ("node --test style", "npm test --ignore-scripts", ""),
    ] {
        let scripts = serde_json::json!({"test": "node --test", "posttest": "npm run lint", "lint": lint});
        let package = serde_json::json!({"scripts": scripts}).to_string();
        let ci = format!("jobs:\n  a:\n    steps: [{{run: {call}}}]");
        assert_eq!(checks(&[("package.json", &package), (WORKFLOW, &ci)]), [format!("node-test: {setup}npm test")]);
    }
}

#[test]
fn bun_has_the_version_that_ci_sets_up() {
    let ci = "jobs:\n  a:\n    steps: [{uses: a/setup-bun@v2, with: {bun-version: 1.1.30}}, {run: bun run test}]";
    let package = r#"{"scripts": {"test": "uvu"}, "devDependencies": {"uvu": "1"}}"#;
    let detected = found(&[("package.json", package), ("bun.lockb", ""), (WORKFLOW, ci)]);
    assert!(format!("{:?}", detected.proposals[0].needs).contains("1.1.30"), "{detected:?}");
}

#[test]
fn a_recipe_of_just_is_read_with_those_that_it_needs() {
    let justfile = "tool := \"\"\nnow := `date`\n\n[private]\nsync:\n    @uv sync {{ now }}\n\n\
        test kind='unit' *rest: sync && test report\n    # All.\n    pytest {{tool}}\\\n      tests/{{ kind }} {{rest}}\n\n\
        report:\n    #!/usr/bin/env python\n    print()\ntests:\n    other\n";
    within(&[("justfile", justfile)], |project| {
        assert_eq!(just::commands(project, "just test"), ["uv sync $unknown", "pytest  tests/unit "]);
        assert_eq!(just::commands(project, "just test all -x -q")[1], "pytest  tests/all -x -q");
        assert_eq!(just::commands(project, "just absent"), [""; 0]);
    });
    let ci = "jobs:\n  a:\n    steps: [{run: just test}]";
    let justfile = "test:\n  cargo test --all-features";
    let gated = "#[cfg(feature = \"a\")]\n#[test]\nfn a() {}";
    let files = [("Cargo.toml", "[features]\na = []"), ("src/lib.rs", gated), ("justfile", justfile), (WORKFLOW, ci)];
    assert_eq!(checks(&files), ["cargo-test: cargo test --offline --all-features"]);
}

#[test]
fn each_forge_says_which_version_it_tests_with() {
    for (file, text) in [
        (".travis.yml", "node_js: [14]\nscript: npm test"),
        (".travis.yml", "language: node_js\nnode_js: 14"),
        (".travis.yml", "jobs: {include: [{node_js: 14}]}\nscript: npm test"),
        (".gitlab-ci.yml", "a:\n  image: node:14-alpine\n  script: npm test"),
        (".circleci/config.yml", "jobs:\n  a:\n    docker: [{image: 'cimg/node:14'}]\n    steps: [{run: npm test}]"),
    ] {
        within(&[(file, text)], |project| assert_eq!(test_jobs::of(project)[0].versions_of("node"), ["14"], "{text}"));
    }
}

#[test]
fn a_test_behind_a_feature_that_is_off_is_a_gap_however_it_is_gated() {
    let gaps = |gate: &str, default: &str| {
        let (root, facade) = ("[workspace]\nmembers = ['a', 'b']", "[package]\nname = 'b'\n[features]\nx = ['a/x']");
        let files = [
            ("Cargo.toml", root),
            ("a/Cargo.toml", "[package]\nname = 'a'\n[features]\nx = []\ny = []"),
            ("b/Cargo.toml", &format!("{facade}\ndefault = [{default}]")),
            ("a/src/lib.rs", &format!("#[cfg({gate})]\npub mod m;")),
            ("a/src/m.rs", "mod tests;"),
            ("a/src/m/tests.rs", "#[test]\nfn it() {}"),
        ];
        format!("{:?}", found(&files).gaps).contains("a/src/m/tests.rs need the feature")
    };
    for gate in ["feature = \"x\"", "any(feature = \"y\", feature = \"x\",)", "all(not(miri), feature = \"x\")"] {
        assert_eq!((gaps(gate, ""), gaps(gate, "'x'")), (true, false), "{gate}");
    }
    for gate in ["any(test, feature = \"x\")", "not(feature = \"x\")", "any()", "all(feature"] {
        assert!(!gaps(gate, ""), "{gate}");
    }
}
