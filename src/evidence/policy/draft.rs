//! A first policy, which asks of every commit what one trusted run showed.

use super::{Approvers, Bounds, FORMAT, Matching, Policy, RequiredCheck, Runner, definitions::Definitions};
use crate::{
    evidence::{Authentic, signer_of},
    model::{
        error::{Error, Result},
        outcome::CheckResult,
        plan::{Check, Declaration, Scope},
        text::SafeText,
        units,
    },
    signing::PublicKey,
    source::Committed,
};

const HEADER: &str = "\
# What CI demands of a commit. Read it before you commit it: countersign's docs/ci.md explains each key.
# `files` and `absent` are a guess at what defines each check. Add whatever else could turn it into `true`.

";

pub fn draft(signed: &Authentic, key: PublicKey, tree: &Committed<'_>) -> Result<Policy> {
    let Authentic { receipt, plan, .. } = signed;
    let approval = &receipt.approval;
    let signer = signer_of(signed).map_err(|why| Error::storage(why.message))?;
    let name: String = approval.approver.account.replace(|c: char| !c.is_alphanumeric() && !"._-@".contains(c), "_");
    Ok(Policy {
        format: FORMAT,
        matching: if receipt.worktree.is_some() { Matching::Tree } else { Matching::Commit },
        isolation: plan.isolation.level,
        require_logs: false,
        require_contract: plan.contract.is_some(),
        scope: Some(if receipt.gaps.out_of_scope.is_empty() { plan.scope } else { Scope::Named }),
        leave_out: plan.leave_out.clone(),
        approval: Approvers {
            channels: Some(vec![approval.channel]),
            allowed_signers: None,
            signers: signer.as_ref().map(|signer| vec![format!("{name} {}", signer.public_key())]),
            require_touch: signer.is_some_and(|signer| signer.touched()),
        },
        runners: vec![Runner { name: Some(name), key, revoked: false }],
        limits: Bounds::enforced_by(plan),
        checks: plan.checks.iter().zip(&receipt.checks).map(|ran| require(ran, tree)).collect::<Result<_>>()?,
    })
}

impl Policy {
    pub fn as_a_draft(&self) -> Result<String> {
        let text = format!("{HEADER}{}", SafeText::toml(&toml::to_string(self).map_err(Error::storage)?));
        if text.len() as u64 > Self::MAX_BYTES {
            return Err(Error::invalid(
                format!("the draft would be larger than the {} that a policy may be", units::bytes(Self::MAX_BYTES)),
                "Draft from a run of fewer checks, or of commands that name a folder and not each thing in it.",
            ));
        }
        Ok(text)
    }

    /// The checks for which it holds nothing but the command.
    pub fn unguarded(&self) -> Vec<String> {
        let bare = self.checks.iter().filter(|check| check.files.is_empty() && check.min_passed.is_none());
        bare.map(|check| check.name.clone()).collect()
    }
}

fn require((check, result): (&Check, &CheckResult), tree: &Committed<'_>) -> Result<RequiredCheck> {
    let found = Definitions::of(check, tree);
    let Declaration { argv, cwd, env, ok_exit_codes, setup, services } = check.declaration();
    let required = RequiredCheck {
        name: check.name.clone(),
        argv,
        cwd,
        env,
        ok_exit_codes,
        setup,
        services,
        min_passed: result.tests.as_ref().map(|tests| tests.passed),
        source: result.tests.as_ref().and_then(|tests| tests.source),
        when_changed: Default::default(),
        absent: Vec::from_iter(found.absent).try_into().map_err(Error::storage)?,
        files: found.files,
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
