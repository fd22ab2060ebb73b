//! A PostgreSQL server of a test's own, on a free loopback port.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid},
};

use super::{Ended, World, eventually, require};

pub const PASSWORD: &str = "not-for-any-log";
/// PostgreSQL will not run as root.
const NOBODY: u32 = 65_534;

pub struct Postgres {
    pub world: World,
    pub port: u16,
    server: Option<Child>,
}

impl Postgres {
    pub fn start() -> Self {
        let mut postgres = Self::made();
        postgres.resume();
        postgres
    }

    /// Not started yet.
    pub fn made() -> Self {
        let (world, port) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let postgres = Self { world, port, server: None };
        fs::create_dir(postgres.data()).unwrap();
        postgres.hand_over(&postgres.data());
        let password = postgres.world.write("password", PASSWORD);
        let mut initdb = program("initdb");
        initdb.args(["-U", "fleet", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync", "--pwfile"]);
        Ended::from(initdb.arg(password).arg(postgres.data()).output().unwrap()).expect(0);
        postgres
    }

    pub fn data(&self) -> PathBuf {
        self.world.root.join("data")
    }

    pub fn hand_over(&self, path: &Path) {
        if Uid::effective().is_root() {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://fleet:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn resume(&mut self) {
        eventually("PostgreSQL to start", || {
            // After a kill, it refuses to start until the last of its old processes has gone.
            if self.server.as_mut().is_none_or(|server| server.try_wait().unwrap().is_some()) {
                let log = File::options().create(true).append(true).open(self.world.root.join("log")).unwrap();
                let mut server = program("postgres");
                server.arg("-D").arg(self.data()).args(["-p", &self.port.to_string(), "-h", "127.0.0.1", "-k", ""]);
                self.server = Some(server.stdin(Stdio::null()).stderr(log).spawn().unwrap());
            }
            self.psql(&["-c", "SELECT 1"]).code.filter(|&code| code == 0)
        });
    }

    /// SIGINT is an orderly stop. SIGQUIT and SIGKILL are crashes.
    pub fn stop(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take() {
            let _ = kill(Pid::from_raw(server.id() as i32), signal);
            server.wait().unwrap();
        }
    }

    /// What the statements print, with columns parted by `|`.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.psql(&["-c", &format!("SET search_path = countersign; {statements}")]).expect(0).stdout.trim().to_owned()
    }

    /// As the manual has it.
    pub fn back_up(&self) -> PathBuf {
        self.back_up_with(&[])
    }

    pub fn back_up_with(&self, options: &[&str]) -> PathBuf {
        let file = self.world.root.join("backup.sql");
        let dump = Command::new(folder().join("pg_dump"))
            .args(options)
            .args(["--clean", "--if-exists", &self.url()])
            .output()
            .unwrap();
        fs::write(&file, Ended::from(dump).expect(0).stdout).unwrap();
        file
    }

    pub fn restore(&self, backup: &Path) {
        self.psql(&["--single-transaction", "-f", backup.to_str().unwrap()]).expect(0);
    }

    fn psql(&self, arguments: &[&str]) -> Ended {
        let mut psql = Command::new(folder().join("psql"));
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1", &self.url()]).args(arguments).output().unwrap().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop(Signal::SIGQUIT);
    }
}

/// From its makers' Python package.
pub fn pgmq_script() -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("pgmq");
    fs::create_dir_all(&folder).unwrap();
    let (turn, script) = (File::open(&folder).unwrap(), folder.join("pgmq/sql/pgmq.sql"));
    turn.lock().unwrap();
    if !script.exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "-q", "--no-deps", "pgmq==1.1.4", "--target"]).arg(&folder);
        Ended::from(pip.output().unwrap()).expect(0);
    }
    script
}

fn folder() -> PathBuf {
    let debians = glob::glob("/usr/lib/postgresql/*/bin").unwrap().flatten();
    let on_the_path: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    let found = debians.chain(on_the_path).find(|folder| folder.join("initdb").exists());
    require(found.is_some(), "PostgreSQL");
    found.unwrap()
}

fn program(name: &str) -> Command {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new(folder().join(name));
    if Uid::effective().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir("/");
    command
}
