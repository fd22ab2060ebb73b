//! Where a local repository keeps its parts, found without running git (see gitrepository-layout(5)).

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::access::{Access, unusable};
use crate::{
    files,
    model::{error::Result, units::KIB},
};

const MAX_OBJECT_FOLDERS: usize = 64;

#[derive(Debug)]
pub struct Layout {
    /// None for a bare repository.
    pub work_tree: Option<PathBuf>,
    pub git: PathBuf,
    /// Differs from `git` in a linked worktree.
    pub common: PathBuf,
    pub objects: PathBuf,
}

impl Layout {
    /// Every part that git will read must be one that the caller may read.
    pub fn find(folder: &Path, access: &Access) -> Result<Self> {
        let (work_tree, git) = folder.ancestors().find_map(repository_at).ok_or_else(|| {
            unusable(
                format!("{} is not inside a git repository", folder.display()),
                "Checks run at a commit: `git init`, `git add .` and `git commit` first.",
            )
        })?;
        if let Some(work_tree) = &work_tree {
            access.resolve(work_tree)?;
        }
        let git = access.resolve(&git)?;
        let common = match lines(&git.join("commondir")).first() {
            Some(line) => access.resolve(&git.join(line))?,
            None => git.clone(),
        };
        let objects = access.resolve(&common.join("objects"))?;
        if matches!(access, Access::Agent { .. }) {
            confine_objects(&objects, access)?;
        }
        Ok(Self { work_tree, git, common, objects })
    }
}

fn repository_at(folder: &Path) -> Option<(Option<PathBuf>, PathBuf)> {
    let dot_git = folder.join(".git");
    if dot_git.join("HEAD").exists() {
        return Some((Some(folder.to_owned()), dot_git));
    }
    if let Some(target) = lines(&dot_git).first().and_then(|line| line.as_os_str().as_bytes().strip_prefix(b"gitdir: "))
    {
        return Some((Some(folder.to_owned()), folder.join(OsStr::from_bytes(target))));
    }
    let bare = folder.join("HEAD").is_file() && folder.join("objects").is_dir() && folder.join("refs").is_dir();
    bare.then(|| (None, folder.to_owned()))
}

/// An object folder can borrow from others, by its alternates or by a link anywhere inside it.
fn confine_objects(objects: &Path, access: &Access) -> Result<()> {
    let mut databases = vec![objects.to_owned()];
    let mut done = 0;
    while let Some(database) = databases.get(done).cloned() {
        done += 1;
        confine_links(&database, 2, access)?;
        let list = database.join("info/alternates");
        let alternates = lines(&list);
        // Git would unquote such a line, and so read a folder other than the one checked here.
        let quoted = alternates.iter().any(|line| line.as_os_str().as_bytes().starts_with(b"\""));
        let unread = alternates.is_empty() && list.metadata().is_ok_and(|file| file.len() > 2);
        if quoted || unread || done > MAX_OBJECT_FOLDERS {
            return Err(unusable(
                format!("{} cannot be followed", list.display()),
                "Run `git repack -a -d` and remove that file.",
            ));
        }
        for line in alternates.iter().filter(|line| !line.as_os_str().as_bytes().starts_with(b"#")) {
            let alternate = access.resolve(&database.join(line))?;
            if !databases.contains(&alternate) {
                databases.push(alternate);
            }
        }
    }
    Ok(())
}

fn confine_links(folder: &Path, depth: u8, access: &Access) -> Result<()> {
    let entries = fs::read_dir(folder)
        .map_err(|cause| unusable(format!("{}: {cause}", folder.display()), "Make it readable."))?;
    for entry in entries.flatten() {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let path = if is_link { access.resolve(&entry.path())? } else { entry.path() };
        if depth > 1 && path.is_dir() {
            confine_links(&path, depth - 1, access)?;
        }
    }
    Ok(())
}

fn lines(file: &Path) -> Vec<PathBuf> {
    let bytes = files::read_bounded(file, 64 * KIB).unwrap_or_default();
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.filter(|line| !line.is_empty()).map(|line| OsStr::from_bytes(line).into()).collect()
}
