//! Makefiles with a `test` or `check` target.

use super::{Findings, Project, Proposal, shell};
use crate::model::{error::Result, plan::Script};

/// In the order in which make looks for them.
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let Some(file) = makefile(project) else { return Ok(()) };
    let text = project.text(file)?.unwrap_or_default();
    let Some(target) = ["test", "check", "tests"].into_iter().find(|target| !rules(&text, target).is_empty()) else {
        return Ok(());
    };
    if findings.proposals.is_empty() {
        findings.proposals.push(Proposal::detected(
            &format!("make-{target}"),
            &["make", target],
            format!("target {target} in {file}"),
        ));
    } else {
        findings.cannot(
            "make",
            format!("`make {target}` is not planned beside the other checks; name it with --check to run it"),
        );
    }
    Ok(())
}

/// The rules of each named target, and of all that those depend on.
pub fn explain(project: &Project, argv: &[String]) -> Vec<Script> {
    let Some(("make", arguments)) = argv.split_first().map(|(program, rest)| (shell::file_name(program), rest)) else {
        return Vec::new();
    };
    let Some(file) = makefile(project) else { return Vec::new() };
    // With an option or no target, only the whole file is sure to hold what runs.
    let text = project.raw_text(file).flatten().unwrap_or_default();
    if arguments.is_empty() || arguments.iter().any(|word| word.starts_with('-')) {
        return vec![shell::script(file, &text)];
    }
    let mut targets: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let mut scripts = Vec::new();
    for next in 0..20 {
        let Some(&target) = targets.get(next) else { break };
        let found = rules(&text, target);
        for needed in found
            .iter()
            .filter_map(|rule| rule.lines().next()?.split_once(':'))
            .flat_map(|(_, needs)| needs.split_whitespace())
        {
            if !targets.contains(&needed) {
                targets.push(needed);
            }
        }
        scripts.extend((!found.is_empty()).then(|| shell::script(format!("{file}: target {target}"), &found.concat())));
    }
    scripts
}

fn makefile(project: &Project) -> Option<&'static str> {
    MAKEFILES.into_iter().find(|file| project.has(file))
}

/// Each rule for `target`, from its first line to the end of its recipe.
fn rules<'a>(text: &'a str, target: &str) -> Vec<&'a str> {
    let mut rules = Vec::new();
    let (mut start, mut offset, mut continued) = (None, 0, false);
    for line in text.split_inclusive('\n').chain(["."]) {
        let conditional = ["ifeq", "ifneq", "ifdef", "ifndef", "else", "endif"]
            .iter()
            .any(|word| line.trim_start().starts_with(word));
        if !(continued || conditional || line.starts_with(['\t', '#']) || line.trim().is_empty())
            || offset == text.len()
        {
            rules.extend(start.take().and_then(|start| text.get(start..offset)));
            let head = line
                .trim_start_matches('\u{feff}')
                .split_once(':')
                .filter(|(names, rest)| !names.contains('=') && !rest.trim_start_matches(':').starts_with('='));
            start =
                head.is_some_and(|(names, _)| names.split_whitespace().any(|name| name == target)).then_some(offset);
        }
        continued = line.trim_end().ends_with('\\');
        offset += line.len();
    }
    rules
}
