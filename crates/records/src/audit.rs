//! Checking the store's whole hash chain: every signature, every link, every plan and every kept log.

use countersign_format::{
    error::Result,
    ids::{RunId, Sha256},
};
use countersign_store::{Store, database::Link};
use countersign_verify::signer_of;
use serde::{Deserialize, Serialize};

use crate::Receipts;

const MAX_FAULTS: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct Audit {
    pub intact: bool,
    pub receipts: u64,
    /// Of the last receipt. A chain cannot show that its own end was cut off, so keep this elsewhere.
    pub head: Option<Sha256>,
    /// The first thousand.
    pub reasons: Vec<ChainFault>,
}

#[derive(Serialize, Deserialize)]
pub struct ChainFault {
    pub sequence: Option<u64>,
    pub run_id: Option<RunId>,
    pub message: String,
}

impl Receipts<'_> {
    /// `earlier_head` is what an earlier audit gave, or any receipt's hash: the chain must still hold it.
    pub fn audit(&self, chain: &Store, earlier_head: Option<&Sha256>) -> Result<Audit> {
        let (mut audit, mut last) = (Audit { intact: false, receipts: 0, head: None, reasons: Vec::new() }, 0);
        let mut unseen = earlier_head;
        while let links @ [_, ..] = chain.links_after(last)?.as_slice() {
            for link in links {
                let faults = self.faults_of(link, last, audit.head.as_ref()).into_iter();
                let at =
                    |message| ChainFault { sequence: Some(link.sequence), run_id: Some(link.run_id.clone()), message };
                audit.reasons.extend(faults.map(at).take(MAX_FAULTS.saturating_sub(audit.reasons.len())));
                let sha256 = Sha256::of(&link.envelope);
                unseen = unseen.filter(|&wanted| *wanted != sha256);
                (last, audit.head, audit.receipts) = (link.sequence, Some(sha256), audit.receipts + 1);
            }
        }
        let lost = chain.finished_without_a_receipt()?.into_iter().take(MAX_FAULTS);
        let lost = lost.map(|run| (Some(run), "it finished, and its receipt is gone".to_owned()));
        let cut = unseen.map(|head| (None, format!("no receipt has the hash {head}")));
        audit.reasons.extend(lost.chain(cut).map(|(run_id, message)| ChainFault { sequence: None, run_id, message }));
        Ok(Audit { intact: audit.reasons.is_empty(), ..audit })
    }

    fn faults_of(&self, link: &Link, last: u64, previous: Option<&Sha256>) -> Vec<String> {
        let signed = match self.authenticate(&link.envelope) {
            Ok(signed) => signed,
            Err(why) => return vec![why.message],
        };
        let receipt = &signed.receipt;
        let faults = [
            (link.sequence != last + 1, "the receipt before it is missing"),
            (receipt.previous_receipt_sha256.as_ref() != previous, "it names another receipt as the one before"),
            ((receipt.sequence, &receipt.run_id) != (link.sequence, &link.run_id), "it is filed in another's place"),
            (signer_of(&signed).is_err(), "its approval's signature does not hold"),
            (signed.sha256 != link.sha256, "the store has another hash for it"),
            (receipt.blobs().any(|(sha256, _)| self.store.log(&link.run_id, sha256).is_err()), "its output is altered"),
        ];
        faults.into_iter().filter(|(found, _)| *found).map(|(_, fault)| fault.to_owned()).collect()
    }
}
