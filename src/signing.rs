//! The runner's Ed25519 key, and DSSE envelopes made and opened with it.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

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
    home::Home,
    model::{
        error::{AtPath, Code, Error, Result},
        ids, json,
        text::decode_saved,
        units::KIB,
    },
};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const MAX_KEY_BYTES: u64 = 16 * KIB;

pub struct RunnerKey(SigningKey);

#[derive(Debug, Clone)]
pub struct PublicKey(VerifyingKey);

pub struct Opened {
    pub payload: Vec<u8>,
    /// Of the canonical envelope: what the next receipt chains to.
    pub sha256: ids::Sha256,
}

/// Nothing in an envelope but its payload is signed, so nothing else is let in.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [EnvelopeSignature; 1],
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EnvelopeSignature {
    keyid: String,
    sig: String,
}

impl RunnerKey {
    pub fn load_or_create(home: &Home) -> Result<Self> {
        let folder = home.state("keys")?;
        let path = folder.join("runner.pem");
        if !path.try_exists().at(&path)? {
            create(&folder, &path)?;
        }
        let text = read_pem(&path).at(&path)?;
        SigningKey::from_pkcs8_pem(&text).map(Self).map_err(|cause| {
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

    /// The bytes of `receipt.dsse.json`.
    pub fn seal(&self, payload: &[u8]) -> Result<Vec<u8>> {
        let signature = self.0.sign(&signed_bytes(payload));
        json::canonical(&Envelope {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: BASE64_STANDARD.encode(payload),
            signatures: [EnvelopeSignature {
                keyid: self.public().id(),
                sig: BASE64_STANDARD.encode(signature.to_bytes()),
            }],
        })
    }
}

/// Whole or not at all, and never over a key that another process made first.
fn create(folder: &Path, path: &Path) -> Result<()> {
    // PKCS#8 v1: OpenSSL 3.0 refuses the later form, which carries the public key.
    let pair = KeypairBytes { secret_key: ids::random()?, public_key: None };
    let pem = pair.to_pkcs8_pem(LineEnding::LF).map_err(Error::storage)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).at(folder)?;
    draft.write_all(pem.as_bytes()).and_then(|()| draft.as_file().sync_all()).at(path)?;
    match draft.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => Err(refused.error).at(path),
        _ => File::open(folder).and_then(|folder| folder.sync_all()).at(folder),
    }
}

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |cause: String| {
            Error::invalid(
                format!("{}: {cause}", path.display()),
                "Give the file that `countersign key > runner.pem` writes on the machine that ran the checks.",
            )
        };
        let text = read_pem(path).map_err(|cause| refuse(cause.to_string()))?;
        if text.contains("PRIVATE KEY") {
            return Err(refuse("this is a private key, which a verifier must not hold".to_owned()));
        }
        VerifyingKey::from_public_key_pem(&text)
            .map(Self)
            .map_err(|_| refuse("not an Ed25519 public key in PEM form".to_owned()))
    }

    pub fn pem(&self) -> Result<String> {
        self.0.to_public_key_pem(LineEnding::LF).map_err(Error::storage)
    }

    /// The OpenSSH fingerprint: the hash of the key in the wire form of RFC 8709.
    pub fn id(&self) -> String {
        let wire = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), self.0.as_bytes()].concat();
        format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(sha2::Sha256::digest(wire)))
    }

    /// What the envelope holds, if this key signed it; else why not.
    pub fn open(&self, envelope: &[u8]) -> Result<Opened, String> {
        let (opened, made) = unpack(envelope)?;
        let id = self.id();
        if made.keyid != id {
            return Err(format!("it names \"{:.80}\" as its signer, not the given key {id}", made.keyid));
        }
        let signature = BASE64_STANDARD.decode(&made.sig).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        if signature.is_none_or(|signature| self.0.verify_strict(&signed_bytes(&opened.payload), &signature).is_err()) {
            return Err(format!("its signature does not hold under the key {id}"));
        }
        Ok(opened)
    }
}

/// The payload of an envelope from our own store. This checks no signature.
pub fn stored_payload(envelope: &[u8]) -> Result<Vec<u8>, String> {
    unpack(envelope).map(|(opened, _)| opened.payload)
}

/// The next receipt chains to this envelope's hash, so it has one spelling, where DSSE would allow many.
fn unpack(saved: &[u8]) -> Result<(Opened, EnvelopeSignature), String> {
    let saved = saved.strip_prefix(b"\xef\xbb\xbf").unwrap_or(saved);
    let envelope: Envelope =
        json::parse(saved).map_err(|cause| format!("it is not a DSSE envelope with one signature: {cause}"))?;
    if envelope.payload_type != PAYLOAD_TYPE {
        return Err(format!("its payload type is not {PAYLOAD_TYPE}"));
    }
    let payload = BASE64_STANDARD.decode(&envelope.payload).map_err(|_| "its payload is not standard base64")?;
    let canonical = json::canonical(&envelope).map_err(|why| why.message)?;
    if !saved.iter().filter(|byte| !byte.is_ascii_whitespace()).eq(&canonical) {
        return Err("it was rewritten: more than white space differs from its canonical form".to_owned());
    }
    let [signature] = envelope.signatures;
    Ok((Opened { payload, sha256: ids::Sha256::of(&canonical) }, signature))
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

/// Without the indentation and blank lines that pasting adds.
fn read_pem(path: &Path) -> io::Result<String> {
    let text = decode_saved(&files::read_bounded(path, MAX_KEY_BYTES)?);
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
}
