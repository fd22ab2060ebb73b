//! `analyze` and `impact`.

mod compiled;
mod hostile;
mod impact;
mod javascript;
mod oracles;
mod python;
mod reports;
mod tools;

use serde_json::Value;

use crate::rig::{World, list, text};

fn analyse(files: &[(&str, &str)]) -> Value {
    let world = World::new();
    world.repository(files);
    world.json(&["analyze", "repo"])
}

/// Each as `from:line kind to`.
fn edges(edges: &Value) -> Vec<String> {
    let show = |edge: &Value| {
        format!("{}:{} {} {}", text(&edge["from"]), edge["line"], text(&edge["kind"]), text(&edge["to"]))
    };
    list(edges).iter().map(show).collect()
}

/// Each as `reason specifier`.
fn unresolved(analysis: &Value) -> Vec<String> {
    let show = |import: &Value| format!("{} {}", text(&import["reason"]), text(&import["specifier"]));
    list(&analysis["unresolved"]).iter().map(show).collect()
}

fn paths(entries: &Value) -> Vec<&str> {
    list(entries).iter().map(|entry| text(&entry["path"])).collect()
}

/// The test files that reach `path`, sorted.
fn tests_reaching(world: &World, path: &str) -> Vec<String> {
    let mut tests: Vec<String> =
        paths(&world.json(&["impact", "repo", path])["tests"]).into_iter().map(String::from).collect();
    tests.sort();
    tests
}
