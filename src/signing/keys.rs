//! A runner's Ed25519 key pair, as PEM files hold it.

use std::{fmt, io, path::Path};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD},
};
use ed25519_dalek::{
    Signature, Signer, SigningKey, VerifyingKey,
    pkcs8::{
        DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes, spki::der::pem::LineEnding,
    },
};
use serde::{Deserialize, Serialize};
use sha2::Digest;

use crate::{
    files,
    model::{
        error::{AtPath, Code, Error, Result},
        ids,
        text::decode_saved,
        units::KIB,
    },
};

const MAX_KEY_BYTES: u64 = 16 * KIB;

#[derive(Clone)]
pub struct RunnerKey(SigningKey);

/// In a policy it is PEM, or just the line between PEM's two markers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(VerifyingKey);

impl RunnerKey {
    /// PKCS#8 v1: OpenSSL 3.0 refuses the later form, which carries the public key.
    pub(super) fn generate_pem() -> Result<impl AsRef<[u8]>> {
        let pair = KeypairBytes { secret_key: ids::random()?, public_key: None };
        pair.to_pkcs8_pem(LineEnding::LF).map_err(Error::storage)
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        SigningKey::from_pkcs8_pem(&unindented(&read(path).at(path)?)).map(Self).map_err(|cause| {
            Error::new(
                Code::StorageFailed,
                format!("{} is not an Ed25519 private key: {cause}", path.display()),
                "Restore it from a backup, or move it away to have a new key made.",
            )
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(super) fn sign(&self, message: &[u8]) -> Signature {
        self.0.sign(message)
    }
}

impl fmt::Debug for RunnerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public().id())
    }
}

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self> {
        read(path).map_err(|cause| cause.to_string()).and_then(Self::try_from).map_err(|cause| {
            Error::invalid(
                format!("{}: {cause}", path.display()),
                "Give the file that `countersign key > runner.pem` writes on the machine that ran the checks.",
            )
        })
    }

    pub fn pem(&self) -> Result<String> {
        self.0.to_public_key_pem(LineEnding::LF).map_err(Error::storage)
    }

    /// The OpenSSH fingerprint: the hash of the key in the wire form of RFC 8709.
    pub fn id(&self) -> String {
        let wire = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), self.0.as_bytes()].concat();
        format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(sha2::Sha256::digest(wire)))
    }

    pub(super) fn made(&self, signature: &Signature, message: &[u8]) -> bool {
        self.0.verify_strict(message, signature).is_ok()
    }
}

impl TryFrom<String> for PublicKey {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains("PRIVATE KEY") {
            return Err("this is a private key, which a verifier must not hold".to_owned());
        }
        let key = match BASE64_STANDARD.decode(text.trim()) {
            Ok(der) => VerifyingKey::from_public_key_der(&der),
            Err(_) => VerifyingKey::from_public_key_pem(&unindented(&text)),
        };
        key.map(Self).map_err(|_| "not an Ed25519 public key in PEM form".to_owned())
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.0.to_public_key_der().map(|der| BASE64_STANDARD.encode(der)).unwrap_or_default()
    }
}

fn read(path: &Path) -> io::Result<String> {
    files::read_bounded(path, MAX_KEY_BYTES).map(|bytes| decode_saved(&bytes))
}

/// Without the indentation and blank lines that pasting adds.
fn unindented(pem: &str) -> String {
    pem.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}
