//! The keys of one home: a private key for each role, and the public half of each that there has been.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::{PublicKey, RunnerKey};
use crate::{
    home::Home,
    model::{
        approval::Approval,
        error::{AtPath, Result},
        ids::Sha256,
        json::word,
    },
};

const DRAFT_PREFIX: &str = ".tmp";

/// Read on every use, so that a server signs with a new key as soon as there is one.
pub struct Keyring(PathBuf);

/// The lock on the folder. Only its holder writes there, so any draft that it finds is a dead process's.
struct Turn(File);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Runner,
    /// For runs that rest on nothing but the word of a service's visitor.
    Visitor,
}

#[derive(Serialize)]
pub struct ListedKey {
    pub key_id: String,
    pub role: Role,
    pub retired: bool,
    pub public_key: String,
    #[serde(skip)]
    pub key: PublicKey,
}

impl Role {
    pub fn of(approval: &Approval) -> Self {
        if approval.channel.is_a_visitors() && approval.signature.is_none() { Self::Visitor } else { Self::Runner }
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
            let retired = paths.iter().filter(named).map(|path| PublicKey::read(path).map(|key| (key, true)));
            for found in in_use.chain(retired) {
                let (key, retired) = found?;
                if listed.iter().all(|known| known.key != key) {
                    listed.push(ListedKey { key_id: key.id(), role, retired, public_key: key.pem()?, key });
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

fn public_prefix(role: Role) -> String {
    format!("{}-", word(&role))
}
