//! Finds a plan's checks, what they need and the scripts that they run.

use serde::{Deserialize, Serialize};

use super::reader::Reader;
use crate::{
    ecosystems::{self, Findings, Project, Proposal, validate},
    model::{
        error::{Code, Error, Result},
        plan::{Gap, GapKind, Scope},
    },
};

#[derive(Serialize, Deserialize)]
pub struct Detection {
    /// Relative to the root of the tree.
    pub folder: String,
    /// These replace the project's own checks.
    pub given: Vec<Proposal>,
    pub only: Vec<String>,
    /// Passes over the checks of `countersign.toml`.
    pub undeclared: bool,
}

impl Detection {
    pub fn findings(self, root: &Project) -> Result<Findings> {
        let project = root.enter(&self.folder).ok_or_else(|| Error::storage("the stored source has lost a folder"))?;
        if self.undeclared {
            return ecosystems::detect_undeclared(&project);
        }
        let mut findings = if self.given.is_empty() {
            ecosystems::detect(&project)
        } else {
            ecosystems::begin(&project, Scope::Named)
        }?;
        for mut check in self.given {
            if let Some(folder) = project.enter(&check.cwd) {
                check.needs = ecosystems::needs(&folder, &check, &mut findings)?;
            }
            findings.proposals.push(check);
        }
        narrow(&mut findings, &self.only)?;
        validate(&findings.proposals)?;
        ecosystems::complete(&project, &mut findings);
        Ok(findings)
    }
}

/// To name just the checks that would be detected closes none of the gaps that detecting them would show.
pub fn keep_detected_gaps(findings: &mut Findings, folder: &str, reader: &Reader) {
    let named: Vec<&Proposal> = findings.proposals.iter().filter(|check| check.kind.may_test()).collect();
    if findings.scope == Scope::Whole || !named.iter().all(|check| check.may_be_detected()) {
        return;
    }
    let request = Detection { folder: folder.to_owned(), given: Vec::new(), only: Vec::new(), undeclared: true };
    let gaps = match reader.findings(request) {
        Ok(found) if named.iter().all(|check| found.proposals.iter().any(|it| it.argv == check.argv)) => found.gaps,
        Ok(_) => Vec::new(),
        Err(_) => {
            let what = "the project's own checks cannot be detected, so there may be others";
            vec![Gap::new(GapKind::DroppedStep, ".", what, "Plan with no checks named, to see why")]
        }
    };
    gaps.into_iter().filter(|gap| gap.kind.is_about_reach()).for_each(|gap| findings.gap(gap));
}

/// Applies `only`, and says in the plan what that left out.
fn narrow(findings: &mut Findings, only: &[String]) -> Result<()> {
    let names: Vec<String> = findings.proposals.iter().map(|check| check.name.clone()).collect();
    if let Some(unknown) = only.iter().find(|name| !names.contains(name)) {
        let hint = if names.is_empty() {
            "No check was detected; name one with --check.".to_owned()
        } else {
            format!("Choose from: {}.", names.join(", "))
        };
        return Err(Error::new(Code::UnknownCheck, format!("there is no check named \"{unknown:.80}\""), hint));
    }
    if !only.is_empty() {
        findings.scope = Scope::Named;
    }
    for name in names.iter().filter(|name| !only.is_empty() && !only.contains(name)) {
        findings.proposals.retain(|check| check.name != *name);
        findings.cannot(name, "left out by request");
    }
    Ok(())
}
