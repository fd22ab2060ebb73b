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
    let by_factors =
        "[tox]\nenvlist = py{310,311}-a{3,4},py312-amain\n[testenv]\ndeps =\n  a3: a<4\n  a4: a>=4, <5\n  amain: no";
    let starts_a_linter = ("tests/test_style.py", "def test_it():\n    assert check('flake8 --version')");
    let cases: [(Files<'_>, &str); 17] = [
        (&[], "pytest"),
        (
            &[("setup.py", "A = 'a>=1'\nsetup(install_requires=['b', A], extras_require={'test': [A, 'c']})")],
            "b a>=1 c pytest",
        ),
        (&[("tox.ini", "[testenv]\ncommands =\n  pip list\n  pytest")], "pip pytest tox tox>=4"),
        (&[("own.py", "import os\nimport pkg_resources")], "setuptools<81 pytest"),
        (
            &[
                ("tox.ini", "[testenv]\ndeps = pytest\ncommands = pytest"),
                ("pyproject.toml", "[dependency-groups]\ndev = ['a', 'b', 'no']"),
                ("tests/test_b.py", "import a, b as c\ntry:\n    import no"),
                (".github/workflows/ci.yml", "jobs:\n  a:\n    steps: [{run: uv run tox}]"),
            ],
            "pytest a b",
        ),
        (&[("tox.ini", by_factors)], "a<5 pytest"),
        (&[("setup.cfg", "[extras]\ntest = a")], "a pytest"),
        (&[("requirements-dev.txt", "flake8-bugbear\nSphinx"), starts_a_linter], "flake8-bugbear pytest"),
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
        assert_eq!(
            need.constraints,
            [Pin { requirement: "pytest==8.0".to_owned(), hashes: vec![format!("sha256:{hash}")] }]
        );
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

#[test]
fn a_runner_is_called_as_ci_calls_it() {
    let (manage, settings) = (("manage.py", "import django"), ("a/settings/test.py", ""));
    let cases: [(Files<'_>, &str, &str); 17] = [
        (
            &[PYTEST, ("a/b", "")],
            "{run: 'uv run pytest --cov a -v tests --doctest-modules'}",
            "-m pytest tests --doctest-modules",
        ),
        (&[PYTEST], "{run: pytest -m 'not network'}", "-m pytest -m not network"),
        (&[PYTEST], "{run: pytest -m 'not slow'}", "-m pytest"),
        (&[PYTEST, ("tox.ini", "[testenv]\ncommands = pytest -ra [] tests")], "{run: tox}", "-m pytest -ra tests"),
        (&[PYTEST], "{run: pdm run -v pytest tests}", "-m pytest tests"),
        (&[PYTEST, ("a.md", "")], "{run: pytest . --doctest-glob a.md}", "-m pytest --doctest-glob=a.md"),
        (&[PYTEST], "{run: {command: pytest tests}}", "-m pytest tests"),
        (&[UNITTEST, ("runtests.py", "import django")], "{run: coverage run runtests.py -v}", "runtests.py -v"),
        (&[UNITTEST, ("run.sh", "python -m unittest $2")], "{run: ./run.sh test}", "./run.sh test"),
        (&[PYTEST, ("runtests.py", "import pytest, unittest")], "{run: python runtests.py}", "-m pytest"),
        (&[PYTEST], "{run: pytest}, {run: pytest --doctest-modules}", "-m pytest --doctest-modules"),
        (
            &[
                PYTEST,
                ("tox.ini", "[testenv]\ncommands = pytest tests"),
                ("Makefile", "test:\n\tpytest --doctest-modules tests/"),
            ],
            "{run: make test}, {run: tox -e lint}",
            "-m pytest tests --doctest-modules",
        ),
        (&[PYTEST, ("more/a", "")], "{run: pytest tests}, {run: pytest more}", "-m pytest tests more"),
        (&[PYTEST, ("more/a", "")], "{run: pytest tests}, {run: pytest}", "-m pytest"),
        (&[UNITTEST], "{run: django-admin test --settings a.b --tag c}", "-m django test --settings=a.b"),
        (&[UNITTEST, manage, settings], "{run: coverage run manage.py test}", "manage.py test"),
        (&[UNITTEST, manage, settings], "", "manage.py test --settings=a.settings.test"),
    ];
    for (files, steps, expected) in cases {
        let ci = format!("jobs:\n  a:\n    steps: [{steps}]");
        let detected = found(&[files, &[(".github/workflows/ci.yml", &ci)]].concat());
        assert_eq!(detected.proposals[0].argv[1..].join(" "), expected);
        assert_eq!(detected.gaps.len(), usize::from(steps.contains("network")), "{steps}");
    }
}

#[test]
fn a_package_that_ci_names_is_installed_unless_it_may_come_from_elsewhere() {
    for (command, expected) in [
        ("pip install -U pip tox a b==${{ matrix.b }}.* idna==1", "idna a b pytest"),
        ("pip install --index-url https://own.invalid/simple a", "idna pytest"),
        ("pip install a\n      env: {PIP_INDEX_URL: '${{ secrets.INDEX }}'}", "idna pytest"),
        ("pip install a ${{ matrix.more }}", "idna pytest"),
        ("uv run --with a pytest b", "idna a pytest"),
    ] {
        let ci = format!("jobs:\n  test:\n    steps:\n    - run: {command}");
        let need = need(&[("requirements.txt", "idna"), (".github/workflows/ci.yml", &ci)]);
        assert_eq!(need.requirements.join(" "), expected, "{command}");
    }
}

#[test]
fn a_check_gets_the_variables_that_ci_calls_its_tests_with() {
    let script = "export A=1 B=$HOME\nif x; then\n  export C=1\nfi\nD=1 PIP_E=1 coverage run -m pytest\nexport F=1";
    let with_a_server = "services: {db: {image: postgres}}\n    steps: [{run: pytest}]";
    let (fast, full) = ("env: {A: 1, SKIP: 1, MODE: fast}\n    ", "\n  b:\n    env: {A: 1, MODE: full}\n    ");
    for (job, expected) in [
        ("steps: [{run: uv run bash test.sh}]", "A D"),
        (with_a_server, "GITHUB_WORKFLOW"),
        ("steps: [{run: UPDATE=1 pytest}]\non: {workflow_dispatch: , schedule: []}", ""),
        ("steps: [{uses: actions/download-artifact@v4}, {run: DIST=1 pytest}]", ""),
        ("steps: [{run: A=1 uvx --python 3.12 --with tox-uv tox -e py}]\non: [push]", "A"),
        (&format!("{fast}steps: [{{run: pytest}}]{full}steps: [{{run: pytest}}]"), "A"),
        (&format!("{fast}{with_a_server}{full}{with_a_server}"), "A GITHUB_WORKFLOW"),
    ] {
        let ci = format!("jobs:\n  a:\n    {job}");
        let settings = ("settings.py", "os.getenv('GITHUB_WORKFLOW')");
        let files = [PYTEST, settings, ("test.sh", script), (".github/workflows/ci.yml", &ci)];
        let mut detected = found(&files);
        within(&files, |project| complete(project, &mut detected));
        let check = &detected.proposals[0];
        let variables = check.env.keys().chain(check.servers.iter().flat_map(|server| server.variables.keys()));
        assert_eq!(Vec::from_iter(variables.map(String::as_str)).join(" "), expected);
    }
}

#[test]
fn a_script_in_a_folder_gets_the_project_installed_if_that_can_be_done() {
    let manifest = "[project]\nname = 'own-app'\ndependencies = ['a']\n[build-system]\nrequires = ['flit_core']";
    for (module, install) in [("own_app/__init__.py", true), ("app/__init__.py", false)] {
        let needs = needs_of(&[("pyproject.toml", manifest), (module, "")], "python scripts/a.py").unwrap();
        assert!(matches!(&needs[..], [Need::Python(need)] if need.own[0].install == install), "{needs:?}");
    }
}

#[test]
fn the_job_of_the_everyday_tests_goes_before_other_jobs() {
    let job = |name: &str| format!("  {name}:\n    steps: [{{run: pip install for-{name}}}, {{run: pytest}}]\n");
    let ci = format!("jobs:\n{}", ["api-spec", "e2e-test", "test"].map(job).concat());
    assert_eq!(need(&[(".github/workflows/ci.yml", &ci)]).requirements, ["for-test", "pytest"]);
}

#[test]
fn a_compose_file_gives_no_server_to_tests_that_ci_runs_without_one() {
    let compose = ("compose.yaml", "services: {cache: {image: redis}}");
    for (step, servers) in
        [("python -m tests.unit", 0), ("make test", 1), ("docker compose up -d && pytest", 1), ("flake8", 1)]
    {
        let ci = format!("jobs:\n  a:\n    steps:\n    - run: {step}");
        let files = [PYTEST, compose, ("requirements.txt", "redis"), (".github/workflows/ci.yml", &ci)];
        let mut detected = found(&files);
        within(&files, |project| complete(project, &mut detected));
        assert_eq!(detected.proposals[0].servers.len(), servers, "{step}");
    }
}

#[test]
fn a_file_of_requirements_gives_way_to_the_locked_group_of_its_name() {
    let manifest =
        ("pyproject.toml", "[project]\nname = 'a'\ndependencies = ['b']\n[dependency-groups]\ndev = ['pytest']");
    let files = [manifest, ("requirements-dev.txt", "stale")];
    assert_eq!(need(&files).requirements, ["b", "pytest", "stale"]);
    assert_eq!(need(&[&files[..], &[("uv.lock", "version = 1")]].concat()).requirements, ["b", "pytest"]);
}

#[test]
fn static_files_are_collected_where_the_settings_need_a_manifest_and_no_ci_says_otherwise() {
    let script = ("manage.py", "import django\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site.settings')");
    let storage = "STATIC_ROOT = 'static'\nSTORAGE = 'whitenoise.storage.CompressedManifestStaticFilesStorage'";
    let ci = "jobs:\n  a:\n    steps:\n    - run: ./run-tests.sh";
    for (settings, ci, is_collected) in
        [(storage, "", true), (&storage.replace("\nS", "\n# S"), "", false), (storage, ci, false)]
    {
        let files = [UNITTEST, script, ("site/settings.py", settings), (".github/workflows/ci.yml", ci)];
        let check = checks(&files).remove(0);
        assert!(
            check.starts_with("django: ") && check.contains("collectstatic --noinput; ") == is_collected,
            "{check}"
        );
    }
}

#[test]
fn a_command_that_only_reports_coverage_is_listed_and_no_gap() {
    let tox = "[testenv]\ncommands =\n  pytest\n  coveralls\n  diff-cover --fail-under=90 coverage.xml";
    let files = [PYTEST, ("tox.ini", tox)];
    assert!(!assert_listed(&files, &["`coveralls` in tox.ini only reports"]).contains("diff-cover"));
    assert!(found(&files).gaps.is_empty());
}

#[test]
fn the_project_is_installed_where_a_test_may_import_it_from_another_folder() {
    let manifest =
        ("pyproject.toml", "[build-system]\nrequires = []\n[project]\nname = 'a'\n[tool.setuptools.packages.find]");
    let docs = ("docs/conf.py", "from importlib.metadata import version\nversion('a')");
    for (settings, test, is_installed) in [
        ("", "os.chdir('b'); subprocess.run('flask')", true),
        ("", "subprocess.run('flask')", false),
        ("addopts = --doctest-modules", "pass", true),
    ] {
        let (settings, test) = (format!("[pytest]\n{settings}"), format!("def test_a(): {test}"));
        let detected =
            found(&[manifest, docs, ("src/a/b.py", ""), ("pytest.ini", &settings), ("tests/test_a.py", &test)]);
        let [Need::Python(need)] = &detected.proposals[0].needs[..] else { panic!("{detected:?}") };
        assert_eq!(need.own[0].install, is_installed, "{settings} {test}");
    }
}

#[test]
fn an_old_tox_among_the_tests_packages_gives_way_to_the_checks() {
    let tox = "[testenv]\ndeps = tox >= 2, < 4.0\nsetenv = A=1\ncommands = pytest";
    let detected = found(&[("tox.ini", tox), ("tests/test_a.py", "def test_a(): pass")]);
    let [Need::Python(need)] = &detected.proposals[0].needs[..] else { panic!("{detected:?}") };
    assert_eq!(Vec::from_iter(need.requirements.iter().filter(|it| it.starts_with("tox"))), ["tox>=4"]);
}
