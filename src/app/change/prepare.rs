//! Making a contract. Everything in it is read from HEAD, so no edit made beforehand can shape it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ContractView, Holder, context::Context, marks};
use crate::{
    analysis::Analyzer,
    app::{App, Window, analyze::paths_from_root},
    change::{
        self, Contract, Inherited, PromisedCheck, Sealed,
        architecture::{Forbidden, Rules},
    },
    model::{
        error::{Code, Error, Result},
        ids::{CommitId, Sha256},
        run::PlanView,
        units::now,
    },
    planner::{GivenCheck, PlanRequest},
    source::{Reading, Tree},
    store::{ContractRow, ContractState, NewContract},
};

const MAX_SUMMARY_CHARACTERS: usize = 500;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct Promise {
    /// A git repository or a folder inside one, under a permitted root. Not a URL.
    pub source: String,
    /// What the change is for, in at most 500 characters. The approver reads it.
    pub summary: String,
    /// Up to 100 files or folders that will change, relative to `source`; tests and new files too.
    pub paths: Vec<String>,
    /// The components that will change. Default: those of the paths.
    #[serde(default)]
    pub components: Vec<String>,
    /// The verification commands. Default: the checks detected at HEAD.
    #[serde(default)]
    pub checks: Vec<GivenCheck>,
    /// Keep only the checks with these names.
    #[serde(default)]
    pub only: Vec<String>,
    /// The name of a set of limits.
    pub profile: Option<String>,
    /// Let verification fetch the packages that the checks need.
    #[serde(default)]
    pub fetch_deps: bool,
    /// The ids of the evidence items that the change rests on. Default: those about the paths and words.
    #[serde(default)]
    pub evidence: Vec<String>,
    /// The words that the evidence was found by.
    #[serde(default)]
    pub words: Vec<String>,
    /// Edges that the change will not add, beside those that the repository's rules forbid.
    #[serde(default)]
    pub forbid: Vec<Forbidden>,
}

#[derive(Serialize, JsonSchema)]
pub struct Prepared {
    #[serde(flatten)]
    pub view: ContractView,
    pub context: Context,
    /// Of the verification commands at the base. It is not stored.
    #[serde(skip)]
    pub plan: PlanView,
    /// What the fingerprint is the SHA-256 of.
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl App {
    /// Making the open contract's own promise again gives that contract, so a call can be retried.
    pub fn prepare_change(&self, promise: &Promise, window: Window, holder: Holder<'_>) -> Result<Prepared> {
        let (summary, analyzer) = (summary(&promise.summary)?, self.analyzer(&promise.source, holder.access)?);
        let (source, paths) = (&analyzer.source, planned_paths(&analyzer, &promise.paths)?);
        if paths.is_empty() {
            return Err(Error::invalid("no path was given", "Name the files or folders that will change."));
        }
        let last = self.contract_row(source, holder)?;
        let open = last.as_ref().filter(|row| row.state == ContractState::Open);
        let open = open.map(|row| self.sealed(row)).transpose()?;
        let refusal = already_open(open.as_ref().map(|open| &open.fingerprint));
        let head = match open.as_ref().map(|open| &open.contract) {
            Some(it) if (&it.summary, &it.paths) == (&summary, &paths) && source.holds(&[&it.base])? == [true] => {
                it.base.clone()
            }
            Some(_) => return Err(refusal),
            None => source.resolve("HEAD")?,
        };
        let (base, plan) = (source.commit_tree(&head)?, self.plan_to_promise(&promise.request(&head), holder)?);
        let context = Context::of(&analyzer, &analyzer.graph(&base)?, &paths, promise, window)?;
        let mut architecture = Rules::of(&analyzer, &base)?;
        architecture.forbid.extend(promise.forbid.iter().cloned());
        architecture.validate().map_err(|cause| Error::invalid(cause, "Correct what is to be forbidden."))?;
        let inherited = last.map(|last| self.inherited(&last, &analyzer, &head)).transpose()?.unwrap_or_default();
        let contract = Contract {
            format: Contract::FORMAT,
            summary,
            repository: source.first_commits(&head)?,
            base: head,
            components: context.expected_components.clone(),
            paths,
            folder: plan.origin.folder.clone(),
            checks: plan.plan.checks.iter().map(PromisedCheck::of).collect(),
            scripts: change::scripts_of(&plan.plan.checks, &base),
            profile: promise.profile.clone(),
            fetch_deps: promise.fetch_deps,
            evidence: context.cited.clone(),
            architecture,
            dirty: Default::default(),
            ignoring: Default::default(),
            inherited,
            accepted: Vec::new(),
            amends: None,
            prepared_at: now(),
        };
        let sealed = match open {
            Some(open) => open.contract.makes_the_promise_of(contract).then_some(open),
            None => self.store_contract(contract, source, &base, holder)?,
        };
        let (bytes, sealed) = sealed.map(|sealed| (sealed.bytes.clone(), sealed)).ok_or(refusal)?;
        Ok(Prepared { view: ContractView::of(sealed, ContractState::Open), context, plan, bytes })
    }

    /// A pass in another clone or worktree says nothing of what was committed here meanwhile.
    fn inherited(&self, last: &ContractRow, analyzer: &Analyzer<'_>, head: &CommitId) -> Result<Vec<Inherited>> {
        match last.passed_tree.as_ref().filter(|_| last.state == ContractState::Passed) {
            Some(tree) if !analyzer.source.has_had(head, tree)? => match self.sealed(last) {
                Ok(sealed) => sealed.contract.left_in(analyzer, head),
                Err(damaged) => Ok(vec![Inherited::unknown(&damaged.message)]),
            },
            _ => Ok(Vec::new()),
        }
    }

    /// None if another was opened meanwhile.
    fn store_contract(
        &self,
        mut contract: Contract,
        source: &Reading<'_>,
        base: &Tree,
        holder: Holder<'_>,
    ) -> Result<Option<Sealed>> {
        contract.record(source, base)?;
        let (marks, sealed) = (marks(source, Some(&contract)), contract.seal()?);
        let new = NewContract { holder: holder.name(), marks, fingerprint: &sealed.fingerprint, bytes: &sealed.bytes };
        Ok(self.store.open_contract(&new, None)?.then_some(sealed))
    }

    /// A contract with nothing to run could never pass.
    pub(super) fn plan_to_promise(&self, request: &PlanRequest, holder: Holder<'_>) -> Result<PlanView> {
        let view = self.unstored_plan(request, holder.access)?;
        if view.plan.checks.is_empty() {
            return Err(Error::new(
                Code::NothingToRun,
                "no check was detected, so nothing could verify the change",
                "Name one with --check 'test=COMMAND'.",
            ));
        }
        Ok(view)
    }
}

impl Promise {
    fn request(&self, base: &CommitId) -> PlanRequest {
        PlanRequest {
            source: self.source.clone(),
            rev: Some(base.to_string()),
            profile: self.profile.clone(),
            only: self.only.clone(),
            checks: self.checks.clone(),
            fetch_deps: self.fetch_deps,
            ..PlanRequest::default()
        }
    }
}

/// From the root, sorted.
pub(super) fn planned_paths(analyzer: &Analyzer<'_>, given: &[String]) -> Result<Vec<String>> {
    let mut paths = paths_from_root(analyzer, given)?;
    if let Some(wide) = paths.iter().find(|path| path.is_empty() || path.contains('*')) {
        let what =
            if wide.is_empty() { "the whole repository is no boundary" } else { "a planned path is not a pattern" };
        return Err(Error::invalid(what, "Name the files or folders that will change."));
    }
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}

fn summary(given: &str) -> Result<String> {
    let summary = given.trim_start_matches('\u{feff}').trim();
    if summary.is_empty() || summary.chars().nth(MAX_SUMMARY_CHARACTERS).is_some() {
        return Err(Error::invalid(
            format!("a summary must be from 1 to {MAX_SUMMARY_CHARACTERS} characters long"),
            "Say in a sentence what the change is for.",
        ));
    }
    Ok(summary.to_owned())
}

fn already_open(fingerprint: Option<&Sha256>) -> Error {
    let which = fingerprint.map_or_else(|| "another contract".to_owned(), |it| format!("the contract {it:.12}"));
    Error::new(
        Code::ContractOpen,
        format!("{which} is open for this repository, and preparing again cannot replace or widen it"),
        "Keep to it and verify. Or ask a human to run `countersign change widen --path PATH` or \
         `countersign change drop` in their own terminal.",
    )
}
