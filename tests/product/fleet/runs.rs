//! A run's whole way through a fleet.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::json;

use super::{codes, download, plan_of, stage, starts, verify};
use crate::{
    dependencies::python::{Index, project},
    rig::{
        Client, Terminal, eventually,
        fleet::Fleet,
        list,
        mcp::MODERN,
        service::{path_of, request_id},
        ssh::SshKey,
        text,
    },
};

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn each_step_of_a_visitors_run_can_be_taken_at_another_service() {
    let fleet = stage();
    let (one, two, worker) = (fleet.service(), fleet.service(), fleet.worker());
    let here = one.process.visitor();
    let there = here.at(&two.process);
    let submission = here.submission(&there.inspect(&["cat", "file"]).ok());
    let run = here.ended(&there.post("/v1/runs", &submission).ok());
    assert_eq!(run["verdict"], "passed", "{run}");
    assert_eq!(here.get(&format!("{}/output?check=it", path_of(&run))).ok()["stdout"]["parts"][0]["text"], "text");
    assert_eq!(here.post("/v1/runs", &submission).ok()["run_id"], run["run_id"]);
    let again =
        json!({"request_id": request_id(), "run_id": run["run_id"], "confirmation": submission["confirmation"]});
    here.post("/v1/runs", &again).refused(403, "approval_expired");
    assert_eq!(starts(&[&worker], &run), 1);
    assert_eq!(there.get("/v1/session").ok()["quotas"], here.get("/v1/session").ok()["quotas"]);
    assert_eq!(list(&here.get("/v1/session").ok()["quotas"])[2]["used"], 1);
    assert_eq!(there.get("/v1/runs").ok(), json!([run]));
    two.process.visitor().get(&path_of(&run)).refused(404, "unknown_run");
    assert_eq!(
        here.post(&format!("{}/ask", path_of(&run)), &json!({"question": "did it pass"})).ok()["status"],
        "answered"
    );

    // Nobody has vouched for this worker, so only its own key counts; and its visitors' key is not its runner's.
    let receipt = download(&fleet.world, &here, &run);
    verify(&fleet.world, &receipt, &worker.key(&["--visitor"]), &run).expect(0);
    for key in [worker.key(&[]), two.key(&[]), two.key(&["--visitor"])] {
        assert_eq!(codes(&verify(&fleet.world, &receipt, &key, &run).expect(1).json()), ["untrusted_key"]);
    }
    assert_eq!(worker.world.json(&["audit"])["receipts"], 1);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_policy_that_trusts_the_service_trusts_each_worker_that_it_lists() {
    let mut fleet = stage();
    let key = SshKey::generate(&fleet.world, "ada", &[]);
    let signers = format!("allowed_signers = {:?}\nrequire_signature = true", fleet.world.write("signers", key.line()));
    let service = fleet.service_with(&signers, &fleet.listing_its_workers());
    fleet.connect_to(&service);
    let (world, mut first) = (&fleet.world, fleet.worker_with(&signers, ""));
    let options = ["repo", "--check", "it=cat file", "--sign", &key.path];
    let run = world.run(&options).expect(0).json();
    let (receipt, policy) = (world.export(&run, "first"), world.root.join("policy.toml"));
    let statement = fs::read_to_string(receipt.join("approvals/statement.json")).unwrap();
    assert!(statement.contains(&format!("pool:{}/", text(&world.json(&["key"])["key_id"]))), "{statement}");
    world.json(&["policy", "last", "--to", policy.to_str().unwrap()]);

    first.process.stop(Signal::SIGTERM);
    let second = fleet.worker();
    world.export(&world.run(&options).expect(0).json(), "second");
    let by_policy = |folder: &str| {
        let (folder, policy) = (world.root.join(folder), policy.to_str().unwrap());
        let mut verify = world.command(&[], &["verify", folder.to_str().unwrap(), "--policy", policy, "--json"]);
        crate::rig::Ended::from(verify.current_dir(world.root.join("repo")).output().unwrap())
    };
    let report = by_policy("second").expect(0).json();
    assert_eq!(report["receipts"][0]["key_id"], second.world.json(&["key"])["key_id"]);

    let revoked =
        format!("\n[[runners]]\nrevoked = true\nkey = \'\'\'{}\'\'\'\n", fs::read_to_string(first.key(&[])).unwrap());
    by_policy("first").expect(0);
    fs::write(&policy, fs::read_to_string(&policy).unwrap() + &revoked).unwrap();
    assert!(codes(&by_policy("first").expect(1).json()).contains(&"revoked_key"));
    by_policy("second").expect(0);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn an_agents_request_waits_for_an_approver_at_any_service() {
    let fleet = stage();
    let (one, two, _worker) = (fleet.service(), fleet.service(), fleet.worker());
    let mut agent = Client::start_with(&fleet.world, MODERN, json!({}), &["--connect", &one.socket()], "1");
    let digest = agent.plan(&[&["false"]], "strict");
    let [refused, approved] = [(); 2].map(|()| agent.call("request_execution", json!({"digest": digest})));
    fleet.world.json(&["approve", text(&refused["run_id"]), "--connect", &two.socket(), "--refuse", "not twice"]);
    let mut terminal = Terminal::start(&fleet.world, &["approve", "--connect", &two.socket()]);
    terminal.approve();
    terminal.finish().expect(1);
    assert_eq!(agent.call("get_run", json!({"run_id": approved["run_id"]}))["verdict"], "failed");
    let refusal = &agent.call("get_run", json!({"run_id": refused["run_id"]}))["refusal"];
    assert_eq!(refusal["message"], "the human refused: not twice");
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn output_comes_as_each_check_ends_and_a_run_can_be_cancelled_waiting_or_running() {
    let fleet = stage();
    let service = fleet.service();
    let visitor = service.process.visitor();
    let plan = plan_of(&visitor, &["echo early", "sleep 600"]);
    let cancel = |run: &serde_json::Value| {
        visitor.post(&format!("{}/cancel", path_of(run)), &json!({})).ok();
        visitor.ended(run)
    };
    let waiting = visitor.start(&plan);
    assert_eq!((&waiting["state"], &waiting["waiting"]["runs_ahead"]), (&json!("running"), &json!(0)));
    let waiting = cancel(&waiting);
    assert_eq!((&waiting["verdict"], &waiting["checks"][0]["outcome"]), (&json!("incomplete"), &json!("cancelled")));
    let report =
        verify(&fleet.world, &download(&fleet.world, &visitor, &waiting), &service.key(&["--visitor"]), &waiting);
    assert_eq!(report.expect(1).json()["authentic"], true);

    let worker = fleet.worker();
    let running = visitor.start(&plan);
    let output = format!("{}/output?check=check0", path_of(&running));
    let early =
        eventually("the first check's output", || Some(visitor.get(&output)).filter(|it| it.status == 200)).json();
    assert_eq!((&early["stdout"]["parts"][0]["text"], &early["evidence"]), (&json!("early\n"), &json!("provisional")));
    assert_eq!(cancel(&running)["checks"][1]["outcome"], "cancelled");
    assert_eq!(starts(&[&worker], &waiting), 0);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_worker_gets_a_source_once_and_keeps_its_layers() {
    let mut fleet = Fleet::start();
    let index = Index::configured_in(&mut fleet.world);
    index.wheel("tool", "", "NAME = 'tool'\n");
    let repository = project(
        &fleet.world,
        "tool",
        "import mine, tool, os; assert (mine.ANSWER, os.readlink('link')) == (42, 'tests')",
    );
    std::os::unix::fs::symlink("tests", repository.path.join("link")).unwrap();
    repository.commit(&[]);
    let service = fleet.service();
    let _worker = fleet
        .worker_with(&format!("[service]\nprivate_hosts = {:?}", [&index.pages.address, &index.files.address]), "");
    fleet.connect_to(&service);
    let first = fleet.world.run(&["repo", "--profile", "large"]).expect(0).json();
    let asked = index.pages.requests().len();

    fleet.postgres.sql("DELETE FROM pack_parts");
    let second = fleet.world.run(&["repo", "--profile", "large"]).expect(0).json();
    assert!(asked > 0 && index.pages.requests().len() == asked);
    assert_eq!(second["dependencies"][0]["blake3"], first["dependencies"][0]["blake3"]);

    // A change is held to its base there too.
    repository.write("src/mine/__init__.py", "ANSWER = 41\n");
    repository
        .write("tests/test_it.py", "import unittest\nclass T(unittest.TestCase):\n    def test_new(self): pass\n");
    fleet.postgres.sql("DELETE FROM packs");
    let changed = fleet.world.run(&["repo", "--profile", "large"]).expect(1).json();
    assert!(text(&changed["findings"][0]["id"]).ends_with("test_it"), "{changed}");
}
