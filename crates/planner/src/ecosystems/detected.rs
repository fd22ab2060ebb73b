//! What has been found in a project so far: its checks, and what cannot be planned.

use countersign_format::{
    error::Result,
    paths,
    plan::{CheckKind, Gap, GapKind, Scope, Unsupported, accepted_by},
};
use serde::{Deserialize, Serialize};

use super::{Proposal, services::Server, validity::is_in_name};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Detected {
    pub proposals: Vec<Proposal>,
    pub unsupported: Vec<Unsupported>,
    pub scope: Scope,
    pub leave_out: Vec<String>,
    pub folder_name: Option<String>,
    /// From conda-forge, for every check.
    pub packages: Vec<String>,
    /// Those that `countersign.toml` names, if it names any.
    pub services: Option<Vec<Server>>,
    pub gaps: Vec<Gap>,
    /// Tests outside the folder that is planned.
    pub gaps_around: Vec<Gap>,
    pub test_files: Vec<String>,
    pub tests_import_a_runner: bool,
}

/// Of one kind. Each further one widens the last, so that none is lost.
const MAX_GAPS: usize = 40;

impl Detected {
    pub fn cannot(&mut self, stage: &str, reason: impl Into<String>) {
        let gap = Unsupported { stage: stage.to_owned(), reason: reason.into() };
        if !self.unsupported.contains(&gap) {
            self.unsupported.push(gap);
        }
    }

    pub fn gap(&mut self, gap: Gap) {
        if self.gaps.contains(&gap) {
            return;
        }
        let acceptance = accepted_by(&gap.path, &self.leave_out);
        let is_alike =
            |known: &&mut Gap| known.kind == gap.kind && accepted_by(&known.path, &self.leave_out) == acceptance;
        let Some(last) = self.gaps.iter_mut().filter(is_alike).nth(MAX_GAPS - 1) else { return self.gaps.push(gap) };
        let shared = paths::above(&last.path).chain([last.path.as_str()]).filter(|it| paths::is_under(&gap.path, it));
        let folder = shared.max_by_key(|folder| folder.len()).filter(|it| !it.is_empty()).unwrap_or(".");
        *last = Gap::new(gap.kind, folder, &format!("there are more gaps of this kind in {folder}"), "Close them");
    }

    pub(super) fn has_tests(&self) -> bool {
        self.proposals.iter().any(|check| check.kind == CheckKind::Test)
    }

    /// Lists dependencies that no registry can supply. A URL may hold a password, which no plan may.
    pub(super) fn foreign<S: AsRef<str>>(&mut self, ecosystem: &str, manifest: &str, dependencies: &[S]) {
        let without_secrets = |text: &str| match text.split_once("://") {
            Some((scheme, rest)) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                let host = authority.rsplit('@').next().unwrap_or_default();
                format!("{scheme}://{host}{}", path.split('?').next().unwrap_or_default())
            }
            None => text.to_owned(),
        };
        let listed: Vec<String> = dependencies.iter().map(|text| without_secrets(text.as_ref())).collect();
        if !listed.is_empty() {
            let reason =
                format!("{ecosystem} dependencies that no commit or hash pins are fetched only from a registry");
            let what = format!("{reason}: {}", some_of(&listed));
            self.gap(Gap::new(GapKind::Dependency, manifest, &what, "Pin each to a whole commit id or a hash"));
            self.cannot("dependencies", what);
        }
    }

    /// Goes on without a file that cannot be read, and says so.
    pub(super) fn despite<T>(&mut self, read: Result<Option<T>>) -> Option<T> {
        read.inspect_err(|error| self.cannot("detection", format!("not read: {}", error.message))).ok().flatten()
    }

    /// A valid name like `wanted` that no proposal has yet.
    pub(super) fn free_name(&self, wanted: &str) -> String {
        let plain = wanted.chars().map(|c| if is_in_name(c) { c } else { '_' });
        let base: String = plain.take(58).collect();
        let mut names = [base.clone()].into_iter().chain((2_usize..).map(|number| format!("{base}-{number}")));
        names.find(|name| self.proposals.iter().all(|check| check.name != *name)).unwrap_or_default()
    }
}

/// A list short enough for one line of a plan.
pub(super) fn some_of<S: AsRef<str>>(names: &[S]) -> String {
    const NAMED: usize = 5;
    let named: Vec<String> = names.iter().take(NAMED).map(|name| format!("{:.120}", name.as_ref())).collect();
    match names.len().saturating_sub(NAMED) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
