//! Believing a stored receipt.

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    ids::{ObjectId, RunId},
    json::Unreadable,
    signature::PublicKey,
};
use countersign_store::Records;
use countersign_verify::{Authentic, Reason, authenticate};

use crate::export::envelope;

pub struct Receipts<'a> {
    pub store: &'a dyn Records,
    /// Every key that may have signed one.
    pub keys: Vec<PublicKey>,
}

impl Receipts<'_> {
    /// A run's receipt and plan, only if one of those keys signed that receipt for that run.
    pub fn authentic(&self, run: &RunId) -> Result<Authentic> {
        let found = self.authenticate(&envelope(self.store, run)?).map_err(|why| why.message).and_then(|found| {
            (found.receipt.run_id == *run).then_some(found).ok_or_else(|| "it is another run's".to_owned())
        });
        found.map_err(|cause| {
            Error::new(
                Code::ReceiptAltered,
                format!("the stored receipt of run {run} does not hold: {cause}"),
                "It proves nothing. `countersign audit` checks the whole store.",
            )
        })
    }

    /// The operator's that hold, the latest first.
    pub fn of_tree(&self, tree: &ObjectId) -> Result<Vec<Authentic>> {
        let sound = self.store.runs_on_tree(tree)?.into_iter().filter_map(|run| self.authentic(&run).ok());
        Ok(sound.filter(|it| it.receipt.tree == *tree && Role::of(&it.receipt.approval) == Role::Runner).collect())
    }

    pub(crate) fn authenticate(&self, envelope: &[u8]) -> Result<Authentic, Reason> {
        authenticate(envelope, &self.keys, &[], |digest| {
            self.store.plan(digest).map_err(|why| Unreadable::Malformed(why.message))
        })
    }
}
