//! Planning runs nothing that a repository controls, obeys none of its settings, and writes nothing to it.

use std::fs;

use serde_json::json;

use super::{CHECK, agent, inodes, inspect, plan, put_first_on_path, repository_at, stored, tripwire, try_plan};
use crate::rig::{Ended, Repository, World, list, text};

/// Every way that a repository has to make git start a program.
pub fn arm(repository: &Repository, script: &str) {
    let program = repository.path.join("trap.sh");
    let hooks = ["post-checkout", "post-index-change", "reference-transaction", "pre-commit", "pre-auto-gc"];
    let hooks = hooks.map(|hook| format!(".git/hooks/{hook}"));
    repository.commit(&[("trap.sh", script), (".gitattributes", "* filter=trap diff=trap\n")]);
    for hook in hooks {
        std::os::unix::fs::symlink(&program, repository.path.join(hook)).unwrap();
    }
    let settings = ["filter.trap.clean", "filter.trap.smudge", "diff.trap.textconv", "diff.external", "core.pager"];
    for setting in settings.into_iter().chain(["core.alternateRefsCommand", "gpg.program", "core.fsmonitor"]) {
        repository.git(&["config", setting, program.to_str().unwrap()]);
    }
}

#[test]
fn hooks_filters_and_fsmonitor_never_run_and_the_checkout_is_never_written_to() {
    let world = World::new();
    let (script, mark) = tripwire(&world);
    let repository = world.repository(&[("same", "1"), ("edited", "1")]);
    arm(&repository, &script);
    // A new date on the same content is what makes git run a filter, and want to refresh the index.
    repository.write("same", "1");
    repository.write("edited", "2");

    let before = inodes(&repository.path);
    assert_eq!(plan(&world, &["repo", "--rev", "HEAD"])["uncommitted_excluded"], true);
    assert_eq!(inodes(&repository.path), before);
    assert!(!mark.exists());
    repository.git(&["status"]);
    assert!(mark.exists(), "the trap does not work on plain git");
}

#[test]
fn export_attributes_and_line_ending_settings_change_no_file() {
    let world = World::new();
    let attributes = "ignored export-ignore\nsubst export-subst\nlines text\n";
    let files = [("ignored", "kept"), ("subst", "$Format:%H$ $Id$"), ("lines", "a\n"), (".gitattributes", attributes)];
    world.repository(&files).git(&["config", "core.autocrlf", "true"]);
    let tree = stored(&world, &plan(&world, &["repo", "--rev", "HEAD"]));
    for (path, content) in files {
        assert_eq!(fs::read_to_string(tree.join(path)).unwrap(), content);
    }
}

#[test]
fn replace_refs_and_grafts_put_nothing_behind_a_commit_id() {
    let world = World::new();
    let repository = world.repository(&[("file", "first")]);
    let first = repository.head();
    let (second, third) = (repository.commit(&[("file", "second")]), repository.commit(&[("file", "third")]));
    repository.git(&["replace", &second, &first]);
    repository.write(".git/info/grafts", format!("{third} {first}\n"));
    let plan = plan(&world, &["repo", "--rev", "HEAD^"]);
    assert_eq!(plan["commit"], second);
    assert_eq!(fs::read_to_string(stored(&world, &plan).join("file")).unwrap(), "second");
}

#[test]
fn a_committed_git_is_never_run_whichever_source_is_named() {
    let mut world = World::new();
    let (script, mark) = tripwire(&world);
    let repository = world.repository(&[("bin/git", &script), ("bin/make", &script)]);
    repository_at(&world, "sibling", &[("file", "")]);
    repository_at(&world, "repo/nested", &[("file", "")]);
    repository.git(&["worktree", "add", "-q", "../linked"]);
    put_first_on_path(&mut world, &repository.path.join("bin"));

    for source in ["repo", "repo/.git", "repo/nested", "linked"] {
        plan(&world, &[source]);
    }
    // This server hangs up at once: git has been chosen and started by the time that shows.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let unserved = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    world.env.push(("no_proxy".to_owned(), "*".into()));
    for (source, exit) in [("../sibling".to_owned(), 0), (format!("https://{unserved}/a.git"), 2)] {
        let mut from_inside = world.command(&[], &[&["plan", &source], &CHECK[..]].concat());
        Ended::from(from_inside.current_dir(&repository.path).output().unwrap()).expect(exit);
    }
    let mut client = agent(&world, ".");
    assert!(inspect(&mut client, json!({"source": "sibling"}))["digest"].is_string());
    let with_make = client.call("inspect", json!({"source": "sibling", "checks": [{"name": "it", "argv": ["make"]}]}));
    assert!(list(&with_make["toolchains"]).iter().all(|tool| !text(&tool["path"]).contains("repo/bin")));
    assert!(!mark.exists(), "{:?}", fs::read_to_string(&mark));

    // With that repository nowhere in play, its folder is simply on the operator's PATH.
    try_plan(&world, &["sibling"]).expect(2);
    assert!(mark.exists());
}
