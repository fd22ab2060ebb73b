//! Go modules and workspaces.

use super::{Command, Findings, Need, Project, Proposal, suites};
use crate::model::{
    error::Result,
    plan::{Gap, GapKind},
};

/// Build tags that Go sets by itself for a system, a processor or a way of building, or that mean "never".
const AUTOMATIC_TAGS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 \
    solaris unix wasip1 windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x \
    wasm cgo gc gccgo race msan asan ignore tools appengine tinygo purego gofuzz";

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
        note_tagged_tests(module, findings);
        check.needs.extend(declared(module, findings)?);
        findings.proposals.push(Proposal { cwd, ..check });
    }
    Ok(())
}

pub fn needs(project: &Project, command: &Command<'_>, findings: &mut Findings) -> Result<Option<Need>> {
    match command.argv {
        [program, subcommand, ..] if program == "go" && !["version", "env", "fmt"].contains(&subcommand.as_str()) => {
            if subcommand == "test" && !command.argv.iter().chain(command.env.values()).any(|it| it.contains("-tags")) {
                note_tagged_tests(project, findings);
            }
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
    findings.foreign("Go", &module.path_of("go.mod"), &replaced);
    Ok(Some(Need::Go { folder: module.path_of(".") }))
}

/// As `a_windows` is, by its name alone.
pub fn is_for_one_platform(stem: &str) -> bool {
    stem.rsplit_once('_').is_some_and(|(_, last)| last != "linux" && is_automatic(last))
}

fn is_automatic(tag: &str) -> bool {
    tag.starts_with("go1") || tag.starts_with("goexperiment") || AUTOMATIC_TAGS.split_whitespace().any(|it| it == tag)
}

/// Tests that are built only when a tag of the project's own is given.
fn note_tagged_tests(module: &Project, findings: &mut Findings) {
    for file in suites::own_files(module, |name| name.ends_with("_test.go")) {
        let text = module.glance(&file);
        let constraint = text.lines().find_map(|line| line.strip_prefix("//go:build "));
        let needed = constraint.filter(|it| !it.contains("||") && !it.contains("!(") && text.contains("\nfunc Test"));
        let mut tags = needed.into_iter().flat_map(|it| it.split("&&")).map(|tag| tag.trim_matches([' ', '(', ')']));
        if let Some(tag) = tags.find(|tag| !tag.starts_with('!') && !is_automatic(tag)) {
            let path = module.path_of(&file);
            let what = format!("the tests in {path} need the build tag {tag:.80}");
            findings.gap(Gap::new(GapKind::TestFile, &path, &what, "Add a check with -tags to countersign.toml"));
        }
    }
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
