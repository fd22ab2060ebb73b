//! A plan as a human reads it: whole, with nothing cut, or as the approval screen.
//!
//! The digest is left to the caller, who shows it in the phrase.

mod base;
mod dependencies;
mod screen;

use std::{collections::BTreeSet, fmt::Display};

use countersign_format::{
    json::word,
    paths,
    plan::{
        Check, CheckOrigin, Environment, Limits, NAMED_CLONES, NamedContract, Plan, Protection, Script, Sidecar, Step,
    },
    run::{Origin, PlanView},
    text::SafeText,
    units::{self, counted},
};

pub use self::screen::{SHORT_SCRIPT_LINES, screen};

const WIDTH: usize = 80;
const LABEL: usize = 13;

#[derive(Default)]
struct Page(String);

pub fn describe(PlanView { plan, origin }: &PlanView) -> String {
    let mut page = Page::default();
    page.row("Source", SafeText::line(&origin.source));
    page.row("Commit", &plan.commit);
    if let Some(work) = &plan.worktree {
        page.row("Snapshot", format!("of {work}"));
    }
    if let Some(git) = &plan.git_folder {
        let tag = git.tag.as_ref().map(|tag| {
            format!(", {} after the tag {}", counted(tag.commits_since, "commit"), SafeText::line(&tag.name))
        });
        page.row(".git", format!("holds only this commit{}", tag.unwrap_or_default()));
    }
    page.row(
        "Tree",
        format!("{} ({}, {})", plan.tree, counted(plan.snapshot.files, "file"), units::bytes(plan.snapshot.bytes)),
    );
    if let Some(name) = &plan.folder_name {
        page.row("Folder", SafeText::line(&format!("{NAMED_CLONES}/{name}")));
    }
    page.row("Profile", SafeText::line(&plan.profile));
    page.words("Limits", limits(plan), ", ");
    for (position, toolchain) in plan.toolchains.iter().enumerate() {
        let version = toolchain.version.as_deref().map(|version| format!(" {version}")).unwrap_or_default();
        page.row(
            if position == 0 { "Toolchains" } else { "" },
            SafeText::line(&format!("{}{version} at {}", toolchain.name, toolchain.path)),
        );
        page.row("", format!("  {}", toolchain.sha256));
    }
    page.words("Environment", variables(&plan.environment), " ");
    page.words("Can read", plan.mounts.read_only.iter().map(|path| SafeText::command([path])), " ");
    page.words("Except", plan.mounts.hidden.iter().map(|path| SafeText::command([path])), " ");
    plan.dependencies.iter().for_each(|layer| page.dependencies(layer));
    for (position, check) in plan.checks.iter().enumerate() {
        page.0 += &format!(
            "\nCheck {} of {}: {} ({})\n",
            position + 1,
            plan.checks.len(),
            SafeText::line(&check.name),
            word(&check.kind)
        );
        page.check(check);
    }
    if plan.checks.is_empty() {
        page.0 += "\nNo check was detected. Name one with --check 'NAME=COMMAND'.\n";
    }
    plan.base.iter().for_each(|base| page.base(base, plan));
    if let Some(why) = &origin.not_compared {
        page.0 += &format!("\nBase         none, as {}\n", SafeText::line(why));
    }
    page.list("Not covered by this plan", not_covered(plan).into_iter());
    page.warnings(plan, origin);
    page.0
}

/// But for what a gap already says.
fn not_covered(plan: &Plan) -> Vec<SafeText> {
    let gaps = || plan.gaps.open.iter().chain(&plan.gaps.accepted).chain(&plan.gaps.out_of_scope);
    let others = plan.unsupported.iter().filter(|it| !gaps().any(|gap| gap.reason.starts_with(&it.reason)));
    others.map(|it| SafeText::line(&format!("{}: {}", it.stage, it.reason))).collect()
}

fn main_limits(plan: &Plan) -> Vec<String> {
    let Limits { cpu_millicores, memory_bytes, tasks, wall_ms, .. } = plan.limits;
    let enforced = |protection, text: String| plan.isolation.has(protection).then_some(text);
    let limits = [
        enforced(Protection::CpuLimit, units::cpus(cpu_millicores)),
        enforced(Protection::MemoryLimit, format!("{} of memory", units::bytes(memory_bytes))),
        enforced(Protection::TaskLimit, counted(tasks, "task")),
        Some(units::duration(wall_ms)),
        Some("no network".to_owned()),
    ];
    limits.into_iter().flatten().collect()
}

fn limits(plan: &Plan) -> Vec<String> {
    let Limits { processors, scratch_bytes, output_bytes, flood_bytes, .. } = plan.limits;
    let mut limits = main_limits(plan);
    limits.push(counted(processors, "core"));
    limits.extend(
        plan.isolation.has(Protection::Namespaces).then(|| format!("{} of scratch", units::bytes(scratch_bytes))),
    );
    limits.push(format!("{} of output kept (stopped at {})", units::bytes(output_bytes), units::bytes(flood_bytes)));
    limits
}

/// A script that differs from the one which was approved last.
pub fn changed_script(script: &Script) -> String {
    let mut page = Page::default();
    page.script(script);
    page.0
}

fn variables(env: &Environment) -> impl Iterator<Item = String> {
    env.iter().map(|(name, value)| format!("{}={}", SafeText::line(name), SafeText::command([value])))
}

/// With its program, unless that is simply what its first word names.
fn shown(Step { program, argv }: &Step) -> String {
    let name = |path| paths::unversioned(paths::name(path));
    let command = SafeText::command(argv).to_string();
    match argv.first() {
        Some(first) if first == program || program.starts_with("/usr/bin/") && name(first) == name(program) => command,
        _ => format!("{command}  (by {})", SafeText::command([program])),
    }
}

impl Page {
    fn check(&mut self, check: &Check) {
        check.services.iter().filter(|it| it.starts_first).for_each(|service| self.service(service));
        check.setup.iter().for_each(|step| self.row("  First", shown(step)));
        check.services.iter().filter(|it| !it.starts_first).for_each(|service| self.service(service));
        self.row("  Command", SafeText::command(&check.argv));
        self.choices(check);
        if let Some(program) = &check.program {
            self.row("  Program", SafeText::command([program]));
        }
        self.words("  Packages", check.dependencies.iter().map(|name| SafeText::line(name)), ", ");
        match &check.origin {
            CheckOrigin::Caller => self.row("  From", "named by whoever asked for this plan"),
            CheckOrigin::Detection { from } => self.row("  From", SafeText::line(from)),
            CheckOrigin::Unknown => self.row("  From", "a place that this release does not know"),
        }
        check.scripts.iter().for_each(|script| self.script(script));
        self.obstacle(check);
    }

    /// What was chosen for a check beside its commands.
    fn choices(&mut self, check: &Check) {
        // A policy is met by what was declared, so any of it that is not among the above is shown too.
        let services = check.services.iter().flat_map(|service| [&service.start.argv, &service.ready.argv]);
        let planned: Vec<_> = check.setup.iter().map(|step| &step.argv).chain(services).collect();
        if let Some(declared) = &check.declared {
            let earlier = declared.commands().take(declared.commands().count() - 1);
            let unplanned = earlier.filter(|argv| !planned.contains(argv));
            for argv in unplanned.chain((declared.argv != check.argv).then_some(&declared.argv)) {
                self.row("  Counts as", SafeText::command(argv));
            }
        }
        self.words("  With", variables(&check.env), " ");
        if check.cwd != "." {
            self.row("  In", SafeText::command([&check.cwd]));
        }
        self.words(
            "  Reads",
            check
                .reports
                .iter()
                .map(|report| format!("{} ({})", SafeText::command([&report.path]), word(&report.format))),
            ", ",
        );
        self.words("  Keeps", check.artifacts.iter().map(|pattern| SafeText::command([pattern])), " ");
        if check.ok_exit_codes != [0] {
            self.words("  Passes on", check.ok_exit_codes.iter().map(|code| format!("exit {code}")), ", ");
        }
    }

    fn script(&mut self, script: &Script) {
        let unshown = if script.text.is_none() { " (binary, or over 8 KiB: read it in the commit)" } else { "" };
        self.row("  Script", format!("{}{unshown}", SafeText::line(&script.source)));
        for line in script.text.iter().flat_map(|text| text.split('\n')) {
            self.row("", format!("| {}", SafeText::block(line)));
        }
    }

    fn obstacle(&mut self, check: &Check) {
        if let Some(blocked) = &check.blocked {
            self.row("  BLOCKED", SafeText::line(&format!("{}. {}", blocked.reason, blocked.fix)));
        }
    }

    /// What is out of the ordinary. It ends both the screen and the whole plan.
    fn warnings(&mut self, plan: &Plan, origin: &Origin) {
        plan.contract.iter().for_each(|contract| self.contract(contract));
        let left_out = plan.affected.iter().flat_map(|affected| {
            let more = affected.left_out_files.saturating_sub(affected.left_out.len() as u64);
            let named = affected.left_out.iter().map(|path| SafeText::line(path).to_string());
            named.chain((more > 0).then(|| format!("and {more} more")))
        });
        self.list("Tests left out, as the change does not reach them", left_out.collect::<Vec<_>>().into_iter());
        for (title, gaps) in [
            ("Tests that these checks leave out", &plan.gaps.out_of_scope),
            ("Gaps that leave_out accepts", &plan.gaps.accepted),
            ("GAPS: with these, the verdict is at best incomplete", &plan.gaps.open),
        ] {
            self.list(title, gaps.iter().map(|gap| SafeText::line(gap.with_its_remedy())));
        }
        if !plan.gaps.open.is_empty() {
            let paths: BTreeSet<&String> =
                plan.leave_out.iter().chain(plan.gaps.open.iter().map(|gap| &gap.path)).collect();
            self.0 += "  To accept them, start countersign.toml at the root, and any policy, with:\n";
            self.0 += &format!("    {}\n", SafeText::line(&format!("leave_out = {:?}", Vec::from_iter(paths))));
        }
        self.words("Accepts gaps", plan.leave_out.iter().map(|path| SafeText::command([path])), " ");
        self.acceptances(plan);
        self.list("REDUCED ISOLATION", plan.isolation.missing.iter().map(|missing| missing.consequence()));
        self.list(
            "CI WOULD REFUSE this run alone",
            origin.policy_warnings.iter().map(|warning| SafeText::line(warning)),
        );
        if origin.uncommitted_excluded && plan.worktree.is_some() {
            self.0 += "\nThe working tree has edits made since this snapshot. They are NOT in this plan.\n";
        } else if origin.uncommitted_excluded {
            self.0 += "\nThe working tree has uncommitted changes. They are NOT in this plan.\n";
        }
    }

    fn service(&mut self, service: &Sidecar) {
        self.row("  Service", format!("{}: {}", SafeText::line(&service.name), shown(&service.start)));
        self.row("    until", shown(&service.ready));
    }

    fn contract(&mut self, contract: &NamedContract) {
        self.0 += &format!("\nContract     {}\n", contract.fingerprint);
        self.row("  Promise", SafeText::line(&contract.summary));
        self.words("  Paths", contract.paths.iter().map(|path| SafeText::command([path])), " ");
        self.row("  Base", &contract.base);
        self.list("Accepted by a human", contract.accepted.iter().map(|line| SafeText::line(line)));
        self.list("NOT YET REVIEWED", contract.findings.iter().map(|line| SafeText::line(line)));
    }

    fn row(&mut self, label: &str, text: impl Display) {
        self.0 += &format!("{label:LABEL$}{text}\n");
    }

    /// Breaks lines only between items.
    fn words(&mut self, label: &str, items: impl IntoIterator<Item = impl Display>, separator: &str) {
        let mut lines: Vec<String> = Vec::new();
        for item in items.into_iter().map(|item| item.to_string()) {
            match lines.last_mut() {
                Some(line) if LABEL + line.len() + separator.len() + item.len() < WIDTH => {
                    *line += &format!("{separator}{item}")
                }
                Some(line) => {
                    *line += separator.trim_end();
                    lines.push(item);
                }
                None => lines.push(item),
            }
        }
        for (position, line) in lines.iter().enumerate() {
            self.row(if position == 0 { label } else { "" }, line);
        }
    }

    fn list(&mut self, title: &str, items: impl ExactSizeIterator<Item = impl Display>) {
        if items.len() > 0 {
            self.0 += &format!("\n{title}\n");
            items.for_each(|item| self.0 += &format!("  - {item}\n"));
        }
    }
}
