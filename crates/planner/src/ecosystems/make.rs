//! Makefiles with a `test` or `check` target.

use countersign_format::{
    error::Result,
    plan::{CheckKind, Gap, GapKind, Script, accepted_by},
};

use super::{Command, Detected, Ecosystem, Need, Project, Proposal, kinds, shell, suites, workflows};

/// In the order in which make looks for them.
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const MAX_SHOWN_TARGETS: usize = 20;
const FORCE: &str = "--eval=.PHONY:";

pub struct Make;

impl Ecosystem for Make {
    fn detect(&self, project: &Project, detected: &mut Detected) -> Result<()> {
        let Some(file) = makefile(project) else { return Ok(()) };
        let text = project.text(file)?.unwrap_or_default();
        let Some(target) = ["test", "check", "tests"].into_iter().find(|target| !rules(&text, target).is_empty())
        else {
            return Ok(());
        };
        if detected.has_tests() {
            let path = project.path_of(file);
            let more = beyond_the_checks(&recipes(project, &shell::words(&["make", target])), project, detected);
            if more != More::TestScripts || accepted_by(&path, &detected.leave_out).is_some() {
                if more != More::Nothing {
                    let what = format!("`make {target}` runs something that no check runs");
                    detected.gap(Gap::new(GapKind::DroppedStep, &path, &what, suites::REMEDY));
                }
                let reason =
                    format!("`make {target}` is not planned beside the other checks; name it with --check to run it");
                detected.cannot("make", reason);
                return Ok(());
            }
        }
        // A file or folder of the target's name would be up to date. `-B` would also remake the committed files that the
        // tests compare with.
        let forced = format!("{FORCE}{target}");
        let is_shadowed = project.has(target) && !is_phony(&text, target);
        let argv: &[&str] = if is_shadowed { &["make", &forced, target] } else { &["make", target] };
        let mut check = Proposal::detected(&format!("make-{target}"), argv, format!("target {target} in {file}"));
        check.needs = super::needs(project, &check, detected)?;
        detected.proposals.push(check);
        Ok(())
    }

    /// The rules of each named target, and of all that those depend on.
    fn explain(&self, project: &Project, argv: &[String]) -> Vec<Script> {
        let Some(call) = Call::parse(project, argv) else { return Vec::new() };
        let shown = |file: &&str| {
            let source = call.folder.path_of(file);
            let Some(text) = call.folder.raw_text(file).flatten() else { return vec![Script { source, text: None }] };
            let found = if call.other_options { Vec::new() } else { reached(&source, &text, &call.targets) };
            // With an option, no target or no plain rule for it, only the whole file is sure to hold what runs.
            if found.is_empty() { vec![shell::script(source, &text)] } else { found }
        };
        call.files.iter().flat_map(shown).collect()
    }

    /// Make needs no package, but a caller's `make test` can do nothing and pass, which the plan must say.
    fn needs(&self, project: &Project, command: &Command<'_>, detected: &mut Detected) -> Result<Option<Need>> {
        let Some(call) = Call::parse(project, command.argv).filter(|call| !call.always) else { return Ok(None) };
        let text: String = call.files.iter().map(|file| call.folder.glance(file)).collect();
        for target in call.targets.iter().filter(|target| call.folder.has(target) && !is_phony(&text, target)) {
            let is_remade = |needed: &str| !call.folder.has(needed) || is_phony(&text, needed);
            if !prerequisites(&rules(&text, target)).any(is_remade) {
                let what = format!("{target:.80} is committed and not .PHONY, so make runs nothing");
                let remedy = format!("Call make with {FORCE}{target:.80}");
                detected.gap(Gap::new(GapKind::TestsNotStarted, &call.folder.path_of(target), &what, &remedy));
                detected.cannot("make", what);
            }
        }
        Ok(None)
    }
}

/// What a recipe does, besides being another way to start the checks that are planned.
#[derive(PartialEq)]
enum More {
    Nothing,
    /// Only committed scripts that test. They may rely on make's variables and order, so the whole target is a check.
    TestScripts,
    Unknown,
}

fn beyond_the_checks(recipes: &str, project: &Project, detected: &Detected) -> More {
    let tools = |check: &Proposal| kinds::tools_like(&check.argv);
    let planned: Vec<&str> = detected.proposals.iter().flat_map(tools).collect();
    let scripts = detected.proposals.iter().flat_map(|check| &check.scripts).filter_map(|script| script.text.as_ref());
    let cmake = if planned.contains(&"ctest") { project.glance("CMakeLists.txt") } else { String::new() };
    let texts =
        scripts.map(String::as_str).chain(cmake.split("add_test").skip(1).filter_map(|it| it.split(')').next()));
    let called: Vec<&str> =
        texts.flat_map(|text| text.split([' ', '\t', '\n', '\r', '('])).map(shell::file_name).collect();
    let wraps = |command: &str| {
        let is_called =
            command.split(' ').next().is_some_and(|it| it.contains('/') && called.contains(&shell::file_name(it)));
        let command = command.to_ascii_lowercase();
        let mut words = command.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
        is_called
            || words.any(|word| {
                planned
                    .iter()
                    .any(|tool| word.strip_prefix(tool).is_some_and(|rest| ["", "test", "cmd"].contains(&rest)))
            })
    };
    let commands: Vec<&str> = recipes.split(['\n', '&', ';']).map(str::trim).filter(|it| !it.is_empty()).collect();
    let (wrapping, others): (Vec<&str>, Vec<&str>) = commands.into_iter().partition(|command| wraps(command));
    let is_a_test = |command: &&str| workflows::kind_of(command) == CheckKind::Test;
    let is_a_script = |command: &&str| {
        shell::plain(command)
            .and_then(|(_, argv)| shell::script_file(project, &argv))
            .is_some_and(|it| it.text.is_some())
    };
    if others.is_empty() || !wrapping.is_empty() && !others.iter().any(is_a_test) {
        More::Nothing
    } else if !wrapping.is_empty() && !recipes.contains('$') && others.iter().all(|it| is_a_test(it) && is_a_script(it))
    {
        More::TestScripts
    } else {
        More::Unknown
    }
}

/// The recipe lines that a call of make in this folder reaches.
pub fn recipes(project: &Project, argv: &[String]) -> String {
    let Some(call) = Call::parse(project, argv).filter(|call| call.folder == *project) else { return String::new() };
    let rules = call.files.iter().flat_map(|file| reached(file, &project.glance(file), &call.targets));
    let text = rules.filter_map(|rule| rule.text).collect::<Vec<_>>().join("\n");
    let lines = text.lines().filter_map(|line| line.strip_prefix('\t'));
    lines.map(|line| line.trim_start_matches(['@', '-', '+'])).collect::<Vec<_>>().join("\n")
}

struct Call<'a> {
    folder: Project,
    files: Vec<&'a str>,
    targets: Vec<&'a str>,
    always: bool,
    other_options: bool,
}

impl<'a> Call<'a> {
    fn parse(project: &Project, argv: &'a [String]) -> Option<Self> {
        let mut words = argv.iter().map(String::as_str);
        words.next().filter(|program| ["make", "gmake"].contains(&shell::file_name(program)))?;
        let folder = project.clone();
        let mut call = Self { folder, files: Vec::new(), targets: Vec::new(), always: false, other_options: false };
        while let Some(word) = words.next() {
            if word.starts_with(FORCE) && !word.contains(|c: char| c.is_whitespace() || "$;".contains(c)) {
                call.always = true;
                continue;
            }
            let (option, attached) = match word.strip_prefix('-') {
                Some(long) if long.starts_with('-') => word.split_once('=').unwrap_or((word, "")),
                // Letters may be run together, as in -sC, up to one that takes a value.
                Some(short) => match short.find(['C', 'f', 'I', 'o', 'W', 'E', 'O']) {
                    Some(at) => short[at..].split_at(1),
                    None => (word, ""),
                },
                None => {
                    call.targets.push(word);
                    continue;
                }
            };
            let mut value = || if attached.is_empty() { words.next() } else { Some(attached) };
            match option {
                "C" | "--directory" => call.folder = call.folder.enter(value()?)?,
                "f" | "--file" | "--makefile" => call.files.push(value()?),
                "-B" | "--always-make" => call.always = true,
                _ => call.other_options = true,
            }
        }
        if call.files.is_empty() {
            call.files.extend(makefile(&call.folder));
        }
        Some(call)
    }
}

fn reached<'a>(source: &str, text: &'a str, targets: &[&'a str]) -> Vec<Script> {
    let (mut targets, mut scripts) = (targets.to_vec(), Vec::new());
    for next in 0..MAX_SHOWN_TARGETS {
        let Some(&target) = targets.get(next) else { break };
        let found = rules(text, target);
        for needed in prerequisites(&found).take(MAX_SHOWN_TARGETS) {
            if !targets.contains(&needed) {
                targets.push(needed);
            }
        }
        scripts
            .extend((!found.is_empty()).then(|| shell::script(format!("{source}: target {target}"), &found.concat())));
    }
    scripts
}

fn prerequisites<'a>(rules: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let heads = rules.iter().filter_map(|rule| rule.lines().next()?.split_once(':'));
    heads.flat_map(|(_, needs)| needs.split_whitespace())
}

fn is_phony(text: &str, target: &str) -> bool {
    prerequisites(&rules(&text.replace("\\\n", " "), ".PHONY")).any(|name| name == target)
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
