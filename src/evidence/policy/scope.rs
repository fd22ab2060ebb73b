//! How much a policy lets a run leave out. Whoever asks for a run chooses its checks, and the commit holds its own
//! `leave_out`, so neither counts unless the policy says so.

use super::{Policy, RequiredCheck};
use crate::{
    ecosystems::kind_of_check,
    evidence::{
        Authentic,
        report::{Fault, Reason},
        standing::Attempt,
    },
    model::{
        paths,
        plan::{CheckKind, Gap, Scope},
    },
};

const GAPS_NAMED: usize = 10;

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

impl Policy {
    /// The tests that no run which met a required check came to, where checks were named and the policy wants them all.
    pub fn narrowed_scope(&self, attempts: &[Attempt<'_>], required: &[&RequiredCheck]) -> Vec<Reason> {
        // A policy that lets a check off has itself chosen not to run everything.
        if self.scope == Some(Scope::Named) || required.len() < self.checks.len() {
            return Vec::new();
        }
        let may_test = |kind| matches!(kind, CheckKind::Test | CheckKind::Other);
        let meets_a_test = |attempt: &&Attempt<'_>| {
            let is_of_tests =
                |check: &RequiredCheck| may_test(kind_of_check(&check.name)) || attempt.result.tests.is_some();
            required.iter().any(|check| check.is_met_by(attempt) && is_of_tests(check))
        };
        let runs: Vec<&Authentic> = attempts.iter().filter(meets_a_test).map(|attempt| attempt.signed).collect();
        if runs.iter().any(|run| run.plan.scope == Scope::Whole) {
            return Vec::new();
        }
        let remedy = "Run without naming checks, or have a maintainer set scope = \"named\" in the policy";

        // Any command can say that it came to a file, so only those that the policy pins are believed.
        let checks = runs.iter().flat_map(|run| &run.plan.checks);
        let mut unpinned = checks.filter(|ran| !required.iter().any(|check| check.is(&ran.declaration())));
        if let Some(extra) = unpinned.next().filter(|_| self.scope == Some(Scope::Whole)) {
            let message = format!("the checks were named, and {} is none of the policy's. {remedy}", extra.name);
            return vec![Fault::ScopeNotAllowed.because(message)];
        }
        let overlap = |one: &Gap, other: &Gap| {
            let holds = |outer: &Gap, inner: &Gap| outer.path == "." || paths::is_under(&inner.path, &outer.path);
            holds(one, other) || holds(other, one)
        };
        let is_missed_by_all =
            |gap: &&Gap| runs.iter().all(|run| run.receipt.gaps.out_of_scope.iter().any(|other| overlap(gap, other)));
        let missed = runs.iter().take(1).flat_map(|run| &run.receipt.gaps.out_of_scope).filter(is_missed_by_all);
        let refused = missed.filter(|gap| !gap.is_within(&self.leave_out)).take(GAPS_NAMED);
        let reason = |gap: &Gap| format!("the checks were named, and do not reach the tests in {}. {remedy}", gap.path);
        refused.map(|gap| Fault::ScopeNotAllowed.because(reason(gap))).collect()
    }
}
