//! The adapters that go into a check's test runners, and report each test down a pipe of their own.
//!
//! Those for Python and Node are scripts that the interpreter loads as it starts. Those for compiled runners are
//! countersign itself, standing between a tool and the test programs that it starts. None changes the declared command.

mod cargo;
mod ctest;
mod go;
mod libtest;
mod program;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::program::{ARGUMENT, main};
use crate::model::{
    ids::Sha256,
    paths,
    plan::{Environment, Step},
};

pub const FOLDER: &str = "/run/countersign";
pub const RESULTS: &str = "/run/countersign/results";
/// Adapters are silent without it, and a runner takes it away from its tests.
const RESULTS_VARIABLE: &str = "TEST_RESULTS_PIPE";
/// In `FOLDER`.
pub const EXECUTABLE: &str = "bin/countersign-adapter";
/// The programs that `EXECUTABLE` stands in for.
pub const WRAPPED: [&str; 3] = ["cargo", "go", "ctest"];

/// Python runs each line of such a file in its `site-packages` that starts with `import`.
pub const PYTHON_HOOK_FILE: &str = "countersign.pth";
pub const PYTHON_HOOK: &str = r#"import os; 'TEST_RESULTS_PIPE' in os.environ and exec("with open('/run/countersign/python/sitecustomize.py') as hook: exec(hook.read(), {})")
"#;

const SCRIPTS: [(&str, &str); 8] = [
    ("python/sitecustomize.py", include_str!("python/sitecustomize.py")),
    ("python/adapter.py", include_str!("python/adapter.py")),
    ("node/preload.cjs", include_str!("node/preload.cjs")),
    ("node/session.cjs", include_str!("node/session.cjs")),
    ("node/node-test.cjs", include_str!("node/node-test.cjs")),
    ("node/jest.cjs", include_str!("node/jest.cjs")),
    ("node/mocha.cjs", include_str!("node/mocha.cjs")),
    ("node/vitest.mjs", include_str!("node/vitest.mjs")),
];
const NODE_STAND_IN: &str = include_str!("node/node.sh");

/// The adapters of one check.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kit {
    /// The programs that the check has, and that get a stand-in first on its PATH: `node`, and any of `WRAPPED`.
    pub stand_ins: Vec<String>,
}

/// Of the adapters' own text, so that a plan covers it.
pub fn sha256() -> Sha256 {
    let scripts = SCRIPTS.map(|(_, text)| text).concat();
    Sha256::of([&scripts, NODE_STAND_IN, PYTHON_HOOK].concat().as_bytes())
}

impl Kit {
    pub fn needs_the_executable(&self) -> bool {
        WRAPPED.iter().any(|program| self.has(program))
    }

    /// Each name in `FOLDER` with its text, for a check that finds that folder below `base`.
    pub fn files(&self, base: &Path) -> Vec<(String, String)> {
        let mut files: Vec<_> = SCRIPTS.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
        if self.has("node") {
            files.push(("bin/node".to_owned(), NODE_STAND_IN.to_owned()));
        }
        if self.needs_the_executable() {
            let executable = base.join(FOLDER.trim_start_matches('/')).join(EXECUTABLE);
            let wrapped = WRAPPED.into_iter().filter(|program| self.has(program));
            for name in wrapped.chain(program::HELPERS) {
                files.push((format!("bin/{name}"), format!("#!{} {ARGUMENT}\n", executable.display())));
            }
        }
        files
    }

    /// Adds to what the check has set. `base` is empty, unless the check has no root of its own.
    pub fn set_variables(&self, env: &mut Environment, base: &str) {
        let mut add = |name: &str, ours: String, separator: &str| {
            let theirs = env.remove(name).map(|theirs| format!("{separator}{theirs}"));
            env.insert(name.to_owned(), ours + &theirs.unwrap_or_default());
        };
        add("NODE_OPTIONS", format!("--require={base}{FOLDER}/node/preload.cjs"), " ");
        if !self.stand_ins.is_empty() {
            add("PATH", format!("{base}{FOLDER}/bin"), ":");
        }
        if !base.is_empty() {
            // With no root of its own, the check has no `site-packages` of ours to hold the hook.
            add("PYTHONPATH", format!("{base}{FOLDER}/python"), ":");
        }
        env.insert(RESULTS_VARIABLE.to_owned(), format!("{base}{RESULTS}"));
    }

    /// A command whose program the plan has fixed is not looked for on PATH, and would pass its stand-in by.
    pub fn route(&self, step: &mut Step) {
        let name = paths::name(&step.program);
        if step.program.starts_with('/') && WRAPPED.contains(&name) && self.has(name) {
            let adapter = paths::name(EXECUTABLE).to_owned();
            let program = std::mem::replace(&mut step.program, adapter.clone());
            step.argv.splice(..1, [adapter, ARGUMENT.to_owned(), program]);
        }
    }

    fn has(&self, program: &str) -> bool {
        self.stand_ins.iter().any(|name| name == program)
    }
}
