//! The third-party packages that a check needs, as far as a project's files say.
//! Every folder here is relative to the root of the repository.

use serde::{Deserialize, Serialize};

use super::shell;
use crate::model::dependencies::Ecosystem;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    Python(PythonNeed),
    Node(NodeNeed),
    /// The folder of the workspace's, or the lone package's, `Cargo.toml`.
    Cargo {
        folder: String,
    },
    /// The folder of `go.mod`. Named with no dependency too, for the compiled standard library.
    Go {
        folder: String,
    },
}

impl Need {
    pub fn ecosystem(&self) -> Ecosystem {
        match self {
            Self::Python(_) => Ecosystem::Python,
            Self::Node(_) => Ecosystem::Node,
            Self::Cargo { .. } => Ecosystem::Cargo,
            Self::Go { .. } => Ecosystem::Go,
        }
    }

    /// Where the project takes packages from, beside or in place of the public registry.
    pub fn other_indexes(&self) -> &[OtherIndex] {
        match self {
            Self::Python(need) => &need.other_indexes,
            Self::Node(need) => &need.other_indexes,
            Self::Cargo { .. } | Self::Go { .. } => &[],
        }
    }

    /// Adds this to a list that holds one need for each ecosystem.
    pub(super) fn join(self, needs: &mut Vec<Self>) {
        let same = needs.iter_mut().find(|known| known.ecosystem() == self.ecosystem());
        match (same, self) {
            (Some(Self::Python(known)), Self::Python(mut more)) => {
                more.requirements.retain(|requirement| !known.requirements.contains(requirement));
                known.requirements.extend(more.requirements);
                known.other_indexes.extend(more.other_indexes);
                known.lockfile.take_if(|_| more.lockfile.is_none());
                for own in &mut known.own {
                    own.install |= more.own.iter().any(|other| other.folder == own.folder && other.install);
                }
            }
            (Some(_), _) => {}
            (None, need) => needs.push(need),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonNeed {
    /// PEP 508, by name only: never a URL, a path or an option.
    pub requirements: Vec<String>,
    /// Versions to hold to, if those packages are installed at all.
    pub constraints: Vec<Pin>,
    /// The file that the constraints came from, when they pin every version.
    pub lockfile: Option<String>,
    /// The repository's own packages. No published copy of one may stand in for it.
    pub own: Vec<OwnPackage>,
    pub other_indexes: Vec<OtherIndex>,
}

/// A registry that a project names. Anyone may hold the same package's name in another, so none may stand in for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OtherIndex {
    /// As it is written, so it may hold a login.
    pub address: String,
    /// The file that names it.
    pub from: String,
    /// Else the project itself searches other registries too.
    pub is_exclusive: bool,
    /// The npm scope that it is for.
    pub scope: Option<String>,
}

impl OtherIndex {
    pub fn only(address: &str, from: String) -> Self {
        Self { address: address.to_owned(), from, is_exclusive: true, scope: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// Such as `idna==3.10`, with a marker if the lock has one.
    pub requirement: String,
    /// Of the files that the lock accepts, in hex. Empty accepts any.
    pub sha256: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwnPackage {
    pub name: String,
    pub folder: String,
    /// Whether its build backend must run before the tests; the backend is then among the requirements.
    pub install: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeNeed {
    /// The folder of the workspace's, or the lone package's, `package.json`.
    pub folder: String,
    /// The workspace's other packages.
    pub members: Vec<String>,
    pub manager: NodeManager,
    /// From `packageManager` or the lockfile's format. It starts with a digit, so it is never a URL or a path.
    pub manager_version: Option<String>,
    pub other_indexes: Vec<OtherIndex>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeManager {
    Npm,
    Pnpm,
    Yarn,
}

impl NodeManager {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
        }
    }

    /// Runs a script of the package in `folder`.
    pub(super) fn command(self, folder: &str, script: &str) -> Vec<String> {
        let folder_option = match self {
            Self::Npm => "--prefix",
            Self::Pnpm => "--dir",
            Self::Yarn => "--cwd",
        };
        shell::words(&[self.program(), folder_option, folder, "run", script])
    }
}
