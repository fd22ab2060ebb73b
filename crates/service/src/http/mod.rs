//! The service over HTTP: visitors on a TCP port, and the owner's accounts on a Unix socket.
//!
//! A request passes `connections`, then `edge`, then one of `routes`, which names the rule of
//! `rules` that answers it.

mod api;
pub mod client;
mod connections;
mod cookie;
mod edge;
pub mod monitor;
mod openapi;
pub mod relay;
mod reply;
mod routes;
mod socket;
mod web;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::DefaultBodyLimit, middleware};
use countersign_format::error::{Error, Result};

use self::connections::Listener;
pub use self::socket::Refusal;
use crate::{
    passkey::Page,
    rules::{Caller, Service},
};

/// How long the replies that are under way get, once every run has its receipt.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// What the connection itself says of the other end.
#[derive(Clone)]
pub(crate) enum Peer {
    /// Anyone. The address is our own end of the connection.
    Network(SocketAddr),
    Account(Caller),
}

/// Calls `announce` with its URL once it listens. Returns when every run that it started has its receipt.
pub fn serve(
    service: &Arc<Service>,
    address: SocketAddr,
    announce: impl FnOnce(String) -> Result<()>,
    interrupted: impl Fn() -> bool,
) -> Result<()> {
    let settings = service.settings();
    // A connection has one request at a time, so none ever waits for a thread that another holds.
    let threads = 2 * settings.max_connections as usize + 1;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(threads).build();
    let runtime = runtime.map_err(Error::storage)?;
    let served = runtime.block_on(async {
        let mut listeners = Vec::new();
        if settings.allow_visitors {
            let router = finish(routes::router().merge(web::router()), service);
            listeners.push((Listener::on_port(address).await?, router.layer(middleware::from_fn(web::in_a_browser))));
        }
        if let Some(path) = &settings.socket {
            listeners.push((Listener::on_socket(path)?, for_accounts(service)));
        }
        if let Some(port) = settings.approval_port {
            Page::on_port(port.get())?.serve_approvals(Arc::clone(service))?;
        }
        announce(listeners.first().map(|(listener, _)| listener.url()).unwrap_or_default())?;
        for (listener, router) in listeners {
            tokio::spawn(listener.serve(router, Arc::clone(service)));
        }
        while !interrupted() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        blocking(service, |service| {
            service.close();
            Ok(())
        })
        .await
    });
    runtime.shutdown_timeout(LAST_WORDS);
    served
}

fn for_accounts(service: &Arc<Service>) -> Router {
    finish(routes::router().merge(socket::router()), service)
}

/// Whatever is in `router` stands behind the edge.
fn finish(router: Router<Arc<Service>>, service: &Arc<Service>) -> Router {
    router
        .fallback(reply::no_such_route)
        .method_not_allowed_fallback(reply::no_such_method)
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(Arc::clone(service), edge::guard))
        .with_state(Arc::clone(service))
}

/// The service's functions block, so they get a thread.
async fn blocking<T: Send + 'static>(
    service: &Arc<Service>,
    work: impl FnOnce(&Arc<Service>) -> Result<T> + Send + 'static,
) -> Result<T> {
    let service = Arc::clone(service);
    tokio::task::spawn_blocking(move || work(&service)).await.map_err(Error::storage)?
}
