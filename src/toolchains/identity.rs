//! A program's hash and version.

use std::{
    fs,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use sha2::Digest;

use super::{Family, Program};
use crate::{
    files,
    home::Home,
    model::{
        error::{Error, Result},
        ids::Sha256,
        plan::Toolchain,
    },
    programs::{Running, SYSTEM_PATH},
    source::utf8,
};

/// Beside the families, the only programs that are ever asked: `reboot --version` is not safe everywhere.
const ANSWER_WITH_A_VERSION: [&str; 12] =
    ["make", "cmake", "ctest", "ninja", "bash", "bats", "perl", "git", "cc", "gcc", "g++", "clang"];

/// Remembered for as long as the file's inode is unchanged. An approval never relies on this: it hashes again.
pub fn identify(program: &Program, home: &Home) -> Result<Toolchain> {
    let unreadable = |cause: io::Error| {
        Error::invalid(format!("{}: {cause}", program.path.display()), "Make the program readable, or name another.")
    };
    let about = program.path.metadata().map_err(unreadable)?;
    let key =
        format!("{program:?} {} {} {} {}.{}", about.dev(), about.ino(), about.len(), about.ctime(), about.ctime_nsec());
    let memo = home.state("toolchains")?.join(Sha256::of(key.as_bytes()).as_ref());
    if let Some(known) = fs::read(&memo).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(known);
    }
    let asks = program.installed
        && (Family::of(&program.name).is_some() || ANSWER_WITH_A_VERSION.contains(&program.name.as_str()));
    let toolchain = Toolchain {
        name: program.name.clone(),
        path: utf8(&program.path)?,
        sha256: sha256(&program.path).map_err(unreadable)?,
        version: asks.then(|| version(program)).flatten(),
    };
    if toolchain.version.is_some() {
        let _ = fs::write(memo, serde_json::to_vec(&toolchain).unwrap_or_default());
    }
    Ok(toolchain)
}

pub fn sha256(path: &Path) -> io::Result<Sha256> {
    let (mut file, mut hasher, mut buffer) = (files::open_regular(path)?, sha2::Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.into()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Asked from `/` with an empty environment, where no project's configuration can be picked up.
fn version(program: &Program) -> Option<String> {
    // npm is a script, which needs the node of its own installation.
    let bins = program.path.ancestors().map(|folder| folder.join("bin")).filter(|bin| bin.join(&program.name).exists());
    let path = std::env::join_paths(bins.chain(SYSTEM_PATH.map(Into::into))).ok()?;
    let mut command = Command::new(&program.path);
    command.arg(if program.name == "go" { "version" } else { "--version" });
    command.env_clear().env("PATH", path).current_dir("/").stdin(Stdio::null());
    let (stdout, ended) = Running::start(&mut command, Duration::from_secs(20)).ok()?.finish().ok()?;
    let said = String::from_utf8_lossy(&stdout) + ended.stderr.as_str();
    let words =
        said.split([' ', '\n', '(', ')', ',']).map(|word| word.trim_start_matches("go").trim_start_matches('v'));
    let mut versions = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'));
    versions.next().filter(|_| ended.status.success()).map(|version| format!("{version:.64}"))
}
