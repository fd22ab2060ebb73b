//! `countersign.toml`: the checks that a repository proposes, the gaps that it accepts, and the profile that it would like.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Findings, Project, Proposal, ProposedService, cargo, go, kinds, node, python};
use crate::model::{
    dependencies::Ecosystem,
    error::{Error, Result},
    paths,
    plan::{CheckKind, CheckOrigin, Environment, Report, ReportFormat},
    text::parse_toml,
};

const FILE: &str = "countersign.toml";
const MAX_LEFT_OUT: usize = 256;
const MAX_BYTES: usize = 1024 * 1024;
/// Tables that someone might expect to work. Ignoring one would run something other than what they wrote.
const REFUSED_TABLES: [&str; 10] =
    ["check", "checks", "env", "limits", "mounts", "reports", "service", "services", "toolchain", "toolchains"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    profile: Option<String>,
    leave_out: Vec<Spanned<String>>,
    #[serde(alias = "check")]
    checks: Vec<Spanned<Check>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Check {
    name: String,
    argv: Vec<String>,
    kind: Option<CheckKind>,
    cwd: Option<String>,
    #[serde(default)]
    env: Environment,
    ok_exit_codes: Option<Vec<u8>>,
    #[serde(default)]
    setup: Vec<Vec<String>>,
    #[serde(default)]
    services: Vec<ProposedService>,
    #[serde(default)]
    reports: Vec<ReportFile>,
    #[serde(default)]
    artifacts: Vec<String>,
    /// None leaves it to the commands.
    needs: Option<Vec<Ecosystem>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReportFile {
    path: String,
    format: ReportFormat,
}

/// The profile that the closest file asks for. A file that cannot be read is reported where its checks are wanted.
pub fn wished_profile(project: &Project) -> Option<String> {
    parse_toml::<File>(&text(&project.nearest(&[FILE])?).ok()?).ok()?.profile
}

/// The paths of the closest file, from the root of the repository.
pub fn leave_out(project: &Project) -> Result<Vec<String>> {
    let Some(folder) = project.nearest(&[FILE]) else { return Ok(Vec::new()) };
    let text = text(&folder)?;
    // A caller who names the checks is not held up by a file that has no say in the plan.
    if !text.contains("leave_out") {
        return Ok(Vec::new());
    }
    let hint = "Correct the file. leave_out stands once, above the first table, as in: leave_out = [\"e2e\", \"web\"]";
    let broken = |cause: &str| Error { hint: hint.to_owned(), ..folder.broken(FILE, cause) };
    let file: File = parse_toml(&text).map_err(|cause| broken(&cause))?;
    if file.leave_out.len() > MAX_LEFT_OUT {
        return Err(broken(&format!("leave_out has more than {MAX_LEFT_OUT} paths; name their folders")));
    }
    let from_the_root = |written: &Spanned<String>| {
        let path = paths::follow(&folder.path_of("."), written.get_ref().trim_end_matches("/**"));
        let path =
            path.filter(|path| !path.contains(['*', '?']) && !written.get_ref().is_empty()).ok_or_else(|| {
                let line = text[..written.span().start].matches('\n').count() + 1;
                let cause =
                    "leave_out takes files and folders of the repository, relative to this file, and no patterns";
                broken(&format!("line {line}: {cause}"))
            })?;
        Ok(if path.is_empty() { ".".to_owned() } else { path })
    };
    file.leave_out.iter().map(from_the_root).collect()
}

/// Adds the declared checks, if there are any.
pub fn detect(project: &Project, findings: &mut Findings) -> Result<()> {
    let text = text(project)?;
    let at = |offset: usize, cause: &str| {
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        project.broken(FILE, &format!("line {line}: {cause}"))
    };
    let top: BTreeMap<Spanned<String>, Value> = parse_toml(&text).map_err(|cause| project.broken(FILE, &cause))?;
    for (key, value) in top.iter().filter(|(key, _)| {
        !["profile", "leave_out", "checks", "check", "architecture"].contains(&key.get_ref().as_str())
    }) {
        let name = key.get_ref();
        if !value.get(0).unwrap_or(value).is_table() || REFUSED_TABLES.contains(&name.to_ascii_lowercase().as_str()) {
            return Err(at(
                key.span().start,
                &format!("unknown key `{name:.80}`, expected `profile`, `leave_out` or `[[checks]]`"),
            ));
        }
        findings.cannot(FILE, format!("the table [{name:.80}] has no part in a plan"));
    }
    let file: File = parse_toml(&text).map_err(|cause| project.broken(FILE, &cause))?;
    for check in file.checks {
        let start = check.span().start;
        let refuse = |error: Error| Error { hint: error.hint, ..at(start, &error.message) };
        let (mut check, needs) = proposal(check.into_inner(), project);
        check.validate(&findings.proposals).map_err(refuse)?;
        let folder = usable_folder(&check, project).map_err(refuse)?;
        check.needs = super::needs(&folder, &check, findings)
            .or_else(|error| if needs.is_some() { Ok(Vec::new()) } else { Err(error) })?;
        if let Some(needs) = needs {
            check.may_need_more = false;
            check.needs.retain(|need| needs.contains(&need.ecosystem()));
            for ecosystem in needs {
                let declared = match ecosystem {
                    _ if check.needs.iter().any(|need| need.ecosystem() == ecosystem) => continue,
                    Ecosystem::Python => python::declared,
                    Ecosystem::Node => node::declared,
                    Ecosystem::Cargo => cargo::declared,
                    Ecosystem::Go => go::declared,
                };
                check.needs.extend(declared(&folder, findings)?);
            }
        }
        findings.proposals.push(check);
    }
    Ok(())
}

fn text(project: &Project) -> Result<String> {
    let text = project.text(FILE)?.unwrap_or_default();
    if text.len() > MAX_BYTES { Err(project.broken(FILE, "it is larger than 1 MiB")) } else { Ok(text) }
}

fn proposal(check: Check, project: &Project) -> (Proposal, Option<Vec<Ecosystem>>) {
    let Check { name, argv, kind, cwd, env, ok_exit_codes, setup, services, reports, artifacts, needs } = check;
    let kind = kind.unwrap_or_else(|| kinds::of_check(&name));
    let proposal = Proposal {
        cwd: cwd.unwrap_or_else(|| ".".to_owned()),
        ok_exit_codes: ok_exit_codes.unwrap_or_else(|| vec![0]),
        reports: reports.into_iter().map(|ReportFile { path, format }| Report { path, format }).collect(),
        env,
        setup,
        services,
        artifacts,
        ..Proposal::new(&name, kind, argv, CheckOrigin::Detection { from: project.path_of(FILE) })
    };
    (proposal, needs)
}

/// An absolute program would be mounted from the host, which only a caller may ask for.
fn usable_folder(check: &Proposal, project: &Project) -> Result<Project> {
    if let Some(program) = check.commands().filter_map(|argv| argv.first()).find(|program| program.starts_with('/')) {
        return Err(Error::invalid(
            format!("a repository cannot name a program by its absolute path, as {program:.120} is"),
            "Name a program on PATH, or one in the commit as ./PATH.",
        ));
    }
    project.enter(&check.cwd).filter(|_| !check.cwd.starts_with('/')).ok_or_else(|| {
        let message = format!("the folder \"{:.120}\" of {} is not in the commit", check.cwd, check.name);
        Error::invalid(message, "Give a committed folder, relative to this file.")
    })
}
