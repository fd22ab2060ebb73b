//! Every run on a branch, where an agent can neither withhold a failure nor delete it.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{
    codes,
    losses::{signal, wait_for_the_start},
    stage,
};
use crate::rig::{
    Ended, Repository, eventually,
    fleet::{Fleet, Member},
    list, text,
};

/// A service that publishes `repo` to a remote that takes nothing but additions, and whose workers are listed.
fn publishing(fleet: &mut Fleet) -> (Member, Repository) {
    let remote = Repository::init(fleet.world.root.join("remote.git"), &["--bare"]);
    ["receive.denyNonFastForwards", "receive.denyDeletes"]
        .iter()
        .for_each(|it| _ = remote.git(&["config", it, "true"]));
    let repository = Repository { path: fleet.world.root.join("repo") };
    repository.git(&["remote", "add", "origin", remote.path.to_str().unwrap()]);
    let publish = format!("publish = [{{ remote = {:?}, sources = ['*/repo'] }}]", remote.path);
    let service = fleet.service_with("", &format!("{}\n{publish}", fleet.listing_its_workers()));
    fleet.connect_to(&service);
    (service, repository)
}

/// Once the branch holds so many receipts.
fn verify(fleet: &Fleet, repository: &Repository, receipts: usize) -> Ended {
    eventually("the receipts to be published", || {
        repository.git(&["fetch", "-q", "origin"]);
        let tip = Some(repository.git(&["for-each-ref", "--format=%(objectname)", "refs/remotes"]))
            .filter(|it| !it.is_empty())?;
        (repository.git(&["ls-tree", "-r", &tip]).matches("receipt.dsse.json").count() >= receipts).then_some(())
    });
    let policy = fleet.world.root.join("policy.toml");
    let mut verify = fleet.world.command(&[], &["verify", "--json", "--policy", policy.to_str().unwrap()]);
    verify.current_dir(&repository.path).output().unwrap().into()
}

fn draft_a_policy(fleet: &Fleet) {
    let policy = fleet.world.cli(&["policy", "last"]).expect(0).stdout;
    fleet.world.write("policy.toml", policy.replacen("format = 1", "format = 1\nrequire_branch = true", 1));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_failure_is_published_unasked_and_a_pass_counts_only_from_the_branch() {
    let mut fleet = stage();
    let (service, repository) = publishing(&mut fleet);
    let (_worker, world) = (fleet.worker(), &fleet.world);
    world.run(&["repo", "--check", "it=true"]).expect(0);
    draft_a_policy(&fleet);
    verify(&fleet, &repository, 1).expect(0);
    service.process.visitor().run(&["false"]);
    world.run(&["repo", "--check", "other=false"]).expect(1);
    let report = verify(&fleet, &repository, 2).expect(1).json();
    assert!(codes(&report).contains(&"later_failure") && list(&report["receipts"]).len() == 2, "{report}");

    // The sender names the source, so the name does not decide whether a run of these files is published.
    repository.commit(&[("file", "another")]);
    repository.git(&["clone", "-q", ".", "../alias"]);
    world.run(&["alias", "--check", "it=true"]).expect(0);
    world.json(&["publish", "last", "--repository", "repo"]);
    assert!(codes(&verify(&fleet, &repository, 2).expect(1).json()).contains(&"not_on_the_branch"));
    world.run(&["alias", "--check", "other=false"]).expect(1);
    world.run(&["repo", "--check", "it=true"]).expect(0);
    verify(&fleet, &repository, 5);
    world.run(&["alias", "--check", "other=false"]).expect(1);
    assert!(codes(&verify(&fleet, &repository, 6).expect(1).json()).contains(&"later_failure"));
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn of_a_receipt_that_comes_late_the_failure_counts_and_the_pass_does_not() {
    let mut fleet = stage();
    let (service, repository) = publishing(&mut fleet);
    let (worker, options) = (fleet.worker(), ["--check", "it=sleep 5"]);
    fleet.world.run(&[&["repo"], &options[..]].concat()).expect(0);
    draft_a_policy(&fleet);
    let passed = repository.head();
    repository.commit(&[("file", "another")]);

    let passing = fleet.begin(&service, &options);
    let failing = fleet.begin(&service, &["--rev", &passed, "--check", "other=sh -c 'sleep 5; false'"]);
    [&passing, &failing].iter().for_each(|(_, run)| wait_for_the_start(&worker, run));
    signal(&worker, Signal::SIGSTOP);
    let ended: [Value; 2] = [passing, failing].map(|(terminal, _)| terminal.finish().expect(1).json());
    signal(&worker, Signal::SIGCONT);

    let has_come = || fleet.postgres.sql("SELECT count(*) FROM receipts WHERE is_late AND published <> '{}'") == "2";
    eventually("the late receipts", || has_come().then_some(()));
    assert_eq!(list(&verify(&fleet, &repository, 4).expect(1).json()["receipts"]).len(), 1);
    // Nor does it count if it is brought by hand.
    worker.world.json(&["publish", text(&ended[0]["run_id"]), "--repository", repository.path.to_str().unwrap()]);
    let report = verify(&fleet, &repository, 4).expect(1).json();
    assert!(codes(&report).contains(&"late_receipt"), "{report}");
    for (run, late) in ended.iter().zip(["passed", "failed"]) {
        let run = fleet.world.json(&["show", run["run_id"].as_str().unwrap()]);
        assert_eq!((&run["verdict"], &run["late_verdict"]), (&json!("incomplete"), &json!(late)));
    }
    repository.git(&["checkout", "-q", &passed]);
    assert!(codes(&verify(&fleet, &repository, 4).expect(1).json()).contains(&"later_failure"));
}
