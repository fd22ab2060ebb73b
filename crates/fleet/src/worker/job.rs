//! One granted run on a worker: from its trees to its receipt in the database.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    ids::Sha256,
    outcome::CheckResult,
    receipt::{Receipt, read_stored},
    units::MIB,
};
use countersign_host::output::warn;
use countersign_runner::{Observer, Running, interface::Progress};
use countersign_store::shelf::Shelf;

use super::Worker;
use crate::{database::Granted, dispatcher::signer_of, packs};

const TELL_EVERY: Duration = Duration::from_millis(200);
/// Of output, in one statement.
const BATCH_BYTES: usize = 8 << 20;
const LOG_TRIES: usize = 3;

pub struct Job<'a> {
    worker: &'a Worker,
    granted: Granted,
    is_cancelled: Arc<AtomicBool>,
    /// How many ended checks the database knows of, and when we last looked for more.
    told: (usize, Instant),
}

impl<'a> Job<'a> {
    pub fn new(worker: &'a Worker, granted: Granted, is_cancelled: Arc<AtomicBool>) -> Self {
        Self { worker, granted, is_cancelled, told: (0, Instant::now()) }
    }

    /// An error leaves the run among those that the worker owes a word on.
    pub fn see_through(mut self) -> Result<()> {
        let (Worker { local, database, .. }, run) = (self.worker, &self.granted.run.clone());
        let has_started = || {
            local.store.run(run).map(|_| true).or_else(|why| (why.code == Code::UnknownRun).then_some(false).ok_or(why))
        };
        if !has_started()? {
            match self.start() {
                Ok(running) => running.follow(&mut self).unwrap_or_else(|why| warn(&why.after_run(run).message)),
                Err(why) if why.code == Code::DatabaseUnavailable || has_started()? => return Err(why),
                // At the next start it may still run.
                Err(why) if local.runner.require_alive().is_err() => return Err(why),
                Err(why) => {
                    warn(&format!("run {run} does not start: {why}. {}", why.hint));
                    return database.give_up(run, &format!("its worker did not start it: {why}"), true);
                }
            }
        }
        if local.store.run(run)?.envelope.is_none() {
            local.recover();
        }
        let Some(envelope) = local.store.run(run)?.envelope else {
            let why = "its worker could not store the receipt";
            return database.give_up(run, why, false).and(Err(Error::storage(why)));
        };
        self.send_what_logs_it_can(&read_stored(&envelope)?)?;
        database.deliver(run, &envelope, signer_of(&envelope, local)?)?;
        self.worker.delivered.fetch_add(1, Ordering::Relaxed);
        Shelf::of_sources(&local.home)?.trim(local.config.max_snapshots_mib * MIB).map(drop)
    }

    fn start(&self) -> Result<Running> {
        let (Worker { local, database, .. }, Granted { run, digest, origin, grant, has_ended, .. }) =
            (self.worker, &self.granted);
        let approval = grant.unchecked().map_err(Error::storage)?.0.approval;
        if *has_ended || approval.run_id != *run {
            return Err(Error::invalid(
                "it has ended, or its row holds the grant of another run",
                "Run the plan again.",
            ));
        }
        let plan = database.endorsed(digest)?;
        let manifest = local.runner.consider(&plan, Role::of(&approval))?;
        let _held = packs::gather(&*plan.plan.open()?, &manifest, local, database)?;
        local.runner.work(grant.clone(), plan, origin.clone())
    }

    /// Output that a database which is there will not take must not hold the receipt back.
    fn send_what_logs_it_can(&self, receipt: &Receipt) -> Result<()> {
        for _ in 0..LOG_TRIES {
            let Err(why) = self.send_logs(receipt.blobs()) else { break };
            self.worker.database.ping()?;
            warn(&format!("the output of run {} was not sent, and is still in this store: {why}", receipt.run_id));
        }
        Ok(())
    }

    fn send_logs<'h>(&self, blobs: impl Iterator<Item = (&'h Sha256, u64)>) -> Result<()> {
        let (Worker { local, database, .. }, run, mut batch) = (self.worker, &self.granted.run, Vec::new());
        let mut blobs = blobs.peekable();
        while let Some((sha256, _)) = blobs.next() {
            // Output that was dropped or altered here must not hold the receipt back.
            batch.extend(local.store.log(run, sha256).ok().flatten());
            if blobs.peek().is_none() || batch.iter().map(|blob| blob.bytes.len()).sum::<usize>() > BATCH_BYTES {
                database.save_logs(run, &std::mem::take(&mut batch))?;
            }
        }
        Ok(())
    }

    fn send_progress(&mut self) -> Result<()> {
        let ended = self.worker.local.store.run(&self.granted.run)?.progress;
        if ended.len() > self.told.0 {
            self.send_logs(ended.iter().flat_map(CheckResult::blobs))?;
            self.worker.database.save_progress(&self.granted.run, &ended)?;
            self.told.0 = ended.len();
        }
        Ok(())
    }
}

impl Observer for Job<'_> {
    fn tell(&mut self, progress: Progress) {
        if let Progress::Warning(message) = progress {
            warn(&message);
        }
    }

    /// Asked many times a second. The runner does not wait for the answer, so a slow database holds up no check.
    fn wants_to_stop(&mut self) -> bool {
        if self.told.1.elapsed() > TELL_EVERY {
            let _ = self.send_progress();
            self.told.1 = Instant::now();
        }
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
