//! A snapshot is the commit that `git add -A` would make, made without touching the repository.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
};

use serde_json::{Value, json};

use crate::{
    rig::{Repository, World, text},
    source::{agent, clone, inert::arm, inodes, inspect, plan, repository_at, stored, tripwire, try_plan},
};

fn freeze(world: &World, source: &str) -> Value {
    plan(world, &[source, "--worktree"])
}

fn content(world: &World, plan: &Value, path: &str) -> Option<String> {
    fs::read_to_string(stored(world, plan).join(path)).ok()
}

#[test]
fn a_snapshot_has_the_tree_that_git_add_would_make() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let world = World::new();
        let repository = Repository::init(world.root.join("repo"), &[format]);
        let names = [
            "kept",
            "edited",
            "deleted",
            "mode",
            "to-folder",
            "to-file/a",
            "to-link/a",
            "a.b",
            "a/b",
            "a0",
            "kept.log",
        ];
        repository.commit(&names.map(|name| (name, "old")));
        let parent = repository.commit(&[(".gitignore", "*.log\n")]);
        let at = |path: &str| repository.path.join(path);
        ["deleted", "to-folder"].iter().for_each(|file| fs::remove_file(at(file)).unwrap());
        ["to-file", "to-link"].iter().for_each(|folder| fs::remove_dir_all(at(folder)).unwrap());
        repository.write("staged", "first");
        repository.write("intended", "new");
        repository.git(&["add", "staged"]);
        repository.git(&["add", "-N", "intended"]);
        repository.write(".git/info/exclude", "excluded\n");
        for name in
            ["edited", "staged", "to-folder/a", "to-file", "new/deep/file", "ignored.log", "kept.log", "excluded"]
        {
            repository.write(name, "new");
        }
        repository.write("large", "x".repeat(200_000));
        fs::write(repository.path.join(OsStr::from_bytes(b"caf\xe9\n\"")), "").unwrap();
        fs::set_permissions(at("mode"), PermissionsExt::from_mode(0o700)).unwrap();
        symlink("a", at("to-link")).and_then(|()| symlink("nowhere", at("dangling"))).unwrap();
        nix::unistd::mkfifo(&at("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        let before = inodes(&repository.path);
        let snapshot = freeze(&world, "repo");
        assert_eq!(inodes(&repository.path), before);
        assert_eq!(snapshot["worktree"], json!({"parent": parent}));
        assert_eq!(snapshot["uncommitted_excluded"], false);
        assert_eq!(content(&world, &snapshot, "ignored.log"), None);

        repository.git(&["add", "-A"]);
        assert_eq!(snapshot["tree"], repository.git(&["write-tree"]));
        assert_eq!(freeze(&world, "repo")["digest"], snapshot["digest"], "staging changed the plan");
    }
}

#[test]
fn the_same_edit_in_two_clones_is_one_plan_and_no_edit_is_head_itself() {
    let world = World::new();
    let repositories = [world.repository(&[("file", "old")]), clone(&world, &[], "repo", "other")];
    assert_eq!(freeze(&world, "repo"), plan(&world, &["repo"]));
    repositories[0].git(&["worktree", "add", "-q", "../linked"]);
    let digests = ["repo", "other", "linked"].map(|source| {
        world.write(&format!("{source}/file"), "new");
        freeze(&world, source)["digest"].clone()
    });
    assert_eq!([&digests[1], &digests[2]], [&digests[0]; 2]);
    assert_ne!(digests[0], plan(&world, &["repo", "--rev", "HEAD"])["digest"]);
    assert!(world.cli(&["plan", "repo", "--rev", "HEAD"]).stdout.contains("plan again with --worktree"));
}

#[test]
fn freezing_runs_no_hook_or_filter() {
    let world = World::new();
    let (script, mark) = tripwire(&world);
    let repository = world.repository(&[("same", "1"), ("edited", "1")]);
    arm(&repository, &script);
    repository.write("same", "1");
    repository.write("edited", "2\r\n");
    assert_eq!(content(&world, &freeze(&world, "repo"), "edited").unwrap(), "2\r\n");
    assert!(!mark.exists());
}

#[test]
fn edits_that_git_status_hides_are_taken_and_a_sparse_checkout_stays_whole() {
    let world = World::new();
    let repository = world.repository(&[("assumed", "old"), ("skipped", "old"), ("sparse/file", "old")]);
    repository.git(&["sparse-checkout", "set", "--sparse-index", "other"]);
    assert_eq!(plan(&world, &["repo"])["uncommitted_excluded"], false);
    repository.git(&["update-index", "--assume-unchanged", "assumed"]);
    repository.git(&["update-index", "--skip-worktree", "skipped"]);
    ["assumed", "skipped"].iter().for_each(|name| _ = repository.write(name, "edited"));
    assert!(!repository.path.join("sparse").exists());

    for loose_or_packed in ["count-objects", "repack"] {
        repository.git(&[loose_or_packed]);
        let before = inodes(&repository.path);
        plan(&world, &["repo"]);
        let snapshot = freeze(&world, "repo");
        let found = ["assumed", "skipped", "sparse/file"].map(|path| content(&world, &snapshot, path).unwrap());
        assert_eq!(found, ["edited", "edited", "old"]);
        assert!(inodes(&repository.path) == before, "the repository was touched after {loose_or_packed}");
    }
}

#[test]
fn a_merge_in_conflict_and_a_repository_with_no_commit_can_be_frozen() {
    let world = World::new();
    let repository = Repository::init(world.root.join("repo"), &[]);
    repository.write("file", "first");
    assert_eq!(freeze(&world, "repo")["worktree"], json!({"parent": null}));

    repository.commit(&[]);
    let id = repository.git(&["rev-parse", "HEAD:file"]);
    let stages = format!("0 {id} 0\tfile\n100644 {id} 2\tfile\n100644 {id} 3\tfile\n");
    repository.git_with_input(&["update-index", "--index-info"], stages.as_bytes());
    repository.write("file", "resolved");
    assert_eq!(content(&world, &freeze(&world, "repo"), "file").unwrap(), "resolved");
}

#[test]
fn a_snapshot_keeps_to_the_source_limits_and_needs_a_working_tree() {
    let world = World::new();
    let repository = world.repository(&[("file", "")]);
    let guest = ["repo", "--worktree", "--profile", "guest"];
    let huge = repository.write("huge", "");
    fs::File::options().write(true).open(&huge).unwrap().set_len(1 << 40).unwrap();
    assert!(try_plan(&world, &guest).refused(2, "source_too_large").contains(".gitignore"));
    fs::remove_file(huge).unwrap();
    (1..64).for_each(|number| _ = repository.write(&format!("new-{number}"), ""));
    assert_eq!(plan(&world, &guest)["snapshot"]["files"], 64);
    repository.write("one-more", "");
    try_plan(&world, &guest).refused(2, "source_too_large");

    clone(&world, &["--bare"], "repo", "bare.git");
    assert!(try_plan(&world, &["bare.git", "--worktree"]).refused(2, "invalid_source").contains("no working tree"));
    let both = inspect(&mut agent(&world, "."), json!({"source": "repo", "worktree": true, "rev": "HEAD"}));
    assert_eq!(both["error"], "invalid_argument");
}

#[test]
fn an_agents_snapshot_takes_nothing_from_outside_its_roots() {
    let world = World::new();
    let private = repository_at(&world, "outside", &[("file", "secret")]);
    let repository = repository_at(&world, "root", &[("folder/file", "")]);
    repository.git(&["update-index", "--assume-unchanged", "folder/file"]);
    fs::remove_dir_all(repository.path.join("folder")).unwrap();
    symlink(&private.path, repository.path.join("folder")).unwrap();
    repository.write("borrowed/.git", format!("gitdir: {}/.git\n", private.path.display()));

    let mut client = agent(&world, "root");
    let snapshot = inspect(&mut client, json!({"source": ".", "worktree": true}));
    assert_eq!(
        (&snapshot["snapshot"]["files"], stored(&world, &snapshot).join("folder").is_symlink()),
        (&json!(1), true)
    );

    repository.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        "100644",
        &private.git(&["rev-parse", "HEAD:file"]),
        "aa/outside/file",
    ]);
    let mut index = fs::read(repository.path.join(".git/index")).unwrap();
    let name = memchr::memmem::find(&index, b"aa/outside").unwrap();
    index[name..name + 2].copy_from_slice(b"..");
    repository.write(".git/index", index);
    let refusal = inspect(&mut client, json!({"source": ".", "worktree": true}));
    assert!(text(&refusal["message"]).contains("outside its folder"), "{refusal}");
}
