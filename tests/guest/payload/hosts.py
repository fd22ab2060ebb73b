"""Other kinds of host, made from this one. Each fix is run as doctor prints it."""

import json

import full
from driver import BINARY, CGROUPS, Host, Terminal, expect, fix_in, shell, until


def alone_in_a_cgroup(host: Host) -> None:
    own = CGROUPS / "tester/alone"
    own.mkdir()
    alone = ("sh", "-c", f'echo 0 >{own}/cgroup.procs && exec "$@"', "sh")

    def state() -> tuple[list[str], list[str]]:
        return (own / "cgroup.subtree_control").read_text().split(), [p.name for p in own.iterdir() if p.is_dir()]

    # With a limit on its cgroup, countersign must stay below it.
    (own / "pids.max").write_text("500")
    _, run = Terminal({"test": "true"}, through=alone).approve().finish()
    expect("alone in a cgroup, it runs there", (run["verdict"], run["checks"][0]["evidence"]), ("passed", "sandbox"))
    expect("and hands the cgroup back", state(), ([], []))
    full.killed(host, alone)
    expect("also after a kill", state(), ([], []))
    status, failed = host.doctor(("sh", "-c", f'echo 0 >{own}/cgroup.procs && "$@"; exit $?', "sh"))
    expect("it does not step out of a limited cgroup that it shares", (status, "task_limit" in failed), (4, True))
    own.rmdir()


def systemd_fixes(host: Host) -> None:
    # What systemd delegated before version 252.
    folder = "/etc/systemd/system/user@.service.d"
    shell(
        f"sudo mkdir -p {folder} && printf '[Service]\\nDelegate=\\nDelegate=memory pids\\n' | sudo tee {folder}/0.conf"
        " && sudo systemctl daemon-reload && sudo systemctl restart user@1000.service"
    ).check_returncode()
    mend(host, "the cpu controller is not delegated", ["cpu_limit"])
    shell("sudo systemctl stop user@1000.service").check_returncode()
    mend(host, "there is no user manager", ["cpu_limit", "memory_limit", "task_limit"])


def mend(host: Host, fault: str, layers: list[str]) -> None:
    status, failed = host.doctor()
    expect(f"doctor sees that {fault}", (status, list(failed)), (4, layers), failed)
    done = shell(fix_in(failed[layers[0]]["fix"]))
    expect("and its fix mends that", (done.returncode, host.doctor()), (0, (0, {})), done)


def no_git(host: Host) -> None:
    shell("sudo mv /usr/bin/git /usr/bin/git.aside").check_returncode()
    status, failed = host.doctor()
    planned = host.countersign("plan")[1]
    shell("sudo mv /usr/bin/git.aside /usr/bin/git").check_returncode()
    expect("doctor sees that git is missing", (status, list(failed)), (4, ["git"]))
    expect("and so does plan", ["install git" in hint for hint in (failed["git"]["fix"], planned["hint"])], [True] * 2)


def root_in_a_container(host: Host) -> None:
    """As `docker run --privileged --cgroupns=private` leaves it: root, beside a shell, at the top of a private tree."""
    box = CGROUPS / "box"

    def doctor(first: str) -> dict:
        inside = f"umount {CGROUPS} && mount -t cgroup2 none {CGROUPS} || exit; {first}; {BINARY} doctor --json; true"
        done = shell(
            f"sudo sh -c 'mkdir -p {box} && echo 0 >{box}/cgroup.procs && exec unshare -Cm sh -c \"$0\"' '{inside}'"
        )
        return json.loads(done.stdout)

    report = doctor("true")
    expect("root that shares a container's cgroup is refused", report["can_run"], False)
    report = doctor(fix_in(next(layer["fix"] for layer in report["layers"] if not layer["ok"])))
    expect("and doctor's fix mends that", report["can_run"], context=report)
    until(lambda: shell(f"sudo rmdir {box}/main {box}").returncode == 0, seconds=10)
