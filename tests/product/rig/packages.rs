//! Published source packages, downloaded once and checked against their hashes.

use std::{fs, path::Path, process::Command};

use sha2::{Digest, Sha256};

use super::{Repository, World};

const PACKAGES: &str = include_str!("../../packages/packages.tsv");

/// Unpacked into `repo` and committed. Gives its row.
pub fn unpack(world: &World, name: &str) -> (Repository, Vec<&'static str>) {
    let row: Vec<&str> =
        PACKAGES.lines().map(|line| line.split('\t').collect::<Vec<_>>()).find(|row| row[1] == name).unwrap();
    (unpack_row(world, &row, &[]), row)
}

/// `row` starts with a registry, a name, a version and a hash. With `members`, only those patterns are unpacked.
pub fn unpack_row(world: &World, row: &[&str], members: &[&str]) -> Repository {
    let archive = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{}.tar.gz", row[1], row[2]));
    if !archive.exists() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/packages/download.sh");
        assert!(Command::new(script).args(&row[..3]).arg(&archive).status().unwrap().success());
    }
    assert_eq!(hex::encode(Sha256::digest(fs::read(&archive).unwrap())), row[3]);
    let repository = Repository::init(world.root.join("repo"), &[]);
    let mut tar = Command::new("tar");
    assert!(
        tar.args(["--strip-components=1", "--no-same-owner", "--wildcards", "--no-wildcards-match-slash", "-xf"])
            .arg(&archive)
            .args(members)
            .current_dir(&repository.path)
            .status()
            .unwrap()
            .success()
    );
    repository.git(&["add", "--force", "."]);
    repository.commit(&[]);
    repository
}
