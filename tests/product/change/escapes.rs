//! Nothing that git can do voids a contract.

use std::fs;

use super::{NEW_PRICES, change, prepare, reasons, shop};
use crate::rig::{Repository, World};

const STRAY: [&str; 1] = ["out_of_scope shop/names.py"];

fn strayed() -> (World, Repository) {
    let (world, repository) = shop();
    prepare(&world, "repo", &["shop/prices.py"], &[]).expect(0);
    repository.commit(&[("shop/prices.py", NEW_PRICES), ("shop/names.py", "NAME = 'other'\n")]);
    (world, repository)
}

#[track_caller]
fn assert_held(world: &World, source: &str, expected: &[&str]) {
    prepare(world, source, &["shop"], &[]).refused(3, "contract_open");
    assert_eq!(reasons(world, "verify", source, 1), expected, "{source}");
}

#[test]
fn a_contract_follows_its_repository_into_clones_worktrees_and_folders() {
    let (world, repository) = strayed();
    repository.git(&["clone", "-q", "--no-local", ".", "../clone"]);
    repository.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
    repository.git(&["worktree", "add", "-q", "../second"]);
    for source in ["repo", "repo/shop", "clone", "bare.git", "second"] {
        assert_held(&world, source, &STRAY);
    }
    fs::rename(&repository.path, world.root.join("moved")).unwrap();
    assert_held(&world, "moved", &STRAY);

    Repository::init(world.root.join("unrelated"), &[]).commit(&[("a.py", "")]);
    change(&world, &["show", "unrelated"]).refused(2, "no_contract");
    prepare(&world, "unrelated", &["a.py"], &["--check", "test=true"]).expect(0);
}

#[test]
fn rewriting_history_does_not_void_a_contract() {
    let (world, repository) = strayed();
    repository.git(&["reset", "-q", "--soft", "HEAD^"]);
    repository.git(&["commit", "-q", "--amend", "-m", "as if it had always been so"]);
    assert_held(&world, "repo", &STRAY);
    repository.git(&["checkout", "-q", "--orphan", "fresh"]);
    assert_held(&world, "repo", &STRAY);
    repository.commit(&[]);
    assert_held(&world, "repo", &STRAY);

    fs::remove_dir_all(repository.path.join(".git")).unwrap();
    Repository::init(repository.path.clone(), &[]).commit(&[]);
    assert_held(&world, "repo", &["base_missing"]);
}

#[test]
fn a_stray_cannot_hide_behind_the_index_the_working_tree_or_an_ignore_file() {
    let (world, repository) = strayed();
    repository.write("shop/names.py", "NAME = 'shop'\n");
    assert_eq!(reasons(&world, "safety", "repo", 1), STRAY);
    repository.commit(&[]);
    assert_eq!(reasons(&world, "safety", "repo", 0), [""; 0]);

    repository.git(&["update-index", "--assume-unchanged", "shop/names.py"]);
    repository.write("shop/names.py", "NAME = 'hidden'\n");
    assert_eq!(reasons(&world, "safety", "repo", 1), STRAY);
    repository.write(".gitignore", "names.py\nextra.py\n");
    repository.write("extra.py", "");
    let found = reasons(&world, "safety", "repo", 1);
    assert_eq!(found, ["out_of_scope .gitignore", STRAY[0], "ignore_rules_changed .gitignore"]);

    repository.write("shop/names.py", "NAME = 'shop'\n");
    repository.write(".gitignore", ".gitignore\nextra.py\n");
    repository.write(".cache/.gitignore", "*\n");
    assert_eq!(reasons(&world, "safety", "repo", 3), ["ignore_rules_changed .gitignore"]);
    fs::remove_file(repository.path.join(".gitignore")).unwrap();
    repository.write(".git/info/exclude", "extra.py\n");
    assert_eq!(reasons(&world, "safety", "repo", 3), ["ignore_rules_changed .git/info/exclude"]);
}

#[test]
fn a_planned_path_covers_what_is_under_it_and_no_namesake() {
    let (world, repository) = shop();
    prepare(&world, "repo/shop", &["sub", "../README.md"], &["--check", "test=true"]).expect(0);
    for path in ["shop/sub/deep/a.py", "README.md", "shop/subway.py"] {
        repository.write(path, "");
    }
    fs::remove_file(repository.path.join("shop/cart.py")).unwrap();
    assert_eq!(reasons(&world, "safety", "repo", 1), ["out_of_scope shop/cart.py", "out_of_scope shop/subway.py"]);
}

#[test]
fn a_change_cannot_rewrite_the_rules_or_the_checks_that_judge_it() {
    let (world, repository) = shop();
    let rules = "[[architecture.forbid]]\nfrom = 'shop/prices.py'\nto = 'shop/names.py'\n";
    let check = |program: &str| format!("[[check]]\nname = 'test'\nargv = ['{program}']\n");
    repository.commit(&[("countersign.toml", &(check("false") + rules))]);
    prepare(&world, "repo", &["shop", "countersign.toml"], &["--forbid", "shop/cart.py", "shop/names.py"]).expect(0);

    repository.commit(&[
        ("countersign.toml", &check("false")),
        ("shop/prices.py", "import shop.names\n"),
        ("shop/cart.py", "import shop.names\n"),
    ]);
    let expected = ["forbidden_edge shop/prices.py", "forbidden_edge shop/cart.py", "rules_changed countersign.toml"];
    assert_eq!(reasons(&world, "verify", "repo", 1), expected);

    repository.git(&["reset", "-q", "--hard", "HEAD^"]);
    for gutted in [check("true"), check("false").replace("'test'", "'other'")] {
        repository.write("countersign.toml", gutted + rules);
        assert_eq!(
            reasons(&world, "verify", "repo", 1),
            ["commands_changed", "check_definition_changed countersign.toml"]
        );
        assert!(change(&world, &["verify", "repo"]).json()["digest"].is_null());
    }
}
