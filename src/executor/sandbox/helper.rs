//! The helper: countersign started again with one thread, so that it can fork safely.
//! It opens no store and no key, and has no privilege that its caller lacks.

use std::{
    fs,
    io::{self, Write},
    process::ExitCode,
};

use nix::sched::CloneFlags;

use super::{
    init::{self, Kit},
    link,
    protocol::{self, Channels, During, Event, Fault, Order, Stage},
    scratch,
    seccomp::Filters,
    sys,
    workload::Entrance,
};
use crate::model::plan::Protection;

/// The cgroup namespace comes later, from the workload, once that is in its cgroup.
pub const NAMESPACES: [(&str, CloneFlags); 6] = [
    ("user", CloneFlags::CLONE_NEWUSER),
    ("mount", CloneFlags::CLONE_NEWNS),
    ("pid", CloneFlags::CLONE_NEWPID),
    ("network", CloneFlags::CLONE_NEWNET),
    ("ipc", CloneFlags::CLONE_NEWIPC),
    ("uts", CloneFlags::CLONE_NEWUTS),
];

pub fn helper_main() -> ExitCode {
    if sys::become_helper().is_err() {
        return ExitCode::FAILURE;
    }
    // A check that the kernel may not kill would hang at its memory limit instead.
    if fs::read_to_string("/proc/self/oom_score_adj").is_ok_and(|score| score.starts_with('-')) {
        let _ = fs::write("/proc/self/oom_score_adj", "0");
    }
    let filters = Filters::compile();
    while let Some(channels) = link::next_channels() {
        if let Err(fault) = filters.as_ref().map_err(Fault::clone).and_then(|filters| launch(&channels, filters)) {
            Event::Failed(fault).send(&channels.control);
        }
    }
    ExitCode::SUCCESS
}

fn launch(channels: &Channels, filters: &Filters) -> Result<(), Fault> {
    let order: Order = protocol::hear(&channels.control).during(Stage::Supervision, "reading the order")?;
    let namespaced = order.job.isolation.has(Protection::Namespaces);
    let (mapped, mut announce) = io::pipe().during(Stage::Supervision, "making a pipe")?;
    let kit = Kit {
        order: &order,
        channels,
        filter: filters.of(namespaced),
        entrance: Entrance::open(&order.doors)?,
        shifted_views: scratch::shifted_views(&order),
    };

    let flags = NAMESPACES.iter().filter(|_| namespaced).map(|(_, flag)| *flag).collect();
    let Some(init) =
        sys::fork(flags).during(if namespaced { Stage::Namespaces } else { Stage::Supervision }, "clone")?
    else {
        drop(announce);
        sys::run_and_exit(|| init::run(kit, mapped));
    };
    if namespaced {
        order.identity.map_into(init)?;
    }
    announce.write_all(&[0]).during(Stage::Supervision, "releasing init")
}
