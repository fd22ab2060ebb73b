//! `/healthz` and `/metrics`, for a service or a worker, on a port of their own.

use std::{
    fmt::Write,
    io,
    net::{SocketAddr, TcpListener},
    sync::Arc,
    thread,
};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use countersign_fleet::{Worker, database::WorkerState};
use countersign_format::{
    error::{Error, Result},
    json::word,
};

use crate::rules::Service;

/// Version 0.0.4 of Prometheus's text format.
const METRICS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub trait Monitored: Send + Sync + 'static {
    fn health(&self) -> Result<()>;
    fn measure(&self, metrics: &mut Metrics);
}

#[derive(Default)]
pub struct Metrics(String);

/// Serves until the process ends. Gives its URL.
pub fn serve(address: SocketAddr, subject: Arc<dyn Monitored>) -> Result<String> {
    let router = Router::new().route("/healthz", get(health)).route("/metrics", get(metrics)).with_state(subject);
    let start = || -> io::Result<SocketAddr> {
        let listener = TcpListener::bind(address)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let bound = listener.set_nonblocking(true).and_then(|()| listener.local_addr())?;
        let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await };
        thread::Builder::new().spawn(move || runtime.block_on(serve)).map(|_| bound)
    };
    let bound = start().map_err(|cause| {
        Error::invalid(format!("cannot listen on {address}: {cause}"), "Give --monitor another address.")
    })?;
    Ok(format!("http://{bound}"))
}

async fn health(State(subject): State<Arc<dyn Monitored>>) -> Response {
    match tokio::task::spawn_blocking(move || subject.health()).await.map_err(Error::storage).flatten() {
        Ok(()) => "ok\n".into_response(),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", word(&why.code))).into_response(),
    }
}

async fn metrics(State(subject): State<Arc<dyn Monitored>>) -> Response {
    let measured = tokio::task::spawn_blocking(move || {
        let mut metrics = Metrics::default();
        metrics.add("healthy", "1 if /healthz says so.", [("", subject.health().is_ok().into())]);
        subject.measure(&mut metrics);
        metrics.0
    });
    ([(header::CONTENT_TYPE, METRICS_TYPE)], measured.await.unwrap_or_default()).into_response()
}

impl Metrics {
    /// A name that ends in `_total` is a counter's. Each sample has its labels, in braces, or none.
    fn add<L: AsRef<str>>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (L, u64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP countersign_{name} {help}\n# TYPE countersign_{name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(self.0, "countersign_{name}{} {value}", labels.as_ref());
        }
    }
}

impl Monitored for Service {
    fn health(&self) -> Result<()> {
        self.require_its_runner().and_then(|()| self.database().map_or(Ok(()), |database| database.ping()))
    }

    fn measure(&self, metrics: &mut Metrics) {
        let Some((Ok(census), Ok(workers))) = self.database().map(|it| (it.census(), it.workers(None))) else { return };
        metrics.add("jobs_waiting", "Approved runs that no worker has taken.", [("", census.waiting)]);
        metrics.add("jobs_running", "Runs that a worker has.", [("", census.running)]);
        metrics.add("longest_wait_seconds", "Of the jobs that wait.", [("", census.longest_wait_seconds)]);
        metrics.add("receipts_total", "Of the whole fleet.", [("", census.receipts)]);
        metrics.add(
            "failing_remotes",
            "Those of fleet.publish that it cannot push to.",
            [("", self.failing_remotes())],
        );
        let states = [WorkerState::Working, WorkerState::Draining, WorkerState::Silent, WorkerState::Stopped];
        let in_state = |state| workers.iter().filter(|worker| worker.state == state).count() as u64;
        let samples = states.map(|state| (format!("{{state=\"{}\"}}", word(&state)), in_state(state)));
        metrics.add("workers", "Those that were seen in the last week.", samples);
    }
}

impl Monitored for Worker {
    fn health(&self) -> Result<()> {
        Self::health(self)
    }

    fn measure(&self, metrics: &mut Metrics) {
        metrics.add("worker_jobs", "The jobs that it has in hand.", [("", self.jobs_in_hand())]);
        metrics.add("worker_draining", "1 once it has been told to stop.", [("", self.is_draining().into())]);
        metrics.add("worker_receipts_total", "Delivered since it started.", [("", self.receipts_delivered())]);
    }
}
