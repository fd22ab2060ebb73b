//! Whoever can write to the database can run nothing by that, and can make no pass.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::{Signer, SigningKey, pkcs8::DecodePrivateKey};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{codes, download, stage, starts, verify};
use crate::rig::{
    Ended, Terminal, World, eventually,
    fleet::{Fleet, Member},
    service::{path_of, request_id},
    ssh::SshKey,
    text,
};

/// Makes a pending run look granted to that worker, with the signed parts of an earlier run.
fn pose_as_granted(fleet: &Fleet, run: &Value, earlier: &Value, assignment: &str) {
    fleet.postgres.sql(&format!(
        "UPDATE runs SET (state, approval, role, voucher, service, worker, assignment) =
             (SELECT 'granted', approval, role, voucher, service, worker, {assignment} FROM runs WHERE run_id = '{}')
         WHERE run_id = '{}'",
        text(&earlier["run_id"]),
        text(&run["run_id"])
    ));
}

/// The grant of an earlier run, edited, and signed with a private key of that member's. As SQL.
fn forge(fleet: &Fleet, earlier: &Value, (signer, role): (&Member, &str), edit: impl FnOnce(&mut Value)) -> String {
    let stored =
        fleet.postgres.sql(&format!("SELECT assignment FROM runs WHERE run_id = '{}'", text(&earlier["run_id"])));
    let envelope = serde_json::from_str(&serde_json::from_str::<String>(&stored).unwrap()).unwrap();
    format!("'{}'", json!(sign_again(envelope, (&signer.world, role), edit)))
}

fn sign_again(mut envelope: Value, (signer, role): (&World, &str), edit: impl FnOnce(&mut Value)) -> String {
    let mut grant = serde_json::from_slice(&BASE64_STANDARD.decode(text(&envelope["payload"])).unwrap()).unwrap();
    edit(&mut grant);
    let (payload, kind) = (grant.to_string(), text(&envelope["payloadType"]).to_owned());
    let pem = fs::read_to_string(signer.home().join(format!("keys/{role}.pem"))).unwrap();
    let signed = format!("DSSEv1 {} {kind} {} {payload}", kind.len(), payload.len());
    let signature = SigningKey::from_pkcs8_pem(&pem).unwrap().sign(signed.as_bytes()).to_bytes();
    let key_id = &signer.json(if role == "visitor" { &["key", "--visitor"] } else { &["key"] })["key_id"];
    envelope["payload"] = BASE64_STANDARD.encode(payload).into();
    envelope["signatures"] = json!([{"keyid": key_id, "sig": BASE64_STANDARD.encode(signature)}]);
    serde_json_canonicalizer::to_string(&envelope).unwrap()
}

fn wait_for_a_refusal(worker: &Member, run: &Value) -> String {
    let said = format!("run {} does not start: ", text(&run["run_id"]));
    eventually("the worker's refusal", || Some(worker.process.log().split_once(&said)?.1.lines().next()?.to_owned()))
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn no_row_starts_a_run_without_a_services_grant_for_that_run_plan_and_worker() {
    let mut fleet = stage();
    let (service, worker) = (fleet.service(), fleet.worker());
    fleet.connect_to(&service);
    let approved = fleet.world.run(&["repo", "--check", "it=true"]).expect(0).json();
    let visitor = service.process.visitor();
    let small = visitor.inspect(&["false"]).ok();
    let visitors_key = fs::read_to_string(worker.key(&["--visitor"])).unwrap().lines().nth(2).unwrap().to_owned();
    let as_a_visitor = |grant: &mut Value| {
        (grant["approval"]["channel"], grant["worker"]) = ("rest".into(), visitors_key.clone().into())
    };

    type Edit<'a> = &'a dyn Fn(&mut Value);
    let cases: [(Option<_>, Edit<'_>, &str); 7] = [
        (None, &|_| (), "the grant of another run"),
        (Some((&worker, "runner")), &|_| (), "which is not a trusted key"),
        // A visitors' key earns neither the runner's receipt, nor more than a visitor's limits.
        (Some((&service, "visitor")), &|_| (), "which is not a trusted key"),
        (Some((&service, "visitor")), &as_a_visitor, "only the profile guest"),
        (Some((&service, "runner")), &|grant| grant["worker"] = visitors_key.clone().into(), "for another worker"),
        (Some((&service, "runner")), &|grant| grant["expires_at"] = "2020-01-01T00:00:00Z".into(), "has expired"),
        (
            Some((&service, "runner")),
            &|grant| grant["approval"]["plan_digest"] = small["digest"].clone(),
            "another plan",
        ),
    ];
    for (signer, edit, refusal) in cases {
        let pending = visitor.submission(&small);
        let id = &pending["run_id"];
        fleet.postgres.sql(&format!(
            "UPDATE runs SET digest = '{}' WHERE run_id = '{}'",
            text(&approved["digest"]),
            text(id)
        ));
        let for_this_run = |grant: &mut Value| {
            grant["approval"]["run_id"] = id.clone();
            edit(grant);
        };
        let assignment =
            signer.map_or("assignment".to_owned(), |signer| forge(&fleet, &approved, signer, for_this_run));
        pose_as_granted(&fleet, &pending, &approved, &assignment);
        let said = wait_for_a_refusal(&worker, &pending);
        assert!(said.contains(refusal), "{refusal}: {said}");
        assert_ne!(visitor.ended(&pending)["verdict"], "passed");
    }
    assert_eq!(worker.approved(), [text(&approved["run_id"])]);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn an_approval_runs_once_though_the_database_is_put_back() {
    let mut fleet = stage();
    let key = SshKey::generate(&fleet.world, "ada", &[]);
    let service = fleet.service_with(&format!("allowed_signers = {:?}", fleet.world.write("signers", key.line())), "");
    let visitor = service.process.visitor();
    let plan = visitor.inspect(&["true"]).ok();
    let challenge = visitor.post(&format!("/v1/plans/{}/challenge", text(&plan["digest"])), &json!({})).ok();
    let statement = fleet.world.write("statement", text(&challenge["statement"]));
    let mut sign = std::process::Command::new("ssh-keygen");
    sign.args(["-Y", "sign", "-n", "countersign-approval-v1", "-f", &key.path]).arg(&statement);
    Ended::from(sign.output().unwrap()).expect(0);
    let signature = fs::read_to_string(statement.with_extension("sig")).unwrap();
    let submission = json!({
        "request_id": request_id(), "run_id": challenge["run_id"], "confirmation": challenge["phrase"], "signature": signature,
    });
    let unanswered = fs::read(fleet.postgres.back_up()).unwrap();
    let run = visitor.post("/v1/runs", &submission).ok();
    let waiting = fs::read(fleet.postgres.back_up()).unwrap();
    let mut first = fleet.worker();
    let receipt = visitor.ended(&run)["receipt_sha256"].clone();

    // Another worker claims it, and the service gives the grant that it gave before.
    let second = fleet.worker();
    for (backup, refusals) in [(&waiting, 1), (&unanswered, 2)] {
        first.process.stop(Signal::SIGTERM);
        fleet.postgres.restore(&fleet.world.write("backup.sql", backup));
        fleet.postgres.stop(Signal::SIGINT);
        fleet.postgres.resume();
        eventually("the service to be back", || (visitor.post("/v1/runs", &submission).status == 200).then_some(()));
        let has_refused = || second.process.log().matches("for another worker").count() >= refusals;
        eventually("the second worker's refusal", || has_refused().then_some(()));
        first.restart();
        assert_ne!(visitor.ended(&run)["verdict"], "passed");
    }

    // The first gets that grant again, and gives the receipt that it gave before.
    drop(second);
    fleet.postgres.restore(&fleet.world.write("backup.sql", &waiting));
    fleet.postgres.stop(Signal::SIGINT);
    fleet.postgres.resume();
    fleet.wait_until(&run, "finished");
    assert_eq!(visitor.ended(&run)["receipt_sha256"], receipt);
    assert_eq!(starts(&[&first], &run), 1);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_run_that_was_cancelled_stays_so_though_the_database_is_put_back() {
    let mut fleet = stage();
    let service = fleet.service();
    let visitor = service.process.visitor();
    let run = visitor.start(&visitor.inspect(&["true"]).ok());
    let waiting = fleet.postgres.back_up();
    visitor.post(&format!("{}/cancel", path_of(&run)), &json!({})).ok();
    let receipt = visitor.ended(&run)["receipt_sha256"].clone();
    fleet.postgres.restore(&waiting);
    fleet.postgres.stop(Signal::SIGINT);
    fleet.postgres.resume();
    let worker = fleet.worker();
    fleet.wait_until(&run, "finished");
    assert_eq!((&visitor.ended(&run)["receipt_sha256"], starts(&[&worker], &run)), (&receipt, 0));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_plan_or_a_source_that_was_changed_in_the_database_does_not_run() {
    let fleet = stage();
    let service = fleet.service();
    let visitor = service.process.visitor();
    let (plan, other) = (visitor.inspect(&["cat", "file"]).ok(), visitor.inspect(&["true"]).ok());
    fleet.postgres.sql("UPDATE pack_parts SET bytes = set_byte(bytes, 40, get_byte(bytes, 40) # 1)");
    let worker = fleet.worker();
    let run = visitor.ended(&visitor.start(&plan));
    assert!(text(&run["checks"][0]["detail"]).contains("altered in the database"), "{run}");
    assert_eq!((starts(&[&worker], &run), &visitor.run(&["cat", "file"])["verdict"]), (0, &json!("passed")));

    // As if no service had made it.
    let borrowed = format!("(SELECT manifests FROM plans WHERE digest = '{}')", text(&plan["digest"]));
    fleet.postgres.sql(&format!("UPDATE plans SET manifests = {borrowed} WHERE digest = '{}'", text(&other["digest"])));
    let run = visitor.start(&other);
    eventually("the refusal", || worker.process.log().contains("no service in fleet.service_keys made").then_some(()));
    assert_eq!(fleet.state_of(&run), "waiting");
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_worker_that_is_not_listed_gets_no_grant_and_its_pass_is_none() {
    let fleet = stage();
    let (open, service, worker) =
        (fleet.service(), fleet.service_with("", &fleet.listing_its_workers()), fleet.worker());
    fs::remove_file(fleet.world.root.join(format!("workers/{}.pem", worker.name()))).unwrap();
    let visitor = service.process.visitor();
    let run = visitor.start(&visitor.inspect(&["true"]).ok());
    // As the worker would if it paid no heed to the list.
    eventually("the service's refusal", || {
        fleet.postgres.sql("UPDATE runs SET claimant = (SELECT worker FROM workers), claimed_at = now()");
        service.process.log().contains("fleet.worker_keys lacks").then_some(())
    });
    visitor.post(&format!("{}/cancel", path_of(&run)), &json!({})).ok();
    assert_eq!((&visitor.ended(&run)["checks"][0]["outcome"], starts(&[&worker], &run)), (&json!("cancelled"), 0));

    let elsewhere = visitor.at(&open.process).run(&["true"]);
    assert_eq!(
        (&elsewhere["verdict"], &visitor.ended(&elsewhere)["verdict"]),
        (&json!("passed"), &json!("incomplete"))
    );
    let report = verify(&fleet.world, &download(&fleet.world, &visitor, &elsewhere), &open.key(&["--visitor"]), &run);
    assert_eq!(codes(&report.expect(1).json()), ["untrusted_key"]);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_listed_worker_cannot_use_its_grant_for_a_receipt_of_another_run() {
    let mut fleet = stage();
    let (service, worker) = (fleet.service_with("", &fleet.listing_its_workers()), fleet.worker());
    fleet.connect_to(&service);
    let run = fleet.world.run(&["repo", "--check", "it=true"]).expect(0).json();
    let file = fleet.world.export(&run, "receipt").join("receipt.dsse.json");
    let mut envelope: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let payload = String::from_utf8(BASE64_STANDARD.decode(text(&envelope["payload"])).unwrap()).unwrap();
    let payload = payload.replace(text(&run["run_id"]), &"0".repeat(32));
    let key = SigningKey::from_pkcs8_pem(&fs::read_to_string(worker.world.home().join("keys/runner.pem")).unwrap());
    let signature =
        key.unwrap().sign(format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len()).as_bytes());
    envelope["payload"] = BASE64_STANDARD.encode(payload).into();
    envelope["signatures"][0]["sig"] = BASE64_STANDARD.encode(signature.to_bytes()).into();
    verify(&fleet.world, "receipt", &service.key(&[]), &run).expect(0);
    fs::write(&file, serde_json_canonicalizer::to_string(&envelope).unwrap()).unwrap();
    assert_eq!(codes(&verify(&fleet.world, "receipt", &service.key(&[]), &run).expect(1).json()), ["inconsistent"]);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_signature_for_a_pool_holds_under_no_key_that_the_pool_did_not_choose() {
    let mut fleet = stage();
    let key = SshKey::generate(&fleet.world, "ada", &[]);
    let signers = format!("allowed_signers = {:?}", fleet.world.write("signers", key.line()));
    let (service, worker) = (fleet.service_with(&signers, ""), fleet.worker_with(&signers, ""));
    fleet.connect_to(&service);
    let run = fleet.world.run(&["repo", "--check", "it=true", "--sign", &key.path]).expect(0).json();
    let folder = fleet.world.export(&run, "receipt");
    verify(&fleet.world, folder.to_str().unwrap(), &worker.key(&[]), &run).expect(0);

    let laptop = World::new();
    let trusted = laptop.write("laptop.pem", laptop.cli(&["key"]).expect(0).stdout);
    let file = folder.join("receipt.dsse.json");
    let envelope: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let edits: [fn(&mut Value); 2] =
        [|_| {}, |it| _ = it["predicate"]["pool"].as_object_mut().unwrap().remove("grant")];
    for edit in edits {
        fs::write(&file, sign_again(envelope.clone(), (&laptop, "runner"), edit)).unwrap();
        let report = verify(&fleet.world, folder.to_str().unwrap(), &trusted, &run).expect(1).json();
        assert_eq!(codes(&report), ["bad_approval_signature"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_row_can_neither_say_what_was_approved_before_nor_make_a_key_a_services() {
    let mut fleet = stage();
    let (service, worker) = (fleet.service(), fleet.worker());
    fleet.connect_to(&service);
    fleet.world.run(&["repo", "--check", "it=true"]).expect(0);
    let says_it_is_the_same = |check: &str| {
        let mut terminal = Terminal::start(&fleet.world, &["run", "repo", "--check", check]);
        terminal.wait_for("RUN ").contains("this same plan")
    };
    assert!(says_it_is_the_same("it=true"));
    let other = fleet.world.json(&["plan", "repo", "--check", "it=false"]);
    let digest = text(&other["digest"]);
    fleet.postgres.sql(&format!(
        "UPDATE runs SET digest = '{digest}', approval = replace(approval, digest, '{digest}') WHERE role = 'runner'"
    ));
    assert!(!says_it_is_the_same("it=false"));

    let all = fleet.world.cli(&["key", "--all"]).expect(0).stdout;
    let unlisted = &all[all.find(&format!("runner key {}", text(&worker.world.json(&["key"])["key_id"]))).unwrap()..];
    let deceived = fleet.home("", &format!("service_keys = [{:?}]", fleet.world.write("all.pem", unlisted)));
    assert!(deceived.cli(&["worker", "--json"]).refused(2, "invalid_config").contains("no key that is in use"));
}
