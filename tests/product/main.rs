//! The product as its users meet it: the real binary, kernel, git, SQLite and terminal.

mod rig;

mod analysis;

mod answers;

mod approving;
mod busy;
mod change;
mod clone;

mod confinement;
mod crashes;

mod defaults;
mod dependencies;

mod detection;

mod gate;
mod installed;
mod interface;
mod layers;

mod limits;

mod manual;

mod mcp;

mod memory;
mod ordinary;

mod outside;

mod packages;

mod receipts;

mod reduced;

mod service;

mod source;

mod steps;

mod telegram;

mod terminal;

mod toolchains;

mod verdicts;

mod web;

mod worktree;
