//! countersign as an adapter, inside a check's sandbox: what its roles share.

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::ExitStatusExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, ExitCode, ExitStatus},
};

use countersign_format::{adapters::RESULTS_VARIABLE, ids, test_results::TestUnit};
use countersign_host::programs::is_executable;
use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, poll},
};

use super::cargo;
use crate::{
    channel::Event,
    ledger::{MAX_ID_BYTES, Reported},
};

/// The names by which Cargo and Go are told to start their test programs.
pub const HELPERS: [&str; 3] = [LIBTEST, RUSTDOC, GO_TEST];
pub const LIBTEST: &str = "countersign-libtest";
pub const RUSTDOC: &str = "countersign-rustdoc";
pub const GO_TEST: &str = "countersign-go-test";
/// As a shell has it.
pub const NOT_STARTED: u8 = 126;
const MAX_LINE_BYTES: usize = 16 << 20;

/// What an adapter was called in place of.
pub struct Call {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

/// One run of one runner, as it is told to the supervisor.
pub struct Session {
    pipe: File,
    run: String,
    /// Of the repository.
    root: PathBuf,
}

pub fn end_as(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(NOT_STARTED))
}

/// The folder of the stand-ins.
pub fn own_folder() -> PathBuf {
    env::current_exe().ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default()
}

pub fn real_program(named: &Path) -> PathBuf {
    if named.is_absolute() && named.parent() != Some(&own_folder()) {
        return named.to_owned();
    }
    let name = named.file_name().unwrap_or_default();
    let found = other_folders().into_iter().map(|folder| folder.join(name)).find(|path| is_executable(path));
    found.unwrap_or_else(|| Path::new("/nowhere").join(name))
}

fn other_folders() -> Vec<PathBuf> {
    let own = own_folder();
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|folder| *folder != own).collect()
}

impl Call {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// Whether one of these options is given, with or without a value.
    pub fn has(&self, options: &[&str]) -> bool {
        self.words().any(|word| options.contains(&word.split('=').next().unwrap_or(word)))
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(|word| word.to_str().unwrap_or_default())
    }

    /// Whether the program's file holds this text.
    pub fn program_holds(&self, text: &str) -> bool {
        let Ok(mut file) = File::open(&self.program) else { return false };
        let (mut window, mut piece) = (Vec::new(), vec![0; 1 << 20]);
        while let Ok(count @ 1..) = file.read(&mut piece) {
            window.drain(..window.len().saturating_sub(text.len()));
            window.extend_from_slice(&piece[..count]);
            if memchr::memmem::find(&window, text.as_bytes()).is_some() {
                return true;
            }
        }
        false
    }
}

/// A runner that a test starts is that test's business, so nothing that this command starts will report.
pub fn silence(command: &mut Command) -> &mut Command {
    command.env_remove(RESULTS_VARIABLE).env("PATH", env::join_paths(other_folders()).unwrap_or_default());
    cargo::unset_helpers(command)
}

impl Session {
    pub fn begin(runner: &str, unit: TestUnit) -> io::Result<Self> {
        let path = PathBuf::from(env::var_os(RESULTS_VARIABLE).unwrap_or_default());
        let root = path.ancestors().nth(3).unwrap_or(Path::new("/")).join("work").canonicalize()?;
        let run = hex::encode(ids::random::<6>().map_err(io::Error::other)?);
        let session = Self { pipe: File::options().write(true).open(path)?, run, root };
        session.say(&Event::Begin { run: session.run.clone(), runner: runner.to_owned(), unit: Some(unit) })?;
        Ok(session)
    }

    pub fn announce_unadapted(runner: &str) -> io::Result<()> {
        let pipe = File::options().write(true).open(env::var_os(RESULTS_VARIABLE).unwrap_or_default())?;
        Self { pipe, run: String::new(), root: PathBuf::new() }.say(&Event::Unadapted { runner: runner.to_owned() })
    }

    /// From the root of the repository. None for a path outside it.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let inside = path.canonicalize().ok()?.strip_prefix(&self.root).ok()?.to_str()?.to_owned();
        Some(if inside.is_empty() { ".".to_owned() } else { inside })
    }

    pub fn start(&self, mut id: String, file: Option<String>) -> io::Result<()> {
        // As its result's is.
        id.truncate(id.floor_char_boundary(MAX_ID_BYTES));
        self.say(&Event::Start { run: self.run.clone(), id, file })
    }

    pub fn result(&self, test: Reported) -> io::Result<()> {
        self.say(&Event::Result { run: self.run.clone(), test })
    }

    pub fn say(&self, event: &Event) -> io::Result<()> {
        let mut line = serde_json::to_vec(event)?;
        line.push(b'\n');
        (&self.pipe).write_all(&line)
    }

    /// `ok` is the runner's own verdict.
    pub fn end(self, ok: bool) -> io::Result<()> {
        self.say(&Event::End { run: self.run.clone(), ok, idle: false })
    }
}

/// Hands over each line of each pipe, with its ending, until the child has ended. It does not wait for the pipes to
/// end, as something that a test left running may hold them open.
pub fn follow<const N: usize>(
    child: &mut Child,
    pipes: [OwnedFd; N],
    mut take: impl FnMut(usize, &[u8]) -> io::Result<()>,
) -> io::Result<ExitStatus> {
    let mut open = Vec::new();
    for (number, pipe) in pipes.into_iter().enumerate() {
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        open.push((number, File::from(pipe), Vec::new()));
    }
    // As large as a pipe can be made, so that one read empties it.
    let mut piece = vec![0; 1 << 20];
    loop {
        let status = child.try_wait()?;
        let mut ended = Vec::new();
        for (number, pipe, unread) in &mut open {
            let count = pipe.read(&mut piece);
            unread.extend_from_slice(&piece[..*count.as_ref().unwrap_or(&0)]);
            let is_last = status.is_some() || matches!(count, Ok(0));
            let whole = memchr::memrchr(b'\n', unread).map_or(0, |end| end + 1);
            let ready = if is_last || unread.len() > MAX_LINE_BYTES { unread.len() } else { whole };
            for line in unread.drain(..ready).as_slice().split_inclusive(|&byte| byte == b'\n') {
                take(*number, line)?;
            }
            ended.extend(is_last.then_some(*number));
        }
        if let Some(status) = status {
            return Ok(status);
        }
        open.retain(|(number, ..)| !ended.contains(number));
        // A pipe that has ended says that the child is about to.
        let patience_ms: u8 = if open.len() < N { 1 } else { 100 };
        let mut waiting: Vec<_> =
            open.iter().map(|(_, pipe, _)| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
        let _ = poll(&mut waiting, patience_ms);
    }
}

/// One of a child's pipes, which it has if it was started with `Stdio::piped`.
pub fn piped(pipe: Option<impl Into<OwnedFd>>) -> io::Result<OwnedFd> {
    pipe.map(Into::into).ok_or_else(|| io::Error::other("its output is not piped"))
}
