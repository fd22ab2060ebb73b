//! `countersign.toml`: the checks that a repository proposes, what they need, and the gaps that it accepts.

use std::collections::BTreeMap;

use countersign_format::{
    error::{Error, Result},
    json::word,
    paths,
    plan::{CheckKind, CheckOrigin, Environment, Report, ReportFormat, dependencies::EcosystemName, is_a_folder_name},
    text::parse_toml,
};
use countersign_runner::mounts::family::FAMILIES;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::{Spanned, Value};

use super::{
    Detected, Project, Proposal, ProposedSidecar, conda,
    layer::variables,
    packages_of,
    services::{self, Server, ServerKind},
};

const FILE: &str = "countersign.toml";
const MAX_LEFT_OUT: usize = 256;
const MAX_BYTES: usize = 1024 * 1024;
/// Tables that someone might expect to work. Ignoring one would run something other than what they wrote.
const REFUSED_TABLES: [&str; 10] =
    ["check", "checks", "env", "limits", "mounts", "reports", "service", "services", "toolchain", "toolchains"];
const KEYS: [&str; 10] = [
    "profile",
    "leave_out",
    "folder_name",
    "packages",
    "requirements",
    "toolchains",
    "services",
    "checks",
    "check",
    "architecture",
];
const MAX_PACKAGES: usize = 64;
const MAX_REQUIREMENTS: usize = 1000;

/// What a repository tells countersign, in at most 1 MiB. It has no say in limits or mounts. An unknown key is refused,
/// and so is a table that might be expected to work, such as `[env]` or one with `argv`; any other table is listed in the plan and
/// ignored.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "countersign.toml")]
struct File {
    /// The limits to use, if they are offered and neither the request nor the operator names any. A source too large
    /// for the default profile must get its profile from one of those.
    profile: Option<String>,
    /// Files and folders whose gaps the project accepts, relative to this file: at most 256, and no patterns.
    #[schemars(with = "Vec<String>")]
    leave_out: Vec<Spanned<String>>,
    /// What the source's folder is called, for tests that expect it. Default the repository's name, if a manifest
    /// gives its address.
    #[schemars(with = "Option<String>")]
    folder_name: Option<Spanned<String>>,
    /// From conda-forge, for every check: a name, and perhaps a version, as in "jq" or "cmake>=4". Their programs,
    /// headers and libraries come first.
    #[schemars(with = "Vec<String>")]
    packages: Vec<Spanned<String>>,
    /// For the Python project beside this file: the packages that its tests need, in place of those that would be
    /// detected. At most 1,000 lines as in requirements.txt, such as "pytest<9", "-r ci.txt" or "-e .[test]".
    #[schemars(with = "Option<Vec<String>>")]
    requirements: Option<Spanned<Vec<String>>>,
    /// The version of python, node, go, rust or java. It goes before any version file.
    #[schemars(with = "BTreeMap<String, String>")]
    toolchains: BTreeMap<String, Spanned<String>>,
    /// `postgresql` or `redis`, for every test check that has no services of its own, in place of those that CI or a
    /// compose file names. An empty table turns those off.
    #[schemars(with = "Option<BTreeMap<ServerKind, Service>>")]
    services: Option<BTreeMap<ServerKind, Spanned<Service>>>,
    /// These replace the detected checks: at most 256, each of 64 KiB and with 64 entries in a list.
    #[serde(alias = "check")]
    #[schemars(with = "Vec<Check>")]
    checks: Vec<Spanned<Check>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Service {
    /// Such as "16". Default the newest.
    version: Option<String>,
    /// On 127.0.0.1. Default 5432 or 6379.
    port: Option<u16>,
    /// PostgreSQL's superuser. Any password is accepted. Default "postgres".
    user: Option<String>,
    /// A database to make. Default the user's name.
    database: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    /// 1 to 64 letters, digits and `. _ : / @ -`.
    name: String,
    /// The program, not by an absolute path, and its arguments. No shell runs it.
    argv: Vec<String>,
    /// Default by the words of its name.
    kind: Option<CheckKind>,
    /// A committed folder, relative to this file.
    cwd: Option<String>,
    /// Variables, which the plan publishes. In PATH, `$PATH` stands for the usual folders; fetched programs come first
    /// in any case.
    #[serde(default)]
    env: Environment,
    /// The exit codes that pass. Default 0.
    ok_exit_codes: Option<Vec<u8>>,
    /// Commands that run first, in order, and must exit 0. They share the check's sandbox, folder and limits.
    #[serde(default)]
    setup: Vec<Vec<String>>,
    /// Programs that start after `setup`, and run beside the check.
    #[serde(default)]
    services: Vec<ProposedSidecar>,
    /// Files that the check writes about its tests or their coverage. XML that declares entities is refused.
    #[serde(default)]
    reports: Vec<ReportFile>,
    /// Patterns of files to keep, and to hash into the receipt.
    #[serde(default)]
    artifacts: Vec<String>,
    /// Whose packages it needs: any of python, node, cargo, go and maven. Default what its commands suggest.
    needs: Option<Vec<EcosystemName>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReportFile {
    /// May be a pattern. Several reports of coverage are added up.
    path: String,
    format: ReportFormat,
}

/// The profile that the closest file asks for. A file that cannot be read is reported where its checks are wanted.
pub fn wished_profile(project: &Project) -> Option<String> {
    parse_toml::<File>(&text(&project.nearest(&[FILE])?).ok()?).ok()?.profile
}

/// That of the closest file. A fault in it has been reported by `packages_and_services`.
pub fn folder_name(project: &Project) -> Option<String> {
    Some(parse_toml::<File>(&text(&project.nearest(&[FILE])?).ok()?).ok()?.folder_name?.into_inner())
}

/// Those of the file in that very folder, if it has any.
pub fn requirements(project: &Project) -> Result<Option<Vec<String>>> {
    let text = text(project)?;
    if !text.contains("requirements") {
        return Ok(None);
    }
    let file: File = parse_toml(&text).map_err(|cause| project.broken(FILE, &cause))?;
    if let Some(lines) = file.requirements.as_ref().filter(|lines| lines.get_ref().len() > MAX_REQUIREMENTS) {
        let line = line_at(&text, lines.span().start);
        let cause =
            format!("line {line}: there are over {MAX_REQUIREMENTS} requirements; name a file, as in \"-r ci.txt\"");
        return Err(project.broken(FILE, &cause));
    }
    Ok(file.requirements.map(Spanned::into_inner))
}

pub fn schema() -> schemars::Schema {
    schemars::schema_for!(File)
}

/// The closest file's path and its `[toolchains]`. A fault in them has been reported by `packages_and_services`.
pub fn declared_toolchains(project: &Project) -> Option<(String, BTreeMap<String, String>)> {
    let folder = project.nearest(&[FILE])?;
    let versions = parse_toml::<File>(&text(&folder).ok()?).ok()?.toolchains.into_iter();
    let versions = versions.map(|(name, version)| (name, version.into_inner()));
    Some((folder.path_of(FILE), versions.filter(|(_, version)| is_a_version(version)).collect()))
}

/// Those of the closest file, whose toolchains and folder name are checked too.
pub fn packages_and_services(project: &Project) -> Result<(Vec<String>, Option<Vec<Server>>)> {
    let Some(folder) = project.nearest(&[FILE]) else { return Ok(Default::default()) };
    let text = text(&folder)?;
    // A caller who names the checks is not held up by a file that has no say in the plan.
    if !["packages", "toolchains", "services", "folder_name"].iter().any(|key| text.contains(key)) {
        return Ok(Default::default());
    }
    let file: File = parse_toml(&text).map_err(|cause| folder.broken(FILE, &cause))?;
    let at = |offset: usize, cause: &str| folder.broken(FILE, &format!("line {}: {cause}", line_at(&text, offset)));
    for (name, version) in &file.toolchains {
        if FAMILIES.iter().all(|family| family.name != name) || !is_a_version(version.get_ref()) {
            return Err(at(
                version.span().start,
                "[toolchains] takes python, node, go, rust and java, as in node = \"22\"",
            ));
        }
    }
    if let Some(name) = file.folder_name.as_ref().filter(|name| !is_a_folder_name(name.get_ref())) {
        return Err(at(name.span().start, "folder_name takes up to 100 letters, digits and . _ -, as in \"my-app\""));
    }
    let is_unusable =
        |(count, it): &(usize, &Spanned<String>)| *count >= MAX_PACKAGES || !conda::is_a_package(it.get_ref());
    if let Some((_, package)) = file.packages.iter().enumerate().find(is_unusable) {
        let cause = format!("packages takes up to {MAX_PACKAGES} names of conda-forge packages, as in \"cmake>=4\"");
        return Err(at(package.span().start, &cause));
    }
    let server = |(kind, service): (ServerKind, Spanned<Service>)| {
        let cause = "a service takes a version such as \"16\", a port from 1024, and plain names";
        let start = service.span().start;
        server(kind, service.into_inner(), folder.path_of(FILE)).ok_or_else(|| at(start, cause))
    };
    let servers = file.services.map(|services| services.into_iter().map(server).collect()).transpose()?;
    Ok((file.packages.into_iter().map(Spanned::into_inner).collect(), servers))
}

fn server(kind: ServerKind, Service { version, port, user, database }: Service, from: String) -> Option<Server> {
    let usual = Server::new(kind, &word(&kind), from);
    let (port, user) = (port.unwrap_or(usual.port), user.unwrap_or_else(|| usual.user.clone()));
    let database = database.unwrap_or_else(|| user.clone());
    let variables = match kind {
        ServerKind::Postgresql => variables([
            ("PGHOST", "127.0.0.1"),
            ("PGPORT", &port.to_string()),
            ("PGUSER", &user),
            ("PGDATABASE", &database),
        ]),
        ServerKind::Redis => Environment::new(),
    };
    let is_usable = version.as_deref().is_none_or(is_a_version)
        && port >= 1024
        && services::is_plain(&user)
        && services::is_plain(&database);
    is_usable.then_some(Server { version, port, user, database, variables, ..usual })
}

fn is_a_version(text: &str) -> bool {
    text.len() <= 32 && text.split('.').all(|number| number.parse::<u16>().is_ok() && !number.starts_with('+'))
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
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
                let line = line_at(&text, written.span().start);
                let cause =
                    "leave_out takes files and folders of the repository, relative to this file, and no patterns";
                broken(&format!("line {line}: {cause}"))
            })?;
        Ok(if path.is_empty() { ".".to_owned() } else { path })
    };
    file.leave_out.iter().map(from_the_root).collect()
}

/// Adds the declared checks, if there are any.
pub fn detect(project: &Project, detected: &mut Detected) -> Result<()> {
    let text = text(project)?;
    let at = |offset: usize, cause: &str| project.broken(FILE, &format!("line {}: {cause}", line_at(&text, offset)));
    let top: BTreeMap<Spanned<String>, Value> = parse_toml(&text).map_err(|cause| project.broken(FILE, &cause))?;
    for (key, value) in top.iter().filter(|(key, _)| !KEYS.contains(&key.get_ref().as_str())) {
        let name = key.get_ref();
        let entry = value.get(0).unwrap_or(value);
        // One with a command is a check under a wrong name.
        if !entry.is_table()
            || entry.get("argv").is_some()
            || REFUSED_TABLES.contains(&name.to_ascii_lowercase().as_str())
        {
            return Err(at(
                key.span().start,
                &format!(
                    "unknown key `{name:.80}`, expected `profile`, `leave_out`, `folder_name`, `packages`, `requirements`, `[toolchains]`, `[services]` or `[[checks]]`"
                ),
            ));
        }
        detected.cannot(FILE, format!("the table [{name:.80}] has no part in a plan"));
    }
    let file: File = parse_toml(&text).map_err(|cause| project.broken(FILE, &cause))?;
    for check in file.checks {
        let start = check.span().start;
        let refuse = |error: Error| Error { hint: error.hint, ..at(start, &error.message) };
        let (mut check, needs) = proposal(check.into_inner(), project);
        check.validate(&detected.proposals).map_err(refuse)?;
        let folder = usable_folder(&check, project).map_err(refuse)?;
        check.needs = super::needs(&folder, &check, detected)
            .or_else(|error| if needs.is_some() { Ok(Vec::new()) } else { Err(error) })?;
        if let Some(needs) = needs {
            check.may_need_more = false;
            check.needs.retain(|need| needs.contains(&need.ecosystem()));
            for ecosystem in needs {
                if check.needs.iter().all(|need| need.ecosystem() != ecosystem) {
                    check.needs.extend(packages_of(ecosystem).map_err(refuse)?.declared(&folder, detected)?);
                }
            }
        }
        detected.proposals.push(check);
    }
    Ok(())
}

fn text(project: &Project) -> Result<String> {
    let text = project.text(FILE)?.unwrap_or_default();
    if text.len() > MAX_BYTES { Err(project.broken(FILE, "it is larger than 1 MiB")) } else { Ok(text) }
}

fn proposal(check: Check, project: &Project) -> (Proposal, Option<Vec<EcosystemName>>) {
    let Check { name, argv, kind, cwd, env, ok_exit_codes, setup, services, reports, artifacts, needs } = check;
    let kind = kind.unwrap_or_else(|| CheckKind::of_check(&name));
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
