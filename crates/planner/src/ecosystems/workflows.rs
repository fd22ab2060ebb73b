//! Commands that stand only in a CI workflow.

use countersign_format::{
    error::Result,
    plan::{CheckKind, CheckOrigin, Environment},
};
use serde_json::Value;

use super::{Detected, Ecosystem, NodeManager, Project, Proposal, just, kinds, shell, some_of, yaml};

const MAX_WORKFLOWS: usize = 32;
const MAX_COMMANDS: usize = 64;
const MAX_PROPOSED: usize = 8;

struct Found {
    file: String,
    cwd: String,
    env: Value,
    /// The builds earlier in its job.
    builds: Vec<String>,
    command: String,
    kind: CheckKind,
}

pub struct Workflows;

impl Ecosystem for Workflows {
    /// Plans CI's test commands when nothing else gave a test, and else lists what CI runs besides.
    fn detect(&self, project: &Project, detected: &mut Detected) -> Result<()> {
        let mut found = Vec::new();
        for file in workflow_files(project) {
            // CI's own trouble does not stop a plan.
            if let Some(workflow) = detected.despite(yaml::read(project, &file)) {
                read(&file, &workflow, &mut found);
            }
        }
        let has_tests = detected.has_tests();
        let (mut left, mut proposed) = (Vec::new(), 0);
        for Found { file, cwd, env, builds, command, kind } in found {
            let portable = !command.contains('$') && !builds.iter().any(|build| build.contains('$'));
            match project
                .enter(&cwd)
                .filter(|_| kind == CheckKind::Test && !has_tests && portable && proposed < MAX_PROPOSED)
            {
                Some(folder) => {
                    let (own_env, argv) =
                        shell::plain(&command).unwrap_or_else(|| (Environment::new(), in_bash(&command)));
                    let name = detected.free_name("ci-test");
                    let mut check =
                        Proposal { cwd, ..Proposal::new(&name, kind, argv, CheckOrigin::Detection { from: file }) };
                    let set =
                        env.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)));
                    let plain = set.filter(|(name, value)| shell::is_variable(name) && !value.contains('$'));
                    check.env = plain.map(|(name, value)| (name.clone(), value.to_owned())).chain(own_env).collect();
                    check.setup =
                        builds.iter().map(|build| shell::plain_step(build).unwrap_or_else(|| in_bash(build))).collect();
                    check.needs = super::needs(&folder, &check, detected)?;
                    detected.proposals.push(check);
                    proposed += 1;
                }
                None if is_planned(&command, kind, detected) => {}
                None if is_a_planned_recipe(project, &command, kind, detected) => {}
                None => left.push(format!("`{command}`")),
            }
        }
        if !left.is_empty() {
            detected.cannot("ci", format!("CI also runs these, which are not planned: {}", some_of(&left)));
        }
        Ok(())
    }
}

/// CI's commands are written for bash. Under `sh`, `./test &> log` and `./test | tee log` pass whatever the test does.
pub fn in_bash(script: &str) -> Vec<String> {
    shell::words(&["bash", "-c", &format!("set -eo pipefail\n{script}")])
}

pub fn workflow_files(project: &Project) -> Vec<String> {
    let names = project
        .enter(".github/workflows")
        .map(|folder| folder.files(|name| name.ends_with(".yml") || name.ends_with(".yaml")));
    let files = names.into_iter().flatten().take(MAX_WORKFLOWS).map(|name| format!(".github/workflows/{name}"));
    files.chain([".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml"].map(str::to_owned)).collect()
}

/// Those that run on Linux, by name. GitHub and CircleCI keep their jobs under a key, GitLab at the top, and Travis has only one.
pub fn jobs<'a>(file: &str, workflow: &'a Value) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let jobs = workflow.get("jobs").filter(|_| file.contains('/')).unwrap_or(workflow);
    let named = jobs.as_object().into_iter().flatten().map(|(name, job)| (name.as_str(), job));
    named.chain([("", workflow)]).filter(|(_, job)| {
        let host = job["runs-on"].as_str().unwrap_or_default();
        !host.contains("windows") && !host.contains("macos")
    })
}

/// The shell text of a step, however its forge writes that.
pub fn text_of(step: &Value) -> Option<&str> {
    [step, &step["run"], &step["run"]["command"]].into_iter().find_map(Value::as_str)
}

fn read(file: &str, workflow: &Value, found: &mut Vec<Found>) {
    for (_, job) in jobs(file, workflow) {
        let steps = job.get("steps").unwrap_or(&job["script"]);
        let mut builds: Vec<(String, String)> = Vec::new();
        for step in steps.as_array().map_or(std::slice::from_ref(steps), Vec::as_slice) {
            let Some(script) = text_of(step) else { continue };
            let folders = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
            let cwd = folders.iter().find_map(|place| place["working-directory"].as_str()).unwrap_or(".");
            let script = script.replace("\\\n", " ");
            let lines: Vec<&str> =
                script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
            let chains: Option<Vec<Vec<&str>>> = lines.iter().map(|line| shell::chain(line)).collect();
            // Lines that change folder or branch only make sense together.
            let commands = match chains {
                Some(chains) => chains.concat().into_iter().map(|command| (command, kind_of(command))).collect(),
                None if lines
                    .iter()
                    .flat_map(|line| line.split(['&', ';']))
                    .any(|part| kind_of(part.trim()) == CheckKind::Test) =>
                {
                    vec![(script.trim(), CheckKind::Test)]
                }
                None => Vec::new(),
            };
            for (command, kind) in commands {
                if kind == CheckKind::Build && builds.len() < MAX_COMMANDS {
                    builds.push((cwd.to_owned(), command.to_owned()));
                } else if ![CheckKind::Other, CheckKind::Build].contains(&kind)
                    && found.len() < MAX_COMMANDS
                    && !found.iter().any(|known| known.command == command && known.cwd == cwd)
                {
                    let settings = [workflow, job, step].into_iter().filter_map(|place| place["env"].as_object());
                    found.push(Found {
                        file: file.to_owned(),
                        cwd: cwd.to_owned(),
                        env: Value::Object(
                            settings.flatten().map(|(name, value)| (name.clone(), value.clone())).collect(),
                        ),
                        builds: builds
                            .iter()
                            .filter(|(folder, _)| folder == cwd)
                            .map(|(_, build)| build.clone())
                            .collect(),
                        command: command.to_owned(),
                        kind,
                    });
                }
            }
        }
    }
}

pub fn kind_of(command: &str) -> CheckKind {
    let words: Vec<&str> = command.split_whitespace().collect();
    match (kinds::of_command(command), &words[..]) {
        _ if words.iter().any(|word| ["install", "add", "sudo", "docker"].contains(word)) => CheckKind::Other,
        (
            CheckKind::Other,
            ["make"] | ["make", "all"] | ["cmake" | "./configure" | "cc" | "gcc" | "g++" | "clang", ..],
        ) => CheckKind::Build,
        (CheckKind::Other, [manager, "run", name, ..] | [manager, name, ..])
            if NodeManager::named(manager).is_some() =>
        {
            CheckKind::of_name(name)
        }
        (CheckKind::Other, ["python" | "python3", "-m", module, ..]) => CheckKind::of_name(module),
        (CheckKind::Other, ["sh" | "bash" | "python" | "python3" | "node" | "perl" | "coverage", rest @ ..]) => {
            kind_of_script(rest.iter().copied().skip_while(|word| word.starts_with('-') || *word == "run"))
        }
        (CheckKind::Other, [script, ..]) if script.contains('/') && !script.contains('=') => {
            kind_of_script(words.iter().copied())
        }
        (kind, _) => kind,
    }
}

/// By its name, as of `runtests.py`, or else by its first argument, as of `./run.sh test`.
fn kind_of_script<'a>(mut words: impl Iterator<Item = &'a str>) -> CheckKind {
    match CheckKind::of_name(&words.next().unwrap_or_default().replace("runtest", "run test")) {
        CheckKind::Other if words.next() == Some("test") => CheckKind::Test,
        kind => kind,
    }
}

fn is_a_planned_recipe(project: &Project, call: &str, kind: CheckKind, detected: &Detected) -> bool {
    let scripts = just::commands(project, call);
    let mut alike = scripts.iter().flat_map(|script| script.lines()).filter(|line| kind_of(line) == kind).peekable();
    alike.peek().is_some() && alike.all(|line| is_planned(line, kind, detected))
}

/// Whether a planned check is of the same kind and tool, whatever the options.
fn is_planned(command: &str, kind: CheckKind, detected: &Detected) -> bool {
    let names = |tool: &str| command.split_whitespace().any(|word| word == tool);
    detected.proposals.iter().filter(|check| check.kind == kind).any(|check| {
        match check.name.split(['-', ':']).next() {
            Some("node") => ["npm", "pnpm", "yarn", "bun", "node"].into_iter().any(names),
            Some("django") => command.contains("manage.py"),
            Some("pytest" | "unittest") => ["pytest", "unittest"].into_iter().any(names),
            _ => check.argv.first().is_some_and(|program| names(program)) && !check.name.starts_with("ci-"),
        }
    })
}
