//! Signatures: the runner's on a receipt, and a human's on an approval. No private key is known here.

mod envelope;
mod keys;
pub mod passkey;
mod signed;
mod signers;
mod ssh;

pub use self::{
    envelope::{Envelope, Opened, stored_payload},
    keys::{MAX_KEY_BYTES, PublicKey, unindented},
    signed::{Signable, Signed},
    signers::{AllowedSigners, Shortfall, SignerRule},
    ssh::{NAMESPACE, Signer},
};
