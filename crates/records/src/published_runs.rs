//! The runs in a clone's `refs/countersign/`. Whoever can push can write one, so only a trusted key's word is a verdict.

use std::{cmp::Reverse, path::Path};

use countersign_format::{
    error::{Error, Result},
    ids::{CommitId, ObjectId, RunId},
    json::{Unreadable, word},
    outcome::{Outcome, Verdict},
    plan::{MAX_PLAN_BYTES, SealedPlan},
    receipt::{self, Receipt},
    units::{self, counted},
};
use countersign_git::{History, Published};
use countersign_host::home::Home;
use countersign_sandbox::confine;
use countersign_verify::{
    Authentic, Fault, MAX_RECEIPT_BYTES, PolicyFile, PolicySource, authenticate,
    carrier::{PLAN, RECEIPT},
    signer_of,
};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

const POLICY: &str = ".countersign/policy.toml";

pub struct Listing {
    /// The latest first.
    pub runs: Vec<PublishedRun>,
    pub warnings: Vec<String>,
}

/// Unless `trusted`, all but `ref`, `status` and `reason` is only what the ref says of itself.
#[derive(Default, Serialize, JsonSchema)]
pub struct PublishedRun {
    #[serde(rename = "ref")]
    pub name: String,
    pub trusted: bool,
    pub status: Trust,
    /// Why it is not trusted, or why the policy would not count its approval.
    pub reason: Option<String>,
    /// None unless it is trusted.
    pub verdict: Option<Verdict>,
    /// None if it is trusted.
    pub claimed_verdict: Option<Verdict>,
    /// As the policy names it, or else its key's id. None unless it is trusted.
    pub runner: Option<String>,
    /// As the policy names whoever signed the approval. None unless the policy counts that signature.
    pub signer: Option<String>,
    pub run_id: Option<RunId>,
    pub commit: Option<CommitId>,
    pub tree: Option<ObjectId>,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// Empty unless it is trusted.
    pub checks: Vec<PublishedCheck>,
}

#[derive(Serialize, JsonSchema)]
pub struct PublishedCheck {
    pub name: String,
    pub argv: Vec<String>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Trusted,
    UntrustedKey,
    RevokedKey,
    NoPolicy,
    #[default]
    Damaged,
}

/// It gives up this account's key, so call it before any thread is started.
pub fn latest(folder: &Path, limit: usize) -> Result<Listing> {
    // First, as a confined process may be unable to read a scratch folder that is made later.
    let history = History::containing(folder)?;
    if let Some(keys) = Home::locate().ok().map(|home| home.keys()).filter(|keys| keys.is_dir()) {
        confine::give_up_the_key(&keys)?;
    }

    let refs = history.refs("refs/countersign/")?;
    let mut warnings = Vec::from_iter(refs.unreadable);
    let mut published: Vec<Published> =
        refs.found.into_iter().map(|(name, object)| Published { name, object: object.to_string() }).collect();
    // A date far ahead must not buy a ref the top of every list.
    let tomorrow = units::now().saturating_add(SignedDuration::from_hours(24)).unwrap_or(Timestamp::MAX).as_second();
    published.sort_by_cached_key(|it| Reverse(history.second_of(it).filter(|&second| second < tomorrow)));
    if published.len() > limit {
        warnings.push(format!("{} not shown; raise --limit", counted(published.len() - limit, "older ref")));
        published.truncate(limit);
    }

    let policy = policy_of(&history);
    if let Some(cause) = policy.as_ref().err().filter(|_| !published.is_empty()) {
        warnings.push(format!("no key is trusted: {}", cause.message));
    }
    let mut runs: Vec<PublishedRun> = published.iter().map(|it| run(&history, it, policy.as_ref().ok())).collect();
    // A ref's own date is in whole seconds.
    runs.sort_by_key(|run| Reverse(run.finished_at.filter(|at| at.as_second() < tomorrow)));
    Ok(Listing { runs, warnings })
}

/// What a ref says of itself, with no signature checked.
pub(crate) fn claim(history: &History, published: &Published) -> Option<Receipt> {
    receipt::read_stored(&history.files_of(published).ok()?.read(RECEIPT, MAX_RECEIPT_BYTES).ok()?).ok()
}

fn policy_of(history: &History) -> Result<PolicyFile> {
    let tip = history.default_branch()?.ok_or_else(|| {
        Error::invalid("this clone has no origin/HEAD, main or master to read a policy from", "Fetch it.")
    })?;
    let path = history.repository.layout.work_tree.as_deref().unwrap_or(Path::new("")).join(POLICY);
    PolicyFile::read(&PolicySource { path, revision: Some(tip.to_string()), base: None }, Ok(history), &tip)
}

fn run(history: &History, published: &Published, policy: Option<&PolicyFile>) -> PublishedRun {
    match authentic(history, published, policy) {
        Ok((signed, policy)) => trusted(published, &signed, policy),
        Err((status, reason)) => {
            let claimed = claim(history, published);
            PublishedRun {
                status,
                reason: Some(reason),
                claimed_verdict: claimed.as_ref().map(|receipt| receipt.verdict),
                ..described(published, claimed.as_ref())
            }
        }
    }
}

fn authentic<'a>(
    history: &History,
    published: &Published,
    file: Option<&'a PolicyFile>,
) -> Result<(Authentic, &'a PolicyFile), (Trust, String)> {
    let files = history.files_of(published).map_err(|cause| (Trust::Damaged, cause.message))?;
    let envelope =
        files.read(RECEIPT, MAX_RECEIPT_BYTES).map_err(|cause| (Trust::Damaged, format!("{RECEIPT}: {cause}")))?;
    let file = file.ok_or_else(|| (Trust::NoPolicy, "there is no policy to check its key by".to_owned()))?;
    let signed = authenticate(&envelope, &file.policy.trusted_keys(), &file.policy.revoked_keys(), |digest| {
        let plan = files.read(PLAN, MAX_PLAN_BYTES).map_err(|cause| Unreadable::Altered(cause.to_string()))?;
        SealedPlan::open(plan, digest)
    });
    let signed = signed.map_err(|why| match why.code {
        Fault::UntrustedKey => (Trust::UntrustedKey, why.message),
        Fault::RevokedKey => (Trust::RevokedKey, why.message),
        _ => (Trust::Damaged, why.message),
    })?;
    if !published.name.starts_with(&format!("refs/countersign/{}/", signed.receipt.tree)) {
        return Err((Trust::Damaged, "it holds the receipt of another tree than its name says".to_owned()));
    }
    Ok((signed, file))
}

fn trusted(published: &Published, signed: &Authentic, file: &PolicyFile) -> PublishedRun {
    let entry = file.policy.runners.iter().find(|runner| runner.key.id() == signed.anchor());
    let (signer, reason) = match approver(signed, file) {
        Ok(signer) => (signer, None),
        Err(why) => (None, Some(why)),
    };
    let checks = signed.receipt.checks.iter().map(|check| PublishedCheck {
        name: check.name.to_string(),
        argv: check.argv.clone(),
        outcome: check.outcome,
    });
    PublishedRun {
        trusted: true,
        status: Trust::Trusted,
        reason,
        verdict: Some(signed.receipt.verdict),
        runner: Some(entry.and_then(|runner| runner.name.clone()).unwrap_or_else(|| signed.key_id.clone())),
        signer,
        checks: checks.collect(),
        ..described(published, Some(&signed.receipt))
    }
}

/// None where the policy names no signers.
fn approver(signed: &Authentic, file: &PolicyFile) -> Result<Option<String>, String> {
    let approval = &signed.receipt.approval;
    if file.policy.approval.channels.as_ref().is_some_and(|channels| !channels.contains(&approval.channel)) {
        return Err(format!("it was approved by {}, which the policy does not count", word(&approval.channel)));
    }
    match signer_of(signed).map_err(|why| why.message)? {
        Some(signer) => file.signers.judge(&signer, approval.approved_at).map_err(|why| why.describe(&signer)),
        None if file.signers.allowed.is_some() => Err("the approval is not signed, as the policy requires".to_owned()),
        None => Ok(None),
    }
}

fn described(published: &Published, receipt: Option<&Receipt>) -> PublishedRun {
    PublishedRun {
        name: published.name.clone(),
        run_id: receipt.map(|receipt| receipt.run_id.clone()),
        commit: receipt.map(|receipt| receipt.commit.clone()),
        tree: receipt.map(|receipt| receipt.tree.clone()),
        finished_at: receipt.map(|receipt| receipt.finished_at),
        ..PublishedRun::default()
    }
}
