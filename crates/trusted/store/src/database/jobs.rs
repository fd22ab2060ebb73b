//! The leased job table, through which every run passes: pending, then refused, or running and finished.
//!
//! Each step is one transaction that names the state it leaves, so a step can be taken only once.

use countersign_format::{
    approval::Approval,
    error::{Code, Error, Result},
    ids::{CustodyId, ObjectId, RunId, Sha256, Ticket},
    outcome::CheckResult,
    output::Blob,
};
use rusqlite::{OptionalExtension, Transaction, params};

use super::{ChainEnd, Queried, Request, Survives, callers::GIVE_RUN, chain, from_json, id, logs, plans, to_json};
use crate::Store;

/// What became of a run's kept output when its receipt was stored.
#[derive(Debug, PartialEq, Eq)]
pub enum Completion {
    WithLogs,
    NoRoomForLogs,
}

impl Store {
    pub fn open_job(&self, request: &Request, custody: &CustodyId, ticket: &Ticket) -> Result<()> {
        self.write(Survives::Crash, |db| {
            insert_pending(db, request)?;
            db.execute(
                "INSERT INTO jobs (run_id, owner, ticket_sha256) VALUES (?, ?, ?)",
                params![request.run_id.as_ref(), custody.as_ref(), fingerprint(ticket).as_ref()],
            )?;
            Ok(())
        })
    }

    /// The pending request that `custody` issued this ticket for.
    pub fn pending_job(&self, ticket: &Ticket, custody: &CustodyId) -> Result<Option<Request>> {
        self.read(|db| {
        let mut query = db.prepare_cached(
            "SELECT request FROM jobs JOIN runs USING (run_id) WHERE ticket_sha256 = ? AND owner = ? AND state = 'pending'",
        )?;
        query
            .query_and_then([fingerprint(ticket).as_ref(), custody.as_ref()], |row| from_json(row, "request"))?
            .next()
            .transpose()
})
    }

    /// Spends the challenge and records the run as started. False if it was spent already.
    pub fn start_job(&self, approval: &Approval) -> Result<bool> {
        self.write(Survives::PowerLoss, |db| {
            let mut start = db.prepare_cached(
                "UPDATE runs SET state = 'running', approval = ? WHERE run_id = ? AND state = 'pending'",
            )?;
            Ok(start.execute([&to_json(approval)?, approval.run_id.as_ref()])? == 1)
        })
    }

    /// Records a run that was approved elsewhere as started. False if this store has ever started it.
    pub fn adopt_job(
        &self,
        request: &Request,
        approval: &Approval,
        for_a_visitor: bool,
        custody: &CustodyId,
    ) -> Result<bool> {
        self.write(Survives::PowerLoss, |db| {
            let (run, start) = (
                request.run_id.as_ref(),
                "INSERT INTO runs (run_id, digest, state, request, approval)
                VALUES (?, ?, 'running', ?, ?) ON CONFLICT (run_id) DO NOTHING",
            );
            let is_new =
                db.execute(start, [run, request.digest.as_ref(), &to_json(request)?, &to_json(approval)?])? == 1;
            if is_new {
                db.execute("INSERT INTO jobs (run_id, owner) VALUES (?, ?)", [run, custody.as_ref()])?;
                db.execute(GIVE_RUN, params![run, "fleet", for_a_visitor])?;
            }
            Ok(is_new)
        })
    }

    /// Spends the challenge. False if it was spent already.
    pub fn refuse_job(&self, run: &RunId, why: &Error) -> Result<bool> {
        self.reserve.spend_if_needed(|| {
            self.write(Survives::Crash, |db| {
                let refuse = "UPDATE runs SET state = 'refused', refusal = ? WHERE run_id = ? AND state = 'pending'";
                let was_pending = db.execute(refuse, [&to_json(why)?, run.as_ref()])? == 1;
                if was_pending {
                    release(db, run)?;
                }
                Ok(was_pending)
            })
        })
    }

    pub fn record_progress(&self, run: &RunId, position: u32, result: &CheckResult, blobs: &[Blob]) -> Result<()> {
        self.write(Survives::Crash, |db| {
            db.prepare_cached("INSERT INTO progress VALUES (?, ?, ?)")?.execute(params![
                run.as_ref(),
                position,
                to_json(result)?
            ])?;
            logs::insert(db, run, blobs)
        })
    }

    /// Gives the receipt that `sign` makes its place in the chain. On a full disk the reserve
    /// goes first, then the logs; the receipt is the last thing given up.
    pub fn finish_job(
        &self,
        run: &RunId,
        tree: &ObjectId,
        blobs: &[Blob],
        sign: impl Fn(ChainEnd) -> Result<Vec<u8>>,
    ) -> Result<Completion> {
        let finish = |blobs: &[Blob]| {
            self.write(Survives::PowerLoss, |db| {
                let mut finish =
                    db.prepare_cached("UPDATE runs SET state = 'finished' WHERE run_id = ? AND state = 'running'")?;
                if finish.execute([run.as_ref()])? != 1 {
                    return Err(Error::new(
                        Code::UnknownRun,
                        format!("run {run} is not running"),
                        "`countersign show` gives its state.",
                    )
                    .into());
                }
                let envelope = sign(chain::end(db, run, tree)?)?;
                db.prepare_cached("INSERT INTO receipts (run_id, sha256, envelope) VALUES (?, ?, ?)")?
                    .execute(params![run.as_ref(), Sha256::of(&envelope).as_ref(), envelope])?;
                logs::insert(db, run, blobs)?;
                release(db, run)
            })
        };
        match self.reserve.spend_if_needed(|| finish(blobs)) {
            Err(cause) if cause.code == Code::StorageFull => finish(&[]).map(|()| Completion::NoRoomForLogs),
            outcome => outcome.map(|()| Completion::WithLogs),
        }
    }

    pub fn request_cancel(&self, run: &RunId) -> Result<()> {
        self.write(Survives::Crash, |db| {
            db.execute("UPDATE jobs SET cancelled = 1 WHERE run_id = ?", [run.as_ref()])?;
            Ok(())
        })
    }

    pub fn cancel_requested(&self, run: &RunId) -> Result<bool> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT cancelled FROM jobs WHERE run_id = ?")?;
            Ok(query.query_row([run.as_ref()], |row| row.get(0)).optional()?.unwrap_or(false))
        })
    }

    pub fn jobs(&self) -> Result<Vec<(RunId, CustodyId)>> {
        self.read(|db| {
            let mut query = db.prepare_cached("SELECT run_id, owner FROM jobs ORDER BY rowid")?;
            query.query_and_then([], |row| Ok((id(row, 0)?, id(row, 1)?)))?.collect()
        })
    }
}

pub(super) fn insert_pending(db: &Transaction<'_>, request: &Request) -> Queried<()> {
    db.execute(
        "INSERT INTO runs (run_id, digest, state, request) VALUES (?, ?, 'pending', ?)",
        params![request.run_id.as_ref(), request.digest.as_ref(), to_json(request)?],
    )?;
    plans::forget_now_and_then(db)
}

/// The store never holds a ticket, so reading the store does not let anyone answer.
fn fingerprint(ticket: &Ticket) -> Sha256 {
    Sha256::of(ticket.as_ref().as_bytes())
}

fn release(db: &Transaction<'_>, run: &RunId) -> Queried<()> {
    db.prepare_cached("DELETE FROM jobs WHERE run_id = ?")?.execute([run.as_ref()])?;
    Ok(())
}
