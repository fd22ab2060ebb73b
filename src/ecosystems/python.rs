//! Python projects whose tests need only `unittest`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Findings, Project, Proposal, some_of};
use crate::model::error::Result;

#[derive(Default, Deserialize)]
#[serde(default)]
struct PyProject {
    project: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    dependencies: Vec<String>,
}

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let tests = project.files(|name| name.starts_with("test") && name.ends_with(".py"));
    let (mut for_unittest, mut for_pytest) = (Vec::new(), Vec::new());
    for path in &tests {
        let text = project.text(path)?.unwrap_or_default();
        if needs_pytest(&text) {
            for_pytest.push(path);
        } else if text.contains("unittest") || text.contains("def test") {
            for_unittest.push(path.as_str());
        }
    }
    // unittest would pass over pytest's tests without a word, and report the rest as the whole.
    if !for_pytest.is_empty() {
        findings
            .cannot("pytest", format!("these need pytest, which the sandbox does not have: {}", some_of(&for_pytest)));
        return Ok(());
    }
    let Some(first) = for_unittest.first() else { return Ok(()) };
    let mut needed = project.toml::<PyProject>("pyproject.toml")?.unwrap_or_default().project.dependencies;
    needed.retain(|requirement| !requirement.contains(';'));
    if !needed.is_empty() {
        findings.cannot(
            "unittest",
            format!("pyproject.toml needs packages that the sandbox does not have: {}", some_of(&needed)),
        );
        return Ok(());
    }

    let starts: BTreeSet<&str> = for_unittest.iter().map(|path| discovery_start(project, path)).collect();
    let Some(start) = [".", "tests", "test", "src"].into_iter().find(|start| starts.contains(start)) else {
        findings.cannot("unittest", format!("{first} is not in a usual place; name the command with --check"));
        return Ok(());
    };
    let missed: Vec<_> = for_unittest.iter().filter(|path| discovery_start(project, path) != start).collect();
    if !missed.is_empty() {
        findings
            .cannot("unittest", format!("discovery does not reach these, so they are not run: {}", some_of(&missed)));
    }
    let argv = ["python3", "-m", "unittest", "discover", "-s", start];
    let mut check =
        Proposal::detected("unittest", &argv[..if start == "." { 3 } else { 6 }], format!("unittest cases in {first}"));
    if project
        .enter("src")
        .is_some_and(|src| !src.has("__init__.py") && !src.files(|name| name.ends_with(".py")).is_empty())
    {
        check.env.insert("PYTHONPATH".to_owned(), "src".to_owned());
    }
    findings.proposals.push(check);
    Ok(())
}

fn needs_pytest(text: &str) -> bool {
    let starts = ["import pytest", "from pytest", "def test_", "async def test_"];
    let plain_class = |line: &str| line.starts_with("class Test") && !line.contains('(') && !text.contains("TestCase");
    text.lines().any(|line| starts.iter().any(|start| line.starts_with(start)) || plain_class(line))
}

/// Discovery descends only through packages, so it must start at the nearest folder that is not one.
fn discovery_start<'a>(project: &Project, test: &'a str) -> &'a str {
    let mut folders = std::iter::successors(Some(test), |path| Some(path.rsplit_once('/')?.0)).skip(1);
    folders.find(|folder| !project.has(&format!("{folder}/__init__.py"))).unwrap_or(".")
}
