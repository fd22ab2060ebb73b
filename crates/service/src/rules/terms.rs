//! What one caller may do here, and how much of it is left.

use countersign_format::error::Result;
use countersign_runner::doctor::Offer;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Caller, Door, Service, callers::Role, quotas::QuotaUse};

#[derive(Serialize, JsonSchema)]
pub struct Terms {
    /// Null on the owner's socket.
    pub door: Option<Door>,
    #[schemars(with = "Option<String>")]
    pub expires_at: Option<Timestamp>,
    pub execution_enabled: bool,
    pub roots: Vec<String>,
    pub hosts: Vec<String>,
    pub quotas: Vec<QuotaUse>,
    pub max_request_bytes: u64,
    #[serde(flatten)]
    pub offer: Offer,
}

impl Service {
    pub fn terms(&self, caller: &Caller) -> Result<Terms> {
        let (settings, guard) = (self.settings(), &self.sources.guard);
        let mut offer = self.offer.clone();
        if caller.is_visitor() {
            offer.profiles.retain(|profile| settings.profiles.contains(&profile.name));
            offer.default_profile = settings.profiles.first().cloned().unwrap_or_default();
        }
        Ok(Terms {
            door: caller.door(),
            expires_at: if let Role::Visitor { until, .. } = caller.role { until } else { None },
            execution_enabled: self.require_execution().is_ok(),
            roots: self.sources.roots.iter().map(|root| root.to_string_lossy().into_owned()).collect(),
            hosts: [&guard.hosts[..], &guard.private_hosts].concat(),
            quotas: self.quotas(caller)?,
            max_request_bytes: self.max_request_bytes(caller.is_visitor()),
            offer,
        })
    }

    /// An account's request may hold a commit.
    pub fn max_request_bytes(&self, of_a_visitor: bool) -> u64 {
        if of_a_visitor { self.settings().max_request_kib << 10 } else { self.settings().max_upload_mib << 20 }
    }
}
