//! The verdict on a commit, from all the receipts at hand.

use std::path::PathBuf;

use rayon::prelude::*;

use super::{
    bundle::Carrier,
    examine::{Examined, Expectation, examine},
    policy::{Candidate, Policy, RequiredCheck},
    report::{Fault, Judgement, Reason, ReceiptReport, Report, RequiredReport, Requirement},
    standing,
};
use crate::source::{History, Published};

pub enum Given<'a> {
    Folder(PathBuf),
    Ref(&'a History, Published),
}

impl Given<'_> {
    /// A ref's files are listed only now, so that thousands are never held at once.
    fn examine(&self, expected: &Expectation) -> Examined {
        match self {
            Self::Folder(path) => examine(&path.to_string_lossy(), &Carrier::Folder(path.clone()), expected),
            Self::Ref(history, it) => examine(&it.name, &Carrier::Ref(history.files_of(it)), expected),
        }
    }
}

pub fn verify(given: &[Given<'_>], expected: &Expectation, gate: Option<(&Policy, &Candidate<'_>)>) -> Report {
    let receipts: Vec<Examined> = match given {
        [only] => vec![only.examine(expected)],
        many => many.par_iter().map(|one| one.examine(expected)).collect(),
    };
    let attempts = standing::attempts(&receipts);

    let (mut faults, mut required, mut required_checks) = (Vec::new(), Vec::<&RequiredCheck>::new(), Vec::new());
    if let Some((policy, candidate)) = gate {
        faults.extend(candidate.policy_changes());
        for check in &policy.checks {
            let (status, run_id) = match check.is_required(candidate).then(|| check.judge(&attempts, candidate)) {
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
    }
    // Without a policy, a folder that was named is itself the claim, and must hold whole.
    let named = gate.is_none() && given.iter().any(|one| matches!(one, Given::Folder(_)));
    if !named {
        faults.extend(standing::failures(&attempts, &required));
    }
    let receipts: Vec<ReceiptReport> = receipts.into_iter().map(|receipt| receipt.report).collect();
    let mut judgement = if named { of_all(&receipts) } else { of_the_best(&receipts, &required_checks) };
    judgement.passed &= faults.is_empty();

    let verified = judgement.holds();
    if !verified {
        judgement.reasons = reasons(&receipts, faults);
    }
    Report {
        verified,
        commit: expected.commit.clone(),
        judgement,
        checks_judged: gate.is_some(),
        policy: gate.map(|(_, candidate)| candidate.policy.clone()),
        required_checks,
        receipts,
    }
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
fn reasons(receipts: &[ReceiptReport], faults: Vec<Reason>) -> Vec<Reason> {
    let none = receipts.is_empty().then(|| {
        Fault::NoReceipt.because(
            "no receipt was given, and none is published here for this commit; \
             to get those of a remote: git fetch origin '+refs/countersign/*:refs/countersign/*'",
        )
    });
    let of_each = receipts.iter().flat_map(|receipt| {
        let location = (receipts.len() > 1).then(|| receipt.location.clone());
        receipt.judgement.reasons.iter().map(move |why| Reason { location: location.clone(), ..why.clone() })
    });
    // A receipt's own reasons already say which of its checks did not pass.
    none.into_iter().chain(of_each).chain(faults.into_iter().filter(|why| why.code != Fault::NotPassed)).collect()
}
