//! The queue of a service, over its socket or SSH. An approved run happens in the service.

use std::time::{Duration, Instant};

use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    run::{RunState, RunView},
};
use countersign_host::home::Home;
use countersign_records::find::SHORTEST_PREFIX;
use countersign_runner::{
    gate::{self, Answer},
    interface::Waiting,
};
use countersign_service::{
    http::{Refusal, client::Client},
    passkey,
    rules::{Decision, Prompt},
};
use countersign_store::config::Config;
use serde_json::Map;
use url::Url;

use super::{Human, Opened, Queue};
use crate::cli::{
    browser,
    received::Received,
    report,
    sign::{self, Pen},
};

/// A job that waits no longer needs no word.
const SHORT_WAIT: Duration = Duration::from_secs(2);

impl Queue for Client {
    fn waiting(&self) -> Result<Vec<Waiting>> {
        self.get("/v1/approvals")
    }

    fn find(&self, prefix: &str) -> Result<RunId> {
        named(self, prefix).map(|request| request.run_id)
    }

    fn pen(&self, signing: &sign::Args) -> Result<Pen> {
        Pen::new(signing, Config::load(&Home::locate()?)?.signing_key.as_deref())
    }

    fn open(&self, run: &RunId, pen: &Pen) -> Result<Opened> {
        let request = named(self, run.as_ref())?;
        let mut prompt: Prompt = self.post(&format!("/v1/approvals/{run}/challenge"), &Map::new())?;
        if prompt.run_id != *run || !prompt.statement_agrees() {
            return Err(gate::mismatch("the service asks for a signature on something other than what it shows"));
        }
        if prompt.signature_required && !pen.signs() {
            return Err(Error::new(
                Code::ApprovalUnsupported,
                "from this account, only a signed approval counts",
                "It still waits. Pass --sign KEY, or approve from an account in the service's `approvers`.",
            ));
        }
        self.remote().inspect(|remote| prompt.direct_to(remote));
        Ok(Opened { request, question: prompt.question() })
    }

    fn refuse(&self, run: &RunId, reason: &str) -> Result<RunView> {
        self.post(&format!("/v1/approvals/{run}/refusal"), &Refusal { reason: reason.to_owned() })
    }

    fn answer(&self, run: &RunId, answer: Answer, human: &Human<'_>) -> Result<RunView> {
        let decision = match answer {
            Answer::Typed(confirmation) => Decision { confirmation, signature: None },
            Answer::Signed { phrase, signature } => Decision { confirmation: phrase, signature: Some(signature) },
            Answer::TimedOut => {
                return Err(Error::new(Code::ApprovalExpired, "the request has lapsed", "Nothing ran."));
            }
            Answer::Withheld(why) => return Err(why),
        };
        let started = self.post(&format!("/v1/approvals/{run}/answer"), &decision);
        let lost = |why: Error| if why.code == Code::ServiceUnreachable { unconfirmed(run, &why) } else { why };
        follow(self, started.map_err(lost)?, human)
    }

    /// Also where this account's word would not count, and it has no key to sign with.
    fn in_the_browser(&self, run: &RunId, signing: &sign::Args, human: &Human<'_>) -> Result<Option<RunView>> {
        let mut view: RunView = self.get(&format!("/v1/runs/{run}"))?;
        let needs_it = || {
            self.pen(signing)
                .and_then(|pen| self.open(run, &pen))
                .is_err_and(|why| why.code == Code::ApprovalUnsupported)
        };
        match view.awaiting.as_ref().map(|awaiting| awaiting.url.as_ref()) {
            Some(Some(url)) if signing.browser || needs_it() => browser::open(&page_of(run, url)?),
            Some(None) if signing.browser => {
                let hint = "It still waits. `countersign init` gives the runner a passkey and a page.";
                return Err(Error::new(Code::ApprovalUnsupported, "the service has no page for a passkey", hint));
            }
            _ => return Ok(None),
        }
        while view.state == RunState::Pending {
            if human.interrupt.has_come() {
                return Err(browser::still_waits(run));
            }
            view = self.get(&format!("/v1/runs/{run}?wait_ms=500")).map_err(|why| unconfirmed(run, &why))?;
        }
        follow(self, view, human).map(Some)
    }

    fn render(&self, run: &RunView) -> String {
        if self.remote().is_some() { report::render(run) } else { report::render_elsewhere(run) }
    }
}

/// A runner on another machine must not choose what this one opens.
fn page_of(run: &RunId, offered: &str) -> Result<String> {
    let page = Url::parse(offered).ok().and_then(|url| Some(passkey::link(url.port_or_known_default()?, run)));
    page.filter(|page| page == offered)
        .ok_or_else(|| gate::mismatch("the service names a page that is not its passkey's"))
}

fn follow(service: &Client, mut view: RunView, human: &Human<'_>) -> Result<RunView> {
    let run = &view.run_id.clone();
    if view.refusal.is_none() {
        human.terminal.say("It runs in the service. Ctrl-C cancels it.\n\n");
    }
    let mut unexplained_since = Some(Instant::now());
    while view.state == RunState::Running {
        if let Some(waiting) = view.waiting.filter(|_| unexplained_since.is_some_and(|at| at.elapsed() > SHORT_WAIT)) {
            human
                .terminal
                .say(&format!("It is {waiting}. `countersign doctor` says whether anything could run it.\n\n"));
            unexplained_since = None;
        }
        if human.interrupt.has_come() {
            service
                .post::<RunView>(&format!("/v1/runs/{run}/cancel"), &Map::new())
                .map_err(|why| unconfirmed(run, &why))?;
        }
        view = service.get(&format!("/v1/runs/{run}?wait_ms=500")).map_err(|why| unconfirmed(run, &why))?;
    }
    let view = service.with_its_folder(view);
    Received::keep(service, &view);
    Ok(view)
}

fn unconfirmed(run: &RunId, why: &Error) -> Error {
    why.maybe_ran(run, &format!("When that is back, whoever asked for it can read it: countersign show {run:.12}"))
}

fn named(service: &Client, prefix: &str) -> Result<Waiting> {
    let mut matches = service.waiting()?;
    matches.retain(|request| prefix.len() >= SHORTEST_PREFIX && request.run_id.as_ref().starts_with(prefix));
    matches.pop().filter(|_| matches.is_empty()).ok_or_else(|| {
        Error::new(
            Code::UnknownRun,
            format!("\"{prefix:.80}\" does not name one run that waits for this account"),
            "--list shows what waits; six digits of an id are enough.",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_passkeys_page_for_that_run_is_opened() {
        let run = RunId::random().unwrap();
        assert!(page_of(&run, &format!("http://localhost:8123/approve/{run}")).is_ok());
        for offered in ["file:///etc/passwd", "--flag", &format!("http://example.org:8123/approve/{run}")] {
            assert!(page_of(&run, offered).is_err(), "{offered}");
        }
    }
}
