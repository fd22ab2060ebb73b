//! Accepting connections: only so many, and each for only so long.

use std::{
    collections::HashMap,
    fs::{self, Permissions},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use axum::{Router, http::Request};
use countersign_format::error::{Code, Error, Result};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service as _, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, UnixListener},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};

use super::{Peer, reply};
use crate::rules::Service;

const MAX_HEAD_BYTES: usize = 16 * 1024;
/// After this, a connection gets no further request.
const REUSE: Duration = Duration::from_secs(60);
/// For its last reply, beyond the time that the request and a fetch may take. It ends a client that will not read.
const LAST_REPLY: Duration = Duration::from_secs(120);
/// Closing a connection with bytes unread resets it, which can cost the client our refusal.
const LINGER: Duration = Duration::from_secs(2);

/// By uid, and None for the visitors.
type Slots = HashMap<Option<u32>, Arc<Semaphore>>;

pub enum Listener {
    Port(TcpListener),
    Socket(UnixListener, PathBuf),
}

impl Listener {
    pub async fn on_port(address: SocketAddr) -> Result<Self> {
        let bound = TcpListener::bind(address).await.map(Self::Port);
        bound.map_err(|cause| {
            Error::invalid(format!("cannot listen on {address}: {cause}"), "Give --listen another address.")
        })
    }

    /// Anyone may connect: the caller's uid decides, and not the file's mode.
    pub fn on_socket(path: &Path) -> Result<Self> {
        let is_stale = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
            && std::os::unix::net::UnixStream::connect(path).is_err();
        let bind = || {
            if is_stale {
                fs::remove_file(path)?;
            }
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o666)).map(|()| Self::Socket(listener, path.to_owned()))
        };
        bind().map_err(|cause| {
            let hint = "Give `service.socket` an unused path, in a folder that only this account can write to.";
            Error::new(Code::InvalidConfig, format!("cannot listen on {}: {cause}", path.display()), hint)
        })
    }

    pub fn url(&self) -> String {
        match self {
            Self::Port(listener) => {
                listener.local_addr().map(|address| format!("http://{address}")).unwrap_or_default()
            }
            Self::Socket(_, path) => format!("unix:{}", path.display()),
        }
    }

    /// Visitors share one set of slots and each account has its own, so nobody can crowd out an approver.
    pub async fn serve(self, router: Router, service: Arc<Service>) {
        let mut slots = Slots::new();
        loop {
            if self.accept(&router, &service, &mut slots).await.is_err() {
                // Out of descriptors, most likely; that passes.
                sleep(Duration::from_millis(50)).await;
            }
        }
    }

    async fn accept(&self, router: &Router, service: &Arc<Service>, slots: &mut Slots) -> io::Result<()> {
        let mut slot = |uid| {
            let slots =
                slots.entry(uid).or_insert_with(|| Semaphore::new(service.settings().max_connections as usize).into());
            Arc::clone(slots)
                .try_acquire_owned()
                .map_err(|_| Error::busy(1, "the service has too many connections", "Come back in a moment."))
        };
        match self {
            Self::Port(listener) => {
                let (stream, _) = listener.accept().await?;
                let peer = Peer::Network(stream.local_addr()?);
                match stream.set_nodelay(true).map(|()| slot(None))? {
                    Ok(slot) => _ = tokio::spawn(attend(stream, peer, router.clone(), Arc::clone(service), slot)),
                    Err(why) => stream.into_std()?.write_all(&reply::unasked(&why)).unwrap_or_default(),
                }
            }
            Self::Socket(listener, _) => {
                let (stream, _) = listener.accept().await?;
                let uid = stream.peer_cred()?.uid();
                match service.account(uid).and_then(|caller| Ok((Peer::Account(caller), slot(Some(uid))?))) {
                    Ok((peer, slot)) => {
                        _ = tokio::spawn(attend(stream, peer, router.clone(), Arc::clone(service), slot))
                    }
                    Err(why) => stream.into_std()?.write_all(&reply::unasked(&why)).unwrap_or_default(),
                }
            }
        }
        Ok(())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Socket(_, path) = self {
            let _ = fs::remove_file(path);
        }
    }
}

pub async fn attend(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: Peer,
    router: Router,
    service: Arc<Service>,
    _slot: OwnedSemaphorePermit,
) {
    let (settings, router) = (service.settings(), TowerToHyperService::new(router));
    let last_reply = match peer {
        Peer::Network(_) => LAST_REPLY + Duration::from_secs(settings.request_seconds + settings.fetch_seconds),
        Peer::Account(_) => Duration::from_secs(3600),
    };
    let answer = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer.clone());
        router.call(request)
    });
    {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                // This also ends a connection that is idle between requests.
                .header_read_timeout(Duration::from_secs(settings.request_seconds))
                .max_header_size(MAX_HEAD_BYTES)
                // A client that hangs up keeps its slot until the work that it asked for is done.
                .half_close(true)
                .serve_connection(TokioIo::new(&mut stream), answer)
        );
        if timeout(REUSE, connection.as_mut()).await.is_err() {
            connection.as_mut().graceful_shutdown();
            let _ = timeout(last_reply, connection).await;
        }
    }
    let _ = stream.shutdown().await;
    let _ = timeout(LINGER, tokio::io::copy(&mut stream.take(16 << 20), &mut tokio::io::sink())).await;
}
