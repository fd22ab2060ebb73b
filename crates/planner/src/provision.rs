//! What a check gets from conda-forge: toolchains that the host lacks, servers, and the programs that a project or its CI names.

use countersign_format::{
    error::{Code, Error, Result},
    plan::{Blocked, Gap, GapKind, Toolchain, accepted_by},
};
use countersign_runner::mounts::family::{FAMILIES, Family};

use crate::{
    checks::families_named,
    ecosystems::{CondaNeed, Detected, Need, Packages, Project, Proposal, conda, declared_toolchains, packages_of},
    supply::Supplier,
    toolchains::{Finder, Unmet, fetched},
};

struct Provision<'a> {
    finder: &'a Finder<'a>,
    supplier: &'a Supplier<'a>,
    detected: &'a mut Detected,
}

pub fn add_what_the_host_lacks(detected: &mut Detected, finder: &Finder<'_>, supplier: &Supplier<'_>) -> Result<()> {
    for mut check in std::mem::take(&mut detected.proposals) {
        if let Some(folder) = finder.project.enter(&check.cwd) {
            let mut provision = Provision { finder, supplier, detected };
            provision.add_toolchains(&mut check, &folder)?;
            provision.add_servers_and_packages(&mut check)?;
        }
        detected.proposals.push(check);
    }
    Ok(())
}

impl Provision<'_> {
    fn add_toolchains(&mut self, check: &mut Proposal, folder: &Project) -> Result<()> {
        let (mut need, mut is_vital) = (CondaNeed { is_of_toolchains: true, ..CondaNeed::default() }, false);
        for family in FAMILIES.iter().filter(|family| uses(check, folder, family)) {
            let of_the_host = self.of_the_host(family.leader())?;
            let unmet = of_the_host.as_ref().map(|it| self.finder.within(folder).unmet_wishes(it)).transpose()?;
            let is_accepted = |unmet: &Unmet| accepted_by(&unmet.file, &self.detected.leave_out).is_some();
            let is_settled = unmet.as_ref().is_some_and(|unmet| unmet.iter().all(is_accepted));
            let package = match of_the_host.as_ref().and_then(|it| it.version.as_deref()).zip(unmet) {
                Some((version, unmet)) if unmet.is_empty() && check.is_detected() => {
                    fetched::as_in_ci(family, folder, Some(version))?
                }
                _ if is_settled => None,
                _ => {
                    let in_ci = if check.is_detected() { fetched::as_in_ci(family, folder, None)? } else { None };
                    let allowed = fetched::package(family, folder)?;
                    allowed.map(|allowed| {
                        in_ci.filter(|it| *it != allowed).map_or(allowed.clone(), |it| conda::or_else(&it, &allowed))
                    })
                }
            };
            let Some(package) = package else { continue };
            need.add(package, family.aliases.iter().chain(family.members));
            is_vital |= of_the_host.is_none() && is_required(check, family);
            if let Some(Unmet { file, what }) = fetched::contradiction(family, folder)? {
                self.detected.gap(Gap::new(GapKind::Toolchain, &file, &what, "Make the two agree"));
            }
        }
        if check.needs.iter().any(|need| matches!(need, Need::Maven { .. })) && self.finder.named("mvn")?.is_none() {
            need.add("maven".to_owned(), &["mvn"]);
            is_vital = true;
        }
        need.go_may_use_c = need.programs.iter().any(|it| it == "go") && self.finder.named("cc")?.is_some();
        self.give(need, is_vital, check).map(drop)
    }

    fn add_servers_and_packages(&mut self, check: &mut Proposal) -> Result<()> {
        let (servers, is_vital) = (std::mem::take(&mut check.servers), !self.detected.packages.is_empty());
        let mut need = CondaNeed { shows_libraries: is_vital, ..CondaNeed::default() };
        for server in &servers {
            server.packages().into_iter().for_each(|package| need.add(package, server.programs()));
        }
        for package in &self.detected.packages {
            let name = conda::name_of(package);
            if fetched::is_a_toolchain(name) {
                let message = format!("countersign.toml has the toolchain {name} among its packages");
                return Err(Error::new(Code::InvalidSource, message, "Give its version under [toolchains]."));
            }
            need.add(package.clone(), [name].iter().chain(Family::layout_of(name).map_or(&[][..], |it| it.members)));
        }
        let mut lacking = Vec::new();
        for known in check.system_packages.programs() {
            let is_named = need.packages.iter().any(|package| conda::name_of(package) == known.in_conda);
            if !is_named && self.finder.named(known.program)?.is_none() {
                need.add(known.in_conda.to_owned(), &[known.program]);
                lacking.push(known.program);
            }
        }
        let Some(obstacle) = self.give(need, is_vital, check)? else {
            servers.iter().for_each(|server| server.join(check));
            return Ok(());
        };
        let remedy = obstacle.fix.trim_end_matches('.');
        if !lacking.is_empty() {
            let (file, programs) = (&check.system_packages.file, lacking.join(", "));
            let what = format!("tests were skipped; {file} installs {programs}, and the checks do not get that");
            check.gap_if_skipping.get_or_insert(Gap::new(GapKind::Dependency, file, &what, remedy));
        }
        // Tests may skip themselves without it.
        for server in servers.iter().filter(|server| server.is_for_tests) {
            let what = format!("{} starts {} for the tests, and the checks do not get it", server.from, server.name);
            self.detected.gap(Gap::new(GapKind::Dependency, &server.from, &what, remedy));
        }
        Ok(())
    }

    /// Or says why not. A need that is vital is given in any case, so that it blocks the check if it cannot be met.
    fn give(&mut self, need: CondaNeed, is_vital: bool, check: &mut Proposal) -> Result<Option<Blocked>> {
        if need.packages.is_empty() {
            return Ok(None);
        }
        let (need, installer) = (Need::Conda(need), Vec::from_iter(self.of_the_host(conda::INSTALLER)?));
        let obstacle = if is_vital { None } else { self.supplier.obstacle(&need, &installer)? };
        match &obstacle {
            Some(Blocked { reason, fix }) => self.detected.cannot("conda", format!("{}: {reason}. {fix}", check.name)),
            None => check.needs.insert(0, need),
        }
        Ok(obstacle)
    }

    fn of_the_host(&self, program: &str) -> Result<Option<Toolchain>> {
        self.finder.named(program)?.map(|program| self.finder.identify(&program)).transpose()
    }
}

/// A word in a script is weak evidence, so there it counts only in a project of that language.
fn uses(check: &Proposal, folder: &Project, family: &Family) -> bool {
    let is_named = || families_named(check, folder).iter().any(|named| named.name == family.name);
    is_required(check, family)
        || is_named() && folder.nearest(family.manifests).is_some()
        || declared_toolchains(folder).is_some_and(|(_, versions)| versions.contains_key(family.name))
}

fn is_required(check: &Proposal, family: &Family) -> bool {
    let mut started = check.commands().filter_map(|argv| argv.first()).map(String::as_str);
    let mut needed = check.needs.iter().flat_map(|need| packages_of(need.ecosystem())).flat_map(Packages::programs);
    started.any(|program| family.follows_its_leader(program))
        || needed.any(|program| family.follows_its_leader(program))
}

impl CondaNeed {
    fn add<'a>(&mut self, package: String, programs: impl IntoIterator<Item = &'a &'a str>) {
        if !self.packages.contains(&package) {
            self.packages.push(package);
        }
        self.programs.extend(programs.into_iter().map(|&program| program.to_owned()));
    }
}
