//! Keeping a home to one service or one worker, for as long as that lives.

use std::fs::{File, TryLockError};

use countersign_format::error::{AtPath, Error, Result};

use crate::home::Home;

pub struct Tenancy {
    _lock: File,
}

impl Tenancy {
    pub fn sole(home: &Home) -> Result<Self> {
        Self::take(home, File::try_lock)
    }

    /// With others that share it, and with none that wants it alone.
    pub fn shared(home: &Home) -> Result<Self> {
        Self::take(home, File::try_lock_shared)
    }

    fn take(home: &Home, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Self> {
        let folder = home.state("service")?;
        let file = File::open(&folder).at(&folder)?;
        lock(&file).map_err(|_| {
            let hint = "Stop that service or worker, or set COUNTERSIGN_HOME to another folder.";
            Error::invalid("another service is using this store", hint)
        })?;
        Ok(Self { _lock: file })
    }
}
