"""What a check with a Python layer runs of ours. Runs on the project's own Python, 3.8 or later.

install    at the start of a check: installs one of the project's own packages, in place
tox        as a check: has tox run one of its environments, with the virtualenv's packages in place of any that it would install
nox        as a check: the same for a session of nox
"""

from __future__ import annotations

import glob
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any

VENV = Path(__file__).parent / "venv"
# Where a wheel keeps a program that is a file of its own, not an entry point.
SCRIPT = r"[^/]+\.data/scripts/[^/]+"


def find_pip() -> str:
    """The copy that comes with Python itself, as installed packages are hidden in the sandbox."""
    library = os.path.dirname(os.__file__)
    folders = [f"{library}/ensurepip/_bundled", "/usr/share/python-wheels"]
    wheels = [wheel for folder in folders for wheel in sorted(glob.glob(f"{folder}/pip-*.whl"))]
    if not wheels:
        sys.exit("this Python has no ensurepip; on Debian, install python3-venv")
    return wheels[0]


def vendored(name: str) -> Any:
    if find_pip() not in sys.path:
        sys.path.insert(0, find_pip())
    return importlib.import_module(f"pip._vendor.{name}")


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        return dict(importlib.import_module("tomllib").loads(text))
    # Importing pip turns off the distutils that setuptools brings, which a build then needs.
    finders = sys.meta_path[:]
    sys.meta_path[:] = [finder for finder in finders if type(finder).__name__ != "DistutilsMetaFinder"]
    try:
        return dict(vendored("tomli").loads(text))
    finally:
        sys.meta_path[:] = finders


def install(folder: str, copy_into: str = "") -> None:
    """In place, as in PEP 660, or as a copy in another virtualenv. Without pip, whose start takes longer than many suites."""
    import contextlib
    import shutil
    import tempfile
    import zipfile

    target = Path(copy_into or VENV)
    os.chdir(folder)
    had_a_build = os.path.lexists("build")
    manifest = Path("pyproject.toml")
    system = parse_toml(manifest.read_text("utf-8-sig")).get("build-system", {}) if manifest.exists() else {}
    sys.path[:1] = [os.path.abspath(path) for path in system.get("backend-path", [])]
    module, _, attribute = system.get("build-backend", "setuptools.build_meta:__legacy__").partition(":")
    # A real file, as a backend may reconfigure its streams or hand them to a compiler.
    with tempfile.TemporaryDirectory() as output, tempfile.TemporaryFile("w+") as said:
        try:
            with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
                backend = importlib.import_module(module)
                backend = getattr(backend, attribute) if attribute else backend
                in_place = None if copy_into else getattr(backend, "build_editable", None)
                name = (in_place or backend.build_wheel)(output)
        except BaseException:
            said.seek(0)
            print(said.read(), file=sys.stderr)
            raise
        with zipfile.ZipFile(os.path.join(output, name)) as wheel:
            for member in wheel.infolist():
                file = wheel.extract(member, next(target.glob("lib/python*/site-packages")))
                os.chmod(file, os.stat(file).st_mode | member.external_attr >> 16 & 0o111)
            entries = [wheel.read(file).decode() for file in wheel.namelist() if file.endswith("/entry_points.txt")]
            scripts = {Path(file).name: wheel.read(file) for file in wheel.namelist() if re.fullmatch(SCRIPT, file)}
    if copy_into and not had_a_build:
        # setuptools leaves another copy there, which tests and linters would come upon.
        shutil.rmtree("build", ignore_errors=True)
    for section in re.findall(r"^\[(?:console|gui)_scripts\]\n(.*?)(?=^\[|\Z)", "".join(entries), re.MULTILINE | re.DOTALL):
        for command, module, function in re.findall(r"^([\w.-]+) *= *([\w.]+):([\w.]+)", section, re.MULTILINE):
            call = f"import sys\nfrom {module} import {function.split('.')[0]}\nsys.exit({function}())\n"
            scripts[command] = f"#!python\n{call}".encode()
    for command, code in scripts.items():
        script = target / "bin" / command
        script.write_bytes(re.sub(rb"\A#!pythonw?", f"#!{target}/bin/python".encode(), code))
        script.chmod(0o755)


def only_reports(words: list[str]) -> bool:
    """These need a server, or a remote's branch, and test nothing. With a threshold, diff-cover may fail a change."""
    if words[:1] == ["diff-cover"]:
        return not any(word.startswith(("--fail", "-c", "--config")) for word in words)
    return words[:1] in (["codecov"], ["coveralls"])


def offline(words: list[str]) -> list[str]:
    """What is left of a command once the layer holds what it would install. The planner has read the same commands."""
    if words[:1] in (["uv"], ["poetry"], ["pdm"], ["pipenv"]) and words[1:2] == ["run"]:
        words = words[2:]
        return [] if only_reports(words) else words
    if only_reports(words):
        return []
    installer = r"(pip3?|uv pip|\S+ -m pip) install|(uv|poetry|pdm) (install|sync)"
    return [] if re.match(rf"({installer})( |$)", " ".join(words)) else words


def written(tox_env: Any, *keys: str) -> str:
    """One of tox's settings as the project wrote it, in lower case. The first loader, which is ours, would hide it."""
    for loader in tox_env.conf.loaders[1:]:
        for key in set(keys) & loader.found_keys():
            try:
                return str(loader.load_raw(key, None, tox_env.name)).strip().lower()
            except KeyError:
                # It holds only for other environments.
                continue
    return ""


def wants_a_copy(tox_env: Any) -> bool:
    """Whether tox itself would install a built package. Else the project is installed in place."""
    usual = "editable" if "lock" in written(tox_env, "runner") else "wheel"
    switches = written(tox_env, "skip_install"), written(tox_env, "use_develop", "usedevelop")
    is_off = tox_env.core["no_package"] or "true" in switches
    return not is_off and (written(tox_env, "package") or usual) in ("sdist", "wheel", "sdist-wheel", "uv")


def tox(environment: str, project: str = "") -> None:
    import fnmatch
    import subprocess
    import tempfile
    import types

    # Settings may hold only for some versions, which tox tells by the environment's name.
    environment = re.sub(r"^py(?=-|$)", f"py{sys.version_info.major}{sys.version_info.minor}", environment)
    nothing = importlib.import_module("tox.config.types").Command(["python", "-S", "-c", "pass"])
    loader = importlib.import_module("tox.config.loader.memory").MemoryLoader(
        skip_install=True,
        install_command=nothing,
        list_dependencies_command=nothing,
        # A check has none of the host's variables to keep out, and its test adapters need their own.
        pass_env=["*"],
    )

    # Another runner, such as uv's, differs only in how it installs. tox looks up that of every environment.
    runners = importlib.import_module("tox.tox_env.register").REGISTER
    named = runners.runner
    runners.runner = lambda _: named("virtualenv")

    def tox_add_core_config(state: Any) -> None:
        state.conf.memory_seed_loaders[environment].append(loader)

    def tox_before_run_commands(tox_env: Any) -> None:
        for commands in (tox_env.conf[key] for key in ("commands_pre", "commands", "commands_post")):
            for command in commands:
                command.args = offline(command.args)
            commands[:] = [command for command in commands if command.args]
        packages = next(VENV.glob("lib/python*/site-packages"))
        (tox_env.env_site_package_dir() / "layer.pth").write_text(f"import site; site.addsitedir({str(packages)!r})\n")
        # Runners and tests behave differently with these, which tox keeps from them unless it is told otherwise.
        passed = re.findall(r"[\w*]+", written(tox_env, "pass_env", "passenv"))
        for name in ("CI", "USER", "SHELL"):
            if not any(fnmatch.fnmatch(name.lower(), pattern) for pattern in passed) and name not in tox_env.conf["set_env"]:
                tox_env.environment_variables.pop(name, None)
        if project:
            copy_into = [str(tox_env.env_dir)] if wants_a_copy(tox_env) else []
            if subprocess.run([sys.executable, __file__, "install", project, *copy_into], check=False).returncode:
                raise importlib.import_module("tox.tox_env.errors").Fail("the project could not be installed")
        for program in (VENV / "bin").iterdir():
            copy = tox_env.env_bin_dir() / program.name
            # Not a link: Python would follow it, and a script may compare its own folder with the first of sys.path.
            if program.is_file() and not copy.exists():
                start = re.escape(f"#!{VENV}/bin/python".encode())
                copy.write_bytes(re.sub(rb"\A" + start + rb"[\d.]*", f"#!{tox_env.env_python()}".encode(), program.read_bytes()))
                copy.chmod(0o755)

    plugin = sys.modules["countersign_tox"] = types.ModuleType("countersign_tox")
    for hook in (tox_add_core_config, tox_before_run_commands):
        setattr(plugin, hook.__name__, importlib.import_module("tox.plugin").impl(hook))
    # tox takes plug-ins only from installed packages.
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "countersign_tox-1.dist-info")
        package.mkdir()
        (package / "METADATA").write_text("Name: countersign_tox\nVersion: 1\n")
        (package / "entry_points.txt").write_text("[tox]\ncountersign = countersign_tox\n")
        sys.path.append(folder)
        os.environ["VIRTUALENV_NO_SEED"] = "1"
        # Else a Python that is not there, or another platform's environment, is skipped with success.
        options = ["--no-provision", "--skip-missing-interpreters=false"]
        importlib.import_module("tox.run").run(["run", *options, "-e", environment])


def nox(session: str) -> None:
    # A session may ask where its virtualenv is, which nox knows only of those that it made.
    given = importlib.import_module("nox.virtualenv").PassthroughEnv
    given.location, given.bin_paths = str(VENV), [str(VENV / "bin")]
    sessions = importlib.import_module("nox.sessions").Session
    run = sessions.run

    def run_offline(self: Any, *words: Any, **options: Any) -> Any:
        if not all(isinstance(word, str) for word in words):
            return run(self, *words, **options)
        left = offline(list(words))
        return run(self, *left, **options) if left else None

    sessions.run = run_offline
    sys.argv[:] = ["nox", "--no-venv", "--no-install", "--sessions", session]
    importlib.import_module("nox.__main__").main()


if __name__ == "__main__":
    steps: list[Any] = [install, tox, nox]
    next(step for step in steps if step.__name__ == sys.argv[1])(*sys.argv[2:])
