//! Who the bot serves, and what it keeps over a restart.

use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    units::now,
};
use jiff::SignedDuration;

use super::{Caller, Door, Service};

/// Telegram keeps an update for 24 hours, so an older offset guards nothing. After a silent week it numbers
/// updates afresh, at random, and an old offset could then hide every one.
const OFFSET_LIFE: SignedDuration = SignedDuration::from_hours(48);

impl Service {
    /// `user` is Telegram's own report of the sender.
    pub fn telegram_user(&self, user: i64) -> Result<Caller> {
        if self.settings().telegram.users.as_ref().is_some_and(|users| !users.contains(&user)) {
            return Err(Error::new(
                Code::NotPermitted,
                format!("the Telegram user {user} may not use this service"),
                "The operator can list that number in `service.telegram.users`.",
            ));
        }
        Ok(Caller::visitor(Door::Telegram, &user.to_string(), None))
    }

    pub fn next_update(&self, bot: i64) -> Result<Option<i64>> {
        self.local.store.next_update(bot)
    }

    pub fn set_next_update(&self, bot: i64, next: i64) -> Result<()> {
        self.local.store.set_next_update(bot, next, now().checked_add(OFFSET_LIFE).map_err(Error::storage)?)
    }

    /// The runs whose ends their users have not been told, each with its user.
    pub fn unreported_runs(&self) -> Result<Vec<(i64, RunId)>> {
        self.books().unreported_runs()
    }

    pub fn mark_reported(&self, caller: &Caller, run: &RunId) -> Result<()> {
        self.own(caller, run)?;
        self.books().mark_reported(run)
    }
}
