"""The steps of a Python dependency layer. Runs on the project's own Python, 3.8 or later.

settings   on the host: prints pip's indexes, proxy and certificates
download   through the gateway: fetches wheels, and source packages without running them
build      with no network: builds those source packages, or else fills the virtualenv
install    at the start of a check: installs one of the project's own packages, in place
tox        as a check: has tox run one of its environments, with the virtualenv's packages in place of any that it would install
nox        as a check: the same for a session of nox
"""

from __future__ import annotations

import glob
import importlib
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

# Asks for another download, now that more wheels are at hand.
AGAIN = 75
VENV = Path(__file__ if "__file__" in globals() else ".").parent / "venv"
WHEELS, SOURCES, BUILT = Path("wheels"), Path("sources"), Path("wheels/built.json")
DEFAULT_BACKEND = ["setuptools"]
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
    sys.path.insert(0, find_pip())
    return importlib.import_module(f"pip._vendor.{name}")


def parse_toml(text: str) -> dict[str, Any]:
    library = importlib.import_module("tomllib") if sys.version_info >= (3, 11) else vendored("tomli")
    return dict(library.loads(text))


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def pip(*arguments: str, python: str = sys.executable) -> tuple[bool, str]:
    import subprocess

    settings = {"PIP_NO_INPUT": "1", "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    start = [__file__, "pip_alone"] if arguments[0] == "download" else [f"{find_pip()}/pip"]
    command = [python, "-I", *start, *arguments]
    env = {**os.environ, **settings}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, check=False)
    said = done.stdout.decode(errors="replace")
    print(said, end="", flush=True)
    return done.returncode == 0, said


def pip_alone(*arguments: str) -> None:
    """pip, unable to start a process. That is how it would run a source package that a wheel names by URL."""

    def refuse(event: str, _: object) -> None:
        if event in ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.system"):
            raise PermissionError("nothing may be run while packages are downloaded")

    sys.addaudithook(refuse)
    sys.path.insert(0, find_pip())
    sys.exit(importlib.import_module("pip._internal.cli.main").main(list(arguments)))


def settings() -> None:
    try:
        importlib.import_module("pip")
    except ImportError:
        sys.path.insert(0, find_pip())
    options, _ = importlib.import_module("pip._internal.commands").create_command("download").parse_args([])
    indexes = [] if options.no_index else [options.index_url, *options.extra_index_urls]
    # uv's users may have told only uv.
    own = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    bundles = [options.cert, os.environ.get("REQUESTS_CA_BUNDLE"), os.environ.get("CURL_CA_BUNDLE")]
    reported = {
        "indexes": [own, *indexes[1:]] if own else indexes,
        "proxy": options.proxy or None,
        "certificates": [bundle for bundle in bundles if bundle],
    }
    print(json.dumps(reported))


def by_name(requirements: list[str]) -> list[str]:
    """Leaves nothing that pip could take for an option, a path or a URL."""
    parse = vendored("packaging.requirements").Requirement
    for requirement in requirements:
        if parse(requirement).url or re.search(r"\.(zip|tar|tgz|gz|bz2|xz|whl)$", parse(requirement).name):
            sys.exit(f"{requirement} does not come from a registry")
    return [str(parse(requirement)) for requirement in requirements]


def wanted() -> tuple[dict[str, Any], list[str]]:
    """The request, and pip's arguments for it."""
    request = json.loads(Path("wanted.json").read_text())
    Path("constraints.txt").write_text("\n".join(by_name(list(request["constraints"]))))
    return request, ["--find-links", str(WHEELS), "-c", "constraints.txt", *by_name(request["requirements"])]


def download() -> None:
    WHEELS.mkdir(exist_ok=True)
    request, arguments = wanted()
    if request["requirements"]:
        download_wheels(arguments, WHEELS, request)
    built = json.loads(BUILT.read_text()) if BUILT.exists() else []
    for wheel in WHEELS.glob("*.whl"):
        name, version = wheel.name.split("-")[:2]
        if wheel.name not in built:
            check_hash(wheel, name, version, request)


def download_wheels(arguments: list[str], folder: Path, request: dict[str, Any]) -> None:
    """pip would run a source package to learn its metadata, so it is only ever asked for wheels."""
    fetched, said = pip("download", "--only-binary=:all:", "--progress-bar=off", "-d", str(folder), *arguments)
    if fetched:
        return
    lacking = re.search(r"No matching distribution found for (.+)|The user requested \(constraint\) (.+)", said)
    if not lacking:
        sys.exit(1)
    archive = download_source((lacking[1] or lacking[2]).strip(), request)
    tools = by_name(build_requirements(archive))
    # Older versions of setuptools ask for wheel only once they run.
    tools += ["wheel"] if any(tool.startswith("setuptools") for tool in tools) else []
    if tools:
        download_wheels(["--find-links", str(WHEELS), *tools], SOURCES / "tools", request)


def download_source(text: str, request: dict[str, Any]) -> Path:
    import html
    import urllib.request

    requirement = vendored("packaging.requirements").Requirement(text)
    versions, name = vendored("packaging.version"), canonical(requirement.name)
    for pin in map(vendored("packaging.requirements").Requirement, request["constraints"]):
        if canonical(pin.name) == name and (not pin.marker or pin.marker.evaluate()):
            requirement.specifier &= pin.specifier
    found: dict[Any, tuple[str, str]] = {}
    for index in [os.environ["PIP_INDEX_URL"], *os.environ.get("PIP_EXTRA_INDEX_URL", "").split()]:
        try:
            page = urllib.request.urlopen(f"{index}{name}/").read().decode()
        except OSError:
            continue
        for link, file, version in re.findall(r'href="([^"#]*/([^"#/]*?-(\d[^"#/-]*)\.(?:tar\.gz|zip)))', page):
            try:
                found[versions.Version(version)] = (html.unescape(link), file)
            except ValueError:
                continue
    newest = max(requirement.specifier.filter(found), default=None)
    if newest is None or (SOURCES / found[newest][1]).exists() or built_before(name):
        sys.exit(f"no registry has a wheel or a usable source package for {text}")
    SOURCES.mkdir(exist_ok=True)
    archive = SOURCES / found[newest][1]
    print(f"Downloading the source package {archive.name}, to be built with no network", flush=True)
    urllib.request.urlretrieve(found[newest][0], archive)
    check_hash(archive, name, str(newest), request)
    return archive


def built_before(name: str) -> bool:
    return BUILT.exists() and any(canonical(wheel.split("-")[0]) == name for wheel in json.loads(BUILT.read_text()))


def build_requirements(archive: Path) -> list[str]:
    import tarfile
    import zipfile

    text = b""
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            text = b"".join(zipped.read(name) for name in zipped.namelist() if name.split("/")[1:] == ["pyproject.toml"])
    else:
        with tarfile.open(archive) as tarred:
            files = [tarred.extractfile(file) for file in tarred if file.name.split("/")[1:] == ["pyproject.toml"]]
            text = b"".join(file.read() for file in files if file)
    return list(parse_toml(text.decode()).get("build-system", {}).get("requires", DEFAULT_BACKEND))


def check_hash(file: Path, name: str, version: str, request: dict[str, Any]) -> None:
    import hashlib

    parse = vendored("packaging.requirements").Requirement
    pins = [(parse(text), hashes) for text, hashes in request["constraints"].items() if hashes]
    accepted = [one for pin, hashes in pins if canonical(pin.name) == canonical(name) for one in hashes]
    if accepted and hashlib.sha256(file.read_bytes()).hexdigest() not in accepted:
        sys.exit(f"{file.name} ({name} {version}) does not have the hash that the lockfile gives")


def build() -> None:
    import shutil
    import venv

    archives = sorted(path for path in SOURCES.glob("*") if path.is_file())
    if archives:
        # One may be a tool for building another, which is then downloaded and tried again.
        before = set(os.listdir(WHEELS))
        places = ["--find-links", str(WHEELS), "--find-links", str(SOURCES / "tools")]
        done = [pip("wheel", "--no-index", "--no-deps", *places, "-w", str(WHEELS), str(one))[0] for one in archives]
        earlier = json.loads(BUILT.read_text()) if BUILT.exists() else []
        BUILT.write_text(json.dumps([*earlier, *(set(os.listdir(WHEELS)) - before)]))
        shutil.rmtree(SOURCES)
        sys.exit(AGAIN if any(done) else 1)
    request, arguments = wanted()
    venv.create(VENV, symlinks=True)
    python = str(VENV / "bin/python")
    shutil.copy(VENV.parent / "countersign.pth", next(VENV.glob("lib/python*/site-packages")))
    if request["requirements"] and not pip("install", "--no-index", *arguments, python=python)[0]:
        sys.exit(1)
    own = [name for name in installed() if canonical(name) in map(canonical, request["own"])]
    if own and not pip("uninstall", "--yes", *own, python=python)[0]:
        sys.exit(1)
    Path("installed.json").write_text(json.dumps(installed()))
    shutil.rmtree(WHEELS)


def installed() -> dict[str, str]:
    names = [path.name[: -len(".dist-info")] for path in VENV.glob("lib/python*/site-packages/*.dist-info")]
    return {canonical(name.rpartition("-")[0]): name.rpartition("-")[2] for name in names}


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
    sys.argv[:] = ["nox", "--no-venv", "--no-install", "--sessions", session]
    importlib.import_module("nox.__main__").main()


if __name__ == "__main__":
    steps: list[Any] = [settings, download, pip_alone, build, install, tox, nox]
    next(step for step in steps if step.__name__ == sys.argv[1])(*sys.argv[2:])
