//! What version 2 stored, pinned by tests/golden/version-2: it must open whole in every later one.
//!
//! One fleet made it all: a worker's store, the database, the services' and the worker's settings, and a repository
//! with its policy and the branch of receipts. Only the public keys were kept.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::codes;
use crate::rig::{Ended, Repository, World, eventually, fleet::Fleet, list, ssh::SshKey, text};

const POLICY: &str = ".countersign/policy.toml";
const TESTS: &str = "import unittest, fare
class Fare(unittest.TestCase):
    def test_child(self):
        self.assertEqual(fare.CHILD, 250)
";

fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/version-2")
}

fn verdicts(runs: &Value) -> Vec<&str> {
    list(runs).iter().map(|run| text(&run["verdict"])).collect()
}

fn assert_its_store_is_whole(kept: &Path) {
    let world = World::new();
    world.write("home/keys/runner-golden.pub", fs::read(kept.join("worker.pem")).unwrap());
    world.write("home/store/countersign.db", fs::read(kept.join("countersign.db")).unwrap());
    for settings in ["service.toml", "worker.toml"] {
        world.configure(&fs::read_to_string(kept.join(settings)).unwrap());
        assert_eq!(verdicts(&world.json(&["runs"])), ["passed", "failed", "passed"]);
    }
    assert_eq!(world.json(&["audit"])["receipts"], 3);
    assert!(world.cli(&["tests", "last"]).expect(0).stdout.contains("test_fare.Fare.test_child"));
}

fn assert_its_branch_is_judged_alike(kept: &Path) {
    let world = World::new();
    let clone = Repository::init(world.root.join("clone"), &[]);
    clone.git(&["fetch", "-q", kept.join("repository.bundle").to_str().unwrap(), "refs/heads/*:refs/remotes/origin/*"]);
    clone.git(&["checkout", "-q", "--detach", "origin/main"]);
    let verify = |branch: &str| -> Ended {
        let commit = clone.git(&["rev-parse", branch]);
        let arguments = ["verify", "--json", "--policy", POLICY, "--policy-rev", "origin/main", "--commit", &commit];
        world.command(&[], &arguments).current_dir(&clone.path).output().unwrap().into()
    };
    assert_eq!(verify("origin/accepted").expect(0).json()["verified"], true);
    assert!(codes(&verify("origin/edited").expect(1).json()).contains(&"finding"));
}

fn assert_its_database_is_whole(kept: &Path) {
    let mut fleet = Fleet::start();
    fleet.postgres.restore(&kept.join("fleet.sql"));
    let home = fleet.home("", "");
    home.json(&["fleet", "init"]);
    let service = fleet.service_with("", &fleet.listing_its_workers());
    fleet.world.write("workers/golden.pem", fs::read(kept.join("worker.pem")).unwrap());
    service.world.write("home/keys/runner-golden.pub", fs::read(kept.join("service.pem")).unwrap());
    fleet.connect_to(&service);
    let runs = fleet.postgres.sql("SELECT run_id FROM runs ORDER BY id");
    let runs: Value =
        runs.lines().map(|run| fleet.world.json(&["show", run, "--connect", &service.socket()])).collect();
    assert_eq!(verdicts(&runs), ["passed", "failed", "passed"]);
}

#[test]
fn a_store_settings_a_policy_and_a_branch_of_version_2_still_hold() {
    assert_its_store_is_whole(&golden());
    assert_its_branch_is_judged_alike(&golden());
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_fleets_database_of_version_2_still_holds() {
    assert_its_database_is_whole(&golden());
}

/// How those files were made. `KEEP_GOLDEN_IN=FOLDER` keeps them, for the next release.
#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn what_a_fleet_stores_today_holds_in_the_same_way() {
    let mut fleet = Fleet::start();
    let kept = std::env::var_os("KEEP_GOLDEN_IN").map_or(fleet.world.root.join("kept"), PathBuf::from);
    fleet.world.env.push(("PATH".to_owned(), "/usr/bin:/bin".into()));
    let repository = fleet.world.repository(&[("fare.py", "CHILD = 250\n"), ("test_fare.py", TESTS)]);
    let remote = Repository::init(fleet.world.root.join("remote.git"), &["--bare"]);
    let key = SshKey::generate(&fleet.world, "signer", &[]);
    let signers = format!("allowed_signers = {:?}", fleet.world.write("signers", key.line()));
    let publish = format!("publish = [{{ remote = {:?}, sources = ['*'] }}]", remote.path);
    let service = fleet.service_with(&signers, &format!("{}\n{publish}", fleet.listing_its_workers()));
    let worker = fleet.worker_with(&signers, "max_jobs = 2");
    fleet.connect_to(&service);
    let run = |options: &[&str]| fleet.world.run(&[&["repo", "--sign", &key.path], options].concat());

    run(&[]).expect(0);
    let policy = fleet.world.cli(&["policy", "last"]).expect(0).stdout;
    repository.commit(&[(POLICY, &policy.replacen("format = 1", "format = 1\nrequire_branch = true", 1))]);
    let change = |branch: &str, fare: &str| {
        repository.git(&["switch", "-qc", branch, "main"]);
        repository.commit(&[("fare.py", &format!("CHILD = {fare}\n")), ("test_fare.py", &TESTS.replace("250", fare))]);
    };
    change("edited", "0");
    run(&[]).expect(1);
    change("accepted", "100");
    run(&["--accept", "test_fare.Fare.test_child=The fare is lower"]).expect(0);
    let unpublished = "SELECT count(*) FROM receipts WHERE published = '{}'";
    eventually("the receipts to be published", || (fleet.postgres.sql(unpublished) == "0").then_some(()));

    fs::create_dir_all(&kept).unwrap();
    let keep = |name: &str, file: PathBuf| _ = fs::copy(file, kept.join(name)).unwrap();
    repository.git(&["fetch", "-q", remote.path.to_str().unwrap(), "countersign-receipts:countersign-receipts"]);
    repository.git(&["bundle", "create", "-q", kept.join("repository.bundle").to_str().unwrap(), "--branches"]);
    for (name, member) in [("service", &service), ("worker", &worker)] {
        keep(&format!("{name}.pem"), member.key(&[]));
        keep(&format!("{name}.toml"), member.world.home().join("config.toml"));
    }
    let store = rusqlite::Connection::open(worker.world.home().join("store/countersign.db")).unwrap();
    store.execute("VACUUM INTO ?", [kept.join("countersign.db").to_str().unwrap()]).unwrap();
    // Without pgmq, which is not ours to copy, or the name of the machine.
    keep(
        "fleet.sql",
        fleet.postgres.back_up_with(&["--schema=countersign", "--exclude-table-data=countersign.workers"]),
    );

    assert_its_store_is_whole(&kept);
    assert_its_branch_is_judged_alike(&kept);
    assert_its_database_is_whole(&kept);
}
