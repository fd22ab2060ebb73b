//! What CI gives its tests and a check does not. A test may skip itself for want of it, and then the pass has a gap.

use countersign_format::plan::{Gap, GapKind, Language};

use super::{Detected, Project, Proposal, suites, system_programs, test_jobs::TestJob};

/// How many lines may lie between a skip and the word that says what it is for.
const NEAR: usize = 3;
const MAX_WANTS: usize = 64;
const SKIPPING: [&str; 4] = ["skip", "xfail", "runif", "#[ignore"];
/// Any host that runs checks has these.
const USUAL_PACKAGES: [&str; 8] = ["python", "build", "git", "gcc", "make", "curl", "pkg", "node"];
/// A variable with one of these words turns tests off.
const TURNS_OFF: [&str; 4] = ["SKIP", "NO", "DISABLE", "WITHOUT"];

/// Something that a job has.
struct Want<'a> {
    job: &'a TestJob,
    /// In lower case, as a test that looks for it would name it.
    word: String,
    step: String,
    remedy: &'static str,
}

/// `step` completes "The workflow ...".
pub fn note_step(step: &str, remedy: &str, job: &TestJob, check: &mut Proposal, detected: &mut Detected) {
    let what = format!("{} {step} before the tests, and {} does not", job.file, check.name);
    detected.cannot("ci", format!("{what}. That is a gap if a test is skipped"));
    let gap = Gap::new(GapKind::DroppedStep, &job.file, &format!("tests were skipped; {what}"), remedy);
    check.gap_if_skipping.get_or_insert(gap);
}

/// Most system packages and variables are not for the tests, so one counts only if a test names it where it skips.
/// Each job comes with the names of the project's variables that it sets.
pub fn note_wants(jobs: &[(&TestJob, Vec<String>)], folder: &Project, check: &mut Proposal, detected: &mut Detected) {
    let mut wants = Vec::new();
    for (job, variables) in jobs {
        wants.extend(of_the_system(job, check));
        wants.extend(variables.iter().filter_map(|name| of_a_variable(name, job, check)));
    }
    wants.truncate(MAX_WANTS);
    let skips = if wants.is_empty() { String::new() } else { text_near_skips(folder) };
    if let Some(want) = wants.iter().find(|want| skips.contains(&want.word)) {
        note_step(&want.step, want.remedy, want.job, check, detected);
    }
}

fn of_the_system<'a>(job: &'a TestJob, check: &Proposal) -> Vec<Want<'a>> {
    let makes_locales = job.commands().any(|it| it.contains("locale-gen") || it.contains(" language-pack-"));
    let locales = makes_locales.then(|| {
        let (word, step) = ("locale".to_owned(), "makes locales".to_owned());
        Want { job, word, step, remedy: "Make them with `localedef` in the check's `setup`" }
    });
    let want = |package: &String| {
        let name = package.trim_start_matches("python3-").trim_start_matches("lib");
        let word = name.split(|c: char| !c.is_ascii_lowercase()).next()?.to_owned();
        let is_given = USUAL_PACKAGES.contains(&word.as_str())
            || check.system_packages.programs().any(|known| known.in_debian == package)
            || check.servers.iter().any(|server| server.packages().iter().any(|it| it.starts_with(&word)));
        let remedy = "Name its conda-forge package under `packages` in countersign.toml, with the check";
        (word.len() >= 3 && !is_given).then(|| Want { job, word, step: format!("installs {package:.100}"), remedy })
    };
    locales.into_iter().chain(system_programs::installed_by(job).iter().filter_map(want)).collect()
}

fn of_a_variable<'a>(name: &str, job: &'a TestJob, check: &Proposal) -> Option<Want<'a>> {
    let is_given = check.env.contains_key(name) || check.servers.iter().any(|it| it.variables.contains_key(name));
    let turns_off = name.split('_').any(|word| TURNS_OFF.contains(&word));
    let (step, remedy) = (format!("sets {name:.100}"), "Declare the check in countersign.toml, with that in its `env`");
    (name.len() >= 4 && !is_given && !turns_off).then(|| Want { job, word: name.to_lowercase(), step, remedy })
}

/// In lower case.
fn text_near_skips(folder: &Project) -> String {
    let mut near = String::new();
    let code = suites::own_files(folder, |name| Language::of(name).is_some());
    for path in code.iter().filter(|path| path.contains("test") || path.contains("spec")) {
        let text = folder.glance(path).to_lowercase();
        let lines: Vec<&str> = text.lines().collect();
        let skips = |line: &&str| SKIPPING.iter().any(|word| line.contains(word));
        for (at, line) in lines.iter().enumerate() {
            if lines[at.saturating_sub(NEAR)..lines.len().min(at + NEAR + 1)].iter().any(skips) {
                near.extend([*line, "\n"]);
            }
        }
    }
    near
}
