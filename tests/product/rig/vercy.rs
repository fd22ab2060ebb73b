//! The real `vercy`, as an oracle.

use std::{fs, path::PathBuf, process::Command};

use super::Ended;

pub fn vercy() -> Command {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("vercy-0.2.0");
    fs::create_dir_all(&folder).unwrap();
    let turn = fs::File::open(&folder).unwrap();
    turn.lock().unwrap();
    let script = "test -e bin/vercy || { python3 -m venv . && bin/pip install -q vercy==0.2.0; }";
    Ended::from(Command::new("sh").args(["-c", script]).current_dir(&folder).output().unwrap()).expect(0);
    Command::new(folder.join("bin/vercy"))
}
