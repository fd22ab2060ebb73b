//! Whether a project's build backend must run before its tests, which costs time in every check.

use super::{package::Package, suite::Suite};
use crate::ecosystems::{Project, suites};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Install {
    /// The command cannot import the project as it lies.
    Always,
    IfRequired,
}

impl Install {
    pub fn always_if(cannot_import: bool) -> Self {
        if cannot_import { Self::Always } else { Self::IfRequired }
    }
}

/// Its tests could not work from the files alone.
pub fn is_required(project: &Project, package: &Package, suite: &Suite, imports_docs: bool) -> bool {
    let asks_for_metadata = |path: &String| {
        let text = project.glance(path).to_ascii_lowercase().replace('_', "-").replace('\'', "\"");
        let own = format!("\"{}\"", package.name.as_deref().unwrap_or_default());
        (text.contains("importlib") && text.contains("metadata") || text.contains("pkg-resources"))
            && ["version(", "distribution(", "metadata("].iter().any(|call| {
                [own.as_str(), "--name--", "--package--"].iter().any(|name| text.contains(&format!("{call}{name}")))
            })
    };
    package.must_be_built
        || package.scripts.iter().take(32).any(|script| suite.starts(script))
        || project
            .files(|name| name.ends_with(".py"))
            .iter()
            .filter(|path| imports_docs || !path.starts_with("doc"))
            .any(asks_for_metadata)
}

/// Whether its code or tests start another Python, which finds the project from another folder only if it is installed.
pub fn starts_python(project: &Project) -> bool {
    let is_code =
        |path: &&String| path.contains('/') && !["doc", "scripts/", "tools/"].iter().any(|it| path.starts_with(it));
    let files = suites::own_files(project, |name| name.ends_with(".py"));
    files.iter().filter(is_code).any(|path| {
        let text = project.glance(path);
        // Such a test starts a program, which may be Python's, away from the root.
        let leaves_the_root = path.contains("test") && (text.contains("chdir(") || text.contains("cwd="));
        text.contains("sys.executable") || leaves_the_root && text.contains("subprocess")
    })
}
