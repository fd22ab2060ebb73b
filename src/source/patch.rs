//! The text of the difference between two stored trees, for a human to read.

use std::{fs, os::unix::fs::symlink, path::Path};

use super::{Access, Change, Git, Snapshots, git, inventory};
use crate::{
    model::{
        error::{AtPath, Result},
        plan::SnapshotSummary,
        text::SafeText,
        units::MIB,
    },
    owner::Owner,
    programs::Running,
};

/// `--text`, so that no attribute can have a file passed off as binary.
const DIFF: [&str; 10] =
    ["diff", "--no-index", "--no-prefix", "--no-ext-diff", "--no-textconv", "--no-renames", "--text", "--", "a", "b"];

impl Snapshots {
    /// Whatever it leaves out, it names. `source` is where the trees came from.
    pub fn patch(&self, old: &SnapshotSummary, new: &SnapshotSummary, source: &Path, owner: &Owner) -> Result<String> {
        let (old, new, scratch) = (self.verified(old)?, self.verified(new)?, owner.temporary_folder()?);
        let (sides, mut notes) =
            ([(old.root(), "a", Change::Added), (new.root(), "b", Change::Removed)], String::new());
        sides.iter().try_for_each(|(_, side, _)| fs::create_dir(scratch.path().join(side))).at(scratch.path())?;
        for (path, change) in inventory::between(&old, &new)? {
            let present = || sides.iter().filter(|(.., absent_if)| *absent_if != change);
            if present().any(|(root, ..)| is_unreadable(&root.join(&path))) {
                notes +=
                    &format!("Not shown, as it is binary or over 1 MiB: {}\n", SafeText::line(&path.to_string_lossy()));
                continue;
            }
            for (root, side, _) in present() {
                copy(&root.join(&path), &scratch.path().join(side).join(&path)).at(scratch.path())?;
            }
        }
        let mut diff = Git::find(&Access::Operator.search_path(&[source]))?.command(Path::new("/dev/null"));
        let running = Running::start(diff.current_dir(scratch.path()).args(DIFF), git::PATIENCE);
        let (patch, ended) = running.and_then(Running::finish).map_err(git::not_started)?;
        if !matches!(ended.status.code(), Some(0 | 1)) {
            return Err(git::failure("comparing the files", &ended));
        }
        let cut = if patch.len() as u64 >= MIB { "\nThe rest is not shown, as the diff is over 1 MiB.\n" } else { "" };
        Ok(format!("{notes}{}{cut}", String::from_utf8_lossy(&patch)))
    }
}

fn is_unreadable(file: &Path) -> bool {
    !file.is_symlink() && !crate::files::read_bounded(file, MIB).is_ok_and(|bytes| !bytes.contains(&0))
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if from.is_symlink() { symlink(fs::read_link(from)?, to) } else { fs::copy(from, to).map(drop) }
}
