//! Getting a source to the service, and its plan back. A visitor only names a source. An account sends the commit itself.

use countersign_format::{
    error::{Code, Error, Result},
    ids::{CommitId, PlanDigest},
    plan::{SealedPlan, SourceLimits},
    run::{Origin, PlanView},
    signature::PublicKey,
    units::MIB,
};
use countersign_host::{custody::Custody, home::Home};
use countersign_planner::{PlanRequest, policy};
use countersign_source::{Access, Location, Parcel, Wanted};
use serde::{Deserialize, de::DeserializeOwned};

use super::Client;
use crate::{http::socket::Sealed, rules::Keys};

/// Of a request's room, for all but the pack.
const COVER_BYTES: u64 = MIB / 4;

#[derive(Deserialize)]
struct Terms {
    max_request_bytes: u64,
    profiles: Vec<Offered>,
}

#[derive(Deserialize)]
struct Offered {
    source: SourceLimits,
}

#[derive(Deserialize)]
struct Planned {
    digest: PlanDigest,
}

impl Client {
    /// For a visitor.
    pub fn plan_by_name<T: DeserializeOwned>(&self, request: &PlanRequest) -> Result<T> {
        self.post("/v1/plans", request)
    }

    /// For an account. `access` says which of its folders may be sent.
    pub fn plan(&self, request: PlanRequest, access: &Access) -> Result<PlanView> {
        let location = (!request.source.starts_with("https://")).then(|| access.locate(&request.source)).transpose()?;
        let Some(Location::Folder(folder)) = location else {
            return self.stored_plan(&self.plan_by_name::<Planned>(&request)?.digest, access);
        };
        // The service holds the commit to its profile. This only spares us packing what no profile would take.
        let Terms { max_request_bytes, profiles } = self.get("/v1/session")?;
        let most = |of: fn(&SourceLimits) -> u64| profiles.iter().map(|profile| of(&profile.source)).max().unwrap_or(0);
        let limits = SourceLimits { files: most(|limits| limits.files), bytes: most(|limits| limits.bytes) };
        let (source, revision) = (&request.source, request.rev.as_deref());
        let worktree = request.worktree || request.affected && revision.is_none();
        let wanted = Wanted { source, revision, worktree, since: request.since(), limits };
        let send = |held: &[CommitId]| {
            let parcel = Parcel::wrap(&folder, &wanted, access, held, max_request_bytes.saturating_sub(COVER_BYTES))?;
            self.send_parcel::<Planned>(request.clone(), parcel)
        };
        let held = || self.get::<Vec<CommitId>>("/v1/parcels/held").unwrap_or_default();
        let before = held();
        let planned = match send(&before) {
            // It has dropped what it held meanwhile. Planning runs nothing, so it can be asked for again.
            Err(why) if why.code == Code::InvalidSource && !before.is_empty() && held().is_empty() => send(&[]),
            planned => planned,
        };
        self.stored_plan(&planned?.digest, access)
    }

    /// With what the repository's policy would say of it, which only this side can read.
    pub fn stored_plan(&self, digest: &PlanDigest, access: &Access) -> Result<PlanView> {
        let Sealed { plan, origin } = self.get(&format!("/v1/sealed/{digest}"))?;
        let plan = SealedPlan::open(plan.into_bytes(), digest).map_err(Error::storage)?;
        let mut here = Origin { source: self.folder_of(&origin.source).to_owned(), ..origin.clone() };
        if let Ok(custody) = Home::locate().and_then(|home| Custody::register(&home)) {
            let key = || PublicKey::try_from(self.get::<Keys>("/v1/keys").ok()?.runner).ok();
            policy::add_warnings(&plan, &mut here, &key, access, &custody);
        }
        Ok(PlanView { plan, origin: Origin { source: origin.source, ..here } })
    }
}
