//! Getting a source to the service. A visitor only names one. The owner's agent sends the commit itself.

use serde::Deserialize;
use serde_json::Value;

use super::Adapter;
use crate::{
    model::{error::Result, units::MIB},
    planner::PlanRequest,
    profiles::SourceLimits,
    source::{Access, Location, Parcel, Wanted},
};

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

impl Adapter {
    pub(super) fn inspect(&self, request: PlanRequest) -> Result<Value> {
        if !self.client.is_on_the_socket() || request.source.starts_with("https://") {
            return self.client.post("/v1/plans", &request);
        }
        let access = Access::Agent { roots: self.roots.clone(), hosts: Vec::new() };
        let Location::Folder(folder) = access.locate(&request.source)? else {
            return self.client.post("/v1/plans", &request);
        };
        // The service holds the commit to its profile. This only spares us packing what no profile would take.
        let Terms { max_request_bytes, profiles } = self.client.get("/v1/session")?;
        let most = |of: fn(&SourceLimits) -> u64| profiles.iter().map(|profile| of(&profile.source)).max().unwrap_or(0);
        let limits = SourceLimits { files: most(|limits| limits.files), bytes: most(|limits| limits.bytes) };
        let (source, revision) = (&request.source, request.rev.as_deref());
        let wanted = Wanted { source, revision, worktree: request.worktree, names_git: false, limits };
        let parcel = Parcel::wrap(&folder, &wanted, &access, max_request_bytes.saturating_sub(COVER_BYTES))?;
        self.client.send_parcel(request, parcel)
    }
}
