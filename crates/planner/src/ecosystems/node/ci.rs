//! The scripts with which CI tests a package, beside its test script.

use countersign_format::plan::CheckKind;

use super::{scripts, workspace::Package};
use crate::ecosystems::{kinds, test_jobs};

const MAX_FURTHER_SCRIPTS: usize = 4;

/// Those that the job which calls `main` always calls too, and that start a test runner in some other way.
pub fn further_test_scripts(package: &Package, main: &str) -> Vec<String> {
    let runners = |name: &str| -> Vec<&str> {
        let mut commands = scripts::commands(package, &scripts::reached(package, &format!("npm run {name}")));
        commands.retain(|command| kinds::of_command(command) == CheckKind::Test);
        commands
    };
    for job in test_jobs::of(&package.folder).iter().filter(|job| !job.is_special) {
        let steps = job.steps().iter().filter(|step| step.get("if").is_none() && job.runs_in(step, &package.folder));
        let commands = steps.flat_map(test_jobs::commands_of);
        let mut called: Vec<String> = commands.filter_map(|command| script_called(package, &command)).collect();
        if !called.iter().any(|name| name == main) {
            continue;
        }
        let mut planned = runners(main);
        called.retain(|name| {
            let own = runners(name);
            let is_new = own.iter().any(|command| !planned.iter().any(|known| command.contains(known)));
            let is_everyday = !own.iter().copied().chain([name.as_str()]).any(test_jobs::is_special);
            planned.extend(own);
            is_new && is_everyday && !name.contains("cov")
        });
        called.truncate(MAX_FURTHER_SCRIPTS);
        return called;
    }
    Vec::new()
}

/// Of a command that is nothing but the call of one script.
fn script_called(package: &Package, command: &str) -> Option<String> {
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn", name] | ["npm" | "pnpm" | "yarn" | "bun", "run", name] => {
            package.script(name).map(|_| name.to_owned())
        }
        _ => None,
    }
}
