//! Whether this host can run checks, layer by layer, by running the real sandbox.

use serde::Serialize;

use super::App;
use crate::{
    executor::Layer,
    model::{
        error::Result,
        plan::{Isolation, IsolationLevel},
    },
    profiles::Profile,
    programs::SearchPath,
    signing::Role,
    source::Git,
};

#[derive(Serialize)]
pub struct Diagnosis {
    pub can_run: bool,
    /// What a plan made now would say.
    pub isolation: Isolation,
    pub layers: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub name: &'static str,
    pub ok: bool,
    pub detail: String,
    pub fix: Option<String>,
}

impl App {
    pub fn doctor(&self) -> Result<Diagnosis> {
        let required = |name, state| Layer { name, optional: None, state };
        let isolation = self.isolation()?;
        let level = if isolation.level == IsolationLevel::Full {
            "all layers together"
        } else {
            "reduced isolation, as the operator allows"
        };
        let mut layers = self.survey()?;
        if layers
            .iter()
            .all(|layer| layer.state.is_ok() || layer.optional.is_some_and(|protection| !isolation.has(protection)))
        {
            layers.push(required("sandbox", self.probe(&isolation).map(|()| level.to_owned())));
        }
        let sandbox_works = layers.last().is_some_and(|last| last.name == "sandbox" && last.state.is_ok());
        let others = [
            required("git", Git::find(&SearchPath::outside(None)).and_then(|git| git.version())),
            required(
                "store",
                self.store
                    .reserve_room()
                    .and_then(|()| self.public_key(Role::Runner))
                    .map(|key| format!("signs as {}", key.id())),
            ),
        ];
        let can_run = sandbox_works && others.iter().all(|layer| layer.state.is_ok());
        let finding = |Layer { name, state, .. }| match state {
            Ok(detail) => Finding { name, ok: true, detail, fix: None },
            Err(why) => Finding { name, ok: false, detail: why.message, fix: Some(why.hint) },
        };
        Ok(Diagnosis { can_run, isolation, layers: layers.into_iter().chain(others).map(finding).collect() })
    }

    pub(super) fn survey(&self) -> Result<Vec<Layer>> {
        Ok(self.worker()?.executor.survey(&self.default_profile()?.limits, &self.planner()?.system_mounts()?))
    }

    pub(super) fn probe(&self, isolation: &Isolation) -> Result<()> {
        self.worker()?
            .executor
            .probe(isolation, &self.default_profile()?.limits, &self.planner()?.system_mounts()?)
            .map(drop)
    }

    fn default_profile(&self) -> Result<Profile> {
        Profile::load(&self.config.default_profile, &self.home, &self.config)
    }
}

/// The shipped profile, attached to this very executable.
pub fn apparmor_profile() -> String {
    let shipped = include_str!("../../sandbox-profiles/countersign.apparmor");
    let escaped = |c: char| if r#"\"*?[]{}^"#.contains(c) { format!("\\{c}") } else { c.to_string() };
    match std::env::current_exe() {
        Ok(ourselves) => shipped
            .replace("/usr/bin/countersign", &ourselves.to_string_lossy().chars().map(escaped).collect::<String>()),
        Err(_) => shipped.to_owned(),
    }
}
