//! What a fleet costs and how it scales, with all of its members on this machine; and what SSH sends.

use std::time::Instant;

use serde_json::Value;

use crate::{
    rig::{
        fleet::Fleet,
        service::{GENEROUS, Service, Visitor},
        sshd::{ADDRESS, Sshd},
    },
    timing::{after_a_pause, medians, row},
    world_of,
};

const JOBS_FOR_EACH: usize = 8;

pub fn costs() {
    a_warm_run();
    eight_workers();
    a_long_queue();
}

fn a_warm_run() {
    let (alone, fleet) = (world_of(1), stage());
    let (embedded, service, _worker) = (Service::start(&alone, GENEROUS), fleet.service(), fleet.worker());
    let callers = [&embedded, &service.process].map(|service| caller(service, &["true"]));
    let [alone, in_a_fleet] = medians(41, |subject| {
        let (visitor, plan) = &callers[subject];
        let answer = visitor.submission(plan);
        after_a_pause(|| assert_eq!(visitor.ended(&visitor.post("/v1/runs", &answer).ok())["verdict"], "passed"))
    });
    row("Answer to result over REST, in a fleet", in_a_fleet, "one service and 100 ms", alone + 100.0, 1.0);
}

fn eight_workers() {
    let fleets = [1, 8].map(|count| {
        let fleet = stage();
        let service = fleet.service();
        let workers: Vec<_> = (0..count).map(|_| fleet.worker_with("", "max_jobs = 1")).collect();
        (caller(&service.process, &["sleep", "1"]), workers, service, fleet)
    });
    let [one, eight] = medians(3, |subject| {
        let ((visitor, plan), workers, ..) = &fleets[subject];
        let start = Instant::now();
        let runs: Vec<Value> = (0..JOBS_FOR_EACH * workers.len()).map(|_| visitor.start(plan)).collect();
        runs.iter().for_each(|run| assert_eq!(visitor.ended(run)["verdict"], "passed"));
        runs.len() as f64 / start.elapsed().as_secs_f64()
    });
    let missed = if eight / one < 7.0 { " (missed)" } else { "" };
    println!(
        "| Jobs of `sleep 1`, eight workers | {eight:.2} a second | one, {one:.2} | {:.2} | At least 7{missed} |",
        eight / one
    );
}

/// There is no worker, so every job waits.
fn a_long_queue() {
    let fleets = [0, 10_000].map(|waiting| {
        let fleet = stage();
        let service = fleet.service();
        let (visitor, plan) = caller(&service.process, &["true"]);
        (0..waiting).for_each(|_| _ = visitor.start(&plan));
        assert_eq!(fleet.postgres.sql("SELECT count(*) FROM runs WHERE state = 'waiting'"), waiting.to_string());
        (visitor, plan, service, fleet)
    });
    let [few, many] = medians(41, |subject| {
        let (visitor, plan, ..) = &fleets[subject];
        let answer = visitor.submission(plan);
        after_a_pause(|| _ = visitor.post("/v1/runs", &answer).ok())
    });
    row("A submission, behind 10,000 of its caller's own", many, "none", few, 1.2);
}

/// Counted on the wire, with SSH's own handshake.
pub fn bytes_over_ssh() {
    let user = world_of(10_000);
    let _sshd = Sshd::start(&user);
    let [first, second] = ["one", "two"].map(|line| {
        let file = user.root.join("repo/d7/f700.txt");
        user.write("repo/d7/f700.txt", std::fs::read_to_string(file).unwrap() + "\n" + line);
        user.run(&["repo", "--check", "it=true", "--connect", ADDRESS]).expect(0);
        Sshd::bytes_sent_by(&user) as f64 / 1024.0
    });
    println!(
        "| Sent over SSH for a one-line edit in 10,000 files | {second:.1} KiB | the first run, {first:.0} KiB | | 100 KiB |"
    );
}

fn stage() -> Fleet {
    let fleet = Fleet::start();
    fleet.world.repository(&[("file", "")]);
    fleet
}

fn caller(service: &Service, argv: &[&str]) -> (Visitor, Value) {
    let visitor = service.visitor();
    let plan = visitor.inspect(argv).ok();
    (visitor, plan)
}
