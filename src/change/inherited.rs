//! What a contract's base broke of the contract before it.
//!
//! Clones and worktrees share a contract, so one of them can pass it while another breaks it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Concern, Contract, Delta, Finding};
use crate::{
    analysis::Analyzer,
    model::{error::Result, ids::CommitId, units::counted},
};

const MAX_NAMED: usize = 50;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inherited {
    pub path: Option<String>,
    pub message: String,
}

impl Inherited {
    pub fn unknown(why: &str) -> Self {
        Self { path: None, message: format!("the base could not be held to it: {why:.300}") }
    }

    pub(super) fn finding(&self) -> Finding {
        let message = format!("the last contract passed on files that the base never had, and {}", self.message);
        Finding::at(Concern::Inherited, self.path.as_deref().unwrap_or_default(), &self.message, message)
    }
}

impl Contract {
    /// What `head` breaks of this contract, since it left the line of this one's base.
    pub fn left_in(&self, analyzer: &Analyzer<'_>, head: &CommitId) -> Result<Vec<Inherited>> {
        let source = &analyzer.source;
        if source.holds(&[&self.base])? != [true] {
            return Ok(vec![Inherited::unknown(&format!("this clone lacks {}", self.base))]);
        }
        let fork = source.merge_base(&self.base, head).unwrap_or_else(|_| self.base.clone());
        if fork == *head {
            return Ok(Vec::new());
        }
        let mut broken =
            self.broken_by(&Delta::between(analyzer, source.commit_tree(&fork)?, source.commit_tree(head)?)?)?;
        broken.retain(|finding| self.accepted.iter().all(|accepted| accepted.id != finding.id));
        let others = broken.len().saturating_sub(MAX_NAMED);
        let named = broken.into_iter().take(MAX_NAMED).map(|it| (format!("{:.300}", it.line()), it.path));
        let all = named.chain((others > 0).then(|| (counted(others, "other finding"), None)));
        Ok(all.map(|(what, path)| Inherited { path, message: format!("against it the base has {what}") }).collect())
    }
}
