//! Services and workers that share a PostgreSQL database.

mod distrust;
mod golden;
mod losses;
mod operator;
mod publishing;
mod runs;
mod soak;
mod turns;

use std::path::Path;

use serde_json::{Value, json};

use crate::rig::{
    Ended, World,
    fleet::{Fleet, Member},
    list,
    service::{Visitor, path_of},
    text,
};

/// A fleet whose world has a repository.
fn stage() -> Fleet {
    let fleet = Fleet::start();
    fleet.world.repository(&[("file", "text")]);
    fleet
}

/// Several checks, as a visitor asks for them.
fn plan_of(visitor: &Visitor, commands: &[&str]) -> Value {
    let check = |(at, command)| json!({"name": format!("check{at}"), "argv": ["sh", "-c", command]});
    let checks: Vec<Value> = commands.iter().enumerate().map(check).collect();
    visitor.post("/v1/plans", &json!({"source": "repo", "checks": checks})).ok()
}

fn download(world: &World, visitor: &Visitor, run: &Value) -> String {
    let file = world.write("receipt.tar", visitor.get(&format!("{}/receipt.tar", path_of(run))).body);
    file.to_str().unwrap().to_owned()
}

fn verify(world: &World, receipt: &str, key: &Path, run: &Value) -> Ended {
    world.cli(&["verify", receipt, "--key", key.to_str().unwrap(), "--commit", text(&run["commit"]), "--json"])
}

fn codes(report: &Value) -> Vec<&str> {
    list(&report["reasons"]).iter().map(|why| text(&why["code"])).collect()
}

/// How many times workers have started it.
fn starts(workers: &[&Member], run: &Value) -> usize {
    workers.iter().flat_map(|worker| worker.approved()).filter(|started| started == text(&run["run_id"])).count()
}
