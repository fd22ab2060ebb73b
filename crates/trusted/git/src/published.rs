//! Receipts kept in a repository: `refs/countersign/<tree>/<run>`, each a commit with no parent.
//! A fleet puts its own on one branch, each in a folder.
//!
//! The tree in a ref's name only saves looking at the rest. Nothing is believed for its name.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    process::Command,
};

use countersign_format::{
    error::{AtPath, Error, Result},
    ids::{CommitId, ObjectId},
    units::MIB,
};
use countersign_host::programs::Running;

use super::{History, committed::Committed, listing, program as git};

pub const RECEIPTS_BRANCH: &str = "countersign-receipts";
/// Of 64 checks with their output and artifacts, and room to spare.
const MAX_FILES_OF_A_RECEIPT: u64 = 20_000;
/// Their names fit the MiB that is read of git's answer.
const MAX_PUBLISHED: usize = 4000;
pub const MAX_REFS: usize = 500_000;
/// Of a list of refs or commits: about three million.
const MAX_LIST_BYTES: u64 = 256 * MIB;

pub struct Refs {
    /// Each name, with what it points to.
    pub found: Vec<(String, ObjectId)>,
    /// What git said of those that it left out.
    pub unreadable: Option<String>,
}

#[derive(PartialEq, Eq)]
pub struct Published {
    pub name: String,
    pub object: String,
}

/// Where that branch has the receipts of a tree. Two levels keep each commit to it small.
pub fn folder_on_the_branch(tree: &ObjectId) -> String {
    format!("{tree:.2}/{tree}")
}

impl History {
    /// Each `object` is a folder. Origin's branch, which the forge protects, comes before a local one.
    pub fn on_the_branch(&self, tree: &ObjectId) -> Result<Vec<Published>> {
        let names = ["refs/remotes/origin", "refs/heads"].map(|place| format!("{place}/{RECEIPTS_BRANCH}"));
        let tips = self.repository.tips(&names.each_ref().map(String::as_str))?;
        let Some((name, tip)) = names.iter().zip(tips).find_map(|(name, tip)| Some((name, tip?))) else {
            return Ok(Vec::new());
        };
        let receipts = self.objects().read(|reader| {
            let (_, mut entries) = listing::tree_of(reader, &tip.object())?;
            for part in folder_on_the_branch(tree).split('/') {
                let Some(folder) = entries.iter().find(|entry| entry.path.ends_with(part)) else {
                    return Ok(Vec::new());
                };
                entries = listing::parse(&reader.read(&folder.id, "tree")?, &folder.id, &folder.path)?;
            }
            Ok(entries)
        })?;
        if receipts.len() > MAX_PUBLISHED {
            let message = format!("{name} holds more than {MAX_PUBLISHED} receipts of these files");
            return Err(Error::invalid(message, "Change a file, and run the checks again."));
        }
        let published = |entry: listing::Entry| Published {
            name: format!("{name}:{}", entry.path.display()),
            object: entry.id.to_string(),
        };
        Ok(receipts.into_iter().map(published).collect())
    }

    /// Of one that is on the branch.
    pub fn files_in(&self, folder: &Published) -> Result<Committed<'_>> {
        Committed::of_tree(self.objects(), &folder.object.parse()?, MAX_FILES_OF_A_RECEIPT)
    }

    pub fn published(&self, tree: &ObjectId) -> Result<Vec<Published>> {
        let mut list = self.repository.with_refs();
        list.args(["for-each-ref", "--format=%(objectname) %(refname)", &format!("refs/countersign/{tree}/")]);
        let listed = git::output(&mut list)?.map_err(|ended| git::failure("listing refs/countersign", &ended))?;
        // To read only some would be to overlook a failure.
        if listed.lines().count() > MAX_PUBLISHED || listed.lines().any(|line| line.len() > 256) {
            return Err(Error::invalid(
                format!("refs/countersign/{tree}/ holds more than {MAX_PUBLISHED} refs, or one with a long name"),
                "Delete those that `countersign publish` did not write.",
            ));
        }
        let refs = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(refs.map(|(object, name)| Published { name: name.to_owned(), object: object.to_owned() }).collect())
    }

    pub fn files_of(&self, published: &Published) -> Result<Committed<'_>> {
        Committed::of_commit(self.objects(), &published.object.parse()?, MAX_FILES_OF_A_RECEIPT)
    }

    /// When the ref says that its run ended, in Unix time.
    pub fn second_of(&self, published: &Published) -> Option<i64> {
        let commit = published.object.parse().ok()?;
        let record = self.objects().read(|reader| reader.read_at_most(&commit, "commit", MIB)).ok()?;
        let committer = record.split(|&byte| byte == b'\n').find(|line| line.starts_with(b"committer "))?;
        str::from_utf8(committer.rsplit(|&byte| byte == b' ').nth(1)?).ok()?.parse().ok()
    }

    /// It opens no object, so a ref to a damaged one is listed like any other.
    pub fn refs(&self, prefix: &str) -> Result<Refs> {
        let mut list = self.repository.with_refs();
        list.args(["for-each-ref", "--format=%(objectname) %(refname)", prefix]);
        let (listed, complaint) = long_output(&mut list, &format!("listing {prefix}"))?;
        if listed.lines().count() > MAX_REFS {
            return Err(Error::invalid(format!("{prefix} holds more than {MAX_REFS} refs"), "Delete some with git."));
        }
        let refs = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(Refs {
            found: refs.map(|(object, name)| Ok((name.to_owned(), object.parse()?))).collect::<Result<_>>()?,
            unreadable: (!complaint.is_empty()).then(|| format!("git cannot read every ref: {complaint:.1000}")),
        })
    }

    /// Of the commits that these are or tag. Any other object is passed over.
    pub fn trees_of(&self, tips: &[ObjectId]) -> Result<Vec<(CommitId, ObjectId)>> {
        self.trees(tips.iter().map(|tip| format!("{tip}\n")).collect(), &["--no-walk=unsorted"])
    }

    /// Likewise, and of all their ancestors that `base` lacks.
    pub fn trees_since(&self, tips: &[ObjectId], base: Option<&ObjectId>) -> Result<Vec<(CommitId, ObjectId)>> {
        let revisions = tips.iter().map(|tip| format!("{tip}\n")).chain(base.map(|base| format!("^{base}\n")));
        self.trees(revisions.collect(), &[])
    }

    /// For git's standard input. Unlike a pipe, a file cannot fill.
    pub fn as_input(&self, text: &str) -> Result<File> {
        let folder = self.repository.objects.folder();
        let mut file = tempfile::tempfile_in(folder).at(folder)?;
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).at(folder)?;
        Ok(file)
    }

    fn trees(&self, revisions: String, options: &[&str]) -> Result<Vec<(CommitId, ObjectId)>> {
        let mut list = self.repository.with_refs();
        list.args(["rev-list", "--format=%T"]).args(options).arg("--stdin").stdin(self.as_input(&revisions)?);
        let (listed, _) = long_output(&mut list, "reading the history")?;
        let records = listed.split("commit ").filter_map(|record| record.trim_end().split_once('\n'));
        records.map(|(commit, tree)| Ok((commit.parse()?, tree.parse()?))).collect()
    }
}

/// All that git printed, and its complaints. A list that was cut short would pass for a whole one.
fn long_output(command: &mut Command, doing: &str) -> Result<(String, String)> {
    let mut running = Running::start(command, git::PATIENCE * 30).map_err(git::not_started)?;
    let mut listed = Vec::new();
    if let Some(stdout) = running.stdout() {
        stdout.take(MAX_LIST_BYTES + 1).read_to_end(&mut listed).map_err(git::not_started)?;
    }
    if listed.len() as u64 > MAX_LIST_BYTES {
        let why = format!("{doing} failed: the list is over {} MiB", MAX_LIST_BYTES / MIB);
        return Err(Error::invalid(why, "Use git itself on a repository of this size."));
    }
    let (_, ended) = running.finish().map_err(git::not_started)?;
    if !ended.status.success() {
        return Err(git::failure(doing, &ended));
    }
    Ok((String::from_utf8_lossy(&listed).into_owned(), ended.stderr))
}
