//! Judges one receipt by itself. docs/formats.md lists the steps.

use std::io;

use super::{
    approved,
    authentic::{Authentic, MAX_RECEIPT_BYTES, authenticate},
    bundle::{Carrier, blob_path},
    policy::{Bounds, ContractRule, Matching, unaccepted_gaps},
    report::{Fault, Judgement, Logs, Reason, ReceiptReport},
};
use crate::{
    model::{
        approval::Channel,
        ids::{CommitId, ObjectId, Sha256},
        json::word,
        outcome::{CheckResult, Evidence, Outcome, Verdict},
        plan::{Check, IsolationLevel, Plan},
        receipt::Receipt,
    },
    signing::{PublicKey, SignerRule},
};

/// What a receipt must be. All of it comes from the verifier, and none from a receipt.
pub struct Expectation {
    pub trusted: Vec<PublicKey>,
    pub revoked: Vec<PublicKey>,
    pub commit: CommitId,
    /// The commit's, where the verifier has its repository.
    pub tree: Option<ObjectId>,
    /// None, without a policy, takes any receipt that names the commit: a snapshot's too.
    pub matching: Option<Matching>,
    /// None takes any.
    pub channels: Option<Vec<Channel>>,
    pub signers: SignerRule,
    pub limits: Bounds,
    pub accept_reduced: bool,
    pub require_logs: bool,
    pub contract: Option<ContractRule>,
    /// The paths whose gaps a run may accept. None takes the run's own word.
    pub leave_out: Option<Vec<String>>,
}

pub struct Examined {
    pub report: ReceiptReport,
    pub signed: Option<Authentic>,
}

pub fn examine(location: &str, files: &Carrier<'_>, expected: &Expectation) -> Examined {
    let unread = ReceiptReport { location: location.to_owned(), ..ReceiptReport::default() };
    let signed = match authenticate(files, &expected.trusted, &expected.revoked) {
        Ok(signed) => signed,
        Err(why) => {
            let judgement = Judgement { reasons: vec![why], ..Judgement::default() };
            return Examined { report: ReceiptReport { judgement, ..unread }, signed: None };
        }
    };
    let Authentic { receipt, plan, .. } = &signed;
    let logs = logs(files, receipt);
    let altered = (logs == Logs::Altered)
        .then(|| Fault::LogsAltered.because("kept output does not match its hash in the receipt"));
    let elsewhere = commit(receipt, expected).err();
    let approved = approved::judge(files, &signed, expected);
    let mut conditions = conditions(plan, logs, expected);
    conditions.extend(unaccepted_gaps(&signed, expected.leave_out.as_deref()));
    let failures = failures(receipt, plan);
    let counted = altered.is_none() && elsewhere.is_none() && approved.is_ok() && conditions.is_empty();
    let (signer, unapproved) = approved.map_or_else(|why| (None, Some(why)), |signer| (signer, None));
    let judgement = Judgement {
        authentic: altered.is_none(),
        commit_matches: elsewhere.is_none(),
        approved: unapproved.is_none(),
        passed: failures.is_empty() && conditions.is_empty(),
        logs,
        reasons: [altered, elsewhere, unapproved].into_iter().flatten().chain(failures).chain(conditions).collect(),
    };
    let mut checks = receipt.checks.clone();
    for check in &mut checks {
        check.restore_messages(|sha256, size| files.read(&blob_path(sha256), size.min(MAX_RECEIPT_BYTES)).ok());
    }
    let report = ReceiptReport {
        run_id: Some(receipt.run_id.clone()),
        digest: Some(receipt.plan_digest.clone()),
        receipt_sha256: Some(signed.sha256.clone()),
        key_id: Some(signed.key_id.clone()),
        counted,
        judgement,
        approval: Some(receipt.approval.clone()),
        signer,
        earlier_verdicts: receipt.earlier_verdicts.clone(),
        affected: plan.affected.clone(),
        gaps: receipt.gaps.clone(),
        checks,
        ..unread
    };
    Examined { report, signed: Some(signed) }
}

fn commit(receipt: &Receipt, expected: &Expectation) -> Result<(), Reason> {
    let (same_commit, same_tree) = (receipt.commit == expected.commit, expected.tree.as_ref() == Some(&receipt.tree));
    let matches = match expected.matching {
        None => same_commit,
        Some(Matching::Commit) => same_commit && receipt.worktree.is_none(),
        Some(Matching::Tree) => same_commit || same_tree,
    };
    let snapshot = receipt.worktree.as_ref().map(|work| format!(" (a snapshot of {work})")).unwrap_or_default();
    let remedy =
        if same_tree { "; the files are the same, which counts under a policy with match = \"tree\"" } else { "" };
    let message = format!("the receipt is for commit {}{snapshot}, not {}{remedy}", receipt.commit, expected.commit);
    if matches { Ok(()) } else { Err(Fault::WrongCommit.because(message)) }
}

/// What the verifier asks of any run, however it ended.
fn conditions(plan: &Plan, logs: Logs, expected: &Expectation) -> Vec<Reason> {
    let mut reasons = Vec::from_iter(expected.limits.judge(plan).err());
    if plan.isolation.level == IsolationLevel::Reduced && !expected.accept_reduced {
        let missing: Vec<String> = plan.isolation.missing.iter().map(word).collect();
        let remedy = if expected.matching.is_some() { "isolation = \"reduced\"" } else { "--accept-reduced" };
        let message = format!("the checks ran without {}; {remedy} allows that", missing.join(", "));
        reasons.push(Fault::ReducedIsolation.because(message));
    }
    reasons.extend(expected.contract.iter().filter_map(|rule| rule.judge(plan).err()));
    if logs == Logs::Absent && expected.require_logs {
        reasons.push(Fault::LogsAbsent.because("the policy needs the kept output; publish it with --logs"));
    }
    reasons
}

fn failures(receipt: &Receipt, plan: &Plan) -> Vec<Reason> {
    let results = plan.checks.iter().zip(&receipt.checks);
    let mut failures: Vec<Reason> = results.filter_map(|(check, result)| passed(plan, check, result).err()).collect();
    let has_gaps = !receipt.gaps.open.is_empty();
    if failures.is_empty() && !has_gaps && (receipt.verdict != Verdict::Passed || receipt.checks.is_empty()) {
        failures.push(Fault::NotPassed.because("the verdict is not a pass, or no check ran"));
    }
    failures
}

/// Worked out again from what was observed, whatever the verdict says.
pub fn passed(plan: &Plan, check: &Check, result: &CheckResult) -> Result<(), Reason> {
    let evidence = if plan.isolation.level == IsolationLevel::Reduced { Evidence::Reduced } else { Evidence::Sandbox };
    let clean_exit =
        result.signal.is_none() && result.exit_code.is_some_and(|code| check.ok_exit_codes.contains(&code));
    let fault = if result.outcome != Outcome::Passed {
        format!("its outcome is {}", word(&result.outcome))
    } else if result.evidence != evidence {
        format!("its evidence is {}", word(&result.evidence))
    } else if !clean_exit || !result.limits_hit.is_empty() {
        "its exit status or a limit contradicts its outcome".to_owned()
    } else {
        return Ok(());
    };
    Err(Fault::NotPassed.because(format!("the check {} did not pass: {fault}", check.name)))
}

fn logs(files: &Carrier<'_>, receipt: &Receipt) -> Logs {
    let states =
        receipt.blobs().map(|(sha256, size)| match files.read(&blob_path(sha256), size.min(MAX_RECEIPT_BYTES)) {
            Ok(bytes) if Sha256::of(&bytes) == *sha256 => Logs::Verified,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Logs::Absent,
            _ => Logs::Altered,
        });
    states.max().unwrap_or(Logs::Verified)
}
