//! Python projects.

use super::*;

const PYTEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass\n");
const UNITTEST: (&str, &str) =
    ("tests/test_a.py", "import unittest\nclass A(unittest.TestCase):\n  def test_a(s): 1\n");

#[track_caller]
fn need(files: Files<'_>) -> PythonNeed {
    match found(&[files, &[PYTEST]].concat()).proposals.remove(0).needs.pop() {
        Some(Need::Python(need)) => need,
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_runner_follows_the_tests_and_their_settings() {
    let tox = "[testenv]\ndeps = pytest\ncommands = pytest --cov src -m 'not slow' {posargs:tests}";
    let cases: [(Files<'_>, &str); 10] = [
        (
            &[
                UNITTEST,
                ("requirements.txt", "pytest"),
                ("tox.ini", "[testenv]\ncommands = python -m unittest tests.test_a"),
            ],
            "unittest: python3 -m unittest tests.test_a +python",
        ),
        (&[UNITTEST], "unittest: python3 -m unittest discover -s tests"),
        (&[UNITTEST, ("pytest.ini", "")], "pytest: python3 -m pytest +python"),
        (&[UNITTEST, (".pytest.toml", "[pytest]")], "pytest: python3 -m pytest +python"),
        (
            &[UNITTEST, ("tests/__init__.py", ""), ("src/a.py", ""), ("tox.ini", tox)],
            "unittest: PYTHONPATH=src python3 -m unittest",
        ),
        (
            &[UNITTEST, ("requirements.txt", "colorama; os_name == 'nt'\nsphinx")],
            "unittest: python3 -m unittest discover -s tests",
        ),
        (&[UNITTEST, ("requirements.txt", "idna")], "unittest: python3 -m unittest discover -s tests +python"),
        (&[UNITTEST, ("pytest.ini", "[pytest]")], "pytest: python3 -m pytest +python"),
        (
            &[UNITTEST, ("tests/test_b.py", "import unittest\nclass TestB:\n  def test_b(s): 1")],
            "pytest: python3 -m pytest +python",
        ),
        (
            &[PYTEST, ("src/a.py", ""), ("tox.ini", tox)],
            "pytest: PYTHONPATH=src python3 -m pytest --cov src -m not slow tests +python",
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(checks(files), [expected], "{files:?}");
    }
}

#[test]
fn requirements_come_from_wherever_the_project_keeps_them() {
    let groups = "[project]\nname = 'own'\ndependencies = ['a>=1']\n[project.optional-dependencies]\nfast = ['b']\n\
                  docs = ['no']\n[dependency-groups]\nbase = ['c']\ntest = [{include-group = 'base'}, 'own[fast]']\ndev = ['no']";
    let poetry = "[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.1'\nb = {version = '~1.2', extras = ['x'], python = '>=3.9'}\n\
                  no = {version = '*', optional = true}\n[tool.poetry.group.dev.dependencies]\npytest = '*'\nruff = '1'";
    let setup = "TESTS = ['b',  # 'no'\n]\nsetup(name='own', install_requires=['a; python_version > \"3\"'],\n\
                 extras_require={'docs': ['no'], 'test': TESTS})";
    let tox = "[base]\ndeps = a\n[testenv]\ndeps =\n  {[base]deps}\n  py27: no\n  !pypy: b\n  -r{toxinidir}/r.txt\n[testenv:docs]\ndeps = no";
    let cases: [(Files<'_>, &str); 10] = [
        (&[], "pytest"),
        (&[("setup.py", "setup(extras_require={'test': computed(), 'dev': ['a']})")], "a pytest"),
        (&[("pyproject.toml", groups)], "a>=1 b c pytest"),
        (&[("pyproject.toml", poetry)], "a>=0.2.1,<0.3 b[x]>=1.2,<1.3; python_version >= \"3.9\" pytest"),
        (&[("setup.py", setup)], "a; python_version > \"3\" b pytest"),
        (
            &[("setup.cfg", "[options]\ninstall_requires =\n  a>=1\n[options.extras_require]\ntesting = pytest<9")],
            "a>=1 pytest<9",
        ),
        (&[("tox.ini", tox), ("r.txt", "c")], "a b c pytest"),
        (
            &[("requirements/test.txt", "-r base.txt\n-i x\nb # why"), ("requirements/base.txt", "-r test.txt\na")],
            "b a pytest",
        ),
        (&[("requirements-dev.txt", "flake8-bugbear\nmock\nSphinx")], "mock pytest"),
        (&[("pytest.ini", "[pytest]\naddopts = -n 2 --cov=a")], "pytest pytest-cov pytest-xdist"),
    ];
    for (files, expected) in cases {
        assert_eq!(need(files).requirements.join(" "), expected, "{files:?}");
    }
}

#[test]
fn a_list_that_is_named_many_times_is_read_once() {
    let many = |part: &str| part.repeat(200);
    let extras: String = (0..200).map(|number| format!("e{number} = ['A']\n")).collect();
    let all: String = (0..200).map(|number| format!("e{number},")).collect();
    let poetry = format!("[tool.poetry.dependencies]\na = [{}]\n[tool.poetry.extras]\n{extras}", many("'*',"));
    let tox = format!("[a]\nb =\n{}[testenv]\ndeps =\n{}", many(" a\n"), many(" {[a]b}\n"));
    let setup = format!("A = [{}]\nsetup(extras_require={{{}}})", many("'a',"), many("'test': A,"));
    let cases: [Files<'_>; 3] = [
        &[("tox.ini", &tox)],
        &[("setup.py", &setup)],
        &[("pyproject.toml", &poetry), ("requirements-test.txt", &format!(".[{all}]"))],
    ];
    for files in cases {
        assert_eq!(need(files).requirements, ["a", "pytest"], "{}", files[0].0);
    }
    let spellings: String = (0..200).map(|depth| format!("-c {}c\n", "./".repeat(depth))).collect();
    let refused = within(&[PYTEST, ("c", &many("a\n")), ("requirements.txt", &spellings)], detect).unwrap_err();
    assert!(
        refused.message.starts_with("the project lists more than 20000 Python requirements"),
        "{}",
        refused.message
    );
}

#[test]
fn locks_become_constraints_with_hashes() {
    let hash = "ab".repeat(32);
    let uv = format!(
        "[[package]]\nname = 'own'\nversion = '1'\nsource = {{editable = '.'}}\n[[package]]\nname = 'pytest'\n\
         version = '8.0'\nsource = {{registry = 'r'}}\nwheels = [{{hash = 'sha256:{hash}'}}]"
    );
    let poetry = format!("[[package]]\nname = 'pytest'\nversion = '8.0'\nfiles = [{{hash = 'sha256:{hash}'}}]");
    let hashed = format!("pytest==8.0 \\\n  --hash=sha256:{hash}");
    for (file, text, is_lock) in
        [("uv.lock", &uv, true), ("poetry.lock", &poetry, true), ("test-requirements.txt", &hashed, false)]
    {
        let need = need(&[(file, text)]);
        assert_eq!(need.constraints, [Pin { requirement: "pytest==8.0".to_owned(), sha256: vec![hash.clone()] }]);
        assert_eq!(need.lockfile.as_deref(), is_lock.then_some(file));
    }
    assert_eq!(need(&[("uv.lock", &uv), ("requirements.txt", "unlocked")]).lockfile, None);
}

#[test]
fn a_project_is_installed_only_when_its_tests_could_not_work_otherwise() {
    for (more, file, install) in [
        ("", ("src/own/__init__.py", ""), false),
        ("[project.scripts]\ntool = 'own:main'", ("own.py", ""), false),
        ("[project.scripts]\ntool = 'own:main'", ("tests/test_b.py", "subprocess.run(['tool'])"), true),
        ("", ("own.py", "import importlib.metadata\nimportlib.metadata.version('own')"), true),
        ("[project.entry-points.pytest11]\nown = 'own'", ("own.py", ""), true),
        ("[tool.setuptools_scm]\nwrite_to = 'version.py'", ("own.py", ""), true),
        ("", ("setup.py", "setup(ext_modules=[x])"), true),
    ] {
        let need = need(&[("pyproject.toml", &format!("[project]\nname = 'Own'\n{more}")), file]);
        assert_eq!(
            need.own,
            [OwnPackage { name: "own".to_owned(), folder: ".".to_owned(), install }],
            "{more} {file:?}"
        );
        assert_eq!(need.requirements.contains(&"setuptools>=64".to_owned()), install);
    }
}

#[test]
fn a_workspace_member_is_installed_and_never_fetched() {
    let root = "[project]\nname = 'own'\ndependencies = ['lib']\n[tool.uv.sources]\nlib = {workspace = true}\n\
                [tool.uv.workspace]\nmembers = ['parts/*']";
    let member = "[project]\nname = 'lib'\ndependencies = ['a']\n[build-system]\nrequires = ['flit_core']";
    let need = need(&[("pyproject.toml", root), ("parts/lib/pyproject.toml", member)]);
    assert_eq!(need.requirements, ["a", "flit_core", "pytest"]);
    assert_eq!(need.own[1], OwnPackage { name: "lib".to_owned(), folder: "parts/lib".to_owned(), install: true });
}

#[test]
fn dependencies_from_elsewhere_are_listed_without_their_passwords() {
    let files =
        [PYTEST, ("requirements.txt", "a @ git+https://me:secret@example.invalid/a\n-e ../b\nc-1.whl\n-r /etc/passwd")];
    assert!(!assert_listed(&files, &["example.invalid/a", "../b", "c-1.whl", "/etc/passwd"]).contains("secret"));
    assert_eq!(need(&files).requirements, ["pytest"]);
}

#[test]
fn a_named_tool_is_added_at_the_version_that_the_project_asks_for() {
    let files = [
        ("pyproject.toml", "[project]\nname = 'own'\n[dependency-groups]\nlint = ['mypy==1.0', 'no']"),
        ("src/own.py", ""),
    ];
    for (command, expected) in [
        ("python -m mypy", "mypy==1.0"),
        ("ruff check", "ruff"),
        ("pytest", "pytest setuptools>=64"),
        ("PYTHONPATH=src pytest", "pytest"),
    ] {
        let [Need::Python(need)] = &needs_of(&files, command).unwrap()[..] else { panic!("{command}") };
        assert_eq!(need.requirements.join(" "), expected);
    }
}
