//! A first policy, which asks of every commit what one trusted run showed.

use countersign_format::{
    error::{Error, Result},
    outcome::CheckResult,
    plan::{Check, Declaration, Scope},
    signature::PublicKey,
    test_results::TestSource,
    text::SafeText,
    units,
};
use countersign_git::Committed;
use countersign_verify::{
    Authentic,
    policy::{Approvers, Bounds, FORMAT, Matching, Policy, RequiredCheck, TrustedRunner},
    signer_of,
};

use super::definitions::Definitions;

const HEADER: &str =
    "# What CI demands of a commit. Read it before you commit it: countersign's docs/settings.md explains each key.\n";
const ABOUT_PINS: &str =
    "# `files` and `absent` are a guess at what defines each check. Add whatever else could turn it into `true`.\n";

pub fn draft(signed: &Authentic, key: PublicKey, agent_can_read: bool, tree: &Committed<'_>) -> Result<Policy> {
    let Authentic { receipt, plan, .. } = signed;
    let approval = &receipt.approval;
    let signer = signer_of(signed).map_err(|why| Error::storage(why.message))?;
    let name: String = approval.approver.account.replace(|c: char| !c.is_alphanumeric() && !"._-@".contains(c), "_");
    Ok(Policy {
        format: FORMAT,
        matching: Matching::Tree,
        require_comparison: true,
        require_failing_test: false,
        isolation: plan.isolation.level,
        require_logs: false,
        require_branch: false,
        require_contract: plan.contract.is_some(),
        scope: Some(if receipt.gaps.out_of_scope.is_empty() { plan.scope } else { Scope::Named }),
        leave_out: plan.leave_out.clone(),
        approval: Approvers {
            channels: Some(vec![approval.channel]),
            allowed_signers: None,
            signers: signer.as_ref().map(|signer| vec![format!("{name} {}", signer.public_key())]),
            require_touch: signer.is_some_and(|signer| signer.touched()),
        },
        runners: vec![TrustedRunner { name: Some(name), key, revoked: false, agent_can_read }],
        limits: Bounds::enforced_by(plan),
        checks: plan.checks.iter().zip(&receipt.checks).map(|ran| require(ran, tree)).collect::<Result<_>>()?,
    })
}

pub fn as_text(policy: &Policy) -> Result<String> {
    let pins = if policy.checks.iter().any(RequiredCheck::pins_files) { ABOUT_PINS } else { "" };
    let text = format!("{HEADER}{pins}\n{}", SafeText::toml(&toml::to_string(policy).map_err(Error::storage)?));
    if text.len() as u64 > Policy::MAX_BYTES {
        return Err(Error::invalid(
            format!("the draft would be larger than the {} that a policy may be", units::bytes(Policy::MAX_BYTES)),
            "Draft from a run of fewer checks, or of commands that name a folder and not each thing in it.",
        ));
    }
    Ok(text)
}

/// The checks for which it holds nothing but the command.
pub fn unguarded(policy: &Policy) -> Vec<String> {
    let bare = policy.checks.iter().filter(|check| check.files.is_empty() && check.source.is_none());
    bare.map(|check| check.name.clone()).collect()
}

fn require((check, result): (&Check, &CheckResult), tree: &Committed<'_>) -> Result<RequiredCheck> {
    let source = result.tests.as_ref().and_then(|tests| tests.source);
    // Tests that a runner reports are held to the base's, whatever their settings and their number.
    let is_compared = source == Some(TestSource::Runner) && check.kind.may_test();
    let found = (!is_compared).then(|| Definitions::of(check, tree));
    let (files, absent) = found.map(|found| (found.files, found.absent)).unwrap_or_default();
    let Declaration { argv, cwd, env, ok_exit_codes, setup, services } = check.declaration();
    let required = RequiredCheck {
        name: check.name.clone(),
        argv,
        cwd,
        env,
        ok_exit_codes,
        setup,
        services,
        min_passed: result.tests.as_ref().filter(|_| !is_compared).map(|tests| tests.passed),
        source,
        when_changed: Default::default(),
        absent: Vec::from_iter(absent).try_into().map_err(Error::storage)?,
        files,
    };
    match required.changed_definitions(Some(tree)).first() {
        None => Ok(required),
        Some(change) => Err(Error::invalid(
            format!(
                "a draft cannot pin all that defines {}, and would say of its own commit: {change:.300}",
                check.name
            ),
            "A pinned path, and a link's target, must be UTF-8. Rename it, or write the policy by hand.",
        )),
    }
}
