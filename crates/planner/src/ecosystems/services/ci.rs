//! The `services` of the CI job that runs a project's tests.

use countersign_format::plan::{Environment, Gap, GapKind};
use serde_json::Value;

use super::{
    Server,
    compose::{env_file, is_about_a_server},
    variables_in,
};
use crate::ecosystems::{
    Detected, Project, shell, some_of,
    test_jobs::{self, TestJob},
};

/// Where a project shows how to set its variables.
const EXAMPLE_FILES: [&str; 4] = [".env.test", ".env.example", ".env.sample", ".env.template"];

/// Those of a job that starts no server. Those of another job may name its servers.
pub fn variables_without_servers(job: &TestJob, folder: &Project) -> Environment {
    let (servers, others) = of_a_job(job, folder);
    if !servers.is_empty() || !others.is_empty() || job.commands().any(|command| command.contains("docker")) {
        return Environment::new();
    }
    let variables = variables_of(job, folder);
    variables.iter().filter_map(|(name, value)| Some((name.clone(), filled_in(value, &[], &variables)?))).collect()
}

/// A variable that only some of the jobs set may be what has their tests skipped. Each may name its database otherwise.
pub fn keep_those_agreed(variables: &mut Environment, of_another_job: &Environment) {
    let agrees =
        |name: &str, ours: &str, theirs: &String| ours == theirs || theirs.contains('$') || is_about_a_server(name);
    variables.retain(|name, ours| of_another_job.get(name).is_some_and(|theirs| agrees(name, ours, theirs)));
}

/// None if CI does not show which servers the tests need, or needs only some that we cannot start.
pub fn servers(folder: &Project, detected: &mut Detected) -> Option<Vec<Server>> {
    let (mut found, mut needs_none): (Option<Vec<Server>>, _) = (None, false);
    for job in test_jobs::of(folder) {
        let (servers, others) = of_a_job(&job, folder);
        needs_none |= servers.is_empty() && others.is_empty() && !job.is_special && !may_start_one_unseen(&job);
        for image in others {
            let what = format!("{} starts {image:.100} for the tests, and the checks do not get it", job.file);
            if job.tries_databases() {
                detected.cannot("services", what);
            } else {
                // Tests may skip themselves without it.
                let remedy = "Start it as a check's service in countersign.toml";
                detected.gap(Gap::new(GapKind::Dependency, &job.file, &what, remedy));
            }
        }
        let given = servers.first().filter(|_| found.is_none()).map(|server| &server.variables);
        let unknown: Vec<String> = variables_of(&job, folder)
            .into_keys()
            .filter(|it| given.is_some_and(|given| !given.contains_key(it)))
            .collect();
        if !unknown.is_empty() {
            detected.cannot(
                "services",
                format!("only the forge knows these variables of {}: {}", job.file, some_of(&unknown)),
            );
        }
        let kinds = |servers: &[Server]| Vec::from_iter(servers.iter().map(|server| server.kind));
        let alike = found.as_mut().filter(|first| !job.is_special && kinds(first) == kinds(&servers));
        for (ours, theirs) in alike.into_iter().flatten().zip(&servers) {
            keep_those_agreed(&mut ours.variables, &theirs.variables);
        }
        found = found.or((!servers.is_empty()).then_some(servers));
    }
    found.or(needs_none.then(Vec::new))
}

fn may_start_one_unseen(job: &TestJob) -> bool {
    let is_a_script = |word: &str| ["make", "just"].contains(&word) || word.ends_with(".sh");
    job.test_step.is_null()
        || ["docker", "compose"].iter().any(|word| job.job.to_string().contains(word))
        || job.commands().any(|command| command.split_whitespace().any(is_a_script))
}

/// A secret has the value that the project's example file gives it, if any does.
pub fn variables_of(job: &TestJob, folder: &Project) -> Environment {
    let mut variables = Environment::new();
    for place in [&job.workflow, &job.job, &job.test_step] {
        add_variables(&mut variables, place);
    }
    let example = EXAMPLE_FILES.iter().find(|file| folder.has(file)).map(|file| env_file(folder, file));
    for (name, value) in example.into_iter().flatten().filter(|(_, value)| !value.is_empty()) {
        // Tests that have a key or a token would call the service that it is for.
        let is_of_a_service = ["TOKEN", "API_KEY"].iter().any(|word| name.contains(word));
        if let Some(secret) = variables.get_mut(&name).filter(|it| it.contains("secrets.") && !is_of_a_service) {
            *secret = value;
        }
    }
    variables
}

/// As in `USER: ${{ env.USER }}`, one may stand for what an outer place has set.
fn add_variables(variables: &mut Environment, place: &Value) {
    let own = variables_in(place.get("env").unwrap_or(&place["variables"]));
    let filled = |(name, value): (String, String)| {
        let known = value.contains("env.").then(|| filled_in(&value, &[], variables)).flatten();
        (name, known.unwrap_or(value))
    };
    let own: Environment = own.into_iter().map(filled).collect();
    variables.extend(own);
}

/// With the images of other servers.
fn of_a_job(test_job: &TestJob, folder: &Project) -> (Vec<Server>, Vec<String>) {
    let (TestJob { file, workflow, job, .. }, variables) = (test_job, variables_of(test_job, folder));
    let lists = [&job["services"], &workflow["default"]["services"], &workflow["services"]];
    let listed = lists.into_iter().find(|list| !list.is_null()).unwrap_or(&Value::Null);
    let (mut servers, mut others) = (Vec::new(), Vec::new());
    // GitHub has a mapping by host name. GitLab has a list, and gives each service the job's variables.
    let mapped = listed.as_object().into_iter().flatten().map(|(name, service)| (Some(name.as_str()), service));
    for (name, service) in mapped.chain(listed.as_array().into_iter().flatten().map(|it| (it["alias"].as_str(), it))) {
        let Some(image) = service.as_str().or(service["image"].as_str()).or(service["name"].as_str()) else { continue };
        // As in `postgres:${{ matrix.version }}`.
        let (plain, tag) = image.split_once(':').unwrap_or((image, ""));
        let tag = Value::from(tag);
        let image = &test_job
            .values_of(&tag)
            .last()
            .filter(|it| !it.is_empty())
            .map_or(plain.to_owned(), |tag| format!("{plain}:{tag}"));
        let name = name.unwrap_or_else(|| shell::file_name(image).split(':').next().unwrap_or(image));
        let mut own = variables.clone();
        add_variables(&mut own, service);
        let Some(mut server) = Server::of_image(image, name, &own, file.to_owned()) else {
            others.push(image.to_owned());
            continue;
        };
        if job.get("container").is_none() {
            server.publish(&service["ports"]);
        }
        servers.push(server);
    }
    for image in ["postgres", "redis"] {
        servers.extend(test_job.actions(image).filter_map(|settings| of_an_action(image, settings, test_job)));
    }
    for command in test_job.commands() {
        let server = of_a_command(&command, &variables, file);
        servers.extend(server.filter(|new| servers.iter().all(|known| known.kind != new.kind)));
    }
    let known =
        variables.iter().filter_map(|(name, value)| Some((name.clone(), filled_in(value, &servers, &variables)?)));
    let mut known: Environment = known.collect();
    if !servers.is_empty() && file.starts_with(".github") {
        known.extend(signs_of_github(folder));
    }
    servers.iter_mut().for_each(|server| server.variables.clone_from(&known));
    (servers, others)
}

/// The variables by which an application's settings tell that they are to use CI's servers.
fn signs_of_github(folder: &Project) -> Environment {
    let mut settings = folder.files(|name| name.ends_with(".py"));
    settings.retain(|path| path.contains("settings") || path.starts_with("config/"));
    let is_read = |name: &&str| settings.iter().any(|path| folder.mentions(path, name));
    ["GITHUB_ACTIONS", "GITHUB_WORKFLOW"]
        .into_iter()
        .filter(is_read)
        .map(|name| (name.to_owned(), "true".to_owned()))
        .collect()
}

/// A server that the job installs from the system's packages, or starts by hand.
fn of_a_command(command: &str, variables: &Environment, file: &str) -> Option<Server> {
    let (_, words) = shell::split(command)?;
    let words: Vec<&str> = words.iter().map(String::as_str).skip_while(|word| *word == "sudo").collect();
    let (mut variables, mut ports) = (variables.clone(), Vec::new());
    let image = match words[..] {
        ["docker", "run", ..] => {
            for pair in words.windows(2) {
                match pair[0] {
                    "-e" | "--env" => variables.extend(variables_in(&Value::from(&pair[1..]))),
                    "-p" | "--publish" => ports.push(pair[1]),
                    _ => {}
                }
            }
            // A container's name comes before its image.
            words.iter().copied().rfind(|word| Server::of_image(word, "", &variables, String::new()).is_some())?
        }
        ["redis-server", ..] if !command.contains("--port") && !command.contains("--version") => "redis",
        ["apt" | "apt-get" | "systemctl" | "service", ..] if words.contains(&"install") || words.contains(&"start") => {
            words.iter().find_map(|word| match word.trim_end_matches(".service") {
                "redis" | "redis-server" => Some("redis"),
                "postgresql" => Some("postgres"),
                _ => None,
            })?
        }
        _ => return None,
    };
    let name = shell::file_name(image).split(':').next()?;
    let mut server = Server::of_image(image, name, &variables, file.to_owned())?;
    server.publish(&ports.into());
    Some(server)
}

/// Actions that start a server differ in the names of their settings, but not in the words.
fn of_an_action(image: &str, settings: &Value, job: &TestJob) -> Option<Server> {
    let setting = |words: &[&str]| {
        let (_, value) =
            settings.as_object()?.iter().find(|(name, _)| words.iter().any(|word| name.ends_with(word)))?;
        job.values_of(value).last().map(|&value| value.to_owned())
    };
    let names = [("POSTGRES_USER", setting(&["user", "username"])), ("POSTGRES_DB", setting(&["db", "database"]))];
    let variables = names.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let tagged = format!("{image}:{}", setting(&["version"]).unwrap_or_default());
    let server = Server::of_image(&tagged, image, &variables, job.file.clone())?;
    let port = setting(&["port"]).and_then(|port| port.parse().ok()).filter(|port| *port >= 1024);
    Some(Server { port: port.unwrap_or(server.port), ..server })
}

/// None if it holds an expression that only the forge can work out, such as a secret.
fn filled_in(value: &str, servers: &[Server], variables: &Environment) -> Option<String> {
    let mut parts = value.split("${{");
    let mut text = parts.next()?.to_owned();
    for part in parts {
        let (expression, rest) = part.split_once("}}")?;
        let is_its_port = |server: &&Server| expression.contains(&format!("job.services.{}.ports", server.name));
        let port = servers.iter().find(is_its_port).map(|server| server.port.to_string());
        text += &port.or_else(|| variables.get(expression.trim().strip_prefix("env.")?).cloned())?;
        text += rest;
    }
    super::compose::interpolated(&text, variables)
}
