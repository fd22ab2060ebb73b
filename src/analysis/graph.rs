//! The files of one repository state, and the edges between them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::project::Links;
use crate::{model::ids::ObjectId, source::State};

/// A place in [`Graph::files`].
pub type FileId = usize;

#[derive(Debug)]
pub struct Graph {
    pub state: State,
    /// Every file of the tree, source or not, sorted by path.
    pub files: Vec<File>,
    /// What the source says, sorted: one edge for each pair of files, the first of its strongest kind.
    pub edges: Vec<Edge>,
    /// What a language loads or compiles along with a file, unasked. Only impact follows these.
    pub implied: Vec<Edge>,
    pub unresolved: Vec<Unresolved>,
    pub(super) loaders: Vec<Loader>,
}

/// Stands for an implied edge to every source file in a folder, which would be too many to list.
#[derive(Debug)]
pub struct Loader {
    pub file: FileId,
    pub line: u32,
    pub folder: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct File {
    pub path: String,
    pub blob: ObjectId,
    /// None for a file that is not source in a known language.
    pub language: Option<&'static str>,
    pub lines: u32,
    /// Whether its path marks it as a test, or as something that only tests use.
    pub is_test: bool,
    /// Whether a test runner would find tests in it. In Rust an ordinary file can have some.
    pub has_tests: bool,
    /// A folder; "." is the root.
    pub component: String,
    /// Why some of its edges may be missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// Only in a graph that has had deleted files put back.
    #[serde(skip)]
    pub deleted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub from: FileId,
    pub to: FileId,
    pub kind: EdgeKind,
    /// In `from`. It is 0 where no line says so.
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamedEdge {
    pub from: String,
    pub to: String,
    pub line: u32,
    pub kind: EdgeKind,
}

/// The strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EdgeKind {
    Import,
    /// A name that another file declares, used with no import of its own.
    Reference,
    /// A file's bytes, taken in by the compiler.
    Include,
    /// An import that happens when a function is called, not when the file is loaded.
    Dynamic,
    /// An import that is gone at run time.
    Type,
    /// Rust's `mod name;`.
    Module,
    /// Implied: the two are loaded or compiled together.
    Package,
    /// Implied: a string that names the other file, or a computed import that could.
    Mention,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gap {
    /// Parsed as far as it could be.
    SyntaxError,
    TooLarge,
    NotText,
    /// It overflowed the parser's stack or memory.
    TooComplex,
    TooSlow,
}

/// An import of something that is neither in the tree nor in the language's standard library.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Unresolved {
    pub reason: Reason,
    pub from: String,
    pub line: u32,
    pub specifier: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It points into the repository, where there is no such file.
    Missing,
    /// The program works its target out as it runs.
    Computed,
    /// It names another package.
    External,
}

impl Graph {
    pub(super) fn new(state: State, files: Vec<File>, links: Links) -> Self {
        let Links { mut edges, mut implied, mut unresolved, loaders, .. } = links;
        for list in [&mut edges, &mut implied] {
            list.sort_unstable();
            list.dedup_by_key(|edge| (edge.from, edge.to));
        }
        unresolved.sort_unstable();
        unresolved.dedup();
        Self { state, files, edges, implied, unresolved, loaders }
    }

    pub fn find(&self, path: &str) -> Option<FileId> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok()
    }

    /// The file at `path`, or all those in that folder. The root is "".
    pub fn under(&self, path: &str) -> impl Iterator<Item = FileId> + use<> {
        let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
        let start = self.files.partition_point(|file| file.path < folder);
        let count = self.files[start..].partition_point(|file| file.path.starts_with(&folder));
        self.find(path).into_iter().chain(start..start + count)
    }

    pub fn named(&self, edge: &Edge) -> NamedEdge {
        let (from, to) = (self.files[edge.from].path.clone(), self.files[edge.to].path.clone());
        NamedEdge { from, to, line: edge.line, kind: edge.kind }
    }
}

impl EdgeKind {
    pub fn is_implied(self) -> bool {
        self >= Self::Package
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Import => "import",
            Self::Reference => "reference",
            Self::Include => "include",
            Self::Dynamic => "dynamic",
            Self::Type => "type",
            Self::Module => "module",
            Self::Package => "package",
            Self::Mention => "mention",
        }
    }
}

impl Gap {
    pub fn describe(self) -> &'static str {
        match self {
            Self::SyntaxError => "has a syntax error, and was read as far as it could be",
            Self::TooLarge => "is larger than 4 MiB",
            Self::NotText => "is not text",
            Self::TooComplex => "is nested too deeply or has too many names",
            Self::TooSlow => "took too long to parse",
        }
    }
}
