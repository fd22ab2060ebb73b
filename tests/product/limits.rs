//! Each limit, shown by a program that runs into it, and each way of ending with a result of its own.

mod buffers;
mod ceilings;
mod endings;
mod output;

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::rig::{World, probe, text};

const MIB: u64 = 1 << 20;
const HOG: &str = "python3 -c 'x = b\"x\" * (300 << 20)'";

fn only_check(world: &World, argv: &[&str], options: &[&str]) -> Value {
    world.run_check(argv, options)["checks"][0].take()
}

#[track_caller]
fn assert_stopped(check: &Value, outcome: &str, limit: &str) {
    assert_eq!((&check["outcome"], &check["limits_hit"]), (&json!(outcome), &json!([limit])), "{check}");
}

#[track_caller]
fn usage(check: &Value, what: &str) -> u64 {
    check["usage"][what].as_u64().unwrap()
}

#[test]
fn strict_gives_a_busy_check_half_a_processor_for_fifteen_seconds() {
    let (world, _) = probe::world();
    let spin = "trap '' TERM INT; while :; do :; done & while :; do :; done";
    let run = world.run_check(&["sh", "-c", spin], &["--profile", "strict"]);
    let check = &run["checks"][0];
    // A machine that is busy with other things may not have half a processor to give.
    let starved = check["outcome"] == "interrupted" && usage(check, "cpu_ms") < 7000;
    let (outcome, verdict) = if starved { ("interrupted", "incomplete") } else { ("timeout", "failed") };
    assert_stopped(check, outcome, "time");
    assert_eq!((&run["verdict"], &check["exit_code"], &check["signal"]), (&json!(verdict), &Value::Null, &json!(9)));
    let enforced = ["cpu_millicores", "memory_bytes", "tasks", "wall_ms"].map(|name| check["enforced"][name].as_u64());
    assert_eq!(enforced, [500, 256 * MIB, 64, 15_000].map(Some));
    assert!(usage(check, "wall_ms") >= 15_000, "{check}");
    // The kernel hands out the quota a period at a time, so the last may be spent early.
    assert!((1..=usage(check, "wall_ms") / 2 + 200).contains(&usage(check, "cpu_ms")), "{check}");
}

/// So small a quota binds however busy the machine is.
#[test]
fn the_result_says_how_long_the_cpu_quota_held_the_check_back() {
    let (world, _) = probe::world();
    world.profile("slow", &[("cpu_millicores", 30), ("wall_seconds", 200)]);
    let spin = "import time\nwhile time.process_time() < 0.15: pass";
    let check = only_check(&world, &["python3", "-S", "-c", spin], &["--profile", "slow"]);
    assert_eq!(check["outcome"], "passed", "{check}");
    assert!(usage(&check, "cpu_ms") >= 140 && usage(&check, "throttled_ms") >= 100, "{check}");
    assert!(world.cli(&["show", "last"]).stdout.contains("by the CPU quota"));
}

#[test]
fn memory_past_the_limit_is_out_of_memory_even_when_the_main_process_exits_0() {
    let (world, _) = probe::world();
    let (killed, survives) = (format!("exec {HOG}"), format!("{HOG}; exit 0"));
    let fits = ["python3", "-c", "x = b'x' * (200 << 20)"];
    let run =
        probe::start(&world, &[&["sh", "-c", &killed], &["sh", "-c", &survives], &fits]).finish().expect(1).json();
    let checks = &run["checks"];
    assert_stopped(&checks[0], "out_of_memory", "memory");
    assert_stopped(&checks[1], "out_of_memory", "memory");
    assert_eq!((&checks[0]["signal"], &checks[1]["exit_code"]), (&json!(9), &json!(0)));
    assert_eq!(checks[2]["outcome"], "passed");
    assert!((200 * MIB..=256 * MIB).contains(&usage(&checks[2], "peak_memory_bytes")), "{run}");
}

#[test]
fn the_sixty_fifth_task_is_refused_and_that_is_no_pass_though_the_check_exits_0() {
    let (world, _) = probe::world();
    let threads = |count: u32| {
        format!(
            "import threading as t\ntry:\n for _ in range({count}): t.Thread(target=t.Event().wait, daemon=True).start()\n\
             except RuntimeError: pass\nprint(t.active_count())"
        )
    };
    let forks = ["sh", "-c", "for i in $(seq 100); do sleep 900 & done 2>/dev/null"];
    let commands: [&[&str]; 3] = [&["python3", "-c", &threads(63)], &["python3", "-c", &threads(100)], &forks];
    let run = probe::start(&world, &commands).finish().expect(1).json();
    assert_eq!(probe::outcomes(&run), ["passed", "task_limit", "task_limit"]);
    assert_stopped(&run["checks"][1], "task_limit", "tasks");
    assert_eq!(run["checks"][1]["exit_code"], 0);
    assert_eq!(world.output_of(&run), "64\n64\n");
}

#[test]
fn the_only_network_is_a_loopback_of_the_checks_own() {
    let (world, _) = probe::world();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = format!("connect({})", listener.local_addr().unwrap().port());
    probe::inside(
        &world,
        &[
            (&connect, "ECONNREFUSED"),
            (
                "[name for _, name in socket.if_nameindex() if int.from_bytes(fcntl.ioctl(socket.socket(), 0x8913, name.encode().ljust(40, b'\\0'))[16:18], sys.byteorder) & 1]",
                "['lo']",
            ),
            ("read('/proc/net/route').splitlines()[1:]", "[]"),
        ],
    );
    assert!(listener.accept().is_err());
    probe::outside(&world, &[(&connect, "ok")]);
}

#[test]
fn full_scratch_is_enospc_and_not_a_kill() {
    let (world, _) = probe::world();
    let empty_files = "import itertools\nfor n in itertools.count(): open(str(n), 'w').close()";
    let commands: [&[&str]; 2] = [&["sh", "-c", "cat /dev/zero >/tmp/big"], &["python3", "-c", empty_files]];
    let run = probe::start(&world, &commands).finish().expect(1).json();
    assert_eq!(probe::outcomes(&run), ["failed"; 2]);
    assert_eq!([0, 1].map(|n| text(&run["checks"][n]["detail"])), ["its scratch space was full"; 2]);
    assert_eq!(world.output_of(&run).matches("No space left on device").count(), 2);
}

#[test]
fn the_replan_command_plans_the_same_check_with_room_to_pass() {
    let (world, repository) = probe::world();
    repository.commit(&[("a folder/here", "")]);
    let check = "hog=SIZE='3 00' python3 -c 'import os; open(\"here\"); x = b\"x\" * (int(os.environ[\"SIZE\"].replace(\" \", \"\")) << 20)'";
    let run = world.run(&["repo/a folder", "--check", check]).expect(1).json();
    assert_stopped(&run["checks"][0], "out_of_memory", "memory");
    repository.commit(&[("later", "")]);

    std::os::unix::fs::symlink(crate::rig::BINARY, world.root.join("bin/countersign")).unwrap();
    let replan = format!("cd / && {} --json", text(&run["checks"][0]["replan"]));
    let plan = crate::rig::Ended::from(world.command(&["sh", "-c", &replan], &[]).output().unwrap()).expect(0).json();
    assert_eq!((&plan["profile"], &plan["commit"]), (&json!("large"), &run["commit"]));
    let again = world.run(&["--plan", text(&plan["digest"])]).expect(0).json();
    assert_eq!(again["checks"][0]["argv"], run["checks"][0]["argv"]);
}

#[test]
fn a_terminal_is_offered_the_plan_under_the_profile_that_fits_and_must_approve_it_anew() {
    let (world, _) = probe::world();
    for approves in [false, true] {
        let hog = "hog=python3 -c 'x = b\"x\" * (300 << 20)'";
        let mut terminal = crate::rig::Terminal::start(&world, &["run", "repo", "--check", hog]);
        let first = terminal.phrase();
        terminal.type_in(&format!("{first}\n"));
        terminal.wait_for("under the profile large");
        let second = terminal.phrase();
        assert_ne!(first, second);
        terminal.type_in(&format!("{}\n", if approves { &second } else { &first }));
        terminal.finish().expect(if approves { 0 } else { 1 });
    }
}

#[test]
fn an_operators_own_profile_named_huge_goes_before_the_built_in_one() {
    let world = World::new();
    world.repository(&[("a", "")]);
    let tasks = || world.json(&["plan", "repo", "--profile", "huge", "--check", "it=true"])["limits"]["tasks"].clone();
    assert_eq!(tasks(), 4096);
    world.profile("huge", &[("tasks", 7)]);
    assert_eq!(tasks(), 7);
}
