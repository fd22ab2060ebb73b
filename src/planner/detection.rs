//! Finds a plan's checks, what they need and the scripts that they run.

use serde::{Deserialize, Serialize};

use crate::{
    ecosystems::{self, Findings, Project, Proposal, validate},
    model::{
        error::{Code, Error, Result},
        plan::Scope,
    },
};

#[derive(Serialize, Deserialize)]
pub struct Detection {
    /// Relative to the root of the tree.
    pub folder: String,
    /// These replace the project's own checks.
    pub given: Vec<Proposal>,
    pub only: Vec<String>,
}

impl Detection {
    pub fn findings(self, root: &Project) -> Result<Findings> {
        let project = root.enter(&self.folder).ok_or_else(|| Error::storage("the stored source has lost a folder"))?;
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
        let were_named = findings.scope == Scope::Named;
        narrow(&mut findings, &self.only)?;
        if were_named {
            ecosystems::keep_detected_gaps(&project, &mut findings);
        }
        validate(&findings.proposals)?;
        ecosystems::complete(&project, &mut findings);
        Ok(findings)
    }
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
    for name in names.iter().filter(|name| !only.is_empty() && !only.contains(name)) {
        findings.proposals.retain(|check| check.name != *name);
        findings.scope = Scope::Named;
        findings.cannot(name, "left out by request");
    }
    Ok(())
}
