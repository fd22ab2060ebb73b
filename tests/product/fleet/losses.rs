//! Workers, services and the database going away.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use super::{plan_of, stage, starts};
use crate::rig::{eventually, fleet::Member, list, service::path_of, text};

pub fn signal(member: &Member, signal: Signal) {
    kill(Pid::from_raw(member.process.child.id() as i32), signal).unwrap();
}

pub fn wait_for_the_start(worker: &Member, run: &Value) {
    eventually("the run to start", || (starts(&[worker], run) > 0).then_some(()));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_lost_workers_run_is_interrupted_and_not_started_again() {
    let fleet = stage();
    let (service, mut lost) = (fleet.service(), fleet.worker());
    let visitor = service.process.visitor();
    let run = visitor.start(&plan_of(&visitor, &["sleep 600"]));
    wait_for_the_start(&lost, &run);
    lost.process.stop(Signal::SIGKILL);
    let other = fleet.worker();
    let ended = visitor.ended(&run);
    assert_eq!((&ended["verdict"], &ended["checks"][0]["outcome"]), (&json!("incomplete"), &json!("interrupted")));
    let states: Vec<Value> =
        list(&service.world.json(&["fleet", "workers"])).iter().map(|it| it["state"].clone()).collect();
    assert!(states.contains(&json!("silent")) && states.contains(&json!("working")), "{states:?}");

    lost.restart();
    let late = eventually("its own receipt", || Some(visitor.ended(&run)).filter(|run| !run["late_verdict"].is_null()));
    assert_eq!((&late["receipt_sha256"], starts(&[&lost, &other], &run)), (&ended["receipt_sha256"], 1));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_long_outage_of_the_database_loses_no_worker_and_no_receipt() {
    let mut fleet = stage();
    let (service, worker) = (fleet.service(), fleet.worker());
    let visitor = service.process.visitor();
    let plan = plan_of(&visitor, &["sleep 2"]);
    let run = visitor.start(&plan);
    let unanswered = visitor.submission(&plan);
    wait_for_the_start(&worker, &run);
    fleet.postgres.stop(Signal::SIGQUIT);
    let refusal = visitor.post("/v1/runs", &unanswered);
    assert!(refusal.refused(503, "database_unavailable").contains("Try again") && refusal.header("retry-after") == "5");
    visitor.get(&path_of(&run)).refused(503, "database_unavailable");

    // Longer than a worker may be silent. The service is back first, and must not take the worker for lost.
    std::thread::sleep(std::time::Duration::from_secs(35));
    assert_eq!(worker.world.json(&["show", text(&run["run_id"])])["verdict"], "passed");
    signal(&worker, Signal::SIGSTOP);
    fleet.postgres.resume();
    std::thread::sleep(std::time::Duration::from_secs(4));
    signal(&worker, Signal::SIGCONT);
    assert_eq!(visitor.ended(&run)["verdict"], "passed");
    assert_eq!(visitor.ended(&visitor.post("/v1/runs", &unanswered).ok())["verdict"], "passed");
    assert!(!(service.process.log() + &worker.process.log()).contains(crate::rig::postgres::PASSWORD));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_worker_that_is_told_to_stop_finishes_its_job_and_takes_no_other() {
    let fleet = stage();
    let (mut service, mut worker) = (fleet.service(), fleet.worker_with("", "max_jobs = 1"));
    let visitor = service.process.visitor();
    let plan = plan_of(&visitor, &["sleep 3"]);
    let running = visitor.start(&plan);
    wait_for_the_start(&worker, &running);
    signal(&worker, Signal::SIGTERM);
    let waiting = visitor.start(&plan);
    assert_eq!(worker.process.child.wait().unwrap().code(), Some(0));
    assert_eq!(
        (&visitor.get(&path_of(&running)).ok()["verdict"], &*fleet.state_of(&waiting)),
        (&json!("passed"), "waiting")
    );
    assert_eq!(service.world.json(&["fleet", "workers"])[0]["state"], "stopped");

    // Nor does a job that waits need its service's process, only its home.
    service.process.stop(Signal::SIGKILL);
    service.restart();
    worker.restart();
    assert_eq!(visitor.at(&service.process).ended(&waiting)["verdict"], "passed");
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_job_that_no_worker_takes_ends_when_its_time_is_up() {
    let fleet = stage();
    let service = fleet.service_with("admission_wait_seconds = 1", "");
    let run = service.process.visitor().run(&["true"]);
    assert!(text(&run["checks"][0]["detail"]).contains("no worker took it"), "{run}");
    assert_eq!(fleet.postgres.sql("SELECT count(*) FROM pgmq.q_countersign"), "0");
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_worker_whose_key_is_rotated_leaves_and_costs_no_approval() {
    let fleet = stage();
    let (service, mut worker) = (fleet.service(), fleet.worker());
    worker.world.json(&["key", "--rotate"]);
    let (terminal, _) = fleet.begin(&service, &["--check", "it=true"]);
    assert_eq!(worker.process.child.wait().unwrap().code(), Some(2));
    worker.restart();
    terminal.finish().expect(0);
}
