//! Only the runner can open the key, and it runs no plan that goes beyond what the operator allows.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    receipts::sha256,
    rig::{
        Canary, Client, Ended, Terminal, World,
        mcp::MODERN,
        probe::{self, Sleeper},
        processes_with, require_programs,
        service::Service,
        text,
    },
    terminal::{stage, store},
};

/// Every process that this world starts then tries the key and the network as it ends.
fn with_last_words() -> World {
    require_programs(&["cc"]);
    let mut world = World::new();
    world.repository(&[("a.py", "import b\n"), ("b.py", ""), ("store.json", "[]")]);
    world.cli(&["key"]).expect(0);
    let (source, library) = (world.write("try.c", include_str!("../fixtures/last_words.c")), world.root.join("try.so"));
    Ended::from(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).output().unwrap())
        .expect(0);
    world
        .env
        .extend([("LD_PRELOAD".into(), library.into()), ("KEY".into(), world.home().join("keys/runner.pem").into())]);
    world
}

#[track_caller]
fn assert_said(ended: &Ended, line: &str) {
    assert!(ended.stderr.contains(&format!("last words: {line}\n")), "{line}: {ended:?}");
}

#[test]
fn a_front_end_cannot_open_the_key_and_its_runner_can() {
    let world = with_last_words();
    for (command, network) in [
        (&["plan", "repo"][..], "closed"),
        (&["analyze", "repo"], "closed"),
        (&["review", "repo"], "closed"),
        (&["runs", "--json"], "open"),
        (&["mcp", "--root=."], "open"),
    ] {
        let ended = world.cli(command);
        assert_said(&ended, &format!("{}: key closed, network {network}", command.join(" ")));
        assert_said(&ended, "--runner : key open, network open");
    }
    assert_said(&world.cli(&["memory", "check", "repo/store.json"]), "memory check: key closed, network closed");
}

#[test]
fn no_confined_process_can_open_the_key_and_no_parser_the_network() {
    let world = with_last_words();
    let (home, folder) = (world.home().display().to_string(), world.root.join("repo").display().to_string());
    for (role, places, network) in [
        ("manifest-reader", &[&*folder][..], "closed"),
        ("source-parser", &[], "closed"),
        ("result-reader", &[&folder], "closed"),
        ("layer-finisher", &[&folder], "closed"),
        ("gateway", &[&home, &home], "open"),
        ("errand", &[&home, &home], "open"),
    ] {
        let ended = world.cli(&[&["--confined", role], places].concat());
        assert_said(&ended, &format!("--confined {role}: key closed, network {network}"));
    }
}

/// The operator's `make` is asked for its version while a repository is planned, by whatever process plans it.
#[test]
fn what_plans_for_a_terminal_an_agent_or_a_visitor_reaches_no_key_no_runner_and_no_network() {
    require_programs(&["/usr/bin/python3"]);
    let world = World::new();
    world.repository(&[("Makefile", "test:\n\ttrue\n")]);
    world.cli(&["key"]).expect(0);
    let (home, log) = (world.home(), world.home().join("scratch/tried"));
    let script = format!(
        r#"#!/usr/bin/python3
import glob, os, socket
def can(attempt):
    try:
        attempt()
        return True
    except OSError:
        return False
key = "{home}/keys/runner.pem"
def is_ours(process):
    return can(lambda: open(process + "/cmdline")) and "--runner\0{home}\0" in open(process + "/cmdline").read()
runners = list(filter(is_ours, glob.glob("/proc/[0-9]*")))
attempts = {{
    "key": lambda: open(key),
    "link": lambda: (os.link(key, "{log}.link"), os.remove("{log}.link")),
    "memory": lambda: open(runners[0] + "/mem") if runners else open("/"),
    "settings": lambda: open("{home}/config.toml", "a"),
    "network": lambda: socket.socket(),
}}
print(len(runners), [name for name, attempt in attempts.items() if can(attempt)], file=open("{log}", "w"))
"#,
        home = home.display(),
        log = log.display()
    );
    let make = world.install("make", script);
    let tried = || (fs::read_to_string(&log).unwrap(), fs::remove_file(&log).unwrap()).0;
    assert!(Command::new(make).status().unwrap().success());
    assert_eq!(tried(), "0 ['key', 'link', 'settings', 'network']\n");

    world.json(&["plan", "repo"]);
    assert_eq!(tried(), "1 ['settings']\n");
    let mut agent = Client::start(&world, MODERN);
    agent.call("inspect", json!({"source": "repo"}));
    assert_eq!(tried(), "1 []\n");
    agent.close();
    Service::start(&world, "").visitor().inspect(&["make", "test"]).ok();
    assert_eq!(tried(), "1 []\n");
}

#[test]
fn a_check_whose_reader_of_results_dies_does_not_pass() {
    let (world, _) = stage();
    let sleeper = Sleeper::new();
    let terminal = probe::start(&world, &[&["sh", "-c", &format!("{}; echo done", sleeper.script())]]);
    sleeper.wait_until_asleep();
    let is_ours = |id: &u32| {
        fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|it| it.contains(&*world.home().to_string_lossy()))
    };
    let readers: Vec<u32> = processes_with("result-reader").into_iter().filter(is_ours).collect();
    let [reader] = readers[..] else { panic!("{readers:?}") };
    assert!(fs::read_to_string(format!("/proc/{reader}/status")).unwrap().contains("Seccomp:\t2"));
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(reader.cast_signed()), nix::sys::signal::Signal::SIGKILL)
        .unwrap();
    sleeper.wake();
    let check = &terminal.finish().expect(1).json()["checks"][0];
    assert_eq!(check["outcome"], "not_tested", "{check}");
    assert!(text(&check["detail"]).contains("its results could not be read"), "{check}");
}

#[test]
fn a_server_plans_a_repository_that_was_made_beside_its_home_after_it_started() {
    let world = World::new();
    let mut agent = Client::start(&world, MODERN);
    agent.call("session", json!({}));
    let head = world.repository(&[("Makefile", "test:\n\ttrue\n")]).head();
    assert_eq!(agent.call("inspect", json!({"source": "repo"}))["commit"], head);
}

/// As anything that can write to the store could. It gives the new digest.
fn forge(world: &World, digest: &str, edit: impl FnOnce(&mut Value)) -> String {
    let store = store(world);
    let bytes: Vec<u8> =
        store.query_row("SELECT bytes FROM plans WHERE digest = ?", [digest], |row| row.get(0)).unwrap();
    let mut plan: Value = serde_json::from_slice(&bytes).unwrap();
    edit(&mut plan);
    let bytes = serde_json_canonicalizer::to_vec(&plan).unwrap();
    let forged = sha256(&bytes);
    store.execute("INSERT INTO plans VALUES (?, ?)", rusqlite::params![forged, bytes]).unwrap();
    let origins = "INSERT INTO origins (digest, source, origin) SELECT ?, source, origin FROM origins WHERE digest = ?";
    store.execute(origins, [&forged, digest]).unwrap();
    forged
}

#[test]
fn a_hand_written_plan_that_goes_beyond_the_operators_limits_is_refused_before_anyone_is_asked() {
    let (world, mut canary) = stage();
    let plan = world.json(&["plan", "repo", "--check", Canary::CHECK]);
    world.cli(&["key"]).expect(0);
    let key = world.home().join("keys/runner.pem");
    let as_a_program = json!({"name": "key", "path": key, "sha256": sha256(fs::read(&key).unwrap()), "version": null});
    for (pointer, value, why) in [
        ("/limits/memory_bytes", json!(1u64 << 34), "its limits are not those of the profile"),
        ("/limits/wall_ms", json!(1u64 << 30), "its limits are not those of the profile"),
        ("/isolation/missing", json!(["namespaces"]), "its isolation is not what it is called"),
        ("/mounts/read_only/0", json!(world.root), "the folders that a check would see"),
        ("/mounts/hidden", json!([]), "the folders that a check would see"),
        ("/toolchains/0", as_a_program, "countersign's own keys"),
        ("/checks/0/kind", json!("newer"), "does not know"),
        ("/checks/0/env", json!({"A": "b"}), "another folder, variables"),
        ("/profile", json!("unlimited"), "withdrawn"),
    ] {
        let forged = forge(&world, text(&plan["digest"]), |plan| {
            plan["checks"][0]["declared"] =
                json!({"argv": ["x"], "cwd": ".", "env": {}, "ok_exit_codes": [0], "setup": [], "services": []});
            *plan.pointer_mut(pointer).unwrap() = value;
        });
        let said = Terminal::start(&world, &["run", "--json", "--plan", &forged]).finish().refused(3, "plan_changed");
        assert!(said.contains(why), "{pointer}: {said}");
    }
    for (field, value) in [("from_the_future", json!(true)), ("folder_name", json!("../usr"))] {
        let forged = forge(&world, text(&plan["digest"]), |plan| plan[field] = value);
        Terminal::start(&world, &["run", "--json", "--plan", &forged]).finish().refused(3, "plan_changed");
    }
    assert_eq!((canary.starts(), world.json(&["runs"])), (0, json!([])));
}

#[test]
fn the_human_is_shown_what_a_check_will_count_as_and_which_program_a_step_starts() {
    let (world, _) = stage();
    let plan = world.json(&["plan", "repo", "--check=it=true"]);
    let forged = forge(&world, text(&plan["digest"]), |plan| {
        let check = &mut plan["checks"][0];
        check["setup"] = json!([{"program": "/usr/bin/rm", "argv": ["true"]}]);
        check["declared"] =
            json!({"argv": ["pytest"], "cwd": ".", "env": {}, "ok_exit_codes": [0], "setup": [], "services": []});
    });
    let shown = Terminal::start(&world, &["run", "--plan", &forged]).wait_for("To run it once");
    assert!(shown.contains("Counts as  pytest") && shown.contains("true  (by /usr/bin/rm)"), "{shown}");
}

#[test]
fn a_key_that_has_a_second_name_is_refused_until_it_has_one() {
    let world = World::new();
    world.cli(&["key"]).expect(0);
    let backup = world.write("backup/note", "").with_file_name("runner.pem");
    fs::hard_link(world.home().join("keys/runner.pem"), &backup).unwrap();
    assert!(world.cli(&["runs", "--json"]).refused(2, "invalid_config").contains("hard link"));
    fs::remove_file(backup).unwrap();
    world.json(&["runs"]);
}

#[test]
fn a_caller_of_the_service_can_send_no_plan_and_name_none_that_was_not_made_for_them() {
    let (world, mut canary) = stage();
    let service = Service::start(&world, "");
    let visitor = service.visitor();
    let plan = visitor.inspect(&["canary"]).ok();
    visitor.post("/v1/plans", &plan).refused(400, "invalid_argument");
    let forged = forge(&world, text(&plan["digest"]), |plan| plan["checks"][0]["argv"] = json!(["pytest"]));
    visitor.post(&format!("/v1/plans/{forged}/challenge"), &json!({})).refused(404, "unknown_plan");
    assert_eq!(canary.starts(), 0);
}

#[test]
fn approvals_refusals_and_the_ends_of_runs_are_logged_and_what_was_typed_is_not() {
    let (mut world, _) = stage();
    let quiet = world.run(&["repo", "--check=it=true"]).expect(0);
    assert!(!quiet.stderr.contains("INFO"), "{quiet:?}");
    world.env.push(("COUNTERSIGN_LOG".to_owned(), "info".into()));
    let ran = world.run(&["repo", "--check=it=true"]).expect(0);
    let run = ran.json();
    let (id, digest) = (text(&run["run_id"]), text(&run["digest"]));
    for line in [format!("approved run={id} plan={digest} channel=terminal"), format!("ended run={id} verdict=passed")]
    {
        assert!(ran.stderr.contains(&line), "{line}: {ran:?}");
    }

    let service = Service::start(&world, "");
    let visitor = service.visitor();
    let mut submission = visitor.submission(&visitor.inspect(&["true"]).ok());
    submission["confirmation"] = "a mistyped password".into();
    visitor.post("/v1/runs", &submission).refused(403, "approval_mismatch");
    let log = service.log();
    assert!(
        log.contains("refused run=") && log.contains("code=approval_mismatch") && !log.contains("password"),
        "{log}"
    );
}
