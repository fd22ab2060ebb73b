//! The owner's socket, with the service, the agent and the human each under a real account of their own.

use std::{fs, os::unix::process::CommandExt, process::Command};

use serde_json::{Value, json};

use super::ssh_key;
use crate::rig::{
    BINARY, Canary, Client, Ended, Terminal, World, mcp::MODERN, require_programs, require_root, service::Service, text,
};

/// `nobody`, because ssh-keygen refuses an account without a name.
const AGENT: u32 = 65_534;
const HUMAN: u32 = 61_002;
const STRANGER: u32 = 61_003;

struct Host {
    service: Service,
    world: World,
    canary: Canary,
    socket: String,
}

impl Host {
    fn start(top: impl FnOnce(&World) -> String) -> Self {
        require_root();
        require_programs(&["setpriv", "ssh-keygen", "/usr/bin/python3"]);
        let world = World::sandboxed();
        // The build folder may be closed to other accounts.
        let binary = world.root.join("countersign");
        assert!(
            fs::hard_link(BINARY, &binary).is_ok()
                || Command::new("cp").arg(BINARY).arg(binary).status().unwrap().success()
        );
        let (canary, socket) = (Canary::install(&world), world.root.join("socket"));
        world.configure(&format!(
            "{}\n[service]\nallow_execution = true\nallow_visitors = false\nsocket = {socket:?}\n\
             agents = [\"{AGENT}\"]\napprovers = [\"{HUMAN}\"]\ninspections_per_hour = {{ visitor = 1, total = 1 }}\n\
             roots = [{:?}]\n",
            top(&world),
            world.root
        ));
        let service = Service::as_configured(&world);
        Self { socket: service.url.clone(), service, world, canary }
    }

    /// A world that is `uid`'s own, and whose commands run as that account.
    fn account(&self, uid: u32, furnish: impl FnOnce(&World)) -> World {
        let mut world = World::new();
        furnish(&world);
        assert!(
            Command::new("chown").args(["-R", &format!("{uid}:{uid}")]).arg(&world.root).status().unwrap().success()
        );
        let run_the_copy = format!("shift; exec {} \"$@\"", self.world.root.join("countersign").display());
        let words = [
            "setpriv",
            &format!("--reuid={uid}"),
            &format!("--regid={uid}"),
            "--clear-groups",
            "sh",
            "-c",
            &run_the_copy,
            "sh",
        ];
        world.launcher = words.map(Into::into).into();
        world
    }

    fn agent(&self, account: &World) -> Client {
        Client::start_with(account, MODERN, json!({"elicitation": {}}), &["--connect", &self.socket], "1")
    }

    fn approve(&self, account: &World, options: &[&str]) -> Terminal {
        Terminal::start(account, &[&["approve", "--connect", &self.socket, "--json"], options].concat())
    }

    /// What an agent with a shell can send, whatever our own client would.
    fn post_as(&self, uid: u32, path: &str, body: &[u8]) -> Value {
        let request = [
            format!("POST {path} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n", body.len())
                .as_bytes(),
            body,
        ]
        .concat();
        let script = "import socket, sys\ns = socket.socket(socket.AF_UNIX)\ns.connect('socket')\n\
            try: s.sendall(sys.stdin.buffer.read())\nexcept OSError: pass\n\
            f = s.makefile('rb')\nwhile f.readline().strip(): pass\nsys.stdout.buffer.write(f.readline())";
        let request = fs::File::open(self.world.write("request", request)).unwrap();
        let mut python = Command::new("/usr/bin/python3");
        python.args(["-I", "-c", script]).current_dir(&self.world.root).uid(uid).gid(uid).stdin(request);
        Ended::from(python.output().unwrap()).json()
    }
}

fn request(agent: &mut Client, argv: &[&str]) -> Value {
    let digest = agent.plan(&[argv], "large");
    let run = agent.call("request_execution", json!({"digest": digest}));
    assert_eq!(run["state"], "pending", "{run}");
    run
}

#[test]
#[ignore = "needs root"]
fn the_agents_account_can_neither_read_the_key_nor_approve_and_the_humans_can() {
    let mut host = Host::start(|_| String::new());
    let mut head = String::new();
    let (agents, humans) =
        (host.account(AGENT, |world| head = world.repository(&[("file", "text")]).head()), host.account(HUMAN, |_| ()));
    let mut agent = host.agent(&agents);
    let (refused, run) = (request(&mut agent, &["canary", "0"]), request(&mut agent, &["canary"]));
    assert!(text(&run["awaiting"]["command"]).contains(&format!("--connect {}", host.socket)));
    assert_eq!(agent.call("session", json!({}))["quotas"], json!([]));

    let (id, phrase) = (text(&run["run_id"]), format!("RUN {head} {}", text(&run["digest"])));
    host.approve(&agents, &[id]).finish().refused(3, "approval_unsupported");
    let answer = json!({"confirmation": phrase}).to_string();
    for uid in [AGENT, STRANGER] {
        assert_eq!(
            host.post_as(uid, &format!("/v1/approvals/{id}/answer"), answer.as_bytes())["error"],
            "not_permitted"
        );
    }
    let challenge = host.post_as(AGENT, &format!("/v1/plans/{}/challenge", text(&run["digest"])), b"");
    let submission =
        json!({"request_id": crate::rig::service::request_id(), "run_id": challenge["run_id"], "confirmation": phrase});
    assert_eq!(host.post_as(AGENT, "/v1/runs", submission.to_string().as_bytes())["error"], "approval_unsupported");
    assert_eq!(host.canary.starts(), 0);
    for secret in ["keys/runner.pem", "store/countersign.db"] {
        let path = host.world.home().join(secret);
        let read = Command::new("cat").arg(&path).uid(AGENT).gid(AGENT).output().unwrap();
        assert!(path.is_file() && !read.status.success() && read.stdout.is_empty());
    }

    let mut terminal = host.approve(&humans, &[]);
    terminal.wait_for("Phrase: ");
    terminal.type_in("no, not that one\n");
    terminal.finish().expect(3);
    assert!(
        text(&agent.call("get_run", json!({"run_id": refused["run_id"]}))["refusal"]["message"])
            .ends_with("not that one")
    );
    let mut terminal = host.approve(&humans, &[&id[..8]]);
    terminal.approve();
    let finished = terminal.finish().expect(0).json();
    assert_eq!((&agent.call("get_run", json!({"run_id": id})), host.canary.starts()), (&finished, 1));
    let approval = &finished["approval"];
    assert_eq!(
        [&approval["channel"], &approval["approver"]["via"], &approval["requested_by"]],
        ["socket", "uid:61002", "uid:65534"]
    );
    host.world.verify(&finished, &[]).expect(0);
    for account in [&agents, &humans] {
        assert!(["keys", "store"].iter().all(|name| !account.home().join(name).exists()));
    }
    assert!(host.service.log().lines().all(|line| line.contains(" INFO ")), "{}", host.service.log());
}

#[test]
#[ignore = "needs root"]
fn from_the_agents_account_only_an_allowed_signers_key_approves() {
    let keys = std::cell::OnceCell::new();
    let signers = |world: &World| {
        let signers = ssh_key(world, "token");
        keys.set(fs::read(world.root.join("token")).unwrap()).unwrap();
        format!("allowed_signers = {signers:?}")
    };
    let mut host = Host::start(signers);
    let account = host.account(AGENT, |world| {
        world.repository(&[("file", "text")]);
        ssh_key(world, "own");
        fs::set_permissions(
            world.write("token", keys.get().unwrap()),
            std::os::unix::fs::PermissionsExt::from_mode(0o600),
        )
        .unwrap();
    });
    let mut agent = host.agent(&account);
    let mut sign_with = |key: &str| {
        request(&mut agent, &["canary"]);
        let mut terminal = host.approve(&account, &["--sign", key]);
        terminal.approve();
        terminal.finish()
    };
    sign_with("own").refused(3, "approval_mismatch");
    let run = sign_with("token").expect(0).json();
    assert_eq!((&run["approval"]["approver_authenticated"], host.canary.starts()), (&json!(true), 1));
    host.world.verify(&run, &[]).expect(0);
}

#[test]
#[ignore = "needs root"]
fn a_commit_or_snapshot_that_is_sent_gets_the_plan_that_it_would_get_here() {
    let host = Host::start(|_| String::new());
    let mut expected = Vec::new();
    let account = host.account(AGENT, |world| {
        let repository = world.repository(&[("old", "")]);
        repository.commit(&[("inner/run.sh", "#!/bin/sh\n")]);
        repository.write("inner/new", "uncommitted");
        let inner = world.root.join("repo/inner");
        for code in [&["--rev", "HEAD"][..], &["--worktree"]] {
            expected
                .push(host.world.json(&[&["plan", inner.to_str().unwrap(), "--check", "it=./run.sh"], code].concat()));
        }
    });
    let mut agent = host.agent(&account);
    let mut inspect = |key: &str, value: Value| {
        agent.call(
            "inspect",
            json!({"source": "repo/inner", "checks": [{"name": "it", "argv": ["./run.sh"]}], key: value}),
        )
    };
    assert_eq!(inspect("worktree", false.into())["error"], "uncommitted_changes");
    assert_eq!(inspect("source", json!(host.world.root))["error"], "path_not_allowed");
    for (sent, local) in [inspect("rev", "HEAD".into()), inspect("worktree", true.into())].iter().zip(expected) {
        assert_eq!(sent["digest"], local["digest"], "{sent}");
        assert_eq!(sent["source"], format!("uid:{AGENT}:{}", text(&local["source"])));
    }
}

#[test]
#[ignore = "needs root"]
fn an_approver_reads_a_snapshots_diff_by_the_command_in_the_prompt_and_an_agent_only_its_own() {
    let host = Host::start(|_| String::new());
    let agents = host.account(AGENT, |world| _ = world.repository(&[("file", "old\n")]));
    let (humans, mut agent) = (host.account(HUMAN, |_| ()), host.agent(&agents));
    request(&mut agent, &["true"]);
    let mut terminal = host.approve(&humans, &[]);
    terminal.approve();
    terminal.finish().expect(0);

    agents.write("repo/file", "new\x1b[2J\n");
    let checks = json!([{"name": "it", "argv": ["true"]}]);
    let plan = agent.call("inspect", json!({"source": "repo", "worktree": true, "checks": checks}));
    agent.call("request_execution", json!({"digest": plan["digest"]}));
    let mut terminal = host.approve(&humans, &[]);
    terminal.wait_for("Phrase: ");
    terminal.type_in("\x03");
    let screen = terminal.finish().expect(3).stderr;
    let command = screen.lines().find_map(|line| line.split_once("Diff         countersign ")).unwrap().1;
    let words: Vec<&str> = command.split_whitespace().collect();
    let diff = humans.cli(&words).expect(0).stdout;
    assert!(diff.contains("-old\n+new\\x1b[2J\n"), "{diff}");
    assert_eq!(agents.cli(&words).expect(0).stdout, diff);

    host.world.repository(&[("file", "the owner's\n")]).write("file", "edited\n");
    let owners = host.world.json(&["plan", "repo", "--worktree", "--check", "it=true"]);
    let show = ["show", text(&owners["digest"]), "--change", "--connect", &host.socket, "--json"];
    assert!(humans.cli(&show).expect(0).stdout.contains("+edited"));
    agents.cli(&show).refused(2, "not_permitted");
}

#[test]
#[ignore = "needs root"]
fn an_agents_relative_source_is_never_taken_for_a_folder_of_the_services() {
    let host = Host::start(|_| String::new());
    host.world.repository(&[("a.py", "")]);
    let account = host.account(AGENT, |world| _ = world.repository(&[("b.py", "")]));
    let options = ["--connect", &host.socket, "--toolsets", "change"];
    let mut agent = Client::start_with(&account, MODERN, json!({}), &options, "");
    let refusal = agent.call("analyze", json!({"source": "repo"}));
    assert!(text(&refusal["message"]).contains(account.root.to_str().unwrap()), "{refusal}");
    assert_eq!(refusal["error"], "path_not_allowed");
}

#[test]
#[ignore = "needs root"]
fn a_parcel_that_is_not_what_it_says_is_refused() {
    let host = Host::start(|_| String::new());
    let repository = host.world.repository(&[("secret", "the owner's")]);
    let (head, tree) = (repository.head(), repository.git(&["rev-parse", "HEAD^{tree}"]));
    let (blob, other) = (repository.git(&["rev-parse", "HEAD:secret"]), "1".repeat(40));
    host.world.json(&["plan", "repo", "--check", "it=true"]);
    let send = |objects: &[&str], commit: &str, folder: &str, worktree: Value| {
        let name =
            repository.git_with_input(&["pack-objects", "-q", "../sent"], (objects.join("\n") + "\n").as_bytes());
        let origin = json!({"source": "/x", "folder": folder, "uncommitted_excluded": false});
        let label = json!({"commit": commit, "worktree": worktree, "submodules": [], "tags": [], "origin": origin});
        let cover = json!({"request": {"source": "."}, "label": label});
        let pack = fs::read(host.world.root.join(format!("sent-{name}.pack"))).unwrap();
        host.post_as(AGENT, "/v1/parcels", &[format!("{cover}\n").as_bytes(), &pack].concat())
    };
    let whole = [&*head, &tree, &blob];
    for refused in [
        send(&whole[..2], &head, ".", Value::Null),
        send(&whole, &other, ".", Value::Null),
        send(&whole, &head, "../..", Value::Null),
        send(&whole, &head, ".", json!({"parent": other})),
    ] {
        assert_eq!(refused["error"], "invalid_source", "{refused}");
    }
    // Last, as an account need not send again what it has sent before.
    assert_eq!(send(&whole, &head, ".", Value::Null)["commit"], head);
}

#[test]
#[ignore = "needs root"]
fn an_agent_cannot_speak_as_the_human_read_past_approvals_or_take_the_approvers_connections() {
    let host = Host::start(|_| String::new());
    let (humans, repository) = (host.account(HUMAN, |_| ()), host.world.root.join("repo"));
    host.world.repository(&[]);
    // The folder is the service's, so others may have had plans for it approved.
    let request = |word: &str| {
        let asked = json!({"source": repository, "checks": [{"name": "it", "argv": ["echo", word]}]});
        let plan = host.post_as(AGENT, "/v1/plans", asked.to_string().as_bytes());
        let queued = json!({"request_id": crate::rig::service::request_id(), "digest": plan["digest"]});
        host.post_as(AGENT, "/v1/queue", queued.to_string().as_bytes())
    };
    request("earlier");
    let mut terminal = host.approve(&humans, &[]);
    terminal.approve();
    terminal.finish().expect(0);

    let path = format!("/v1/approvals/{}", text(&request("later")["run_id"]));
    let tells =
        |uid| text(&host.post_as(uid, &format!("{path}/challenge"), b"")["description"]).contains("New since then");
    assert!(tells(HUMAN) && !tells(AGENT));
    let refused = host.post_as(AGENT, &format!("{path}/refusal"), br#"{"reason": "mine"}"#);
    assert_eq!(refused["refusal"]["message"], format!("uid:{AGENT} refused: mine"));

    let hoard = "import socket, sys\nheld = [socket.socket(socket.AF_UNIX) for _ in range(130)]\n\
        for s in held: s.connect('socket')\nprint(held[-1].recv(12).decode(), flush=True)\nsys.stdin.read()";
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-I", "-c", hoard]).current_dir(&host.world.root).uid(AGENT).gid(AGENT);
    let mut hoarder = python.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut first = [0; 12];
    std::io::Read::read_exact(hoarder.stdout.as_mut().unwrap(), &mut first).unwrap();
    assert_eq!(&first, b"HTTP/1.1 429");
    assert_eq!(humans.json(&["approve", "--connect", &host.socket, "--list"]), json!([]));
    hoarder.wait().unwrap();
}
