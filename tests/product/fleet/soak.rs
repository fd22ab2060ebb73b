//! Many jobs, while workers, services and PostgreSQL are killed at random.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{plan_of, stage};
use crate::rig::{
    eventually,
    service::{Visitor, path_of, request_id},
    text,
};

const CALLERS: usize = 4;

/// A visitor who asks whichever service answers.
struct Caller<'a> {
    cookie: String,
    services: &'a Mutex<Vec<String>>,
}

impl Caller<'_> {
    /// Until a service gives an answer that is not about an outage.
    fn post(&self, path: &str, body: &Value) -> Value {
        eventually("a service to answer", || {
            let url = self.services.lock().map(|urls| urls[random(urls.len())].clone()).unwrap();
            let headers = [("content-type", "application/json")];
            let reply = Visitor { url, cookie: self.cookie.clone() }.try_to_send(
                "POST",
                path,
                &headers,
                body.to_string().as_bytes(),
            );
            let reply = reply.ok().filter(|reply| reply.status < 500).map(|reply| reply.json());
            reply.is_none().then(|| thread::sleep(Duration::from_millis(100)));
            reply
        })
    }
}

fn random(below: usize) -> usize {
    getrandom::u32().unwrap() as usize % below
}

fn soak(jobs: usize) {
    let mut fleet = stage();
    let mut services = [(); 2].map(|()| fleet.service());
    let mut workers = [(); 3].map(|()| fleet.worker());
    let urls = Mutex::new(services.iter().map(|service| service.process.url.clone()).collect::<Vec<_>>());
    let visitors = [(); CALLERS].map(|()| services[0].process.visitor());
    let plans = visitors.each_ref().map(|visitor| plan_of(visitor, &["sleep 0.3"]));
    let (taken, approved, mut kills) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()), [0; 3]);

    thread::scope(|scope| {
        let callers: Vec<_> = (0..CALLERS).map(|at| {
            let (caller, plan, taken, approved) = (Caller { cookie: visitors[at].cookie.clone(), services: &urls }, &plans[at], &taken, &approved);
            scope.spawn(move || {
                while taken.fetch_add(1, Ordering::Relaxed) < jobs {
                    let ask = || caller.post(&format!("/v1/plans/{}/challenge", text(&plan["digest"])), &json!({}));
                    let answer = |challenge: &Value, typed: &Value| {
                        caller.post("/v1/runs", &json!({"request_id": request_id(), "run_id": challenge["run_id"], "confirmation": typed}))
                    };
                    // Some are left unanswered, and some are answered wrongly.
                    match random(10) {
                        0 => _ = ask(),
                        1 => assert_eq!(answer(&ask(), &json!("yes"))["error"], "approval_mismatch"),
                        _ => {}
                    }
                    let challenge = ask();
                    let run = answer(&challenge, &challenge["phrase"]);
                    assert_eq!(run["run_id"], challenge["run_id"], "{run}");
                    approved.lock().unwrap().insert(text(&run["run_id"]).to_owned(), at);
                }
            })
        }).collect();
        let open = "SELECT count(*) FROM runs WHERE state IN ('waiting', 'granted', 'closing')";
        for round in 0.. {
            if round >= 3 && callers.iter().all(|it| it.is_finished()) && fleet.postgres.sql(open) == "0" {
                break;
            }
            thread::sleep(Duration::from_millis(500 + random(2000) as u64));
            let victim = if round < 3 { round } else { [0, 0, 0, 1, 1, 2][random(6)] };
            kills[victim] += 1;
            match victim {
                0 => {
                    let worker = &mut workers[random(3)];
                    worker.process.stop(Signal::SIGKILL);
                    worker.restart();
                }
                1 => {
                    let at = random(2);
                    urls.lock().unwrap()[at] = services[1 - at].process.url.clone();
                    services[at].process.stop(Signal::SIGKILL);
                    services[at].restart();
                    urls.lock().unwrap()[at] = services[at].process.url.clone();
                }
                _ => {
                    fleet.postgres.stop([Signal::SIGKILL, Signal::SIGQUIT][random(2)]);
                    fleet.postgres.resume();
                }
            }
        }
    });

    // By each worker's own store, and again by its log.
    let (approved, mut started) = (approved.into_inner().unwrap(), BTreeSet::new());
    for worker in &workers {
        let stored = worker.world.json(&["runs", "--limit", "100000"]);
        for run in stored.as_array().unwrap().iter().map(|run| text(&run["run_id"]).to_owned()) {
            assert!(approved.contains_key(&run), "{run} was not approved");
            assert!(started.insert(run), "a job was started twice");
        }
        assert_eq!(worker.world.json(&["audit"])["intact"], true);
    }
    let logged: Vec<String> = workers.iter().flat_map(|worker| worker.approved()).collect();
    assert!(logged.len() == BTreeSet::from_iter(&logged).len() && logged.iter().all(|run| started.contains(run)));
    let mut outcomes = BTreeMap::new();
    for (id, &at) in &approved {
        let run = visitors[at].at(&services[0].process).get(&path_of(&json!({"run_id": id}))).ok();
        assert!(run["state"] == "finished" && run["receipt_sha256"].is_string(), "{run}");
        assert!(run["verdict"] != "passed" || started.contains(id), "{run}");
        *outcomes.entry(text(&run["checks"][0]["outcome"]).to_owned()).or_insert(0) += 1;
    }
    println!(
        "{} jobs, {} started: {outcomes:?}. Kills of workers, services and PostgreSQL: {kills:?}",
        approved.len(),
        started.len()
    );
    assert!(approved.len() == jobs && outcomes["passed"] > jobs / 2);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn killing_its_members_at_random_starts_no_job_twice_and_leaves_none_without_an_end() {
    soak(60);
}

#[test]
#[ignore = "takes minutes, and needs PostgreSQL and PyPI"]
fn a_soak_of_a_thousand_jobs_starts_none_twice_and_leaves_none_without_an_end() {
    soak(1000);
}
