//! Small projects, and what is found in them.

mod further;
mod node;
mod others;
mod python;

use std::fs;

use countersign_format::plan::{CheckKind, CheckOrigin};

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

fn within<T>(files: Files<'_>, look: impl FnOnce(&Project) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    look(&Project::at_root(folder.path().canonicalize().unwrap()))
}

/// Also holds that the files read the same as Windows saves them.
#[track_caller]
fn found(files: Files<'_>) -> Detected {
    let detected = within(files, detect).unwrap();
    validate(&detected.proposals).unwrap();
    let saved: Vec<String> = files.iter().map(|(_, text)| format!("\u{feff}{}", text.replace('\n', "\r\n"))).collect();
    let saved: Vec<(&str, &str)> = files.iter().zip(&saved).map(|((path, _), text)| (*path, text.as_str())).collect();
    assert_eq!(format!("{:?}", within(&saved, detect).unwrap()), format!("{detected:?}"));
    detected
}

/// Each check as `name: setup; command +need`.
#[track_caller]
fn checks(files: Files<'_>) -> Vec<String> {
    let line = |check: &Proposal| {
        let env: String = check.env.iter().map(|(name, value)| format!("{name}={value} ")).collect();
        let commands: Vec<String> = check.commands().map(|argv| argv.join(" ")).collect();
        let needs: String =
            check.needs.iter().map(|need| format!(" +{}", need.ecosystem().name().to_owned())).collect();
        format!("{}: {env}{}{needs}", check.name, commands.join("; "))
    };
    found(files).proposals.iter().map(line).collect()
}

#[track_caller]
fn assert_listed(files: Files<'_>, words: &[&str]) -> String {
    let gaps: Vec<String> = found(files).unsupported.into_iter().map(|gap| gap.reason).collect();
    let gaps = gaps.join("\n");
    assert!(words.iter().all(|word| gaps.contains(word)), "{gaps}");
    gaps
}

fn needs_of(files: Files<'_>, command: &str) -> Result<Vec<Need>> {
    let (env, argv) = shell::split(command).unwrap();
    let check = Proposal { env, ..Proposal::new("it", CheckKind::Test, argv, CheckOrigin::Caller) };
    within(files, |project| needs(project, &check, &mut Detected::default()))
}

#[test]
fn a_named_command_gets_only_the_needs_that_it_has() {
    let files = [
        ("pyproject.toml", "[project]\nname = 'own'\n[dependency-groups]\ntest = ['pytest']"),
        ("package.json", r#"{"scripts": {"test": "mocha", "bare": "node --test"}, "devDependencies": {"mocha": "1"}}"#),
        ("Cargo.toml", "[dependencies]\nitoa = '1'"),
        ("go.mod", "module a"),
        ("Makefile", "test:\n\t@cargo test\n"),
    ];
    for (command, expected) in [
        ("python -m pytest", "python"),
        ("mypy .", "python"),
        ("npm test", "node"),
        ("mocha", "node"),
        ("./node_modules/.bin/mocha", "node"),
        ("cargo test", "cargo"),
        ("make test", "cargo"),
        ("go vet ./...", "go"),
        ("sh -c 'pytest && npx mocha'", "python node"),
        ("node --test", ""),
        ("npm run bare", ""),
        ("python3 -m unittest", ""),
        ("cargo fmt --check", ""),
        ("true", ""),
        ("sh x.sh", ""),
    ] {
        let names: Vec<_> =
            needs_of(&files, command).unwrap().iter().map(|need| need.ecosystem().name().to_owned()).collect();
        assert_eq!(names.join(" "), expected, "{command}");
    }
}

#[test]
fn a_broken_manifest_stops_only_a_command_that_needs_it() {
    let files = [("pyproject.toml", "\n[project"), ("package.json", "{\n,"), ("Cargo.toml", "\n=")];
    for command in ["true", "sh x.sh", "node --test", "python3 -m unittest"] {
        assert_eq!(needs_of(&files, command).unwrap(), [], "{command}");
    }
    for (command, file) in [("pytest", "pyproject.toml"), ("npm test", "package.json"), ("cargo test", "Cargo.toml")] {
        let message = needs_of(&files, command).unwrap_err().message;
        assert!(message.starts_with(file) && message.contains("line 2"), "{message}");
    }
}

#[test]
fn links_to_one_large_file_are_not_listed_without_end() {
    within(&[("large", &"#".repeat(6 << 20)), ("small", "")], |project| {
        let root = project.real_path(".").unwrap();
        for (number, target) in ["large"; 9].into_iter().chain(["small"]).enumerate() {
            std::os::unix::fs::symlink(target, root.join(format!("{number}.py"))).unwrap();
        }
        assert_eq!(project.files(|name| name.ends_with(".py")), ["0.py", "1.py", "2.py", "9.py"]);
    });
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(128))]

    #[test]
    fn no_text_makes_detection_panic(words in proptest::collection::vec(
        "install_requires ?=|setup\\(name=|extras_require=|-r |-e |&&|\\[testenv\\]\ndeps=|test:|npm run |\\{posargs|[\\[\\]{}()\"'#\\\\;@:=^~.,é\n\t a1-]", 0..40,
    )) {
        let text = words.concat();
        let package = serde_json::json!({"scripts": {"test": text, "a": "npm run a && npm test"}}).to_string();
        let poetry = format!("[tool.poetry.dependencies]\na = {}", serde_json::json!(text));
        let mut files = vec![("package.json", &*package), ("pyproject.toml", &*poetry), ("test_a.py", "def test_a(): 1")];
        files.extend(["setup.py", "setup.cfg", "tox.ini", "requirements-test.txt", "Makefile", "go.mod", "CMakeLists.txt", ".travis.yml"].map(|file| (file, &*text)));
        proptest::prop_assert!(within(&files, detect).is_ok_and(|detected| detected.proposals[0].name == "pytest"));
    }
}
