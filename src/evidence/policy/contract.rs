//! `require_contract`: a receipt counts only if its tree was held to a contract that covers the whole change.

use super::Candidate;
use crate::{
    evidence::report::{Fault, Reason},
    model::{ids::CommitId, plan::Plan},
};

pub struct ContractRule {
    forks: Option<Vec<CommitId>>,
}

impl ContractRule {
    pub fn for_commit(candidate: &Candidate<'_>) -> Self {
        Self { forks: candidate.forks.clone() }
    }

    /// A contract prepared on a later commit, in whatever clone or store, has adopted all that came before it.
    pub fn judge(&self, plan: &Plan) -> Result<(), Reason> {
        let contract = plan.contract.as_ref().ok_or_else(|| {
            Fault::NoContract.because("the plan names no contract; run the one that `countersign change verify` gives")
        })?;
        if let Some(first) = contract.findings.first() {
            return Err(Fault::ContractUnreviewed.because(format!("no human has accepted this finding: {first}")));
        }
        if self.forks.as_ref().is_some_and(|forks| !forks.contains(&contract.base)) {
            return Err(Fault::ContractBase.because(format!(
                "the contract begins at {}, which is not where the commit left the base, so it does not cover the \
                 whole change; a human can move it with `countersign change widen --base REV`",
                contract.base
            )));
        }
        Ok(())
    }
}
