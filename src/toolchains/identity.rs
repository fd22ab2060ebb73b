//! A program's hash and version.

use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Serialize, de::DeserializeOwned};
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

/// A write this soon after another may get the same change time: the coarsest file systems count in steps of 2 s.
const CLOCK_TICK: Duration = Duration::from_millis(2100);

pub fn identify(program: &Program, home: &Home) -> Result<Toolchain> {
    let unreadable = |cause: io::Error| {
        Error::invalid(format!("{}: {cause}", program.path.display()), "Make the program readable, or name another.")
    };
    let sha256 = sha256(&program.path, home).map_err(unreadable)?;
    let key = format!("{program:?} {} {sha256}", stamp(&program.path.metadata().map_err(unreadable)?));
    let asks = program.installed
        && (Family::of(&program.name).is_some() || ANSWER_WITH_A_VERSION.contains(&program.name.as_str()));
    let ask = || version(program).inspect(|version| remember(home, &key, version));
    let version = asks.then(|| recall(home, &key).or_else(ask)).flatten();
    Ok(Toolchain { name: program.name.clone(), path: utf8(&program.path)?, sha256, version })
}

/// Remembered by device, inode, size and change time. No program can set a change time, and every write moves it.
pub fn sha256(path: &Path, home: &Home) -> io::Result<Sha256> {
    let (mut file, began) = (files::open_regular(path)?, SystemTime::now());
    let about = file.metadata()?;
    let key = stamp(&about);
    if let Some(known) = recall(home, &key) {
        return Ok(known);
    }
    let hash = hash(&mut file)?;
    if had_settled(&about, began) && stamp(&file.metadata()?) == key {
        remember(home, &key, &hash);
    }
    Ok(hash)
}

fn stamp(about: &Metadata) -> String {
    format!("{} {} {} {}.{}", about.dev(), about.ino(), about.len(), about.ctime(), about.ctime_nsec())
}

/// Whether any write after `moment` must give the file another change time.
fn had_settled(about: &Metadata, moment: SystemTime) -> bool {
    let changed = Duration::new(about.ctime().unsigned_abs(), about.ctime_nsec().unsigned_abs() as u32);
    moment.duration_since(UNIX_EPOCH).is_ok_and(|moment| moment.saturating_sub(changed) > CLOCK_TICK)
}

fn hash(file: &mut File) -> io::Result<Sha256> {
    let (mut hasher, mut buffer) = (sha2::Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.into()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// A memo that was written only in part is not JSON, and so counts as none.
fn recall<T: DeserializeOwned>(home: &Home, key: &str) -> Option<T> {
    serde_json::from_slice(&fs::read(memo(home, key)?).ok()?).ok()
}

fn remember(home: &Home, key: &str, value: &impl Serialize) {
    if let Some((memo, json)) = memo(home, key).zip(serde_json::to_vec(value).ok()) {
        let _ = fs::write(memo, json);
    }
}

fn memo(home: &Home, key: &str) -> Option<PathBuf> {
    Some(home.state("toolchains").ok()?.join(Sha256::of(key.as_bytes()).as_ref()))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_not_settled_while_a_write_could_leave_its_change_time_as_it_is() {
        let about = tempfile::tempfile().unwrap().metadata().unwrap();
        let changed = about.modified().unwrap();
        let after = |seconds| changed + Duration::from_secs(seconds);
        let moments = [changed - Duration::from_secs(60), changed, after(2), after(3)];
        assert_eq!(moments.map(|moment| had_settled(&about, moment)), [false, false, false, true]);
    }
}
