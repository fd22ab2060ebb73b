//! A stand-in for a registry or a download host: an HTTP server on loopback that notes what it is asked.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};

pub const USER: &str = "builder";
pub const PASSWORD: &str = "pw-5c0ffee-71";

pub fn basic_login() -> String {
    BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))
}

#[derive(Default)]
struct State {
    pages: HashMap<String, (&'static str, Vec<u8>)>,
    /// Each path, and whether a login came with it.
    requests: Vec<(String, bool)>,
}

pub struct Host {
    /// With its port.
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Host {
    pub fn public() -> Self {
        Self::start(false)
    }

    /// Answers 401 without the password.
    pub fn private() -> Self {
        Self::start(true)
    }

    fn start(private: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = Arc::clone(&host.state);
        thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let path = head
                    .first()
                    .and_then(|line| line.split(' ').nth(1))
                    .unwrap_or_default()
                    .to_lowercase()
                    .replace("%2f", "/");
                let logged_in = head.iter().any(|line| line.ends_with(&basic_login()) || line.ends_with(PASSWORD));
                let mut state = state.lock().unwrap();
                state.requests.push((path.clone(), logged_in));
                let (status, kind, body) = match state.pages.get(&path) {
                    _ if private && !logged_in => (401, "text/plain", &[][..]),
                    Some((kind, body)) => (200, *kind, &body[..]),
                    None => (404, "text/plain", &[][..]),
                };
                let head = format!(
                    "HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                let _ = client.write_all(&[head.as_bytes(), body].concat());
            }
        });
        host
    }

    /// Gives its URL.
    pub fn serve(&self, path: &str, kind: &'static str, body: impl Into<Vec<u8>>) -> String {
        self.state.lock().unwrap().pages.insert(path.to_lowercase(), (kind, body.into()));
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<(String, bool)> {
        self.state.lock().unwrap().requests.clone()
    }
}
