//! Whether a receipt's approval is that run's own, and of a kind that the verifier counts.

use super::{
    authentic::Authentic,
    bundle::{APPROVAL, Carrier, SIGNATURE, STATEMENT},
    examine::Expectation,
    report::{Fault, Reason},
};
use crate::{
    model::{
        approval::{Approval, ApprovalSignature},
        ids::Sha256,
        json,
        outcome::word,
        receipt::Receipt,
        units::KIB,
    },
    signing::{Shortfall, Signer},
};

const MAX_FILE_BYTES: u64 = 64 * KIB;

/// Gives the approver's name among the allowed signers, if the verifier has those.
pub fn judge(files: &Carrier<'_>, signed: &Authentic, expected: &Expectation) -> Result<Option<String>, Reason> {
    let (approval, rule) = (&signed.receipt.approval, &expected.signers);
    record(files, &signed.receipt)?;
    let signer = approval.signature.as_ref().map(|signature| signer(files, approval, signature, &signed.key_id));
    let signer = signer.transpose()?;
    if expected.channels.as_ref().is_some_and(|channels| !channels.contains(&approval.channel)) {
        let message = format!("it was approved by {}, which the policy does not count", word(&approval.channel));
        return Err(Fault::ChannelNotAllowed.because(message));
    }
    match signer {
        None if rule.allowed.is_none() && !rule.touch => Ok(None),
        None => Err(Fault::Unsigned.because("the approval is not signed; approve with --sign KEY")),
        Some(signer) => rule.judge(&signer, approval.approved_at).map_err(|shortfall| {
            let fault = if shortfall == Shortfall::NoTouch { Fault::NoTouch } else { Fault::UnknownSigner };
            fault.because(shortfall.describe(&signer))
        }),
    }
}

fn record(files: &Carrier<'_>, receipt: &Receipt) -> Result<(), Reason> {
    let (bytes, approval) = (read(files, APPROVAL)?, &receipt.approval);
    let fault = if Sha256::of(&bytes) != receipt.approval_sha256 || json::parse(&bytes).ok().as_ref() != Some(approval)
    {
        "is not the one that the receipt names"
    } else if (&approval.run_id, &approval.plan_digest, &approval.commit)
        != (&receipt.run_id, &receipt.plan_digest, &receipt.commit)
    {
        "is for another run or plan"
    } else if !(approval.requested_at..approval.expires_at).contains(&approval.approved_at) {
        "had expired when the run started"
    } else if approval.approver_authenticated != approval.signature.is_some() {
        "misstates whether it is signed"
    } else {
        return Ok(());
    };
    Err(Fault::NotApproved.because(format!("the approval {fault}")))
}

/// The statement is written afresh from this receipt and the key that signed it, so a signature
/// that was given for any other run, plan or runner cannot hold.
fn signer(
    files: &Carrier<'_>,
    approval: &Approval,
    signature: &ApprovalSignature,
    runner_key_id: &str,
) -> Result<Signer, Reason> {
    let bad = |fault: &str| Fault::BadApprovalSignature.because(format!("the approval's signature {fault}"));
    let statement = approval.consent(runner_key_id).bytes().map_err(|why| Fault::Malformed.because(why.message))?;
    let signer = Signer::of(&statement, &signature.sshsig).map_err(bad)?;
    if signer.fingerprint() != signature.key_id || signer.touched() != signature.touched {
        return Err(bad("is not as the receipt describes it"));
    }
    // These copies are for ssh-keygen. A checkout on Windows may have given the second other line ends.
    let copy = read(files, SIGNATURE)?.into_iter().filter(|&byte| byte != b'\r');
    if read(files, STATEMENT)? != statement || !copy.eq(signature.sshsig.bytes().filter(|&byte| byte != b'\r')) {
        return Err(bad("differs from its copy in approvals/"));
    }
    Ok(signer)
}

fn read(files: &Carrier<'_>, name: &str) -> Result<Vec<u8>, Reason> {
    files.read(name, MAX_FILE_BYTES).map_err(|cause| Fault::NotApproved.because(format!("{name}: {cause}")))
}
