//! Whose receipts the service believes, where a fleet's workers sign them.

use countersign_format::{
    approval::Role,
    error::{Code, Result},
    ids::RunId,
    outcome::Verdict,
    run::RunView,
    signature::PublicKey,
};
use countersign_records::Receipts;
use countersign_runner::ListedKey;
use countersign_store::config::{Config, KnownKey};

use super::Service;

impl Service {
    /// With the keys that may have signed those runs. A fleet that lists no workers takes the database's word.
    pub(super) fn receipts(&self, runs: &[&RunId]) -> Result<Receipts<'_>> {
        let mut keys = self.local.runner.public_keys()?;
        match (&self.fleet, self.listed_keys()?) {
            (_, Some(listed)) => keys.extend(listed),
            (Some(fleet), None) => {
                for run in runs {
                    keys.extend(fleet.database.signers_of(run)?);
                }
            }
            (None, None) => {}
        }
        Ok(Receipts { store: self.books(), keys })
    }

    /// The service's own come first. Then those of the workers that it does not vouch for, as only they show whose a receipt is.
    pub fn all_keys(&self) -> Result<Vec<ListedKey>> {
        let mut keys = self.keys().and_then(|_| self.local.runner.keys())?;
        if let (Some(fleet), None) = (&self.fleet, self.listed_keys()?) {
            for worker in fleet.database.workers(None)? {
                for (key, role) in [(worker.public_key, Role::Runner), (worker.visitor_key, Role::Visitor)] {
                    keys.push(ListedKey { unlisted: true, ..ListedKey::of(&key, role, false)? });
                }
            }
        }
        Ok(keys)
    }

    /// Whoever can write to the database could put a pass there.
    pub(super) fn doubt_a_strangers_pass(&self, run: &mut RunView) -> Result<()> {
        if self.fleet.is_none() || run.verdict != Some(Verdict::Passed) {
            return Ok(());
        }
        match self.receipts(&[&run.run_id])?.authentic(&run.run_id) {
            Err(why) if why.code == Code::ReceiptAltered => {
                run.verdict = Some(Verdict::Incomplete);
                run.caveats.push(format!("It is no pass, as {why}."));
                Ok(())
            }
            checked => checked.map(drop),
        }
    }

    /// Of workers and other services. None unless the operator has listed the workers.
    fn listed_keys(&self) -> Result<Option<Vec<PublicKey>>> {
        if self.fleet.is_none() {
            return Ok(None);
        }
        let config = Config::load(&self.local.home)?;
        let settings = config.require_a_fleet(&self.local.home)?;
        let Some(workers) = settings.worker_keys()? else { return Ok(None) };
        Ok(Some(workers.into_iter().chain(settings.service_keys()?).map(|KnownKey { key, .. }| key).collect()))
    }
}
