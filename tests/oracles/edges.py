"""Prints the edges that an outside tool finds in the working folder, as JSON.

`files` are those that the tool looked at. Each of `edges` is a pair of paths.
Usage: edges.py grimp PACKAGE | cruiser DEPCRUISE ARGUMENT... | go | jdeps CLASSES... | rustc
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

Found = tuple[set[str], set[tuple[str, str]]]


def output(*argv: str, **env: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | env).stdout


def by_grimp(package: str) -> Found:
    import grimp

    def path(module: str) -> str:
        stem = module.replace(".", "/")
        return f"{stem}/__init__.py" if Path(stem, "__init__.py").exists() else f"{stem}.py"

    sys.path.insert(0, ".")
    graph = grimp.build_graph(package, cache_dir=None)
    pairs = {
        (path(one), path(other)) for one in graph.modules for other in graph.find_modules_directly_imported_by(one)
    }
    return {path(module) for module in graph.modules}, pairs


def by_cruiser(program: str, *arguments: str) -> Found:
    modules = json.loads(output(program, "--no-config", "--ts-pre-compilation-deps", "-T", "json", *arguments))[
        "modules"
    ]
    ours = [module for module in modules if Path(module["source"]).is_file()]
    pairs = {(module["source"], used["resolved"]) for module in ours for used in module["dependencies"]}
    files = {module["source"] for module in ours}
    return files, {pair for pair in pairs if pair[1] in files}


def by_go() -> Found:
    """From package to package, by their folders. The working folder is a copy of GOROOT/src."""
    template = '{{.ImportPath}}|{{join .GoFiles " "}}|{{join .Imports " "}}'
    files, pairs = set(), set()
    for line in output("go", "-C", "/", "list", "-f", template, "std", CGO_ENABLED="0").splitlines():
        package, sources, imports = line.split("|")
        files |= {f"{package}/{name}" for name in sources.split()}
        pairs |= {(package, imported) for imported in imports.split()}
    return files, pairs


def by_jdeps(*classes: str) -> Found:
    """A class belongs to the source file that the compiler recorded in it."""
    sources = {}
    for path in sorted([*Path().rglob("*.java"), *Path().rglob("*.kt")]):
        package = re.search(r"^package\s+([\w.]+)", path.read_text(errors="replace"), re.MULTILINE)
        sources[package[1] if package else "", path.name] = str(path)
    listed = output("jdeps", "-v", "-filter:none", "--multi-release", "base", "--ignore-missing-deps", *classes)
    uses = re.findall(r"^\s+(\S+)\s+->\s+(\S+)", listed, re.MULTILINE)
    names = sorted({name for name, _ in uses if "." in name and not name.endswith("-info")})
    described = output("javap", "-cp", ":".join(classes), *names)
    recorded = re.findall(r'^Compiled from "(.*)"\n.*?(?:class|interface) ([\w.$-]+)', described, re.MULTILINE)
    homes = {name: sources[key] for file, name in recorded if (key := (name.rpartition(".")[0], file)) in sources}
    return set(homes.values()), {(homes[one], homes[other]) for one, other in uses if one in homes and other in homes}


def by_rustc() -> Found:
    """Each `mod`, and each path that is written in the source, as the compiler resolved it in the library and its tests."""
    tree = output(
        "cargo", "rustc", "-q", "--lib", "--profile", "test", "--", "-Zunpretty=hir-tree", RUSTC_BOOTSTRAP="1"
    )
    tree = re.sub(r"\n +", " ", tree)
    own = r"DefId\(0:\d+ ~ \w+\[\w+\]((?:::[\w{}#]+)*)\)"
    modules = dict(re.findall(rf"^{own} => [^\n]*? (?:Crate|Mod)\([^\n]*?inner_span: ([^:]+):", tree, re.MULTILINE))

    def home(path: str) -> str:
        return os.path.normpath(modules[path]) if path in modules else home(path.rpartition("::")[0])

    pairs = {(home(path.rpartition("::")[0]), home(path)) for path in modules}
    for file, meanings in re.findall(r"Path \{ span: ([^:]+):[\d: ]+ \(#0\), res: (.*?) segments:", tree):
        if not meanings.startswith("SelfTy") and not meanings.startswith("SelfCtor"):
            pairs |= {(os.path.normpath(file), home(path)) for path in re.findall(own, meanings)}
    return {home(path) for path in modules}, pairs


TOOLS: dict[str, Callable[..., Found]] = {
    "grimp": by_grimp,
    "cruiser": by_cruiser,
    "go": by_go,
    "jdeps": by_jdeps,
    "rustc": by_rustc,
}

if __name__ == "__main__":
    seen, edges = TOOLS[sys.argv[1]](*sys.argv[2:])
    json.dump({"files": sorted(seen), "edges": sorted(edge for edge in edges if edge[0] != edge[1])}, sys.stdout)
