//! Many runs on one host wait their turn, and a check that was held back has not failed.

use std::{
    fs,
    process::{Child, Command},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use crate::rig::{
    Canary, Client, Terminal, World, eventually,
    mcp::MODERN,
    probe::{self, Sleeper},
    require_programs, text,
};

const ALL_THE_CPU: &[(&str, u64)] = &[("cpu_millicores", 1_024_000), ("processors", 1024), ("wall_seconds", 200)];
const ALL_THE_MEMORY: &[(&str, u64)] = &[("cpu_millicores", 200), ("memory_mib", 1 << 20), ("wall_seconds", 200)];
const SPIN: &str = "while :; do :; done";
const BRIEF_SECONDS: u64 = 4;

/// Its default profile is `strict`, but for these settings.
fn world_with(settings: &[(&str, u64)]) -> World {
    let (world, _) = probe::world();
    world.profile("unhurried", settings);
    world
}

/// A run that has started, and goes on until its sleeper is woken.
fn occupy(world: &World) -> (Terminal, Sleeper) {
    let sleeper = Sleeper::new();
    let terminal = probe::start(world, &[&["sh", "-c", &sleeper.script()]]);
    sleeper.wait_until_asleep();
    (terminal, sleeper)
}

#[track_caller]
fn line_up(world: &World, argv: &[&str], behind: &str) -> Terminal {
    let mut terminal = probe::start(world, &[argv]);
    terminal.wait_for(&format!("waiting for CPU and memory, behind {behind}"));
    terminal
}

#[track_caller]
fn assert_incomplete(run: &Value, outcome: &str, because: &str) {
    assert_eq!((text(&run["verdict"]), probe::outcomes(run)), ("incomplete", vec![outcome]), "{run}");
    assert!(text(&run["checks"][0]["detail"]).contains(because), "{run}");
    assert!(run["receipt_sha256"].is_string() && run["checks"][0]["replan"].is_null(), "{run}");
}

#[track_caller]
fn assert_timed_out(run: &Value) {
    assert_eq!((text(&run["verdict"]), probe::outcomes(run)), ("failed", vec!["timeout"]), "{run}");
}

fn signal(process: u32, signal: Signal) {
    kill(Pid::from_raw(process.cast_signed()), signal).unwrap();
}

fn status(process: &str, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().to_owned()
}

#[test]
fn a_run_larger_than_the_host_starts_alone_and_the_next_waits_with_its_approval_spent() {
    for larger in [ALL_THE_CPU, ALL_THE_MEMORY] {
        let world = world_with(larger);
        let mut canary = Canary::install(&world);
        let (first, sleeper) = occupy(&world);
        let second = line_up(&world, &[Canary::NAME], "1 run");
        let runs = world.json(&["runs"]);
        assert_eq!((text(&runs[0]["state"]), &runs[0]["waiting"]["runs_ahead"]), ("running", &json!(1)));
        assert!(runs[0]["approval"].is_object() && runs[0]["running_check"].is_null(), "{runs}");
        assert!(runs[1].get("waiting").is_none(), "{runs}");
        assert!(world.cli(&["show", text(&runs[0]["run_id"])]).stdout.contains("behind 1 run, until"));
        assert_eq!(canary.starts(), 0);

        sleeper.wake();
        first.finish().expect(0);
        assert!(second.finish().expect(0).json().get("waiting").is_none());
        assert_eq!((canary.starts(), fs::read_dir(world.home().join("line")).unwrap().count()), (1, 0));
    }
}

#[test]
fn runs_that_fit_go_together_but_none_overtakes_one_that_waits() {
    let world = world_with(&[("cpu_millicores", 200), ("wall_seconds", 200)]);
    world.profile("whole", ALL_THE_CPU);
    let small = [occupy(&world), occupy(&world)];
    let sleeper = Sleeper::new();
    let check = format!("it=sh -c '{}'", sleeper.script());
    let mut large = Terminal::start(&world, &["run", "repo", "--profile", "whole", "--check", &check]);
    large.approve();
    large.wait_for("behind 2 runs");
    let mut last = line_up(&world, &["true"], "3 runs");

    for (terminal, sleeper) in small {
        sleeper.wake();
        terminal.finish().expect(0);
    }
    sleeper.wait_until_asleep();
    last.wait_for("behind 1 run");
    assert!(world.json(&["runs"])[1].get("waiting").is_none());
    sleeper.wake();
    large.finish().expect(0);
    last.finish().expect(0);
}

#[test]
fn a_killed_run_frees_its_place_and_a_suspended_one_is_passed() {
    let world = world_with(ALL_THE_CPU);
    let (killed, _) = occupy(&world);
    let mut suspended = line_up(&world, &["true"], "1 run");
    let sleeper = Sleeper::new();
    let last = line_up(&world, &["sh", "-c", &sleeper.script()], "2 runs");
    suspended.signal_both(Signal::SIGSTOP);
    killed.signal(Signal::SIGKILL);
    sleeper.wait_until_asleep();

    // It has lost its turn, and must not start beside the run that took it.
    suspended.signal_both(Signal::SIGCONT);
    eventually("it to wait again", || (world.json(&["runs"])[1]["waiting"]["runs_ahead"] == 1).then_some(()));
    assert!(suspended.child.try_wait().unwrap().is_none());
    sleeper.wake();
    last.finish().expect(0);
    suspended.finish().expect(0);
}

#[test]
fn an_agent_is_told_that_its_run_waits_and_either_front_end_can_cancel() {
    let world = world_with(ALL_THE_CPU);
    let mut canary = Canary::install(&world);
    let _first = occupy(&world);
    let mut client = Client::start(&world, MODERN);
    let digest = client.plan(&[&[Canary::NAME]], "unhurried");
    let id = client.approve(json!({"digest": digest, "wait_ms": 0}))["run_id"].take();
    eventually("the run to wait", || {
        client.call("get_run", json!({"run_id": id, "wait_ms": 0})).get("waiting").map(drop)
    });
    assert_eq!(client.call("get_run", json!({"run_id": id, "wait_ms": 1000}))["state"], "running");
    client.next(|message| message["params"]["message"].as_str().is_some_and(|said| said.ends_with("behind 1 run")));
    assert_incomplete(&client.call("cancel_run", json!({"run_id": id})), "cancelled", "before it started");

    let mut terminal = line_up(&world, &[Canary::NAME], "1 run");
    terminal.type_in("\x03");
    assert_incomplete(&terminal.finish().expect(1).json(), "cancelled", "before it started");
    assert_eq!(canary.starts(), 0);
}

#[test]
fn a_run_that_finds_no_room_in_time_is_incomplete_and_does_not_bar_the_commit() {
    let world = world_with(ALL_THE_CPU);
    let passed = world.run_check(&["true"], &[]);
    let _first = occupy(&world);
    world.configure("default_profile = 'unhurried'\nadmission_wait_seconds = 1");
    let run = world.run_check(&["true"], &[]);
    assert_incomplete(&run, "interrupted", "admission_wait_seconds");
    let report = world.verify(&run, &[]).expect(1).json();
    assert_eq!([&report["authentic"], &report["approved"], &report["passed"]], [true, true, false]);
    world.verify(&passed, &[]).expect(0);
}

#[test]
fn a_plan_that_changed_during_the_wait_does_not_run() {
    let world = world_with(ALL_THE_CPU);
    let tool = world.install("tool", "#!/bin/sh\necho approved\n");
    let (_first, sleeper) = occupy(&world);
    let waiting = line_up(&world, &["tool"], "1 run");
    fs::write(tool, "#!/bin/sh\necho replaced\n").unwrap();
    sleeper.wake();
    let run = waiting.finish().expect(1).json();
    assert_incomplete(&run, "interrupted", "bin/tool has changed");
    assert_eq!(world.output_of(&run), "");
}

/// Spins on one processor until it is dropped.
struct Rival(Child);

impl Drop for Rival {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_check_that_other_programs_starved_is_incomplete() {
    let settings = [("cpu_millicores", 1000), ("wall_seconds", 2)];
    require_programs(&["taskset"]);
    let mut world = world_with(&settings);
    let allowed = status("self", "Cpus_allowed_list:");
    let processor = allowed.split([',', '-']).next().unwrap();
    world.launcher.extend(["taskset", "-c", processor].map(Into::into));
    // One long process, and then many that are too brief to be seen twice.
    for script in [SPIN, "while :; do /bin/true; done"] {
        let mut terminal = probe::ask(&world, &[&["sh", "-c", script]]);
        let phrase = terminal.phrase();
        let rival = || Rival(Command::new("taskset").args(["-c", processor, "sh", "-c", SPIN]).spawn().unwrap());
        let _rivals: Vec<Rival> = (0..3).map(|_| rival()).collect();
        terminal.type_in(&format!("{phrase}\n"));
        assert_incomplete(&terminal.finish().expect(1).json(), "interrupted", "the host had no CPU to spare");
    }
}

/// So small a quota binds however busy the machine is.
#[test]
fn a_check_that_sleeps_spins_under_its_quota_or_stops_itself_has_timed_out() {
    let world = world_with(&[("cpu_millicores", 50), ("wall_seconds", 2)]);
    let scripts = [
        "sleep 900",
        SPIN,
        "kill -STOP $$",
        "sh -c 'kill -STOP $PPID'; true",
        "sh -c 'kill -STOP $PPID; i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done'; true",
        "sleep 900 & kill -STOP $!; wait",
    ];
    for script in scripts {
        assert_timed_out(&world.run_check(&["sh", "-c", script], &[]));
    }
}

#[test]
#[ignore = "needs root"]
fn a_check_that_was_stopped_from_outside_is_incomplete() {
    let brief = [("wall_seconds", BRIEF_SECONDS)];
    let namespaced = world_with(&brief);
    let reduced = crate::reduced::world_without_namespaces();
    for world in [&reduced.0, &namespaced] {
        world.profile("unhurried", &brief);
        let sleeper = Sleeper::new();
        let terminal = probe::start(world, &[&["sleep", &sleeper.seconds]]);
        signal(sleeper.wait_until_asleep(), Signal::SIGSTOP);
        assert_incomplete(&terminal.finish().expect(1).json(), "interrupted", "stopped from outside");
    }
}

/// As when a container or a virtual machine is paused.
#[test]
fn a_check_whose_sandbox_stood_still_past_its_time_is_incomplete() {
    let world = world_with(&[("wall_seconds", BRIEF_SECONDS)]);
    let sleeper = Sleeper::new();
    let terminal = probe::start(&world, &[&["sleep", &sleeper.seconds]]);
    let init = status(&sleeper.wait_until_asleep().to_string(), "PPid:").parse().unwrap();
    signal(init, Signal::SIGSTOP);
    thread::sleep(Duration::from_secs(BRIEF_SECONDS + 1));
    signal(init, Signal::SIGCONT);
    assert_incomplete(&terminal.finish().expect(1).json(), "interrupted", "stopped from outside");
}

#[test]
fn a_stopped_countersign_excuses_a_check_only_if_its_output_backed_up() {
    let world = world_with(&[("wall_seconds", BRIEF_SECONDS)]);
    let while_stopped = |then: &str| {
        let (sleeper, shell) = (Sleeper::new(), Sleeper::new());
        let script = format!("{}; {then}; true", sleeper.script());
        let terminal = probe::start(&world, &[&["sh", "-c", &script, &shell.seconds]]);
        sleeper.wait_until_asleep();
        terminal.signal_both(Signal::SIGSTOP);
        sleeper.wake();
        eventually("the time to run out", || shell.processes().is_empty().then_some(()));
        terminal.signal_both(Signal::SIGCONT);
        terminal.finish().expect(1).json()
    };
    assert_incomplete(&while_stopped("seq 100000"), "interrupted", "did not read its output");
    assert_timed_out(&while_stopped("echo little; sleep 900"));
}

#[test]
fn checks_run_side_by_side_where_there_is_room_and_are_reported_in_the_plans_order() {
    let (world, _) = crate::rig::probe::world();
    world.profile("small", &[("cpu_millicores", 100), ("wall_seconds", 200)]);
    // Each says when it began and when it ended.
    let checks = ["first=sh -c 'date +%s%N; sleep 5; date +%s%N'", "second=sh -c 'date +%s%N; date +%s%N'"];
    let run = world.run(&["repo", "--profile", "small", "--check", checks[0], "--check", checks[1]]).expect(0).json();
    assert_eq!([&run["checks"][0]["name"], &run["checks"][1]["name"]], ["first", "second"]);
    let moments: Vec<u128> = world.output_of(&run).lines().map(|line| line.parse().unwrap()).collect();
    assert!(moments[2] < moments[1], "the second began after the first had ended");
}
