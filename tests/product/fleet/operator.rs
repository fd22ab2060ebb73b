//! Setting a fleet up, and looking after it.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::stage;
use crate::rig::{
    BINARY, Ended, Terminal, World, eventually,
    postgres::{PASSWORD, Postgres, pgmq_script},
    service::{Service, Visitor},
    text,
};

fn init(world: &World, database: &str, options: &[&str]) -> Ended {
    world.configure(&format!("\u{feff}[fleet]\r\ndatabase = {database:?}\r\n"));
    let ended = world.cli(&[&["fleet", "init", "--json"], options].concat());
    assert!(!ended.stdout.contains(PASSWORD), "{ended:?}");
    ended
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn the_manuals_command_runs_the_example_through_two_workers() {
    assert!(include_str!("../../../docs/fleet.md").contains("\nexamples/fleet.sh\n"));
    let mut script = Command::new("setsid");
    script.args(["--ctty", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fleet.sh")]).env("COUNTERSIGN", BINARY);
    let mut terminal = Terminal::with_typed_ahead(script, "");
    terminal.approve();
    let printed = terminal.finish().expect(0).stdout;
    assert!(
        printed.matches(" working ").count() == 2 && printed.contains("\nPASSED") && printed.contains("\nVERIFIED"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn init_says_what_is_missing_and_can_be_run_again() {
    let (world, postgres, script) = (World::sandboxed(), Postgres::start(), pgmq_script());
    assert!(world.cli(&["fleet", "init", "--json"]).refused(2, "invalid_config").contains("has no [fleet]"));
    assert!(
        init(&world, &postgres.url().replace(PASSWORD, "wrong"), &[]).refused(2, "invalid_config").contains("password")
    );
    assert!(init(&world, &postgres.url(), &[]).refused(2, "invalid_config").contains("pip install"));
    assert!(world.cli(&["serve", "--json"]).refused(2, "invalid_config").contains("fleet init"));
    let broken = world.write("broken.sql", "CREATE SCHEMA half; SELECT nonsense");
    init(&world, &postgres.url(), &["--pgmq", broken.to_str().unwrap()]).expect(2);
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_namespace WHERE nspname IN ('half', 'countersign')"), "0");

    let made = init(&world, &postgres.url(), &["--pgmq", script.to_str().unwrap()]).expect(0).json();
    assert_eq!(made, json!({"version": 1, "changed": true, "pgmq": "script"}));
    assert_eq!(
        init(&world, &postgres.url(), &[]).expect(0).json(),
        json!({"version": 1, "changed": false, "pgmq": "found"})
    );
    assert!(world.cli(&["worker", "--json"]).refused(2, "invalid_config").contains("service_keys"));
    postgres.sql("UPDATE settings SET version = 99");
    assert!(init(&world, &postgres.url(), &[]).refused(2, "invalid_config").contains("Upgrade countersign"));
}

#[test]
fn a_database_elsewhere_is_never_reached_without_tls() {
    let world = World::new();
    for (url, why) in [
        (format!("postgres://me:{PASSWORD}@db.example.invalid/it?sslmode=disable"), "turns TLS off"),
        (format!("postgres://me:{PASSWORD}@localhost/it?hostaddr=192.0.2.1&sslmode=disable"), "turns TLS off"),
        (format!("mysql://me:{PASSWORD}@localhost/it"), "not a PostgreSQL URL"),
        (format!("postgres://me:{PASSWORD}@localhost:port/it"), "cannot be read"),
    ] {
        assert!(init(&world, &url, &[]).refused(2, "invalid_config").contains(why), "{url}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn tls_checks_the_servers_certificate_and_its_name() {
    let (world, mut postgres) = (World::new(), Postgres::start());
    let url = format!("{}?sslmode=verify-full", postgres.url());
    assert!(init(&world, &url, &[]).refused(2, "database_unavailable").contains("TLS"));

    let script = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=authority -keyout ca.key -out ca.pem
        openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=server -CA ca.pem -CAkey ca.key -keyout server.key -out server.crt \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false
        echo 'ssl = on' >>postgresql.conf; echo 'hostssl all all all password' >pg_hba.conf";
    Ended::from(Command::new("sh").args(["-ec", script]).current_dir(postgres.data()).output().unwrap()).expect(0);
    fs::set_permissions(postgres.data().join("server.key"), fs::Permissions::from_mode(0o600)).unwrap();
    postgres.hand_over(&postgres.data().join("server.key"));
    postgres.stop(Signal::SIGINT);
    postgres.resume();

    let trusting = format!("{url}&sslrootcert={}", postgres.data().join("ca.pem").display());
    assert!(init(&world, &url, &[]).refused(2, "database_unavailable").contains("UnknownIssuer"));
    let misnamed = trusting.replace("127.0.0.1", "localhost");
    assert!(init(&world, &misnamed, &[]).refused(2, "database_unavailable").contains("not valid for name"));
    init(&world, &trusting, &["--pgmq", pgmq_script().to_str().unwrap()]).expect(0);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_service_and_a_worker_tell_their_health_and_their_counts() {
    let mut fleet = stage();
    let (mut service, mut worker) = (fleet.service(), fleet.worker());
    assert!(worker.world.cli(&["serve", "--json"]).refused(2, "invalid_argument").contains("another service"));
    service.process.visitor().run(&["true"]);
    let monitors = [(&mut service, &["serve", "--listen", "127.0.0.1:0"][..]), (&mut worker, &["worker"])].map(
        |(member, command)| {
            member.process.stop(Signal::SIGTERM);
            let printed = member.world.root.join("printed.json");
            let mut command = member.world.command(&[], &[command, &["--json", "--monitor", "127.0.0.1:0"]].concat());
            member.process = Service::around(command.stdout(fs::File::create(&printed).unwrap()).spawn().unwrap());
            let started: Value =
                eventually("it to start", || serde_json::from_slice(&fs::read(&printed).unwrap()).ok());
            Visitor { url: text(&started["monitor"]).to_owned(), cookie: String::new() }
        },
    );
    let [of_the_service, of_the_worker] = monitors.each_ref().map(|monitor| monitor.get("/metrics").text());
    for line in ["countersign_receipts_total 1", "countersign_workers{state=\"working\"} 1", "countersign_healthy 1"] {
        assert!(of_the_service.lines().any(|it| it == line), "{of_the_service}");
    }
    assert!(
        of_the_worker.contains("# TYPE countersign_worker_jobs gauge\ncountersign_worker_jobs 0\n"),
        "{of_the_worker}"
    );
    assert_eq!(monitors.each_ref().map(|monitor| monitor.get("/healthz").status), [200, 200]);
    assert_eq!(
        fleet.world.json(&["doctor", "--connect", &service.socket()])["layers"][0]["detail"],
        "1 worker at work"
    );
    fleet.postgres.stop(Signal::SIGINT);
    assert_eq!(monitors.map(|monitor| monitor.get("/healthz").text()), ["database_unavailable\n"; 2]);
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn systemd_takes_the_workers_unit() {
    let world = World::new();
    let unit =
        include_str!("../../../sandbox-profiles/countersign-worker.service").replace("/usr/bin/countersign", BINARY);
    let verified = Command::new("systemd-analyze").arg("verify").arg(world.write("it.service", unit)).output();
    assert_eq!(Ended::from(verified.unwrap()).expect(0).stderr, "");
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_run_that_waits_for_a_missing_key_says_so_and_can_be_read_afterwards() {
    let fleet = stage();
    let (service, worker) = (fleet.service_with("", &fleet.listing_its_workers()), fleet.worker());
    let is_told = |problem: &str| {
        let doctor = || fleet.world.cli(&["doctor", "--connect", &service.socket()]);
        eventually(problem, || doctor().stdout.contains(problem).then_some(()));
        assert!(worker.world.cli(&["fleet", "workers"]).expect(0).stdout.contains(problem));
    };
    let distrusted = fleet.world.write("services/empty.pem", "");
    is_told("its fleet.service_keys");
    let unlisted = fleet.world.write("workers/empty.pem", "");
    is_told("a service's fleet.worker_keys");

    let (mut terminal, run) = fleet.begin(&service, &["--check", "it=echo hello"]);
    terminal.wait_for("It is waiting for");
    [distrusted, unlisted].iter().for_each(|file| fs::remove_file(file).unwrap());
    terminal.finish().expect(0);
    assert_eq!(fleet.world.output_of(&run), "hello\n");
}

#[test]
#[ignore = "needs PostgreSQL and PyPI"]
fn a_backup_can_be_restored_on_an_empty_server() {
    let (fleet, empty) = (stage(), Postgres::start());
    let (service, _worker) = (fleet.service(), fleet.worker());
    service.process.visitor().run(&["true"]);
    empty.restore(&fleet.postgres.back_up());
    assert_eq!(init(&World::new(), &empty.url(), &[]).expect(0).json()["changed"], false);
    assert_eq!(empty.sql("SELECT count(*) FROM receipts"), "1");
}
