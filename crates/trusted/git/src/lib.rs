//! A repository's objects, trees and refs.
//!
//! Git only ever reads objects and refs here. It is never given a reason to run a hook, a filter or a helper, and
//! whatever it hands over is hashed again before it is believed.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod borrowing;
mod committed;
pub mod hash;
mod history;
pub mod layout;
pub mod listing;
pub mod objects;
pub mod program;
mod published;
mod reach;
pub mod repository;

use countersign_format::error::{Code, Error, Result};

pub use self::{
    committed::{Committed, Objects},
    history::History,
    program::Git,
    published::{MAX_REFS, Published, RECEIPTS_BRANCH, Refs, folder_on_the_branch},
    reach::{Anywhere, FOLDER_OR_URL, Reach},
};

const MAX_REVISION_BYTES: usize = 256;

pub fn check_revision(revision: &str) -> Result<()> {
    if revision.is_empty()
        || revision.starts_with('-')
        || revision.len() > MAX_REVISION_BYTES
        || revision.contains(char::is_control)
    {
        return Err(Error::invalid(
            format!("\"{revision:.80}\" cannot be a revision"),
            format!("Give a commit id, a branch or a tag, of at most {MAX_REVISION_BYTES} bytes."),
        ));
    }
    Ok(())
}

pub fn ambiguous(revision: &str) -> Error {
    Error::new(
        Code::UnknownRevision,
        format!("\"{revision}\" names more than one ref"),
        "Give its full name, which begins with refs/heads/, refs/remotes/ or refs/tags/.",
    )
}

pub fn unusable(message: String, hint: &str) -> Error {
    Error::new(Code::InvalidSource, message, hint)
}
