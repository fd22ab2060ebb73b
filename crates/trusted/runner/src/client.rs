//! A front end's side of the runner: starting it, calling it, and following a run.

use std::{
    io,
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Mutex, PoisonError},
};

use countersign_format::{
    approval::{Channel, Role},
    error::{Code, Error, Result},
    ids::{RunId, Ticket},
    plan::Isolation,
    run::PlanView,
    signature::PublicKey,
};
use countersign_host::{home::Home, link, programs::own};
use countersign_store::{config::BotToken, database::Asker};
use serde::de::DeserializeOwned;

use crate::{
    ListedKey,
    doctor::{Diagnosis, Offer},
    gate::{self, Answer, Challenge, Question},
    interface::{ARGUMENT, Call, Event, LOG_VARIABLE, MAX_MESSAGE_BYTES, Observer, Proposal, Started, Waiting},
};

/// How often a front end is asked whether it wants its run stopped.
const STOP_POLL_MS: u16 = 20;

/// The runner of one home, as a child process. It dies with the thread that started it.
pub struct Runner {
    control: UnixStream,
    process: Mutex<Child>,
}

/// An approved run. Dropping this stops it, and it still gets its receipt.
pub struct Running {
    pub started: Started,
    connection: UnixStream,
}

impl Runner {
    /// Does not wait for it to be ready. With `logs`, it logs to standard error unless the environment says otherwise.
    pub fn start(home: &Home, logs: bool) -> Result<Self> {
        let start = || -> io::Result<Self> {
            let (control, theirs) = UnixStream::pair()?;
            let mut command = Command::new(own::program());
            command.arg0("countersign").arg(ARGUMENT).args(home.folders()).env_remove(BotToken::VARIABLE);
            if logs && std::env::var_os(LOG_VARIABLE).is_none() {
                command.env(LOG_VARIABLE, "info");
            }
            // A group of its own, so that Ctrl-C and Ctrl-Z reach only the front end, which decides.
            command.process_group(0).stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
            Ok(Self { control, process: command.spawn()?.into() })
        };
        start().map_err(|cause| Error::storage(format!("countersign could not start its runner: {cause}")))
    }

    /// Returns when every run has its receipt, and the runner has tidied up and gone.
    pub fn close(&self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.process.lock().unwrap_or_else(PoisonError::into_inner).wait();
    }

    pub fn require_alive(&self) -> Result<()> {
        if link::has_news(&self.control, 0) { Err(gone()) } else { Ok(()) }
    }

    pub fn warm_up(&self) {
        let _ = self.connect(&Call::WarmUp);
    }

    /// Never asks when nothing could run, or when a receipt could not be written.
    pub fn begin(&self, view: &PlanView, channel: Channel, via: &str) -> Result<Challenge> {
        self.call(&Call::Begin { proposal: proposal(view, via), channel })
    }

    /// Any answer spends the challenge, a wrong one too.
    pub fn redeem(&self, challenge: &Ticket, answer: Answer) -> Result<Running> {
        self.start_a_run(&Call::Redeem { ticket: challenge.clone(), answer })
    }

    /// Gives a pending run, which outlives this process. The operator's notify command is then run.
    pub fn enqueue(&self, view: &PlanView, via: &str, asker: Option<Asker>, roots: &[PathBuf]) -> Result<RunId> {
        self.call(&Call::Enqueue { proposal: proposal(view, via), asker, roots: roots.to_vec() })
    }

    /// The oldest first.
    pub fn waiting(&self) -> Result<Vec<Waiting>> {
        self.call(&Call::Waiting)
    }

    /// What to show a human of a queued request.
    pub fn look_at(&self, run: &RunId) -> Result<(Waiting, Question)> {
        self.call(&Call::LookAt(run.clone()))
    }

    /// Of any number of answers to a queued request, only the first is heard.
    pub fn answer(&self, run: &RunId, channel: Channel, via: &str, answer: Answer) -> Result<Running> {
        self.start_a_run(&Call::Answer { run: run.clone(), channel, via: via.to_owned(), answer })
    }

    /// The requester reads the reason in the run's `refusal`.
    pub fn refuse(&self, run: &RunId, who: &str, reason: &str) -> Result<()> {
        let refusal = gate::refusal_by(who, reason)?;
        match self.answer(run, Channel::Terminal, "", Answer::Withheld(refusal.clone())) {
            Err(why) if why != refusal => Err(why),
            _ => Ok(()),
        }
    }

    /// A pending run is refused; a running one stops within a moment, and gets its receipt.
    pub fn cancel(&self, run: &RunId) -> Result<()> {
        self.call(&Call::Cancel(run.clone()))
    }

    /// Fails if the operator requires a signature, so that a front end that has none need not ask.
    pub fn allow_unsigned(&self) -> Result<()> {
        self.call(&Call::AllowUnsigned)
    }

    /// Closes the runs of runners that have died. What fails is tried again by the next call.
    pub fn recover(&self) {
        let _ = self.call::<()>(&Call::Recover);
    }

    /// Every key that may have signed one of this home's receipts.
    pub fn keys(&self) -> Result<Vec<ListedKey>> {
        self.call(&Call::Keys)
    }

    pub fn public_keys(&self) -> Result<Vec<PublicKey>> {
        self.keys()?.iter().map(ListedKey::key).collect()
    }

    /// It is made if need be.
    pub fn current_key(&self, role: Role) -> Result<ListedKey> {
        self.call(&Call::CurrentKey(role))
    }

    pub fn rotate_key(&self, role: Role) -> Result<()> {
        self.call(&Call::Rotate(role))
    }

    pub fn diagnose(&self) -> Result<Diagnosis> {
        self.call(&Call::Diagnose)
    }

    pub fn offer(&self) -> Result<Offer> {
        self.call(&Call::Offer)
    }

    /// Full, unless the operator allows less and this host cannot give more.
    pub fn isolation(&self) -> Result<Isolation> {
        self.call(&Call::Isolation)
    }

    /// Talks to a fresh process that has no key, and no way to the runner. It ends when `talk` returns.
    pub fn with_an_errand<T>(&self, talk: impl FnOnce(UnixStream) -> Result<T>) -> Result<T> {
        let connection = self.connect(&Call::StartErrand)?;
        reply::<()>(&connection)?;
        talk(link::receive_a_descriptor(&connection).ok_or_else(gone)?.into())
    }

    pub(crate) fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<T> {
        reply(&self.connect(call)?)
    }

    pub(crate) fn start_a_run(&self, call: &Call) -> Result<Running> {
        let connection = self.connect(call)?;
        let replied = link::receive::<Result<Started>>(&connection, MAX_MESSAGE_BYTES).map_err(|_| {
            let message = "the runner ended after it was sent the answer, so the run may have started";
            Error::new(Code::RunUnrecorded, message, "`countersign runs` says what became of it.")
        })?;
        Ok(Running { started: replied?, connection })
    }

    fn connect(&self, call: &Call) -> Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair().map_err(Error::storage)?;
        link::send_descriptors(&self.control, &[0], &[theirs.as_fd()]).map_err(|_| gone())?;
        drop(theirs);
        link::send(&ours, call).map_err(|_| gone())?;
        Ok(ours)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.close();
    }
}

impl Running {
    /// When this returns `Ok`, the receipt is on disk.
    pub fn follow(self, observer: &mut impl Observer) -> Result<()> {
        loop {
            if observer.wants_to_stop() {
                let _ = self.connection.shutdown(Shutdown::Write);
            }
            if link::has_news(&self.connection, STOP_POLL_MS) {
                match link::receive(&self.connection, MAX_MESSAGE_BYTES).map_err(|_| gone())? {
                    Event::Progress(progress) => observer.tell(progress),
                    Event::Ended(stored) => return stored,
                }
            }
        }
    }
}

fn proposal(view: &PlanView, via: &str) -> Proposal {
    Proposal { digest: view.plan.digest().clone(), origin: view.origin.clone(), via: via.to_owned() }
}

fn reply<T: DeserializeOwned>(connection: &UnixStream) -> Result<T> {
    link::receive(connection, MAX_MESSAGE_BYTES).map_err(|_| gone())?
}

fn gone() -> Error {
    Error::new(Code::StorageFailed, "the runner's process has ended", "Start countersign again.")
}
