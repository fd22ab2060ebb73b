//! Flattens files, groups, extras and the repository's own packages into one list of requirements.

use std::{collections::BTreeSet, rc::Rc};

use countersign_format::error::{Code, Error, Result};

use super::{
    indexes,
    package::{Package, at},
    requirements::{self, Entry, extras, name},
};
use crate::ecosystems::{OtherIndex, OwnPackage, Pin, Project, PythonNeed};

const MAX_ENTRIES: usize = 20_000;

#[derive(Default)]
pub struct Resolved {
    pub need: PythonNeed,
    /// What names a file or an address, with the folder that it is relative to.
    pub foreign: Vec<(Project, String)>,
    /// Folders, files, groups and extras that have been followed, as they may name each other.
    followed: BTreeSet<String>,
}

type Custody = Rc<(Project, Package)>;

impl Resolved {
    /// `wanted` judges only the requirements that are asked for by name.
    pub fn add(&mut self, custody: &Custody, entries: Vec<Entry>, wanted: impl Fn(&str) -> bool) -> Result<()> {
        let mut unread: Vec<(Custody, Entry)> =
            entries.into_iter().rev().map(|entry| (custody.clone(), entry)).collect();
        for _ in 0..MAX_ENTRIES {
            let Some((custody, entry)) = unread.pop() else { return Ok(()) };
            let (custody, more) = self.follow(custody, entry, &wanted)?;
            if self.need.constraints.len() > MAX_ENTRIES {
                break;
            }
            unread.extend(more.into_iter().rev().map(|entry| (custody.clone(), entry)));
        }
        Err(Error::new(
            Code::InvalidSource,
            format!("the project lists more than {MAX_ENTRIES} Python requirements and constraints"),
            "List fewer, or declare the checks in countersign.toml with `needs = []`.",
        ))
    }

    pub fn has(&self, package: &str) -> bool {
        self.need.requirements.iter().any(|requirement| name(requirement) == package)
    }

    fn follow(
        &mut self,
        custody: Custody,
        entry: Entry,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<(Custody, Vec<Entry>)> {
        let (project, package) = &*custody;
        let mut more = Vec::new();
        match entry {
            Entry::Named(text) if package.name == Some(name(&text)) => {
                more.push(Entry::Folder(".".to_owned(), extras(&text)))
            }
            Entry::Named(text) if !wanted(&name(&text)) || self.need.requirements.contains(&text) => {}
            Entry::Named(text) => match package.source_of(project, &text) {
                Some(source) => more.push(source),
                None => {
                    self.need.other_indexes.extend(indexes::of_requirement(project, &package.pyproject, &text));
                    self.need.requirements.push(text);
                }
            },
            Entry::Pinned(pin) => {
                more.push(Entry::Named(pin.requirement.clone()));
                self.constrain(pin);
            }
            Entry::File(path) if self.is_new(project, "file", &path) => more = requirements::read(project, &path)?,
            Entry::Constraints(path) if self.is_new(project, "constraints", &path) => {
                for entry in requirements::read(project, &path)? {
                    match entry {
                        Entry::Named(requirement) => self.constrain(Pin { requirement, hashes: Vec::new() }),
                        Entry::Pinned(pin) => self.constrain(pin),
                        index @ Entry::Index(..) => more.push(index),
                        _ => {}
                    }
                }
            }
            Entry::Group(group) if self.is_new(project, "group", &group) => {
                more.extend(package.groups.get(&group).into_iter().flatten().cloned());
            }
            Entry::Folder(path, extras) => match project.enter(&path) {
                Some(folder) if folder == *project => return Ok((custody.clone(), self.extras(&custody, &extras))),
                Some(folder) => return self.sibling(folder, &extras),
                None if extras.is_empty() => self.foreign.push((project.clone(), path)),
                None => self.foreign.push((project.clone(), format!("{path}[{}]", extras.join(",")))),
            },
            Entry::Member(path) => {
                if let Some(folder) = project.enter(&path) {
                    let (custody, mut more) = self.sibling(folder, &[])?;
                    more.extend(["test", "tests"].map(|group| Entry::Group(group.to_owned())));
                    return Ok((custody, more));
                }
            }
            Entry::Index(address, is_exclusive) => {
                let from = format!("a list of requirements in {}", project.path_of("."));
                self.need.other_indexes.push(OtherIndex { is_exclusive, ..OtherIndex::only(&address, from) });
            }
            Entry::Foreign(text) if wanted(&name(&text)) => self.foreign.push((project.clone(), text)),
            Entry::File(_) | Entry::Constraints(_) | Entry::Group(_) | Entry::Foreign(_) => {}
        }
        Ok((custody, more))
    }

    /// Another package of the repository is on no path, so it is always installed.
    fn sibling(&mut self, folder: Project, extras: &[String]) -> Result<(Custody, Vec<Entry>)> {
        let package = Package::read(&folder)?;
        let custody = Rc::new((folder, package));
        let (folder, package) = &*custody;
        let mut more = self.extras(&custody, extras);
        if !self.need.own.iter().any(|own| own.folder == folder.path_of(".")) {
            let name = package
                .name
                .clone()
                .unwrap_or_else(|| name(folder.path_of(".").rsplit('/').next().unwrap_or_default()));
            // uv installs only the dependencies of such a member.
            let install = at(&package.pyproject, "tool.uv.package") != Some(&false.into());
            self.need.own.push(OwnPackage { name, folder: folder.path_of("."), install });
            more.extend(package.dependencies.iter().flatten().chain(&package.build_requirements).cloned());
        }
        Ok((custody, more))
    }

    fn extras(&mut self, custody: &Custody, extras: &[String]) -> Vec<Entry> {
        let new = extras.iter().filter(|extra| self.is_new(&custody.0, "extra", extra));
        new.filter_map(|extra| custody.1.extras.get(extra)).flatten().cloned().collect()
    }

    /// pip refuses extras in a constraint.
    fn constrain(&mut self, mut pin: Pin) {
        if let Some((start, end)) =
            pin.requirement.find('[').zip(pin.requirement.find(']')).filter(|(start, end)| start < end)
        {
            pin.requirement.replace_range(start..=end, "");
        }
        self.need.constraints.push(pin);
    }

    fn is_new(&mut self, project: &Project, kind: &str, what: &str) -> bool {
        self.followed.insert(format!("{}\0{kind}\0{what}", project.folder().display()))
    }
}
