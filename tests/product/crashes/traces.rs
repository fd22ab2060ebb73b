//! What one world's countersigns have on this machine, told apart from those of the tests beside it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::rig::{World, eventually, text};

pub struct Traces {
    /// A value of RLIMIT_LOCKS, which every descendant inherits, anyone can read, and Linux ignores.
    mark: String,
    owners: BTreeSet<String>,
    places: BTreeSet<PathBuf>,
}

impl Traces {
    pub fn mark(world: &mut World) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let mark = ((u64::from(std::process::id()) << 24) + SERIAL.fetch_add(1, Ordering::Relaxed)).to_string();
        world.launcher.extend(["prlimit".into(), format!("--locks={mark}").into()]);
        Self { mark, owners: BTreeSet::new(), places: BTreeSet::new() }
    }

    /// Learns who is at work in the world's store, and where they make cgroups.
    pub fn note(&mut self, world: &World) {
        for owner in fs::read_dir(world.home().join("owners")).into_iter().flatten().flatten() {
            self.owners.insert(owner.file_name().into_string().unwrap());
            let places = fs::read_to_string(owner.path().join("places")).unwrap_or_default();
            self.places.extend(places.split_terminator('\0').map(PathBuf::from));
        }
    }

    pub fn processes(&self) -> Vec<u32> {
        let ids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let read = |id: &u32, file: &str| fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
        let marked = ids.filter(|id| read(id, "limits").split_whitespace().any(|word| word == self.mark));
        marked.filter(|id| !read(id, "status").contains("(zombie)")).collect()
    }

    pub fn wait_until_no_process(&self) {
        eventually("every process to die", || self.processes().is_empty().then_some(()));
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        let entries = self.places.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| self.owners.iter().any(|owner| path.to_string_lossy().contains(owner))).collect()
    }

    #[track_caller]
    pub fn assert_none(&self, world: &World) {
        assert!(!self.places.is_empty(), "no cgroup was ever seen");
        self.wait_until_no_process();
        assert_eq!(self.folders(), [] as [PathBuf; 0]);
        assert_eq!(fs::read_dir(world.home().join("owners")).unwrap().count(), 0);
        assert!(!fs::read_to_string("/proc/self/mountinfo").unwrap().contains(world.root.to_str().unwrap()));
    }
}

pub fn database(home: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(home.join("store/countersign.db")).unwrap()
}

/// Every receipt and its hash, once the store is seen to be sound: each receipt names the one
/// before it, every approved run has one, and no run is still open.
#[track_caller]
pub fn chain(home: &Path) -> Vec<(String, Value)> {
    let db = database(home);
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    let count =
        |rows: &str| db.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!((count("jobs"), count("runs WHERE approval IS NOT NULL")), (0, count("receipts")));
    let mut receipts: Vec<(String, Value)> = Vec::new();
    let mut query = db.prepare("SELECT envelope FROM receipts ORDER BY sequence").unwrap();
    for envelope in query.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap().map(Result::unwrap) {
        let payload = BASE64_STANDARD.decode(text(&serde_json::from_slice::<Value>(&envelope).unwrap()["payload"]));
        let receipt = serde_json::from_slice::<Value>(&payload.unwrap()).unwrap()["predicate"].take();
        assert_eq!(receipt["sequence"], receipts.len() + 1);
        assert_eq!(receipt["previous_receipt_sha256"], json!(receipts.last().map(|(sha256, _)| sha256)));
        receipts.push((hex::encode(Sha256::digest(&envelope)), receipt));
    }
    receipts
}
