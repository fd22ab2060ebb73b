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


def install(folder: str) -> None:
    """PEP 660, without pip, whose start alone takes longer than many test suites."""
    import contextlib
    import io
    import tempfile
    import zipfile

    os.chdir(folder)
    manifest = Path("pyproject.toml")
    system = parse_toml(manifest.read_text("utf-8-sig")).get("build-system", {}) if manifest.exists() else {}
    sys.path[:1] = [os.path.abspath(path) for path in system.get("backend-path", [])]
    module, _, attribute = system.get("build-backend", "setuptools.build_meta:__legacy__").partition(":")
    said = io.StringIO()
    with tempfile.TemporaryDirectory() as output:
        try:
            with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
                backend = importlib.import_module(module)
                backend = getattr(backend, attribute) if attribute else backend
                name = (getattr(backend, "build_editable", None) or backend.build_wheel)(output)
        except BaseException:
            print(said.getvalue(), file=sys.stderr)
            raise
        with zipfile.ZipFile(os.path.join(output, name)) as wheel:
            wheel.extractall(next(VENV.glob("lib/python*/site-packages")))
            entries = [wheel.read(file).decode() for file in wheel.namelist() if file.endswith("/entry_points.txt")]
            scripts = {Path(file).name: wheel.read(file) for file in wheel.namelist() if re.fullmatch(SCRIPT, file)}
    for section in re.findall(r"^\[(?:console|gui)_scripts\]\n(.*?)(?=^\[|\Z)", "".join(entries), re.MULTILINE | re.DOTALL):
        for command, module, function in re.findall(r"^([\w.-]+) *= *([\w.]+):([\w.]+)", section, re.MULTILINE):
            call = f"import sys\nfrom {module} import {function.split('.')[0]}\nsys.exit({function}())\n"
            scripts[command] = f"#!python\n{call}".encode()
    for command, code in scripts.items():
        script = VENV / "bin" / command
        script.write_bytes(re.sub(rb"\A#!pythonw?", f"#!{VENV}/bin/python".encode(), code))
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


def tox(environment: str) -> None:
    import shutil
    import tempfile
    import types

    # Settings may hold only for some versions, which tox tells by the environment's name.
    environment += f"{sys.version_info.major}{sys.version_info.minor}" if environment == "py" else ""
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
        for program in (VENV / "bin").iterdir():
            # Not a link: Python would follow it, and a script may compare its own folder with the first of sys.path.
            if program.is_file() and not (tox_env.env_bin_dir() / program.name).exists():
                shutil.copy(program, tox_env.env_bin_dir())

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
