//! An agent reads nothing outside its roots, and learns nothing about what is there.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use super::{agent, clone, inspect, plan, repository_at, try_plan};
use crate::rig::{Repository, World, text};

const SECRET: &str = "the-secret-line";

fn world() -> (World, Repository) {
    let world = World::new();
    world.write("outside/secret", format!("{SECRET}\n"));
    repository_at(&world, "outside/private", &[("file", SECRET)]);
    let repository = repository_at(&world, "root/repo", &[("file", "")]);
    (world, repository)
}

#[track_caller]
fn assert_refused(reply: &Value, code: &str) {
    assert_eq!(reply["error"], code, "{reply}");
    assert!(!reply.to_string().contains(SECRET), "{reply}");
}

#[test]
fn a_path_outside_the_roots_gets_one_answer_whether_or_not_it_exists() {
    let (world, _) = world();
    symlink(world.root.join("outside/private"), world.root.join("root/there")).unwrap();
    symlink(world.root.join("outside/absent"), world.root.join("root/gone")).unwrap();
    let mut client = agent(&world, "root");
    let absolute = world.root.join("outside/private");
    for source in
        ["../outside/private", "../outside/absent", "there", "gone", "there/absent", absolute.to_str().unwrap()]
    {
        assert_refused(&inspect(&mut client, json!({"source": source})), "path_not_allowed");
    }
    let operators = plan(&world, &["outside/private"]);
    assert_refused(&client.call("plan", json!({"digest": operators["digest"]})), "path_not_allowed");
}

#[test]
fn no_part_of_a_git_folder_may_be_a_link_out_of_the_roots() {
    let (world, repository) = world();
    repository.git(&["worktree", "add", "-q", "../linked"]);
    let mut client = agent(&world, "root");
    let parts = ["packed-refs", "refs/heads/main", "refs", "shallow", "info/grafts", "info/exclude", "index", "config"];
    let more = ["HEAD", "commondir", "logs/HEAD", "objects", "objects/info/alternates", "objects/pack/a.pack"];
    for part in parts.into_iter().chain(more).chain(["worktrees/linked/index"]) {
        let (path, aside) = (repository.path.join(".git").join(part), world.root.join("aside"));
        let moved = fs::rename(&path, &aside).is_ok();
        symlink(world.root.join("outside/secret"), &path).unwrap();
        for source in ["repo", "linked"] {
            assert_refused(&inspect(&mut client, json!({"source": source})), "path_not_allowed");
        }
        fs::remove_file(&path).unwrap();
        if moved {
            fs::rename(&aside, &path).unwrap();
        }
    }
    symlink(world.root.join("outside/secret"), repository.path.join(".git/hooks/pre-commit")).unwrap();
    assert_eq!(inspect(&mut client, json!({"source": "linked"}))["commit"], repository.head());
}

#[test]
fn the_git_folder_and_its_alternates_must_lie_under_the_roots() {
    let (world, repository) = world();
    Repository { path: world.root.join("outside/private") }.git(&["worktree", "add", "-q", "../../root/linked"]);
    clone(&world, &["--reference", "outside/private"], "outside/private", "root/borrows-outside");
    clone(&world, &["--reference", "root/repo"], "root/repo", "root/borrows-inside");
    let mut client = agent(&world, "root");
    for source in ["linked", "borrows-outside"] {
        assert_refused(&inspect(&mut client, json!({"source": source})), "path_not_allowed");
    }
    assert_eq!(inspect(&mut client, json!({"source": "borrows-inside"}))["commit"], repository.head());
}

#[test]
fn a_line_that_git_would_read_as_another_path_is_refused() {
    let (world, repository) = world();
    let private = Repository { path: world.root.join("outside/private") };
    fs::create_dir(repository.path.join(".git/alt")).unwrap();
    symlink(private.path.join(".git/objects"), repository.path.join("alt\r")).unwrap();
    fs::create_dir(repository.path.join("alt")).unwrap();
    let mut client = agent(&world, "root");
    for line in ["../../alt\r\n", "\"../../alt\\r\"\n", "../alt/../../alt\n"] {
        repository.write(".git/objects/info/alternates", line);
        assert_refused(&inspect(&mut client, json!({"source": "repo", "rev": private.head()})), "invalid_source");
    }
    fs::remove_file(repository.path.join(".git/objects/info/alternates")).unwrap();
    repository.write(".git/commondir", ".\nsecond line\n");
    assert_refused(&inspect(&mut client, json!({"source": "repo"})), "invalid_source");
}

#[test]
fn the_configuration_leads_to_no_file_outside() {
    let (world, repository) = world();
    let (head, secret) = (repository.head(), world.root.join("outside/secret"));
    repository.git(&["config", "core.excludesFile", secret.to_str().unwrap()]);
    repository.write(SECRET, "");
    assert_eq!(plan(&world, &["root/repo"])["uncommitted_excluded"], false);
    // Plain git stops at this include, and names the file.
    let broken = world.write("outside/broken", "[not a configuration");
    repository.git(&["config", "include.path", broken.to_str().unwrap()]);

    let reply = inspect(&mut agent(&world, "root"), json!({"source": "repo", "rev": "HEAD"}));
    assert_eq!((text(&reply["commit"]), reply["uncommitted_excluded"].as_bool()), (head.as_str(), Some(true)));
}

#[test]
fn only_the_operator_is_told_what_git_said_about_a_file() {
    let (world, repository) = world();
    repository.write(".git/packed-refs", format!("{SECRET}\n"));
    let reply = inspect(&mut agent(&world, "root"), json!({"source": "repo", "rev": "other"}));
    assert_refused(&reply, "git_failed");
    assert!(try_plan(&world, &["root/repo", "--rev", "other"]).refused(2, "git_failed").contains(SECRET));
}
