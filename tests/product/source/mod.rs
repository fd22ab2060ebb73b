//! From a folder or URL to a plan: what is read, what is refused, and what never runs.

mod hostile;
pub mod inert;
mod layouts;
pub mod remote;
mod roots;
mod staleness;
mod submodules;
mod trees;
mod versions;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::rig::{Client, Ended, Repository, World, list, mcp::MODERN, text};

pub const CHECK: [&str; 2] = ["--check", "it=true"];

pub fn try_plan(world: &World, arguments: &[&str]) -> Ended {
    world.cli(&[&["plan", "--json"], arguments, &CHECK].concat())
}

#[track_caller]
pub fn plan(world: &World, arguments: &[&str]) -> Value {
    try_plan(world, arguments).expect(0).json()
}

/// An agent whose only root is this folder of the world.
pub fn agent(world: &World, root: &str) -> Client {
    Client::start_with(world, MODERN, json!({"elicitation": {}}), &["--root", root], "1")
}

pub fn inspect(client: &mut Client, mut arguments: Value) -> Value {
    arguments["checks"] = json!([{"name": "it", "argv": ["true"]}]);
    client.call("inspect", arguments)
}

/// The files that a plan's checks would be given.
pub fn stored(world: &World, plan: &Value) -> PathBuf {
    world.home().join("snapshots").join(text(&plan["snapshot"]["blake3"])).join("tree")
}

pub fn gap(plan: &Value, stage: &str) -> Option<String> {
    list(&plan["unsupported"]).iter().find(|gap| gap["stage"] == stage).map(|gap| text(&gap["reason"]).to_owned())
}

/// The paths of the plan's gaps of one kind.
pub fn gaps<'a>(plan: &'a Value, kind: &str) -> Vec<&'a str> {
    list(&plan["gaps"]).iter().filter(|gap| gap["kind"] == kind).map(|gap| text(&gap["path"])).collect()
}

pub fn repository_at(world: &World, folder: &str, files: &[(&str, &str)]) -> Repository {
    let repository = Repository::init(world.root.join(folder), &[]);
    repository.commit(files);
    repository
}

pub fn clone(world: &World, options: &[&str], from: &str, to: &str) -> Repository {
    let url = format!("file://{}", world.root.join(from).display());
    Repository { path: world.root.clone() }.git(&[&["clone", "-q"], options, &[&url, to]].concat());
    Repository { path: world.root.join(to) }
}

/// Every inode under a folder, with the time that the kernel moves on any change.
pub fn inodes(folder: &Path) -> BTreeMap<PathBuf, (u64, i64, i64)> {
    let about = folder.symlink_metadata().unwrap();
    let mut all = BTreeMap::from([(folder.to_owned(), (about.ino(), about.ctime(), about.ctime_nsec()))]);
    if about.is_dir() {
        all.extend(fs::read_dir(folder).unwrap().flat_map(|entry| inodes(&entry.unwrap().path())));
    }
    all
}

/// A script that leaves a mark in the world when it runs.
pub fn tripwire(world: &World) -> (String, PathBuf) {
    let mark = world.root.join("tripped");
    (format!("#!/bin/sh\necho \"$0\" >> {}\nexit 1\n", mark.display()), mark)
}

pub fn put_first_on_path(world: &mut World, folder: &Path) {
    let (_, path) = world.env.iter().rfind(|(name, _)| name == "PATH").unwrap();
    let path = std::env::join_paths([folder.to_owned()].into_iter().chain(std::env::split_paths(path))).unwrap();
    world.env.push(("PATH".to_owned(), path));
}
