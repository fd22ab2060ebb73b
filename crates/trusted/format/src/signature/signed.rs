//! A value under a runner's signature, for passing through hands that are not trusted.

use std::marker::PhantomData;

use ed25519_dalek::Signature;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Envelope, PublicKey};
use crate::{
    error::{Error, Result},
    json,
};

/// The type is signed too, so no signed value can pass for one of another kind, or for a receipt.
pub trait Signable: Serialize + DeserializeOwned {
    const PAYLOAD_TYPE: &'static str;
}

/// The text of a DSSE envelope.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Signed<T>(String, #[serde(skip)] PhantomData<T>);

impl<T: Signable> Signed<T> {
    pub fn seal(value: &T, key: &PublicKey, sign: impl FnOnce(&[u8]) -> Signature) -> Result<Self> {
        let envelope = Envelope::seal_as(T::PAYLOAD_TYPE, &json::canonical(value)?, key, sign)?;
        Ok(Self(String::from_utf8(envelope).map_err(Error::storage)?, PhantomData))
    }

    /// The value, and which of those keys signed it.
    pub fn open<'k>(&self, keys: impl IntoIterator<Item = &'k PublicKey>) -> Result<(T, &'k PublicKey), String> {
        let envelope = Envelope::parse_as(T::PAYLOAD_TYPE, self.0.as_bytes())?;
        let named = envelope.named_key();
        let key = keys.into_iter().find(|key| key.id() == named);
        let key = key.ok_or_else(|| format!("it names \"{named:.80}\" as its signer, which is not a trusted key"))?;
        Ok((json::parse(&envelope.open(key)?.payload).map_err(|cause| cause.to_string())?, key))
    }

    /// What it says, and the id of the key that it names. Anyone may have written both.
    pub fn unchecked(&self) -> Result<(T, String), String> {
        let envelope = Envelope::parse_as(T::PAYLOAD_TYPE, self.0.as_bytes())?;
        let value = json::parse(envelope.unchecked_payload()).map_err(|cause| cause.to_string())?;
        Ok((value, envelope.named_key().to_owned()))
    }
}
