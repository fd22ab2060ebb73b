"""Drives countersign as a person or an MCP host would, and looks at what it leaves on the machine."""

import json
import os
import pty
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

BINARY = "/payload/countersign"
CGROUPS = Path("/sys/fs/cgroup")
PHRASE = re.compile(r"RUN [0-9a-f]{40} [0-9a-f]{64}")
# Emulation is slow: memory is small so that it fills soon, and time is long except where it is the point.
PROFILE = """cpu_millicores = {cpu}
processors = 2
memory_mib = 48
scratch_mib = 8
tasks = {tasks}
wall_seconds = {seconds}
output_kib = 48
flood_mib = 1
source_files = 5000
source_kib = 65536
"""
PROFILES = {"small": (1500, 16, 300), "brief": (200, 16, 8), "pools": (1500, 64, 600)}


def expect(claim: str, found: object, wanted: object = True, context: object = "") -> None:
    """Prints the line that run.sh counts."""
    if found == wanted:
        print(f"ok      {claim}", flush=True)
    else:
        print(f"FAILED  {claim}: wanted {wanted!r}, found {found}\n{context}", flush=True)


def until(holds: Callable[[], object], seconds: int = 120) -> bool:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.3)
    return True


def shell(script: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(script, shell=True, text=True, capture_output=True, check=False)


def fix_in(hint: str) -> str:
    """The command that a hint says to run."""
    return re.search(r"Run `(.*?)`", hint)[1]


class Terminal:
    """`countersign run` on a pseudo-terminal. Its JSON goes to a file, apart from the prompt."""

    def __init__(self, checks: dict[str, str], profile: str = "small", through: Sequence[str] = ()) -> None:
        options = [f"--check={name}={command}" for name, command in checks.items()]
        argv = [*through, BINARY, "run", "--json", "--profile", profile, *options]
        self.result = Path.home() / "result.json"
        self.screen = ""
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            os.dup2(os.open(self.result, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
            os.execvp(argv[0], argv)

    def read(self) -> bool:
        try:
            text = os.read(self.terminal, 65536)
        except OSError:
            return False
        self.screen += text.decode(errors="replace")
        return bool(text)

    def approve(self) -> "Terminal":
        while "Phrase" not in self.screen:
            if not self.read():
                raise RuntimeError(f"no prompt came: {self.screen}{self.result.read_text()}")
        os.write(self.terminal, PHRASE.search(self.screen)[0].encode() + b"\n")
        return self

    def wait(self) -> int:
        while self.read():
            pass
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        os.close(self.terminal)
        return status

    def finish(self) -> tuple[int, Any]:
        return self.wait(), json.loads(self.result.read_text())


class Agent:
    """An MCP host, which gives its server little of the environment, and whose user approves."""

    def __init__(self) -> None:
        env = {name: os.environ[name] for name in ("HOME", "PATH")} | {"COUNTERSIGN_MCP_ALLOW_EXECUTION": "1"}
        self.server = subprocess.Popen([BINARY, "mcp"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.last_id = 0
        hello = {"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}}
        self.ask("initialize", hello | {"clientInfo": {"name": "guest", "version": "1"}})
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()

    def ask(self, method: str, params: object) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        while "method" in (message := json.loads(self.server.stdout.readline())):
            if message["method"] == "elicitation/create":
                plan = self.plan
                content = {"confirmation": f"RUN {plan['commit']} {plan['digest']}"}
                self.send(id=message["id"], result={"action": "accept", "content": content})
        return message["result"]

    def call(self, tool: str, **arguments: object) -> Any:
        return self.ask("tools/call", {"name": f"countersign_{tool}", "arguments": arguments})["structuredContent"]

    def run(self, source: str, argv: list[str]) -> Any:
        self.plan = self.call("inspect", source=source, profile="small", checks=[{"name": "only", "argv": argv}])
        run = self.call("request_execution", digest=self.plan["digest"])
        while run.get("state") == "running":
            run = self.call("get_run", run_id=run["run_id"])
        return run

    def close(self) -> int:
        self.server.stdin.close()
        return self.server.wait()


class Host:
    """The guest, with a repository of the probes as the working folder."""

    def __init__(self, mode: str) -> None:
        self.mode = mode
        self.landlock_abi = 2 if os.uname().release.startswith("6.1.") else 6
        self.config = Path.home() / ".config/countersign"
        (self.config / "profiles").mkdir(parents=True)
        for name, (cpu, tasks, seconds) in PROFILES.items():
            (self.config / f"profiles/{name}.toml").write_text(PROFILE.format(cpu=cpu, tasks=tasks, seconds=seconds))
        os.chdir("/payload/probes")
        self.commit(".")
        self.mounts = self.mount_points()
        if os.getuid() == 0 or not (CGROUPS / "cgroup.controllers").exists():
            sys.exit("this is not an ordinary user on cgroup v2")

    def commit(self, folder: str) -> None:
        author = "-c user.name=tester -c user.email=tester@localhost"
        shell(f"cd {folder} && git init -q && git add . && git {author} commit -qm all").check_returncode()

    def countersign(self, *arguments: str, through: Sequence[str] = ()) -> tuple[int, Any]:
        done = subprocess.run([*through, BINARY, *arguments, "--json"], stdout=subprocess.PIPE, check=False)
        return done.returncode, json.loads(done.stdout)

    def doctor(self, through: Sequence[str] = ()) -> tuple[int, dict[str, Any]]:
        """Its exit status, and the layers that failed."""
        status, report = self.countersign("doctor", through=through)
        return status, {layer["name"]: layer for layer in report["layers"] if not layer["ok"]}

    def logs(self) -> str:
        return shell(f"{BINARY} logs last").stdout

    def export(self, name: str) -> list[str]:
        """Exports the last run, and gives the arguments that verify it."""
        folder, key = Path.home() / name, Path.home() / "runner.pem"
        shell(f"{BINARY} export last --to {folder} && {BINARY} key >{key}").check_returncode()
        return ["verify", str(folder), "--key", str(key)]

    def mount_points(self) -> set[str]:
        points = {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}
        # systemd mounts these whenever it likes.
        return {point for point in points if not point.startswith(("/run/", "/proc/", "/sys/", "/dev/"))}

    def processes(self) -> list[str]:
        return shell("pgrep --list-full --full '^(/payload/)?countersign|^sleep 987'").stdout.splitlines()

    def leftovers(self) -> list[str]:
        cgroups = [folder for folder, _, _ in os.walk(CGROUPS) if "countersign" in folder]
        folders = [*Path("/tmp").glob("countersign*"), *Path.home().glob(".local/state/countersign/owners/*")]
        return [*self.processes(), *cgroups, *map(str, folders), *(self.mount_points() - self.mounts)]

    def settled(self) -> list[str]:
        """What is left once systemd has had time to collect an empty scope."""
        return [] if until(lambda: not self.leftovers(), seconds=30) else self.leftovers()
