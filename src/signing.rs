//! The runner's Ed25519 key, and DSSE envelopes made and opened with it.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE},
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
const MAX_SIGNATURES: usize = 16;

pub struct RunnerKey(SigningKey);

#[derive(Debug, Clone)]
pub struct PublicKey(VerifyingKey);

/// Nothing in an envelope but its payload is signed, so nothing else is let in.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EnvelopeSignature {
    #[serde(default)]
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
            signatures: vec![EnvelopeSignature {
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

    /// The payload, if this key signed it; else why not.
    pub fn open(&self, envelope: &[u8]) -> Result<Vec<u8>, String> {
        let (payload, signatures) = unpack(envelope)?;
        let (signed, id) = (signed_bytes(&payload), self.id());
        let mut ours = signatures.iter().filter(|made| made.keyid.is_empty() || made.keyid == id).peekable();
        if ours.peek().is_none() {
            let theirs = signatures.first().map_or("nobody", |made| &made.keyid);
            return Err(format!("it names {theirs:.80} as its signer, not the given key {id}"));
        }
        let holds = |made: &EnvelopeSignature| {
            let signature = decode(&made.sig).and_then(|bytes| Signature::from_slice(&bytes).ok());
            signature.is_some_and(|signature| self.0.verify_strict(&signed, &signature).is_ok())
        };
        if !ours.any(holds) {
            return Err(format!("its signature does not hold under the key {id}"));
        }
        Ok(payload)
    }
}

/// The payload of an envelope from our own store. This checks no signature.
pub fn stored_payload(envelope: &[u8]) -> Result<Vec<u8>, String> {
    unpack(envelope).map(|(payload, _)| payload)
}

fn unpack(envelope: &[u8]) -> Result<(Vec<u8>, Vec<EnvelopeSignature>), String> {
    let envelope = envelope.strip_prefix(b"\xef\xbb\xbf").unwrap_or(envelope);
    let envelope: Envelope = json::parse(envelope).map_err(|cause| format!("it is not a DSSE envelope: {cause}"))?;
    if envelope.payload_type != PAYLOAD_TYPE {
        return Err(format!("its payload type is not {PAYLOAD_TYPE}"));
    }
    if envelope.signatures.len() > MAX_SIGNATURES {
        return Err(format!("it has more than {MAX_SIGNATURES} signatures"));
    }
    Ok((decode(&envelope.payload).ok_or("its payload is not base64")?, envelope.signatures))
}

/// DSSE lets a signer use either alphabet.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).ok()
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
