//! Holding a state to a contract. Only files are compared, so no commit, branch or clone changes the answer.

use std::{cmp::Reverse, collections::HashSet};

use super::{
    Concern, Contract, Delta, Finding, Status,
    delta::{content_of, verb},
    review,
};
use crate::{
    model::{error::Result, plan::Plan, text::SafeText},
    source::Change,
};

impl Contract {
    /// The worst first. `delta` is from the contract's base.
    pub fn judge(&self, delta: &Delta<'_>) -> Result<Vec<Finding>> {
        let mut found: Vec<Finding> =
            delta.changes.iter().filter_map(|(path, change)| self.stray(delta, path, *change)).collect();
        found.extend(self.committed_strays(delta)?);
        found.extend(self.unexpected_components(delta));
        found.extend(self.new_ways_to_hide(delta));
        found.extend(review::findings(delta, &self.architecture, &self.scripts)?);
        if !delta.paths().any(|path| self.covers(path)) {
            found.push(Finding::new(Concern::NothingChanged, "none of the planned paths has changed".to_owned()));
        }
        let accepted: HashSet<&String> = self.accepted.iter().map(|accepted| &accepted.id).collect();
        found.iter_mut().filter(|it| accepted.contains(&it.id)).for_each(|finding| finding.status = Status::Pass);
        found.sort_by_key(|finding| Reverse(finding.status));
        Ok(found)
    }

    /// Each promised check that the plan would not run just as it was promised.
    pub fn commands_changed(&self, plan: &Plan) -> Vec<Finding> {
        let changed = self.checks.iter().filter_map(|promised| {
            let how = match plan.checks.iter().find(|check| check.name == promised.name).map(|it| it.declaration()) {
                Some(now) if now == promised.declaration => return None,
                Some(now) if now.argv != promised.declaration.argv => {
                    let (now, then) = (SafeText::command(&now.argv), SafeText::command(&promised.declaration.argv));
                    format!("would now run `{now}`, and `{then}` was promised")
                }
                Some(_) => "now has another folder, environment, set-up, service or exit code".to_owned(),
                None => "is no longer among the project's checks".to_owned(),
            };
            Some(Finding::new(Concern::CommandsChanged, format!("the check {} {how}", promised.name)))
        });
        changed.collect()
    }

    fn stray(&self, delta: &Delta<'_>, path: &str, change: Change) -> Option<Finding> {
        if self.covers(path) {
            None
        } else if self.dirty.get(path) == Some(&content_of(&delta.new, path)) {
            let what = format!("was already {} when the contract was prepared, and is not planned", verb(change));
            Some(delta.finding(Concern::DirtyBefore, path, &what))
        } else {
            Some(delta.finding(Concern::OutOfScope, path, &format!("was {}, and is not planned", verb(change))))
        }
    }

    /// What is pushed is HEAD, so putting a file back only in the working tree must not hide it.
    fn committed_strays(&self, delta: &Delta<'_>) -> Result<Vec<Finding>> {
        let state = &delta.new.state;
        let Some(head) = state.commit.as_ref().filter(|head| state.uncommitted && **head != self.base) else {
            return Ok(Vec::new());
        };
        let head = delta.analyzer.source.commit_tree(head)?;
        let is_hidden = |path: &str| delta.old.entries.get(path) == delta.new.entries.get(path);
        let strays =
            head.changes_since(&delta.old).into_iter().filter(|(path, _)| is_hidden(path) && !self.covers(path));
        let what = |change| format!("was {} in a commit, and is not planned; commit its undoing too", verb(change));
        Ok(strays.map(|(path, change)| delta.finding(Concern::OutOfScope, path, &what(change))).collect())
    }

    fn new_ways_to_hide(&self, delta: &Delta<'_>) -> Vec<Finding> {
        let lists = delta.analyzer.source.unlisted_ignore_files(&delta.new).into_iter();
        let changed =
            lists.filter(|(path, patterns)| self.ignoring.get(path) != Some(patterns)).map(|(path, patterns)| {
                let message = format!("{path} is in no commit, can hide files from a contract, and is new or changed");
                Finding::at(Concern::IgnoreRulesChanged, &path, patterns.as_ref(), message)
            });
        changed.collect()
    }

    /// A component that the change itself makes could not have been named.
    fn unexpected_components(&self, delta: &Delta<'_>) -> Vec<Finding> {
        let known: HashSet<&String> = delta.before.sources("").map(|file| &file.component).collect();
        let planned = delta.paths().filter(|path| self.covers(path));
        let files = planned.filter_map(|path| delta.old_file(path).or_else(|| delta.new_file(path)));
        let files = files.filter(|file| file.language.is_some() && !file.is_test && known.contains(&file.component));
        let unexpected = files.filter(|file| !self.components.contains(&file.component)).map(|file| {
            let message = format!("{} is in the component {}, which was not expected", file.path, file.component);
            Finding::at(Concern::UnexpectedComponent, &file.path, &file.component, message)
        });
        unexpected.collect()
    }
}
