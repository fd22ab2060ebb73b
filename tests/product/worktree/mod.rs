//! Uncommitted work: what a snapshot holds, and the round of editing, approving and running.

mod freezing;
mod rounds;
