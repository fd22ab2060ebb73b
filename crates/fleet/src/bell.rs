//! Waking the threads that wait for news.

use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

#[derive(Default)]
pub struct Bell {
    rings: Mutex<u64>,
    rung: Condvar,
}

/// Taken before looking, so that news that comes meanwhile is not slept through.
#[derive(Clone, Copy)]
pub struct Heard(u64);

impl Bell {
    pub fn ring(&self) {
        *self.rings.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.rung.notify_all();
    }

    pub fn so_far(&self) -> Heard {
        Heard(*self.rings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// False if it did not ring in that time.
    pub fn wait(&self, Heard(heard): Heard, longest: Duration) -> bool {
        let rings = self.rings.lock().unwrap_or_else(PoisonError::into_inner);
        self.rung.wait_timeout_while(rings, longest, |rings| *rings == heard).is_ok_and(|(rings, _)| *rings != heard)
    }
}
