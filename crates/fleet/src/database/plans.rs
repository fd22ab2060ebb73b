//! Plans, and the packs of the trees that they rest on.

use countersign_format::{
    error::{Code, Error, Result},
    fleet::{Manifest, Pack},
    ids::{PlanDigest, Sha256},
    plan::SealedPlan,
    signature::Signed,
};
use countersign_runner::fleet::{Endorsed, PlanBytes};
use countersign_store::records::stored_plan;

use super::{Database, from_json, get, to_json};

impl Database {
    pub(crate) fn save_plan(&self, plan: &SealedPlan, manifests: &[Signed<Manifest>], packs: &[Pack]) -> Result<()> {
        let trees: Vec<&str> = plan.base_tree().into_iter().chain([&plan.tree]).map(AsRef::as_ref).collect();
        let packs: Vec<&str> = packs.iter().map(|pack| pack.sha256.as_ref()).collect();
        let insert = "INSERT INTO plans (digest, bytes, trees, manifests, packs) VALUES ($1, $2, $3, $4, $5)
                      ON CONFLICT (digest) DO UPDATE SET bytes = $2, manifests = $4, packs = $5, used_at = now()";
        self.execute(insert, &[&plan.digest().as_ref(), &plan.bytes(), &trees, &to_json(&manifests)?, &packs])
    }

    pub fn endorsed(&self, digest: &PlanDigest) -> Result<Endorsed> {
        let row = self.row("SELECT bytes, manifests FROM plans WHERE digest = $1", &[&digest.as_ref()])?;
        let plan = stored_plan(row.as_ref().map(|row| get(row, "bytes")).transpose()?, digest)?;
        let manifests = row.map_or(Ok(Vec::new()), |row| from_json(&row, "manifests"))?;
        Ok(Endorsed { plan: PlanBytes::of(&plan)?, manifests })
    }

    /// Before a human is asked. They then stay for longer than the run can wait.
    pub fn keep_the_packs_of(&self, digest: &PlanDigest) -> Result<()> {
        let keep = "WITH plan AS (SELECT packs FROM plans WHERE digest = $1),
                    kept AS (UPDATE packs SET used_at = now() FROM plan
                             WHERE sha256 = ANY (plan.packs) AND used_at < now() - interval '1 hour')
                    SELECT FROM plan WHERE packs <@ ARRAY(SELECT sha256 FROM packs WHERE sha256 = ANY (plan.packs))";
        self.row(keep, &[&digest.as_ref()])?.map(drop).ok_or_else(no_longer_stored)
    }

    /// False if it is not there.
    pub(crate) fn keep_pack(&self, sha256: &Sha256) -> Result<bool> {
        Ok(self
            .row("UPDATE packs SET used_at = now() WHERE sha256 = $1 RETURNING true", &[&sha256.as_ref()])?
            .is_some())
    }

    pub(crate) fn save_part(&self, pack: &Sha256, part: i64, bytes: &[u8]) -> Result<()> {
        let insert = "INSERT INTO pack_parts (sha256, part, bytes) VALUES ($1, $2, $3)
                      ON CONFLICT (sha256, part) DO UPDATE SET bytes = $3, stored_at = now()";
        self.execute(insert, &[&pack.as_ref(), &part, &bytes])
    }

    pub(crate) fn complete_pack(&self, sha256: &Sha256) -> Result<()> {
        self.execute("INSERT INTO packs VALUES ($1) ON CONFLICT DO NOTHING", &[&sha256.as_ref()])
    }

    /// The next plan of that tree stores it afresh.
    pub(crate) fn drop_pack(&self, sha256: &Sha256) -> Result<()> {
        self.execute("DELETE FROM packs WHERE sha256 = $1", &[&sha256.as_ref()])
    }

    pub(crate) fn part(&self, pack: &Sha256, part: i64) -> Result<Vec<u8>> {
        let row = self.row("SELECT bytes FROM pack_parts WHERE sha256 = $1 AND part = $2", &[&pack.as_ref(), &part])?;
        get(&row.ok_or_else(no_longer_stored)?, "bytes")
    }
}

fn no_longer_stored() -> Error {
    Error::new(Code::PlanChanged, "the plan's source tree is no longer stored", "Plan again, which stores it afresh.")
}
