"""A host that lacks a layer: refusal, then the operator's leave to do without, then the fix."""

import base64
import json
import os
import socket
from pathlib import Path

from driver import Host, Terminal, expect, fix_in, shell

MISSING = {"no-userns": ["namespaces"], "undelegated": ["cpu_limit", "memory_limit", "task_limit"]}
WORDS = {"no-userns": ["no namespaces"], "undelegated": ["no CPU limit", "no memory limit", "no task limit"]}
FIX = {"no-userns": "user.max_user_namespaces=", "undelegated": "cgroup.subtree_control"}


def refused(host: Host) -> None:
    status, failed = host.doctor()
    expect("doctor exits 4 and names just what is missing", (status, list(failed)), (4, MISSING[host.mode]), failed)
    terminal = Terminal({"test": "true"})
    status, error = terminal.finish()
    expect("run exits 4", (status, error["error"]), (4, "sandbox_unavailable"))
    expect("before any prompt", "RUN " not in terminal.screen and "Phrase" not in terminal.screen)
    expect("and names the fix", FIX[host.mode] in fix_in(error["hint"]), context=error)


def allowed(host: Host) -> None:
    missing = MISSING[host.mode]
    isolation = {"level": "reduced", "missing": missing}
    (host.config / "config.toml").write_text("allow_reduced_isolation = true\n")
    secret = Path.home() / "secret"
    secret.write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        terminal = Terminal({"test": "python3 -m unittest test_sum", "reach": f"python3 reach.py {secret} {port}"})
        status, run = terminal.approve().finish()
    expect("with the operator's leave a run passes", (status, run["verdict"]), (0, "passed"), run)
    expect("the prompt names what is missing", all(w in terminal.screen for w in ["REDUCED", *WORDS[host.mode]]))
    expect("its evidence is reduced", [check["evidence"] for check in run["checks"]], ["reduced"] * 2)
    logs = host.logs()
    refusals = ["read ENOENT", "write ENOENT", "connect ECONNREFUSED"]
    if "namespaces" in missing:
        refusals = ["read EACCES", "write EACCES", "connect EPERM"]
    for refusal in refusals:
        expect(f"a check that reaches outside gets: {refusal}", refusal in logs, context=logs)
    expect("the file outside is as it was", secret.read_text(), "private")

    verify = host.export("receipt")
    folder = Path(verify[1])
    expect("the plan names what is missing", json.loads((folder / "plan.json").read_text())["isolation"], isolation)
    receipt = json.loads(base64.b64decode(json.loads((folder / "receipt.dsse.json").read_text())["payload"]))[
        "predicate"
    ]
    enforced = receipt["checks"][0]["enforced"]
    expect("so does the receipt", (receipt["isolation"], enforced["missing"]), (isolation, missing))
    claimed = (bool(enforced["namespaces"]), enforced["memory_bytes"] is not None, enforced["landlock_abi"])
    expect(
        "which claims only the rest", claimed, ("namespaces" not in missing, "namespaces" in missing, host.landlock_abi)
    )
    status, report = host.countersign(*verify)
    expect("verify refuses it", (status, report["authentic"], report["passed"]), (1, True, False), report)
    expect("unless told to accept it", host.countersign(*verify, "--accept-reduced")[0], 0)


def mended(host: Host) -> None:
    (host.config / "config.toml").unlink()
    fix = fix_in(host.doctor()[1][MISSING[host.mode][0]]["fix"])
    # This process stands for the user's shell.
    done = shell(fix.replace("$$", str(os.getpid())))
    expect("doctor's fix mends the host", (done.returncode, host.doctor()), (0, (0, {})), done)
