//! Follows paths through modules, re-exports and globs to the files that define them.

use std::collections::{BTreeMap, HashMap};

use super::{
    cargo::{self, Package},
    modules::{ModuleId, Modules},
};
use crate::analysis::{
    EdgeKind, FileId, Reason,
    languages::{self, MAX_SEARCHED_IMPORTS},
    paths,
    project::{Links, Project, Unit},
};

const STANDARD: [&str; 5] = ["std", "core", "alloc", "proc_macro", "test"];
const MAX_DEPTH: usize = 32;
const MAX_STEPS: usize = 1000;
const MAX_MEANINGS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    Module(ModuleId),
    Item(FileId),
    /// Something that a module of ours imports from outside the repository.
    Foreign,
}

struct Resolver<'a> {
    project: &'a Project<'a>,
    packages: &'a BTreeMap<&'a str, Package>,
    modules: &'a Modules<'a>,
    known: HashMap<(ModuleId, &'a str), Vec<Meaning>>,
    /// The `use` lines that are being followed, each of which may not be used to find itself.
    open: Vec<(ModuleId, &'a str)>,
    /// Whether the answer in hand was cut short by one of those, and so is true only of this search.
    partial: bool,
    steps: usize,
}

pub fn link(project: &Project<'_>, units: &[Unit<'_>], links: &mut Links) {
    let packages = cargo::packages(project);
    let modules = Modules::of(project, units, &packages, links);
    let mut resolver = Resolver {
        project,
        packages: &packages,
        modules: &modules,
        known: HashMap::new(),
        open: Vec::new(),
        partial: false,
        steps: 0,
    };
    links.for_each(units, |unit, links| {
        let module = |scope: &str| modules.places.get(&(unit.id, scope)).copied();
        for import in unit.facts.imports.iter().filter(|import| import.kind != EdgeKind::Module) {
            let Some(module) = import.names.first().and_then(|scope| module(scope)) else { continue };
            let first = import.target.trim_start_matches("::").split("::").next().unwrap_or_default();
            let (found, reason) = if import.kind == EdgeKind::Include {
                let file = paths::follow(paths::folder(unit.path), &import.target).and_then(|path| project.find(&path));
                (file.map(|file| vec![file]), Some(if first.is_empty() { Reason::Computed } else { Reason::Missing }))
            } else {
                (resolver.files(module, &import.target, true), is_crate(first).then_some(Reason::External))
            };
            match (found, reason) {
                (None, Some(reason)) => links.fail(unit, import, reason),
                (found, _) => {
                    found.into_iter().flatten().for_each(|to| links.add(unit.id, to, import.line, import.kind))
                }
            }
        }
        for (mention, line) in &unit.facts.mentions {
            let Some((module, path)) = mention.split_once(' ').and_then(|(scope, path)| Some((module(scope)?, path)))
            else {
                continue;
            };
            let found = resolver.files(module, path, false).into_iter().flatten();
            found.for_each(|to| links.add(unit.id, to, *line, EdgeKind::Reference));
        }
        // A crate is compiled whole, with the libraries that it depends on; and its tests can run its programs.
        let root = module("").map_or(unit.id, |module| modules.all[modules.all[module].root].file);
        links.add(unit.id, root, 0, EdgeKind::Package);
        if let Some(package) = resolver.package(unit.id).filter(|_| root == unit.id) {
            let is_needed =
                |&&program: &&FileId| languages::is_test(unit.path) || project.paths[program].ends_with("build.rs");
            package
                .externs
                .values()
                .chain(package.programs.iter().filter(is_needed))
                .for_each(|&to| links.add(root, to, 0, EdgeKind::Package));
        }
    });
}

impl<'a> Resolver<'a> {
    /// None if the path starts with a name that nothing here has.
    fn files(&mut self, from: ModuleId, path: &'a str, is_use: bool) -> Option<Vec<FileId>> {
        (self.steps, self.partial) = (0, false);
        self.open = if is_use { vec![(from, path)] } else { Vec::new() };
        let meanings = match path.strip_suffix('!').filter(|name| !name.contains("::")) {
            Some(name) => self.macros(self.modules.all[from].root, name),
            None => self.follow(from, path.trim_end_matches('!'), is_use),
        };
        let file = |meaning: &Meaning| match *meaning {
            Meaning::Module(module) => Some(self.modules.all[module].file),
            Meaning::Item(file) => Some(file),
            Meaning::Foreign => None,
        };
        (!meanings.is_empty()).then(|| meanings.iter().filter_map(file).collect())
    }

    fn follow(&mut self, from: ModuleId, path: &'a str, is_use: bool) -> Vec<Meaning> {
        let module = &self.modules.all[from];
        let mut names = path.trim_start_matches("::").split("::").peekable();
        let first = names.next().unwrap_or_default();
        let mut meanings = match first {
            "crate" | "$crate" => vec![Meaning::Module(module.root)],
            _ if path.starts_with("::") => Vec::new(),
            _ => self.look_up(from, first),
        };
        // A function does not hide a crate of the same name.
        if names.peek().is_some() && first.starts_with(char::is_lowercase) {
            meanings.retain(|meaning| !matches!(meaning, Meaning::Item(_)));
        }
        if meanings.is_empty() {
            let library = self.package(module.file).and_then(|package| package.externs.get(first));
            meanings.extend(
                library.and_then(|&root| self.modules.places.get(&(root, ""))).map(|&root| Meaning::Module(root)),
            );
        }
        // In the 2015 edition a `use` starts at the crate's root.
        if meanings.is_empty() && (is_use || path.starts_with("::")) {
            meanings.extend(
                self.modules.all[module.root]
                    .children
                    .get(first)
                    .into_iter()
                    .flatten()
                    .map(|&child| Meaning::Module(child)),
            );
        }
        for name in names {
            let modules: Vec<ModuleId> =
                meanings.iter().filter_map(|it| if let Meaning::Module(id) = it { Some(*id) } else { None }).collect();
            if modules.is_empty() {
                break;
            }
            meanings = tidy(modules.iter().flat_map(|&module| self.look_up(module, name)).collect());
            if meanings.is_empty() {
                meanings = self.macros(self.modules.all[modules[0]].root, name);
            }
            // A macro may have made it.
            if meanings.is_empty() {
                return modules.iter().map(|&module| Meaning::Item(self.modules.all[module].file)).collect();
            }
        }
        meanings
    }

    fn look_up(&mut self, id: ModuleId, name: &'a str) -> Vec<Meaning> {
        let module = &self.modules.all[id];
        match name {
            "self" => return vec![Meaning::Module(id)],
            "super" => return module.parent.map(Meaning::Module).into_iter().collect(),
            _ => {}
        }
        if let Some(known) = self.known.get(&(id, name)) {
            return known.clone();
        }
        let was_partial = std::mem::take(&mut self.partial);
        let mut meanings: Vec<Meaning> = module
            .children
            .get(name)
            .into_iter()
            .flatten()
            .take(MAX_MEANINGS)
            .map(|&child| Meaning::Module(child))
            .collect();
        meanings.extend(module.items.contains(name).then_some(Meaning::Item(module.file)));
        for &path in module.uses.get(name).into_iter().flatten().take(MAX_MEANINGS) {
            meanings.extend(self.through(
                id,
                path,
                |_, found| if found.is_empty() { vec![Meaning::Foreign] } else { found },
            ));
        }
        for &path in module.uses.get("*").into_iter().flatten().take(MAX_SEARCHED_IMPORTS) {
            if !meanings.is_empty() || self.steps > MAX_STEPS {
                self.partial |= meanings.is_empty();
                break;
            }
            meanings = self.through(id, path, |resolver, found| {
                let inside = |meaning| {
                    if let Meaning::Module(module) = meaning { resolver.look_up(module, name) } else { Vec::new() }
                };
                found.into_iter().flat_map(inside).collect()
            });
        }
        let meanings = tidy(meanings);
        if !self.partial && !module.uses.is_empty() {
            self.known.insert((id, name), meanings.clone());
        }
        self.partial |= was_partial;
        meanings
    }

    /// Follows one `use` line, unless the search is already inside it or has gone on too long.
    fn through(
        &mut self,
        from: ModuleId,
        path: &'a str,
        then: impl FnOnce(&mut Self, Vec<Meaning>) -> Vec<Meaning>,
    ) -> Vec<Meaning> {
        self.steps += 1;
        if self.open.contains(&(from, path)) || self.open.len() > MAX_DEPTH || self.steps > MAX_STEPS {
            self.partial = true;
            return Vec::new();
        }
        self.open.push((from, path));
        let found = self.follow(from, path, true);
        let meanings = then(self, found);
        self.open.pop();
        meanings
    }

    fn macros(&self, root: ModuleId, name: &str) -> Vec<Meaning> {
        self.modules
            .macros
            .get(&(root, name))
            .into_iter()
            .flatten()
            .take(MAX_MEANINGS)
            .map(|&file| Meaning::Item(file))
            .collect()
    }

    fn package(&self, file: FileId) -> Option<&'a Package> {
        paths::above(self.project.paths[file]).find_map(|folder| self.packages.get(folder))
    }
}

/// Not the standard library, and not an enum that a function defines for itself.
fn is_crate(name: &str) -> bool {
    !STANDARD.contains(&name) && !name.starts_with(char::is_uppercase)
}

fn tidy(mut meanings: Vec<Meaning>) -> Vec<Meaning> {
    meanings.sort_unstable();
    meanings.dedup();
    meanings.truncate(MAX_MEANINGS);
    meanings
}
