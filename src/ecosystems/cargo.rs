//! Cargo packages and workspaces with no dependency outside the repository.

use toml::{Table, Value};

use super::{Findings, Project, Proposal, some_of};
use crate::model::error::Result;

const DEPENDENCY_TABLES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let Some(manifest) = project.toml::<Table>("Cargo.toml")? else { return Ok(()) };
    let members = manifest.get("workspace").and_then(|workspace| workspace.get("members")?.as_array());
    let patterns: Vec<glob::Pattern> = members
        .into_iter()
        .flatten()
        .filter_map(|member| glob::Pattern::new(&format!("{}/Cargo.toml", member.as_str()?)).ok())
        .collect();
    let mut needed = outside_dependencies(&manifest);
    for path in project
        .files(|name| name == "Cargo.toml")
        .iter()
        .filter(|path| patterns.iter().any(|member| member.matches(path)))
    {
        needed.extend(project.toml::<Table>(path)?.iter().flat_map(outside_dependencies));
    }
    if !needed.is_empty() && !project.has("vendor") {
        findings.cannot(
            "cargo-test",
            format!("Cargo.toml needs crates that the sandbox does not have: {}", some_of(&needed)),
        );
        return Ok(());
    }
    let argv = ["cargo", "test", "--offline", "--workspace"];
    findings.proposals.push(Proposal::detected(
        "cargo-test",
        &argv[..if members.is_some() { 4 } else { 3 }],
        "Cargo.toml",
    ));
    Ok(())
}

fn outside_dependencies(manifest: &Table) -> Vec<String> {
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let sections = targets.chain(manifest.get("workspace")).filter_map(Value::as_table).chain([manifest]);
    let tables = sections.flat_map(|section| DEPENDENCY_TABLES.map(|name| section.get(name)?.as_table())).flatten();
    let outside =
        tables.flatten().filter(|(_, source)| source.get("path").is_none() && source.get("workspace").is_none());
    outside.map(|(name, _)| name.clone()).collect()
}
