//! What the tests stand on: a home and repositories in a temporary folder, a terminal, and an MCP client.
//! There is no way round the gate here either: a run starts only when one of those two types the phrase.

pub mod canary;
pub mod fleet;
pub mod mcp;
pub mod namespace;
pub mod oracles;
pub mod packages;
pub mod postgres;
pub mod probe;
pub mod repository;
pub mod service;
pub mod ssh;
pub mod sshd;
pub mod terminal;
pub mod vercy;

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

pub use self::{canary::Canary, mcp::Client, repository::Repository, terminal::Terminal};

pub const BINARY: &str = env!("CARGO_BIN_EXE_countersign");
/// Only ends a test that would otherwise hang. No test measures time by it.
pub const PATIENCE: Duration = Duration::from_secs(240);

pub struct World {
    _folder: TempDir,
    pub root: PathBuf,
    /// Added to the environment of every countersign that this world starts.
    pub env: Vec<(String, OsString)>,
    /// Words that go before the binary, such as a launcher.
    pub launcher: Vec<OsString>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    /// At a terminal: all that was on the screen.
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("cs-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        // Open to all, so that a refusal is the sandbox's doing and not the folder's.
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(root.join("bin")).unwrap();
        let path = std::env::join_paths(
            [root.join("bin")].into_iter().chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
        )
        .unwrap();
        let env = vec![("COUNTERSIGN_HOME".to_owned(), root.join("home").into()), ("PATH".to_owned(), path)];
        Self { _folder: folder, root, env, launcher: Vec::new() }
    }

    /// For a test that runs checks. Where this host cannot sandbox, it fails with what `doctor` says of the fix.
    pub fn sandboxed() -> Self {
        static DOCTOR: OnceLock<Ended> = OnceLock::new();
        let doctor = DOCTOR.get_or_init(|| Self::new().cli(&["doctor"]));
        assert_eq!(doctor.code, Some(0), "this test needs a sandbox:\n{}{}", doctor.stdout, doctor.stderr);
        Self::new()
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        write(&self.root.join(path), content.as_ref())
    }

    /// A program of the operator's, on PATH.
    pub fn install(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let source = self.write(&format!("{name}.source"), content);
        // Written by another process: a descriptor of ours could leak into a fork and make it "busy".
        let program = self.root.join("bin").join(name);
        assert!(Command::new("install").args([&source, &program]).status().unwrap().success());
        program
    }

    /// Takes each folder that holds that program off PATH.
    pub fn hide(&mut self, program: &str) {
        let (_, path) = self.env.iter_mut().find(|(name, _)| name == "PATH").unwrap();
        let folders: Vec<PathBuf> =
            std::env::split_paths(path).filter(|folder| !folder.join(program).exists()).collect();
        *path = std::env::join_paths(folders).unwrap();
    }

    pub fn configure(&self, settings: &str) {
        self.write("home/config.toml", settings);
    }

    /// An operator's profile: `strict`, but for these settings.
    pub fn profile(&self, name: &str, settings: &[(&str, u64)]) {
        let mut profile: toml::Table = include_str!("../../../sandbox-profiles/strict.toml").parse().unwrap();
        profile.extend(settings.iter().map(|&(key, value)| (key.to_owned(), (value as i64).into())));
        self.write(&format!("home/profiles/{name}.toml"), profile.to_string());
    }

    /// A repository named `repo` with these files committed.
    pub fn repository(&self, files: &[(&str, &str)]) -> Repository {
        let repository = Repository::init(self.root.join("repo"), &[]);
        repository.commit(files);
        repository
    }

    pub fn command(&self, before: &[&str], arguments: &[&str]) -> Command {
        let mut words = before.iter().map(OsString::from).chain(self.launcher.clone()).chain([BINARY.into()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments).envs(self.env.clone()).current_dir(&self.root);
        command
    }

    /// With no terminal, from the world's root.
    pub fn cli(&self, arguments: &[&str]) -> Ended {
        self.command(&[], arguments).stdin(Stdio::null()).output().unwrap().into()
    }

    /// A command that must succeed.
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.cli(&[arguments, &["--json"]].concat()).expect(0).json()
    }

    /// `countersign run --json`, approved at a terminal.
    pub fn run(&self, arguments: &[&str]) -> Ended {
        let mut terminal = Terminal::start(self, &[&["run", "--json"], arguments].concat());
        terminal.approve();
        terminal.finish()
    }

    /// Runs one command in `repo` and gives the run.
    pub fn run_check(&self, argv: &[&str], options: &[&str]) -> Value {
        self.run(&[&["repo", "--check", &check("it", argv)], options].concat()).json()
    }

    /// Both streams of every check of a run.
    pub fn output_of(&self, run: &Value) -> String {
        let logs = self.json(&["logs", text(&run["run_id"])]);
        let streams = list(&logs).iter().flat_map(|log| [&log["stdout"], &log["stderr"]]);
        streams.flat_map(|stream| list(&stream["parts"])).map(|part| text(&part["text"])).collect()
    }

    /// Exports a run to `folder`, and this world's key to `runner.pem`.
    pub fn export(&self, run: &Value, folder: &str) -> PathBuf {
        self.json(&["export", text(&run["run_id"]), "--to", folder]);
        self.write("runner.pem", self.cli(&["key"]).expect(0).stdout);
        self.root.join(folder)
    }

    /// Exports a run and verifies it for its own commit.
    pub fn verify(&self, run: &Value, options: &[&str]) -> Ended {
        let folder = format!("receipt-{}", text(&run["run_id"]));
        self.export(run, &folder);
        self.cli(
            &[&["verify", &folder, "--key", "runner.pem", "--commit", text(&run["commit"]), "--json"], options]
                .concat(),
        )
    }
}

impl Drop for World {
    /// A countersign that a test killed leaves its cgroups to the next start, so there must be one.
    fn drop(&mut self) {
        if fs::read_dir(self.home().join("owners")).is_ok_and(|mut owners| owners.next().is_some()) {
            let _ = Command::new(BINARY).arg("runs").env("COUNTERSIGN_HOME", self.home()).output();
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }

    /// Gives the message and the hint.
    #[track_caller]
    pub fn refused(self, exit: i32, code: &str) -> String {
        let error = self.expect(exit).json();
        assert_eq!(error["error"], code, "{error}");
        format!("{} / {}", text(&error["message"]), text(&error["hint"]))
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

/// The value for `--check`.
pub fn check(name: &str, argv: &[&str]) -> String {
    format!("{name}={}", shlex::try_join(argv.iter().copied()).unwrap())
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

pub fn write(path: &Path, content: &[u8]) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
    path.to_owned()
}

/// No test skips. One that needs what most machines lack is `#[ignore]`d, and fails like this when it is asked for.
#[track_caller]
pub fn require(there: bool, what: &str) {
    assert!(there, "this test needs {what}; .ci/run installs all that the tests need");
}

#[track_caller]
pub fn require_root() {
    assert!(nix::unistd::geteuid().is_root(), "this test needs root: run it with sudo, or in a container");
}

#[track_caller]
pub fn require_programs(programs: &[&str]) {
    for program in programs {
        let found = Command::new("sh").args(["-c", "command -v \"$0\"", program]).output().unwrap().status.success();
        require(found, &format!("{program} on PATH"));
    }
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Often at first, as a benchmark waits here too.
        thread::sleep((began.elapsed() / 50).clamp(Duration::from_micros(200), Duration::from_millis(5)));
    }
}

/// The living processes that have this word in their command line.
pub fn processes_with(word: &str) -> Vec<u32> {
    let ids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|id| {
        fs::read(format!("/proc/{id}/cmdline"))
            .is_ok_and(|line| line.split(|&byte| byte == 0).any(|found| found == word.as_bytes()))
    })
    .collect()
}
