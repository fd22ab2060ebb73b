//! Stands where the sandbox would on a platform that has none, so that all else works there.

use std::{process::ExitCode, sync::Arc};

use super::{
    admission::Resources,
    job::{Attendant, Ending, Job, Layer, Observation, Work},
};
use crate::{
    model::{
        error::{Code, Error, Result},
        outcome::Enforced,
        plan::{Limits, Mounts},
    },
    owner::Owner,
};

pub const HELPER_ARGUMENT: &str = "--sandbox-helper";

pub struct Sandbox;

fn refusal() -> Error {
    Error::new(
        Code::SandboxUnavailable,
        format!(
            "checks can run only on Linux (x86-64 or AArch64), and this is {} on {}",
            std::env::consts::OS,
            std::env::consts::ARCH
        ),
        "Run them in a Linux virtual machine. `plan` and `verify` work here.",
    )
}

impl Sandbox {
    pub fn new(_: Arc<Owner>) -> Self {
        Self
    }

    pub fn run(&self, _: Job, _: Option<&Work>, _: &mut Attendant<'_>) -> Observation {
        Observation::of_nothing(Ending::SandboxFailed(refusal()))
    }

    pub fn prepare(&self, _: Job) {}

    pub fn stand_down(&self) {}

    pub fn room(&self) -> Resources {
        Resources::default()
    }

    pub fn probe(&self, _: Job) -> Result<Enforced> {
        Err(refusal())
    }

    pub fn survey(&self, _: &Limits, _: &Mounts) -> Vec<Layer> {
        vec![Layer { name: "platform", optional: None, state: Err(refusal()) }]
    }
}

pub fn sweep(_: &Owner) {}

pub fn helper_main() -> ExitCode {
    ExitCode::FAILURE
}
