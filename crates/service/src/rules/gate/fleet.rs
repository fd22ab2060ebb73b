//! The gate of a service in a fleet. Questions wait in the database, so any service can take the answer.
//!
//! How an answer came, and from whom, is this service's own word. The row says only what was asked.

use std::path::PathBuf;

use countersign_fleet::Dispatcher;
use countersign_format::{
    approval::Channel,
    error::{Code, Result},
    ids::RunId,
    run::PlanView,
};
use countersign_runner::{
    Running,
    fleet::PlanBytes,
    gate::{self, Answer, Question},
    interface::Waiting,
};
use countersign_store::{
    Records,
    database::{Asker, Callers, Request},
};

use super::{Gate, withdrawn};
use crate::rules::Caller;

impl Gate for Dispatcher {
    fn begin(&self, caller: &Caller, view: &PlanView) -> Result<Question> {
        let request = request(self, view, caller.channel(), &caller.described())?;
        let question = question(self, &request)?;
        self.database.open_challenge(&request, &caller.id, caller.is_visitor(), &withdrawn()).map(|()| question)
    }

    fn challenge_of(&self, caller: &Caller) -> Result<Option<Question>> {
        let request = self.database.challenge_of(&caller.id)?;
        request.map(|request| question(self, &Request { channel: caller.channel(), ..request })).transpose()
    }

    fn is_the_challenge_of(&self, caller: &Caller, run: &RunId) -> Result<bool> {
        Ok(self.database.challenge_of(&caller.id)?.is_some_and(|request| request.run_id == *run))
    }

    fn redeem(&self, caller: &Caller, run: &RunId, answer: Answer) -> Result<Option<Running>> {
        let asked = self.database.challenge_of(&caller.id)?.filter(|request| request.run_id == *run);
        let (channel, approver) = (caller.channel(), gate::approver(&caller.described()));
        let request = Request { channel, approver, requested_by: None, ..asked.ok_or_else(gate::spent)? };
        decide(self, request, (caller.id.clone(), caller.is_visitor()), answer)
    }

    fn enqueue(&self, view: &PlanView, via: &str, asker: Asker, roots: &[PathBuf]) -> Result<RunId> {
        let (queued, room) = (self.database.queued()?, self.local.config.max_waiting_requests);
        if queued.len() as u64 >= room {
            return Err(gate::is_full(room, queued.first()));
        }
        let request = request(self, view, Channel::Terminal, via)?;
        let request = Request { requested_by: Some(request.approver.via.clone()), ..request };
        question(self, &request)?;
        self.database.enqueue(&request, &asker)?;
        let _ = self.local.runner.notify(request.clone(), roots);
        Ok(request.run_id)
    }

    fn waiting(&self) -> Result<Vec<Waiting>> {
        Ok(self.database.queued()?.into_iter().map(Waiting::from).collect())
    }

    fn look_at(&self, run: &RunId) -> Result<(Waiting, Question)> {
        let request = queued(self, run)?;
        question(self, &request).map(|question| (request.into(), question))
    }

    fn answer(&self, run: &RunId, channel: Channel, via: &str, answer: Answer) -> Result<Option<Running>> {
        let request = Request { channel, approver: gate::approver(via), ..queued(self, run)? };
        decide(self, request, self.database.caller_of(run)?.ok_or_else(gate::spent)?, answer)
    }

    fn refuse(&self, run: &RunId, who: &str, reason: &str) -> Result<()> {
        let refusal = gate::refusal_by(who, reason)?;
        self.database.refuse(&queued(self, run)?.run_id, &refusal)?.then_some(()).ok_or_else(gate::spent)
    }

    fn cancel(&self, run: &RunId) -> Result<()> {
        self.database.refuse(run, &gate::declined("the request was cancelled"))?;
        self.database.cancel(run)
    }
}

fn request(fleet: &Dispatcher, view: &PlanView, channel: Channel, via: &str) -> Result<Request> {
    fleet.database.keep_the_packs_of(view.plan.digest())?;
    let seconds = fleet.local.config.approval_expiry_seconds;
    Request::new(&view.plan, view.origin.clone(), channel, gate::approver(via), seconds)
}

fn queued(fleet: &Dispatcher, run: &RunId) -> Result<Request> {
    if let Some(request) = fleet.database.queued()?.into_iter().find(|request| request.run_id == *run) {
        return Ok(request);
    }
    let mut record = fleet.database.run(run)?;
    if record.approval.is_none() && record.request.requested_by.is_some() {
        record.refusal.get_or_insert_with(|| gate::expired(&record.request));
    }
    Err(gate::no_longer_waits(record))
}

fn question(Dispatcher { database, local, service, .. }: &Dispatcher, request: &Request) -> Result<Question> {
    let earlier = database.last_voucher(&request.origin.source, service)?;
    let earlier =
        earlier.and_then(|(digest, voucher)| Some((PlanBytes::of(&database.plan(&digest).ok()?).ok()?, voucher)));
    local.runner.ask(request.clone(), PlanBytes::of(&database.plan(&request.digest)?)?, earlier)
}

/// `caller` asked for it, and may be a visitor.
fn decide(fleet: &Dispatcher, request: Request, caller: (String, bool), answer: Answer) -> Result<Option<Running>> {
    let (Dispatcher { database, local, service, .. }, (caller, is_visitor)) = (fleet, caller);
    let (run, plan) = (request.run_id.clone(), database.endorsed(&request.digest)?);
    let voucher = local.runner.approve(request, plan.plan.clone(), answer, is_visitor);
    let voucher = voucher.inspect_err(|why| _ = database.refuse(&run, why))?;
    match database.submit(&voucher, &plan, &caller, service) {
        Ok(true) => Ok(None),
        Ok(false) => Err(gate::spent()),
        Err(why) if why.code == Code::DatabaseUnavailable => Err(why.maybe_ran(&run, "Read the run when it is back.")),
        Err(why) => Err(why),
    }
}
