//! How much visitors may do, each and together, over sliding windows. The owner's accounts have no quota.

use std::sync::MutexGuard;

use countersign_fleet::database::{Held, Lock};
use countersign_format::{
    error::{Code, Error, Result},
    json::word,
    units::{MIB, counted, now},
};
use countersign_store::config::Allowance;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Caller, Service, lock};

/// The ledger of the inspections that were given back.
const SLIPS: &str = "slips";
/// A slip may have cost a fetch, so only so many are forgiven for each inspection of an allowance.
const SLIPS_PER_INSPECTION: u64 = 2;

/// Shows that the caller holds the service's `turn`.
pub(super) struct Turn<'a> {
    _of_the_fleet: Option<Held<'a>>,
    _of_this_service: MutexGuard<'a, ()>,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quota {
    Inspections,
    Challenges,
    Attempts,
}

#[derive(Serialize, JsonSchema)]
pub struct QuotaUse {
    pub name: Quota,
    pub window_seconds: u64,
    /// For this visitor.
    pub limit: u64,
    pub used: u64,
    /// For all visitors together.
    pub total_limit: u64,
    pub total_used: u64,
}

impl Service {
    pub(super) fn turn(&self) -> Result<Turn<'_>> {
        let ours = lock(&self.turn);
        let theirs = self.fleet.as_ref().map(|fleet| fleet.database.hold(Lock::Turn)).transpose()?;
        Ok(Turn { _of_the_fleet: theirs, _of_this_service: ours })
    }

    /// Takes one from a quota, or says when there will be one to take.
    pub(super) fn charge(&self, turn: &Turn<'_>, caller: &Caller, quota: Quota) -> Result<()> {
        self.require_quota(turn, caller, quota).and_then(|()| self.spend(turn, caller, quota))
    }

    pub(super) fn require_quota(&self, _: &Turn<'_>, caller: &Caller, quota: Quota) -> Result<()> {
        if !caller.is_visitor() {
            return Ok(());
        }
        self.require_room()?;
        let (allowance, _, span) = self.rule(quota);
        let mut exhausted = Vec::new();
        for (whose, limit, who) in
            [(Some(&*caller.id), allowance.visitor, "a visitor"), (None, allowance.total, "all visitors together")]
        {
            if !self.books().has_reached(limit, &word(&quota), whose)? {
                continue;
            }
            let charges = self.books().charges(&word(&quota), whose)?;
            let freed_by = charges.len().checked_sub(limit as usize).and_then(|position| charges.get(position));
            exhausted
                .extend(freed_by.map(|&at| (at, format!("the limit on {} for {who} is {limit} {span}", word(&quota)))));
        }
        exhausted.into_iter().max().map_or(Ok(()), |(at, why)| Err(come_back(why, at)))
    }

    pub(super) fn spend(&self, _: &Turn<'_>, caller: &Caller, quota: Quota) -> Result<()> {
        if !caller.is_visitor() {
            return Ok(());
        }
        let (_, window, _) = self.rule(quota);
        self.books().charge(&word(&quota), &caller.id, now().checked_add(window).map_err(Error::storage)?)
    }

    /// Gives back the inspection that a mistake in the request has cost, while the visitor and all together have slips left.
    pub(super) fn forgive_a_slip(&self, _: &Turn<'_>, caller: &Caller) -> Result<()> {
        if !caller.is_visitor() {
            return Ok(());
        }
        let (store, (allowance, window, _)) = (self.books(), self.rule(Quota::Inspections));
        for (whose, limit) in [(Some(&*caller.id), allowance.visitor), (None, allowance.total)] {
            if store.count_charges(SLIPS, whose)? >= limit.saturating_mul(SLIPS_PER_INSPECTION) {
                return Ok(());
            }
        }
        // In this order, a crash forgives nothing unrecorded.
        store.charge(SLIPS, &caller.id, now().checked_add(window).map_err(Error::storage)?)?;
        store.refund(&word(&Quota::Inspections), &caller.id)
    }

    pub(super) fn quotas(&self, caller: &Caller) -> Result<Vec<QuotaUse>> {
        let state = |name: Quota| {
            let (Allowance { visitor: limit, total: total_limit }, window, _) = self.rule(name);
            let used = |whose| self.books().count_charges(&word(&name), whose);
            let window_seconds = window.as_secs().unsigned_abs();
            Ok(QuotaUse {
                name,
                window_seconds,
                limit,
                used: used(Some(&caller.id))?,
                total_limit,
                total_used: used(None)?,
            })
        };
        [Quota::Inspections, Quota::Challenges, Quota::Attempts]
            .into_iter()
            .filter(|_| caller.is_visitor())
            .map(state)
            .collect()
    }

    /// Visitors' output makes room for visitors' output, so they cannot push out the owner's.
    pub(super) fn trim_output(&self, visitor: &str) -> Result<()> {
        let Allowance { visitor: each, total } = self.settings().output_mib;
        self.local.store.drop_visitor_logs_over(Some(visitor), each * MIB)?;
        self.local.store.drop_visitor_logs_over(None, total * MIB)
    }

    fn rule(&self, quota: Quota) -> (Allowance, SignedDuration, &'static str) {
        match quota {
            Quota::Inspections => (self.settings().inspections_per_hour, SignedDuration::from_hours(1), "an hour"),
            Quota::Challenges => (self.settings().challenges_per_hour, SignedDuration::from_hours(1), "an hour"),
            Quota::Attempts => (self.settings().attempts_per_day, SignedDuration::from_hours(24), "a day"),
        }
    }

    /// Receipts are never removed, so in the end only a refusal bounds the store.
    fn require_room(&self) -> Result<()> {
        if self.books().bytes_in_use()? < self.settings().max_store_mib * MIB {
            return Ok(());
        }
        Err(Error::new(
            Code::QuotaExceeded,
            "the service's store has reached its cap",
            "Come back when the operator has run `countersign gc`, or raised `service.max_store_mib`. Reports can still be read.",
        ))
    }
}

pub(super) fn come_back(why: String, at: Timestamp) -> Error {
    let seconds = at.duration_since(now()).as_secs().max(0).unsigned_abs() + 1;
    let wait = match seconds {
        ..120 => counted(seconds, "second"),
        120..7200 => counted(seconds.div_ceil(60), "minute"),
        _ => counted(seconds.div_ceil(3600), "hour"),
    };
    Error::busy(seconds, why, format!("Come back in {wait}."))
}
