//! Builds the root that a check sees, from an empty tmpfs.
//!
//! Host paths are turned into handles first, while we still are the user who can reach them. They
//! are attached last, after the old root is gone, when no link can lead anywhere but here.

use std::{
    fs::{self, File},
    io,
    os::{fd::OwnedFd, unix::fs::symlink},
    path::{Path, PathBuf},
};

use countersign_format::{
    adapters,
    plan::{HOME_FOLDER, Mounts, NAMED_CLONES, USER_NAME, WORK_FOLDER, dependencies::Bind},
};
use nix::{
    mount::{MntFlags, MsFlags, mount, umount2},
    sys::stat::{Mode, umask},
    unistd::{chdir, pivot_root, sethostname},
};

use super::{
    fault::{During, Fault, Stage},
    furnishing::Furnishing,
    mounting::{attach, clone},
    protocol::Order,
    scratch,
    skeleton::{self, Node},
    sys,
};
use crate::job::Job;

/// Covered by our tmpfs, in our own mount namespace only, while the root is put together.
const STAGING: &str = "/tmp";
const WRITABLE: [&str; 5] = [WORK_FOLDER, "/tmp", HOME_FOLDER, "/var/tmp", "/dev/shm"];
pub const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
/// A device can be written on a read-only mount; its mode and dates cannot.
const DEVICE: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NOEXEC;

pub fn enter(
    order: &Order,
    shifted_views: Vec<Option<OwnedFd>>,
    processors: &[usize],
    furnishing: &mut Furnishing<'_>,
) -> Result<(), Fault> {
    let job = &order.job;
    // The first act that needs a capability in the new namespace, and so the one that AppArmor refuses.
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .during(Stage::Namespaces, "making mounts private")?;
    sys::bring_loopback_up().during(Stage::Namespaces, "bringing loopback up")?;
    sethostname(USER_NAME).during(Stage::Namespaces, "setting the host name")?;
    let mut nodes = host_nodes(&job.mounts)?;
    nodes.extend(skeleton::nodes(processors, job.limits.memory_bytes, &job.host_names));
    let views = scratch::open_views(order, shifted_views)?;

    order.identity.assume(true)?;
    umask(Mode::from_bits_truncate(0o022));
    scratch::mount_at(STAGING, &views)?;
    furnishing.fill(Path::new("adapters"), Path::new("/"))?;
    scratch::leave_room(&job.limits)?;
    let own_folder =
        |name: &str| fs::create_dir_all(name).and_then(|()| clone(Path::new(name))).during(Stage::Mounts, name);
    for path in writable(job) {
        nodes.push((path.into(), Node::Mount { handle: own_folder(path.trim_start_matches('/'))?, is_folder: true }));
    }
    for (number, path) in job.mounts.hidden.iter().enumerate() {
        nodes.push((path.into(), Node::Cover(own_folder(&format!("cover-{number}"))?)));
    }
    if job.adapters.is_some() {
        nodes.push((adapters::FOLDER.into(), Node::Cover(own_folder("adapters")?)));
        // These would else be empty, and Python reads them whatever a script has done to its variables.
        for folder in job.mounts.hidden.iter().filter(|folder| folder.ends_with("-packages")) {
            nodes.push((Path::new(folder).join("countersign.pth"), Node::File(furnishing.adapters.python_hook.into())));
        }
    }
    // Programs count on /sys being a file system of its own, as it is on every Linux machine.
    fs::create_dir("sys")
        .and_then(|()| Ok(mount(Some("sys"), "sys", Some("tmpfs"), MsFlags::MS_NOEXEC, Some("mode=0755"))?))
        .during(Stage::Mounts, "/sys")?;
    nodes.push(("/sys".into(), Node::Cover(own_folder("sys")?)));
    let root = own_folder("root")?;
    pivot_into(&root)?;

    nodes.sort_by(|(left, _), (right, _)| left.cmp(right));
    for (path, node) in &nodes {
        place(path, node).during(Stage::Mounts, path.display())?;
    }
    job.binds.iter().try_for_each(|each| bind(each).during(Stage::Mounts, &each.to))?;
    job.folder_name.iter().try_for_each(|name| move_source(name).during(Stage::Mounts, NAMED_CLONES))?;
    let options = Some("newinstance,ptmxmode=0666,mode=0620,max=64");
    mount(Some("devpts"), "/dev/pts", Some("devpts"), MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC, options)
        .during(Stage::Mounts, "/dev/pts")?;
    skeleton::mount_queues();
    skeleton::cover_proc().during(Stage::Mounts, "covering parts of /proc")?;
    let covers = nodes.iter().filter_map(|(_, node)| if let Node::Cover(handle) = node { Some(handle) } else { None });
    covers
        .chain([&root])
        .try_for_each(|handle| sys::set_mount_attributes(handle, READ_ONLY, false, None))
        .during(Stage::Mounts, "sealing the root")
}

pub fn writable(job: &Job) -> impl Iterator<Item = &str> {
    WRITABLE.into_iter().chain(job.views.iter().map(|view| view.at.as_str()).filter(|at| !WRITABLE.contains(at)))
}

fn host_nodes(mounts: &Mounts) -> Result<Vec<(PathBuf, Node)>, Fault> {
    let bound = |path: &Path, attributes: u64| -> io::Result<Node> {
        let handle = clone(path)?;
        sys::set_mount_attributes(&handle, attributes, true, None)?;
        Ok(Node::Mount { handle, is_folder: path.is_dir() })
    };
    let shown = |path: &Path| -> io::Result<Node> {
        // /lib is usually a link into /usr. Bound, it would show again what is hidden there.
        let target = path.is_symlink().then(|| path.canonicalize()).transpose()?;
        match target.filter(|target| mounts.read_only.iter().any(|shown| target.starts_with(shown))) {
            Some(target) => Ok(Node::Link(target)),
            None => bound(path, READ_ONLY),
        }
    };
    // /dev/tty opens only the caller's controlling terminal, which can only be one of the check's own.
    let devices = DEVICES.into_iter().chain(["/dev/tty"]).map(|path| (path, bound(Path::new(path), DEVICE)));
    let all = mounts.read_only.iter().map(|path| (path.as_str(), shown(Path::new(path)))).chain(devices);
    all.map(|(path, node)| Ok((path.into(), node.during(Stage::Mounts, path)?))).collect()
}

/// A package or a commit may have put a link at either end, to bring /proc or the unsealed root into view.
fn bind(Bind { from, to }: &Bind) -> io::Result<()> {
    let has_a_link = |path: &str| Path::new(path).ancestors().any(Path::is_symlink);
    if has_a_link(from) || has_a_link(to) {
        return Err(io::Error::other("it is a link, or lies behind one"));
    }
    if !Path::new(from).is_dir() {
        return Ok(());
    }
    place(Path::new(to), &Node::Mount { handle: clone(Path::new(from))?, is_folder: true })
}

/// With all that is mounted in it. A second mount would give each file two real paths, and a module two copies.
fn move_source(name: &str) -> io::Result<()> {
    let named = Path::new(NAMED_CLONES).join(name);
    fs::create_dir_all(NAMED_CLONES).and_then(|()| fs::create_dir(&named))?;
    mount(Some(WORK_FOLDER), &named, None::<&str>, MsFlags::MS_MOVE, None::<&str>)?;
    fs::remove_dir(WORK_FOLDER).and_then(|()| symlink(named, WORK_FOLDER))
}

fn pivot_into(root: &OwnedFd) -> Result<(), Fault> {
    attach(root, Path::new("root")).and_then(|()| fs::create_dir("root/proc")).during(Stage::Mounts, "the new root")?;
    // The kernel allows a new /proc only while a whole one is in sight.
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "root/proc", Some("proc"), flags, None::<&str>).during(Stage::Namespaces, "mounting /proc")?;
    // Stacks the old root on the new one, then lets go of it: see pivot_root(2).
    let pivot = || {
        chdir("root")
            .and_then(|()| pivot_root(".", "."))
            .and_then(|()| umount2(".", MntFlags::MNT_DETACH))
            .and_then(|()| chdir("/"))
    };
    pivot().during(Stage::Mounts, "pivot_root")
}

fn place(path: &Path, node: &Node) -> io::Result<()> {
    let is_folder = matches!(node, Node::Folder | Node::Cover(_) | Node::Mount { is_folder: true, .. });
    fs::create_dir_all(if is_folder { path } else { path.parent().unwrap_or(path) })?;
    match node {
        Node::Folder => Ok(()),
        Node::File(text) => fs::write(path, text),
        Node::Link(target) => symlink(target, path),
        Node::Mount { handle, .. } | Node::Cover(handle) => {
            if !is_folder && !path.exists() {
                File::create_new(path)?;
            }
            attach(handle, path)
        }
    }
}
