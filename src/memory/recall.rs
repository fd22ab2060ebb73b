//! Answering from records, in the overlay's order of enforcement.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{
    facts::is_about_evidence,
    record::{Record, names},
};

/// The one conflict policy that can be followed without guessing what its words mean.
pub const LATEST_WINS: &str = "latest_valid_from";

/// All of it comes from the host.
pub struct Query<'a> {
    pub concept: &'a str,
    pub at: Timestamp,
    pub scope: Option<&'a str>,
    pub reader: &'a str,
}

/// A record, and what the host knows of where it came from.
pub struct Held {
    pub record: Record,
    pub writer: String,
    pub by_owner: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RecallOutcome {
    Answered,
    Abstained,
    Refused,
    Empty,
}

#[derive(Serialize)]
pub struct Recalled {
    pub outcome: RecallOutcome,
    pub concept: String,
    pub at: Timestamp,
    pub reason: &'static str,
    pub record: Option<Record>,
    pub written_by: Option<String>,
    pub by_owner: bool,
    /// In an open conflict: the ids of those sides that the reader may see.
    pub conflicting: Vec<Value>,
}

pub fn recall(records: &[Held], query: &Query<'_>) -> Recalled {
    let reply = |outcome, reason| Recalled {
        outcome,
        concept: query.concept.to_owned(),
        at: query.at,
        reason,
        record: None,
        written_by: None,
        by_owner: false,
        conflicting: Vec::new(),
    };
    let valid = || records.iter().filter(|held| held.record.is_valid_at(query.at));
    let in_scope = |held: &&Held| query.scope.is_none_or(|scope| held.record.is_in_scope(scope));
    let of_the_concept = |held: &&Held| held.record.concept == query.concept;
    if records.iter().filter(of_the_concept).any(|held| held.by_owner && !held.record.has_real_dates()) {
        return reply(RecallOutcome::Abstained, "The dates of one of the owner's records cannot be read.");
    }
    let facts: Vec<&Held> = valid().filter(of_the_concept).filter(in_scope).collect();

    // Asked with no scope, a record that holds only within one does not replace a record that holds in all.
    let may_replace = |new: &Record, old: &Record| query.scope.is_some() || !new.is_scoped() || old.is_scoped();
    let replaces = |new: &Held, old: &Held| {
        new.by_owner && new.record.replaces(&old.record) && may_replace(&new.record, &old.record)
    };
    let mut standing: Vec<&Held> =
        facts.iter().copied().filter(|old| !facts.iter().any(|new| replaces(new, old))).collect();
    let owners_word = facts.iter().any(|held| held.by_owner && !held.record.is_only_a_rule());
    standing.retain(|held| held.by_owner == owners_word && !held.record.is_only_a_rule());
    standing.sort_by_key(|held| held.record.start().map(|start| start.first));
    if !agree(&standing) && valid().any(|held| held.by_owner && says_latest_wins(&held.record, query)) {
        let latest = standing.last().and_then(|held| held.record.start()).map(|start| start.first);
        standing.retain(|held| held.record.start().map(|start| start.first) == latest);
    }

    let may_read = |held: &Held| held.record.is_released_to(query.reader);
    match standing.last() {
        None if !owners_word => reply(RecallOutcome::Empty, "No record of this held at that time."),
        None => reply(RecallOutcome::Abstained, "The owner's records supersede each other."),
        Some(_) if !agree(&standing) => Recalled {
            conflicting: standing
                .iter()
                .filter(|held| may_read(held))
                .map(|held| held.record.record_id.clone())
                .collect(),
            ..reply(RecallOutcome::Abstained, "Records disagree, and no policy of the owner's decides between them.")
        },
        Some(held) if !may_read(held) => reply(RecallOutcome::Refused, "What held is not released to you."),
        Some(held) if held.record.value.is_null() => reply(RecallOutcome::Empty, "What held before was withdrawn."),
        Some(_) if !owners_word && is_about_evidence(query.concept) => {
            reply(RecallOutcome::Abstained, "A record says something of this, but no receipt shows it.")
        }
        Some(held) => {
            // The id of a record that is not released is not released either.
            let hides = records.iter().any(|old| held.record.replaces(&old.record) && !may_read(old));
            let supersedes = if hides { Value::Null } else { held.record.supersedes.clone() };
            let reason =
                if owners_word { "The owner's record." } else { "Another's record: the owner has said nothing." };
            Recalled {
                record: Some(Record { supersedes, ..held.record.clone() }),
                written_by: Some(held.writer.clone()),
                by_owner: owners_word,
                ..reply(RecallOutcome::Answered, reason)
            }
        }
    }
}

fn agree(records: &[&Held]) -> bool {
    records.windows(2).all(|pair| pair[0].record.value == pair[1].record.value)
}

fn says_latest_wins(rule: &Record, query: &Query<'_>) -> bool {
    let asked = || [query.concept].into_iter().chain(query.scope);
    rule.conflict_policy == LATEST_WINS
        && asked().any(|name| names(&rule.applies_to, name))
        && !asked().any(|name| names(&rule.does_not_apply_to, name))
}
