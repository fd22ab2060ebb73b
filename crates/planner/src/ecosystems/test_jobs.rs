//! The CI jobs that run a project's tests. They say how its maintainers set those up: with which packages, servers
//! and toolchain.

use countersign_format::{paths, plan::CheckKind};
use serde_json::Value;

use super::{
    NodeManager, Project, just, python,
    workflows::{jobs, kind_of, text_of, workflow_files},
    yaml,
};

const MAX_JOBS: usize = 32;
const MAX_LOCAL_ACTIONS: usize = 4;
const MAX_CALLS_OF_JUST: usize = 8;
/// In the name of a job or a workflow that is not for the everyday tests.
const SPECIAL: [&str; 11] = [
    "e2e",
    "integration",
    "docker",
    "browser",
    "playwright",
    "karma",
    "selenium",
    "nightly",
    "release",
    "publish",
    "deploy",
];
const EVENTS_OF_CHANGES: [&str; 4] = ["\"push\"", "\"pull_request", "\"merge_group\"", "\"workflow_call\""];
/// In a call of tox or nox that runs no tests.
const OTHER_SESSIONS: [&str; 8] = ["lint", "doc", "mypy", "typ", "flake", "format", "style", "pre-commit"];
/// A word in the name of an action that runs a command, and the setting that holds it.
const WRAPPING_ACTIONS: [(&str, &str); 3] =
    [("xvfb", "run"), ("/retry", "command"), ("codeclimate", "coverageCommand")];
/// Scripts of a Node package that test, and do not say so.
const TESTING_SCRIPTS: [&str; 3] = ["cov", "cover", "coverage"];

pub struct TestJob {
    /// From the root of the repository.
    pub file: String,
    pub workflow: Value,
    pub job: Value,
    /// Null where only the job's name says that it tests.
    pub test_step: Value,
    /// Its name says that it is not for the everyday tests.
    pub is_special: bool,
}

/// The everyday ones first. For a project below the root, only those that name its folder.
pub fn of(folder: &Project) -> Vec<TestJob> {
    let (Some(root), mut found) = (folder.and_above().last(), Vec::new()) else { return Vec::new() };
    for file in workflow_files(&root) {
        let Ok(Some(workflow)) = yaml::read(&root, &file) else { continue };
        for (name, job) in jobs(&file, &workflow).filter(|(_, job)| judges_changes(&workflow, job)).take(MAX_JOBS) {
            let names_it = |part: &Value| part.to_string().contains(paths::name(&folder.path_of(".")));
            let is_about_it = *folder == root || names_it(job) || names_it(&workflow["defaults"]);
            let runs_tests = |step: &&Value| commands_of(step).any(|command| is_a_test(&command));
            // With no script, Travis runs the usual test command of the language.
            let tests_unasked = job["language"].is_string() && job["script"].is_null();
            let by_its_name = (CheckKind::of_name(name) == CheckKind::Test || tests_unasked).then_some(&Value::Null);
            if let Some(step) = steps_of(job).iter().find(runs_tests).or(by_its_name).filter(|_| is_about_it) {
                // Without its jobs, which would be copied for each.
                let shared = ["env", "variables", "default", "defaults", "services"];
                let shared = shared.map(|key| (key.to_owned(), workflow[key].clone()));
                let workflow = Value::Object(shared.into_iter().filter(|(_, value)| !value.is_null()).collect());
                let is_special = is_special(name) || is_special(&file);
                let is_named_so = name.contains("test") || file.contains("test");
                let job = with_recipes(with_local_actions(job, &root), folder);
                found.push((
                    is_named_so,
                    TestJob { file: file.clone(), workflow, job, test_step: step.clone(), is_special },
                ));
            }
        }
    }
    // A check gets PostgreSQL if any job has it, and then needs that job's driver and steps.
    found.sort_by_key(|(is_named_so, job)| (job.is_special, !job.has_postgresql(), !is_named_so));
    found.into_iter().map(|(_, job)| job).collect()
}

/// Whether a name or a command says that it is not for the everyday tests.
pub fn is_special(text: &str) -> bool {
    SPECIAL.iter().any(|word| text.contains(word))
}

/// A job that is started by hand or by the clock may be there to rewrite what the tests expect.
fn judges_changes(workflow: &Value, job: &Value) -> bool {
    let events = workflow["on"].to_string();
    let is_for_changes = workflow["on"].is_null() || EVENTS_OF_CHANGES.iter().any(|event| events.contains(event));
    is_for_changes && job["when"] != "manual"
}

pub fn is_a_test(command: &str) -> bool {
    let words: Vec<String> = command.split_whitespace().map(|word| word.trim_matches('`').to_owned()).collect();
    // These take options of their own before the program.
    let reach =
        if words.iter().take(3).any(|it| ["uv", "uvx", "pipx"].contains(&it.as_str())) { words.len() } else { 3 };
    let calls_sessions = words.iter().take(reach).any(|word| word == "tox" || word == "nox");
    let calls_django =
        words.windows(2).any(|it| ["django-admin", "django"].contains(&it[0].as_str()) && it[1] == "test");
    let calls_a_script = matches!(&words[..], [manager, .., script]
        if NodeManager::named(manager).is_some() && words.len() <= 3 && TESTING_SCRIPTS.contains(&script.as_str()));
    calls_a_script
        || kind_of(&python::without_manager(&words).join(" ")) == CheckKind::Test
        || kind_of(command) == CheckKind::Test
        || calls_django
        || calls_sessions
            && !command.contains("install")
            && !command.contains("sync")
            && !OTHER_SESSIONS.iter().any(|word| command.contains(word))
}

/// With the steps of the repository's own composite actions, each after the step that uses it.
fn with_local_actions(job: &Value, root: &Project) -> Value {
    let (mut job, mut actions) = (job.clone(), 0);
    let Some(steps) = job.get_mut("steps").and_then(Value::as_array_mut) else { return job };
    for step in std::mem::take(steps) {
        let folder = step["uses"].as_str().filter(|it| it.starts_with("./") && actions < MAX_LOCAL_ACTIONS);
        actions += usize::from(folder.is_some());
        let read = |name: &str| yaml::read(root, &format!("{}/{name}", folder?)).ok()?;
        let action = read("action.yml").or_else(|| read("action.yaml")).unwrap_or_default();
        let mut inner = action["runs"]["steps"].as_array().cloned().unwrap_or_default();
        let settings = inner.iter_mut().filter_map(|it| it.get_mut("with")?.as_object_mut());
        for setting in settings.flat_map(|all| all.values_mut()) {
            let Some((_, input)) = setting.as_str().and_then(|text| text.split_once("inputs.")) else { continue };
            let input = input.trim_end_matches(['}', ' ']);
            let given = step["with"].get(input).unwrap_or(&action["inputs"][input]["default"]);
            *setting = given.as_str().map(|text| format!("{text:.200}")).into();
        }
        steps.push(step);
        steps.extend(inner);
    }
    job
}

/// With a step for each command of a recipe of `just`, after the step that calls it and under the same settings.
fn with_recipes(mut job: Value, folder: &Project) -> Value {
    let Some(steps) = job.get_mut("steps").and_then(Value::as_array_mut) else { return job };
    let mut room = MAX_CALLS_OF_JUST;
    for step in std::mem::take(steps) {
        let calls: Vec<String> = commands_of(&step).filter(|it| it.starts_with("just ")).take(room).collect();
        room -= calls.len();
        steps.push(step.clone());
        for command in calls.iter().flat_map(|call| just::commands(folder, call)) {
            let settings =
                ["if", "working-directory"].into_iter().filter_map(|key| Some((key, step.get(key)?.clone())));
            steps.push(settings.chain([("run", command.into())]).collect());
        }
    }
    job
}

impl TestJob {
    pub fn commands(&self) -> impl Iterator<Item = String> {
        self.every_step().flat_map(commands_of)
    }

    /// With those that GitLab and Travis keep apart.
    fn every_step(&self) -> impl Iterator<Item = &Value> {
        ["install", "before_script"].into_iter().flat_map(|key| listed(&self.job[key])).chain(self.steps())
    }

    /// Without the steps that a condition keeps to some value of the matrix.
    pub fn commands_of_every_cell(&self) -> impl Iterator<Item = String> {
        let is_for_one = |condition: &Value| {
            condition.as_str().is_some_and(|it| it.contains("matrix.") && it.contains("=="))
                && !is_only_for_linux(condition)
        };
        self.every_step().filter(move |step| !is_for_one(&step["if"])).flat_map(commands_of)
    }

    /// The script of each step that runs in that folder on Linux, up to the one that holds the tests.
    pub fn up_to_the_tests(&self, folder: &Project) -> Vec<String> {
        let mut found = Vec::new();
        for step in self.every_step() {
            let runs = step.get("if").is_none_or(is_only_for_linux) && self.runs_in(step, folder);
            found.extend(runs.then(|| script_of(step)));
            if *step == self.test_step {
                break;
            }
        }
        found
    }

    /// The scripts that `up_to_the_tests` leaves out for their conditions, unless those name another system.
    pub fn sometimes_before_the_tests(&self, folder: &Project) -> Vec<String> {
        let may_hold = |condition: &Value| {
            let text = condition.to_string().to_lowercase();
            let is_elsewhere = text.contains("==") && ["windows", "macos"].iter().any(|system| text.contains(system));
            !is_only_for_linux(condition) && !is_elsewhere
        };
        let before = self.every_step().take_while(|step| **step != self.test_step);
        before
            .filter(|step| step.get("if").is_some_and(may_hold) && self.runs_in(step, folder))
            .map(script_of)
            .collect()
    }

    pub fn runs_in(&self, step: &Value, folder: &Project) -> bool {
        let places = [step, &self.job["defaults"]["run"], &self.workflow["defaults"]["run"]];
        let named = places.into_iter().find_map(|place| place["working-directory"].as_str()).unwrap_or(".");
        folder.and_above().last().and_then(|root| root.enter(named)).as_ref() == Some(folder)
    }

    pub fn steps(&self) -> &[Value] {
        steps_of(&self.job)
    }

    /// The settings of each step that uses an action with that word in its name.
    pub fn actions(&self, word: &str) -> impl Iterator<Item = &Value> {
        let uses_it = move |step: &&Value| step["uses"].as_str().is_some_and(|action| action.contains(word));
        steps_of(&self.job).iter().filter(uses_it).map(|step| &step["with"])
    }

    /// The versions of a toolchain that it asks for: of an action that sets a tool up, as uv's does a Python, of Travis,
    /// or by the tag of the image that it runs in.
    pub fn versions_of(&self, toolchain: &str) -> Vec<&str> {
        let setting = format!("{toolchain}-version");
        let mut versions: Vec<&str> = self.actions("setup-").flat_map(|it| self.values_of(&it[&setting])).collect();
        let key = if toolchain == "node" { "node_js" } else { toolchain };
        let included = ["matrix", "jobs"].into_iter().flat_map(|it| listed(&self.job[it]["include"]));
        versions.extend(included.chain([&self.job]).flat_map(|it| listed(&it[key])).filter_map(Value::as_str));
        let images = [&self.job["docker"][0]["image"], &self.job["image"], &self.job["container"]];
        let tagged = images.into_iter().filter_map(|image| image.as_str()?.rsplit('/').next()?.split_once(':'));
        versions.extend(tagged.filter(|(name, _)| *name == toolchain).filter_map(|(_, tag)| tag.split('-').next()));
        versions
    }

    /// What a setting may be: itself, or each value of the matrix's entry that it names.
    pub fn values_of<'a>(&'a self, setting: &'a Value) -> Vec<&'a str> {
        let Some(text) = setting.as_str() else { return Vec::new() };
        let Some((_, rest)) = text.split_once("matrix.") else { return vec![text] };
        let (key, matrix) = (rest.trim_end_matches(['}', ' ']), &self.job["strategy"]["matrix"]);
        let included = matrix["include"].as_array().into_iter().flatten().map(|entry| &entry[key]);
        matrix[key].as_array().into_iter().flatten().chain(included).filter_map(Value::as_str).collect()
    }

    /// Whether it may take Python packages from an index of its own, by a variable or by a command.
    pub fn names_an_index(&self) -> bool {
        let text = format!("{}{}", self.workflow, self.job).to_lowercase().replace('-', "_");
        ["index_url", "uv_index", "uv_default_index", "find_links", "pip_config_file"]
            .iter()
            .any(|it| text.contains(it))
    }

    fn has_postgresql(&self) -> bool {
        !self.is_special && self.job["services"].to_string().contains("postg")
    }

    /// Whether it runs the same tests once for each of several databases.
    pub fn tries_databases(&self) -> bool {
        let mut keys = self.job["strategy"]["matrix"].as_object().into_iter().flat_map(|matrix| matrix.keys());
        keys.any(|key| key.to_lowercase().split(['-', '_']).any(|word| ["db", "database"].contains(&word)))
    }
}

pub fn is_only_for_linux(condition: &Value) -> bool {
    let condition = condition.as_str().unwrap_or_default().to_lowercase();
    ["ubuntu", "linux"].iter().any(|system| condition.contains(system)) && !condition.contains(['!', '&'])
}

fn steps_of(job: &Value) -> &[Value] {
    listed(job.get("steps").unwrap_or(&job["script"]))
}

/// One command may stand for a list of one.
fn listed(steps: &Value) -> &[Value] {
    match steps {
        Value::Array(steps) => steps,
        Value::String(_) => std::slice::from_ref(steps),
        _ => &[],
    }
}

pub fn script_of(step: &Value) -> String {
    if step["uses"].as_str().is_some_and(|action| action.starts_with("actions-rs/cargo")) {
        let [command, arguments] = ["command", "args"].map(|key| step["with"][key].as_str().unwrap_or_default());
        return format!("cargo {command} {arguments}");
    }
    let action = step["uses"].as_str().unwrap_or_default();
    if action.contains("/pytest-action@") {
        return format!("pytest {}", step["with"]["custom-arguments"].as_str().unwrap_or_default());
    }
    let wrapped = WRAPPING_ACTIONS.iter().find(|(word, _)| action.contains(word));
    let text = wrapped.map_or(text_of(step), |(_, setting)| step["with"][setting].as_str());
    without_cargos_toolchain(&text.unwrap_or_default().replace("\\\n", " "))
}

/// `cargo +${{ matrix.rust }} test` is `cargo test` with whichever toolchain the check has.
fn without_cargos_toolchain(script: &str) -> String {
    let mut parts = script.split("cargo +${{");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| done + "cargo" + part.split_once("}}").map_or(part, |(_, rest)| rest))
}

pub fn commands_of(step: &Value) -> impl Iterator<Item = String> + use<> {
    let script = script_of(step);
    script.split(['\n', '&', ';']).map(|command| command.trim().to_owned()).collect::<Vec<_>>().into_iter()
}
