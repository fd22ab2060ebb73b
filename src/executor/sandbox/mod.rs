//! The Linux sandbox.
//!
//! ```text
//! countersign    makes the cgroups, reads the output and the counters      (this file, `supervise`)
//!   helper       countersign again, with one thread, so it may fork        (`helper`)
//!     init       PID 1: builds the root, keeps the time, ends everything   (`init`)
//!       workload joins the cgroups, gives up all it can, and is the check  (`workload`)
//! ```

mod cgroup;
mod diagnosis;
mod furnishing;
mod helper;
mod hindrance;
mod identity;
mod init;
mod landlock;
mod link;
mod protocol;
mod root;
mod scratch;
mod seccomp;
mod sequence;
mod skeleton;
mod standing;
mod supervise;
mod survey;
#[allow(unsafe_code)]
mod sys;
mod workload;

use std::{
    collections::VecDeque,
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use self::{cgroup::Placement, link::Helper, protocol::Fault, standing::Standing};
pub use self::{helper::helper_main, link::HELPER_ARGUMENT};
use super::{
    capture::Capture,
    job::{Attendant, Ending, Job, Observation, Work},
};
use crate::{
    files,
    model::{error::Result, outcome::Enforced},
    owner::Owner,
};

/// Fields drop in this order: the helper leaves the cgroup before the cgroup is given back.
pub struct Sandbox {
    standing: Mutex<VecDeque<Standing>>,
    /// Idle helpers, so that a run does not wait for one to start.
    spares: Mutex<Vec<Helper>>,
    placement: Mutex<Option<Arc<Placement>>>,
    owner: Arc<Owner>,
    serial: AtomicU64,
}

impl Sandbox {
    pub fn new(owner: Arc<Owner>) -> Self {
        Self {
            standing: Mutex::default(),
            spares: Mutex::default(),
            placement: Mutex::default(),
            owner,
            serial: AtomicU64::default(),
        }
    }

    /// With no work, the sandbox is built and nothing is started in it.
    pub fn run(&self, job: Job, work: Option<&Work>, attendant: &mut Attendant<'_>) -> Observation {
        self.attempt(job, work, attendant)
            .unwrap_or_else(|fault| Observation::of_nothing(Ending::SandboxFailed(diagnosis::explain(&fault))))
    }

    pub fn probe(&self, job: Job) -> Result<Enforced> {
        let mut capture = Capture::new(&job.limits);
        match self.run(job, None, &mut Attendant { capture: &mut capture, wants_to_stop: &mut || false, serve: &drop })
        {
            Observation { ending: Ending::Exited(0), enforced: Some(enforced), .. } => Ok(enforced),
            Observation { ending: Ending::SandboxFailed(why), .. } => Err(why),
            _ => Err(diagnosis::explain(&Fault::lost("the empty sandbox did not end cleanly"))),
        }
    }

    fn attempt(&self, job: Job, work: Option<&Work>, attendant: &mut Attendant<'_>) -> Result<Observation, Fault> {
        let mut standing = self.obtain(job)?;
        let mut observation = supervise::supervise(&mut standing, work, attendant)?;
        let Standing { helper, scratch, .. } = standing;
        let mut spares = lock(&self.spares);
        spares.truncate(standing::KEPT - 1);
        spares.push(helper);
        drop(spares);
        if let Some((harvest, scratch)) = observation.harvest.as_mut().zip(scratch) {
            harvest._keeper = Some(Box::new(scratch));
        }
        Ok(observation)
    }

    /// Found on first use, since it may move this process to another cgroup.
    fn placement(&self) -> Arc<Placement> {
        let mut placement = lock(&self.placement);
        Arc::clone(placement.get_or_insert_with(|| Arc::new(Placement::find(&self.owner))))
    }

    fn fresh_name(&self) -> String {
        format!("{}{}", self.owner.name_prefix(), self.serial.fetch_add(1, Ordering::Relaxed))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Cgroups go first, so that nothing still writes to a folder as it is removed.
pub fn sweep(dead: &Owner) {
    let (groups, folders): (Vec<_>, Vec<_>) = dead.leftovers().into_iter().partition(|path| cgroup::is_cgroup(path));
    groups.iter().map(Path::new).for_each(cgroup::remove);
    folders.iter().for_each(|folder| _ = files::remove_tree(folder));
}
