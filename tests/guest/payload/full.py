"""Full isolation, on a host that allows it."""

import os
import signal
import socket
from pathlib import Path

from driver import Agent, Host, Terminal, expect, until

NAMESPACES = ["user", "mount", "pid", "network", "ipc", "uts", "cgroup"]


def whole_loop(host: Host) -> None:
    expect("doctor passes every layer", host.doctor(), (0, {}))
    secret = Path.home() / "secret"
    secret.write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        checks = {"test": "python3 -m unittest test_sum", "reach": f"python3 reach.py {secret} {port}"}
        status, run = Terminal(checks).approve().finish()
    expect("an approved run passes", (status, run["verdict"]), (0, "passed"), run)
    test = run["checks"][0]
    expect(
        "its evidence is sandbox, with its test counted", (test["evidence"], test["tests"]["passed"]), ("sandbox", 1)
    )
    wanted = {"namespaces": NAMESPACES, "capabilities": [], "seccomp": True, "landlock_abi": host.landlock_abi}
    wanted |= {"cgroup_version": 2, "cpu_millicores": 1500, "memory_bytes": 48 << 20, "tasks": 16, "missing": []}
    expect("the receipt records each layer", {name: test["enforced"][name] for name in wanted}, wanted)
    expect(
        "usage is measured", test["usage"]["cpu_ms"] > 0 and 1 << 20 < test["usage"]["peak_memory_bytes"] <= 48 << 20
    )
    logs = host.logs()
    expect("a file outside is not there", "read ENOENT" in logs and "write ENOENT" in logs, context=logs)
    expect("the host's loopback is out of reach", "connect ECONNREFUSED" in logs, context=logs)
    status, report = host.countersign(*host.export("receipt"))
    expect("the exported receipt verifies", (status, report["verified"]), (0, True), report)


def limits(host: Host) -> None:
    hog = "dd if=/dev/zero of=/dev/null bs=100M count=1"
    checks = {
        "memory": hog,
        "survivor": f"sh -c '{hog}; exit 0'",
        "tasks": "sh -c '(for n in $(seq 40); do sleep 987 & done); exit 0'",
        "output": "cat /dev/zero",
        "scratch": "dd if=/dev/zero of=/tmp/fill bs=1M count=20",
        "exit137": "sh -c 'exit 137'",
    }
    status, run = Terminal(checks).approve().finish()
    expect("a run that hits limits fails", (status, run["verdict"]), (1, "failed"))
    seen = {c["name"]: (c["outcome"], c["limits_hit"], c["exit_code"], c["signal"]) for c in run["checks"]}
    expect("the memory limit kills", seen["memory"], ("out_of_memory", ["memory"], None, 9))
    expect("a parent that survives the kill has not passed", seen["survivor"], ("out_of_memory", ["memory"], 0, None))
    expect("a refused fork is the task limit", seen["tasks"], ("task_limit", ["tasks"], 0, None))
    expect("a flood is stopped", seen["output"][:2], ("output_limit", ["output"]))
    expect("a full scratch is an error and no kill", seen["scratch"], ("failed", [], 1, None))
    expect("exit 137 is only a failure", seen["exit137"], ("failed", [], 137, None))
    _, run = Terminal({"spin": "sh -c 'while :; do :; done'"}, "brief").approve().finish()
    spin = run["checks"][0]
    expect("the time limit stops a loop", (spin["outcome"], spin["limits_hit"]), ("timeout", ["time"]), spin)
    usage = spin["usage"]
    expect(
        "the CPU quota held it back", usage["throttled_ms"] > 0 and usage["cpu_ms"] < usage["wall_ms"] / 2, True, usage
    )


def system_calls(host: Host) -> None:
    """The filter has other numbers on each architecture."""
    calls = "libc.unshare(0x10000000), libc.mount(b'a', b'/tmp', b'tmpfs', 0, None), libc.socket(40, 1, 0)"
    script = f"import ctypes, os; libc = ctypes.CDLL(None); print('gave', {calls}, os.getpid() > 0)"
    status, run = Terminal({"calls": f'python3 -c "{script}"'}).approve().finish()
    logs = host.logs()
    expect("no new namespace, mount or vsock is given", (status, "gave -1 -1 -1 True" in logs), (0, True), (run, logs))


def large_source_over_mcp(host: Host) -> None:
    many = Path.home() / "large/many"
    many.mkdir(parents=True)
    for number in range(1100):
        (many / str(number)).write_text("same\n")
    (many / "bytes").write_bytes(bytes(17 << 20))
    host.commit(str(many.parent))
    probes = Path.cwd()
    os.chdir(many.parent)
    agent = Agent()
    os.chdir(probes)
    script = "grep -q ' /work/.git/objects overlay ' /proc/mounts && grep -qx same many/7 && test -e many/8 && test ! -e new"
    script += " && echo changed >many/7 && rm many/8 && mkdir new && mv many/9 new/ && rm -r many && mkdir many"
    for claim in (
        "a large source is writable and its git objects are overlaid, over MCP with no XDG_RUNTIME_DIR",
        "the next run sees it fresh",
    ):
        run = agent.run(".", ["sh", "-c", script])
        expect(
            claim, (run.get("verdict"), [c["evidence"] for c in run.get("checks", [])]), ("passed", ["sandbox"]), run
        )
    threads = Path(f"/proc/{agent.server.pid}/task").iterdir()
    (runner,) = (child for thread in threads for child in (thread / "children").read_text().split())
    where = Path(f"/proc/{runner}/cgroup").read_text()
    expect("the server's runner is in a scope only under systemd", "-run.scope/" in where, host.mode == "login", where)
    expect("the server ends with its client", agent.close(), 0)


def killed(host: Host, through: tuple[str, ...] = ()) -> None:
    checks = {"first": "true", "second": "sh -c 'setsid sleep 987 & sleep 987'"}
    terminal = Terminal(checks, through=through).approve()
    # Read on, or the spinner would fill the terminal and stop the run.
    started = until(lambda: not terminal.read() or sum(p.split()[1] == "sleep" for p in host.processes()) == 2)
    os.kill(terminal.pid, signal.SIGKILL)
    expect("countersign is killed in mid-check", (started, terminal.wait()), (True, -signal.SIGKILL))
    expect("its checks die with it", until(lambda: not host.processes(), seconds=30), context=host.processes())
    _, run = host.countersign("show", "last")
    outcomes = [check["outcome"] for check in run["checks"]]
    expect(
        "the next start signs what was seen", (outcomes, bool(run["receipt_sha256"])), (["passed", "interrupted"], True)
    )


def pools_fit(host: Host) -> None:
    _, run = Terminal({"pools": "python3 pools.py"}, "pools").approve().finish()
    logs = host.logs()
    expect(f"pools fit 64 tasks on {os.cpu_count()} processors", run["verdict"], "passed", (run, logs))
    expect("the check counts two", "processors 2 2" in logs, context=logs)
