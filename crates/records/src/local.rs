//! How every front end begins: it starts the runner, and then gives up the key.

use std::{env, path::Path};

use countersign_format::{approval::Role, error::Result, ids::Sha256, plan::Isolation, signature::PublicKey};
use countersign_host::home::Home;
use countersign_runner::Runner;
use countersign_sandbox::confine;
use countersign_store::{Store, config::Config};

use crate::{Receipts, Runs, audit::Audit};

/// One home on this machine, and its runner.
pub struct Local {
    pub home: Home,
    pub config: Config,
    pub store: Store,
    pub runner: Runner,
}

impl Local {
    /// For a command at a terminal. Call it before any thread is started.
    pub fn start() -> Result<Self> {
        let (home, config) = Self::settings()?;
        Self::start_confined(home, config, false, confine::give_up_the_key)
    }

    /// Likewise. A server's runner logs approvals, refusals and the ends of runs.
    pub fn start_a_server(home: Home, config: Config) -> Result<Self> {
        Self::start_confined(home, config, true, confine::give_up_the_key_for_a_server)
    }

    /// For a command that reads nothing of a repository's files, and starts programs that must not be confined:
    /// the operator's `git push`, or countersign itself.
    pub fn start_unconfined() -> Result<Self> {
        let (home, config) = Self::settings()?;
        let runner = Runner::start(&home, false)?;
        Self::beside(home, config, runner)
    }

    pub fn settings() -> Result<(Home, Config)> {
        let home = Home::locate()?;
        let config = Config::load(&home)?;
        config.leave_a_pointer(&home);
        Ok((home, config))
    }

    pub fn runs(&self) -> Runs<'_> {
        Runs { home: &self.home, config: &self.config, store: &self.store }
    }

    pub fn receipts(&self) -> Result<Receipts<'_>> {
        Ok(Receipts { store: &self.store, keys: self.runner.public_keys()? })
    }

    pub fn audit(&self, earlier_head: Option<&Sha256>) -> Result<Audit> {
        self.receipts()?.audit(&self.store, earlier_head)
    }

    /// The key that would sign a run. None until the first has made it.
    pub fn current_key(&self) -> Option<PublicKey> {
        self.runner.keys().ok()?.into_iter().find(|key| key.role == Role::Runner && !key.retired)?.key().ok()
    }

    /// It waits for the runner only where the answer could be less than full isolation, or the settings are newer
    /// than this process, which may then be unable to read them.
    pub fn isolation(&self) -> Result<Isolation> {
        let may_be_reduced = Config::load(&self.home).ok().is_none_or(|config| config.allow_reduced_isolation);
        if may_be_reduced { self.runner.isolation() } else { Ok(Isolation::without(Vec::new())) }
    }

    /// So that a run whose runner has died is not taken for one that goes on.
    pub fn recover(&self) {
        if self.store.jobs().is_ok_and(|jobs| !jobs.is_empty()) {
            self.runner.recover();
        }
    }

    fn start_confined(home: Home, config: Config, logs: bool, give_up: fn(&Path) -> Result<()>) -> Result<Self> {
        home.furnish();
        let runner = Runner::start(&home, logs)?;
        give_up(&home.keys())?;
        // What is made later beside the way to the key cannot be read back.
        if home.keys().canonicalize().is_ok_and(|keys| keys.starts_with(env::temp_dir())) {
            let _ = tempfile::env::override_temp_dir(&home.state_if_possible("scratch"));
        }
        Self::beside(home, config, runner)
    }

    fn beside(home: Home, config: Config, runner: Runner) -> Result<Self> {
        let local = Self { store: Store::open(&home)?, home, config, runner };
        local.recover();
        Ok(local)
    }
}
