//! What `countersign_inspect` gives of a plan. The human who approves it is shown the plan itself, never this.

use serde_json::Value;

use super::{
    cutting::{self, keep_only, note, remove, remove_empty},
    size,
};

const TARGET_BYTES: usize = 2_000;

/// Each is taken only while the plan is too large. None takes a command, a gap, a warning or why a check is blocked.
const STEPS: [fn(&mut Value); 6] = [
    |plan| {
        remove(plan, "", &["test_files", "tests_import_a_runner"]);
        remove(plan, "base", &["tree", "code", "tests", "diffs"]);
        keep_only(plan, "base.trials", &["kind"]);
        remove(plan, "checks", &["gap_if_skipping", "runner"]);
    },
    |plan| ["checks", "dependencies", "toolchains", "base"].into_iter().for_each(|path| remove_empty(plan, path)),
    |plan| remove(plan, "", &["mounts", "environment"]),
    |plan| {
        remove(plan, "dependencies", &["key", "environment", "path", "binds", "programs", "rests_on"]);
        keep_only(plan, "dependencies.fetch", &["requested"]);
        remove(plan, "checks.scripts", &["text"]);
        remove(plan, "checks", &["declared"]);
    },
    |plan| {
        remove(plan, "", &["profile_sha256", "git_folder", "folder_name"]);
        remove(plan, "toolchains", &["sha256"]);
        remove(plan, "affected", &["left_out"]);
    },
    |plan| {
        remove(plan, "", &["snapshot", "tree"]);
        remove(plan, "toolchains", &["path"]);
        remove(plan, "checks", &["origin", "program", "scripts", "ok_exit_codes", "dependencies", "reports"]);
    },
];

pub fn shorten(plan: &mut Value) {
    for step in STEPS {
        if size(plan) <= TARGET_BYTES {
            break;
        }
        step(plan);
        note(plan, "Details were left out. countersign_plan gives the whole plan.");
    }
    fit(plan);
}

pub fn fit(plan: &mut Value) {
    let digest = plan["digest"].as_str().unwrap_or_default();
    let rest = format!("`countersign show {digest:.12} --json` gives it whole; at a service, GET /v1/plans/{digest}.");
    cutting::fit(plan, &rest);
}
