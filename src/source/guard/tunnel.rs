//! Git's only way out during a guarded fetch: a CONNECT proxy of ours, on loopback, for that one fetch.
//!
//! Git resolves no name itself, so every connection passes the guard, a redirect's too. TLS stays between
//! git and the forge. Every byte that comes in is counted, whatever git makes of it.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use url::Url;

use super::Guard;
use crate::{
    model::error::{Error, Result},
    source::access::unusable,
};

/// A fetch needs one or two, and one more for each redirect.
const MAX_CONNECTIONS: usize = 16;
const MAX_REQUEST_BYTES: usize = 8192;
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// Stops listening when dropped.
pub struct Tunnel {
    address: SocketAddr,
    shared: Arc<Shared>,
    /// Keeps the port ours until the end, even when no more connections are taken.
    _listener: TcpListener,
}

struct Shared {
    guard: Guard,
    allowance: u64,
    received: AtomicU64,
    refusal: OnceLock<Error>,
    closed: AtomicBool,
}

impl Tunnel {
    pub fn open(guard: &Guard, allowance: u64) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(Error::storage)?;
        let address = listener.local_addr().map_err(Error::storage)?;
        let (guard, received, closed) = (guard.clone(), 0.into(), false.into());
        let shared = Arc::new(Shared { guard, allowance, received, refusal: OnceLock::new(), closed });
        let (serving, _listener) = (Arc::clone(&shared), listener.try_clone().map_err(Error::storage)?);
        thread::spawn(move || {
            let clients = listener.incoming().take(MAX_CONNECTIONS).flatten();
            for git in clients.take_while(|_| !serving.closed.load(Ordering::SeqCst)) {
                let serving = Arc::clone(&serving);
                thread::spawn(move || serving.carry(git));
            }
        });
        Ok(Self { address, shared, _listener })
    }

    /// For `git -c`.
    pub fn setting(&self) -> String {
        format!("http.proxy=http://{}", self.address)
    }

    /// Why a connection was not made, which git can only report as a broken proxy.
    pub fn refusal(&self) -> Option<Error> {
        self.shared.refusal.get().cloned()
    }

    pub fn overflowed(&self) -> bool {
        self.shared.received.load(Ordering::SeqCst) > self.shared.allowance
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that waits in `accept`.
        let _ = TcpStream::connect_timeout(&self.address, CONNECT_PATIENCE);
    }
}

impl Shared {
    fn carry(&self, mut git: TcpStream) -> io::Result<()> {
        git.set_read_timeout(Some(self.guard.patience))?;
        let url = read_target(&mut git)?;
        let mut forge = match self.connect(&url) {
            Ok(forge) => forge,
            Err(why) => {
                let _ = self.refusal.set(why);
                return git.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n");
            }
        };
        git.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from_git, mut to_forge) = (git.try_clone()?, forge.try_clone()?);
        // When git ends, or is killed for taking too long, this ends the other direction too.
        thread::spawn(move || {
            let _ = io::copy(&mut from_git, &mut to_forge);
            to_forge.shutdown(Shutdown::Both)
        });
        let carried = self.count_and_copy(&mut forge, &mut git);
        git.shutdown(Shutdown::Both).and(carried)
    }

    fn connect(&self, url: &Url) -> Result<TcpStream> {
        self.guard.admit(url)?;
        let addresses = self.guard.addresses(url)?;
        let reached = addresses.iter().take(4).find_map(|to| TcpStream::connect_timeout(to, CONNECT_PATIENCE).ok());
        reached.ok_or_else(|| unusable(format!("{url} cannot be reached"), "Check the address."))
    }

    fn count_and_copy(&self, forge: &mut TcpStream, git: &mut TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let count = forge.read(&mut buffer)?;
            if count == 0 || self.received.fetch_add(count as u64, Ordering::SeqCst) + count as u64 > self.allowance {
                return Ok(());
            }
            git.write_all(&buffer[..count])?;
        }
    }
}

/// The host and port of a CONNECT. Git sends nothing more until it is answered.
fn read_target(git: &mut TcpStream) -> io::Result<Url> {
    let (mut buffer, mut filled) = (vec![0; MAX_REQUEST_BYTES], 0);
    loop {
        match git.read(&mut buffer[filled..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => filled += count,
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&buffer[..filled]).map_err(io::Error::other)?.is_complete() {
            let target = request.path.filter(|_| request.method == Some("CONNECT"));
            return Url::parse(&format!("https://{}", target.ok_or(io::ErrorKind::InvalidData)?))
                .map_err(io::Error::other);
        }
    }
}
