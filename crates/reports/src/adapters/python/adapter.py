"""Reports the tests of pytest, unittest and Django to countersign. Runs on the project's own Python, 3.7 or later."""

from __future__ import annotations

import functools
import os
import sys

# Taken by name now, as tests replace what is in these modules.
from os import O_WRONLY, _exit, close, fork, getpid, waitpid, write
from os import open as open_descriptor
from os.path import abspath, dirname, isfile, join, realpath
from time import perf_counter

try:
    # Importing all of `json` takes as long as reporting a hundred tests.
    from _json import encode_basestring as quote
except ImportError:
    from json.encoder import py_encode_basestring as quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLE = "TEST_RESULTS_PIPE"
# A pipe keeps a write of this size whole, however many processes write to it.
MAX_LINE = 4096
MAX_TEXT = 1000
IS_A_TRIAL = "TEST_RESULTS_TRIAL" in os.environ
# A folder may have hooks of its own, so each of so many gets a canary.
MAX_CANARIES = 20
CANARY_SECONDS = 5
MAX_DESCRIPTORS = 256
FALSE_ASSERTIONS = (
    *(("assertEqual", (one, other)) for one, other in ((1, 2), ("a", "b"), ([1], [2]), ({1: 1}, {1: 2}))),
    *((name, (1, 1)) for name in ("assertNotEqual", "assertIsNot", "assertLess", "assertGreater")),
    *((name, (1, 2)) for name in ("assertIs", "assertAlmostEqual", "assertGreaterEqual")),
    ("assertLessEqual", (2, 1)),
    ("assertTrue", (False,)),
    ("assertFalse", (True,)),
    ("assertIsNone", (1,)),
    ("assertIsNotNone", (None,)),
    ("assertIn", (1, [])),
    ("assertNotIn", (1, [1])),
    ("assertIsInstance", (1, str)),
    ("assertRaises", (ValueError, int)),
    ("fail", ()),
)


def members(fields: dict[str, Any], room: int) -> str:
    """As JSON, each after a comma, with no text longer than `room`."""
    text = ""
    for name, value in fields.items():
        if isinstance(value, str):
            text += f',"{name}":{quote(value[:room])}'
        elif isinstance(value, bool):
            text += f',"{name}":{"true" if value else "false"}'
        elif value is not None:
            text += f',"{name}":{value:f}'
    return text


def fails(assertion: Any, *arguments: Any) -> bool:
    try:
        assertion(*arguments)
    except KeyboardInterrupt:
        raise
    except BaseException:  # noqa: BLE001 - what pytest fails with is no Exception
        return True
    return False


def unseen(question: Any) -> bool | None:
    """Asks in a copy of this process, so that the project's hooks can neither remember nor print what it does."""
    import signal
    import warnings

    answers = [None, False, True]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            child = fork()
        if child:
            status = waitpid(child, 0)[1]
            return answers[status >> 8] if status in (1 << 8, 2 << 8) else None
    except OSError:
        return None
    try:
        # Another thread may have held a lock.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(CANARY_SECONDS)
        nowhere = open_descriptor(os.environ.get("TMPDIR", "/tmp"), os.O_TMPFILE | os.O_RDWR)
        for descriptor in range(MAX_DESCRIPTORS):
            if not fails(os.fstat, descriptor):
                os.dup2(nowhere, descriptor)
        _exit(answers.index(question()))
    finally:
        _exit(0)


def unittest_can_fail() -> bool:
    """Runs a test that fails only if each of its false assertions does."""
    unittest = sys.modules.get("unittest")
    if unittest is None:
        return True

    def canary(case: Any) -> None:
        if all(fails(getattr(case, name), *arguments) for name, arguments in FALSE_ASSERTIONS):
            case.assertEqual(1, 2)

    name, result = f"test_{os.urandom(6).hex()}", unittest.TestResult()
    type("Case", (unittest.TestCase,), {name: canary})(name)(result)
    return bool(result.failures or result.errors)


class Session:
    """One run of one runner. While it lasts, a runner that a test starts is that test's business and says nothing."""

    current: Session | None = None

    def __init__(self, runner: str) -> None:
        self.pipe = os.environ.pop(VARIABLE)
        work = join(dirname(dirname(dirname(self.pipe))), "work")
        # It may be a link, and then a file has two paths.
        self.roots = [join(work, ""), join(realpath(work), "")]
        self.pid = getpid()
        self.name = os.urandom(6).hex()
        self.finished = True
        self.ok = True
        self.reached: set[str] = set()
        Session.current = self
        self.say("begin", runner=runner)

    @staticmethod
    def may_begin() -> bool:
        return Session.current is None and VARIABLE in os.environ

    def say(self, event: str, **fields: Any) -> None:
        if getpid() != self.pid:
            return
        room = MAX_TEXT
        while True:
            line = f'{{"event":"{event}","run":"{self.name}"{members(fields, room)}}}\n'.encode("utf-8", "replace")
            if len(line) <= MAX_LINE:
                break
            room //= 2
        # Opened for each line, as tests close and count descriptors.
        try:
            pipe = open_descriptor(self.pipe, O_WRONLY)
            try:
                write(pipe, line)
            finally:
                close(pipe)
        except OSError:
            self.finished = False

    def relative(self, path: str | None) -> str | None:
        """From the root of the repository. A copy that tox has installed stands for its original."""
        file = next((path[len(root) :] for root in self.roots if path and path.startswith(root)), None)
        project, _, in_tox = (file or "").partition(".tox/")
        module = in_tox.partition("/site-packages/")[2]
        originals = [f"{project}{folder}{module}" for folder in ("src/", "lib/", "") if module]
        return next((original for original in originals if isfile(self.roots[0] + original)), file)

    def reach(self, path: str | None) -> None:
        file = self.relative(path)
        if file and file not in self.reached:
            self.reached.add(file)
            self.say("reached", file=file)

    def end(self, idle: bool = False) -> None:
        if self.finished:
            self.say("end", ok=self.ok, idle=idle)
        Session.current = None
        os.environ[VARIABLE] = self.pipe


def adapt_pytest(module: Any) -> None:
    get_config = module.get_config

    @functools.wraps(get_config)
    def get_config_with_plugin(*arguments: Any, **options: Any) -> Any:
        config = get_config(*arguments, **options)
        if Session.may_begin():
            config.pluginmanager.register(PytestPlugin(Session("pytest")), "countersign")
        return config

    module.get_config = get_config_with_plugin
    module.hookimpl(hookwrapper=True)(PytestPlugin.pytest_cmdline_main)
    module.hookimpl(hookwrapper=True)(PytestPlugin.pytest_runtestloop)


class PytestPlugin:
    """Under xdist only the controller has one, and is told of every test."""

    NO_TESTS_EXIT = 5

    def __init__(self, session: Session) -> None:
        self.session = session
        self.rootdir = ""
        self.pytest_session: Any = None
        self.running: dict[str, dict[str, Any]] = {}
        self.results = 0
        self.collected: set[str] = set()
        self.deselected: set[str] = set()
        self.paths: dict[str, str] = {}

    def pytest_cmdline_main(self, config: Any) -> Any:
        self.rootdir = str(getattr(config, "rootpath", None) or config.rootdir)
        outcome = yield
        self.session.ok = outcome.excinfo is None and outcome.get_result() in (None, 0, self.NO_TESTS_EXIT)
        # A worker that crashed leaves its test with a failure, and never finishes it.
        for name in [name for name, test in self.running.items() if test["outcome"] == "failed"]:
            self.pytest_runtest_logfinish(name)
        # A file that had tests deselected is reached only by a result.
        for path in self.collected - self.deselected:
            self.session.reach(path)
        collected = self.pytest_session.testscollected if self.pytest_session else 0
        if self.session.ok and self.results < collected and not config.option.collectonly:
            self.session.finished = False
        self.session.end(idle=self.pytest_session is None)

    def pytest_sessionstart(self, session: Any) -> None:
        self.pytest_session = session
        if IS_A_TRIAL:
            session.config.option.maxfail, session.config.option.continue_on_collection_errors = 0, True

    def pytest_runtestloop(self, session: Any) -> Any:
        outcome = yield
        if outcome.excinfo is not None or session.testsfailed or not self.results:
            return
        failed = unseen(lambda: self.canaries_fail(session))
        if failed is not None:
            self.session.say("canary", failed=failed)

    def canaries_fail(self, session: Any) -> bool | None:
        pytest = sys.modules["pytest"]
        results: list[bool | None] = []
        functions = [item for item in getattr(session, "items", []) if isinstance(item, pytest.Function)]
        modules = {dirname(self.path_of(item.nodeid)): item.getparent(pytest.Module) for item in functions}
        for module in list(modules.values())[:MAX_CANARIES]:
            # A hook of the project's may know only its own tests.
            fails(lambda it: results.append(self.canary_fails(pytest, it)), module)
        return min((failed for failed in results if failed is not None), default=None)

    @staticmethod
    def canary_fails(pytest: Any, module: Any) -> bool | None:
        """Runs a test in that module, through all its hooks but those that log it. None if that is not set up."""
        import ast

        source = "def is_true(value): assert value"
        tree = ast.parse(source)
        names: dict[str, Any] = {}
        if module.config.getoption("assertmode") == "rewrite":
            rewriter = sys.modules["_pytest.assertion.rewrite"]
            rewriter.rewrite_asserts(tree, source.encode(), "canary", module.config)
        exec(compile(tree, "canary", "exec", dont_inherit=True), names)  # noqa: S102
        is_true = names["is_true"]

        def raises_nothing() -> None:
            with pytest.raises(ValueError):
                pass

        def canary() -> None:
            is_true(not (fails(raises_nothing) and fails(is_true, pytest.approx(1) == 2) and unittest_can_fail()))

        item = pytest.Function.from_parent(module, name=f"test_{os.urandom(6).hex()}", callobj=canary)
        # The project's own fixtures and marks are no business of this test's.
        item.fixturenames[:] = []
        item.iter_markers_with_node = lambda name=None: iter(())
        reports = sys.modules["_pytest.runner"].runtestprotocol(item, log=False, nextitem=None)
        return next((bool(report.failed) for report in reports if report.when == "call"), None)

    def path_of(self, name: str) -> str:
        file = name.partition("::")[0]
        if file not in self.paths:
            self.paths[file] = abspath(join(self.rootdir, file))
        return self.paths[file]

    def pytest_collectreport(self, report: Any) -> None:
        path = self.path_of(report.nodeid)
        if report.nodeid.endswith(".py"):
            self.collected.add(path)
        if not report.passed:
            test = {"id": report.nodeid, "file": self.session.relative(path), "outcome": report.outcome}
            self.session.say("result", **test, **(self.failure(report) if report.failed else {}))

    def pytest_deselected(self, items: Any) -> None:
        self.deselected.update(self.path_of(getattr(item, "nodeid", "")) for item in items)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        file = self.session.relative(self.path_of(nodeid))
        flaky = nodeid in self.running
        self.running[nodeid] = {"id": nodeid, "file": file, "outcome": None, "seconds": 0, "flaky": flaky}
        self.session.say("start", id=nodeid, file=file)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.nodeid not in self.running:
            self.pytest_runtest_logstart(report.nodeid)
        test = self.running[report.nodeid]
        is_subtest = hasattr(report, "context")
        test["seconds"] += 0 if is_subtest else getattr(report, "duration", 0)
        if report.outcome == "rerun":
            test.update(outcome="rerun", flaky=True)
        elif test["outcome"] == "failed":
            return
        elif report.failed:
            test.update(outcome="failed", **self.failure(report))
        elif not is_subtest and (report.when == "call" or report.skipped):
            expected = "expected_failure" if report.skipped else "unexpected_pass"
            test["outcome"] = expected if hasattr(report, "wasxfail") else report.outcome

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        test = self.running.get(nodeid)
        if test and test["outcome"] not in (None, "rerun"):
            self.results += 1
            self.session.say("result", **self.running.pop(nodeid))

    def failure(self, report: Any) -> dict[str, Any]:
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash is None:
            lines = str(report.longrepr).splitlines()
            return {"message": "\n".join([line[1:] for line in lines if line.startswith("E ")] or lines)}
        entries = getattr(report.longrepr.reprtraceback, "reprentries", [])
        places = [place for place in [*(getattr(entry, "reprfileloc", None) for entry in entries), crash] if place]
        files = [(self.session.relative(self.path_of(str(place.path))), place.lineno) for place in places]
        ours = [f"{file}:{line}" for file, line in files if file]
        return {"message": crash.message, "place": ours[-1] if ours else None}


def within_a_session(owner: Any, method: str, runner: str) -> None:
    """Loading tests runs their code, so a session begins before that."""
    original = getattr(owner, method)

    @functools.wraps(original)
    def in_session(*arguments: Any, **options: Any) -> Any:
        if not Session.may_begin():
            return original(*arguments, **options)
        session = Session(runner)
        Observer.is_wanted, session.finished = True, False
        try:
            return original(*arguments, **options)
        finally:
            Observer.is_wanted = False
            session.end()

    setattr(owner, method, in_session)


def adapt_django(module: Any) -> None:
    within_a_session(module.DiscoverRunner, "run_tests", "Django")


def adapt_unittest(module: Any) -> None:
    """Whatever runs unittest's tests calls a suite with a result, be it unittest's own runner, Django's or another."""
    call = module.BaseTestSuite.__call__

    def call_observed(suite: Any, result: Any, *arguments: Any, **options: Any) -> Any:
        if not Observer.is_wanted or Session.current is None:
            return call(suite, result, *arguments, **options)
        observer = Observer(Session.current, result)
        if IS_A_TRIAL:
            result.failfast = False
        try:
            returned = call(suite, result, *arguments, **options)
        finally:
            observer.detach()
        # A test may have left unittest too broken to run another.
        fails(lambda: observer.session.say("canary", failed=unittest_can_fail()))
        # A test may tell the runner to stop, which then calls the rest a success.
        observer.session.finished = not getattr(result, "shouldStop", False) or observer.saw_a_failure
        return returned

    module.BaseTestSuite.__call__ = call_observed
    within_a_session(module.BaseTestSuite, "__call__", "unittest")
    within_a_session(module.TestProgram, "__init__", "unittest")


class Observer:
    """Hears all that one unittest result is told."""

    # False while one is attached, as the suites that are called then are parts of its suite, or a test's own.
    is_wanted = False
    OUTCOMES = (
        ("addSuccess", "passed"),
        ("addFailure", "failed"),
        ("addError", "failed"),
        ("addUnexpectedSuccess", "failed"),
        ("addSkip", "skipped"),
        ("addExpectedFailure", "expected_failure"),
    )

    def __init__(self, session: Session, result: Any) -> None:
        self.session, self.result = session, result
        self.test: Any = None
        self.record: dict[str, Any] = {}
        self.began = 0.0
        self.saw_a_failure = False
        self.files: dict[type, str | None] = {}
        self.attached: list[str] = []
        for method, outcome in self.OUTCOMES:
            self.attach(method, functools.partial(self.hear, outcome))
        self.attach("addSubTest", self.hear_subtest)
        self.attach("startTest", self.start)
        self.attach("stopTest", self.stop)
        Observer.is_wanted, session.finished = False, False

    def attach(self, method: str, listener: Any) -> None:
        original = getattr(self.result, method, None)
        if original is None:
            return

        def overheard(*arguments: Any, **options: Any) -> Any:
            listener(*arguments, *options.values())
            return original(*arguments, **options)

        setattr(self.result, method, overheard)
        self.attached.append(method)

    def detach(self) -> None:
        for method in self.attached:
            delattr(self.result, method)
        Observer.is_wanted = True

    def file_of(self, test: Any) -> str | None:
        kind = type(test)
        if kind not in self.files:
            paths = [getattr(sys.modules.get(base.__module__), "__file__", None) for base in kind.__mro__]
            for path in paths:
                self.session.reach(path and abspath(path))
            self.files[kind] = self.session.relative(paths[0] and abspath(paths[0]))
        return self.files[kind]

    def start(self, test: Any) -> None:
        self.test, self.record = test, {"id": test.id(), "file": self.file_of(test)}
        self.session.say("start", **self.record)
        self.began = perf_counter()

    def stop(self, test: Any) -> None:
        if test is self.test and "outcome" in self.record:
            self.session.say("result", seconds=perf_counter() - self.began, **self.record)
        self.test = None

    def hear(self, outcome: str, test: Any, cause: Any = None, *_more: Any) -> None:
        is_a_subtest = getattr(test, "test_case", None) is self.test is not None
        is_running = test is self.test or is_a_subtest
        # What goes wrong in setUpClass or setUpModule belongs to no test.
        record = self.record if is_running else {"id": test.id(), "file": self.file_of(test)}
        if record.get("outcome") != "failed":
            record["outcome"] = outcome
            if outcome == "failed":
                self.saw_a_failure = True
                record.update(self.failure(cause))
        if not is_running:
            self.session.say("result", **record)

    def hear_subtest(self, test: Any, _subtest: Any, error: Any) -> None:
        if error is not None:
            self.hear("failed", test, error)
        elif test is self.test and self.record.get("outcome") in (None, "skipped"):
            # A test with one skipped subtest is never called a success.
            self.record["outcome"] = "passed"

    def failure(self, cause: Any) -> dict[str, Any]:
        if cause is None:
            return {"message": "it was expected to fail, and passed"}
        if not isinstance(cause, tuple):
            # Twisted's runner has objects of its own for these.
            return {"message": str(cause)}
        import traceback

        kind, error, trace = cause
        frames = [(self.session.relative(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(trace)]
        ours = [f"{file}:{line}" for file, line in frames if file]
        lines = "".join(traceback.format_exception_only(kind, error)).splitlines()
        if lines and "Failed to import test module" in lines[0]:
            lines = [lines[-1] or lines[-2], lines[0]]
        return {"message": "\n".join(lines), "place": ours[-1] if ours else None}
