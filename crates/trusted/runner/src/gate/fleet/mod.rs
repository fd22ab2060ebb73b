//! The gate, when the human answers at one machine and the run happens on another.
//!
//! The database between them may lose, repeat or invent any row. So a `service` assigns each approval to one worker,
//! and records that on its own disk; and a `worker` starts each grant once, and records that on its own.

mod ledger;
mod service;
mod worker;

use countersign_format::error::{Code, Error};

pub(crate) use self::ledger::Ledger;

fn refused(why: &str) -> Error {
    Error::new(Code::NotPermitted, why, "Nothing ran. docs/fleet.md says which keys each machine needs.")
}
