//! Which file a command's first word means.

use std::path::Path;

use countersign_format::{
    error::Result,
    plan::{Blocked, CheckOrigin, Step, WORK_FOLDER},
};
use countersign_host::{files::utf8, programs::SYSTEM_PATH};
use countersign_runner::mounts::{self, family::Family};
use countersign_source::Access;

use crate::{
    ecosystems::{Need, Project, Proposal},
    toolchains::{Finder, Program},
};

/// Programs that run whatever a repository's files say, in any language.
pub const LAUNCHERS: [&str; 7] = ["make", "sh", "bash", "dash", "bats", "cmake", "ctest"];

/// Resolves the commands of one check, and remembers what they came to.
pub struct Resolver<'a> {
    pub finder: &'a Finder<'a>,
    pub access: &'a Access,
    pub folder: &'a Project,
    pub proposal: &'a Proposal,
    pub found: Vec<Program>,
    /// For the first command that cannot be started.
    pub blocked: Option<Blocked>,
}

enum Target {
    Host(Program),
    /// In the commit, in a dependency layer, or yet to be built.
    Inside,
    Missing(Blocked),
}

impl Target {
    fn missing(reason: String, fix: impl Into<String>) -> Self {
        Self::Missing(Blocked { reason, fix: fix.into() })
    }
}

impl Resolver<'_> {
    pub fn step(&mut self, argv: &[String]) -> Result<Step> {
        let mut step = Step { program: argv.first().cloned().unwrap_or_default(), argv: argv.to_vec() };
        if self.proposal.fetches(&step.program) {
            return Ok(step);
        }
        match self.target(&step.program)? {
            Target::Inside => self.found.extend(self.fallback(&step.program)),
            Target::Missing(why) => _ = self.blocked.get_or_insert(why),
            Target::Host(program) => {
                if let Some((first, name)) = step.argv.first_mut().zip(self.python_name(&step.program, &program)?) {
                    *first = name;
                }
                step.program = utf8(&program.path)?;
                self.found.push(program);
            }
        }
        Ok(step)
    }

    fn target(&self, word: &str) -> Result<Target> {
        let built_first = !self.proposal.setup.is_empty();
        if !word.contains('/') {
            // A package's program must come from the layer, never from whatever the user has installed.
            let brings_programs = |need: &Need| matches!(need, Need::Python(_) | Need::Node(_) | Need::Conda(_));
            let has_packages = self.proposal.needs.iter().any(brings_programs);
            // So too where the check has a PATH of its own, on which the name may mean another file.
            if (has_packages || self.proposal.env.contains_key("PATH"))
                && Family::of(word).is_none()
                && !LAUNCHERS.contains(&word)
            {
                return Ok(Target::Inside);
            }
            return Ok(match self.finder.named(word)? {
                Some(program) => Target::Host(program),
                None if self.proposal.env.contains_key("PATH") => Target::Inside,
                None if word.contains(' ') => Target::missing(
                    format!("no program is named `{word:.80}`"),
                    "Give each word of the command as an entry of its own, and plan again.".to_owned(),
                ),
                None => Target::missing(
                    format!("{word:.80} is not installed"),
                    format!("Install {word:.80}, or put its folder on PATH, and plan again."),
                ),
            });
        }
        let in_the_commit = |below: &Path| {
            self.folder.and_above().last().zip(below.to_str()).is_some_and(|(root, below)| root.has(below))
        };
        if word.starts_with('/') && !Path::new(word).strip_prefix(WORK_FOLDER).is_ok_and(in_the_commit) {
            // Only the operator may have any file of theirs mounted, or learn that it exists.
            let by_the_operator =
                matches!(self.access, Access::Operator) && self.proposal.origin == CheckOrigin::Caller;
            let permitted =
                |program: &Program| program.installed || mounts::is_system(&program.path) || by_the_operator;
            let missing = || {
                Target::missing(
                    format!("{word:.200} is not an installed program"),
                    "Name a program on PATH, or one in the commit as ./PATH.",
                )
            };
            let found = (by_the_operator || !word.contains("/../")).then(|| self.finder.at(word)).flatten();
            return Ok(found.filter(permitted).map_or_else(missing, Target::Host));
        }
        Ok(if word.starts_with('/') || built_first || word.contains("node_modules/") || self.folder.has_program(word) {
            Target::Inside
        } else if self.folder.has(word) {
            Target::missing(
                format!("{word:.200} is not executable in the commit"),
                format!("Run `git add --chmod=+x {word:.200}`, and commit."),
            )
        } else {
            Target::missing(format!("{word:.200} is not in the commit"), "Commit it, or correct the path.")
        })
    }

    /// The system's file that a bare name comes to if no layer has one. It is hashed, as it may be what runs.
    fn fallback(&self, word: &str) -> Option<Program> {
        let (own, system) = (self.proposal.env.get("PATH").map_or("$PATH", String::as_str), SYSTEM_PATH.join(":"));
        let path = own.replace("${PATH}", &system).replace("$PATH", &system);
        let files = path.split(':').filter(|folder| folder.starts_with('/') && !word.contains('/'));
        let files = files
            .map(|folder| format!("{folder}/{word}"))
            .filter(|file| !file.contains("/../") && mounts::is_system(file.as_ref()));
        files.filter_map(|file| self.finder.at(&file)).find(|program| mounts::is_system(&program.path))
    }

    /// Python finds its library, and its virtualenv, by `argv[0]`. So that must be a name that it has in the sandbox.
    fn python_name(&self, word: &str, program: &Program) -> Result<Option<String>> {
        let Some(python) = Family::of(&program.name).filter(|family| family.name == "python") else { return Ok(None) };
        if self.proposal.needs.iter().any(|need| matches!(need, Need::Python(_))) {
            return Ok((!python.aliases.contains(&word)).then(|| python.leader().to_owned()));
        }
        let in_its_own_folder = match word.rsplit_once('/') {
            Some((folder, _)) => Some(Path::new(folder)) == program.path.parent(),
            None => program.path.with_file_name(word).exists(),
        };
        (!in_its_own_folder).then(|| utf8(&program.path)).transpose()
    }
}
