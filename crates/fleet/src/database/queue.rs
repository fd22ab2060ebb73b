//! From an approval to a grant. pgmq hands each job to one worker at a time, and again if that one falls silent.
//!
//! A worker reads from the lane of the caller who was served longest ago, so nobody's backlog holds the others up.

use countersign_format::{
    approval::Role,
    error::{Error, Result},
    fleet::{Assignment, Voucher},
    ids::{PlanDigest, RunId, Sha256},
    json::{self, word},
    plan::Resources,
    run::Origin,
    signature::{PublicKey, Signed},
    units::MIB,
};
use countersign_runner::fleet::Endorsed;
use countersign_store::database::Request;

use super::{Database, count, from_json, get, parsed, to_json};

/// Claims are rounded up to this, so that a caller's commits share a lane.
const MEMORY_STEP: u64 = 64 * MIB;

/// What a worker can take.
pub struct Search<'a> {
    /// The ids of the services' keys that it trusts.
    pub signers: Vec<String>,
    pub runner_key_id: &'a str,
    pub visitor_key_id: &'a str,
    pub memory_bytes: u64,
    pub shunned: Vec<&'a str>,
}

pub struct Lane {
    pub id: String,
    pub role: Role,
    /// What each of its jobs takes of a worker.
    pub claim: Resources,
}

/// A job that no other worker sees for ten seconds.
pub struct Delivery {
    message: i64,
    pub run: RunId,
    pub digest: PlanDigest,
}

pub struct Claimed {
    pub voucher: Signed<Voucher>,
    /// The key that the claimant would sign with.
    pub key: PublicKey,
}

/// A run of which its worker has more to say.
pub struct Granted {
    pub run: RunId,
    pub digest: PlanDigest,
    pub origin: Origin,
    pub grant: Signed<Assignment>,
    pub is_cancelled: bool,
    /// The worker was given up for lost.
    pub has_ended: bool,
}

impl Database {
    /// False if the request was answered already. Of any number of answers, only the first is heard.
    pub fn submit(&self, voucher: &Signed<Voucher>, plan: &Endorsed, caller: &str, service: &str) -> Result<bool> {
        let (Voucher { approval, expires_at, .. }, signer) = voucher.unchecked().map_err(Error::storage)?;
        let manifest = plan.manifests.first().ok_or_else(|| "the plan has no manifest".to_owned());
        let (manifest, planner) = manifest.and_then(Signed::unchecked).map_err(Error::storage)?;
        let (plan, role) = (plan.plan.open()?, word(&Role::of(&approval)));
        let cpu = plan.limits.cpu_millicores.min(plan.limits.processors.saturating_mul(1000));
        let memory = (plan.limits.memory_bytes + plan.snapshot.bytes).next_multiple_of(MEMORY_STEP);
        let machine = (&manifest.architecture, &plan.profile_sha256, &plan.isolation, &plan.toolchains, &plan.mounts);
        let lane = Sha256::of(&json::canonical(&(caller, service, &signer, planner, machine, memory))?);
        let submit = "WITH approved AS (
                UPDATE runs SET state = 'waiting', approval = $2, role = $3, voucher = $4, service = $5, lane = $6, expires_ms = $7,
                    message = (SELECT pgmq.send('countersign', jsonb_build_object('run', $1::text, 'lane', $6::text)))
                WHERE run_id = $1 AND state = 'pending' RETURNING caller)
            INSERT INTO lanes SELECT $6, caller, $5, $8, $3, $9, $10, $11 FROM approved
            ON CONFLICT (lane) DO UPDATE SET used_at = now() RETURNING true";
        let (run, approval, voucher) = (approval.run_id.as_ref(), to_json(&approval)?, to_json(voucher)?);
        let (expires, cpu, memory) = (expires_at.as_millisecond(), cpu.cast_signed(), memory.cast_signed());
        let (lane, architecture) = (lane.as_ref(), &manifest.architecture);
        let row = self.row(
            submit,
            &[&run, &approval, &role, &voucher, &service, &lane, &expires, &signer, architecture, &cpu, &memory],
        )?;
        Ok(row.is_some())
    }

    /// Those with a job that this worker could be granted, in the order of their turns.
    pub(crate) fn lanes(&self, search: &Search<'_>) -> Result<Vec<Lane>> {
        let select = "SELECT lane, role, cpu_millicores, memory_bytes
            FROM lanes JOIN services USING (service) LEFT JOIN turns USING (caller),
                LATERAL (SELECT id FROM runs WHERE state = 'waiting' AND runs.lane = lanes.lane ORDER BY id LIMIT 1) AS oldest
            WHERE architecture = $1 AND memory_bytes <= $2 AND signer = ANY ($3) AND lane <> ALL ($4)
                AND seen_at > now() - interval '5 seconds'
                AND (admits IS NULL OR CASE role WHEN 'runner' THEN $5 ELSE $6 END = ANY (admits))
            ORDER BY served_at NULLS FIRST, oldest.id LIMIT 16";
        let Search { signers, runner_key_id, visitor_key_id, memory_bytes, shunned } = search;
        let (architecture, memory) = (std::env::consts::ARCH, i64::try_from(*memory_bytes).unwrap_or(i64::MAX));
        let rows = self.rows(select, &[&architecture, &memory, signers, shunned, runner_key_id, visitor_key_id])?;
        let lane = |row| {
            let role = if get::<&str>(row, "role")? == "runner" { Role::Runner } else { Role::Visitor };
            let claim =
                Resources { cpu_millicores: count(row, "cpu_millicores")?, memory_bytes: count(row, "memory_bytes")? };
            Ok(Lane { id: get(row, "lane")?, role, claim })
        };
        rows.iter().map(lane).collect()
    }

    /// A message for a run that no longer waits is dropped on the way.
    pub(crate) fn read(&self, lane: &Lane) -> Result<Option<Delivery>> {
        let read = "SELECT msg_id, message ->> 'run' AS run_id
                    FROM pgmq.read('countersign', 10, 1, jsonb_build_object('lane', $1::text))";
        // Not a join: `pgmq.read` takes a later snapshot than its statement, which could see the run as not yet waiting.
        let find = "SELECT run_id, digest FROM runs WHERE run_id = $1 AND state = 'waiting'";
        while let Some(row) = self.row(read, &[&lane.id])? {
            let message: i64 = get(&row, "msg_id")?;
            if let Some(row) = self.row(find, &[&get::<Option<&str>>(&row, "run_id")?])?
                && let (Ok(run), Ok(digest)) = (parsed(&row, "run_id"), parsed(&row, "digest"))
            {
                return Ok(Some(Delivery { message, run, digest }));
            }
            self.execute("SELECT pgmq.delete('countersign', $1::bigint)", &[&message])?;
        }
        Ok(None)
    }

    /// Leaves it to another worker.
    pub(crate) fn put_back(&self, delivery: &Delivery) -> Result<()> {
        self.execute("SELECT FROM pgmq.set_vt('countersign', $1::bigint, 0)", &[&delivery.message])
    }

    /// Asks the run's service for a grant.
    pub(crate) fn claim(&self, delivery: &Delivery, worker: &str) -> Result<()> {
        let claim = "WITH claimed AS (
                UPDATE runs SET claimant = $2, claimed_at = now() WHERE run_id = $1 AND state = 'waiting' RETURNING caller)
            INSERT INTO turns SELECT caller, clock_timestamp() FROM claimed
            ON CONFLICT (caller) DO UPDATE SET served_at = excluded.served_at";
        self.execute(claim, &[&delivery.run.as_ref(), &worker])
    }

    /// Only fresh ones: a grant cannot be taken back from a worker that has gone. An error spoils only its own run.
    pub(crate) fn claims_at(&self, service: &str) -> Result<Vec<(RunId, Result<Claimed>)>> {
        let select = "SELECT run_id, voucher, CASE role WHEN 'runner' THEN runner_key ELSE visitor_key END AS key
            FROM runs JOIN workers ON workers.worker = claimant
            WHERE service = $1 AND runs.state = 'waiting' AND claimant IS NOT NULL AND claimed_at > now() - interval '5 seconds'
            ORDER BY claimed_at";
        let claimed = |row| Ok(Claimed { voucher: from_json(row, "voucher")?, key: parsed(row, "key")? });
        let rows = self.rows(select, &[&service])?;
        Ok(rows.iter().filter_map(|row| Some((parsed(row, "run_id").ok()?, claimed(row)))).collect())
    }

    /// The run goes to the worker that the grant names. If rows were put back, that may not be the claimant.
    pub(crate) fn grant(&self, run: &RunId, grant: &Signed<Assignment>) -> Result<()> {
        let key = String::from(grant.unchecked().map_err(Error::storage)?.0.worker);
        let update = "WITH granted AS (
                UPDATE runs SET state = 'granted', assignment = $2, worker = coalesce(
                    (SELECT worker FROM workers WHERE $3 IN (runner_key, visitor_key) ORDER BY worker = claimant DESC LIMIT 1),
                    claimant)
                WHERE run_id = $1 AND state = 'waiting' RETURNING message)
            SELECT pgmq.delete('countersign', message) FROM granted";
        self.execute(update, &[&run.as_ref(), &to_json(grant)?, &key])
    }

    pub(crate) fn reject_claim(&self, run: &RunId) -> Result<()> {
        self.execute("UPDATE runs SET claimant = NULL WHERE run_id = $1 AND state = 'waiting'", &[&run.as_ref()])
    }

    /// An error spoils only its own run.
    pub(crate) fn granted_to(&self, worker: &str) -> Result<Vec<(RunId, Result<Granted>)>> {
        let select = "SELECT run_id, digest, request, assignment, is_cancelled, state <> 'granted' AS has_ended
                      FROM runs WHERE worker = $1 AND NOT is_heard ORDER BY id";
        let granted = |row| {
            Ok(Granted {
                run: parsed(row, "run_id")?,
                digest: parsed(row, "digest")?,
                origin: from_json::<Request>(row, "request")?.origin,
                grant: from_json(row, "assignment")?,
                is_cancelled: get(row, "is_cancelled")?,
                has_ended: get(row, "has_ended")?,
            })
        };
        let rows = self.rows(select, &[&worker])?;
        Ok(rows.iter().filter_map(|row| Some((parsed(row, "run_id").ok()?, granted(row)))).collect())
    }
}
