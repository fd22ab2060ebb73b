//! Stands where the sandbox would on a platform that has none, so that all else works there.

use std::{process::ExitCode, sync::Arc};

use countersign_format::{
    adapters::Adapters,
    error::{Code, Error, Result},
    outcome::Enforced,
    plan::{Limits, Mounts, Resources},
};
use countersign_host::custody::Custody;

use super::job::{Attendant, Ending, Job, Observation, Safeguard, Work};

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
        "Use a Linux runner over SSH. To make one here: `brew install lima`, then \
         `limactl start --name countersign packaging/lima.yaml` in countersign's source. docs/remote.md has the rest.",
    )
}

impl Sandbox {
    pub fn new(_: Arc<Custody>) -> Self {
        Self
    }

    pub fn run(&self, _: Job, _: Option<&Work>, _: &mut Attendant<'_>) -> Observation {
        Observation::of_nothing(Ending::SandboxFailed(refusal()))
    }

    pub fn prepare(&self, _: Job) {}

    pub fn warm_up(&self) {}

    pub fn stand_down(&self) {}

    pub fn room(&self) -> Resources {
        Resources::default()
    }

    pub fn probe(&self, _: Job) -> Result<Enforced> {
        Err(refusal())
    }

    pub fn survey(&self, _: &Limits, _: &Mounts) -> Vec<Safeguard> {
        vec![Safeguard { name: "platform", optional: None, state: Err(refusal()) }]
    }
}

pub fn sweep(_: &Custody) {}

pub fn helper_main(_: &Adapters) -> ExitCode {
    ExitCode::FAILURE
}

/// No check runs here, so the key signs nothing.
pub mod confine {
    use std::path::Path;

    use countersign_format::error::Result;

    pub fn give_up_the_key(_: &Path) -> Result<()> {
        Ok(())
    }

    pub use give_up_the_key as give_up_the_key_for_a_server;

    pub fn write_only_in(_: &[std::path::PathBuf]) -> Result<()> {
        Ok(())
    }

    pub fn give_up_the_network() -> Result<()> {
        Ok(())
    }

    pub fn keep_only(_: Option<&Path>, _: Option<&Path>) -> Result<()> {
        Ok(())
    }

    pub fn die_with_the_parent() {}
}
