//! `--sign`: adding the approver's SSH signature to a phrase that was typed.

use std::path::{Path, PathBuf};

use crate::{
    approval::{Answer, Question},
    model::error::Result,
    programs::SearchPath,
    signing::SshKeygen,
};

#[derive(clap::Args)]
#[group(id = "signing")]
pub struct Args {
    /// Sign the approval with this SSH key, or with the agent's key that this .pub file names
    #[arg(long, value_name = "KEY")]
    pub sign: Option<PathBuf>,
}

pub struct Pen(Option<SshKeygen>);

impl Pen {
    pub fn new(args: &Args, configured: Option<&Path>) -> Result<Self> {
        let key = args.sign.as_deref().or(configured);
        key.map(|key| SshKeygen::with_key(key, &SearchPath::outside(None))).transpose().map(Self)
    }

    pub fn signs(&self) -> bool {
        self.0.is_some()
    }

    /// Only the right phrase is signed, so a token is never touched for a refusal.
    pub fn sign(&self, answer: Answer, question: &Question) -> Result<Answer> {
        Ok(match (answer, &self.0) {
            (Answer::Typed(phrase), Some(key)) if question.phrase.accepts(&phrase) => {
                Answer::Signed { signature: key.sign(&question.statement)?, phrase }
            }
            (answer, _) => answer,
        })
    }
}
