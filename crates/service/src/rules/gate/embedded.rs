//! The gate of a service that stands alone. An approved run happens in its own runner.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use countersign_format::{
    approval::Channel,
    error::Result,
    ids::{RunId, Ticket},
    run::PlanView,
};
use countersign_records::Local;
use countersign_runner::{
    Running,
    gate::{self, Answer, Challenge, Question},
    interface::Waiting,
};
use countersign_store::database::Asker;

use super::{Gate, withdrawn};
use crate::rules::{Caller, lock};

pub struct Embedded {
    local: Arc<Local>,
    /// By caller. A ticket never leaves this process.
    challenges: Mutex<HashMap<String, Challenge>>,
}

impl Embedded {
    pub fn new(local: Arc<Local>) -> Self {
        Self { local, challenges: Mutex::default() }
    }

    /// The runner, not this, makes it single-use.
    fn ticket(&self, caller: &Caller, run: &RunId) -> Option<Ticket> {
        lock(&self.challenges).get(&caller.id).filter(|it| it.run_id == *run).map(|it| it.ticket.clone())
    }
}

impl Gate for Embedded {
    fn begin(&self, caller: &Caller, view: &PlanView) -> Result<Question> {
        let Local { runner, store, .. } = &*self.local;
        let challenge = runner.begin(view, caller.channel(), &caller.described())?;
        let given = store.give_run(&caller.id, caller.is_visitor(), &challenge.run_id);
        given.inspect_err(|why| _ = runner.redeem(&challenge.ticket, Answer::Withheld(why.clone())))?;
        let question = challenge.question.clone();

        let mut open = lock(&self.challenges);
        let lapsed: Vec<_> = open.extract_if(|_, challenge| challenge.time_left().is_zero()).collect();
        let replaced = open.insert(caller.id.clone(), challenge);
        drop(open);
        lapsed.iter().for_each(|(_, challenge)| _ = runner.redeem(&challenge.ticket, Answer::TimedOut));
        replaced.iter().for_each(|challenge| _ = runner.redeem(&challenge.ticket, Answer::Withheld(withdrawn())));
        Ok(question)
    }

    fn challenge_of(&self, caller: &Caller) -> Result<Option<Question>> {
        Ok(lock(&self.challenges).get(&caller.id).map(|challenge| challenge.question.clone()))
    }

    fn is_the_challenge_of(&self, caller: &Caller, run: &RunId) -> Result<bool> {
        Ok(self.ticket(caller, run).is_some())
    }

    fn redeem(&self, caller: &Caller, run: &RunId, answer: Answer) -> Result<Option<Running>> {
        self.local.runner.redeem(&self.ticket(caller, run).ok_or_else(gate::spent)?, answer).map(Some)
    }

    fn enqueue(&self, view: &PlanView, via: &str, asker: Asker, roots: &[PathBuf]) -> Result<RunId> {
        self.local.runner.enqueue(view, via, Some(asker), roots)
    }

    fn waiting(&self) -> Result<Vec<Waiting>> {
        self.local.runner.waiting()
    }

    fn look_at(&self, run: &RunId) -> Result<(Waiting, Question)> {
        self.local.runner.look_at(run)
    }

    fn answer(&self, run: &RunId, channel: Channel, via: &str, answer: Answer) -> Result<Option<Running>> {
        self.local.runner.answer(run, channel, via, answer).map(Some)
    }

    fn refuse(&self, run: &RunId, who: &str, reason: &str) -> Result<()> {
        self.local.runner.refuse(run, who, reason)
    }

    fn cancel(&self, run: &RunId) -> Result<()> {
        self.local.runner.cancel(run)
    }
}
