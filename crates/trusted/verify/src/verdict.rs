//! The verdict on a commit, from all the receipts at hand.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use countersign_git::{History, Published, RECEIPTS_BRANCH};
use rayon::prelude::*;

use crate::{
    authentic::Authentic,
    carrier::Carrier,
    examine::{Examined, examine},
    expectation::Expectation,
    policy::{
        Candidate, Policy, RequiredCheck,
        required::{Attempt, attempts, failures, luck},
    },
    report::{Fault, Judgement, Reason, ReceiptReport, Report, RequiredReport, Requirement},
};

const UPGRADE: &str = "This policy does not judge a change by its base's tests. \
    To upgrade it, add `require_comparison = true` below `format`, or draft it anew with `countersign policy RUN`.";

pub enum Given<'a> {
    /// Or a tar file of one.
    Folder(PathBuf),
    Ref(&'a History, Published),
    OnTheBranch(&'a History, Published),
}

impl Given<'_> {
    /// A ref's files are listed only now, so that thousands are never held at once.
    fn examine(&self, expected: &Expectation) -> Examined {
        match self {
            Self::Folder(path) => examine(&path.to_string_lossy(), &Carrier::at(path), expected),
            Self::Ref(history, it) => examine(&it.name, &Carrier::Ref(history.files_of(it)), expected),
            Self::OnTheBranch(history, it) => examine(&it.name, &Carrier::Ref(history.files_in(it)), expected),
        }
    }
}

pub fn verify(given: &[Given<'_>], expected: &Expectation, gate: Option<(&Policy, &Candidate<'_>)>) -> Report {
    let mut receipts: Vec<Examined> = match given {
        [only] => vec![only.examine(expected)],
        many => many.par_iter().map(|one| one.examine(expected)).collect(),
    };
    discount_late_ones(&mut receipts);
    if gate.is_some_and(|(policy, _)| policy.require_branch) {
        discount_all_off_the_branch(given, &mut receipts);
    }
    let attempts = attempts(&receipts, |signed, command| {
        let amendment = expected.amendment.as_ref().zip(gate);
        let mut commands = amendment.map(|(it, (policy, _))| it.replaced_by(&command, policy)).unwrap_or_default();
        commands.push(command);
        !expected.require_comparison || expected.began.is_compared(signed, &commands)
    });

    let (mut faults, mut required, mut required_checks) = (Vec::new(), Vec::<&RequiredCheck>::new(), Vec::new());
    if let Some((policy, candidate)) = gate {
        let is_amended = receipts.iter().any(|it| it.report.amends_the_policy && it.report.judgement.holds());
        faults.extend(expected.amendment.iter().filter(|_| !is_amended).flat_map(|amendment| amendment.refusals()));
        let amended = expected.amendment.iter().filter(|_| is_amended).flat_map(|amendment| &amendment.policy);
        for check in &policy.checks {
            // An accepted policy may give a check a new command or new pins. It takes no check away, nor its comparison.
            let redefined = amended
                .clone()
                .flat_map(|policy| &policy.checks)
                .find(|it| it.name == check.name && it.source >= check.source);
            let is_required = check.is_required(candidate);
            let check = redefined.filter(|_| check.judge(&attempts, candidate).is_err()).unwrap_or(check);
            let (status, run_id) = match is_required.then(|| check.judge(&attempts, candidate)) {
                None => (Requirement::NotRequired, None),
                Some(Ok(run)) => (Requirement::Met, Some(run)),
                Some(Err(reasons)) => {
                    faults.extend(reasons);
                    (Requirement::Unmet, None)
                }
            };
            required.extend((status != Requirement::NotRequired).then_some(check));
            required_checks.push(RequiredReport { name: check.name.clone(), status, run_id });
        }
        faults.extend(policy.narrowed_scope(&attempts, &required));
        faults.extend(if policy.require_comparison { luck(&attempts) } else { Vec::new() });
        faults.extend(policy.require_failing_test.then(|| no_failing_test(&attempts)).flatten());
    }
    // Without a policy, a folder that was named is itself the claim, and must hold whole.
    let named = gate.is_none() && given.iter().any(|one| matches!(one, Given::Folder(_)));
    if !named {
        faults.extend(failures(&attempts, &required));
    }
    let receipts: Vec<ReceiptReport> = receipts.into_iter().map(|receipt| receipt.report).collect();
    let mut judgement = if named { of_all(&receipts) } else { of_the_best(&receipts, &required_checks) };
    judgement.passed &= faults.is_empty() && required_checks.iter().all(|check| check.status != Requirement::Unmet);

    let verified = judgement.holds();
    if !verified {
        judgement.reasons = reasons(&receipts, faults, gate.is_some_and(|(policy, _)| policy.require_branch));
    }
    Report {
        verified,
        commit: expected.commit.clone(),
        judgement,
        checks_judged: gate.is_some(),
        policy: gate.map(|(_, candidate)| candidate.policy.clone()),
        required_checks,
        receipts,
        exposed_keys: gate.map(|(policy, _)| policy.exposed_keys()).unwrap_or_default(),
        upgrade: gate.filter(|(policy, _)| !policy.require_comparison).map(|_| UPGRADE),
    }
}

/// A run has two receipts only if a service ended it, and its worker then came back.
fn discount_late_ones(receipts: &mut [Examined]) {
    let mut of_each_run = HashMap::<_, HashSet<_>>::new();
    for signed in receipts.iter().filter_map(|it| it.signed.as_ref()) {
        of_each_run.entry(signed.receipt.run_id.clone()).or_default().insert(signed.sha256.clone());
    }
    for receipt in receipts.iter_mut().filter(|it| it.report.counted) {
        let is_a_workers = |signed: &&Authentic| signed.receipt.pool.as_ref().is_some_and(|pool| pool.grant.is_some());
        let run = receipt.signed.as_ref().filter(is_a_workers).map(|signed| &signed.receipt.run_id);
        if run.and_then(|run| of_each_run.get(run)).is_some_and(|all| all.len() > 1) {
            let why = "it came after its worker was given up for lost, so its pass does not count; run the plan again";
            receipt.discount(Fault::LateReceipt.because(why));
        }
    }
}

/// Whoever could bring a pass by hand could also leave out the failures before it.
fn discount_all_off_the_branch(given: &[Given<'_>], receipts: &mut [Examined]) {
    for (_, receipt) in given.iter().zip(receipts).filter(|(given, _)| !matches!(given, Given::OnTheBranch(..))) {
        receipt.discount(Fault::NotOnTheBranch.because(format!(
            "the policy counts only what the service has published; git fetch origin {RECEIPTS_BRANCH}"
        )));
    }
}

fn no_failing_test(attempts: &[Attempt<'_>]) -> Option<Reason> {
    let believed = || attempts.iter().filter(|attempt| attempt.believed).map(|attempt| attempt.signed);
    let changes_code = believed().any(|run| run.plan.base.as_ref().is_some_and(|base| base.changed_code > 0));
    let is_tested =
        believed().filter_map(|run| run.receipt.comparison.as_ref()).any(|it| it.turnover.failing_on_base > Some(0));
    let why = "the change edits code, and the policy wants a new or changed test that fails without it";
    (changes_code && !is_tested).then(|| Fault::NoFailingTest.because(why))
}

fn of_all(receipts: &[ReceiptReport]) -> Judgement {
    let all = |holds: fn(&Judgement) -> bool| receipts.iter().all(|receipt| holds(&receipt.judgement));
    Judgement {
        authentic: all(|one| one.authentic),
        commit_matches: all(|one| one.commit_matches),
        approved: all(|one| one.approved),
        passed: all(|one| one.passed),
        logs: receipts.iter().map(|receipt| receipt.judgement.logs).max().unwrap_or_default(),
        reasons: Vec::new(),
    }
}

/// A receipt of another runner or commit, or one that falls short, is set aside: a good one may stand
/// beside it. A damaged one is not, for it may have been the failure.
fn of_the_best(receipts: &[ReceiptReport], required: &[RequiredReport]) -> Judgement {
    let is_foreign = |why: &Reason| matches!(why.code, Fault::UntrustedKey | Fault::RevokedKey | Fault::WrongCommit);
    let is_damaged = |one: &Judgement| !one.authentic && !one.reasons.iter().any(is_foreign);
    let all = || receipts.iter().map(|receipt| &receipt.judgement);
    let ours = || all().filter(|one| one.commit_matches);
    Judgement {
        authentic: all().any(|one| one.authentic) && !all().any(is_damaged),
        commit_matches: ours().next().is_some(),
        approved: ours().any(|one| one.approved),
        passed: all().any(Judgement::holds) || required.iter().any(|check| check.status == Requirement::Met),
        logs: ours().map(|one| one.logs).max().unwrap_or_default(),
        reasons: Vec::new(),
    }
}

/// Why each receipt did not do, and then what is missing of the whole.
fn reasons(receipts: &[ReceiptReport], faults: Vec<Reason>, requires_the_branch: bool) -> Vec<Reason> {
    let refspec = if requires_the_branch {
        format!("+{RECEIPTS_BRANCH}:refs/remotes/origin/{RECEIPTS_BRANCH}")
    } else {
        "'+refs/countersign/*:refs/countersign/*'".to_owned()
    };
    let none = receipts.is_empty().then(|| {
        Fault::NoReceipt.because(format!(
            "no receipt was given, and none is published here for this commit; publish a run of it, or \
             to get those of a remote: git fetch origin {refspec}"
        ))
    });
    let of_each = receipts.iter().flat_map(|receipt| {
        let location = (receipts.len() > 1).then(|| receipt.location.clone());
        receipt.judgement.reasons.iter().map(move |why| Reason { location: location.clone(), ..why.clone() })
    });
    // A receipt's own reasons already say which of its checks did not pass.
    none.into_iter().chain(of_each).chain(faults.into_iter().filter(|why| why.code != Fault::NotPassed)).collect()
}
