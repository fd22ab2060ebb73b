//! Writing a first policy from a run that the operator trusts.

mod definitions;
mod draft;
mod warnings;

use countersign_format::{
    approval::Role,
    error::{Error, Result},
    ids::RunId,
    json::word,
    outcome::Verdict,
    signature::PublicKey,
};
use countersign_git::History;
use countersign_records::publish::lacks;
use countersign_verify::Authentic;
pub(crate) use countersign_verify::policy::USUAL_PATH as POLICY;
use serde::Serialize;

pub use self::{
    draft::as_text,
    warnings::{CurrentKey, add_warnings, shortcuts},
};

#[derive(Serialize)]
pub struct Draft {
    pub run_id: RunId,
    /// TOML.
    pub policy: String,
    /// The checks for which no file is pinned, and no test is counted or compared.
    pub unguarded: Vec<String>,
}

/// `keys` are the runner's.
pub fn draft_from(signed: &Authentic, keys: &[PublicKey], agent_can_read: bool, history: &History) -> Result<Draft> {
    let (receipt, id) = (&signed.receipt, &signed.receipt.run_id);
    if Role::of(&receipt.approval) == Role::Visitor {
        return Err(Error::invalid(
            format!("run {id} rests on a visitor's word, and no policy should trust the key that signed it"),
            "Choose a run that you approved; `countersign runs` lists them.",
        ));
    }
    if receipt.verdict != Verdict::Passed {
        return Err(Error::invalid(
            format!("run {id} did not pass: its verdict is {}", word(&receipt.verdict)),
            "A policy is written from a run of just the checks that CI should require, all passing.",
        ));
    }
    // A snapshot's files are in a repository only once they have been committed.
    let commit = match receipt.worktree {
        None => receipt.commit.clone(),
        Some(_) => {
            history.resolve("HEAD").ok().filter(|head| history.tree_id(head).as_ref() == Ok(&receipt.tree)).ok_or_else(
                || {
                    Error::invalid(
                        format!("run {id} is of uncommitted work, whose files are not those of HEAD"),
                        "Commit exactly that work first, or choose a run of a commit.",
                    )
                },
            )?
        }
    };
    let files = history.files(&commit).map_err(|_| lacks(&commit))?;
    let key = keys.iter().find(|key| key.id() == signed.anchor());
    let key = key.ok_or_else(|| Error::storage("the run's key has gone"))?.clone();
    let policy = draft::draft(signed, key, agent_can_read, &files)?;
    Ok(Draft { run_id: id.clone(), policy: draft::as_text(&policy)?, unguarded: draft::unguarded(&policy) })
}
