"""The two stages of a Python layer. Runs on the project's own Python, 3.8 or later.

download   through the gateway: has uv install wheels, and fetches source packages without running them
build      with no network: builds those source packages and asks for another download, or else finishes the virtualenv

Where neither the host nor the index has uv, pip installs.
"""

from __future__ import annotations

import contextlib
import hashlib
import html
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.parse
import urllib.request
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from platform import python_version
from typing import Any

sys.path.append(os.path.dirname(__file__))
from steps import VENV, find_pip, parse_toml, vendored

# Asks for another download, now that more wheels are at hand.
AGAIN = 75
WHEELS, SOURCES, BUILT = Path("wheels"), Path("sources"), Path("wheels/built.json")
# What builds asked for only once they ran, as by `setup_requires`.
LATE_TOOLS = Path("wheels/late-tools.txt")
PYTHON = str(VENV / "bin/python")
DEFAULT_BACKEND = ["setuptools"]
OLDEST_UV = (0, 8)
# A marker that takes a package out.
NEVER = "python_version < '0'"
REQUEST: dict[str, Any] = json.loads(Path("wanted.json").read_text())


def download(uv: str | None = None) -> None:
    WHEELS.mkdir(exist_ok=True)
    SOURCES.mkdir()
    for number, package in enumerate(REQUEST["direct"]):
        if not direct_wheel(number):
            download_direct(number, package)
    if any(SOURCES.iterdir()) or not requirements():
        return
    uv = usable_uv(uv) or download_uv()
    if uv:
        install_with_uv(uv)
    elif REQUEST["overrides"]:
        sys.exit("error: the project overrides versions, which takes uv; install uv, or put it in your index")
    else:
        download_wheels(pip_arguments(), WHEELS)
        for wheel in WHEELS.glob("*.whl"):
            name = wheel.name.split("-")[0]
            if canonical(name) not in built_names():
                check_hash(wheel, locked_hashes(name))


def build() -> None:
    sources = sorted(path for path in SOURCES.iterdir() if path.name != "tools")
    if sources:
        # One may be a tool for building another, which is then downloaded and tried again.
        built = [build_wheel(source) for source in sources]
        shutil.rmtree(SOURCES)
        sys.exit(AGAIN if any(built) else 1)
    if not installed():
        venv.create(VENV, symlinks=True)
        if requirements() and not pip("install", "--no-index", "--no-compile", *pip_arguments(), python=PYTHON)[0]:
            sys.exit(1)
    packages = next(VENV.glob("lib/python*/site-packages"))
    shutil.copy(VENV.parent / "countersign.pth", packages)
    own = [name for name in installed() if name in map(canonical, REQUEST["own"])]
    if own and not pip("uninstall", "--yes", *own, python=PYTHON)[0]:
        sys.exit(1)
    # Each check would else compile what it imports anew. Some packages hold files that are not meant to compile.
    subprocess.run([sys.executable, "-I", "-W", "ignore", "-m", "compileall", "-qq", "-j0", str(packages)], check=False)
    Path("installed.json").write_text(json.dumps(installed()))
    shutil.rmtree(WHEELS)
    shutil.rmtree("committed", ignore_errors=True)


# What is asked for


def requirements() -> list[str]:
    unnamed = [number for number, package in enumerate(REQUEST["direct"]) if not package["name"]]
    return by_name(REQUEST["requirements"]) + [direct_requirement(number) for number in unnamed]


def direct_requirements() -> list[str]:
    """Whoever asks for one of these names gets that wheel, and never a registry's package."""
    return [direct_requirement(number) for number in range(len(REQUEST["direct"]))]


def direct_requirement(number: int) -> str:
    (wheel,) = direct_wheel(number)
    name = canonical(REQUEST["direct"][number]["name"] or wheel.name.split("-")[0])
    asked = [parse(text) for text in REQUEST["requirements"]]
    extras = ",".join(sorted({extra for one in asked if canonical(one.name) == name for extra in one.extras}))
    (named,) = by_name([f"{name}[{extras}]"])
    return f"{named} @ {wheel.absolute().as_uri()}"


def direct_wheel(number: int) -> list[Path]:
    return sorted((WHEELS / f"direct-{number}").glob("*.whl"))[:1]


def by_name(texts: list[str]) -> list[str]:
    """Leaves nothing that an installer could take for an option, a path or a URL."""
    for text in texts:
        if parse(text).url or re.search(r"\.(zip|tar|tgz|gz|bz2|xz|whl)$", parse(text).name):
            sys.exit(f"error: {text} does not come from a registry")
        # A marker's string may hold anything, and is written back with no escapes.
        if not re.fullmatch(r'(?:[\w.,;!=<>~*+()\[\]"-]| (?!-))+', str(parse(text)), re.ASCII):
            sys.exit(f"error: {text!r} has a character that no version or marker needs; take it out")
    return [str(parse(text)) for text in texts]


def locked_hashes(name: str) -> list[str]:
    pins = REQUEST["constraints"].items()
    return [one for text, hashes in pins if canonical(parse(text).name) == canonical(name) for one in hashes]


def parse(requirement: str) -> Any:
    return vendored("packaging.requirements").Requirement(requirement)


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def listed(file: str, lines: list[str]) -> str:
    if not all(line.isprintable() for line in lines):
        sys.exit(f"error: a line for {file} holds a line break or a control character")
    Path(file).write_text("".join(f"{line}\n" for line in lines))
    return file


def indexes() -> list[str]:
    return [os.environ["PIP_INDEX_URL"], *os.environ.get("PIP_EXTRA_INDEX_URL", "").split()]


def installed() -> dict[str, str]:
    names = [path.name[: -len(".dist-info")] for path in VENV.glob("lib/python*/site-packages/*.dist-info")]
    return {canonical(name.rpartition("-")[0]): name.rpartition("-")[2] for name in names}


def run(command: list[str], settings: dict[str, str]) -> tuple[bool, str]:
    env = {**os.environ, **settings}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env, check=False)
    return done.returncode == 0, done.stdout.decode(errors="replace")


# uv


def usable_uv(program: str | None) -> str | None:
    said = run([program, "--version"], {})[1] if program else ""
    return program if tuple(map(int, re.findall(r"\d+", said)[:2])) >= OLDEST_UV else None


def download_uv() -> str | None:
    folder = Path(os.environ["TMPDIR"], "uv")
    wanted = "uv>=" + ".".join(map(str, OLDEST_UV))
    options = ["--isolated", "--only-binary=:all:", "--no-deps", f"--index-url={os.environ['TOOLS_INDEX_URL']}", "-d", str(folder)]
    if not pip("download", "--no-input", "--disable-pip-version-check", *options, wanted, quiet=True)[0]:
        print("The index has no uv, so pip installs.", flush=True)
        return None
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        program = wheel.extract(next(name for name in wheel.namelist() if name.endswith("/scripts/uv")), folder)
    os.chmod(program, 0o755)
    return program


def install_with_uv(uv: str) -> None:
    """One call installs: a later one would start the virtualenv's Python, and so run what a package has put there."""
    venv.create(VENV, symlinks=True)
    pins = []
    for pin, hashes in zip(by_name(list(REQUEST["constraints"])), REQUEST["constraints"].values()):
        # A wheel that was built here has another hash than its source package, which was checked.
        hashes = [] if canonical(parse(pin).name) in built_names() else hashes
        pins.append(" ".join([pin, *(f"--hash={one}" for one in hashes)]))
    direct = direct_requirements()
    replaced = {canonical(parse(text).name) for text in direct}
    overrides = [text for text in by_name(REQUEST["overrides"]) if canonical(parse(text).name) not in replaced]
    # A plug-in may ask for the project itself, whose copies fit no lockfile.
    own = [name for name in REQUEST["own"] if re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", canonical(name))]
    overrides += [f"{name} ; {NEVER}" for name in by_name(REQUEST["refused"]) + own]
    *others, last = indexes()
    cache = VENV.parent / "cache"
    command = [uv, "pip", "install", "--python", PYTHON, "--no-config", "--no-build", "--cache-dir", str(cache)]
    # As pip does, it takes the best version in any of the user's indexes.
    command += ["--index-strategy=unsafe-best-match", *(f"--index={one}" for one in others), f"--default-index={last}"]
    command += ["--find-links", str(WHEELS), "-r", listed("requirements.txt", requirements())]
    command += ["--no-deps"] if REQUEST["is_complete"] else []
    command += ["-c", listed("constraints.txt", pins)] if pins else []
    settings = {"UV_NO_WRAP": "1", "UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "hardlink"}
    without_wheels: list[str] = []
    while True:
        # uv stops at the first package with no wheel. Resolving without it shows the next, so all are built in one round.
        left_out = overrides + direct + [f"{name} ; {NEVER}" for name in without_wheels]
        options = ["--override", listed("overrides.txt", left_out)] if left_out else []
        done, said = run(command + options + (["--dry-run"] if without_wheels else []), settings)
        lacking = sorted(set(re.findall(r"Wheels are required for `([\w.-]+)`", said)) - set(without_wheels))
        if done or not lacking:
            break
        for name in lacking:
            # What it asked for, as in `docopt>=0.6` or `docopt==0.6.2`.
            bounds = re.findall(rf"(?:depends on|you require|and) {re.escape(name)}(?:\[[^]]*\])?([<>=~][^\s]*[\d*])", said)
            download_source(name + "".join(bounds[-1:]))
        without_wheels += lacking
        venv.create(VENV, symlinks=True, clear=True)
    shutil.rmtree(cache, ignore_errors=True)
    if without_wheels:
        return
    later = later_sources() if done else []
    if not later:
        print(said, end="", flush=True)
        sys.exit(0 if done else 1)
    for text in later:
        download_source(text)
    venv.create(VENV, symlinks=True, clear=True)


def later_sources() -> list[str]:
    """Told not to build, uv goes back to the last release with a wheel. These are the ones that it would else have taken."""
    version_of = vendored("packaging.version").Version
    texts = [*REQUEST["requirements"], *REQUEST["constraints"], *REQUEST["overrides"]]
    for file in VENV.glob("lib/python*/site-packages/*.dist-info/METADATA"):
        texts += re.findall(r"^Requires-Dist: (.+)", file.read_text("utf-8", "replace"), re.MULTILINE)
    bounds: dict[str, list[Any]] = {}
    for text in texts:
        with contextlib.suppress(ValueError):
            requirement = parse(text)
            bounds.setdefault(canonical(requirement.name), []).extend(requirement.specifier)
    direct = {canonical(parse(text).name) for text in direct_requirements()}

    tags = vendored("packaging.tags")
    supported = set(tags.sys_tags())

    def is_a_wheel_for_here(file: str) -> bool:
        tag = re.search(r"-([^-]+-[^-]+-[^-]+)\.whl$", urllib.parse.unquote(file))
        return bool(tag and supported & tags.parse_tag(tag[1]))

    def later(name: str, version: str) -> str | None:
        if name in built_names() or name in direct or any(bound.operator == "==" for bound in bounds.get(name, [])):
            return None
        releases = releases_of(name, after=version_of(version))
        allowed = [one for one in releases if not one.is_prerelease and all(one in bound for bound in bounds.get(name, []))]
        files = releases[max(allowed)] if allowed else {}
        must_be_built = any(not file.endswith(".whl") for file in files) and not any(map(is_a_wheel_for_here, files))
        return f"{name}=={max(allowed)}" if must_be_built else None

    with ThreadPoolExecutor(8) as pool:
        return [text for text in pool.map(lambda package: later(*package), installed().items()) if text]


# pip, which also builds source packages


def pip(*arguments: str, python: str = sys.executable, quiet: bool = False) -> tuple[bool, str]:
    settings = {"PIP_NO_INPUT": "1", "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    start = [__file__, "pip_alone"] if arguments[0] == "download" else [f"{find_pip()}/pip"]
    done, said = run([python, "-I", *start, *arguments], settings)
    print("" if quiet else said, end="", flush=True)
    return done, said


def pip_alone(*arguments: str) -> None:
    """pip, unable to start a process. That is how it would run a source package that a wheel names by URL."""

    def refuse(event: str, _: object) -> None:
        if event in ("subprocess.Popen", "os.exec", "os.fork", "os.posix_spawn", "os.system"):
            raise PermissionError("nothing may be run while packages are downloaded")

    sys.addaudithook(refuse)
    sys.path.insert(0, find_pip())
    sys.exit(importlib.import_module("pip._internal.cli.main").main(list(arguments)))


def pip_arguments() -> list[str]:
    places = [re.sub(r"\[.*?\]", "", text, count=1) for text in direct_requirements()]
    refused = [f"{name}<0" for name in by_name(REQUEST["refused"])]
    constraints = listed("constraints.txt", by_name(list(REQUEST["constraints"])) + places + refused)
    alone = ["--no-deps"] if REQUEST["is_complete"] else []
    return ["--find-links", str(WHEELS), "-c", constraints, *alone, *requirements()]


def download_wheels(arguments: list[str], folder: Path) -> None:
    """pip would run a source package to learn its metadata, so it is only ever asked for wheels."""
    fetched, said = pip("download", "--only-binary=:all:", "--progress-bar=off", "-d", str(folder), *arguments)
    if fetched:
        return
    lacking = re.search(r"No matching distribution found for (.+)|The user requested \(constraint\) (.+)", said)
    if not lacking:
        sys.exit(1)
    download_source((lacking[1] or lacking[2]).strip())


# Source packages, and packages from no registry


def download_direct(number: int, package: dict[str, Any]) -> None:
    folder, place = SOURCES / f"direct-{number}", package["place"]
    if package["commit"]:
        # With its history and tags, from which many packages take their version.
        git = ["git", "-C", str(folder)]
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", place, str(folder)], check=True)
        if not run([*git, "cat-file", "-e", package["commit"]], {})[0]:
            subprocess.run([*git, "fetch", "--quiet", "origin", package["commit"]], check=True)
        subprocess.run([*git, "checkout", "--quiet", "--detach", package["commit"] + "^{commit}"], check=True)
        download_tools_for(source_in(folder))
        return
    name = os.path.basename(urllib.parse.unquote(place))
    file = (WHEELS / folder.name if name.endswith(".whl") else folder) / name
    file.parent.mkdir()
    if package["hash"]:
        urllib.request.urlretrieve(place, file)
        check_hash(file, [package["hash"]])
    else:
        shutil.copy(place, file)
    if not name.endswith(".whl"):
        download_tools_for(file)


def releases_of(name: str, after: Any = None) -> dict[Any, dict[str, str]]:
    """Each version's files, with their addresses, as far as they are fit for this Python. With `after`, only later ones."""
    version_of = vendored("packaging.version").Version
    releases: dict[Any, dict[str, str]] = {}
    for index in indexes():
        try:
            page = urllib.request.urlopen(f"{index}{name}/").read().decode()
        except OSError:
            continue
        for anchor in re.findall(r'<a (?:[^>"]|"[^"]*")*>', page):
            link = html.unescape("".join(re.findall(r'href="([^"#]*)', anchor)[:1]))
            file = link.rpartition("/")[2]
            named = re.fullmatch(r"[^-]+-([^-]+)-.+\.whl|.+?-(\d[^-]*)\.(?:tar\.(?:gz|bz2|xz)|tgz|zip)", file)
            with contextlib.suppress(ValueError):
                version = version_of(named[1] or named[2] if named else "")
                pythons = html.unescape("".join(re.findall(r'data-requires-python="([^"]*)', anchor)))
                if is_fit(pythons) and (after is None or version > after and "data-yanked" not in anchor):
                    releases.setdefault(version, {})[file] = link
    return releases


def is_fit(pythons: str) -> bool:
    """As for pip, a range that cannot be read rules nothing out."""
    try:
        return python_version() in vendored("packaging.specifiers").SpecifierSet(pythons)
    except ValueError:
        return True


def download_source(text: str) -> None:
    requirement = parse(text)
    name = canonical(requirement.name)
    for pin in map(parse, [*REQUEST["constraints"], *REQUEST["requirements"]]):
        if canonical(pin.name) == name and (not pin.marker or pin.marker.evaluate()):
            requirement.specifier &= pin.specifier
    files = [(version, file, link) for version, some in releases_of(name).items() for file, link in some.items()]
    found = {version: (link, file) for version, file, link in files if not file.endswith(".whl")}
    newest = max(requirement.specifier.filter(found), default=None)
    if newest is None or (SOURCES / found[newest][1]).exists() or name in built_names():
        sys.exit(f"error: no registry has a wheel or a usable source package for {text}")
    archive = SOURCES / found[newest][1]
    print(f"Downloading the source package {archive.name}, to be built with no network", flush=True)
    urllib.request.urlretrieve(found[newest][0], archive)
    check_hash(archive, locked_hashes(name))
    download_tools_for(archive)


def download_tools_for(source: Path) -> None:
    tools = by_name(build_requirements(source))
    # Older versions of setuptools ask for wheel only once they run.
    tools += ["wheel"] if any(tool.startswith("setuptools") for tool in tools) else []
    if tools:
        download_wheels(["--find-links", str(WHEELS), *tools], SOURCES / "tools")
    # Each by itself, as two packages may want different versions.
    for tool in by_name(late_tools()):
        download_wheels(["--find-links", str(WHEELS), tool], SOURCES / "tools")


def late_tools() -> list[str]:
    return LATE_TOOLS.read_text().splitlines() if LATE_TOOLS.exists() else []


def build_requirements(source: Path) -> list[str]:
    if source.is_dir():
        text = b"".join(file.read_bytes() for file in source.glob("pyproject.toml"))
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as zipped:
            text = b"".join(zipped.read(name) for name in zipped.namelist() if name.split("/")[1:] == ["pyproject.toml"])
    else:
        with tarfile.open(source) as tarred:
            files = [tarred.extractfile(file) for file in tarred if file.name.split("/")[1:] == ["pyproject.toml"]]
            text = b"".join(file.read() for file in files if file)
    return list(parse_toml(text.decode()).get("build-system", {}).get("requires", DEFAULT_BACKEND))


def source_in(folder: Path) -> Path:
    """Of a direct package's folder: the package in its checkout, or its one archive."""
    package = REQUEST["direct"][int(folder.name.partition("-")[2])]
    return folder / (package["subdirectory"] or ".") if package["commit"] else next(folder.iterdir())


def build_wheel(source: Path) -> bool:
    """Whether it was built, or named a further tool that it needs."""
    before = set(os.listdir(WHEELS))
    source, folder = (source_in(source), WHEELS / source.name) if source.is_dir() else (source, WHEELS)
    places = ["--find-links", str(WHEELS), "--find-links", str(SOURCES / "tools")]
    done, said = pip("wheel", "--no-index", "--no-deps", *places, "-w", str(folder), str(source.absolute()))
    lacking = [] if done else re.findall(r"No matching distribution found for (.+)", said)
    further = sorted({tool.strip() for tool in lacking} - set(late_tools()))
    listed(str(LATE_TOOLS), late_tools() + further)
    new = [canonical(file.split("-")[0]) for file in set(os.listdir(WHEELS)) - before if file.endswith(".whl")]
    BUILT.write_text(json.dumps([*built_names(), *new]))
    return done or bool(further)


def built_names() -> list[str]:
    return list(json.loads(BUILT.read_text())) if BUILT.exists() else []


def check_hash(file: Path, accepted: list[str]) -> None:
    content = file.read_bytes()
    algorithms = {one.partition(":")[0] for one in accepted}
    if accepted and not any(f"{name}:{hashlib.new(name, content).hexdigest()}" in accepted for name in algorithms):
        sys.exit(f"error: {file.name} does not have the hash that the project gives")


if __name__ == "__main__":
    stages: list[Any] = [download, pip_alone, build]
    next(stage for stage in stages if stage.__name__ == sys.argv[1])(*sys.argv[2:])
