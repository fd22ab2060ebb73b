//! The git objects that one account has sent before, so that it need send only what is new.
//!
//! Each account has its own. So knowing the id of what another has sent is not enough to plan it.

use std::{
    fs::{self, File},
    io,
    path::PathBuf,
};

use countersign_format::{
    error::{AtPath, Result},
    ids::{CommitId, Sha256},
    units::MIB,
};
use countersign_git::objects::ObjectDatabase;
use countersign_host::{files, home::Home};
use serde::{Deserialize, Serialize};

const COMMITS: &str = "commits";
const MAX_COMMITS: usize = 128;
/// Git opens the index of each.
const MAX_PACKS: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Depot(PathBuf);

impl Depot {
    /// It starts afresh if it has outgrown `most_bytes`.
    pub fn of(home: &Home, sender: &str, most_bytes: u64) -> Result<Self> {
        let depot = Self(home.state("parcels")?.join(format!("{:.32}", Sha256::of(sender.as_bytes()))));
        let kinds = fs::read_dir(&depot.0).into_iter().flatten().flatten();
        let files = kinds.flat_map(|kind| fs::read_dir(kind.path().join("pack"))).flatten().flatten();
        let sizes: Vec<u64> = files.filter_map(|file| Some(file.metadata().ok()?.len())).collect();
        if sizes.len() / 2 > MAX_PACKS || sizes.iter().sum::<u64>() > most_bytes {
            depot.clear();
        }
        Ok(depot)
    }

    /// For every account. They are sent again when they are needed.
    pub fn clear_all(home: &Home) {
        let depots = fs::read_dir(home.state_if_possible("parcels")).into_iter().flatten().flatten();
        depots.for_each(|depot| Self(depot.path()).clear());
    }

    /// Those that it holds with all their files, the latest first.
    pub fn commits(&self) -> Vec<CommitId> {
        files::read_text(&self.0.join(COMMITS), MIB).unwrap_or_default().lines().flat_map(str::parse).collect()
    }

    pub(crate) fn lend_to(&self, objects: &ObjectDatabase, commit: &CommitId) -> Result<()> {
        let packs = self.packs_for(commit);
        fs::create_dir_all(&packs).at(&packs)?;
        objects.borrow(packs.parent().unwrap_or(&packs))
    }

    /// Takes over the pack that was just received, with which it holds all of these commits.
    pub(crate) fn keep(&self, objects: &ObjectDatabase, commits: &[&CommitId]) -> io::Result<()> {
        let Some(packs) = commits.first().map(|commit| self.packs_for(commit)) else { return Ok(()) };
        let turn = File::open(&self.0)?;
        turn.lock()?;
        let mut listed = self.commits();
        let received: Vec<PathBuf> =
            fs::read_dir(objects.folder().join("objects/pack"))?.flatten().map(|it| it.path()).collect();
        // Git finds a pack by its index, so that comes last.
        for extension in ["pack", "idx"].into_iter().filter(|_| commits.iter().any(|it| !listed.contains(it))) {
            for file in received.iter().filter(|file| file.extension() == Some(extension.as_ref())) {
                let kept = packs.join(file.file_name().unwrap_or_default());
                if !kept.exists() {
                    fs::hard_link(file, kept)?;
                }
            }
        }
        listed.retain(|commit| !commits.contains(&commit));
        let latest = commits.iter().copied().chain(&listed).take(MAX_COMMITS);
        let draft = self.0.join("draft");
        fs::write(&draft, latest.map(|commit| format!("{commit}\n")).collect::<String>())?;
        fs::rename(draft, self.0.join(COMMITS))
    }

    pub(crate) fn clear(&self) {
        let _ = fs::remove_file(self.0.join(COMMITS));
        let _ = files::remove_tree(&self.0);
    }

    /// SHA-1 and SHA-256 objects cannot share a folder.
    fn packs_for(&self, commit: &CommitId) -> PathBuf {
        self.0.join(format!("objects-{}/pack", commit.as_ref().len()))
    }
}
