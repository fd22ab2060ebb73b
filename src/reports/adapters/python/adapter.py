"""Reports the tests of pytest, unittest and Django to countersign. Runs on the project's own Python, 3.7 or later."""

from __future__ import annotations

import functools
import os
import sys

# Taken by name now, as tests replace what is in these modules.
from json import dumps
from os import O_WRONLY, close, getpid, write
from os import open as open_descriptor
from os.path import abspath, dirname, join
from time import perf_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VARIABLE = "TEST_RESULTS_PIPE"
# A pipe keeps a write of this size whole, however many processes write to it.
MAX_LINE = 4096
MAX_TEXT = 1000


class Session:
    """One run of one runner. While it lasts, a runner that a test starts is that test's business and says nothing."""

    current: Session | None = None

    def __init__(self, runner: str) -> None:
        self.pipe = os.environ.pop(VARIABLE)
        self.root = join(dirname(dirname(dirname(self.pipe))), "work", "")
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
            cut = {name: value[:room] if isinstance(value, str) else value for name, value in fields.items()}
            line = dumps({"event": event, "run": self.name, **cut}, ensure_ascii=False).encode("utf-8", "replace")
            if len(line) < MAX_LINE:
                break
            room //= 2
        try:
            pipe = open_descriptor(self.pipe, O_WRONLY)
            try:
                write(pipe, line + b"\n")
            finally:
                close(pipe)
        except OSError:
            self.finished = False

    def relative(self, path: str | None) -> str | None:
        return path[len(self.root) :] if path and path.startswith(self.root) else None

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

    def path_of(self, name: str) -> str:
        return abspath(join(self.rootdir, name.split("::")[0]))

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
        try:
            returned = call(suite, result, *arguments, **options)
        finally:
            observer.detach()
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

    def hear(self, outcome: str, test: Any, cause: Any = None) -> None:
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
        import traceback

        kind, error, trace = cause
        frames = [(self.session.relative(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(trace)]
        ours = [f"{file}:{line}" for file, line in frames if file]
        lines = "".join(traceback.format_exception_only(kind, error)).splitlines()
        if lines and "Failed to import test module" in lines[0]:
            lines = [lines[-1] or lines[-2], lines[0]]
        return {"message": "\n".join(lines), "place": ours[-1] if ours else None}
