//! The third-party packages that a check needs, as far as a project's files say.
//! Every folder here is relative to the root of the repository.

use countersign_format::plan::dependencies::{EcosystemName, Remote};
use serde::{Deserialize, Serialize};

use super::shell;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    Python(PythonNeed),
    Node(NodeNeed),
    /// The folder of the workspace's, or the lone package's, `Cargo.toml`.
    Cargo {
        folder: String,
        /// The git repositories that its manifests name, each pinned.
        repositories: Vec<String>,
        /// It has a lockfile, which Cargo is to follow exactly.
        is_locked: bool,
    },
    /// The folder of `go.mod`. Named with no dependency too, for the compiled standard library.
    Go {
        folder: String,
    },
    /// The folder of the topmost `pom.xml`.
    Maven {
        folder: String,
        other_indexes: Vec<OtherIndex>,
    },
    Conda(CondaNeed),
}

impl Need {
    pub fn ecosystem(&self) -> EcosystemName {
        match self {
            Self::Python(_) => EcosystemName::Python,
            Self::Node(_) => EcosystemName::Node,
            Self::Cargo { .. } => EcosystemName::Cargo,
            Self::Go { .. } => EcosystemName::Go,
            Self::Maven { .. } => EcosystemName::Maven,
            Self::Conda(need) if need.is_of_toolchains => EcosystemName::Toolchains,
            Self::Conda(_) => EcosystemName::Conda,
        }
    }

    /// Where the project takes packages from, beside or in place of the public registry.
    pub fn other_indexes(&self) -> &[OtherIndex] {
        match self {
            Self::Python(need) => &need.other_indexes,
            Self::Node(need) => &need.other_indexes,
            Self::Maven { other_indexes, .. } => other_indexes,
            _ => &[],
        }
    }

    /// Adds this to a list that holds one need for each ecosystem.
    pub(super) fn join(self, needs: &mut Vec<Self>) {
        let same = needs.iter_mut().find(|known| known.ecosystem() == self.ecosystem());
        match (same, self) {
            (Some(Self::Python(known)), Self::Python(mut more)) => {
                more.requirements.retain(|requirement| !known.requirements.contains(requirement));
                known.requirements.extend(more.requirements);
                more.direct.retain(|direct| !known.direct.contains(direct));
                known.direct.extend(more.direct);
                known.refused.extend(more.refused);
                known.is_complete &= more.is_complete;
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
    /// Versions that hold whatever any package asks for.
    pub overrides: Vec<String>,
    pub direct: Vec<Direct>,
    /// Packages that the project takes from a place that nothing pins. No registry's namesake may stand in for one.
    pub refused: Vec<String>,
    /// The requirements are all that may be installed, whatever they ask for.
    pub is_complete: bool,
    /// The file that the constraints came from, when they pin every version.
    pub lockfile: Option<String>,
    /// The repository's own packages. No published copy of one may stand in for it.
    pub own: Vec<OwnPackage>,
    pub other_indexes: Vec<OtherIndex>,
}

/// A Python package that comes from no registry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Direct {
    /// None where only the package itself can say.
    pub name: Option<String>,
    pub source: DirectSource,
    /// The package's folder in a git repository.
    pub subdirectory: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum DirectSource {
    /// A wheel or a source archive of the repository.
    Committed(String),
    /// With the commit, or the file's hash as `ALGORITHM:HEX`.
    Remote(Remote, String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CondaNeed {
    /// Toolchains have a layer of their own, as download stages run them.
    pub is_of_toolchains: bool,
    /// Each a name, and perhaps a version or a range.
    pub packages: Vec<String>,
    /// What a check is to take from these, and not from the host.
    pub programs: Vec<String>,
    /// The project named some of them, perhaps for their headers and libraries.
    pub shows_libraries: bool,
    /// This Go uses no C compiler unless it is told of one, and would then pass over the tests that need it.
    pub go_may_use_c: bool,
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
    /// The npm scope, or the Python package, that it is for.
    pub scope: Option<String>,
    /// A lockfile has the hash of all that comes from it, so it may be asked though it is none of the operator's.
    pub is_pinned: bool,
}

impl OtherIndex {
    pub fn only(address: &str, from: String) -> Self {
        Self { address: address.to_owned(), from, is_exclusive: true, scope: None, is_pinned: false }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// Such as `idna==3.10`, with a marker if the lock has one.
    pub requirement: String,
    /// Of the files that the lock accepts, each as `ALGORITHM:HEX`. Empty accepts any.
    pub hashes: Vec<String>,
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
    /// Those of npm's with which CI installs.
    pub options: Vec<String>,
    /// It has a lockfile, which the manager is to follow exactly.
    pub is_locked: bool,
    pub other_indexes: Vec<OtherIndex>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeManager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
}

impl NodeManager {
    pub fn named(program: &str) -> Option<Self> {
        [Self::Npm, Self::Pnpm, Self::Yarn, Self::Bun].into_iter().find(|manager| manager.program() == program)
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }

    /// Runs a script of the package in `folder`.
    pub(super) fn command(self, folder: &str, script: &str) -> Vec<String> {
        let folder_option = match self {
            Self::Npm => "--prefix",
            Self::Pnpm => "--dir",
            Self::Yarn => "--cwd",
            Self::Bun => return shell::words(&["bun", "run", "--cwd", folder, script]),
        };
        shell::words(&[self.program(), folder_option, folder, "run", script])
    }
}
