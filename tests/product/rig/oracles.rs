//! The outside tools that analysis is compared with, and the published projects that it is compared on.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use super::Ended;

pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/oracles");
const INSTALL: &str = "python3 -m venv . && bin/pip install -q grimp==3.21 pytest==8.3.5 && \
    npm install --silent --ignore-scripts --prefix . dependency-cruiser@17.4.3 typescript@5.9.3";

pub const DJANGO: [&str; 4] =
    ["pypi", "django", "5.2", "1a47f7a7a3d43ce64570d350e008d2949abe8c7e21737b351b6a1611277c6d89"];
pub const BOLTONS: [&str; 4] =
    ["pypi", "boltons", "25.0.0", "e110fbdc30b7b9868cb604e3f71d4722dd8f4dcb4a5ddd06028ba8f1ab0b5ace"];
pub const RXJS: [&str; 4] =
    ["npm", "rxjs", "7.8.2", "2312f8ffd9726ffd7bd53ea12c5f13663d09a3dc3326f448c70b88f5ef6fac82"];
pub const WEBPACK: [&str; 4] =
    ["npm", "webpack", "5.99.9", "2382f23c1e85641b38cc9d374ca3a50d8c396a51925dfca5f0e747a35f356675"];
pub const REGEX_SYNTAX: [&str; 4] =
    ["crates", "regex-syntax", "0.8.5", "2b15c43186be67a4fd63bee50d0303afffcef381492ebe2c5d87f324e1b8815c"];
pub const COMMONS_IO: [&str; 4] =
    ["debian", "commons-io", "2.11.0", "5a55361cf2b97228f94b3c65e3a4af784581debe322be551c44b2776db1c6483"];
pub const COROUTINES: [&str; 4] =
    ["debian", "kotlinx-coroutines", "1.0.1", "361a1e02f2d223c0d8ee16f5cd3987202264f037a4eff5de0e29334c38d16782"];

/// A Python that has grimp and pytest.
pub fn python() -> PathBuf {
    installed().join("bin/python")
}

pub fn cruiser() -> PathBuf {
    installed().join("node_modules/.bin/depcruise")
}

pub fn shell(script: &str, folder: &Path) -> String {
    Ended::from(Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap()).expect(0).stdout
}

fn installed() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("oracles-{:.12}", blake3::hash(INSTALL.as_bytes()).to_hex()));
    fs::create_dir_all(&folder).unwrap();
    let turn = File::open(&folder).unwrap();
    turn.lock().unwrap();
    shell(&format!("test -e done || {{ {INSTALL} && touch done; }}"), &folder);
    folder
}
