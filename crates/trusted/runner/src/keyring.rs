//! The keys of one home: a private key for each role, and the public half of each that there has been.

use std::{
    fmt,
    fs::{self, File},
    io::Write,
    ops::Not,
    path::{Path, PathBuf},
};

use countersign_format::{
    approval::Role,
    error::{AtPath, Code, Error, Result},
    ids::{self, Sha256},
    json::word,
    signature::{Envelope, MAX_KEY_BYTES, PublicKey, Signable, Signed, unindented},
    text::decode_saved,
};
use countersign_host::{files, home::Home};
use ed25519_dalek::{
    Signer, SigningKey,
    pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes, spki::der::pem::LineEnding},
};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// A private key. It never leaves this crate.
pub struct RunnerKey(SigningKey);

const DRAFT_PREFIX: &str = ".tmp";

/// Read on every use, so that a server signs with a new key as soon as there is one.
pub struct Keyring(PathBuf);

/// The lock on the folder. Only its holder writes there, so any draft that it finds is a dead process's.
struct Turn(File);

/// The public half of one.
#[derive(Serialize, Deserialize)]
pub struct ListedKey {
    pub key_id: String,
    pub role: Role,
    pub retired: bool,
    pub public_key: String,
    /// A fleet's database says that a worker has it, and nobody vouches for that.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub unlisted: bool,
}

impl ListedKey {
    pub fn of(key: &PublicKey, role: Role, retired: bool) -> Result<Self> {
        Ok(Self { key_id: key.id(), role, retired, public_key: key.pem()?, unlisted: false })
    }

    /// Its PEM text, under a line that says what it is for.
    pub fn labelled(&self) -> String {
        let state = match (self.retired, self.unlisted) {
            (true, _) => "retired",
            (_, true) => "of a worker that is not listed",
            _ => "in use",
        };
        format!("{} key {}, {state}\n{}", word(&self.role), self.key_id, self.public_key)
    }

    pub fn key(&self) -> Result<PublicKey> {
        PublicKey::try_from(self.public_key.clone()).map_err(Error::storage)
    }
}

impl Keyring {
    pub fn open(home: &Home) -> Result<Self> {
        home.state("keys").map(Self)
    }

    /// A process that was killed while it made a key has left that key's draft. What fails is tried by the next call.
    pub fn remove_drafts(home: &Home) {
        let keyring = Self(home.state_if_possible("keys"));
        let entries = fs::read_dir(&keyring.0).into_iter().flatten().flatten();
        for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)) {
            if let Ok(_turn) = keyring.take_turn() {
                let _ = fs::remove_file(draft.path());
            }
        }
    }

    /// Made on first use, and never over a key that another process made first.
    pub fn current(&self, role: Role) -> Result<RunnerKey> {
        let path = self.private(role);
        if !path.try_exists().at(&path)? {
            let turn = self.take_turn()?;
            if !path.try_exists().at(&path)? {
                self.replace(&path, RunnerKey::generate_pem()?.as_ref(), &turn)?;
            }
        }
        // So that its receipts can still be checked if it is ever lost. A full disk must not stop it signing.
        let key = RunnerKey::read(&path)?;
        if !self.public(role, &key.public())?.exists() {
            let _ = self.take_turn().and_then(|turn| self.keep_public_half(role, &key.public(), &turn));
        }
        Ok(key)
    }

    pub fn in_use(&self, role: Role) -> Result<ListedKey> {
        ListedKey::of(&self.current(role)?.public(), role, false)
    }

    /// The old private key is destroyed, but only once its public half is safe on disk.
    pub fn rotate(&self, role: Role) -> Result<()> {
        self.current(role)?;
        let (turn, path) = (self.take_turn()?, self.private(role));
        self.keep_public_half(role, &RunnerKey::read(&path)?.public(), &turn)?;
        self.replace(&path, RunnerKey::generate_pem()?.as_ref(), &turn)
    }

    /// Every key that may have signed one of this home's receipts: for each role, the one in use comes first.
    pub fn list(&self) -> Result<Vec<ListedKey>> {
        let mut paths: Vec<PathBuf> = fs::read_dir(&self.0).at(&self.0)?.flatten().map(|entry| entry.path()).collect();
        paths.sort_unstable();
        let mut listed: Vec<ListedKey> = Vec::new();
        for role in [Role::Runner, Role::Visitor] {
            let in_use = paths.iter().filter(|path| **path == self.private(role));
            let in_use = in_use.map(|path| RunnerKey::read(path).map(|key| (key.public(), false)));
            let named = |path: &&PathBuf| {
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&public_prefix(role)))
            };
            let retired = paths.iter().filter(named).map(|path| read_public(path).map(|key| (key, true)));
            for found in in_use.chain(retired) {
                let (key, retired) = found?;
                if listed.iter().all(|known| known.key_id != key.id()) {
                    listed.push(ListedKey::of(&key, role, retired)?);
                }
            }
        }
        Ok(listed)
    }

    fn keep_public_half(&self, role: Role, key: &PublicKey, turn: &Turn) -> Result<()> {
        let path = self.public(role, key)?;
        if path.exists() { Ok(()) } else { self.replace(&path, key.pem()?.as_bytes(), turn) }
    }

    fn private(&self, role: Role) -> PathBuf {
        self.0.join(format!("{}.pem", word(&role)))
    }

    fn public(&self, role: Role, key: &PublicKey) -> Result<PathBuf> {
        Ok(self.0.join(format!("{}{:.16}.pub", public_prefix(role), Sha256::of(key.pem()?.as_bytes()))))
    }

    fn take_turn(&self) -> Result<Turn> {
        File::open(&self.0).and_then(|folder| folder.lock().map(|()| Turn(folder))).at(&self.0)
    }

    fn replace(&self, path: &Path, content: &[u8], Turn(folder): &Turn) -> Result<()> {
        let mut draft = NamedTempFile::with_prefix_in(DRAFT_PREFIX, &self.0).at(&self.0)?;
        draft.write_all(content).and_then(|()| draft.as_file().sync_all()).at(&self.0)?;
        draft.persist(path).at(path)?;
        folder.sync_all().at(&self.0)
    }
}

fn read_public(path: &Path) -> Result<PublicKey> {
    let pem = decode_saved(&files::read_bounded(path, MAX_KEY_BYTES).at(path)?);
    PublicKey::try_from(pem).map_err(|cause| Error::storage(format!("{}: {cause}", path.display())))
}

fn public_prefix(role: Role) -> String {
    format!("{}-", word(&role))
}

impl RunnerKey {
    /// PKCS#8 v1: OpenSSL 3.0 refuses the later form, which carries the public key.
    fn generate_pem() -> Result<impl AsRef<[u8]>> {
        let pair = KeypairBytes { secret_key: ids::random()?, public_key: None };
        pair.to_pkcs8_pem(LineEnding::LF).map_err(Error::storage)
    }

    fn read(path: &Path) -> Result<Self> {
        let pem = decode_saved(&files::read_bounded(path, MAX_KEY_BYTES).at(path)?);
        SigningKey::from_pkcs8_pem(&unindented(&pem)).map(Self).map_err(|cause| {
            Error::new(
                Code::StorageFailed,
                format!("{} is not an Ed25519 private key: {cause}", path.display()),
                "Restore it from a backup, or move it away to have a new key made.",
            )
        })
    }

    pub fn public(&self) -> PublicKey {
        self.0.verifying_key().into()
    }

    /// The bytes of `receipt.dsse.json`. Only `Finished::sign` leads here.
    pub fn seal(&self, statement: &[u8]) -> Result<Vec<u8>> {
        Envelope::seal(statement, &self.public(), |message| self.0.sign(message))
    }

    /// Only `gate/fleet` leads here.
    pub fn sign<T: Signable>(&self, value: &T) -> Result<Signed<T>> {
        Signed::seal(value, &self.public(), |message| self.0.sign(message))
    }
}

impl fmt::Debug for RunnerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.public().id())
    }
}
