//! From proposals to checks: each gets its folder, its program and the toolchains around it.

use std::path::Path;

use super::mounts;
use crate::{
    ecosystems::{self, Findings, Project, Proposal, shell},
    model::{
        error::{Error, Result},
        plan::{Blocked, Check, Toolchain, WORK_FOLDER},
    },
    source::{Access, utf8},
    toolchains::{FAMILIES, Family, Finder, Program},
};

/// Programs that run whatever a repository's files say, in any language.
const RUNNERS: [&str; 7] = ["make", "sh", "bash", "dash", "bats", "cmake", "ctest"];
const SHELL_OPERATORS: [&str; 8] = ["&&", "||", "|", ">", ">>", "<", "2>&1", "&"];

enum Target {
    Host(Program),
    Repository,
    Missing(Blocked),
}

pub fn resolve(findings: &mut Findings, finder: &Finder<'_>, access: &Access) -> Result<(Vec<Check>, Vec<Toolchain>)> {
    let (mut checks, mut programs, mut names) = (Vec::new(), Vec::new(), Vec::new());
    for proposal in std::mem::take(&mut findings.proposals) {
        if let Some(operator) = proposal.argv.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())) {
            findings.cannot(
                "shell",
                format!("in {}, `{operator}` is only an argument; for a shell, use sh -c '...'", proposal.name),
            );
        }
        let folder = finder.project.enter(&proposal.cwd).ok_or_else(|| {
            Error::invalid(
                format!("the folder \"{:.200}\" of {} is not in the commit", proposal.cwd, proposal.name),
                "Give a committed folder, relative to the source.",
            )
        })?;
        let target = target(proposal.argv.first().map_or("", String::as_str), &folder, finder, access)?;
        let check = check(proposal, &folder, &target)?;
        if !matches!(target, Target::Missing(_)) {
            names.extend(other_programs(&check, &folder));
        }
        if let Target::Host(program) = target {
            programs.push(program);
        }
        checks.push(check);
    }
    names.sort_unstable();
    names.dedup();
    for name in names {
        if !programs.iter().any(|program| {
            Family::of(&program.name)
                .is_some_and(|family| family.leader() == name && !family.members.contains(&program.name.as_str()))
        }) {
            programs.extend(finder.named(name)?);
        }
    }
    let mut toolchains = Vec::new();
    for (position, program) in programs.iter().enumerate() {
        if !programs[..position].contains(program) {
            toolchains.push(finder.identify(program)?);
        }
    }
    for family in
        FAMILIES.iter().filter(|family| programs.iter().any(|program| family.follows_its_leader(&program.name)))
    {
        if let Some(unmet) = finder.unmet_wish(family)? {
            findings.cannot("toolchain", unmet);
        }
    }
    Ok((checks, toolchains))
}

fn check(proposal: Proposal, folder: &Project, target: &Target) -> Result<Check> {
    let Proposal { name, kind, mut argv, env, origin, mut scripts, .. } = proposal;
    scripts.extend(ecosystems::explain(folder, &argv));
    let (program, blocked) = match target {
        Target::Host(program) => (Some(utf8(&program.path)?), None),
        Target::Repository => (argv.first().cloned(), None),
        Target::Missing(blocked) => (None, Some(blocked.clone())),
    };
    // Python finds its library by argv[0], so that must be a name that it has in the sandbox too.
    if let (Target::Host(found), Some(first)) = (target, argv.first_mut())
        && Family::of(&found.name).is_some_and(|family| family.name == "python")
    {
        let beside = found.path.with_file_name(&found.name);
        let visible = if first.contains('/') {
            Path::new(first).parent().and_then(|bin| bin.canonicalize().ok()).as_deref() == found.path.parent()
        } else {
            beside.exists()
        };
        if !visible {
            *first = utf8(&found.path)?;
        }
    }
    Ok(Check {
        name,
        kind,
        argv,
        cwd: utf8(folder.folder())?,
        env,
        ok_exit_codes: vec![0],
        origin,
        program,
        scripts,
        blocked,
    })
}

fn target(word: &str, folder: &Project, finder: &Finder<'_>, access: &Access) -> Result<Target> {
    let missing = |reason: String, fix: String| Target::Missing(Blocked { reason, fix });
    if !word.contains('/') {
        return Ok(finder.named(word)?.map_or_else(
            || {
                missing(
                    format!("{word:.80} is not installed"),
                    format!("Install {word:.80}, or put its folder on PATH, and plan again."),
                )
            },
            Target::Host,
        ));
    }
    if Path::new(word).starts_with(WORK_FOLDER) && !Path::new(word).exists() {
        return Ok(Target::Repository);
    }
    if word.starts_with('/') {
        // An agent may not have any executable file of the user's mounted, or learn that it exists.
        let permitted = |program: &Program| {
            program.installed || mounts::is_system(&program.path) || matches!(access, Access::Operator)
        };
        return Ok(finder.at(word).filter(permitted).map_or_else(
            || {
                missing(
                    format!("{word:.200} is not an installed program"),
                    "Name a program on PATH, or one in the commit as ./PATH.".to_owned(),
                )
            },
            Target::Host,
        ));
    }
    Ok(match (folder.has_program(word), folder.has(word)) {
        (true, _) => Target::Repository,
        (false, true) => missing(
            format!("{word:.200} is not executable in the commit"),
            format!("Run `git add --chmod=+x {word:.200}`, and commit."),
        ),
        (false, false) => {
            missing(format!("{word:.200} is not in the commit"), "Commit it, or correct the path.".to_owned())
        }
    })
}

/// The language toolchains that a check may start: those that it names, and under a runner those of the project.
fn other_programs(check: &Check, folder: &Project) -> Vec<&'static str> {
    let texts = check.argv.iter().chain(check.scripts.iter().filter_map(|script| script.text.as_ref()));
    let words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c)));
    let program = check.argv.first().map_or("", String::as_str);
    let opaque = RUNNERS.contains(&shell::file_name(program)) || (program.contains('/') && !program.starts_with('/'));
    let mut families: Vec<&Family> = words.filter_map(Family::of).collect();
    families.extend(FAMILIES.iter().filter(|family| opaque && family.manifests.iter().any(|file| folder.has(file))));
    families.into_iter().flat_map(|family| family.companions.iter().copied().chain([family.leader()])).collect()
}
