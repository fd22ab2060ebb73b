//! Our evidence as memory: exporting it, and recalling what held.

use countersign_format::{
    approval::Role,
    error::{Code, Error, Result},
    ids::{CommitId, RunId, Sha256},
    outcome::{Evidence, Outcome},
    units::now,
    wording,
};
use countersign_git::Reach;
use countersign_host::{account, custody::Custody, files::utf8, home::Home};
use countersign_records::Receipts;
use countersign_source::{Access, Location, Reading};
use countersign_store::{
    Store,
    config::Config,
    database::{OPERATOR, Receipted},
};
use countersign_verify::Authentic;
use serde::Serialize;

use crate::{
    change::Sealed,
    memory::{self, Facts, Held, Listed, Moment, Query, RecallOutcome, Recalled, Record, Unread},
};

pub enum Topic {
    /// `commit` narrows it to the runs of one.
    Check {
        name: String,
        source: String,
        commit: Option<String>,
    },
    Concept {
        name: String,
        scope: Option<String>,
    },
}

#[derive(Serialize)]
pub struct Recollection {
    #[serde(flatten)]
    pub recalled: Recalled,
    /// Only where the answer is a check's result.
    pub receipt: Option<Proof>,
    /// The question named no time and no commit, and the files are not known to be those that were tested.
    pub stale: bool,
    pub caveats: Vec<String>,
}

/// A check's result, as its receipt has it.
struct Remembered {
    record: Record,
    proof: Proof,
    caveats: Vec<String>,
}

#[derive(Serialize)]
pub struct Proof {
    pub run_id: RunId,
    pub receipt_sha256: Sha256,
    pub commit: CommitId,
    /// With `sandbox` evidence, in a run that had no gap.
    pub passed: bool,
    /// Whether the working tree now has just the files that were tested. None if that cannot be told.
    pub is_current: Option<bool>,
}

impl Recollection {
    /// There is an answer, and if it is a check's result, that is a pass which is not stale.
    pub fn holds(&self) -> bool {
        self.recalled.outcome == RecallOutcome::Answered
            && !self.stale
            && self.receipt.as_ref().is_none_or(|proof| proof.passed)
    }
}

pub struct Memory<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
    pub store: &'a Store,
    pub receipts: Receipts<'a>,
}

impl Memory<'_> {
    /// Hands over each record, the oldest first, and stops at a receipt that does not hold.
    pub fn export_memory(&self, mut take: impl FnMut(&Record) -> Result<()>) -> Result<()> {
        let (mut facts, mut last) = (Facts::owned_by(&account()), 0);
        take(&facts.conflict_policy())?;
        while let page @ [.., end] = self.store.receipted_after(last)?.as_slice() {
            for Receipted { run_id, source, .. } in page {
                let Some(signed) = self.operators_receipt(run_id)? else { continue };
                take(&facts.approval(&signed))?;
                signed.receipt.checks.iter().try_for_each(|result| take(&facts.check(&signed, source, result)))?;
            }
            last = end.sequence;
        }
        for row in self.store.contracts(OPERATOR)?.iter().rev() {
            let sealed = Sealed::open(self.store.contract_bytes(row)?, &row.fingerprint)?;
            take(&facts.contract(&sealed, row.state, row.passed_tree.as_ref()))?;
        }
        Ok(())
    }

    /// The reader is this account, at every front end. `at` is now if None.
    pub fn recall(&self, topic: &Topic, at: Option<Moment>, access: &Access) -> Result<Recollection> {
        let mut custody = None;
        let is_about_now = at.is_none() && matches!(topic, Topic::Check { commit: None, .. });
        let (at, reader) = (at.map_or_else(now, |moment| moment.last), account());
        let (concept, scope, evidence) = match topic {
            Topic::Concept { name, .. } if memory::is_about_evidence(name) => {
                return Err(Error::invalid(
                    format!("\"{name:.80}\" is a concept of countersign's own"),
                    "Name a check instead; `countersign show` gives a run's approval.",
                ));
            }
            Topic::Concept { name, scope } => (name.clone(), scope.clone(), None),
            Topic::Check { name, source, commit } => {
                let (source, repository) = match access.locate(source)? {
                    Location::Folder(folder) => (
                        utf8(&folder)?,
                        Reading::open(source, access, custody.insert(Custody::register(self.home)?)).ok(),
                    ),
                    Location::Url(url) => (url.into(), None),
                };
                let commit = commit.as_deref().map(|revision| commit_of(revision, repository.as_ref())).transpose()?;
                let evidence = self.latest_result(&source, name, at, commit.as_ref(), repository.as_ref())?;
                (memory::check_concept(&source, name), commit.map(|commit| commit.to_string()), evidence)
            }
        };
        let query = Query { concept: &concept, at, scope: scope.as_deref(), reader: &reader };
        // No store can displace a receipt, so with one in hand none is read.
        let (records, backing) = match evidence {
            Some(Remembered { record, proof, caveats }) => {
                (vec![Held { record, writer: "countersign".into(), by_owner: true }], Some((proof, caveats)))
            }
            None => (self.records_of_others(&query, access)?, None),
        };
        let mut recalled = memory::recall(&records, &query);
        recalled.reason = self.why_no_record(topic).filter(|_| records.is_empty()).unwrap_or(recalled.reason);
        let (receipt, caveats) = backing.filter(|_| recalled.outcome == RecallOutcome::Answered).unzip();
        let stale = is_about_now && receipt.as_ref().is_some_and(|proof| proof.is_current != Some(true));
        Ok(Recollection { recalled, receipt, stale, caveats: caveats.unwrap_or_default() })
    }

    fn why_no_record(&self, topic: &Topic) -> Option<&'static str> {
        match topic {
            Topic::Check { commit: Some(_), .. } => {
                Some("By then no run of that commit, from that source, had a check of that name.")
            }
            Topic::Check { .. } => Some("By then no run from that source had a check of that name."),
            Topic::Concept { .. } => {
                self.config.memory.stores.is_empty().then_some("config.toml lists no store in `memory.stores`.")
            }
        }
    }

    /// Each run supersedes those before it, so the walk goes backwards and ends at the first that counts.
    /// A receipt that does not hold ends it too: an older pass must not stand in for it.
    fn latest_result(
        &self,
        source: &str,
        check: &str,
        at: jiff::Timestamp,
        commit: Option<&CommitId>,
        repository: Option<&Reading<'_>>,
    ) -> Result<Option<Remembered>> {
        let mut next = None;
        while let page @ [.., end] = self.store.receipted_before(next, source, commit)?.as_slice() {
            for Receipted { run_id, .. } in page {
                let signed = self.operators_receipt(run_id)?.filter(|signed| signed.receipt.finished_at <= at);
                let Some(signed @ Authentic { receipt, plan, .. }) = &signed else { continue };
                let Some(result) = receipt.checks.iter().find(|result| result.name == check) else { continue };
                let now_there = repository.and_then(|repository| Some(repository.tree(None).ok()?.state.tree));
                let proof = Proof {
                    run_id: run_id.clone(),
                    receipt_sha256: signed.sha256.clone(),
                    commit: receipt.commit.clone(),
                    passed: (result.outcome, result.evidence) == (Outcome::Passed, Evidence::Sandbox)
                        && receipt.gaps.open.is_empty()
                        && receipt.open_findings().next().is_none(),
                    is_current: now_there.map(|tree| tree == receipt.tree),
                };
                let record = Facts::owned_by(&account()).check(signed, source, result);
                return Ok(Some(Remembered { record, proof, caveats: wording::caveats_of_one(result, plan, receipt) }));
            }
            next = Some(end.sequence);
        }
        Ok(None)
    }

    /// None for a run on a visitor's word, which is no fact of the operator's.
    fn operators_receipt(&self, run: &RunId) -> Result<Option<Authentic>> {
        Ok(Some(self.receipts.authentic(run)?).filter(|signed| Role::of(&signed.receipt.approval) == Role::Runner))
    }

    fn records_of_others(&self, query: &Query<'_>, access: &Access) -> Result<Vec<Held>> {
        let settings = &self.config.memory;
        let owner = settings.owner_of(query.concept).filter(|_| !memory::is_about_evidence(query.concept));
        let stores = settings.stores.iter().map(|store| Listed {
            path: &store.path,
            writer: &store.writer,
            by_owner: owner == Some(&store.writer),
        });
        memory::gather(&stores.collect::<Vec<_>>(), query).map_err(|Unread { store, cause }| {
            let which =
                if access.is_agent() { format!("of {}", store.writer) } else { store.path.display().to_string() };
            let hint = "The operator can mend it, or take it out of `memory.stores`.";
            Error::new(Code::InvalidConfig, format!("the memory store {which}: {cause}"), hint)
        })
    }
}

fn commit_of(revision: &str, repository: Option<&Reading<'_>>) -> Result<CommitId> {
    revision.parse().or_else(|not_an_id| repository.ok_or(not_an_id)?.resolve(revision))
}
