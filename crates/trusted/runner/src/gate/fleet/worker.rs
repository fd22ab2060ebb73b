//! A worker's half: the only way from a row of the database to a `Grant`.

use std::env;

use countersign_format::{
    approval::Role,
    error::Result,
    fleet::{Assignment, Manifest, Pool},
    plan::{SealedPlan, dependencies::Supply},
    run::{Origin, PlanView},
    signature::{PublicKey, Signed},
    units::now,
};
use countersign_store::{config::Config, database::Request, profiles::GUEST};

use super::refused;
use crate::{
    fleet::Endorsed,
    gate::{Gate, Grant, SignatureRules, log_approval},
};

impl Gate<'_> {
    /// All that can be checked before there is a grant, or a source.
    pub fn consider(&self, endorsed: &Endorsed, role: Role) -> Result<(SealedPlan, Manifest)> {
        let (plan, keys) = (endorsed.plan.open()?, self.service_keys_for(role)?);
        let mut manifests = endorsed.manifests.iter().filter_map(|signed| Some(signed.open(&keys).ok()?.0));
        let manifest = manifests.find(|manifest| manifest.plan_digest == *plan.digest());
        let manifest = manifest.ok_or_else(|| refused("no service in fleet.service_keys made its plan"))?;
        if manifest.architecture != env::consts::ARCH {
            return Err(refused(&format!("its plan was made for {}", manifest.architecture)));
        }
        let fetches = plan.dependencies.iter().any(|layer| matches!(layer.supply, Supply::Fetch(_)));
        if role == Role::Visitor && (plan.profile != GUEST || fetches) {
            return Err(refused("a visitor's word earns only the profile guest, and no download"));
        }
        self.vetting.vet_all_but_the_trees(&plan)?;
        Ok((plan, manifest))
    }

    pub fn redeem_grant(&self, grant: Signed<Assignment>, endorsed: &Endorsed, origin: Origin) -> Result<Grant> {
        let forged = |why: String| refused(&format!("its grant is not a service's: {why}"));
        let role = Role::of(&grant.unchecked().map_err(forged)?.0.approval);
        let Assignment { approval, pool, for_a_visitor, worker, expires_at, .. } =
            grant.open(&self.service_keys_for(role)?).map_err(forged)?.0;
        let key = self.keyring.current(role)?;
        if worker != key.public() {
            return Err(refused("its grant is for another worker"));
        }
        if now() >= expires_at {
            return Err(refused("its grant has expired"));
        }
        let (plan, _) = self.consider(endorsed, role)?;
        if (plan.digest(), &plan.commit) != (&approval.plan_digest, &approval.commit) {
            return Err(refused("its grant is for another plan"));
        }
        SignatureRules::load(self.vetting.home)?.hold(&approval, &pool)?;
        let inputs = self.vetting.vet(&plan)?;

        let request = Request::behind(&approval, &plan, origin.clone(), Pool { name: pool, grant: Some(grant) });
        self.store.save_plan(&PlanView { plan: plan.clone(), origin })?;
        self.store.reserve_room()?;
        if !self.store.adopt_job(&request, &approval, for_a_visitor || role == Role::Visitor, self.custody.id())? {
            return Err(refused("its grant was spent already"));
        }
        log_approval(&approval);
        Ok(Grant { plan, inputs, approval, key, pool: request.pool })
    }

    /// Read for every job, so that a service that is struck off is refused by a worker that is already running.
    fn service_keys_for(&self, role: Role) -> Result<Vec<PublicKey>> {
        let keys = Config::load(self.vetting.home)?.require_a_fleet(self.vetting.home)?.service_keys()?;
        Ok(keys.into_iter().filter(|known| known.may_sign_for(role)).map(|known| known.key).collect())
    }
}
