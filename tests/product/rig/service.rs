//! `countersign serve` on a free loopback port, and visitors who speak HTTP to it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU64, Ordering},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use super::{PATIENCE, World, eventually, text};

/// For `Service::start`, where quotas are not the point.
pub const GENEROUS: &str = "inspections_per_hour = { visitor = 1000, total = 1000 }
challenges_per_hour = { visitor = 1000, total = 1000 }
attempts_per_day = { visitor = 1000, total = 1000 }
";

pub struct Service {
    pub child: Child,
    pub url: String,
    log: PathBuf,
}

#[derive(Clone)]
pub struct Visitor {
    pub url: String,
    /// As the `Cookie` header has it.
    pub cookie: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Service {
    /// With execution on, the world as a root that visitors may plan from, and these further lines of `[service]`.
    pub fn start(world: &World, settings: &str) -> Self {
        world.configure(&format!("[service]\nallow_execution = true\nroots = [{:?}]\n{settings}", world.root));
        Self::as_configured(world)
    }

    pub fn as_configured(world: &World) -> Self {
        Self::launch(world, world.command(&[], &["serve", "--listen", "127.0.0.1:0"]))
    }

    pub fn launch(world: &World, mut command: Command) -> Self {
        let log = world.root.join("service.log");
        let stderr = File::options().create(true).append(true).open(&log).unwrap();
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let url = url.unwrap_or_else(|| panic!("it did not start: {:?}", fs::read_to_string(&log))).unwrap();
        Self { child, url, log }
    }

    /// Only for ending a process that was started otherwise.
    pub fn around(child: Child) -> Self {
        Self { child, url: String::new(), log: PathBuf::new() }
    }

    /// Its standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Someone with no session.
    pub fn stranger(&self) -> Visitor {
        Visitor { url: self.url.clone(), cookie: String::new() }
    }

    pub fn visitor(&self) -> Visitor {
        self.visitor_at("rest")
    }

    pub fn visitor_at(&self, door: &str) -> Visitor {
        let opened = self.stranger().post("/v1/session", &json!({"door": door}));
        opened.ok();
        Visitor { url: self.url.clone(), cookie: opened.header("set-cookie").split(';').next().unwrap().to_owned() }
    }

    /// Gives its exit status.
    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        }
        self.child.wait().unwrap().code()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}

impl Visitor {
    /// The same session, at a service that was started again.
    pub fn at(&self, service: &Service) -> Self {
        Self { url: service.url.clone(), cookie: self.cookie.clone() }
    }

    /// Follows no redirect.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        self.try_to_send(method, path, headers, body).unwrap()
    }

    pub fn try_to_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Reply, ureq::Error> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let cookie = [("cookie", self.cookie.as_str())].into_iter().filter(|_| !self.cookie.is_empty());
        let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request =
            cookie.chain(headers.iter().copied()).fold(request, |request, (name, value)| request.header(name, value));
        let reply =
            if method == "GET" { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
        let (head, mut body) = reply?.into_parts();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec()? })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], b"")
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[("content-type", "application/json")], body.to_string().as_bytes())
    }

    /// Plans one command, named `it`, in the world's `repo`.
    pub fn inspect(&self, argv: &[&str]) -> Reply {
        self.post("/v1/plans", &json!({"source": "repo", "checks": [{"name": "it", "argv": argv}]}))
    }

    /// Gets a challenge for a plan, and gives the submission that answers it rightly.
    #[track_caller]
    pub fn submission(&self, plan: &Value) -> Value {
        let challenge = self.post(&format!("/v1/plans/{}/challenge", text(&plan["digest"])), &json!({})).ok();
        json!({"request_id": request_id(), "run_id": challenge["run_id"], "confirmation": challenge["phrase"]})
    }

    /// Gives the run as it starts.
    #[track_caller]
    pub fn start(&self, plan: &Value) -> Value {
        self.post("/v1/runs", &self.submission(plan)).ok()
    }

    /// Gives the run when it has ended.
    pub fn ended(&self, run: &Value) -> Value {
        eventually("the run to end", || {
            let run = self.get(&format!("{}?wait_ms=5000", path_of(run))).ok();
            ["finished", "refused"].contains(&text(&run["state"])).then_some(run)
        })
    }

    /// The whole flow, for one command in `repo`.
    #[track_caller]
    pub fn run(&self, argv: &[&str]) -> Value {
        self.ended(&self.start(&self.inspect(argv).ok()))
    }
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name}: {:?}", self.headers)).to_str().unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|cause| panic!("{cause}: {} {}", self.status, self.text()))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        self.json()
    }

    /// Gives the message and the hint.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str) -> String {
        let error = self.json();
        assert_eq!((self.status, &error["error"]), (status, &json!(code)), "{error}");
        format!("{} / {}", text(&error["message"]), text(&error["hint"]))
    }
}

pub fn path_of(run: &Value) -> String {
    format!("/v1/runs/{}", text(&run["run_id"]))
}

pub fn request_id() -> String {
    static LAST: AtomicU64 = AtomicU64::new(0);
    format!("abcdef00-0000-4000-8000-{:012x}", LAST.fetch_add(1, Ordering::Relaxed))
}
