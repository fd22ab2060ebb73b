//! Signatures: the runner's on a receipt, and a human's on an approval.

mod envelope;
mod keyring;
mod keys;
mod signers;
mod ssh;

pub use self::{
    envelope::{Envelope, Opened, stored_payload},
    keyring::{Keyring, ListedKey, Role},
    keys::{PublicKey, RunnerKey},
    signers::{AllowedSigners, Shortfall, SignerRule},
    ssh::{Signer, SshKeygen},
};
