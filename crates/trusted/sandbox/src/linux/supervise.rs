//! The runner's side of one check: says what to run, reads until init reports the end, then reads the counters.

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

use countersign_format::outcome::{Enforced, Limit, Usage};
use countersign_host::link;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
};

use super::{
    cgroup::Group,
    diagnosis,
    fault::{Cause, During, Fault, Stage},
    hindrance,
    protocol::{Confinement, End, Event, Order, Status},
    standing::{KILL_PATIENCE, Pipe, Standing},
};
use crate::job::{Attendant, Ending, Flow, Harvest, Observation, Sink, Work};

const TICK_MS: u8 = 25;
/// How long results that trickle in are left to gather. Waking us for each line would cost a runner more than writing it.
const GATHER_MS: u8 = 5;
/// Init keeps the check's time. These only catch an init that has itself stopped answering.
const SET_UP_PATIENCE: Duration = Duration::from_secs(120);

/// A pipe of 64 KiB can be full with little more than this in it, as a write that does not fit a page starts another.
const FULL_PIPE: usize = 1 << 15;

/// All that init and the workload said.
#[derive(Default)]
struct Heard {
    confinement: Option<Confinement>,
    fault: Option<Fault>,
    abandoned: Option<String>,
    /// Until it joins the other pipes.
    results: Option<Pipe>,
    /// The last read of results found some, and far from a full pipe.
    results_trickle: bool,
    harvest: Option<OwnedFd>,
    end: Option<End>,
    /// Whether the watcher asked for a stop.
    cancelled: bool,
    buffers_outgrew: bool,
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
    let _ = link::send(&*control, &work);
    let time = Duration::from_millis(order.job.limits.wall_ms);
    let heard = listen(control, std::mem::take(pipes), group, time, attendant)
        .during(Stage::Supervision, "watching the check")?;
    observe(order, group, heard)
}

fn listen(
    control: &UnixStream,
    mut pipes: Vec<Pipe>,
    group: &Group,
    time: Duration,
    attendant: &mut Attendant<'_>,
) -> io::Result<Heard> {
    let (mut heard, mut buffer) = (Heard::default(), vec![0; 1 << 16]);
    let (mut awake, mut weighed) = (Instant::now(), Instant::now());
    let time_up = awake + time;
    let (mut deadline, mut stopping) = (time_up + SET_UP_PATIENCE, false);
    while heard.end.is_none() {
        let overdue = Instant::now() > deadline;
        let awaited = pipes.iter().filter(|pipe| !(heard.results_trickle && matches!(pipe.carries, Flow::Results)));
        let descriptors = [control.as_fd()].into_iter().chain(awaited.map(|pipe| pipe.reader.as_fd()));
        let mut waiting: Vec<PollFd<'_>> =
            descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        // The time that a slow reader of results takes is the check's own doing, and no absence of ours.
        let before = Instant::now();
        match poll(&mut waiting, if heard.results_trickle { GATHER_MS } else { TICK_MS }) {
            Ok(_) => {}
            Err(Errno::EINTR) => continue,
            Err(cause) => return Err(cause.into()),
        }
        awake = Instant::now();
        if awake - before > hindrance::LATE {
            heard.absence.length += awake.min(time_up).saturating_duration_since(before);
        }
        // After a suspend the deadline is long past and the report is waiting, so that is looked at first.
        match waiting.first().and_then(PollFd::any) {
            Some(true) if !heard.read(control, &mut buffer, attendant)? => return Ok(heard),
            Some(false) if overdue => return Err(io::Error::other("the sandbox stopped answering")),
            _ => pipes.retain_mut(|pipe| pipe.read(&mut buffer, attendant.capture, &mut heard) != Some(0)),
        }
        pipes.extend(heard.results.take());
        if !stopping {
            heard.cancelled = (attendant.wants_to_stop)();
            if weighed.elapsed() >= Duration::from_millis(TICK_MS.into()) {
                (heard.buffers_outgrew, weighed) = (group.buffers_outgrow_the_limit(), Instant::now());
            }
            if heard.cancelled || heard.buffers_outgrew || attendant.capture.is_flooded() {
                (deadline, stopping) = (Instant::now() + KILL_PATIENCE, true);
                let _ = control.shutdown(Shutdown::Write);
            }
        }
    }
    // Every writer is dead, so this ends; waiting for the end of file might not.
    for pipe in &mut pipes {
        while pipe.read(&mut buffer, attendant.capture, &mut heard).is_some_and(|count| count > 0) {}
    }
    Ok(heard)
}

impl Heard {
    /// False when the other end has closed. A reset, from closing with something unread, is an end like any other.
    fn read(&mut self, control: &UnixStream, buffer: &mut [u8], attendant: &Attendant<'_>) -> io::Result<bool> {
        let count = link::receive_descriptors(control, buffer, &mut self.descriptors).unwrap_or(0);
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
    fn read(&mut self, buffer: &mut [u8], capture: &mut dyn Sink, heard: &mut Heard) -> Option<usize> {
        let count = self.reader.read(buffer).ok();
        if matches!(self.carries, Flow::Results) {
            heard.results_trickle = count.is_some_and(|count| count < FULL_PIPE / 2);
        }
        let count = count?;
        heard.absence.filled_a_pipe |= count >= FULL_PIPE && !heard.absence.length.is_zero();
        capture.take(self.carries, &buffer[..count]);
        Some(count)
    }
}

fn observe(order: &Order, group: &Group, heard: Heard) -> Result<Observation, Fault> {
    let Heard { confinement, fault, abandoned, harvest, end, cancelled, buffers_outgrew, absence, .. } = heard;
    let Some(end) = end else { return Err(fault.unwrap_or_else(|| Fault::lost("the sandbox ended without a report"))) };
    let counters = group.counters()?;
    let hits = [
        (Limit::Time, end.cause == Cause::TimeUp),
        (Limit::Memory, counters.oom_kills > 0 || buffers_outgrew || counters.buffers_outgrew),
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
            let how = if end.cause == Cause::TimeUp { "ran out of time" } else { "died" };
            let why = format!("the check's process {how} before it was confined");
            Ending::SandboxFailed(diagnosis::explain(&Fault::lost(&why)))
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
