//! Which level of the overlay a store reaches, in one pass and with the report of `vercy check`.

mod fields;
mod offenders;
mod strict;

use std::{io::Read, sync::Arc};

use serde::Serialize;

pub use self::fields::Mapping;
use self::{
    fields::{Field, Fields, label},
    offenders::{Ledger, Marks, Offenders},
    strict::{Faults, Strict},
};
use super::{overlay, stream::for_each_record};
use crate::model::error::{Error, Result};

pub struct CheckOptions {
    pub mapping: Mapping,
    pub policy_outside_records: bool,
    pub min_level: u8,
    pub strict: bool,
    /// How many each finding names. All are counted.
    pub most_offenders: usize,
}

#[derive(Serialize)]
pub struct CheckReport {
    report: &'static str,
    pub profile: &'static str,
    pub profile_version: &'static str,
    scope: &'static str,
    pub scope_note: &'static str,
    pub records: u64,
    pub level: u8,
    pub min_level: u8,
    pub pass: bool,
    mapping: Mapping,
    policy_outside_records: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    pub findings: Vec<Finding>,
    store: String,
}

#[derive(Serialize)]
pub struct Finding {
    pub field: &'static str,
    pub requirement: &'static str,
    pub count: u64,
    pub offenders: Offenders,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Weight {
    Level(u8),
    /// Lowers level 2 or 3 to 1.
    Rule,
    Advice,
    /// Fails the check, whatever the level.
    Strict,
}

type Offends = fn(&Fields<'_>, &Faults) -> bool;

const FOR_RULES: &str = "MUST on any record that states a rule";
/// These two are known only at the end.
const NO_POLICY: usize = 5;
const UNRESOLVED: usize = 14;
/// In the order of the report.
const DEMANDS: [(Field, &str, Weight, Offends); 15] = {
    use Field::*;
    use Weight::{Advice, Level, Strict};
    [
        (RecordId, "level 1 MUST", Level(1), |has, _| has.get(RecordId).is_none()),
        (ValidFrom, "level 1 MUST", Level(1), |has, _| has.get(ValidFrom).is_none()),
        (ValidTo, "level 1 MUST be present, null means open", Level(1), |has, _| has.raw(ValidTo).is_none()),
        (Source, "level 2 MUST", Level(2), |has, _| has.get(Source).is_none()),
        (ConceptOwner, "level 2 MUST", Level(2), |has, _| has.get(ConceptOwner).is_none()),
        (ConflictPolicy, "level 2 MUST", Level(2), |_, _| false),
        (ReleaseTo, "level 3 MUST where restricted", Level(3), |has, _| {
            is_restricted(has) && has.get(ReleaseTo).is_none()
        }),
        (AppliesTo, FOR_RULES, Weight::Rule, |has, _| states_a_rule(has) && has.get(AppliesTo).is_none()),
        (DoesNotApplyTo, FOR_RULES, Weight::Rule, |has, _| states_a_rule(has) && has.get(DoesNotApplyTo).is_none()),
        (OwnerRole, "SHOULD", Advice, |has, _| has.get(OwnerRole).is_none()),
        (Supersedes, "SHOULD", Advice, |has, _| has.get(Supersedes).is_none()),
        (RecordId, "strict: unique", Strict, |_, faults| faults.repeated_id),
        (ValidFrom, "strict: a real date", Strict, |_, faults| faults.no_real_start),
        (ValidTo, "strict: null, or a date from valid_from", Strict, |_, faults| faults.no_real_end),
        (Supersedes, "strict: the id of another record", Strict, |_, faults| faults.supersedes_itself),
    ]
};

/// `store` is only the name that the report gives it.
pub fn check(input: impl Read, store: &str, options: CheckOptions) -> Result<CheckReport> {
    let CheckOptions { mapping, policy_outside_records, min_level, strict, most_offenders: most } = options;
    if !(1..=3).contains(&min_level) {
        return Err(Error::invalid(format!("there is no level {min_level}"), "Give 1, 2 or 3."));
    }
    let (mut ledger, mut values) = (Ledger::default(), strict.then(Strict::default));
    let (keys, mut records, mut has_a_policy) = (mapping.keys(), 0, policy_outside_records);
    for_each_record(input, &mut |text| {
        let fields = keys.read(text)?;
        let name = || fields.truthy(Field::RecordId).map_or_else(|| format!("#{records}").into(), label);
        let faults = values.as_mut().map(|values| values.read(&fields, || name().into())).unwrap_or_default();
        let marks = DEMANDS.iter().rev().fold(0, |marks, demand| marks << 1 | Marks::from(demand.3(&fields, &faults)));
        ledger.note(marks, most, |names| names.push_str(&name()));
        has_a_policy = has_a_policy || fields.truthy(Field::ConflictPolicy).is_some();
        records += 1;
        Ok(())
    })
    .map_err(|cause| {
        Error::invalid(format!("{store}: {cause}"), "Give a JSON array of objects, or one object on each line.")
    })?;
    if records > 0 && !has_a_policy {
        ledger.note(1 << NO_POLICY, most, |names| names.push_str("no conflict policy anywhere in the store"));
    }
    for name in values.map(Strict::unresolved).unwrap_or_default() {
        ledger.note(1 << UNRESOLVED, most, |names| names.push_str(&name));
    }

    let ledger = Arc::new(ledger);
    let unmet = || DEMANDS.iter().enumerate().filter(|&(bit, _)| ledger.count(bit) > 0);
    let any = |weight: Weight| unmet().any(|(_, demand)| demand.2 == weight);
    let first_failed = (1..=3).find(|&level| any(Weight::Level(level)));
    let level = if records == 0 { 0 } else { first_failed.map_or(3, |failed| failed - 1) };
    let level = if any(Weight::Rule) { level.min(1) } else { level };
    let reported = unmet().filter(|(_, demand)| !matches!(demand.2, Weight::Level(of) if Some(of) != first_failed));
    let finding = |(bit, &(role, requirement, ..)): (usize, &(Field, _, _, _))| Finding {
        field: Field::name(role),
        requirement,
        count: ledger.count(bit),
        offenders: Offenders::of(&ledger, bit, most),
    };
    Ok(CheckReport {
        report: "vercy-check/1",
        profile: overlay::NAME,
        profile_version: overlay::VERSION,
        scope: "presence",
        scope_note: overlay::PRESENCE,
        records,
        level,
        min_level,
        pass: level >= min_level && !any(Weight::Strict),
        findings: reported.map(finding).collect(),
        mapping,
        policy_outside_records,
        strict,
        store: store.to_owned(),
    })
}

fn is_restricted(fields: &Fields<'_>) -> bool {
    [Field::Classification, Field::Confidential, Field::Restricted].into_iter().any(|role| fields.get(role).is_some())
}

fn states_a_rule(fields: &Fields<'_>) -> bool {
    let markers = [Field::ConflictPolicy, Field::Policy, Field::Rule, Field::AppliesTo, Field::DoesNotApplyTo];
    markers.into_iter().any(|role| fields.get(role).is_some())
}
