//! Making the schema, bringing it up to date, and telling whether it is.

use countersign_format::error::{Code, Error, Result};
use serde::Serialize;

use super::{Database, Held, Lock, get};

/// Each takes the schema from the version before it to its own. One that was released is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
const VERSION: usize = MIGRATIONS.len();

const HOW_TO_GET_PGMQ: &str = "Install its extension on the server. Or take its plain SQL from its makers' Python package: \
    `pip install --no-deps --target pgmq pgmq`, then `countersign fleet init --pgmq pgmq/pgmq/sql/pgmq.sql`.";

#[derive(Serialize)]
pub struct Initialised {
    pub version: usize,
    /// False if it was up to date.
    pub changed: bool,
    pub pgmq: Pgmq,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pgmq {
    Found,
    Extension,
    Script,
}

impl Database {
    /// All or nothing. `pgmq_script` is run only if the database lacks pgmq.
    pub fn initialise(&self, pgmq_script: Option<&str>) -> Result<Initialised> {
        let mut held = self.hold(Lock::Schema)?;
        let (pgmq, found) = (held.provide_pgmq(pgmq_script)?, held.version()?);
        for migration in MIGRATIONS.get(found..).ok_or_else(|| newer(found))? {
            held.0.script(migration)?;
        }
        held.0.script(&format!("UPDATE settings SET version = {VERSION}; COMMIT"))?;
        Ok(Initialised { version: VERSION, changed: found != VERSION, pgmq })
    }

    pub fn require_our_schema(&self) -> Result<()> {
        match self.hold(Lock::Schema)?.version()? {
            VERSION => Ok(()),
            found if found > VERSION => Err(newer(found)),
            _ => Err(Error::new(
                Code::InvalidConfig,
                "the fleet's database has not been set up for this countersign",
                "Run `countersign fleet init`.",
            )),
        }
    }
}

impl Held<'_> {
    fn provide_pgmq(&mut self, script: Option<&str>) -> Result<Pgmq> {
        const HAS_IT: &str = "SELECT to_regprocedure('pgmq.read(text, integer, integer, jsonb)') IS NOT NULL AS is_so";
        if self.is_so(HAS_IT)? {
            return Ok(Pgmq::Found);
        }
        let has_the_extension = self.is_so("SELECT 'pgmq' IN (SELECT name FROM pg_available_extensions) AS is_so")?;
        let (how, script) = match script {
            Some(script) => (Pgmq::Script, script),
            None if has_the_extension => (Pgmq::Extension, "CREATE EXTENSION IF NOT EXISTS pgmq"),
            None => return Err(Error::new(Code::InvalidConfig, "the database does not have pgmq", HOW_TO_GET_PGMQ)),
        };
        self.0.script(script).map_err(|why| Error { hint: HOW_TO_GET_PGMQ.to_owned(), ..why })?;
        let too_old = || Error::new(Code::InvalidConfig, "that gave no pgmq of version 1.5 or later", HOW_TO_GET_PGMQ);
        self.is_so(HAS_IT)?.then_some(how).ok_or_else(too_old)
    }

    fn version(&mut self) -> Result<usize> {
        if !self.is_so("SELECT to_regclass('countersign.settings') IS NOT NULL AS is_so")? {
            return Ok(0);
        }
        let rows = self.0.rows("SELECT version FROM settings", &[])?;
        rows.first().map_or(Ok(0), |row| Ok(get::<i32>(row, "version")?.unsigned_abs() as usize))
    }

    fn is_so(&mut self, query: &'static str) -> Result<bool> {
        self.0.rows(query, &[])?.first().map_or(Ok(false), |row| get(row, "is_so"))
    }
}

fn newer(found: usize) -> Error {
    let message = format!("the fleet's database has schema {found}, and this countersign knows {VERSION}");
    Error::new(Code::InvalidConfig, message, "Upgrade countersign. The database was not touched.")
}
