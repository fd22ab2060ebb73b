//! The DSSE envelope around a receipt, or around what a fleet's service signs.

use base64::{Engine, prelude::BASE64_STANDARD};
use ed25519_dalek::Signature;
use serde::{Deserialize, Serialize};

use super::PublicKey;
use crate::{error::Result, ids::Sha256, json};

const RECEIPT_TYPE: &str = "application/vnd.in-toto+json";

/// Well formed, and not yet believed: only `open` gives its payload.
pub struct Envelope {
    payload_type: &'static str,
    content: Opened,
    signature: WireSignature,
}

pub struct Opened {
    pub payload: Vec<u8>,
    /// Of the canonical envelope: what the next receipt chains to.
    pub sha256: Sha256,
}

/// Nothing in an envelope but its payload is signed, so nothing else is let in.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Wire {
    payload_type: String,
    payload: String,
    signatures: [WireSignature; 1],
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WireSignature {
    keyid: String,
    sig: String,
}

impl Envelope {
    /// The bytes of `receipt.dsse.json`.
    pub fn seal(payload: &[u8], key: &PublicKey, sign: impl FnOnce(&[u8]) -> Signature) -> Result<Vec<u8>> {
        Self::seal_as(RECEIPT_TYPE, payload, key, sign)
    }

    pub(super) fn seal_as(
        payload_type: &str,
        payload: &[u8],
        key: &PublicKey,
        sign: impl FnOnce(&[u8]) -> Signature,
    ) -> Result<Vec<u8>> {
        let sig = BASE64_STANDARD.encode(sign(&signed_bytes(payload_type, payload)).to_bytes());
        json::canonical(&Wire {
            payload_type: payload_type.to_owned(),
            payload: BASE64_STANDARD.encode(payload),
            signatures: [WireSignature { keyid: key.id(), sig }],
        })
    }

    /// The next receipt chains to this envelope's hash, so it has one spelling, where DSSE would allow many.
    pub fn parse(saved: &[u8]) -> Result<Self, String> {
        Self::parse_as(RECEIPT_TYPE, saved)
    }

    pub(super) fn parse_as(payload_type: &'static str, saved: &[u8]) -> Result<Self, String> {
        let saved = saved.strip_prefix(b"\xef\xbb\xbf").unwrap_or(saved);
        let wire: Wire =
            json::parse(saved).map_err(|cause| format!("it is not a DSSE envelope with one signature: {cause}"))?;
        if wire.payload_type != payload_type {
            return Err(format!("its payload type is not {payload_type}"));
        }
        let payload = BASE64_STANDARD.decode(&wire.payload).map_err(|_| "its payload is not standard base64")?;
        let canonical = json::canonical(&wire).map_err(|why| why.message)?;
        if saved != canonical && !saved.iter().filter(|byte| !byte.is_ascii_whitespace()).eq(&canonical) {
            return Err("it was rewritten: more than white space differs from its canonical form".to_owned());
        }
        let [signature] = wire.signatures;
        Ok(Self { payload_type, content: Opened { payload, sha256: Sha256::of(&canonical) }, signature })
    }

    /// The id of the key that it claims to be signed by.
    pub fn named_key(&self) -> &str {
        &self.signature.keyid
    }

    /// Anyone may have written it.
    pub fn unchecked_payload(&self) -> &[u8] {
        &self.content.payload
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        let signature =
            BASE64_STANDARD.decode(&self.signature.sig).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| key.made(&signature, &signed_bytes(self.payload_type, &self.content.payload)))
    }

    pub fn open(self, key: &PublicKey) -> Result<Opened, String> {
        let holds = self.is_signed_by(key);
        holds.then_some(self.content).ok_or_else(|| format!("its signature does not hold under the key {}", key.id()))
    }
}

/// The payload of an envelope from our own store. This checks no signature.
pub fn stored_payload(envelope: &[u8]) -> Result<Vec<u8>, String> {
    Envelope::parse(envelope).map(|envelope| envelope.content.payload)
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}
