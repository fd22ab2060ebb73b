//! Countersign's side of one check: says what to run, reads until init reports the end, then reads the counters.

use std::{
    collections::VecDeque,
    io::{self, PipeReader, Read},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
};

use super::{
    cgroup::Group,
    diagnosis, hindrance, link,
    protocol::{self, Cause, Confinement, During, End, Event, Fault, Order, Stage, Status},
    standing::Standing,
};
use crate::{
    executor::{
        capture::{Capture, Flow},
        job::{Attendant, Ending, Harvest, Observation, Work},
    },
    model::outcome::{Enforced, Limit, Usage},
};

const TICK_MS: u8 = 25;
/// Init keeps the check's time. These only catch an init that has itself stopped answering.
const SET_UP_PATIENCE: Duration = Duration::from_secs(120);
pub const KILL_PATIENCE: Duration = Duration::from_secs(20);

/// A pipe of 64 KiB can be full with little more than this in it, as a write that does not fit a page starts another.
const FULL_PIPE: usize = 1 << 15;

pub struct Pipe {
    pub carries: Flow,
    pub reader: PipeReader,
}

/// All that init and the workload said.
#[derive(Default)]
struct Heard {
    confinement: Option<Confinement>,
    fault: Option<Fault>,
    abandoned: Option<String>,
    /// Until it joins the other pipes.
    results: Option<Pipe>,
    harvest: Option<OwnedFd>,
    end: Option<End>,
    /// Whether the watcher asked for a stop.
    cancelled: bool,
    absence: Absence,
    unparsed: Vec<u8>,
    descriptors: VecDeque<OwnedFd>,
}

/// A check goes on while countersign is stopped, until it has filled a pipe.
#[derive(Default)]
struct Absence {
    /// How much of the check's time we were away for.
    length: Duration,
    filled_a_pipe: bool,
}

pub fn supervise(
    standing: &mut Standing,
    work: Option<&Work>,
    attendant: &mut Attendant<'_>,
) -> Result<Observation, Fault> {
    let Standing { control, pipes, order, group, .. } = standing;
    // An init that has failed cannot be told, and says why below.
    let _ = protocol::tell(control, &work);
    let time = Duration::from_millis(order.job.limits.wall_ms);
    let heard =
        listen(control, std::mem::take(pipes), time, attendant).during(Stage::Supervision, "watching the check")?;
    observe(order, group, heard)
}

fn listen(
    control: &UnixStream,
    mut pipes: Vec<Pipe>,
    time: Duration,
    attendant: &mut Attendant<'_>,
) -> io::Result<Heard> {
    let (mut heard, mut buffer) = (Heard::default(), vec![0; 1 << 16]);
    let mut awake = Instant::now();
    let time_up = awake + time;
    let (mut deadline, mut stopping) = (time_up + SET_UP_PATIENCE, false);
    while heard.end.is_none() {
        let overdue = Instant::now() > deadline;
        let descriptors = [control.as_fd()].into_iter().chain(pipes.iter().map(|pipe| pipe.reader.as_fd()));
        let mut waiting: Vec<PollFd<'_>> =
            descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        match poll(&mut waiting, TICK_MS) {
            Ok(_) => {}
            Err(Errno::EINTR) => continue,
            Err(cause) => return Err(cause.into()),
        }
        let before = std::mem::replace(&mut awake, Instant::now());
        if awake - before > hindrance::LATE {
            heard.absence.length += awake.min(time_up).saturating_duration_since(before);
        }
        // After a suspend the deadline is long past and the report is waiting, so that is looked at first.
        match waiting.first().and_then(PollFd::any) {
            Some(true) if !heard.read(control, &mut buffer, attendant)? => return Ok(heard),
            Some(false) if overdue => return Err(io::Error::other("the sandbox stopped answering")),
            _ => pipes.retain_mut(|pipe| pipe.read(&mut buffer, attendant.capture, &mut heard.absence) != Some(0)),
        }
        pipes.extend(heard.results.take());
        if !stopping {
            heard.cancelled = (attendant.wants_to_stop)();
            if heard.cancelled || attendant.capture.is_flooded() {
                (deadline, stopping) = (Instant::now() + KILL_PATIENCE, true);
                let _ = control.shutdown(Shutdown::Write);
            }
        }
    }
    // Every writer is dead, so this ends; waiting for the end of file might not.
    for pipe in &mut pipes {
        while pipe.read(&mut buffer, attendant.capture, &mut heard.absence).is_some_and(|count| count > 0) {}
    }
    Ok(heard)
}

impl Heard {
    /// False when the other end has closed. A reset, from closing with something unread, is an end like any other.
    fn read(&mut self, control: &UnixStream, buffer: &mut [u8], attendant: &Attendant<'_>) -> io::Result<bool> {
        let count = link::receive(control, buffer, &mut self.descriptors).unwrap_or(0);
        self.unparsed.extend_from_slice(&buffer[..count]);
        while let Some(end) = memchr::memchr(b'\n', &self.unparsed) {
            match serde_json::from_slice(self.unparsed.drain(..=end).as_slice())? {
                Event::Confined(report) => self.confinement = Some(report),
                Event::Failed(why) => _ = self.fault.get_or_insert(why),
                Event::Abandoned(why) => self.abandoned = Some(why),
                Event::Listening => {
                    self.descriptors.pop_front().into_iter().for_each(|socket| (attendant.serve)(socket.into()))
                }
                Event::Results => {
                    let reader = self.descriptors.pop_front().map(PipeReader::from);
                    self.results = reader.map(|reader| Pipe { carries: Flow::Results, reader });
                }
                Event::Harvest => self.harvest = self.descriptors.pop_front(),
                Event::Ended(report) => self.end = Some(report),
            }
        }
        Ok(count > 0)
    }
}

impl Pipe {
    /// None when there is nothing to read just now.
    fn read(&mut self, buffer: &mut [u8], capture: &mut Capture, absence: &mut Absence) -> Option<usize> {
        let count = self.reader.read(buffer).ok()?;
        absence.filled_a_pipe |= count >= FULL_PIPE && !absence.length.is_zero();
        capture.take(self.carries, &buffer[..count]);
        Some(count)
    }
}

fn observe(order: &Order, group: &Group, heard: Heard) -> Result<Observation, Fault> {
    let Heard { confinement, fault, abandoned, harvest, end, cancelled, absence, .. } = heard;
    let Some(end) = end else { return Err(fault.unwrap_or_else(|| Fault::lost("the sandbox ended without a report"))) };
    let counters = group.counters()?;
    let hits = [
        (Limit::Time, end.cause == Cause::TimeUp),
        (Limit::Memory, counters.oom_kills > 0),
        (Limit::Tasks, counters.refused_forks > 0),
    ];
    let cpu_ms = counters.cpu_ms.unwrap_or(end.cpu_ms);
    let unread = if absence.filled_a_pipe { absence.length } else { Duration::ZERO };
    let held_back = end.hindrance.excuse(&order.job.limits, cpu_ms, unread).filter(|_| end.cause == Cause::TimeUp);
    let ending = match (fault, end.status) {
        (Some(fault), _) if fault.stage == Stage::Exec => Ending::NotExecutable(fault.message),
        (Some(fault), _) => Ending::SandboxFailed(diagnosis::explain(&fault)),
        (None, Status::NotStarted) => Ending::NotStarted,
        (None, _) if confinement.is_none() && end.cause == Cause::Told => Ending::NotStarted,
        (None, _) if confinement.is_none() => {
            Ending::SandboxFailed(diagnosis::explain(&Fault::lost("the check's process died before it was confined")))
        }
        (None, Status::Exited(code)) => Ending::Exited(code),
        (None, Status::Signalled(signal)) => Ending::Signalled(signal),
    };
    let enforced =
        confinement.map(|Confinement { namespaces, capabilities, no_new_privs, landlock_abi, seccomp }| Enforced {
            namespaces,
            capabilities,
            no_new_privs,
            landlock_abi,
            seccomp,
            cgroup_version: group.version(),
            cpu_millicores: group.cpu_millicores,
            memory_bytes: group.memory_bytes,
            tasks: group.tasks,
            wall_ms: order.job.limits.wall_ms,
            missing: order.job.isolation.missing.clone(),
        });
    Ok(Observation {
        ending,
        abandoned,
        harvest: harvest.map(|folder| Harvest { folder, _keeper: None }),
        cancelled: cancelled && end.cause == Cause::Told,
        limits_hit: hits.into_iter().filter_map(|(limit, hit)| hit.then_some(limit)).collect(),
        held_back,
        scratch_full: end.scratch_full,
        usage: Usage {
            wall_ms: end.wall_ms,
            cpu_ms,
            peak_memory_bytes: counters.peak_memory_bytes.unwrap_or(end.peak_memory_bytes),
            throttled_ms: counters.throttled_ms,
        },
        enforced,
    })
}
