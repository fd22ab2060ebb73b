//! A REST client for `countersign serve`. It prints a plan, and with `--run` passes the challenge to a human.

use std::{
    error::Error,
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::Parser;
use nix::sys::termios::{FlushArg, tcflush};
use serde_json::{Value, json};
use ureq::{Agent, Body, http::Response};

const NOT_APPROVED: u8 = 3;

type Failure = Box<dyn Error>;

#[derive(Parser)]
struct Args {
    /// The URL that `countersign serve` printed
    url: String,
    /// A public https URL, or a folder that the service offers
    source: String,
    /// Ask for the phrase, and run the plan
    #[arg(long)]
    run: bool,
    /// A command to plan in place of the detected checks
    #[arg(last = true)]
    command: Vec<String>,
}

struct Session {
    agent: Agent,
    url: String,
    cookie: String,
}

struct Reply {
    value: Value,
    /// The same JSON, with hidden characters escaped, so it is safe to print.
    text: String,
}

fn main() -> Result<ExitCode, Failure> {
    let args = Args::parse();
    if args.run && !io::stdin().is_terminal() {
        eprintln!("--run needs a human at a terminal, and standard input is not one. Nothing ran.");
        return Ok(NOT_APPROVED.into());
    }
    let session = Session::open(&args.url)?;
    let checks = Vec::from_iter((!args.command.is_empty()).then(|| json!({"name": "check", "argv": args.command})));
    let mut reply = session.post("/v1/plans", &json!({"source": args.source, "checks": checks}))?;
    if let Some(digest) = reply.value["digest"].as_str().filter(|_| args.run) {
        reply = run(&session, digest)?;
    }
    print!("{}", reply.text);
    Ok(match reply.value["error"].as_str().or(reply.value["refusal"]["error"].as_str()) {
        Some(code) if code.starts_with("approval_") || ["plan_changed", "execution_disabled"].contains(&code) => {
            NOT_APPROVED.into()
        }
        Some(_) => 2.into(),
        None if args.run && reply.value["verdict"] != "passed" => ExitCode::FAILURE,
        None => ExitCode::SUCCESS,
    })
}

fn run(session: &Session, digest: &str) -> Result<Reply, Failure> {
    let challenge = session.post(&format!("/v1/plans/{digest}/challenge"), &json!({}))?;
    let [Some(run), Some(description), Some(phrase)] =
        ["run_id", "description", "phrase"].map(|field| challenge.value[field].as_str())
    else {
        return Ok(challenge);
    };
    let request_id = uuid()?;
    let submission = json!({"request_id": request_id, "run_id": run, "confirmation": ask(description, phrase)?});
    // If the reply is lost, the request id finds the run, or shows that there is none.
    let mut reply =
        session.post("/v1/runs", &submission).or_else(|_| session.get(&format!("/v1/requests/{request_id}")))?;
    while reply.value["state"] == "running" {
        reply = session.get(&format!("/v1/runs/{run}?wait_ms=30000"))?;
    }
    Ok(reply)
}

/// A client must never fill the phrase in itself: the receipt will say that a visitor typed it.
fn ask(description: &str, phrase: &str) -> io::Result<String> {
    eprintln!("{description}\nTo run this plan once, type:\n\n{phrase}\n");
    // What was typed before the plan was shown is no answer to it.
    tcflush(io::stdin(), FlushArg::TCIFLUSH)?;
    eprint!("Phrase: ");
    io::stdin().lines().next().unwrap_or_else(|| Ok(String::new()))
}

impl Session {
    fn open(url: &str) -> Result<Self, Failure> {
        let agent = Agent::config_builder().http_status_as_error(false).max_redirects(0).build().new_agent();
        let url = url.trim_end_matches('/').to_owned();
        let opened = agent.post(format!("{url}/v1/session")).send_empty()?;
        let cookie = opened.headers().get("set-cookie").ok_or("the service opened no session")?.to_str()?;
        Ok(Self { cookie: cookie.split(';').next().unwrap_or_default().to_owned(), agent, url })
    }

    fn get(&self, path: &str) -> Result<Reply, Failure> {
        read(self.agent.get(format!("{}{path}", self.url)).header("cookie", &self.cookie).call()?)
    }

    fn post(&self, path: &str, body: &Value) -> Result<Reply, Failure> {
        let request = self.agent.post(format!("{}{path}", self.url)).header("cookie", &self.cookie);
        read(request.content_type("application/json").send(body.to_string())?)
    }
}

fn read(mut response: Response<Body>) -> Result<Reply, Failure> {
    let text = response.body_mut().read_to_string()?;
    Ok(Reply { value: serde_json::from_str(&text)?, text })
}

fn uuid() -> Result<String, Failure> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| cause.to_string())?;
    let digits = hex::encode(bytes);
    Ok(format!("{}-{}-4{}-8{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..]))
}
