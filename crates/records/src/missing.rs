//! What a check lacked, by the words with which shells, compilers and runtimes say so, and how an agent can supply it.

use countersign_format::run::{Missing, MissingKind};

const MAX_MISSING: usize = 5;

/// A line that holds `before`, a name, and then `after`.
struct Sign {
    kind: MissingKind,
    before: &'static str,
    after: &'static str,
}

const fn sign(kind: MissingKind, before: &'static str, after: &'static str) -> Sign {
    Sign { kind, before, after }
}

const SIGNS: [Sign; 13] = [
    sign(MissingKind::Program, ": ", ": command not found"),
    sign(MissingKind::Program, ": ", ": not found"),
    sign(MissingKind::Program, "make: ", ": No such file or directory"),
    sign(MissingKind::Program, "", " could not be started: it is not in the sandbox"),
    sign(MissingKind::Program, "spawn ", " ENOENT"),
    sign(MissingKind::Header, "fatal error: ", ": No such file or directory"),
    sign(MissingKind::Library, ": ", ": cannot open shared object file"),
    sign(MissingKind::PythonModule, "No module named '", "'"),
    sign(MissingKind::NodeModule, "Cannot find module '", "'"),
    sign(MissingKind::NodeModule, "Cannot find package '", "'"),
    sign(MissingKind::Version, "", " does not exist (perhaps a typo or a missing channel)"),
    sign(MissingKind::Service, "port ", " failed: Connection refused"),
    sign(MissingKind::Service, "ECONNREFUSED 127.0.0.1:", ""),
];

pub fn named_in(output: &str) -> Vec<Missing> {
    let mut found: Vec<Missing> = Vec::new();
    for missing in output.lines().filter_map(|line| SIGNS.iter().find_map(|sign| sign.read(line))) {
        if found.len() < MAX_MISSING && !found.contains(&missing) {
            found.push(missing);
        }
    }
    found
}

impl Sign {
    fn read(&self, line: &str) -> Option<Missing> {
        let start = if self.after.is_empty() { line } else { line.rsplit_once(self.after)?.0 };
        let name = if self.before.is_empty() { start } else { start.rsplit_once(self.before)?.1 };
        let name = match self.kind {
            // As in `└─ nodejs =20.11.1 *`.
            MissingKind::Version => name.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).replace([' ', '*'], ""),
            MissingKind::Service if name == "5432" => "postgresql".to_owned(),
            MissingKind::Service => (name == "6379").then_some("redis")?.to_owned(),
            _ => name.to_owned(),
        };
        let is_a_name = (1..=100).contains(&name.len())
            && !name.starts_with(['.', '/'])
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "@/._+-=<>,".contains(c));
        is_a_name.then(|| Missing { kind: self.kind, fix: fix(self.kind, &name), name })
    }
}

fn fix(kind: MissingKind, name: &str) -> String {
    match kind {
        MissingKind::Program | MissingKind::Header | MissingKind::Library => {
            "name the conda-forge package that has it in countersign.toml, as in packages = [\"NAME\"]".to_owned()
        }
        MissingKind::PythonModule => "list its package among the project's test dependencies".to_owned(),
        MissingKind::NodeModule => "list it in package.json and the lockfile".to_owned(),
        MissingKind::Service => format!("add [services.{name}] to countersign.toml"),
        MissingKind::Version => {
            "conda-forge has no such package; in countersign.toml, give another version under [toolchains], \
             which goes before the project's version files, or correct `packages`"
                .to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{MissingKind::*, *};

    #[test]
    fn what_tools_say_is_missing_is_named_once_and_the_projects_own_files_are_not() {
        let output = "sh: 1: jq: not found\nbash: line 2: jq: command not found\n\
                      a.c:1:10: fatal error: gmp.h: No such file or directory\n\
                      E   ModuleNotFoundError: No module named 'yaml'\nError: Cannot find module './own'\n\
                      connection to server at \"localhost\", port 5432 failed: Connection refused\n\
                      └─ nodejs =20.11.1 * does not exist (perhaps a typo or a missing channel).\n";
        let found: Vec<_> = named_in(output).into_iter().map(|it| (it.kind, it.name)).collect();
        let wanted = [
            (Program, "jq"),
            (Header, "gmp.h"),
            (PythonModule, "yaml"),
            (Service, "postgresql"),
            (Version, "nodejs=20.11.1"),
        ];
        assert_eq!(found, wanted.map(|(kind, name)| (kind, name.to_owned())));
    }
}
