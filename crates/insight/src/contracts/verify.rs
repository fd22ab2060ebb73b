//! Verifying a change against its stored contract. It runs nothing, and never makes a contract.

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    finding::Acceptance,
    ids::{ObjectId, PlanDigest, RunId},
    plan::{Plan, SealedPlan},
    run::PlanView,
};
use countersign_host::files::utf8;
use countersign_planner::{GivenCheck, PlanRequest};
use countersign_records::paging::Window;
use countersign_source::{Reading, State};
use countersign_store::database::{Callers, ContractRow, ContractState};
use countersign_verify::Authentic;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Contracts, Holder, Safety, safety::Judged};
use crate::{
    analysis::Analyzer,
    change::{self, Concern, Contract, Finding, Sealed, Status, compared},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerifyChange {
    /// A git repository or a folder inside one, under a permitted root. Not a URL.
    pub source: String,
    /// The name of a set of limits. Default: the contract's.
    pub profile: Option<String>,
    /// Add a stage that fetches the packages that the checks need.
    pub fetch_deps: Option<bool>,
    /// Findings about tests that the human is asked to accept with the run.
    #[serde(default)]
    pub accept: Vec<Acceptance>,
}

#[derive(Serialize, JsonSchema)]
pub struct Verification {
    #[serde(flatten)]
    pub report: Safety,
    /// Of the plan that runs the verification commands on this very tree. None if the tree breaks the contract.
    pub digest: Option<PlanDigest>,
    /// The run whose receipt proves them.
    pub run_id: Option<RunId>,
    #[serde(skip)]
    pub plan: Option<PlanView>,
}

impl Contracts<'_> {
    /// A pass closes the contract, so that the next change can begin.
    pub fn verify_change(&self, request: &VerifyChange, window: Window, holder: Holder<'_>) -> Result<Verification> {
        let analyzer = Analyzer::open(&request.source, holder.access, self.planner.home)?;
        let (row, sealed) = self.contract_in_force(&analyzer.source, holder)?;
        let mut judged = Judged::now(&analyzer, &sealed.contract)?;
        let (mut plan, mut run_id) = (None, None);
        if Status::of(&judged.findings) != Status::Fail {
            let wanted = plan_request(&sealed.contract, request, &analyzer.source, &judged.subject)?;
            match self.plan_under(&sealed, &wanted, &mut judged, holder)? {
                Ok(view) => plan = Some(view),
                Err(changed) => judged.findings.extend(changed),
            }
        }
        if let Some(named) = plan.as_ref().and_then(|view| view.plan.contract.as_ref()) {
            let receipts = self.receipts_of(&judged.subject.tree, holder)?;
            let under_it = receipts.iter().flatten().find(|it| it.plan.contract.as_ref() == Some(named));
            judged.findings.extend(under_it.into_iter().flat_map(compared::findings_of));
            match receipts.and_then(|receipts| change::prove(&sealed.contract.checks, named, &receipts)) {
                Ok(run) => run_id = run,
                Err(lacking) => judged.findings.extend(lacking),
            }
        }
        let state = self.settle(&row, &judged)?;
        let digest = plan.as_ref().map(|view| view.plan.digest().clone());
        Ok(Verification { report: judged.report(sealed.fingerprint, state, window), digest, run_id, plan })
    }

    /// The only place where a plan comes to name a contract.
    fn plan_under(
        &self,
        sealed: &Sealed,
        wanted: &PlanRequest,
        judged: &mut Judged,
        holder: Holder<'_>,
    ) -> Result<Result<PlanView, Vec<Finding>>> {
        let PlanView { plan, origin } = match self.planner.unstored_plan(wanted, holder.access) {
            Err(gone) if gone.code == Code::UnknownCheck => {
                let message = format!("a promised check is no longer among the project's: {}", gone.message);
                return Ok(Err(vec![Finding::new(Concern::CommandsChanged, message)]));
            }
            planned => planned?,
        };
        if plan.tree != judged.subject.tree {
            return Err(Error::new(Code::PlanChanged, "the working tree changed while it was read", "Verify again."));
        }
        let changed = sealed.contract.commands_changed(&plan);
        if !changed.is_empty() {
            return Ok(Err(changed));
        }
        if compared::will_compare(&plan) {
            compared::drop_guesses(&mut judged.findings);
        }
        let plan = SealedPlan::seal(Plan { contract: Some(sealed.named(&judged.findings)), ..(*plan).clone() })?;
        let view = PlanView { plan, origin };
        self.planner.store.save_plan(&view).map(|()| Ok(view))
    }

    /// The latest first. One that does not hold is not set aside, for it may have been the failure.
    fn receipts_of(&self, tree: &ObjectId, holder: Holder<'_>) -> Result<Result<Vec<Authentic>, Vec<Finding>>> {
        let mut receipts = Vec::new();
        for run in self.planner.store.runs_on_tree(tree)? {
            let caller = self.planner.store.caller_of(&run)?;
            if holder.visitor.is_some_and(|visitor| caller.is_none_or(|(caller, _)| caller != visitor)) {
                continue;
            }
            match self.receipts.authentic(&run) {
                Err(why) if why.code == Code::ReceiptAltered => {
                    return Ok(Err(vec![Finding::new(Concern::ReceiptAltered, why.message)]));
                }
                signed => receipts.push(signed?),
            }
        }
        // Anyone can make a visitor's receipt, so it neither proves nor bars the operator's change.
        let counts = |it: &Authentic| holder.visitor.is_some() || Role::of(&it.receipt.approval) == Role::Runner;
        receipts.retain(|signed| signed.receipt.tree == *tree && counts(signed));
        Ok(Ok(receipts))
    }

    /// A later failure on the tree that passed opens the contract again.
    fn settle(&self, row: &ContractRow, Judged { subject, findings, .. }: &Judged) -> Result<ContractState> {
        let has_failed = findings.iter().any(|finding| finding.code == Concern::CheckFailed);
        let (to, tree) = match Status::of(findings) {
            Status::Pass => (ContractState::Passed, Some(&subject.tree)),
            _ if has_failed && row.passed_tree.as_ref() == Some(&subject.tree) => (ContractState::Open, None),
            _ => return Ok(row.state),
        };
        if (to, tree) == (row.state, row.passed_tree.as_ref()) || self.planner.store.move_contract(row, to, tree)? {
            return Ok(to);
        }
        Err(Error::new(Code::PlanChanged, "the contract changed while it was verified", "Verify again."))
    }
}

/// The promised checks, from the contract's own folder, whichever folder of the repository was named.
fn plan_request(
    contract: &Contract,
    given: &VerifyChange,
    reading: &Reading<'_>,
    state: &State,
) -> Result<PlanRequest> {
    let up = "../".repeat(contract.folder.split('/').filter(|name| *name != ".").count());
    let named = contract.checks.iter().filter(|check| !check.detected).map(|check| GivenCheck {
        name: check.name.clone(),
        argv: check.declaration.argv.clone(),
        cwd: Some(format!("{up}{}", check.declaration.cwd)),
        env: check.declaration.env.clone(),
    });
    Ok(PlanRequest {
        source: utf8(&reading.root().join(&contract.folder))?,
        rev: state.commit.as_ref().filter(|_| !state.uncommitted).map(ToString::to_string),
        worktree: state.uncommitted,
        profile: given.profile.clone().or_else(|| contract.profile.clone()),
        only: contract.checks.iter().map(|check| check.name.clone()).collect(),
        checks: named.collect(),
        fetch_deps: given.fetch_deps.or(contract.fetch_deps.then_some(true)),
        base: Some(contract.base.to_string()),
        accept: given.accept.clone(),
        affected: false,
    })
}
