//! Sending a human to a page of ours, and approving there a request of this account's own runner.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use countersign_format::{
    approval::Channel,
    error::{Code, Error, Result},
    ids::RunId,
    text::SafeText,
};
use countersign_host::{programs::SearchPath, signals::Interrupt};
use countersign_records::Local;
use countersign_runner::{
    Running,
    gate::{self, Answer, Question},
};
use countersign_service::passkey::{self, Page, Requests};
use countersign_source::Access;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
const POLL: Duration = Duration::from_millis(200);

/// Says where, as no browser may be found. `BROWSER` names one.
pub fn open(address: &str) {
    invite(address);
    let name = env::var("BROWSER").ok().filter(|name| !name.is_empty()).unwrap_or_else(|| OPENER.to_owned());
    let Some(program) = SearchPath::outside(None).find(&name).next() else { return };
    let mut browser = Command::new(program);
    browser.arg(address).current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    thread::spawn(move || browser.status());
}

/// For a process that is confined, as a browser that it started would be.
pub fn invite(address: &str) {
    eprintln!("Open this in your browser: {}", SafeText::line(address));
}

/// The page of this account's own runner.
pub struct OwnPage {
    local: Arc<Local>,
    port: u16,
    started: Receiver<Running>,
}

struct Queue {
    local: Arc<Local>,
    started: Sender<Running>,
}

impl OwnPage {
    /// Call it while this process still has the network.
    pub fn serve(local: &Arc<Local>) -> Result<Self> {
        if local.config.allowed_signers.is_none() {
            return Err(Error::new(
                Code::ApprovalUnsupported,
                "you have no passkey",
                "`countersign passkey` makes one.",
            ));
        }
        let (page, (announce, started)) = (Page::on_port(0)?, mpsc::channel());
        let port = page.port();
        page.serve_approvals(Queue { local: Arc::clone(local), started: announce })?;
        Ok(Self { local: Arc::clone(local), port, started })
    }

    pub fn link(&self, run: &RunId) -> String {
        passkey::link(self.port, run)
    }

    /// Until a run has been approved on the page, or this one waits no longer.
    pub fn wait(&self, run: &RunId, interrupt: &Interrupt) -> Result<Running> {
        loop {
            if let Ok(running) = self.started.recv_timeout(POLL) {
                return Ok(running);
            }
            let view = self.local.runs().run(run, &Access::Operator)?;
            match view.refusal {
                Some(why) => return Err(why),
                None if view.state.has_ended() => {
                    return self.started.try_recv().map_err(|_| gate::declined("it was answered somewhere else"));
                }
                None if interrupt.has_come() => return Err(still_waits(run)),
                None => {}
            }
        }
    }
}

pub fn still_waits(run: &RunId) -> Error {
    let hint = format!("Nothing ran. It still waits: countersign approve --browser {run:.12}");
    Error::new(Code::ApprovalDeclined, "the wait was interrupted", hint)
}

impl Requests for Queue {
    fn question(&self, run: &RunId) -> Result<Question> {
        self.local.runner.look_at(run).map(|(_, question)| question)
    }

    fn approve(&self, run: &RunId, origin: &str, answer: Answer) -> Result<()> {
        self.started.send(self.local.runner.answer(run, Channel::Web, origin, answer)?).map_err(Error::storage)
    }

    fn refuse(&self, run: &RunId, reason: &str) -> Result<()> {
        self.local.runner.refuse(run, "the human", reason)
    }

    fn signers(&self) -> Option<PathBuf> {
        self.local.config.allowed_signers.clone()
    }
}
