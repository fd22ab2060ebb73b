//! Gives each check the dependency layers that it needs: a cached one, a fetch, or a reason to be blocked.

use super::{Planner, reader::Reader};
use crate::{
    dependencies::{self, Recipe, Registries},
    ecosystems::{Need, Proposal},
    model::{
        dependencies::{Dependencies, Fetch, Stage, Supply},
        error::{Code, Error, Result},
        ids::Sha256,
        json,
        plan::{Blocked, Check, Isolation, Protection, Step, Toolchain},
    },
    profiles::Profile,
};

const MAX_LAYERS: usize = 8;

pub struct Supplier<'a> {
    pub planner: &'a Planner<'a>,
    pub reader: &'a Reader,
    pub toolchains: &'a [Toolchain],
    pub isolation: &'a Isolation,
    pub may_fetch: bool,
    /// Without this, not even a cached layer is used: it may hold packages that took a login to fetch.
    pub may_use_registries: bool,
}

enum Offer {
    /// With the commands that each check then begins with.
    Layer(Box<Dependencies>, Vec<Vec<String>>),
    /// The layer would only have saved time.
    Nothing,
    Blocked(Blocked),
}

impl Supplier<'_> {
    pub fn supply(&self, checks: &mut [Check], proposals: &[Proposal]) -> Result<Vec<Dependencies>> {
        let mut offers: Vec<(&Need, Offer)> = Vec::new();
        for (check, proposal) in checks.iter_mut().zip(proposals).filter(|(check, _)| check.blocked.is_none()) {
            for need in &proposal.needs {
                if !offers.iter().any(|(known, _)| *known == need) {
                    if offers.len() == MAX_LAYERS {
                        return Err(Error::invalid(
                            format!("a plan can hold at most {MAX_LAYERS} sets of dependencies"),
                            "Choose some checks with --only.",
                        ));
                    }
                    let ecosystem = need.ecosystem();
                    let number = 1 + offers.iter().filter(|(known, _)| known.ecosystem() == ecosystem).count();
                    let name = if number == 1 {
                        ecosystem.name().to_owned()
                    } else {
                        format!("{}-{number}", ecosystem.name())
                    };
                    offers.push((need, self.offer(need, name)?));
                }
                match offers.iter().find(|(known, _)| *known == need).map(|(_, offer)| offer) {
                    Some(Offer::Layer(layer, setup)) => {
                        check.dependencies.push(layer.name.clone());
                        check.setup.splice(
                            ..0,
                            setup
                                .iter()
                                .filter_map(|argv| Some(Step { program: argv.first()?.clone(), argv: argv.clone() })),
                        );
                    }
                    Some(Offer::Blocked(why)) => check.blocked = Some(why.clone()),
                    Some(Offer::Nothing) | None => {}
                }
            }
        }
        checks.iter_mut().filter(|check| check.blocked.is_some()).for_each(|check| check.dependencies.clear());
        let layers = offers
            .into_iter()
            .filter_map(|(_, offer)| if let Offer::Layer(layer, _) = offer { Some(*layer) } else { None });
        Ok(layers.filter(|layer| checks.iter().any(|check| check.dependencies.contains(&layer.name))).collect())
    }

    fn offer(&self, need: &Need, name: String) -> Result<Offer> {
        let ecosystem = need.ecosystem();
        let blocked = |reason: String, fix: &str| Offer::Blocked(Blocked { reason, fix: fix.to_owned() });
        let toolchains = dependencies::programs(ecosystem)
            .iter()
            .filter_map(|name| dependencies::installed(self.toolchains, name))
            .collect::<Vec<_>>();
        let Some(leader) = toolchains.first().filter(|_| toolchains.len() == dependencies::programs(ecosystem).len())
        else {
            return Ok(blocked(
                format!("its packages need {}", dependencies::programs(ecosystem).join(" and ")),
                "Install that, and plan again.",
            ));
        };
        let mut recipe = self.reader.recipe(need, leader)?;
        let downloads = recipe.download.is_some();
        let without = |why: String, fix: &str| if downloads { blocked(why, fix) } else { Offer::Nothing };
        if !self.isolation.has(Protection::Namespaces) {
            return Ok(without(
                "it needs packages, which cannot be supplied without namespaces".to_owned(),
                "`countersign doctor` says how to get them.",
            ));
        }
        if downloads && !self.may_use_registries {
            return Ok(blocked(
                format!("it needs {} packages, which this service does not give to visitors", ecosystem.name()),
                "Name a check that needs none. The operator can set `service.allow_packages`.",
            ));
        }
        let registries = match downloads.then(|| Registries::of(ecosystem, self.toolchains)).transpose() {
            Err(why) if why.code == Code::InvalidConfig => return Ok(blocked(why.message, &why.hint)),
            found => found?.unwrap_or_default(),
        };
        let go_modules =
            recipe.manifests.iter().filter(|(name, _)| name.ends_with("/go.mod")).map(|(_, text)| text.as_str());
        let confusion = registries.would_confuse(need.other_indexes(), go_modules).filter(|_| downloads);
        if let Some(why) = confusion {
            return Ok(Offer::Blocked(why));
        }
        let registries = registries.names();

        recipe.add_registries(ecosystem, registries.len());
        let Recipe { manifests, download, build, environment, own, .. } = &recipe;
        let key = Sha256::of(&json::canonical(&(
            ecosystem,
            &toolchains,
            &registries,
            manifests,
            download,
            build,
            environment,
            own,
        ))?);
        let supply = match self.planner.layers.cached(&key) {
            Some(layer) => Supply::Layer(layer.summary().clone()),
            None if self.may_fetch => Supply::Fetch(self.fetch(&recipe)?.into()),
            None => {
                let fix =
                    "Plan it with --fetch-deps (through MCP, fetch_deps: true), as in `countersign run --fetch-deps`.";
                return Ok(without(format!("it needs {} packages that have not been fetched", ecosystem.name()), fix));
            }
        };
        let Recipe { lockfile, own, environment, path, binds, setup, .. } = recipe;
        Ok(Offer::Layer(
            Dependencies { name, ecosystem, registries, lockfile, own, key, environment, path, binds, supply }.into(),
            setup,
        ))
    }

    fn fetch(&self, recipe: &Recipe) -> Result<Fetch> {
        let limits = Profile::for_fetching()?.limits;
        let pools = super::environment::pool_sizes(&limits).collect();
        Ok(Fetch {
            manifests: self.planner.layers.store_manifests(recipe, self.planner.owner)?.summary().clone(),
            requested: recipe.requested.clone(),
            download: recipe.download.clone(),
            build: Stage { commands: recipe.build.clone(), env: pools },
            limits,
        })
    }
}
