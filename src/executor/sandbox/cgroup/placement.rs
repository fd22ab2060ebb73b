//! Finds, for each controller, the cgroup of ours below which checks' cgroups can be made.

use std::{
    fs,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, Pid, access, getpid};

use super::{members, scope};
use crate::{
    executor::sandbox::{
        init::parent_of,
        protocol::{During, Fault, Stage},
    },
    owner::Owner,
};

const CONTROLLERS: [&str; 3] = ["cpu", "memory", "pids"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folder {
    pub path: PathBuf,
    pub v2: bool,
}

pub struct Placement {
    pub cpu: Result<Folder, Fault>,
    pub cpuacct: Result<Folder, Fault>,
    pub memory: Result<Folder, Fault>,
    pub pids: Result<Folder, Fault>,
    _tenancy: Option<Tenancy>,
}

/// A version 2 cgroup that we have taken over. It may hold processes or limited children, not
/// both, so we live in a leaf of it until we hand it back.
struct Tenancy {
    folder: PathBuf,
    leaf: Option<PathBuf>,
    controllers: Vec<&'static str>,
}

impl Placement {
    pub fn find(owner: &Owner) -> Self {
        let on_v2: Vec<&str> =
            CONTROLLERS.into_iter().filter(|controller| own_cgroup(Some(controller)).is_none()).collect();
        let tenancy = (!on_v2.is_empty()).then(|| Tenancy::obtain(&on_v2, owner));
        let place = |controller: &str| {
            let folder = match (own_cgroup(Some(controller)), &tenancy) {
                (Some(path), _) => Folder { path, v2: false },
                (None, Some(Ok(tenancy))) if tenancy.controllers.contains(&controller) => {
                    Folder { path: tenancy.folder.clone(), v2: true }
                }
                (None, Some(Err(fault))) => return Err(fault.clone()),
                (None, _) => {
                    return Err(Fault::new(
                        Stage::Cgroup,
                        format!("the {controller} controller is not delegated to this user"),
                    ));
                }
            };
            owner.note_place(&folder.path).during(Stage::Supervision, "noting the cgroup")?;
            Ok(folder)
        };
        Self {
            cpu: place("cpu"),
            cpuacct: place("cpuacct"),
            memory: place("memory"),
            pids: place("pids"),
            _tenancy: tenancy.and_then(Result::ok),
        }
    }
}

impl Tenancy {
    /// Our own cgroup if it will do; else a new scope from systemd; else whatever our own has.
    fn obtain(wanted: &[&'static str], owner: &Owner) -> Result<Self, Fault> {
        let own = || own_cgroup(None).ok_or_else(|| Fault::new(Stage::Cgroup, "no cgroup file system is mounted"));
        let folder = own()?;
        if vacancy(&folder).is_ok() && available(&folder, wanted) == wanted {
            return Self::take(folder, wanted, owner);
        }
        match scope::enter(&format!("{}run.scope", owner.name_prefix())) {
            Ok(()) => Self::take(own()?, wanted, owner),
            Err(no_scope) => vacancy(&folder)
                .map_err(|why| {
                    Fault::new(
                        Stage::Cgroup,
                        format!("our cgroup {} {why}, and systemd gave no scope ({no_scope})", folder.display()),
                    )
                })
                .and_then(|()| Self::take(folder, wanted, owner)),
        }
    }

    fn take(folder: PathBuf, wanted: &[&'static str], owner: &Owner) -> Result<Self, Fault> {
        owner.note_place(&folder).during(Stage::Supervision, "noting the cgroup")?;
        let leaf = (!is_hierarchy_root(&folder)).then(|| folder.join(format!("{}supervisor", owner.name_prefix())));
        let tenancy = Self { controllers: available(&folder, wanted), folder, leaf };
        if let Some(leaf) = &tenancy.leaf {
            fs::create_dir(leaf)
                .and_then(|()| move_ours(&tenancy.folder, leaf))
                .during(Stage::Cgroup, leaf.display())?;
        }
        tenancy
            .switch('+')
            .during(Stage::Cgroup, format_args!("enabling controllers in {}", tenancy.folder.display()))?;
        Ok(tenancy)
    }

    fn switch(&self, sign: char) -> std::io::Result<()> {
        let changes: Vec<String> = self.controllers.iter().map(|controller| format!("{sign}{controller}")).collect();
        fs::write(self.folder.join("cgroup.subtree_control"), changes.join(" "))
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        if let Some(leaf) = &self.leaf {
            let _ = self.switch('-').and_then(|()| move_ours(leaf, &self.folder));
            let _ = fs::remove_dir(leaf);
        }
    }
}

impl Folder {
    pub fn pick<T>(&self, v1: T, v2: T) -> T {
        if self.v2 { v2 } else { v1 }
    }

    /// The number after `key`, or with an empty key the number that the file is.
    pub fn read(&self, file: &str, key: &str) -> Result<u64, Fault> {
        let text = fs::read_to_string(self.path.join(file)).during(Stage::Cgroup, file)?;
        let number =
            text.lines().map(|line| line.rsplit_once(' ').unwrap_or(("", line))).find(|(name, _)| *name == key);
        number
            .and_then(|(_, number)| number.parse().ok())
            .ok_or("no such number")
            .during(Stage::Cgroup, format_args!("{key} in {file}"))
    }
}

fn vacancy(folder: &Path) -> Result<(), &'static str> {
    if [folder.to_owned(), folder.join("cgroup.subtree_control")]
        .iter()
        .any(|path| access(path, AccessFlags::W_OK).is_err())
    {
        return Err("is not ours to change");
    }
    if !is_hierarchy_root(folder) && !members(folder).into_iter().all(is_ours) {
        return Err("holds other processes");
    }
    Ok(())
}

fn is_ours(process: Pid) -> bool {
    std::iter::successors(Some(process), |&child| parent_of(child)).take(8).any(|ancestor| ancestor == getpid())
}

/// This process first, so that a child that it starts meanwhile is born on the right side.
fn move_ours(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::write(to.join("cgroup.procs"), "0")?;
    members(from)
        .into_iter()
        .filter(|&member| is_ours(member))
        .for_each(|child| _ = fs::write(to.join("cgroup.procs"), child.to_string()));
    Ok(())
}

fn is_hierarchy_root(folder: &Path) -> bool {
    !folder.join("cgroup.type").exists()
}

fn available(folder: &Path, wanted: &[&'static str]) -> Vec<&'static str> {
    let listed = fs::read_to_string(folder.join("cgroup.controllers")).unwrap_or_default();
    wanted.iter().copied().filter(|wanted| listed.split_whitespace().any(|name| name == *wanted)).collect()
}

/// Our cgroup in the version 1 hierarchy of `controller`, or with None in version 2.
pub fn own_cgroup(controller: Option<&str>) -> Option<PathBuf> {
    let read = |file: &str| fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).ok();
    locate(controller, &read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
}

fn locate(controller: Option<&str>, cgroups: &str, mountinfo: &str) -> Option<PathBuf> {
    let names = |list: &str| list.split(',').any(|name| name == controller.unwrap_or(""));
    let (_, ours) = cgroups
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'))
        .find(|(controllers, _)| names(controllers))?;
    // The last mount of a place is the one on top. A container's shows only a part of the hierarchy.
    mountinfo.lines().rev().find_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let right = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => controller.is_some() && names(options),
            ["cgroup2", ..] => controller.is_none(),
            _ => false,
        };
        let mut fields = mount.split(' ').skip(3).map(|field| field.replace("\\040", " ").replace("\\134", "\\"));
        let (shown, at) = (fields.next()?, fields.next()?);
        let below = Path::new(ours).strip_prefix(shown).ok().filter(|below| right && !below.starts_with(".."))?;
        Some(Path::new(&at).join(below).components().collect())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_cgroup_is_found_under_a_partial_or_shared_mount() {
        let cgroups = "3:cpu,cpuacct:/docker/abc/inner\n2:cpuset:/\n0::/user.slice/a:b.scope\n";
        let mountinfo = "1 0 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n\
                         2 0 0:2 /docker/abc /sys/fs/cgroup/cpu,cpuacct rw shared:3 - cgroup cgroup rw,cpu,cpuacct\n\
                         3 0 0:3 / /my\\040cgroups rw - cgroup2 cgroup2 rw,nsdelegate\n";
        assert_eq!(locate(Some("cpu"), cgroups, mountinfo), Some("/sys/fs/cgroup/cpu,cpuacct/inner".into()));
        assert_eq!(locate(None, cgroups, mountinfo), Some("/my cgroups/user.slice/a:b.scope".into()));
        assert_eq!(locate(Some("memory"), cgroups, mountinfo), None);
    }
}
