//! From what was observed to an outcome. Only a wait status can give a pass; all else can only take it away.

use super::{
    capture::Captured,
    collect::Collected,
    job::{Ending, Observation},
};
use crate::model::{
    outcome::{CheckResult, Evidence, Limit, Outcome},
    output::Blob,
    test_results::TestCounts,
};

/// What pytest, and unittest from 3.12, exit with when they found no test.
const NO_TESTS_EXIT: u8 = 5;

pub fn judge(
    name: &str,
    argv: &[String],
    ok_exit_codes: &[u8],
    mut seen: Observation,
    output: Captured,
    collected: Collected,
) -> (CheckResult, Vec<Blob>) {
    seen.limits_hit.extend(output.flooded.then_some(Limit::Output));
    let coverage = collected.findings.as_ref().and_then(|report| report.coverage);
    // A declared report knows more than the log, unless it would hide a failure that the log shows.
    let fails = |counts: &Option<TestCounts>| counts.as_ref().is_some_and(|counts| counts.failed > 0);
    let report = collected
        .findings
        .filter(|report| report.counts.is_some() && (fails(&report.counts) || !fails(&output.findings.counts)));
    let (tests, failures) =
        report.map_or((output.findings.counts, output.findings.failures), |report| (report.counts, report.failures));
    let (outcome, detail) = outcome(ok_exit_codes, &seen, tests.as_ref());
    let outcome = if outcome == Outcome::Passed && collected.tests_unknown { Outcome::NotTested } else { outcome };
    let details: Vec<String> = detail.into_iter().chain(collected.problems).collect();
    let ran = matches!(seen.ending, Ending::Exited(_) | Ending::Signalled(_));
    let result = CheckResult {
        name: name.to_owned(),
        argv: argv.to_vec(),
        evidence: match &seen.enforced {
            _ if outcome == Outcome::Blocked => Evidence::Blocked,
            Some(enforced) if ran && enforced.missing.is_empty() => Evidence::Sandbox,
            Some(_) if ran => Evidence::Reduced,
            _ => Evidence::NotTested,
        },
        outcome,
        detail: (!details.is_empty()).then(|| details.join("; ")),
        exit_code: if let Ending::Exited(code) = seen.ending { Some(code) } else { None },
        signal: if let Ending::Signalled(signal) = seen.ending { Some(signal) } else { None },
        limits_hit: seen.limits_hit,
        stdout: output.stdout,
        stderr: output.stderr,
        usage: seen.usage,
        tests,
        failures: if outcome == Outcome::Passed { Vec::new() } else { failures },
        coverage,
        artifacts: collected.artifacts,
        enforced: seen.enforced,
    };
    (result, [output.kept, collected.blobs].concat())
}

fn outcome(ok_exit_codes: &[u8], seen: &Observation, tests: Option<&TestCounts>) -> (Outcome, Option<String>) {
    // Running out of memory or tasks often ends in a hang, so those come before the clock.
    let by_cause = [
        (Limit::Memory, Outcome::OutOfMemory),
        (Limit::Tasks, Outcome::TaskLimit),
        (Limit::Output, Outcome::OutputLimit),
        (Limit::Time, Outcome::Timeout),
    ];
    match by_cause.into_iter().find(|(limit, _)| seen.limits_hit.contains(limit)) {
        Some((Limit::Time, _)) if seen.held_back.is_some() => return (Outcome::Interrupted, seen.held_back.clone()),
        Some((_, outcome)) => return (outcome, None),
        None => {}
    }
    let because = |outcome, detail: &str| (outcome, Some(detail.to_owned()));
    let none_ran = tests.is_some_and(|tests| tests.passed == 0 && tests.failed == 0);
    match &seen.ending {
        Ending::SandboxFailed(why) => because(Outcome::SandboxError, &format!("{}. {}", why.message, why.hint)),
        Ending::NotExecutable(why) => because(Outcome::Blocked, why),
        Ending::NotStarted => because(Outcome::Cancelled, "cancelled before it started"),
        _ if seen.cancelled => (Outcome::Cancelled, None),
        _ if seen.abandoned.is_some() => (Outcome::Failed, seen.abandoned.clone()),
        Ending::Exited(code) if none_ran && (ok_exit_codes.contains(code) || *code == NO_TESTS_EXIT) => {
            because(Outcome::NotTested, "no test ran")
        }
        Ending::Exited(0) if tests.is_some_and(|tests| tests.failed > 0) => {
            because(Outcome::Failed, "it exited 0, but its output reports failed tests")
        }
        Ending::Exited(code) if ok_exit_codes.contains(code) => (Outcome::Passed, None),
        _ if seen.scratch_full => because(Outcome::Failed, "its scratch space was full"),
        Ending::Exited(_) | Ending::Signalled(_) => (Outcome::Failed, None),
    }
}
