//! Judges one receipt by itself. docs/formats.md lists the steps.

use std::io;

use countersign_format::{
    finding::{Acceptance, Finding},
    ids::Sha256,
    json::word,
    outcome::{CheckResult, Evidence, Outcome, Verdict},
    plan::{Check, IsolationLevel, Plan},
    receipt::Receipt,
    text::SafeText,
    wording,
};

use crate::{
    approved,
    authentic::{Authentic, MAX_RECEIPT_BYTES, authenticate_carried},
    carrier::{Carrier, blob_path},
    expectation::Expectation,
    policy::Matching,
    report::{Fault, Judgement, Logs, Reason, ReceiptReport},
};

pub const GAPS_NAMED: usize = 10;

pub struct Examined {
    pub report: ReceiptReport,
    pub signed: Option<Authentic>,
}

impl Examined {
    /// Its failures still count.
    pub fn discount(&mut self, why: Reason) {
        (self.report.counted, self.report.judgement.passed, self.report.amends_the_policy) = (false, false, false);
        self.report.judgement.reasons.push(why);
    }
}

pub fn examine(location: &str, files: &Carrier<'_>, expected: &Expectation) -> Examined {
    let set_aside = |why| {
        let judgement = Judgement { reasons: vec![why], ..Judgement::default() };
        Examined { report: ReceiptReport { judgement, ..ReceiptReport::at(location) }, signed: None }
    };
    let signed = match authenticate_carried(files, &expected.trusted, &expected.revoked) {
        Ok(signed) => signed,
        Err(why) => return set_aside(why),
    };
    let Authentic { receipt, plan, .. } = &signed;
    let approved = approved::judge(files, &signed, expected);
    let amends_the_policy =
        approved.is_ok() && expected.amendment.as_ref().is_some_and(|it| it.is_accepted_in(plan, &expected.began));
    let is_a_newcomer = |id: &&str| expected.newcomers.iter().any(|key| key.id() == *id);
    if let Some(key_id) =
        [&signed.key_id, signed.anchor()].into_iter().find(is_a_newcomer).filter(|_| !amends_the_policy)
    {
        let why =
            format!("only the commit's own policy trusts {key_id}, and no signer of the base's accepted that here");
        return set_aside(Fault::UntrustedKey.because(why));
    }
    let logs = logs(files, receipt);
    let altered = (logs == Logs::Altered)
        .then(|| Fault::LogsAltered.because("kept output does not match its hash in the receipt"));
    let elsewhere = commit(receipt, expected).err();
    let mut conditions = conditions(plan, logs, expected);
    conditions.extend(unaccepted_gaps(&signed, expected.leave_out.as_deref()));
    conditions.extend(open_findings(&signed));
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
        findings: receipt.findings.clone(),
        comparison: receipt.comparison.clone(),
        amends_the_policy,
        checks,
        ..ReceiptReport::at(location)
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
    reasons.extend(expected.began.judge(plan).err().filter(|_| expected.require_comparison));
    if logs == Logs::Absent && expected.require_logs {
        reasons.push(Fault::LogsAbsent.because("the policy needs the kept output; publish it with --logs"));
    }
    reasons
}

fn failures(receipt: &Receipt, plan: &Plan) -> Vec<Reason> {
    let results = plan.checks.iter().zip(&receipt.checks);
    let mut failures: Vec<Reason> = results.filter_map(|(check, result)| passed(plan, check, result).err()).collect();
    let is_explained = !receipt.gaps.open.is_empty() || receipt.open_findings().next().is_some();
    if failures.is_empty() && !is_explained && (receipt.verdict != Verdict::Passed || receipt.checks.is_empty()) {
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

/// What one receipt leaves out, and may not. `leave_out` is None without a policy, which takes the run's own.
pub fn unaccepted_gaps(signed: &Authentic, leave_out: Option<&[String]>) -> Vec<Reason> {
    let (planned, found) = (&signed.plan.gaps, &signed.receipt.gaps);
    let open = found.open.iter().chain(planned.open.iter().filter(|gap| !found.open.contains(gap)));
    let open = open.map(|gap| Fault::Gap.because(format!("the run is incomplete: {}", gap.reason)));
    let accepted = found.accepted.iter().chain(planned.accepted.iter().filter(|gap| !found.accepted.contains(gap)));
    let refused = accepted.filter(|gap| leave_out.is_some_and(|allowed| !gap.is_within(allowed))).map(|gap| {
        Fault::LeaveOutNotAllowed.because(format!(
            "the commit leaves out {:?}, and the policy does not; a maintainer can add it to the policy's leave_out",
            gap.path
        ))
    });
    open.take(GAPS_NAMED).chain(refused.take(GAPS_NAMED)).collect()
}

/// Worked out again from what the plan accepts, whatever the receipt says.
fn open_findings(Authentic { receipt, plan, .. }: &Authentic) -> Vec<Reason> {
    let findings = receipt.findings.iter().map(|finding| finding.clone().held_to(&plan.accept));
    let reason = |finding: Finding| {
        let way_out = SafeText::command(["--accept", &Acceptance::option_for(&finding.id)]);
        let way_out =
            finding.kind.can_be_accepted().then(|| format!("; if that is meant, run it again with {way_out}"));
        Fault::Finding.because(wording::finding(&finding) + &way_out.unwrap_or_default())
    };
    let open: Vec<Finding> = findings.filter(|finding| !finding.accepted).collect();
    let unnamed = Some(open.len().saturating_sub(GAPS_NAMED)).filter(|&count| count > 0);
    let more = unnamed.map(|count| Fault::Finding.because(format!("and {count} more, which --json lists")));
    open.into_iter().take(GAPS_NAMED).map(reason).chain(more).collect()
}

/// A check that was cancelled, blocked or lost says nothing about the code.
pub fn is_a_failure(result: &CheckResult) -> bool {
    result.outcome.is_a_failure() || (result.outcome == Outcome::NotTested && result.enforced.is_some())
}
