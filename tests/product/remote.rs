//! A runner on another machine, through a real ssh and sshd.

use serde_json::json;

use crate::rig::{
    Client, Repository, Terminal, World, eventually, list,
    mcp::MODERN,
    service::Service,
    ssh::SshKey,
    sshd::{ADDRESS, Sshd},
    text,
};

const CONNECT: [&str; 2] = ["--connect", ADDRESS];

fn stage() -> (World, Repository, Sshd) {
    let user = World::new();
    let (repository, sshd) = (user.repository(&[("word", "old\n")]), Sshd::start(&user));
    (user, repository, sshd)
}

#[test]
#[ignore = "needs root and sshd"]
fn uncommitted_work_runs_there_and_its_receipt_is_published_here() {
    let (user, repository, mut sshd) = stage();
    repository.write("word", "new\n");
    let run = user.run(&[&["repo", "--check", "it=cat word"], &CONNECT[..]].concat()).expect(0).json();
    assert_eq!((text(&run["source"]), user.output_of(&run).as_str()), (repository.path.to_str().unwrap(), "new\n"));
    assert_eq!(sshd.there.json(&["runs"])[0]["receipt_sha256"], run["receipt_sha256"]);
    assert!(
        user.cli(&[&["doctor"], &CONNECT[..]].concat()).expect(0).stdout.starts_with("ssh://runner can run checks")
    );
    assert!(user.cli(&["policy", "last", "--json"]).refused(2, "invalid_argument").contains("uncommitted"));
    user.write("there.pem", user.cli(&[&["key"], &CONNECT[..]].concat()).expect(0).stdout);

    sshd.stop();
    assert_eq!(user.json(&["runs"])[0]["run_id"], run["run_id"]);
    let published = user.json(&["publish", "last"]);
    assert!(repository.git(&["for-each-ref"]).contains(text(&published["ref"])));
    user.json(&["export", &text(&run["run_id"])[..6], "--to", "receipt"]);
    user.json(&["verify", "receipt", "--key", "there.pem", "--commit", text(&run["commit"])]);
    assert!(
        user.cli(&["doctor", "--json", "--connect", ADDRESS])
            .refused(2, "service_unreachable")
            .contains("ssh://runner")
    );
    assert!(!user.home().join("keys/runner.pem").exists());
}

#[test]
#[ignore = "needs root and sshd"]
fn as_the_default_it_serves_every_command_and_an_agents_form() {
    let (user, _, sshd) = stage();
    user.configure(&format!("connect = '{ADDRESS}'"));
    let mut agent = Client::start(&user, MODERN);
    let digest = agent.plan(&[&["cat", "word"]], "strict");
    let run = agent.approve(json!({"digest": digest}));
    assert_eq!((&run["verdict"], &run["approval"]["channel"]), (&json!("passed"), &json!("mcp_elicitation")));
    assert_eq!(user.json(&["runs"])[0]["run_id"], run["run_id"]);
    assert!(user.cli(&["policy", "last"]).expect(0).stdout.contains("agent_can_read = true"));

    // The runner's own settings hold: with these, no form counts.
    sshd.there.configure("mcp_approval = 'terminal'");
    let mut agent = Client::start(&user, MODERN);
    let pending = agent.call("request_execution", json!({"digest": digest}));
    let command = text(&pending["awaiting"]["command"]);
    assert!(command.starts_with("countersign approve --connect ssh://runner "), "{command}");
    let mut terminal = Terminal::start(&user, &command.split(' ').skip(1).collect::<Vec<_>>());
    terminal.approve();
    terminal.finish().expect(0);
    assert_eq!(agent.call("get_run", json!({"run_id": pending["run_id"]}))["verdict"], "passed");
}

#[test]
#[ignore = "needs root and sshd"]
fn a_wrong_phrase_runs_nothing_and_a_run_that_is_left_gets_its_receipt() {
    let (user, _, sshd) = stage();
    let start =
        || Terminal::start(&user, &[&["run", "repo", "--json", "--check", "it=sleep 600"], &CONNECT[..]].concat());
    let mut wrong = start();
    wrong.phrase();
    wrong.type_in("yes\n");
    wrong.finish().refused(3, "approval_mismatch");

    let [mut interrupted, mut killed] = [(); 2].map(|()| start());
    for terminal in [&mut interrupted, &mut killed] {
        terminal.approve();
        terminal.wait_for("Ctrl-C cancels it");
    }
    interrupted.type_in("\x03");
    assert_eq!(interrupted.finish().expect(1).json()["checks"][0]["outcome"], "cancelled");
    drop(killed);
    let has_receipts =
        || list(&sshd.there.json(&["runs"])).iter().filter(|run| run["receipt_sha256"].is_string()).count();
    eventually("both receipts", || (has_receipts() == 2).then_some(()));
}

#[test]
#[ignore = "needs root and sshd"]
fn behind_a_protected_runner_a_login_approves_only_with_a_signature() {
    let (user, _, sshd) = stage();
    let (runner, key) = (World::new(), SshKey::generate(&user, "ada", &[]));
    let (signers, socket) = (runner.write("signers", key.line()), runner.root.join("socket"));
    runner.configure(&format!(
        "allowed_signers = {signers:?}\n[service]\nallow_execution = true\nallow_visitors = false\nsocket = {socket:?}\nagents = ['0']"
    ));
    let service = Service::as_configured(&runner);
    sshd.there.configure(&format!("connect = '{}'", service.url));
    let options = [&["repo", "--check", "it=true"], &CONNECT[..]].concat();
    Terminal::start(&user, &[&["run", "--json"], &options[..]].concat()).finish().refused(3, "approval_unsupported");
    let run = user.run(&[&options[..], &["--sign", &key.path]].concat()).expect(0).json();
    assert_eq!(runner.json(&["show", text(&run["run_id"])])["approval"]["approver_authenticated"], true);
    assert!(!user.cli(&["policy", "last"]).expect(0).stdout.contains("agent_can_read"));
}

#[test]
#[ignore = "needs root and sshd"]
fn only_what_the_runner_lacks_is_sent() {
    let (user, repository, sshd) = stage();
    // All in one folder, whose listing alone is larger than what may be sent.
    for number in 0..4000_u32 {
        repository.write(&format!("many/{number}"), blake3::hash(&number.to_le_bytes()).to_hex().as_str());
    }
    repository.git(&["checkout", "-qb", "work"]);
    repository.commit(&[]);
    let sent_for = |word: &str| {
        repository.write("many/7", word);
        let run = user.run(&[&["repo", "--profile", "large", "--check", "it=cat many/7"], &CONNECT[..]].concat());
        assert!(user.output_of(&run.expect(0).json()).contains(word));
        Sshd::bytes_sent_by(&user)
    };
    let (first, second) = (sent_for("one"), sent_for("two"));
    assert!(first > 200_000 && second < 40_000, "{first}, then {second}");

    // What it held has been damaged.
    let packs = sshd.there.home().join("parcels/*/*/pack/*.pack");
    glob::glob(packs.to_str().unwrap()).unwrap().flatten().for_each(|pack| std::fs::remove_file(pack).unwrap());
    assert!(sent_for("three") > 200_000);
}

#[test]
fn an_address_cannot_carry_an_option_or_a_command() {
    let world = World::new();
    let marker = world.root.join("started");
    world.install("ssh", format!("#!/bin/sh\ntouch {}", marker.display()));
    for address in
        ["ssh://-oProxyCommand=x", "ssh://-l@host", "ssh://host/a;b", "ssh://host/$(x)", "ssh://me:pw@host", "ssh://"]
    {
        assert!(
            world.cli(&["doctor", "--connect", address]).expect(2).stderr.contains("ssh://[USER@]HOST"),
            "{address}"
        );
    }
    assert!(!marker.exists());
    world
        .cli(&["doctor", "--json", "--connect", "ssh://me@host:2222/opt/countersign"])
        .refused(2, "service_unreachable");
    assert!(marker.exists());
}
