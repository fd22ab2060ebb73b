//! What a fleet's service and its workers ask of their runners. `gate/fleet` decides.
//!
//! All that these calls carry has come from the database, so a runner believes only what a signature covers.

use std::path::PathBuf;

use countersign_format::{
    approval::Role,
    error::{Error, Result},
    fleet::{Assignment, Manifest, Pack, Voucher},
    ids::PlanDigest,
    plan::{Resources, SealedPlan},
    run::Origin,
    signature::{PublicKey, Signed},
};
use countersign_store::{database::Request, records::stored_plan};
use serde::{Deserialize, Serialize};

use crate::{
    Runner, Running,
    gate::{Answer, Question},
    interface::Call,
};

#[derive(Serialize, Deserialize)]
pub(crate) enum FleetCall {
    ServiceId,
    Endorse { digest: PlanDigest, packs: Vec<Pack> },
    Ask { request: Request, plan: PlanBytes, earlier: Option<(PlanBytes, Signed<Voucher>)> },
    Notify { request: Request, roots: Vec<PathBuf> },
    Approve { request: Request, plan: PlanBytes, answer: Answer, for_a_visitor: bool },
    Assign { voucher: Signed<Voucher>, worker: PublicKey },
    End { voucher: Signed<Voucher>, plan: PlanBytes, origin: Origin, ending: Ending },
    ForgetOldGrants,
    Room,
    Consider { plan: Endorsed, role: Role },
    Work { grant: Signed<Assignment>, plan: Endorsed, origin: Origin },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PlanBytes {
    digest: PlanDigest,
    json: String,
}

/// A plan, with the word of the service that made it, under each of that service's keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endorsed {
    pub plan: PlanBytes,
    pub manifests: Vec<Signed<Manifest>>,
}

/// Why an approved run ends with no word from a worker.
#[derive(Clone, Serialize, Deserialize)]
pub enum Ending {
    Cancelled,
    Interrupted(String),
}

impl PlanBytes {
    pub fn of(plan: &SealedPlan) -> Result<Self> {
        let json = String::from_utf8(plan.bytes().to_vec()).map_err(Error::storage)?;
        Ok(Self { digest: plan.digest().clone(), json })
    }

    pub fn open(&self) -> Result<SealedPlan> {
        stored_plan(Some(self.json.clone().into()), &self.digest)
    }
}

/// For a service.
impl Runner {
    /// What tells this service's home from any other, also from one with the same keys.
    pub fn service_id(&self) -> Result<String> {
        self.call(&fleet(FleetCall::ServiceId))
    }

    /// For a plan that was made here just now.
    pub fn endorse(&self, digest: &PlanDigest, packs: Vec<Pack>) -> Result<Vec<Signed<Manifest>>> {
        self.call(&fleet(FleetCall::Endorse { digest: digest.clone(), packs }))
    }

    /// `earlier` is the plan that was last approved for that source, with its voucher.
    pub fn ask(
        &self,
        request: Request,
        plan: PlanBytes,
        earlier: Option<(PlanBytes, Signed<Voucher>)>,
    ) -> Result<Question> {
        self.call(&fleet(FleetCall::Ask { request, plan, earlier }))
    }

    /// Runs the operator's notify command.
    pub fn notify(&self, request: Request, roots: &[PathBuf]) -> Result<()> {
        self.call(&fleet(FleetCall::Notify { request, roots: roots.to_vec() }))
    }

    pub fn approve(
        &self,
        request: Request,
        plan: PlanBytes,
        answer: Answer,
        for_a_visitor: bool,
    ) -> Result<Signed<Voucher>> {
        self.call(&fleet(FleetCall::Approve { request, plan, answer, for_a_visitor }))
    }

    /// A run is assigned once. Asking again gives the first grant, whichever worker is named.
    pub fn assign(&self, voucher: Signed<Voucher>, worker: PublicKey) -> Result<Signed<Assignment>> {
        self.call(&fleet(FleetCall::Assign { voucher, worker }))
    }

    /// Leaves a receipt in this home's store, which is never a pass.
    pub fn end(&self, voucher: Signed<Voucher>, plan: PlanBytes, origin: Origin, ending: Ending) -> Result<()> {
        self.call(&fleet(FleetCall::End { voucher, plan, origin, ending }))
    }

    pub fn forget_old_grants(&self) -> Result<()> {
        self.call(&fleet(FleetCall::ForgetOldGrants))
    }
}

/// For a worker.
impl Runner {
    /// What all runs together can be given just now.
    pub fn room(&self) -> Result<Resources> {
        self.call(&fleet(FleetCall::Room))
    }

    /// Fails unless a trusted service made the plan, and this machine has its profile and programs.
    pub fn consider(&self, plan: &Endorsed, role: Role) -> Result<Manifest> {
        self.call(&fleet(FleetCall::Consider { plan: plan.clone(), role }))
    }

    /// The plan's trees must be on this home's shelves.
    pub fn work(&self, grant: Signed<Assignment>, plan: Endorsed, origin: Origin) -> Result<Running> {
        self.start_a_run(&fleet(FleetCall::Work { grant, plan, origin }))
    }
}

fn fleet(call: FleetCall) -> Call {
    Call::Fleet(call.into())
}
