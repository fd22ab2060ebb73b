//! How a granted run ends: by its worker's receipt, or else by a service's.

use countersign_format::{
    error::{Error, Result},
    fleet::Voucher,
    ids::{PlanDigest, RunId},
    outcome::CheckResult,
    output::Blob,
    run::Origin,
    signature::{PublicKey, Signed},
    units::now,
};
use countersign_runner::fleet::Ending;
use countersign_store::database::Request;

use super::{Database, from_json, get, parsed, to_json};

/// A run that is to get a receipt from a service.
pub struct Closing {
    pub digest: PlanDigest,
    pub origin: Origin,
    pub voucher: Signed<Voucher>,
    pub ending: Ending,
}

pub struct Unpublished {
    pub id: i64,
    pub envelope: Vec<u8>,
    pub is_late: bool,
    pub signer: Result<PublicKey>,
}

/// The receipts that a publisher need not look at again until it is started anew, by their numbers.
#[derive(Default)]
pub struct Seen {
    pub up_to: i64,
    pub unreadable: Vec<i64>,
}

impl Database {
    pub(crate) fn save_logs(&self, run: &RunId, blobs: &[Blob]) -> Result<()> {
        let insert = "INSERT INTO logs (run_id, sha256, bytes) SELECT $1, * FROM unnest($2::text[], $3::bytea[])
                      ON CONFLICT DO NOTHING";
        let (hashes, bytes): (Vec<&str>, Vec<&[u8]>) =
            blobs.iter().map(|it| (it.sha256.as_ref(), &it.bytes[..])).unzip();
        self.execute(insert, &[&run.as_ref(), &hashes, &bytes])
    }

    pub(crate) fn save_progress(&self, run: &RunId, ended: &[CheckResult]) -> Result<()> {
        let update = "UPDATE runs SET progress = $2 WHERE run_id = $1 AND state = 'granted'";
        self.execute(update, &[&run.as_ref(), &to_json(&ended)?])
    }

    /// If the run has been given up by now, the receipt is stored beside the service's.
    pub(crate) fn deliver(&self, run: &RunId, envelope: &[u8], signer: PublicKey) -> Result<()> {
        let deliver = "WITH before AS (SELECT state FROM runs WHERE run_id = $1 AND NOT is_heard FOR UPDATE),
            stored AS (INSERT INTO receipts (run_id, is_late, envelope, signer)
                       SELECT $1, state <> 'granted', $2, $3 FROM before ON CONFLICT DO NOTHING)
            UPDATE runs SET is_heard = true, progress = NULL,
                state = CASE before.state WHEN 'granted' THEN 'finished' ELSE before.state END
            FROM before WHERE run_id = $1";
        self.execute(deliver, &[&run.as_ref(), &envelope, &String::from(signer)])
    }

    /// For a run that cannot go on. `is_heard` says that no worker will bring a receipt of it.
    pub(crate) fn give_up(&self, run: &RunId, why: &str, is_heard: bool) -> Result<()> {
        let update = "UPDATE runs SET is_heard = $3, ending = coalesce(ending, $2),
                          state = CASE WHEN state IN ('waiting', 'granted') THEN 'closing' ELSE state END
                      WHERE run_id = $1 AND NOT is_heard AND ($3 OR state IN ('waiting', 'granted'))";
        self.execute(update, &[&run.as_ref(), &to_json(&Ending::Interrupted(why.to_owned()))?, &is_heard])
    }

    pub(crate) fn give_up_on_the_unclaimed(&self) -> Result<()> {
        let why =
            "no worker took it in time. `countersign fleet workers` lists them, and their logs say what they lack";
        let update = "UPDATE runs SET state = 'closing', ending = $1 WHERE state = 'waiting' AND expires_ms <= $2";
        self.execute(update, &[&to_json(&Ending::Interrupted(why.to_owned()))?, &now().as_millisecond()])
    }

    /// Only for a service that has itself reached the database all that time.
    pub(crate) fn give_up_on_the_lost(&self, silent_seconds: f64) -> Result<()> {
        let update = "UPDATE runs SET state = 'closing', ending = CASE state WHEN 'granted' THEN $2 ELSE $3 END
            WHERE pg_postmaster_start_time() < now() - make_interval(secs => $1) AND (
                state = 'granted' AND worker IS NOT NULL AND NOT is_heard AND worker NOT IN
                    (SELECT worker FROM workers WHERE seen_at > now() - make_interval(secs => $1))
                OR state = 'waiting' AND service NOT IN
                    (SELECT service FROM services WHERE seen_at > now() - make_interval(secs => $1)))";
        let [worker, service] =
            ["its worker was lost", "the service that took its approval was lost before it started"]
                .map(|why| to_json(&Ending::Interrupted(format!("{why}. Run the plan again"))));
        self.execute(update, &[&silent_seconds, &worker?, &service?])
    }

    /// A run's own service comes first. An error spoils only its own run.
    pub(crate) fn closing(&self, service: &str) -> Result<Vec<(RunId, Result<Closing>)>> {
        let select = "SELECT run_id, digest, request, voucher, ending FROM runs
                      WHERE state = 'closing' AND (service = $1 OR changed_at < now() - interval '5 seconds')
                      ORDER BY id LIMIT 100";
        let closing = |row| {
            let (digest, origin) = (parsed(row, "digest")?, from_json::<Request>(row, "request")?.origin);
            Ok(Closing { digest, origin, voucher: from_json(row, "voucher")?, ending: from_json(row, "ending")? })
        };
        let rows = self.rows(select, &[&service])?;
        Ok(rows.iter().filter_map(|row| Some((parsed(row, "run_id").ok()?, closing(row)))).collect())
    }

    pub(crate) fn close(&self, run: &RunId, envelope: &[u8], signer: PublicKey) -> Result<()> {
        let close = "WITH closed AS (UPDATE runs SET state = 'finished', progress = NULL
                                     WHERE run_id = $1 AND state = 'closing' RETURNING message),
            stored AS (INSERT INTO receipts (run_id, is_late, envelope, signer)
                       SELECT $1, false, $2, $3 FROM closed ON CONFLICT DO NOTHING)
            SELECT pgmq.delete('countersign', message) FROM closed";
        self.execute(close, &[&run.as_ref(), &envelope, &String::from(signer)])
    }

    /// For a row that holds no approval which a receipt could tell of.
    pub(crate) fn discard(&self, run: &RunId, why: &Error) -> Result<()> {
        let update = "UPDATE runs SET state = 'refused', refusal = $2, approval = NULL, role = NULL
                      WHERE run_id = $1 AND state = 'closing'";
        self.execute(update, &[&run.as_ref(), &to_json(why)?])
    }

    /// In the order in which they came. A late one waits for the receipt that voids its pass.
    ///
    /// Whoever asks for a run names its source. So one run under a name that matches brings all runs of those files.
    pub(crate) fn unpublished(&self, remote: &str, sources: &[String], seen: &Seen) -> Result<Vec<Unpublished>> {
        let select = "WITH due AS NOT MATERIALIZED (
                SELECT receipts.id, envelope, signer, is_late, tree
                FROM receipts JOIN runs USING (run_id) JOIN plans USING (digest)
                WHERE $1 <> ALL (published) AND receipts.id <> ALL ($4) AND role = 'runner' AND state = 'finished'),
            named AS (SELECT tree FROM plans JOIN runs USING (digest)
                      WHERE tree IN (SELECT tree FROM due WHERE id > $3) AND role = 'runner' AND source LIKE ANY ($2))
            SELECT id, envelope, signer, is_late FROM due WHERE tree IN (SELECT tree FROM named)
            ORDER BY is_late, id LIMIT 200";
        let like =
            |pattern: &String| pattern.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_").replace('*', "%");
        let patterns: Vec<String> = sources.iter().map(like).collect();
        let rows = self.rows(select, &[&remote, &patterns, &seen.up_to, &seen.unreadable])?;
        let receipt = |row| {
            let (id, envelope, is_late) = (get(row, "id")?, get(row, "envelope")?, get(row, "is_late")?);
            Ok(Unpublished { id, envelope, is_late, signer: parsed(row, "signer") })
        };
        rows.iter().map(receipt).collect()
    }

    pub(crate) fn mark_published(&self, remote: &str, receipts: &[i64]) -> Result<()> {
        let update = "UPDATE receipts SET published = array_append(published, $1) WHERE id = ANY ($2)";
        self.execute(update, &[&remote, &receipts])
    }
}
