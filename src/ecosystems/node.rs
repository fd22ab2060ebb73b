//! Node projects whose tests need only `node` itself.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Findings, Project, Proposal, shell, some_of};
use crate::model::{error::Result, plan::Script};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    scripts: BTreeMap<String, String>,
    dependencies: BTreeMap<String, String>,
}

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let Some(manifest) = project.json::<Manifest>("package.json")? else { return Ok(()) };
    if !manifest.dependencies.is_empty() {
        let names: Vec<_> = manifest.dependencies.keys().collect();
        findings.cannot(
            "node-test",
            format!("package.json needs packages that the sandbox does not have: {}", some_of(&names)),
        );
        return Ok(());
    }
    let Some(script) = manifest.scripts.get("test").filter(|script| !script.contains("no test specified")) else {
        for path in project.files(|name| [".js", ".mjs", ".cjs"].iter().any(|ending| name.ends_with(ending))) {
            if path.contains("test") && project.text(&path)?.is_some_and(|text| text.contains("node:test")) {
                findings.proposals.push(Proposal::detected(
                    "node-test",
                    &["node", "--test"],
                    format!("node:test in {path}"),
                ));
                break;
            }
        }
        return Ok(());
    };
    let only_node = script
        .split(['&', '|', ';'])
        .filter(|part| !part.trim().is_empty())
        .all(|part| shell::split(part).is_some_and(|(_, argv)| argv.first().is_some_and(|program| program == "node")));
    if !only_node {
        findings.cannot("npm-test", format!("scripts.test needs more than node: {script:.200}"));
        return Ok(());
    }
    for hook in ["pretest", "posttest"] {
        if let Some(script) = manifest.scripts.get(hook) {
            findings.cannot(hook, format!("scripts.{hook} is not run: {script:.200}"));
        }
    }
    let mut check = Proposal::detected("node-test", &["sh", "-c", script], "scripts.test in package.json");
    if let Some(words) = shell::split(script).filter(|_| !shell::needs_a_shell(script)) {
        (check.env, check.argv) = words;
    }
    check.scripts.push(shell::script("package.json: scripts.test", script));
    findings.proposals.push(check);
    Ok(())
}

pub fn explain(project: &Project, argv: &[String]) -> Vec<Script> {
    let words: Vec<&str> = argv.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    let name = match words[..] {
        ["npm", "run" | "run-script", name, ..] => name,
        ["npm", "test" | "t", ..] => "test",
        _ => return Vec::new(),
    };
    let scripts = project.json::<Manifest>("package.json").ok().flatten().unwrap_or_default().scripts;
    let names = [format!("pre{name}"), name.to_owned(), format!("post{name}")];
    names
        .iter()
        .filter_map(|name| Some(shell::script(format!("package.json: scripts.{name}"), scripts.get(name)?)))
        .collect()
}
