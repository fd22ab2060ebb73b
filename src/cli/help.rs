//! How the commands are introduced: in groups, and with examples. The manual pages and docs/cli.md come from this too.

use std::{ffi::OsString, fmt::Write, fs, path::Path};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use countersign_format::error::{Error, Result};
use countersign_host::output::{Exit, Output};

use super::Cli;

const GROUPS: [(&str, &str); 8] = [
    ("Set up", "init passkey protect"),
    ("Plan, approve and run", "plan run approve"),
    ("Read the evidence", "runs show logs tests ask claim compare"),
    ("Prove it to CI", "publish export policy verify key audit"),
    ("Hold a change to its promise", "analyze impact architecture review change"),
    ("Serve agents and visitors", "mcp hook serve memory"),
    ("Run a fleet", "fleet worker"),
    ("Look after this host", "doctor gc completions"),
];

/// Each is shown under the command that it begins with.
const EXAMPLES: &str = "\
init
init --agent codex --ci gitlab
passkey
protect --undo
plan --rev main --profile large
plan --worktree --affected
run
run --worktree --profile large
run --check 'test=make -j2 test' --sign ~/.ssh/id_ed25519
run --connect ssh://builder
approve --watch
approve --browser
approve 3f2a9c --refuse 'use the large profile'
runs --limit 5
runs --published
show last --change
show last --html --to report.html
logs last
tests last
ask last which tests failed
claim last 'the parser is fixed' --criterion 'unittest passed' --criterion 'unittest passed>=2'
compare 3f2a9c last
publish last --push
export last --to receipt
policy last --to .countersign/policy.toml
verify --policy .countersign/policy.toml --policy-rev refs/remotes/origin/main
verify receipt --key runner.pem
key --all
audit
analyze --summary
analyze --format mermaid --components
impact src/parser.py
architecture --base main
review --base main --rev HEAD
change prepare --summary 'Fix the parser' --path src/parser.py --path tests
change verify
mcp --root ~/projects --toolsets run,evidence,change
hook stop
serve --listen 127.0.0.1:8642
memory recall unittest --at 2026-03-01
memory check store.jsonl --min-level 3 --strict
fleet init
fleet workers
worker --monitor 127.0.0.1:9642
doctor
gc --all
gc --refs --remote origin
completions bash";

const OVERVIEW: &str = "\
Examples:
  countersign init                   set this repository up
  countersign run                    detect the checks of HEAD, ask, and run them
  countersign ask last what failed   question the evidence
  countersign publish last --push    send the receipt to CI
  countersign help COMMAND           options, and more examples

Exit status:
  0 passed   1 did not pass or verify   2 bad input   3 a human must act   4 cannot sandbox";

pub fn command() -> Command {
    let command = Cli::command().after_help(OVERVIEW).mut_subcommands(with_examples);
    let mut groups = String::new();
    for (heading, names) in GROUPS {
        let _ = writeln!(groups, "{heading}:");
        for sub in names.split(' ').filter_map(|name| command.find_subcommand(name)) {
            let _ = writeln!(groups, "  {:13} {}", sub.get_name(), sub.get_about().unwrap_or_default());
        }
        groups.push('\n');
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{groups}Options:\n{{options}}{{after-help}}"
    ))
}

/// The command that a command line begins with, such as `memory check`.
pub fn named_by(words: impl Iterator<Item = OsString>) -> String {
    let whole = command();
    let names = words.filter(|word| word != "--json").scan(&whole, |above, word| {
        *above = above.find_subcommand(word)?;
        Some(above.get_name())
    });
    let names: Vec<&str> = names.collect();
    if names.is_empty() { "COMMAND".to_owned() } else { names.join(" ") }
}

fn with_examples(command: Command) -> Command {
    let ours = EXAMPLES.lines().filter(|example| example.split(' ').next() == Some(command.get_name()));
    let examples: String = ours.map(|example| format!("\n  countersign {example}")).collect();
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    command.after_help(format!("{notes}Examples:{examples}"))
}

pub fn completions(shell: Shell, output: Output) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "countersign", &mut script);
    output.print(&String::from_utf8_lossy(&script), ToString::to_string)
}

pub fn manual_pages(folder: &Path) -> Result<Exit> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command(), folder));
    written.map_err(|cause| {
        Error::invalid(format!("{}: {cause}", folder.display()), "Name a folder that you can write to.")
    })?;
    Ok(Exit::Passed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group_and_has_an_example_that_parses() {
        let whole = command();
        let mut shown: Vec<&str> =
            whole.get_subcommands().filter(|sub| !sub.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        let mut with_examples: Vec<&str> = EXAMPLES.lines().filter_map(|example| example.split(' ').next()).collect();
        with_examples.dedup();
        assert_eq!(with_examples, grouped);
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(shown, grouped);
        for example in EXAMPLES.lines() {
            command().try_get_matches_from(shlex::split(&format!("countersign {example}")).unwrap()).unwrap();
        }
    }
}
