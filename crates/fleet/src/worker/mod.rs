//! A worker: it claims jobs while it has room, and says of each that was granted to it how it ended.
//!
//! It remembers nothing that matters. Each round it asks which runs it still owes a word on, and its own store says
//! whether it has started them. So a restart, an outage or a database that was put back needs no other handling.

mod job;

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread::{self, Scope},
    time::{Duration, Instant},
};

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    ids::RunId,
    plan::Resources,
};
use countersign_host::{output::warn, tenancy::Tenancy};
use countersign_records::Local;
use countersign_store::config::Config;

use self::job::Job;
use crate::{
    Bell, Database,
    complaints::Complaints,
    database::{Audience, Lane, Member, Presence, Search},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const BEAT_EVERY: Duration = Duration::from_secs(2);
/// As long as the queue hides a job that was read. A service grants only in the first half of that.
const CLAIM_LIFE: Duration = Duration::from_secs(10);
/// A lane whose job this machine cannot run is left alone for so long.
const SHUNNED_FOR: Duration = Duration::from_secs(30);

pub struct Worker {
    local: Local,
    database: Database,
    /// A connection that no job can hold up, as silence would end them all.
    pulse: Database,
    member: Member,
    news: Arc<Bell>,
    is_draining: AtomicBool,
    running: AtomicU64,
    delivered: AtomicU64,
    _tenancy: Tenancy,
}

/// What the worker has in hand.
#[derive(Default)]
struct Desk {
    /// Asked for, and not granted yet.
    claims: HashMap<RunId, (Instant, Resources)>,
    jobs: HashMap<RunId, InHand>,
    shunned: HashMap<String, Instant>,
    /// The fleet knows it by keys that it no longer signs with.
    has_new_keys: bool,
}

struct InHand {
    claim: Resources,
    /// It lives as long as the job's thread needs it.
    is_cancelled: Weak<AtomicBool>,
}

impl Worker {
    /// Fails if this machine could run nothing. A database that is away is waited for later.
    pub fn new(local: Local) -> Result<Self> {
        let settings = local.config.require_a_fleet(&local.home)?;
        if settings.service_keys()?.is_empty() {
            let hint = "Save what `/v1/keys` gives as PEM files, and list them there. docs/fleet.md has the steps.";
            return Err(Error::new(Code::InvalidConfig, "fleet.service_keys names no key, so no job could run", hint));
        }
        let tenancy = Tenancy::sole(&local.home)?;
        local.runner.offer()?.sandbox.problem.map_or(Ok(()), Err)?;
        let (database, pulse) = (Database::new(&settings.database, 2)?, Database::new(&settings.database, 1)?);
        database
            .require_our_schema()
            .or_else(|why| if why.code == Code::DatabaseUnavailable { Ok(()) } else { Err(why) })?;
        let member = Member {
            name: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned(),
            runner_key: local.runner.current_key(Role::Runner)?.key()?,
            visitor_key: local.runner.current_key(Role::Visitor)?.key()?,
            room: local.runner.room()?,
        };
        let news = Arc::new(Bell::default());
        database.listen(vec![(Audience::Workers, Arc::clone(&news))]);
        let (is_draining, running, delivered) = Default::default();
        Ok(Self { local, database, pulse, member, news, is_draining, running, delivered, _tenancy: tenancy })
    }

    pub fn key_id(&self) -> String {
        self.member.runner_key.id()
    }

    /// Once `should_drain` says so it claims no more, and returns when its runs have ended.
    /// `announce` is called when it has joined the fleet, or has found the database away.
    pub fn work(&self, announce: impl FnOnce() -> Result<()>, should_drain: impl Fn() -> bool) -> Result<()> {
        let _ = self.show_up();
        announce()?;
        let leaving = Bell::default();
        let heard = leaving.so_far();
        thread::scope(|scope| {
            scope.spawn(|| {
                while !leaving.wait(heard, BEAT_EVERY) {
                    let _ = self.show_up();
                }
            });
            let worked = self.take_jobs(scope, should_drain);
            leaving.ring();
            worked
        })?;
        let _ = self.database.worker_is_there(&self.member, Presence::Stopped, &self.trusted());
        self.local.runner.close();
        Ok(())
    }

    /// Whether it could take a job.
    pub fn health(&self) -> Result<()> {
        self.local.runner.require_alive().and_then(|()| self.database.ping())
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub fn jobs_in_hand(&self) -> u64 {
        self.running.load(Ordering::Relaxed)
    }

    /// Since it started.
    pub fn receipts_delivered(&self) -> u64 {
        self.delivered.load(Ordering::Relaxed)
    }

    fn show_up(&self) -> Result<()> {
        let presence = if self.is_draining() { Presence::Draining } else { Presence::Working };
        self.pulse.worker_is_there(&self.member, presence, &self.trusted())
    }

    /// For the list of workers. `claim_more` complains if they cannot be read.
    fn trusted(&self) -> Vec<String> {
        let home = &self.local.home;
        let keys = Config::load(home).and_then(|config| config.require_a_fleet(home)?.service_keys());
        keys.unwrap_or_default().iter().map(|known| known.key.id()).collect()
    }

    fn take_jobs<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        should_drain: impl Fn() -> bool,
    ) -> Result<()> {
        let (mut desk, mut complaints) = (Desk::default(), Complaints::default());
        loop {
            let heard = self.news.so_far();
            self.local.runner.require_alive()?;
            self.is_draining.store(should_drain() || desk.has_new_keys, Ordering::Relaxed);
            desk.clear_what_is_over();
            let round = self.attend_to_grants(&mut desk, scope).and_then(|()| self.claim_more(&mut desk));
            complaints.about(round);
            self.running.store(desk.jobs.len() as u64, Ordering::Relaxed);
            // If the database is away, what is not delivered goes at the next start.
            if self.is_draining() && desk.taken().next().is_none() {
                let rotated =
                    || Error::new(Code::InvalidConfig, "its key was rotated", "List the new one, and start it again.");
                return if desk.has_new_keys { Err(rotated()) } else { Ok(()) };
            }
            self.news.wait(heard, LOOK_EVERY);
        }
    }

    fn attend_to_grants<'scope>(&'scope self, desk: &mut Desk, scope: &'scope Scope<'scope, '_>) -> Result<()> {
        for (run, granted) in self.database.granted_to(&self.key_id())? {
            let claim = desk.claims.remove(&run).map(|(_, claim)| claim).unwrap_or_default();
            match (desk.jobs.get(&run), granted) {
                (Some(job), Ok(granted)) if granted.is_cancelled => {
                    job.is_cancelled.upgrade().inspect(|flag| flag.store(true, Ordering::Relaxed));
                }
                (Some(_), _) => {}
                (None, Err(why)) => self.database.give_up(&run, &why.message, true)?,
                (None, Ok(granted)) => {
                    let is_cancelled = Arc::new(AtomicBool::new(granted.is_cancelled));
                    desk.jobs.insert(run, InHand { claim, is_cancelled: Arc::downgrade(&is_cancelled) });
                    scope.spawn(move || {
                        // After a failure the next round comes in its own time.
                        if Job::new(self, granted, is_cancelled).see_through().is_ok() {
                            self.news.ring();
                        }
                    });
                }
            }
        }
        Ok(())
    }

    fn claim_more(&self, desk: &mut Desk) -> Result<()> {
        let config = Config::load(&self.local.home)?;
        let settings = config.require_a_fleet(&self.local.home)?;
        let signers: Vec<String> = settings.service_keys()?.iter().map(|known| known.key.id()).collect();
        let (runner_key_id, visitor_key_id) = (&self.key_id(), &self.member.visitor_key.id());
        'claiming: while !self.is_draining() && (desk.taken().count() as u64) < settings.max_jobs {
            let (signers, memory_bytes) = (signers.clone(), self.member.room.memory_bytes);
            let shunned = desk.shunned.keys().map(String::as_str).collect();
            for lane in
                self.database.lanes(&Search { signers, runner_key_id, visitor_key_id, memory_bytes, shunned })?
            {
                // No smaller job overtakes it, or a large one would never find room.
                if !desk.has_room_for(lane.claim, self.member.room) {
                    break;
                }
                if self.claim_from(&lane, desk)? {
                    continue 'claiming;
                }
            }
            break;
        }
        Ok(())
    }

    /// A grant cannot be taken back, so only a job that would run here is claimed.
    fn claim_from(&self, lane: &Lane, desk: &mut Desk) -> Result<bool> {
        let known = if lane.role == Role::Visitor { &self.member.visitor_key } else { &self.member.runner_key };
        if self.local.runner.current_key(lane.role)?.key_id != known.id() {
            desk.has_new_keys = true;
            return Ok(false);
        }
        let Some(delivery) = self.database.read(lane)? else { return Ok(false) };
        match self.database.endorsed(&delivery.digest).and_then(|plan| self.local.runner.consider(&plan, lane.role)) {
            Err(why) if why.code == Code::DatabaseUnavailable => Err(why),
            Err(why) => {
                warn(&format!("run {} is left to other workers: here, {why}", delivery.run));
                desk.shunned.insert(lane.id.clone(), Instant::now());
                self.database.put_back(&delivery).map(|()| false)
            }
            Ok(_) => {
                desk.claims.insert(delivery.run.clone(), (Instant::now(), lane.claim));
                self.database.claim(&delivery, &self.key_id()).map(|()| true)
            }
        }
    }
}

impl Desk {
    fn clear_what_is_over(&mut self) {
        self.claims.retain(|_, (at, _)| at.elapsed() < CLAIM_LIFE);
        self.jobs.retain(|_, job| job.is_cancelled.strong_count() > 0);
        self.shunned.retain(|_, at| at.elapsed() < SHUNNED_FOR);
    }

    fn taken(&self) -> impl Iterator<Item = Resources> {
        self.claims.values().map(|(_, claim)| *claim).chain(self.jobs.values().map(|job| job.claim))
    }

    /// With nothing in hand, a job may want more processors than there are.
    fn has_room_for(&self, claim: Resources, room: Resources) -> bool {
        let fits =
            |part: fn(Resources) -> u64| self.taken().map(part).fold(part(claim), u64::saturating_add) <= part(room);
        self.taken().next().is_none() || fits(|it| it.cpu_millicores) && fits(|it| it.memory_bytes)
    }
}
