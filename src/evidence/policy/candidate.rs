//! The commit that a policy is asked about, as its repository shows it.

use std::{collections::BTreeSet, path::PathBuf};

use crate::{
    evidence::report::{Fault, PolicyOrigin, Reason},
    model::ids::CommitId,
    source::Committed,
};

pub struct Candidate<'a> {
    pub policy: PolicyOrigin,
    /// None outside its repository.
    pub files: Option<Committed<'a>>,
    /// Since it left the base. None when that is not known, and then every check is required.
    pub changed: Option<BTreeSet<PathBuf>>,
    /// Its merge bases with the base revision. None if there is no base revision, or that already holds it.
    pub forks: Option<Vec<CommitId>>,
    /// Those of the policy's own files that it would change.
    pub rewritten: Vec<String>,
}

impl Candidate<'_> {
    /// Or one pull request could weaken the policy under a green mark, and the next make use of it.
    pub fn policy_changes(&self) -> impl Iterator<Item = Reason> {
        self.rewritten.iter().map(|path| {
            Fault::PolicyChanged.because(format!("the commit changes {path}, which a maintainer must merge by hand"))
        })
    }
}
