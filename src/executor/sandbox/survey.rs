//! Tries each layer apart from the others, so that one failure does not hide the next.

use super::{Sandbox, cgroup::Group, diagnosis};
use crate::{
    executor::job::{Job, Layer},
    model::{
        error::{Error, Result},
        plan::{
            Isolation, Limits, Mounts,
            Protection::{self, CpuLimit, MemoryLimit, Namespaces, TaskLimit},
        },
        units,
    },
};

impl Sandbox {
    pub fn survey(&self, limits: &Limits, mounts: &Mounts) -> Vec<Layer> {
        let only = |kept: Option<Protection>| {
            Isolation::without(
                [Namespaces, CpuLimit, MemoryLimit, TaskLimit]
                    .into_iter()
                    .filter(|&other| Some(other) != kept)
                    .collect(),
            )
        };
        let limit = |name, protection, amount: String| {
            let group = Group::create(&self.placement(), &self.fresh_name(), limits, &only(Some(protection)));
            let state = group
                .map(|group| format!("{amount}, cgroup v{}", group.version().unwrap_or(0)))
                .map_err(|fault| diagnosis::explain(&fault));
            Layer { name, optional: Some(protection), state }
        };
        let namespaced = self.probe(Job::empty(&only(Some(Namespaces)), limits, mounts));
        let confined = namespaced.clone().or_else(|_| self.probe(Job::empty(&only(None), limits, mounts)));
        // When even that fails, the namespaces are not to blame for the same error.
        let namespaces = match (namespaced, &confined) {
            (Err(ours), Err(theirs)) if ours == *theirs => {
                Err(Error { message: "not tried, for the reason below".to_owned(), ..ours })
            }
            (state, _) => state.map(|enforced| enforced.namespaces.join(", ")),
        };
        let required = |name, state: Result<String>| Layer { name, optional: None, state };
        vec![
            Layer { name: "namespaces", optional: Some(Namespaces), state: namespaces },
            required("landlock", confined.clone().map(|enforced| format!("ABI {}", enforced.landlock_abi))),
            required("seccomp", confined.clone().map(|_| "allow-list loaded".to_owned())),
            required(
                "privileges",
                confined.map(|enforced| format!("{} capabilities, no new privileges", enforced.capabilities.len())),
            ),
            limit("cpu_limit", CpuLimit, units::cpus(limits.cpu_millicores)),
            limit("memory_limit", MemoryLimit, format!("{} without swap", units::bytes(limits.memory_bytes))),
            limit("task_limit", TaskLimit, units::counted(limits.tasks, "task")),
        ]
    }
}
