//! A check that a policy requires. It is known by what it runs: its name is only a label.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};

use super::{Candidate, patterns::Patterns, pins::Pin};
use crate::{
    evidence::{
        report::{Fault, Reason},
        standing::Attempt,
    },
    model::{
        ids::RunId,
        json::word,
        plan::{Declaration, DeclaredService, Environment},
        test_results::TestSource,
        text::SafeText,
    },
    source::Committed,
};

const STRAYS_NAMED: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequiredCheck {
    pub name: String,
    pub(super) argv: Vec<String>,
    #[serde(default = "root")]
    pub(super) cwd: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) env: Environment,
    #[serde(default = "zero")]
    pub(super) ok_exit_codes: Vec<u8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) setup: Vec<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) services: Vec<DeclaredService>,
    pub(super) min_passed: Option<u64>,
    /// The weakest place that its counts may come from.
    pub(super) source: Option<TestSource>,
    /// Empty: always.
    #[serde(default, skip_serializing_if = "Patterns::is_empty")]
    pub(super) when_changed: Patterns,
    /// What must not be in the commit, unless it is pinned.
    #[serde(default, skip_serializing_if = "Patterns::is_empty")]
    pub(super) absent: Patterns,
    /// By path from the root.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) files: BTreeMap<String, Pin>,
}

impl RequiredCheck {
    pub(super) fn validate(&self) -> Result<(), String> {
        let is_plain = |path: &str| path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        let paths = self.files.keys().chain((self.cwd != ".").then_some(&self.cwd));
        let fault = match paths.into_iter().find(|path| !is_plain(path)) {
            Some(path) => format!("has \"{path:.200}\"; give a path from the root, such as \"scripts/test.sh\""),
            None if self.argv.is_empty() => "has an empty argv".to_owned(),
            None => return Ok(()),
        };
        Err(format!("the check \"{:.80}\" {fault}", self.name))
    }

    pub(super) fn pins_files(&self) -> bool {
        !self.files.is_empty() || !self.absent.is_empty()
    }

    /// Touching what defines a check calls for it too. Otherwise one change could gut it unseen, and bar every later one.
    pub fn is_required(&self, candidate: &Candidate<'_>) -> bool {
        let calls_for_it = |path: &Path| {
            self.when_changed.matches(path)
                || self.absent.matches(path)
                || path.to_str().is_some_and(|path| self.files.contains_key(path))
        };
        self.when_changed.is_empty()
            || candidate.changed.as_ref().is_none_or(|changed| changed.iter().any(|path| calls_for_it(path)))
    }

    pub fn is_conditional(&self) -> bool {
        !self.when_changed.is_empty()
    }

    pub fn declaration(&self) -> Declaration {
        Declaration {
            argv: self.argv.clone(),
            cwd: self.cwd.clone(),
            env: self.env.clone(),
            ok_exit_codes: self.ok_exit_codes.clone(),
            setup: self.setup.clone(),
            services: self.services.clone(),
        }
    }

    pub fn is(&self, ran: &Declaration) -> bool {
        self.difference(ran).is_none()
    }

    pub fn is_met_by(&self, attempt: &Attempt<'_>) -> bool {
        attempt.believed
            && self.is(&attempt.declaration)
            && passed_tests(attempt) >= self.min_passed.unwrap_or(0)
            && source_of(attempt) >= self.source
    }

    /// The latest run that met it.
    pub fn judge(&self, attempts: &[Attempt<'_>], candidate: &Candidate<'_>) -> Result<RunId, Vec<Reason>> {
        let met = attempts.iter().filter(|attempt| self.is_met_by(attempt));
        let met = met.map(|attempt| &attempt.signed.receipt).max_by_key(|receipt| receipt.finished_at);
        let changed = self.changed_definitions(candidate.files.as_ref()).into_iter().map(|change| {
            Fault::DefinitionChanged.because(format!("the check {} is not as the policy pins it: {change}", self.name))
        });
        let reasons: Vec<Reason> = met.is_none().then(|| self.why_unmet(attempts)).into_iter().chain(changed).collect();
        met.filter(|_| reasons.is_empty()).map(|receipt| receipt.run_id.clone()).ok_or(reasons)
    }

    fn why_unmet(&self, attempts: &[Attempt<'_>]) -> Reason {
        let (name, same) = (&self.name, || attempts.iter().filter(|attempt| self.is(&attempt.declaration)));
        let strongest = same().filter(|attempt| attempt.believed).map(source_of).max();
        if let Some((found, wanted)) = strongest.zip(self.source).filter(|&(found, wanted)| found < Some(wanted)) {
            let found = found.map_or_else(|| "nowhere known".to_owned(), |source| format!("its {}", word(&source)));
            return Fault::WeakerSource.because(format!(
                "the counts of the check {name} came from {found}, and the policy needs them from its {}; \
                 see that the command starts the test runner from PATH and keeps its variables",
                word(&wanted)
            ));
        }
        if let Some(most) = same().filter(|attempt| attempt.believed).map(passed_tests).max() {
            let least = self.min_passed.unwrap_or(0);
            return Fault::TooFewTests.because(format!("the check {name} passed {most} tests, and needs {least}"));
        }
        let namesake =
            attempts.iter().rfind(|attempt| attempt.result.name == *name).filter(|_| same().next().is_none());
        match namesake.and_then(|attempt| self.difference(&attempt.declaration)) {
            Some(how) => Fault::CheckDiffers.because(format!("the check that ran as {name} is another: {how}")),
            None => Fault::CheckMissing.because(format!(
                "no receipt that counts shows a pass of the check {name}: {}",
                SafeText::command(&self.argv)
            )),
        }
    }

    /// Exact, so a filter, a further argument or a variable that narrows a suite makes it another check.
    fn difference(&self, ran: &Declaration) -> Option<String> {
        let Declaration { argv, cwd, env, ok_exit_codes, setup, services } = ran;
        if *argv != self.argv {
            return Some(format!("it ran `{}`, not `{}`", SafeText::command(argv), SafeText::command(&self.argv)));
        }
        let differing = [
            ("folder", *cwd != self.cwd),
            ("variables", *env != self.env),
            ("accepted exit codes", !ok_exit_codes.iter().all(|code| self.ok_exit_codes.contains(code))),
            ("setup", *setup != self.setup),
            ("services", *services != self.services),
        ];
        let differing: Vec<&str> =
            differing.into_iter().filter_map(|(part, differs)| differs.then_some(part)).collect();
        (!differing.is_empty()).then(|| format!("it differs in its {}", differing.join(" and ")))
    }

    pub(super) fn changed_definitions(&self, files: Option<&Committed<'_>>) -> Vec<String> {
        let Some(tree) = files else {
            return self.pins_files().then(|| "the commit's files cannot be read".to_owned()).into_iter().collect();
        };
        let is_pinned = |path: &Path| self.files.keys().any(|pinned| path.starts_with(pinned));
        let strays = self.absent.found_in(tree).filter(|path| !is_pinned(path)).take(STRAYS_NAMED);
        let broken = self.files.iter().filter_map(|(path, pin)| pin.broken_in(tree, path));
        broken.chain(strays.map(|path| format!("{} has been added", path.display()))).collect()
    }
}

fn passed_tests(attempt: &Attempt<'_>) -> u64 {
    attempt.result.tests.as_ref().map_or(0, |tests| tests.passed)
}

fn source_of(attempt: &Attempt<'_>) -> Option<TestSource> {
    attempt.result.tests.as_ref()?.source
}

fn root() -> String {
    ".".to_owned()
}

fn zero() -> Vec<u8> {
    vec![0]
}
