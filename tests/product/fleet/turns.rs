//! Which job goes to which worker, and when.

use serde_json::json;

use super::{stage, starts};
use crate::rig::{eventually, service::Visitor, text};

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn one_callers_backlog_does_not_hold_another_up() {
    let fleet = stage();
    let service = fleet.service();
    let [busy, other] = [(); 2].map(|()| service.process.visitor());
    let plan = busy.inspect(&["true"]).ok();
    let backlog = [(); 5].map(|()| busy.start(&plan));
    let plan = other.inspect(&["true"]).ok();
    let later = [(); 2].map(|()| other.start(&plan));
    let worker = fleet.worker_with("", "max_jobs = 1");
    backlog.iter().for_each(|run| _ = busy.ended(run));
    let order = [&backlog[0], &later[0], &backlog[1], &later[1], &backlog[2], &backlog[3], &backlog[4]];
    assert_eq!(worker.approved(), order.map(|run| text(&run["run_id"])));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_job_goes_only_to_a_worker_that_has_its_architecture_profile_and_room() {
    let fleet = stage();
    let (service, unfit) = (fleet.service(), fleet.worker_with("offered_profiles = ['strict']", ""));
    let visitor = service.process.visitor();
    let run = visitor.start(&visitor.inspect(&["true"]).ok());
    eventually("the worker to pass it by", || unfit.process.log().contains("left to other workers").then_some(()));
    fleet.postgres.sql("UPDATE lanes SET architecture = 'another'");
    let fit = fleet.worker();
    service.world.profile("vast", &[("memory_mib", 4_000_000)]);
    fit.world.profile("vast", &[("memory_mib", 4_000_000)]);
    let (_terminal, vast) = fleet.begin(&service, &["--check", "it=true", "--profile", "vast"]);

    // Both were before this one, and stay behind.
    assert_eq!(service.process.visitor().run(&["true"])["verdict"], "passed");
    assert_eq!([&run, &vast].map(|run| fleet.state_of(run)), ["waiting", "waiting"]);
    fleet.postgres.sql(&format!("UPDATE lanes SET architecture = '{}'", std::env::consts::ARCH));
    assert_eq!((&visitor.ended(&run)["verdict"], starts(&[&fit], &run)), (&json!("passed"), 1));
    assert!(unfit.approved().is_empty());
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn visitors_limits_on_jobs_and_attempts_hold_exactly() {
    let fleet = stage();
    let mut service = fleet.service();
    let settings = std::fs::read_to_string(service.world.home().join("config.toml")).unwrap();
    let settings = settings.replace("visitor = 100000, total = 100000 }", "visitor = 2, total = 3 }");
    service.world.configure(&settings.replace("day = { visitor = 1000000", "day = { visitor = 2"));
    service.process.stop(nix::sys::signal::Signal::SIGTERM);
    service.restart();
    let [one, other] = [(); 2].map(|()| service.process.visitor());
    let [plan, _] = [&one, &other].map(|visitor| visitor.inspect(&["true"]).ok());
    let is_refused = |visitor: &Visitor| {
        let challenge = visitor.post(&format!("/v1/plans/{}/challenge", text(&plan["digest"])), &json!({}));
        challenge.status == 429 || visitor.post("/v1/runs", &visitor.submission(&plan)).status == 429
    };
    let runs = [(); 2].map(|()| one.start(&plan));
    assert!(is_refused(&one));
    other.start(&plan);
    assert!(is_refused(&other));
    let _worker = fleet.worker();
    runs.iter().for_each(|run| _ = one.ended(run));
    assert!(is_refused(&one) && !is_refused(&other));
}
