//! From what was observed to an outcome. Only a wait status can give a pass; all else can only take it away.

use super::{
    capture::Captured,
    job::{Ending, Observation},
};
use crate::model::{
    outcome::{CheckResult, Evidence, Limit, Outcome},
    output::Blob,
    plan::Check,
    test_results::TestCounts,
};

/// What pytest, and unittest from 3.12, exit with when they found no test.
const NO_TESTS_EXIT: u8 = 5;

pub fn judge(check: &Check, mut seen: Observation, output: Captured) -> (CheckResult, Vec<Blob>) {
    seen.limits_hit.extend(output.flooded.then_some(Limit::Output));
    let (outcome, detail) = outcome(check, &seen, output.findings.counts.as_ref());
    let ran = matches!(seen.ending, Ending::Exited(_) | Ending::Signalled(_));
    let result = CheckResult {
        name: check.name.clone(),
        argv: check.argv.clone(),
        evidence: match &seen.enforced {
            _ if outcome == Outcome::Blocked => Evidence::Blocked,
            Some(enforced) if ran && enforced.missing.is_empty() => Evidence::Sandbox,
            Some(_) if ran => Evidence::Reduced,
            _ => Evidence::NotTested,
        },
        outcome,
        detail,
        exit_code: if let Ending::Exited(code) = seen.ending { Some(code) } else { None },
        signal: if let Ending::Signalled(signal) = seen.ending { Some(signal) } else { None },
        limits_hit: seen.limits_hit,
        stdout: output.stdout,
        stderr: output.stderr,
        usage: seen.usage,
        tests: output.findings.counts,
        failures: if outcome == Outcome::Passed { Vec::new() } else { output.findings.failures },
        enforced: seen.enforced,
    };
    (result, output.kept)
}

fn outcome(check: &Check, seen: &Observation, tests: Option<&TestCounts>) -> (Outcome, Option<String>) {
    // Running out of memory or tasks often ends in a hang, so those come before the clock.
    let by_cause = [
        (Limit::Memory, Outcome::OutOfMemory),
        (Limit::Tasks, Outcome::TaskLimit),
        (Limit::Output, Outcome::OutputLimit),
        (Limit::Time, Outcome::Timeout),
    ];
    if let Some((_, outcome)) = by_cause.into_iter().find(|(limit, _)| seen.limits_hit.contains(limit)) {
        return (outcome, None);
    }
    let because = |outcome, detail: &str| (outcome, Some(detail.to_owned()));
    let none_ran = tests.is_some_and(|tests| tests.passed == 0 && tests.failed == 0);
    match &seen.ending {
        Ending::SandboxFailed(why) => because(Outcome::SandboxError, &format!("{}. {}", why.message, why.hint)),
        Ending::NotExecutable(why) => because(Outcome::Blocked, why),
        Ending::NotStarted => because(Outcome::Cancelled, "cancelled before it started"),
        _ if seen.cancelled => (Outcome::Cancelled, None),
        Ending::Exited(code) if none_ran && (check.ok_exit_codes.contains(code) || *code == NO_TESTS_EXIT) => {
            because(Outcome::NotTested, "no test ran")
        }
        Ending::Exited(0) if tests.is_some_and(|tests| tests.failed > 0) => {
            because(Outcome::Failed, "it exited 0, but its output reports failed tests")
        }
        Ending::Exited(code) if check.ok_exit_codes.contains(code) => (Outcome::Passed, None),
        _ if seen.scratch_full => because(Outcome::Failed, "its scratch space was full"),
        Ending::Exited(_) | Ending::Signalled(_) => (Outcome::Failed, None),
    }
}
