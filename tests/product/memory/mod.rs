//! Governed memory: the check, the export, recall, and the catalogue.

mod catalogue;
mod checking;
mod enforcement;
mod oracle;
mod remembering;

use serde_json::json;

use crate::rig::{Client, World, mcp::MODERN};

fn agent_with(world: &World, toolsets: &str) -> Client {
    agent_under(world, ".", toolsets)
}

fn agent_under(world: &World, root: &str, toolsets: &str) -> Client {
    Client::start_with(world, MODERN, json!({}), &["--toolsets", toolsets, "--root", root], "0")
}
