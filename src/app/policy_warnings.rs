//! Telling a human, before they approve, that the repository's CI would refuse the receipt.
//!
//! This is advice and decides nothing, so a policy that cannot be read gives none.

use super::App;
use crate::{
    evidence::{Matching, Policy, RequiredCheck},
    model::{
        plan::{Declaration, Gap, Plan},
        run::Origin,
        text::SafeText,
    },
    source::{Access, Reading},
};

const POLICY: &str = ".countersign/policy.toml";
/// CI reads the policy from the default branch, and not from the change.
const DEFAULT_BRANCHES: [&str; 3] = ["refs/remotes/origin/HEAD", "refs/heads/main", "refs/heads/master"];
const MAX_NAMED: usize = 10;

impl App {
    pub(super) fn policy_warnings(&self, plan: &Plan, origin: &Origin, access: &Access) -> Vec<String> {
        let Some(policy) = self.policy_of(origin, access) else { return Vec::new() };
        let mut warnings = Vec::new();
        if plan.worktree.is_some() && policy.matching == Matching::Commit {
            warnings.push(format!(
                "{POLICY} takes no receipt of uncommitted work. Commit first, or test the last commit with \
                 --rev HEAD, or set match = \"tree\" in the policy."
            ));
        }
        let unmet = policy.checks.iter().filter_map(|required| unmet(required, &policy, plan));
        warnings.extend(unmet.take(MAX_NAMED));
        let narrowed = plan.gaps.out_of_scope.iter().filter(|_| !policy.takes_named_checks());
        let refused = plan.gaps.accepted.iter().chain(narrowed).filter(|gap| !gap.is_within(&policy.leave_out));
        warnings.extend(refused.take(MAX_NAMED).map(|Gap { path, .. }| {
            format!("{POLICY} does not let a run leave out {path:.200}. A maintainer can add that to its leave_out.")
        }));
        warnings
    }

    fn policy_of(&self, origin: &Origin, access: &Access) -> Option<Policy> {
        // The repository that a parcel came from is not one that we can read.
        if access.parcel().is_some() {
            return None;
        }
        let repository = Reading::open(&origin.source, access, &self.worker().ok()?.owner).ok()?;
        Policy::parse(&repository.first_file(&DEFAULT_BRANCHES, POLICY, Policy::MAX_BYTES)?).ok()
    }
}

fn unmet(required: &RequiredCheck, policy: &Policy, plan: &Plan) -> Option<String> {
    if plan.checks.iter().any(|check| required.is(&check.declaration())) {
        return None;
    }
    // Whether a change calls for the check depends on its base. A namesake shows that it was meant to run.
    if required.is_conditional() && plan.checks.iter().all(|check| check.name != required.name) {
        return None;
    }
    let (name, command) = (&required.name, command_of(required));
    let Declaration { cwd, setup, services, .. } = required.declaration();
    // Checks that are named replace all others.
    let goes_with_it = |it: &&RequiredCheck| it.name == *name || !it.is_conditional() && it.declaration().cwd == cwd;
    let named = policy.checks.iter().filter(goes_with_it).take(MAX_NAMED);
    let option = SafeText::command(named.flat_map(|it| ["--check".into(), format!("{}={}", it.name, command_of(it))]));
    let way_out = match cwd.as_str() {
        _ if !setup.is_empty() || !services.is_empty() => "Declare it in countersign.toml as the policy has it".into(),
        "." => format!("Plan it with {option} and no --only"),
        folder => format!("Plan the folder {folder} with {option}"),
    };
    Some(format!(
        "{POLICY} requires the check {name:.80} (`{command:.400}`), which is not in this plan. {way_out:.800}, or \
         run this plan and replace the policy with what `countersign policy last` drafts."
    ))
}

fn command_of(required: &RequiredCheck) -> String {
    let Declaration { argv, env, .. } = required.declaration();
    let variables = env.iter().map(|(name, value)| format!("{name}={} ", SafeText::command([value])));
    format!("{}{}", variables.collect::<String>(), SafeText::command(&argv))
}
