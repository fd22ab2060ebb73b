//! A runner on another machine, through the user's own `ssh`. One connection carries every request.

use std::{
    collections::HashMap,
    fmt,
    io::{self, BufRead, BufReader, Read},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    str::FromStr,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        mpsc::{self, Sender},
    },
    thread::{self, JoinHandle},
};

use countersign_format::units::KIB;
use countersign_host::{link, programs::SearchPath};
use url::Url;

use super::wire::{Incoming, MAX_REPLY_BYTES, Outgoing, PATIENCE};
use crate::http::relay::{GREETING, MAX_HEAD_BYTES, ReplyHead, RequestHead};

const FORM: &str = "give ssh://[USER@]HOST[:PORT], with countersign's path after it if that is not on the host's PATH";
/// Of what a login script prints first, and of what ssh complains.
const MAX_CHATTER_BYTES: u64 = 64 * KIB;

/// Nothing in it can pass for an option of ssh's, or mean anything to a shell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshAddress(Url);

pub struct Tunnel {
    address: SshAddress,
    /// Opened on first need, and again after it has broken.
    open: Mutex<Option<Connection>>,
}

struct Connection {
    ssh: Child,
    requests: Option<ChildStdin>,
    sent: u64,
    awaited: Awaited,
    /// What the runner knows us by.
    caller: String,
}

/// By the number of their requests. None once no more replies can come.
type Awaited = Arc<Mutex<Option<HashMap<u64, Sender<Result<Incoming, String>>>>>>;

impl FromStr for SshAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "ssh").ok_or(FORM)?;
        let is_plain = |part: &str, signs: &str| {
            !part.starts_with('-') && part.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        let has_a_host = url.host_str().is_some_and(|host| !host.is_empty() && is_plain(host, "._-[:]"));
        let has_no_more = url.password().or(url.query()).or(url.fragment()).is_none();
        let is_usable = has_a_host && has_no_more && is_plain(url.username(), "._-") && is_plain(url.path(), "._-/+");
        is_usable.then_some(Self(url)).ok_or(FORM)
    }
}

impl fmt::Display for SshAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

impl SshAddress {
    fn command(&self) -> io::Result<Command> {
        let (url, search_path) = (&self.0, SearchPath::outside(None));
        let ssh = search_path.find("ssh").next().ok_or_else(|| io::Error::other("ssh is not installed"))?;
        // Ctrl-C is to cancel the run and bring its receipt back, so ssh must outlive it. It may still ask for a password.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"trap "" INT; exec "$@""#, "sh"]).arg(ssh);
        // No terminal, and no way from there to the keys that sign approvals here.
        command.args(["-T", "-a", "-x", "-o", "ServerAliveInterval=30"]);
        command.args(url.port().iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let destination =
            if url.username().is_empty() { host.to_owned() } else { format!("{}@{host}", url.username()) };
        let program = if matches!(url.path(), "" | "/") { "countersign" } else { url.path() };
        command.args(["--", &destination, program, "relay"]);
        Ok(command)
    }
}

impl Tunnel {
    pub fn new(address: SshAddress) -> Self {
        Self { address, open: Mutex::default() }
    }

    pub fn address(&self) -> &SshAddress {
        &self.address
    }

    pub fn caller(&self) -> io::Result<String> {
        self.with_a_connection(|connection| Ok(connection.caller.clone()))
    }

    /// A request is sent once. If the connection breaks, only the next request gets a new one.
    pub fn exchange(&self, outgoing: &Outgoing<'_>) -> io::Result<Incoming> {
        let (sender, reply) = mpsc::channel();
        self.with_a_connection(|connection| {
            connection.sent += 1;
            let head = RequestHead {
                number: connection.sent,
                path: outgoing.path.to_owned(),
                has_body: outgoing.body.is_some(),
            };
            lock(&connection.awaited).as_mut().ok_or_else(broken)?.insert(head.number, sender);
            let mut requests = connection.requests.as_ref().ok_or_else(broken)?;
            link::send(&mut requests, &head)
                .and_then(|()| link::send_bytes(requests, outgoing.body.unwrap_or_default()))
        })?;
        reply.recv_timeout(PATIENCE).map_err(|_| broken())?.map_err(io::Error::other)
    }

    fn with_a_connection<T>(&self, work: impl FnOnce(&mut Connection) -> io::Result<T>) -> io::Result<T> {
        let mut open = lock(&self.open);
        let sound = open.take().filter(|connection| lock(&connection.awaited).is_some());
        work(open.insert(sound.map_or_else(|| Connection::to(&self.address), Ok)?))
    }
}

impl Connection {
    fn to(address: &SshAddress) -> io::Result<Self> {
        let mut ssh = address.command()?.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (requests, stdout, stderr) = (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take());
        let awaited = Arc::new(Mutex::new(Some(HashMap::new())));
        let mut connection = Self { ssh, requests, sent: 0, awaited: Arc::clone(&awaited), caller: String::new() };
        let complaints = thread::spawn(move || stderr.map(last_words).unwrap_or_default());
        let mut replies = BufReader::new(stdout.ok_or_else(broken)?);
        let first_lines = replies.by_ref().take(MAX_CHATTER_BYTES).split(b'\n').map_while(Result::ok);
        let greeted =
            first_lines.filter_map(|line| Some(str::from_utf8(&line).ok()?.strip_prefix(GREETING)?.to_owned())).next();
        let Some(caller) = greeted else { return Err(connection.why_it_failed(complaints)) };
        connection.caller = caller;
        thread::spawn(move || {
            let _ = hand_out(&mut replies, &awaited);
            lock(&awaited).take();
        });
        Ok(connection)
    }

    fn why_it_failed(mut self, complaints: JoinHandle<String>) -> io::Error {
        self.requests = None;
        let said = complaints.join().unwrap_or_default();
        io::Error::other(if said.is_empty() { "countersign did not answer there".to_owned() } else { said })
    }
}

impl Drop for Connection {
    /// The far end stops what it runs when its input ends. It signs the receipts whether or not anyone waits.
    fn drop(&mut self) {
        self.requests = None;
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}

fn hand_out(replies: &mut BufReader<ChildStdout>, awaited: &Awaited) -> io::Result<()> {
    loop {
        let ReplyHead { number, status } = link::receive(&mut *replies, MAX_HEAD_BYTES)?;
        let body = link::receive_bytes(&mut *replies, MAX_REPLY_BYTES)?;
        if let Some(waiter) = lock(awaited).as_mut().and_then(|awaited| awaited.remove(&number)) {
            let _ = waiter.send(status.map(|status| Incoming { status, cookies: Vec::new(), body }));
        }
    }
}

/// Reads to the end, so that ssh never blocks.
fn last_words(mut stderr: impl Read) -> String {
    let mut start = Vec::new();
    let _ = stderr.by_ref().take(MAX_CHATTER_BYTES).read_to_end(&mut start);
    let _ = io::copy(&mut stderr, &mut io::sink());
    let text = String::from_utf8_lossy(&start);
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    format!("{:.600}", lines[lines.len().saturating_sub(4)..].join(" "))
}

fn broken() -> io::Error {
    io::Error::other("the connection was lost")
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
