//! Whether a check that ran out of time had that time to use.
//!
//! Init looks at the check's threads a few hundred times over its time limit, and adds up how much CPU they were
//! ready to use and how long they were stopped. Countersign adds how long it left their output unread.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use countersign_format::{plan::Limits, units};
use nix::{
    sched::{CpuSet, sched_getaffinity},
    unistd::{Pid, getpid},
};
use serde::{Deserialize, Serialize};

/// Enough that chance moves the result by a few hundredths.
const LOOKS: u32 = 300;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// A process that wakes this much later than it asked to was not merely kept waiting by the scheduler.
pub const LATE: Duration = Duration::from_millis(500);
/// A check was held back if it lost more than one part in this many of its time.
const TOLERATED_PART: u64 = 10;
/// Bounds one look, where no task limit does.
const MOST_THREADS: usize = 4096;
const SIGNALLING_CALLS: [libc::c_long; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_send_signal,
];

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Hindrance {
    /// How long some thread was running or ready to.
    ready: Duration,
    /// The CPU time that those threads would have had on an idle host, under the plan's quota.
    due: Duration,
    /// How long the check, or the whole sandbox, was stopped from outside.
    stopped: Duration,
}

impl Hindrance {
    /// Why the check is not to blame for running out of time, if it is not.
    pub fn excuse(&self, limits: &Limits, cpu_ms: u64, unread: Duration) -> Option<String> {
        let due_ms = units::millis(self.due);
        let starved_ms = (units::millis(self.ready) * due_ms.saturating_sub(cpu_ms)).checked_div(due_ms).unwrap_or(0);
        let losses = [
            (starved_ms, "the host had no CPU to spare", "when the host is less busy"),
            (units::millis(self.stopped), "it was stopped from outside", "and let it run"),
            (units::millis(unread), "countersign was stopped and did not read its output", "and let it run"),
        ];
        let lost_ms = losses.iter().map(|(lost_ms, ..)| lost_ms).sum::<u64>().min(limits.wall_ms);
        let (_, cause, remedy) = losses.into_iter().max_by_key(|(lost_ms, ..)| *lost_ms)?;
        let (lost, limit) = (units::duration(lost_ms), units::duration(limits.wall_ms));
        (lost_ms > limits.wall_ms / TOLERATED_PART)
            .then(|| format!("it lost about {lost} of its {limit} because {cause}. Run it again {remedy}"))
    }
}

/// Init's watch over one check.
pub struct Lookout {
    main: Pid,
    namespaced: bool,
    cpu_millicores: u64,
    interval: Duration,
    deadline: Instant,
    looked: Instant,
    /// Some while the main process is stopped, once it is known by whom.
    stopped_by: Option<Stopper>,
    pub seen: Hindrance,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stopper {
    Check,
    Outsider,
}

struct Thread {
    process: Pid,
    id: Pid,
    /// The letter of proc_pid_status(5).
    state: u8,
}

impl Lookout {
    pub fn new(main: Pid, namespaced: bool, limits: &Limits, started: Instant) -> Self {
        let time = Duration::from_millis(limits.wall_ms);
        Self {
            main,
            namespaced,
            cpu_millicores: limits.cpu_millicores,
            interval: (time / LOOKS).max(SHORTEST_INTERVAL),
            deadline: started + time,
            looked: started,
            stopped_by: None,
            seen: Hindrance::default(),
        }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn next_look(&self) -> Instant {
        (self.looked + self.interval).min(self.deadline)
    }

    /// What is seen now stands for all the time since the last look.
    pub fn look_if_due(&mut self) {
        let now = Instant::now();
        let Some(lateness) = now.checked_duration_since(self.next_look()) else { return };
        let span = now.min(self.deadline).saturating_duration_since(self.looked);
        self.looked = now;
        // Without namespaces it may be the check that stopped us.
        if lateness > LATE && self.namespaced {
            self.seen.stopped += span;
            return;
        }
        let threads = self.threads();
        let main_is_stopped = threads.iter().any(|thread| thread.process == self.main && thread.state == b'T');
        // Anew, as some of those threads were read before the stop.
        let find_out = || stopper(&self.threads());
        self.stopped_by = if main_is_stopped { self.stopped_by.or_else(find_out) } else { None };
        if self.stopped_by == Some(Stopper::Outsider) {
            self.seen.stopped += span;
            return;
        }
        let millicores = self.cpu_millicores.min(usable_processors(&threads) as u64 * 1000);
        if millicores > 0 {
            self.seen.ready += span;
            self.seen.due += span.mul_f64(millicores as f64 / 1000.0);
        }
    }

    fn threads(&self) -> Vec<Thread> {
        let init = getpid();
        let mut processes = if self.namespaced { numbered("/proc") } else { children(init, init) };
        processes.retain(|&process| process != init);
        let mut threads = Vec::new();
        while let Some(process) = processes.pop().filter(|_| threads.len() < MOST_THREADS) {
            for id in numbered(&format!("/proc/{process}/task")) {
                threads.extend(state(process, id).map(|state| Thread { process, id, state }));
                if !self.namespaced {
                    processes.extend(children(process, id));
                }
            }
        }
        threads
    }
}

/// The kernel does not say who sent a stop. But a process that stops itself is still in the call that did it. A `kill`
/// command that stopped its parent has not been reaped, unless by the very wait at whose end the parent stands.
/// None while a thread is at work, as that may be such a command, throttled on its way out.
fn stopper(threads: &[Thread]) -> Option<Stopper> {
    let is_by_the_check = |thread: &Thread| {
        let call = fs::read_to_string(about(thread.process, thread.id, "syscall")).unwrap_or_default();
        match call.split_whitespace().next().and_then(|number| number.parse().ok()) {
            Some(libc::SYS_wait4 | libc::SYS_waitid) => children(thread.process, thread.id).is_empty(),
            number => number.is_none_or(|number| SIGNALLING_CALLS.contains(&number)),
        }
    };
    let did_it = |thread: &Thread| thread.state == b'Z' || (thread.state == b'T' && is_by_the_check(thread));
    if threads.iter().any(did_it) {
        return Some(Stopper::Check);
    }
    let is_at_work = threads.iter().any(|thread| matches!(thread.state, b'R' | b'D'));
    (!is_at_work).then_some(Stopper::Outsider)
}

/// Threads that have pinned themselves to one processor wait for each other, and not for the host.
fn usable_processors(threads: &[Thread]) -> usize {
    let ready = threads.iter().filter(|thread| thread.state == b'R');
    let allowed: Vec<CpuSet> = ready.filter_map(|thread| sched_getaffinity(thread.id).ok()).collect();
    let usable = (0..CpuSet::count()).filter(|&processor| allowed.iter().any(|set| set.is_set(processor) == Ok(true)));
    usable.take(allowed.len()).count()
}

/// Not from `stat`, whose reader waits for a thread that is throttled in the middle of an exec.
fn state(process: Pid, thread: Pid) -> Option<u8> {
    let status = fs::read(about(process, thread, "status")).ok()?;
    status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"State:\t")?.first().copied())
}

fn children(process: Pid, thread: Pid) -> Vec<Pid> {
    let listed = fs::read_to_string(about(process, thread, "children")).unwrap_or_default();
    listed.split_whitespace().flat_map(str::parse).map(Pid::from_raw).collect()
}

fn numbered(folder: &str) -> Vec<Pid> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw)).collect()
}

fn about(process: Pid, thread: Pid, file: &str) -> PathBuf {
    format!("/proc/{process}/task/{thread}/{file}").into()
}
