//! A check sees what a fresh clone holds.
