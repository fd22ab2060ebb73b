//! Submodules come at their pinned commits when those are at hand, and are named when they are not.

use std::fs;

use serde_json::{Value, json};

use super::{agent, clone, gaps, inert::arm, inodes, inspect, plan, repository_at, stored, tripwire, try_plan};
use crate::rig::{Repository, World};

/// `repo` has `vendor/lib`, which has `inner`.
fn world() -> (World, Repository) {
    let world = World::new();
    let add = |to: &Repository, from: &Repository, path: &str| {
        let allowed = ["-c", "protocol.file.allow=always", "submodule", "--quiet"];
        to.git(&[&allowed[..], &["add", from.path.to_str().unwrap(), path]].concat());
        to.git(&[&allowed[..], &["update", "--init", "--recursive"]].concat());
        to.commit(&[]);
    };
    let (library, repository) = (repository_at(&world, "library", &[("file", "pinned")]), world.repository(&[]));
    add(&library, &repository_at(&world, "inner", &[("file", "innermost")]), "inner");
    add(&repository, &library, "vendor/lib");
    (world, repository)
}

fn content(world: &World, plan: &Value, path: &str) -> Option<String> {
    fs::read_to_string(stored(world, plan).join("vendor/lib").join(path)).ok()
}

#[test]
fn one_commit_is_two_plans_with_and_without_its_submodules() {
    let (world, repository) = world();
    clone(&world, &[], "repo", "without");
    let before = inodes(&repository.path);
    let [without, with, without_again] = ["without", "repo", "without"].map(|source| plan(&world, &[source]));
    assert_eq!(inodes(&repository.path), before);
    assert_eq!(without, without_again);
    assert_eq!(with["commit"], without["commit"]);
    assert_eq!(gaps(&without, "submodule"), ["vendor/lib"]);
    assert!(without["gaps"][0]["reason"].to_string().contains("git submodule update --init"));
    assert_eq!(content(&world, &without, "file"), None);
    assert_eq!((&with["gaps"], &with["uncommitted_excluded"]), (&json!([]), &json!(false)));
    assert_eq!(content(&world, &with, "inner/file").unwrap(), "innermost");

    repository.git(&["submodule", "deinit", "--all"]);
    assert_eq!(plan(&world, &["repo"]), with);
}

#[test]
fn work_inside_a_submodule_is_warned_of_or_frozen_and_its_configuration_is_not_obeyed() {
    let (world, repository) = world();
    let inner = Repository { path: repository.path.join("vendor/lib/inner") };
    inner.write("file", "edited");
    let committed = plan(&world, &["repo", "--rev", "HEAD"]);
    assert_eq!(committed["uncommitted_excluded"], true);
    assert_eq!(content(&world, &committed, "inner/file").unwrap(), "innermost");

    let (script, mark) = tripwire(&world);
    let unlisted = repository_at(&world, "repo/vendor/lib/unlisted", &[("file", "1")]);
    arm(&unlisted, &script);
    unlisted.write("file", "2");
    let frozen = plan(&world, &["repo", "--worktree"]);
    let found = ["file", "inner/file", "unlisted/file"].map(|path| content(&world, &frozen, path).unwrap());
    assert_eq!(found, ["pinned", "edited", "2"]);
    assert!(!mark.exists());
}

#[test]
fn a_submodule_counts_against_the_limits_and_must_lie_under_the_roots() {
    let (world, repository) = world();
    let elsewhere = clone(&world, &[], "repo", "root/repo");
    elsewhere.write("vendor/lib/.git", format!("gitdir: {}/library/.git\n", world.root.display()));
    assert_eq!(content(&world, &plan(&world, &["root/repo", "--rev", "HEAD"]), "file").unwrap(), "pinned");
    let confined = inspect(&mut agent(&world, "root"), json!({"source": "repo", "rev": "HEAD"}));
    assert!(gaps(&confined, "submodule") == ["vendor/lib"] && content(&world, &confined, "file").is_none());

    Repository { path: repository.path.join("vendor/lib") }.commit(&[("large", &"x".repeat(300_000))]);
    repository.commit(&[]);
    try_plan(&world, &["repo", "--profile", "guest"]).refused(2, "source_too_large");
}
