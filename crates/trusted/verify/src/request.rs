//! From what the command line says to the receipts, and what is expected of them.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use countersign_format::{
    error::{Error, Result},
    ids::CommitId,
    plan::IsolationLevel,
    signature::{AllowedSigners, MAX_KEY_BYTES, PublicKey, SignerRule},
};
use countersign_git::History;
use countersign_host::files;

use crate::{
    carrier,
    expectation::Expectation,
    policy::{
        ContractRule, Forks, Policy, USUAL_PATH,
        file::{PolicyFile, PolicySource},
    },
    report::Report,
    verdict::{self, Given},
};

#[derive(Default)]
pub struct VerifyRequest {
    /// Receipt folders, or folders of them.
    pub folders: Vec<PathBuf>,
    pub keys: Vec<PathBuf>,
    /// None is HEAD of the working folder.
    pub commit: Option<String>,
    pub policy: Option<PolicySource>,
    pub allowed_signers: Option<PathBuf>,
    pub require_touch: bool,
    pub accept_reduced: bool,
}

pub fn verify(request: &VerifyRequest) -> Result<Report> {
    verify_in(request, || request.repository())
}

/// As CI does: the published receipts of a commit, by the policy at its usual place on the default branch.
pub fn verify_published(history: History, revision: &str) -> Result<Report> {
    let layout = &history.repository.layout;
    let path = layout.work_tree.clone().unwrap_or_default().join(USUAL_PATH);
    let tip = history.default_branch()?.ok_or_else(|| {
        Error::invalid("there is no origin/HEAD, main or master to read the policy from", "Fetch the default branch.")
    })?;
    let request = VerifyRequest {
        commit: Some(history.resolve(revision)?.to_string()),
        policy: Some(PolicySource { path, revision: Some(tip.to_string()), base: None }),
        ..VerifyRequest::default()
    };
    verify_in(&request, || Ok(history))
}

fn verify_in(request: &VerifyRequest, repository: impl FnOnce() -> Result<History>) -> Result<Report> {
    if request.keys.is_empty() && request.policy.is_none() {
        return Err(Error::invalid(
            "a receipt cannot vouch for its own key",
            "Pass --policy FILE, or --key FILE with what `countersign key` prints on a runner that you trust.",
        ));
    }
    let keys = request.keys.iter().map(|path| trusted_key(path)).collect::<Result<Vec<_>>>()?;
    // Folders, a key and a full commit id need no repository, nor even git.
    let repository = LazyCell::new(repository);
    let here = || repository.as_ref().map_err(Clone::clone);
    let revision = request.commit.as_deref().unwrap_or("HEAD");
    let commit: CommitId =
        revision.to_ascii_lowercase().parse().or_else(|_| here()?.resolve(revision)).map_err(|cause| Error {
            hint: "Pass --commit with the full id of the commit that the receipt must be for.".to_owned(),
            ..cause
        })?;
    let file = request.policy.as_ref().map(|source| PolicyFile::read(source, here(), &commit)).transpose()?;
    let policy = file.as_ref().map(|file| &file.policy);

    let needs_the_commit = file.as_ref().is_some_and(PolicyFile::needs_the_commit);
    let searches = request.folders.is_empty() || file.is_some();
    let (history, tree) = match searches.then(|| here().and_then(|history| Ok((history, history.tree_id(&commit)?)))) {
        Some(Err(cause)) if needs_the_commit => return Err(unreadable(&commit, cause)),
        found => found.and_then(Result::ok).unzip(),
    };
    let candidate = file.as_ref().map(|file| file.candidate(history, &commit)).transpose()?;
    let mut given: Vec<Given<'_>> =
        carrier::receipt_folders(&request.folders)?.into_iter().map(Given::Folder).collect();
    if let Some((history, tree)) = history.zip(tree.as_ref()) {
        given.extend(history.published(tree)?.into_iter().map(|published| Given::Ref(history, published)));
        given.extend(history.on_the_branch(tree)?.into_iter().map(|published| Given::OnTheBranch(history, published)));
    }

    let amendment = match (&file, history, &candidate) {
        (Some(file), Some(history), Some(candidate)) => file.amendment(history, &commit, candidate)?,
        _ => None,
    };
    let with_signers = file.as_ref().filter(|file| file.signers.allowed.is_some()).zip(amendment.as_ref());
    let mut newcomers = with_signers.map(|(file, amendment)| amendment.new_keys(&file.policy)).unwrap_or_default();
    newcomers.retain(|key| keys.iter().all(|given| given.id() != key.id()));

    let expected = Expectation {
        trusted: [keys, policy.map(Policy::trusted_keys).unwrap_or_default(), newcomers.clone()].concat(),
        newcomers,
        amendment,
        began: candidate.as_ref().map_or(Forks::Needless, |candidate| candidate.began.clone()),
        require_comparison: policy.is_some_and(|policy| policy.require_comparison),
        revoked: policy.map(Policy::revoked_keys).unwrap_or_default(),
        commit,
        tree,
        matching: policy.map(|policy| policy.matching),
        channels: policy.and_then(|policy| policy.approval.channels.clone()),
        signers: file.as_ref().map_or_else(|| request.signer_rule(), |file| Ok(file.signers.clone()))?,
        limits: policy.map(|policy| policy.limits).unwrap_or_default(),
        accept_reduced: policy.map_or(request.accept_reduced, |policy| policy.isolation == IsolationLevel::Reduced),
        leave_out: policy.map(|policy| policy.leave_out.clone()),
        require_logs: policy.is_some_and(|policy| policy.require_logs),
        contract: candidate
            .as_ref()
            .filter(|_| policy.is_some_and(|it| it.require_contract))
            .map(ContractRule::for_commit),
    };
    Ok(verdict::verify(&given, &expected, policy.zip(candidate.as_ref())))
}

fn unreadable(commit: &CommitId, cause: Error) -> Error {
    Error::new(
        cause.code,
        format!("commit {commit} cannot be read here: {}", cause.message),
        "Run this in a clone that has fetched it: the policy is about its files.",
    )
}

impl VerifyRequest {
    /// That of the working folder, unless only the checkout around the policy has the commit.
    fn repository(&self) -> Result<History> {
        let here = History::containing(Path::new("."));
        let commit: Option<CommitId> = self.commit.as_ref().and_then(|id| id.to_ascii_lowercase().parse().ok());
        let policy = self.policy.as_ref().filter(|source| source.revision.is_none());
        let Some((commit, policy)) = commit.zip(policy) else { return here };
        let has_the_commit = |history: &History| history.tree_id(&commit).is_ok();
        if here.as_ref().is_ok_and(has_the_commit) {
            return here;
        }
        // From the outside in, so that no link of the change's own can lead the search away.
        let folders: Vec<&Path> = policy.path.ancestors().filter(|folder| folder.join(".git").exists()).collect();
        let mut around = folders.into_iter().rev().filter_map(|folder| History::containing(folder).ok());
        around.find(has_the_commit).map_or(here, Ok)
    }

    fn signer_rule(&self) -> Result<SignerRule> {
        let read = |path: &PathBuf| {
            files::read_text(path, AllowedSigners::MAX_BYTES)
                .map_err(|cause| cause.to_string())
                .and_then(|text| AllowedSigners::parse(&text))
                .map_err(|cause| {
                    Error::invalid(format!("{}: {cause}", path.display()), "See ALLOWED SIGNERS in `man ssh-keygen`.")
                })
        };
        Ok(SignerRule { allowed: self.allowed_signers.as_ref().map(read).transpose()?, touch: self.require_touch })
    }
}

fn trusted_key(path: &Path) -> Result<PublicKey> {
    let text = files::read_text(path, MAX_KEY_BYTES).map_err(|cause| cause.to_string());
    text.and_then(PublicKey::try_from).map_err(|cause| {
        Error::invalid(
            format!("{}: {cause}", path.display()),
            "Give the file that `countersign key > runner.pem` writes on the machine that ran the checks.",
        )
    })
}
