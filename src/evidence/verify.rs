//! Judges receipts against a key and a commit that the verifier was given. docs/formats.md lists the steps.

use std::io;

use serde::{Deserialize, Serialize};

use super::bundle::{APPROVAL, Files, PLAN, RECEIPT, blob_path};
use crate::{
    model::{
        approval::Approval,
        ids::{CommitId, PlanDigest, RunId, Sha256},
        json,
        outcome::{CheckResult, Evidence, Outcome, Verdict, word},
        plan::{Check, IsolationLevel, MAX_PLAN_BYTES, SealedPlan},
        receipt::{self, Receipt, Statement},
        units::{KIB, MIB},
    },
    signing::{Opened, PublicKey},
};

const MAX_RECEIPT_BYTES: u64 = 64 * MIB;
const MAX_APPROVAL_BYTES: u64 = 64 * KIB;

pub struct Expectation {
    pub keys: Vec<PublicKey>,
    pub commit: CommitId,
    pub accept_reduced: bool,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub verified: bool,
    pub commit: CommitId,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// False: any approved command that exits 0 would have verified.
    pub checks_judged: bool,
    pub receipts: Vec<ReceiptReport>,
}

#[derive(Debug, Serialize)]
pub struct ReceiptReport {
    pub location: String,
    pub run_id: Option<RunId>,
    pub digest: Option<PlanDigest>,
    /// What the next receipt of its store names as the one before.
    pub receipt_sha256: Option<Sha256>,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub approval: Option<Approval>,
    pub checks: Vec<CheckResult>,
}

#[derive(Debug, Default, Serialize)]
pub struct Judgement {
    pub authentic: bool,
    pub commit_matches: bool,
    pub approved: bool,
    pub passed: bool,
    pub logs: Logs,
    pub reasons: Vec<Reason>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Logs {
    Verified,
    #[default]
    Absent,
    Altered,
}

#[derive(Debug, Clone, Serialize)]
pub struct Reason {
    pub code: &'static str,
    pub message: String,
}

fn reason(code: &'static str, message: impl Into<String>) -> Reason {
    Reason { code, message: message.into() }
}

/// Every receipt must hold, and there must be one.
pub fn verify<F: Files>(receipts: &[(String, F)], expected: &Expectation) -> Report {
    let receipts: Vec<ReceiptReport> =
        receipts.iter().map(|(location, files)| examine(location, files, expected)).collect();
    let all = |holds: fn(&Judgement) -> bool| {
        !receipts.is_empty() && receipts.iter().all(|receipt| holds(&receipt.judgement))
    };
    let mut reasons: Vec<Reason> = receipts.iter().flat_map(|receipt| receipt.judgement.reasons.clone()).collect();
    reasons.extend(receipts.is_empty().then(|| reason("no_receipt", "no receipt was given")));
    let judgement = Judgement {
        authentic: all(|one| one.authentic),
        commit_matches: all(|one| one.commit_matches),
        approved: all(|one| one.approved),
        passed: all(|one| one.passed),
        logs: receipts.iter().map(|receipt| receipt.judgement.logs).max().unwrap_or_default(),
        reasons,
    };
    let verified = judgement.authentic && judgement.commit_matches && judgement.approved && judgement.passed;
    Report { verified, commit: expected.commit.clone(), judgement, checks_judged: false, receipts }
}

fn examine(location: &str, files: &impl Files, expected: &Expectation) -> ReceiptReport {
    let location = location.to_owned();
    let (receipt, plan, receipt_sha256) = match authenticate(files, &expected.keys) {
        Ok(signed) => signed,
        Err(why) => {
            let judgement = Judgement { reasons: vec![why], ..Judgement::default() };
            return ReceiptReport {
                location,
                run_id: None,
                digest: None,
                receipt_sha256: None,
                judgement,
                approval: None,
                checks: Vec::new(),
            };
        }
    };
    let logs = logs(files, &receipt);
    let altered =
        (logs == Logs::Altered).then(|| reason("logs_altered", "kept output does not match its hash in the receipt"));
    let elsewhere = (receipt.commit != expected.commit).then(|| {
        let snapshot = receipt.worktree.as_ref().map(|work| format!(" (a snapshot of {work})")).unwrap_or_default();
        reason(
            "wrong_commit",
            format!("the receipt is for commit {}{snapshot}, not {}", receipt.commit, expected.commit),
        )
    });
    let unapproved = approval(files, &receipt).err();
    let failures = failures(&receipt, &plan, expected.accept_reduced);
    let judgement = Judgement {
        authentic: altered.is_none(),
        commit_matches: elsewhere.is_none(),
        approved: unapproved.is_none(),
        passed: failures.is_empty(),
        logs,
        reasons: [altered, elsewhere, unapproved].into_iter().flatten().chain(failures).collect(),
    };
    ReceiptReport {
        location,
        run_id: Some(receipt.run_id),
        digest: Some(receipt.plan_digest),
        receipt_sha256: Some(receipt_sha256),
        judgement,
        approval: Some(receipt.approval),
        checks: receipt.checks,
    }
}

/// Nothing of the payload is read before its signature holds.
fn authenticate(files: &impl Files, keys: &[PublicKey]) -> Result<(Receipt, SealedPlan, Sha256), Reason> {
    #[derive(Deserialize)]
    struct Preamble {
        format: u32,
        critical: Vec<String>,
    }
    let envelope =
        files.read(RECEIPT, MAX_RECEIPT_BYTES).map_err(|cause| reason("no_receipt", format!("{RECEIPT}: {cause}")))?;
    let opened = keys
        .iter()
        .map(|key| key.open(&envelope))
        .reduce(Result::or)
        .unwrap_or_else(|| Err("no key was given".to_owned()));
    let Opened { payload, sha256 } = opened.map_err(|why| reason("bad_signature", format!("{RECEIPT}: {why}")))?;

    let malformed =
        |cause: serde_json::Error| reason("malformed", format!("the signed statement cannot be read: {cause}"));
    let Statement { statement_type, predicate_type, predicate: Preamble { format, critical }, .. } =
        json::parse(&payload).map_err(malformed)?;
    if statement_type != receipt::STATEMENT_TYPE
        || predicate_type != receipt::PREDICATE_TYPE
        || format != receipt::FORMAT
    {
        return Err(reason(
            "unknown_format",
            format!("this is {predicate_type:.80} format {format}; a newer countersign may know it"),
        ));
    }
    if let Some(name) = critical.first() {
        return Err(reason(
            "unknown_format",
            format!("the receipt depends on \"{name:.80}\"; a newer countersign may know it"),
        ));
    }
    let Statement::<Receipt> { subject, predicate: receipt, .. } =
        serde_json::from_slice(&payload).map_err(malformed)?;

    let plan = files.read(PLAN, MAX_PLAN_BYTES).map_err(|cause| cause.to_string());
    let plan = plan.and_then(|bytes| SealedPlan::open(bytes, &receipt.plan_digest).map_err(|why| why.message));
    let plan = plan.map_err(|why| reason("plan_altered", format!("{PLAN}: {why}")))?;
    let same_checks = plan
        .checks
        .iter()
        .map(|check| (&check.name, &check.argv))
        .eq(receipt.checks.iter().map(|check| (&check.name, &check.argv)));
    if subject != receipt.subjects()
        || plan.worktree != receipt.worktree
        || (&plan.commit, &plan.tree, &plan.isolation) != (&receipt.commit, &receipt.tree, &receipt.isolation)
        || !same_checks
    {
        return Err(reason("inconsistent", "the receipt, its subjects and its plan do not describe the same run"));
    }
    Ok((receipt, plan, sha256))
}

fn approval(files: &impl Files, receipt: &Receipt) -> Result<(), Reason> {
    let bytes = files
        .read(APPROVAL, MAX_APPROVAL_BYTES)
        .map_err(|cause| reason("not_approved", format!("{APPROVAL}: {cause}")))?;
    let approval = &receipt.approval;
    let fault = if Sha256::of(&bytes) != receipt.approval_sha256 || json::parse(&bytes).ok().as_ref() != Some(approval)
    {
        "is not the one that the receipt names"
    } else if (&approval.run_id, &approval.plan_digest, &approval.commit)
        != (&receipt.run_id, &receipt.plan_digest, &receipt.commit)
    {
        "is for another run or plan"
    } else if !(approval.requested_at..approval.expires_at).contains(&approval.approved_at) {
        "had expired when the run started"
    } else {
        return Ok(());
    };
    Err(reason("not_approved", format!("the approval {fault}")))
}

/// Worked out again from each check, whatever the verdict says.
fn failures(receipt: &Receipt, plan: &SealedPlan, accept_reduced: bool) -> Vec<Reason> {
    let reduced = plan.isolation.level == IsolationLevel::Reduced;
    let fault = |(planned, result): (&Check, &CheckResult)| {
        let clean_exit =
            result.signal.is_none() && result.exit_code.is_some_and(|code| planned.ok_exit_codes.contains(&code));
        let fault = if result.outcome != Outcome::Passed {
            format!("its outcome is {}", word(&result.outcome))
        } else if result.evidence != if reduced { Evidence::Reduced } else { Evidence::Sandbox } {
            format!("its evidence is {}", word(&result.evidence))
        } else if !clean_exit || !result.limits_hit.is_empty() {
            "its exit status or a limit contradicts its outcome".to_owned()
        } else {
            return None;
        };
        Some(reason("not_passed", format!("the check {} did not pass: {fault}", planned.name)))
    };
    let mut failures: Vec<Reason> = plan.checks.iter().zip(&receipt.checks).filter_map(fault).collect();
    if failures.is_empty() && (receipt.verdict != Verdict::Passed || receipt.checks.is_empty()) {
        failures.push(reason("not_passed", "the verdict is not a pass, or no check ran"));
    }
    if reduced && !accept_reduced {
        let missing: Vec<String> = plan.isolation.missing.iter().map(word).collect();
        failures.push(reason(
            "reduced_isolation",
            format!("the checks ran without {}; --accept-reduced allows that", missing.join(", ")),
        ));
    }
    failures
}

fn logs(files: &impl Files, receipt: &Receipt) -> Logs {
    let states =
        receipt.blobs().map(|(sha256, size)| match files.read(&blob_path(sha256), size.min(MAX_RECEIPT_BYTES)) {
            Ok(bytes) if Sha256::of(&bytes) == *sha256 => Logs::Verified,
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Logs::Absent,
            _ => Logs::Altered,
        });
    states.max().unwrap_or(Logs::Verified)
}
