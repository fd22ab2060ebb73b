//! Reading a repository on this machine, without writing to it or obeying its configuration.

use std::{
    env, fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use super::{
    access::Access,
    git::{self, Git},
    layout::Layout,
    objects::ObjectDatabase,
};
use crate::{
    files,
    model::{
        error::{AtPath, Code, Error, Result},
        ids::CommitId,
        units::MIB,
    },
    owner::Owner,
    programs::SearchPath,
};

/// Settings that say how files were checked out. None of them can name a program.
const CHECKOUT_SETTINGS: &str = r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|excludesfile|sparsecheckout)$";

pub struct Repository {
    layout: Layout,
    folder: PathBuf,
    git: Git,
}

impl Repository {
    pub fn open(folder: &Path, access: &Access) -> Result<Self> {
        let layout = Layout::find(folder, access)?;
        let inside = layout.work_tree.as_ref().and_then(|top| folder.strip_prefix(top).ok());
        let folder = inside.filter(|inside| !inside.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned();
        Ok(Self { git: Git::find(&search_path(&layout))?, layout, folder })
    }

    /// The folder that was named, relative to the root.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn search_path(&self) -> SearchPath {
        search_path(&self.layout)
    }

    /// The commit, the objects behind it, and whether the working tree differs from HEAD.
    pub fn read(&self, revision: &str, owner: &Owner) -> Result<(CommitId, ObjectDatabase, bool)> {
        let (commit, settings) = thread::scope(|scope| {
            let settings = scope.spawn(|| self.checkout_settings());
            (self.resolve(revision), settings.join().unwrap_or_default())
        });
        let commit = commit?;
        let head = if revision == "HEAD" { Some(commit.clone()) } else { self.resolve("HEAD").ok() };
        let objects = ObjectDatabase::borrowing(&self.git, &self.layout.objects, &commit, owner)?;
        let dirty = match &self.layout.work_tree {
            Some(work_tree) => self.is_dirty(work_tree, head.as_ref(), &settings, &objects)?,
            None => false,
        };
        Ok((commit, objects, dirty))
    }

    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        let mut command = self.git.command(&self.layout.git);
        command.args(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]);
        match git::output(&mut command)? {
            Ok(id) if !id.starts_with('^') => id.try_into(),
            Err(ended) if ended.status.code() != Some(1) => Err(git::failure("reading the repository", &ended)),
            _ if revision == "HEAD" => {
                Err(Error::new(Code::UnknownRevision, "the repository has no commit yet", "Commit first."))
            }
            _ => Err(Error::new(
                Code::UnknownRevision,
                format!("\"{revision}\" is not a commit of this repository"),
                "Check the spelling, or `git fetch` it first.",
            )),
        }
    }

    fn checkout_settings(&self) -> Vec<String> {
        let mut command = self.git.command(&self.layout.git);
        let listed = git::output(with_home(&mut command).args(["config", "--null", "--get-regexp", CHECKOUT_SETTINGS]));
        let listed = listed.ok().and_then(Result::ok).unwrap_or_default();
        listed.split_terminator('\0').map(|setting| setting.replacen('\n', "=", 1)).collect()
    }

    /// `git status` runs the filters that a repository configures. So it is run from a git folder of
    /// ours, which shares the user's index and objects and configures none. In doubt, the tree is dirty.
    fn is_dirty(
        &self,
        work_tree: &Path,
        head: Option<&CommitId>,
        settings: &[String],
        objects: &ObjectDatabase,
    ) -> Result<bool> {
        let Some(head) = head else { return Ok(true) };
        let ours = objects.folder();
        fs::write(ours.join("HEAD"), format!("{head}\n")).at(ours)?;
        fs::create_dir(ours.join("info")).at(ours)?;
        copy_if_there(&self.layout.common.join("info/exclude"), &ours.join("info/exclude"))?;
        for entry in fs::read_dir(&self.layout.git).into_iter().flatten().flatten() {
            if entry.file_name().as_bytes().starts_with(b"sharedindex.") {
                copy_if_there(&entry.path(), &ours.join(entry.file_name()))?;
            }
        }
        let mut status = objects.command();
        with_home(&mut status).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(work_tree);
        status.env("GIT_WORK_TREE", work_tree).env("GIT_INDEX_FILE", self.layout.git.join("index"));
        status.args(settings.iter().flat_map(|setting| ["-c", setting]));
        // Looking inside a submodule would mean running git under the submodule's configuration.
        status.args(["status", "--porcelain", "--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty"]);
        Ok(!git::output(&mut status)?.is_ok_and(|changes| changes.is_empty()))
    }
}

fn search_path(layout: &Layout) -> SearchPath {
    SearchPath::outside(Some(layout.work_tree.as_ref().unwrap_or(&layout.git)))
}

/// Lets git find the user's own list of ignored files.
fn with_home(command: &mut Command) -> &mut Command {
    command.envs(["HOME", "XDG_CONFIG_HOME"].into_iter().filter_map(|name| Some((name, env::var_os(name)?))))
}

fn copy_if_there(from: &Path, to: &Path) -> Result<()> {
    files::read_bounded(from, 256 * MIB).map_or(Ok(()), |bytes| fs::write(to, bytes).at(to))
}
