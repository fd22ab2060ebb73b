//! A fleet on one machine. Each service and each worker has a world, and so a home and keys, of its own.

use std::{fs, path::PathBuf};

use nix::unistd::Uid;
use serde_json::{Value, json};

use super::{
    Terminal, World, eventually,
    postgres::{Postgres, pgmq_script},
    service::{GENEROUS, Service},
    text,
};

/// Dropped in this order, so the database outlives its users.
pub struct Fleet {
    /// Where the callers' repositories are, and the public keys of every member.
    pub world: World,
    pub postgres: Postgres,
}

/// A service or a worker. For a worker, the process's `url` is the line that it first printed.
pub struct Member {
    pub process: Service,
    pub world: World,
    command: &'static [&'static str],
}

impl Fleet {
    pub fn start() -> Self {
        let (world, postgres) = (World::sandboxed(), Postgres::start());
        world.configure(&format!("[fleet]\ndatabase = {:?}", postgres.url()));
        world.json(&["fleet", "init", "--pgmq", pgmq_script().to_str().unwrap()]);
        world.configure("");
        ["services", "workers"].iter().for_each(|folder| fs::create_dir(world.root.join(folder)).unwrap());
        Self { world, postgres }
    }

    /// The line of `[fleet]` by which a service takes, and vouches for, only the workers that `worker` has made.
    pub fn listing_its_workers(&self) -> String {
        format!("worker_keys = [{:?}]", self.world.root.join("workers"))
    }

    pub fn service(&self) -> Member {
        self.service_with("", "")
    }

    /// With further lines at the top of its settings, and in `[fleet]`. This account is its approver.
    pub fn service_with(&self, top: &str, fleet: &str) -> Member {
        let world = self.home(top, fleet);
        let (root, socket, uid) = (&self.world.root, world.root.join("socket"), Uid::effective());
        let service = format!(
            "\n[service]\nallow_execution = true\nroots = [{root:?}]\nsocket = {socket:?}\napprovers = ['{uid}']\n{}",
            GENEROUS.replace("1000", "1000000") + "jobs = { visitor = 100000, total = 100000 }"
        );
        world.configure(&(fs::read_to_string(world.home().join("config.toml")).unwrap() + &service));
        let service = Member::start(world, &["serve", "--listen", "127.0.0.1:0"]);
        let keys = service.process.stranger().get("/v1/keys").ok();
        for role in ["runner", "visitor"] {
            self.world.write(&format!("services/{}-{role}.pem", service.name()), text(&keys[role]));
        }
        service
    }

    pub fn worker(&self) -> Member {
        self.worker_with("", "")
    }

    pub fn worker_with(&self, top: &str, fleet: &str) -> Member {
        self.worker_in(self.home(top, &format!("service_keys = [{:?}]\n{fleet}", self.world.root.join("services"))))
    }

    pub fn worker_in(&self, world: World) -> Member {
        let name = world.root.file_name().unwrap().to_str().unwrap().to_owned();
        self.world.write(&format!("workers/{name}.pem"), world.cli(&["key", "--all"]).expect(0).stdout);
        Member::start(world, &["worker"])
    }

    pub fn home(&self, top: &str, fleet: &str) -> World {
        let mut world = World::new();
        // As machines of one image: a plan pins its programs and PATH.
        world.env.retain(|(name, _)| name != "PATH");
        world.env.extend(self.world.env.iter().filter(|(name, _)| !name.starts_with("COUNTERSIGN_")).cloned());
        world.configure(&format!("{top}\n[fleet]\ndatabase = {:?}\n{fleet}", self.postgres.url()));
        world
    }

    /// From now on, the world's commands go to that service's socket.
    pub fn connect_to(&mut self, service: &Member) {
        self.world.env.push(("COUNTERSIGN_RUNNER".to_owned(), service.socket().into()));
    }

    /// As the database has it.
    pub fn state_of(&self, run: &Value) -> String {
        self.postgres.sql(&format!("SELECT state FROM runs WHERE run_id = '{}'", text(&run["run_id"])))
    }

    pub fn wait_until(&self, run: &Value, state: &str) {
        eventually(state, || (self.state_of(run) == state).then_some(()));
    }

    /// Approves `run repo` at a terminal, and gives that with the run as soon as it is approved.
    pub fn begin(&self, service: &Member, options: &[&str]) -> (Terminal, Value) {
        let socket = service.socket();
        let arguments = [&["run", "repo", "--json", "--connect", &socket], options].concat();
        let mut terminal = Terminal::start(&self.world, &arguments);
        let id = terminal.wait_for(" was asked for").split_whitespace().rev().nth(3).unwrap().to_owned();
        terminal.approve();
        terminal.wait_for("It runs in the service");
        (terminal, json!({"run_id": id}))
    }
}

impl Member {
    fn start(world: World, command: &'static [&'static str]) -> Self {
        Self { process: Service::launch(&world, world.command(&[], command)), world, command }
    }

    /// After it has ended.
    pub fn restart(&mut self) {
        self.process = Service::launch(&self.world, self.world.command(&[], self.command));
    }

    pub fn socket(&self) -> String {
        format!("unix:{}", self.world.root.join("socket").display())
    }

    pub fn name(&self) -> &str {
        self.world.root.file_name().unwrap().to_str().unwrap()
    }

    /// The runs that its runner has logged the approval of. A worker logs that as it starts one.
    pub fn approved(&self) -> Vec<String> {
        let log = self.process.log();
        log.lines().filter_map(|line| Some(line.split_once("approved run=")?.1[..32].to_owned())).collect()
    }

    /// A file with its public key.
    pub fn key(&self, options: &[&str]) -> PathBuf {
        let printed = self.world.cli(&[&["key"], options].concat()).expect(0).stdout;
        self.world.write(&format!("key{}.pem", options.concat()), printed)
    }
}
