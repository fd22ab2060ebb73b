//! Go modules and workspaces.

use super::{Command, Findings, Need, Project, Proposal, some_of};
use crate::model::error::Result;

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let work = project.text("go.work")?.unwrap_or_default();
    let mut modules: Vec<Project> =
        directives(&work, "use").iter().filter_map(|path| project.enter(path.trim_matches('"'))).collect();
    if modules.is_empty() && project.nearest(&["go.mod"]).is_some() {
        modules.push(project.clone());
    }
    for module in &modules {
        let Some(first) = module.files(|name| name.ends_with("_test.go")).into_iter().next() else { continue };
        let cwd = project.way_to(module);
        let name = findings.free_name(&if cwd == "." { "go-test".to_owned() } else { format!("go-test:{cwd}") });
        let mut check =
            Proposal::detected(&name, &["go", "test", "-v", "./..."], format!("tests in {}", module.path_of(&first)));
        check.needs.extend(declared(module, findings)?);
        findings.proposals.push(Proposal { cwd, ..check });
    }
    if !modules.is_empty() {
        let mut others = project.files(|name| name == "go.mod");
        others.retain(|path| {
            let inner = project.enter(path.trim_end_matches("go.mod")).filter(|inner| !modules.contains(inner));
            !path.contains("testdata/")
                && inner.is_some_and(|inner| !inner.files(|name| name.ends_with("_test.go")).is_empty())
        });
        if !others.is_empty() {
            findings.cannot("go", format!("these are modules of their own, and are not tested: {}", some_of(&others)));
        }
    }
    Ok(())
}

pub fn needs(project: &Project, command: &Command<'_>, findings: &mut Findings) -> Result<Option<Need>> {
    match command.argv {
        [program, subcommand, ..] if program == "go" && !["version", "env", "fmt"].contains(&subcommand.as_str()) => {
            declared(project, findings)
        }
        _ => Ok(None),
    }
}

pub fn declared(project: &Project, findings: &mut Findings) -> Result<Option<Need>> {
    let Some(module) = project.nearest(&["go.mod"]) else { return Ok(None) };
    let text = module.text("go.mod")?.unwrap_or_default();
    let mut replaced = directives(&text, "replace");
    replaced.retain(|line| {
        let place = line.split_once("=>").map_or("", |(_, place)| place.trim().trim_matches('"'));
        place.starts_with(['.', '/']) && !module.has(place) && !module.has("vendor/modules.txt")
    });
    findings.foreign("Go", &replaced);
    Ok(Some(Need::Go { folder: module.path_of(".") }))
}

/// What follows a keyword, on its own line or in a block.
fn directives<'a>(text: &'a str, keyword: &str) -> Vec<&'a str> {
    let (mut found, mut in_block) = (Vec::new(), false);
    for line in
        text.lines().map(|line| line.split("//").next().unwrap_or_default().trim()).filter(|line| !line.is_empty())
    {
        match line.strip_prefix(keyword).filter(|rest| rest.starts_with([' ', '\t', '('])).map(str::trim) {
            Some("(") => in_block = true,
            Some(rest) => found.push(rest),
            None if line == ")" => in_block = false,
            None => found.extend(in_block.then_some(line)),
        }
    }
    found
}
