//! Whether a receipt's approval is that run's own, and of a kind that the verifier counts.

use countersign_format::{
    ids::Sha256,
    json::{self, word},
    receipt::Receipt,
    signature::{Shortfall, Signer},
    units::KIB,
};

use crate::{
    authentic::Authentic,
    carrier::{APPROVAL, Carrier, SIGNATURE, STATEMENT},
    expectation::Expectation,
    report::{Fault, Reason},
};

const MAX_FILE_BYTES: u64 = 64 * KIB;

/// Gives the approver's name among the allowed signers, if the verifier has those.
pub fn judge(files: &Carrier<'_>, signed: &Authentic, expected: &Expectation) -> Result<Option<String>, Reason> {
    let (approval, rule) = (&signed.receipt.approval, &expected.signers);
    record(files, &signed.receipt)?;
    let signer = signer_of(signed)?;
    copies(files, signed)?;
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
pub fn signer_of(signed: &Authentic) -> Result<Option<Signer>, Reason> {
    let Some(signature) = &signed.receipt.approval.signature else { return Ok(None) };
    let signer = Signer::of(&statement(signed)?, &signature.sshsig).map_err(bad)?;
    if signer.fingerprint() != signature.key_id || signer.touched() != signature.touched {
        return Err(bad("is not as the receipt describes it"));
    }
    Ok(Some(signer))
}

/// These are for ssh-keygen. A checkout on Windows may have given the signature other line ends.
fn copies(files: &Carrier<'_>, signed: &Authentic) -> Result<(), Reason> {
    let Some(signature) = &signed.receipt.approval.signature else { return Ok(()) };
    let copy = read(files, SIGNATURE)?.into_iter().filter(|&byte| byte != b'\r');
    if read(files, STATEMENT)? != statement(signed)? || !copy.eq(signature.sshsig.bytes().filter(|&byte| byte != b'\r'))
    {
        return Err(bad("differs from its copy in approvals/"));
    }
    Ok(())
}

fn statement(Authentic { receipt, key_id, .. }: &Authentic) -> Result<Vec<u8>, Reason> {
    receipt.consent(key_id).map_err(|why| Fault::Malformed.because(why.message))
}

fn bad(fault: &str) -> Reason {
    Fault::BadApprovalSignature.because(format!("the approval's signature {fault}"))
}

fn read(files: &Carrier<'_>, name: &str) -> Result<Vec<u8>, Reason> {
    files.read(name, MAX_FILE_BYTES).map_err(|cause| Fault::NotApproved.because(format!("{name}: {cause}")))
}
