//! What a caller may ask for here, and whether it could run.

use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use crate::{
    model::{
        error::{Error, Result},
        plan::Isolation,
    },
    profiles::Profile,
};

#[derive(Clone, Serialize, JsonSchema)]
pub struct Offer {
    pub default_profile: String,
    pub profiles: Vec<Profile>,
    pub network: &'static str,
    pub approval_expiry_seconds: u64,
    pub sandbox: Availability,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Availability {
    pub available: bool,
    pub isolation: Isolation,
    pub problem: Option<Error>,
}

impl App {
    pub fn offer(&self) -> Result<Offer> {
        let isolation = self.isolation()?;
        let problem = self.probe(&isolation).err();
        Ok(Offer {
            default_profile: self.config.default_profile.clone(),
            profiles: Profile::offered(&self.home, &self.config)?,
            network: "none",
            approval_expiry_seconds: self.config.approval_expiry_seconds,
            sandbox: Availability { available: problem.is_none(), isolation, problem },
        })
    }
}
