//! Which sources a caller may name.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use countersign_fetch::Guard;
use countersign_format::{
    error::{Code, Error, Result},
    ids::CommitId,
    plan::{Tag, Worktree},
    run::Origin,
};
use countersign_git::{FOLDER_OR_URL, Reach, unusable};
use countersign_host::programs::SearchPath;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Depot;

const MAX_SOURCE_BYTES: usize = 4096;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Access {
    /// A person at their own terminal, who can read all that we can.
    Operator,
    /// `roots` are canonical, and a relative path is taken from the first.
    Agent { roots: Vec<PathBuf>, hosts: Vec<String> },
    /// Whoever calls the service: an agent in all else, and behind the fetch guard.
    Served(Served),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Served {
    pub roots: Vec<PathBuf>,
    pub guard: Guard,
    /// Whether its plans may use packages that the operator's logins fetch, or once fetched.
    pub registries: bool,
    pub is_a_visitor: bool,
    /// The commit that came with the request. It stands for whatever source is named.
    #[serde(skip)]
    pub parcel: Option<Arc<Parcel>>,
    /// What its sender has sent before, which it may leave out.
    pub depot: Option<Depot>,
}

#[derive(Debug)]
pub enum Location {
    /// Canonical.
    Folder(PathBuf),
    Url(Url),
}

pub struct Parcel {
    pub label: Label,
    /// The commit, its trees and its files, as a git pack.
    pub pack: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    pub commit: CommitId,
    pub worktree: Option<Worktree>,
    /// A second commit in the pack. Whether the change began there is for `verify` to judge.
    pub base: Option<CommitId>,
    /// Further commits in the pack.
    pub submodules: Vec<CommitId>,
    /// The nearest tags of the commit and its base. Like `origin`, they are only the sender's word.
    pub tags: Vec<(CommitId, Tag)>,
    pub origin: Origin,
}

impl Access {
    pub fn locate(&self, source: &str) -> Result<Location> {
        if source.is_empty() || source.len() > MAX_SOURCE_BYTES {
            return Err(unusable(format!("a source must be from 1 to {MAX_SOURCE_BYTES} bytes long"), FOLDER_OR_URL));
        }
        if self.is_remote(source) {
            return self.url(source).map(Location::Url);
        }
        let folder = self.resolve(&self.path_of(source))?;
        if !folder.is_dir() {
            return Err(unusable(format!("{} is not a folder", folder.display()), FOLDER_OR_URL));
        }
        Ok(Location::Folder(folder))
    }

    pub fn locate_file(&self, path: &str) -> Result<PathBuf> {
        self.resolve(&self.path_of(path))
    }

    /// For what reads a repository in place.
    pub fn local_folder(&self, source: &str) -> Result<PathBuf> {
        match (!self.is_remote(source)).then(|| self.locate(source)).transpose()? {
            Some(Location::Folder(folder)) => Ok(folder),
            _ => Err(unusable("a URL cannot be analysed".to_owned(), "Clone it first and give the folder.")),
        }
    }

    /// Git's rule for `host:path` is a colon before the first slash.
    pub fn is_remote(&self, source: &str) -> bool {
        source.split('/').next().is_some_and(|start| start.contains(':')) && !self.path_of(source).exists()
    }

    /// Under roots, `..` is taken by the letter. On the disk it would tell whether the folder before it exists.
    fn path_of(&self, source: &str) -> PathBuf {
        let Some(roots) = self.roots() else { return source.into() };
        let mut path = PathBuf::new();
        for part in roots.first().map_or_else(|| source.into(), |root| root.join(source)).components() {
            if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
        }
        path
    }

    /// Whether the caller could have planned `source`, which may since have been removed.
    pub fn covers(&self, source: &str) -> bool {
        if source.starts_with('/') {
            self.contains(Path::new(source))
        } else {
            !self.is_agent() || self.url(source).is_ok()
        }
    }

    pub fn parcel(&self) -> Option<&Parcel> {
        self.served()?.parcel.as_deref()
    }

    pub fn may_use_registries(&self) -> bool {
        self.served().is_none_or(|served| served.registries)
    }

    pub fn is_a_visitor(&self) -> bool {
        self.served().is_some_and(|served| served.is_a_visitor)
    }

    pub fn is_served(&self) -> bool {
        self.served().is_some()
    }

    pub(super) fn served(&self) -> Option<&Served> {
        if let Self::Served(served) = self { Some(served) } else { None }
    }

    /// None for the operator, who is not confined to any.
    pub fn roots(&self) -> Option<&[PathBuf]> {
        match self {
            Self::Operator => None,
            Self::Agent { roots, .. } | Self::Served(Served { roots, .. }) => Some(roots),
        }
    }

    fn contains(&self, real: &Path) -> bool {
        self.roots().is_none_or(|roots| roots.iter().any(|root| real.starts_with(root)))
    }

    fn url(&self, source: &str) -> Result<Url> {
        // The text is left out of these two messages, as it may hold a password.
        let url = Url::parse(source).ok().filter(|url| url.scheme() == "https");
        let url = url.ok_or_else(|| unusable("only public https URLs can be fetched".to_owned(), CLONE_FIRST))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(unusable(
                "a URL with credentials, a query or a fragment is not fetched".to_owned(),
                CLONE_FIRST,
            ));
        }
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        match self {
            Self::Agent { hosts, .. } if !hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host)) => {
                Err(Error::new(
                    Code::HostNotAllowed,
                    format!("{host} is not a host that an agent may fetch from"),
                    "Clone it under a permitted root, or ask the operator to add it to `agent_hosts`.",
                ))
            }
            Self::Served(served) => served.guard.admit(&url).map(|()| url),
            _ => Ok(url),
        }
    }
}

pub(super) const CLONE_FIRST: &str = "For a private or SSH remote, clone it first and give the folder.";

impl Reach for Access {
    /// The canonical form of a permitted path. Of any other path an agent learns nothing, not even that it exists.
    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        // A dangling link has no canonical form, so it is refused just like one that leads outside.
        let nearest = || path.ancestors().find(|above| above.symlink_metadata().is_ok())?.canonicalize().ok();
        let climbs = || path.components().any(|part| part == Component::ParentDir);
        match (path.canonicalize(), self) {
            (Ok(real), _) if self.contains(&real) => Ok(real),
            (Err(cause), Self::Operator) => Err(unusable(format!("{}: {cause}", path.display()), FOLDER_OR_URL)),
            (Err(cause), _) if !climbs() && nearest().is_some_and(|above| self.contains(&above)) => {
                Err(unusable(format!("{}: {cause}", path.display()), FOLDER_OR_URL))
            }
            (_, Self::Served(_)) => Err(Error::new(
                Code::PathNotAllowed,
                format!("{} is not under a root that this service offers", path.display()),
                "The operator can list folders in `service.roots`. A plan can also be of a public https URL.",
            )),
            _ => Err(Error::new(
                Code::PathNotAllowed,
                format!("{} is not under a permitted root", path.display()),
                "The operator can add one with `countersign mcp --root DIR`. A repository's git folder must lie under one too.",
            )),
        }
    }

    fn is_agent(&self) -> bool {
        self.roots().is_some()
    }

    /// Where the caller's programs may come from, when `source` holds the folders of a repository.
    fn search_path(&self, source: &[&Path]) -> SearchPath {
        let search_path = SearchPath::outside(source.iter().copied());
        match self.roots() {
            None => search_path,
            Some(roots) if self.parcel().is_some() => {
                search_path.and_work_trees_under(roots).and_what_others_can_write()
            }
            Some(roots) => search_path.and_work_trees_under(roots),
        }
    }
}
