//! Real SSH keys, made by ssh-keygen.

use std::{fs, path::PathBuf, process::Command};

use super::{Ended, World};

pub struct SshKey {
    pub path: String,
    pub name: String,
}

impl SshKey {
    /// `options` come last, and so can choose another type or a passphrase.
    pub fn generate(world: &World, name: &str, options: &[&str]) -> Self {
        let path = world.root.join(name).to_str().unwrap().to_owned();
        let mut command = Command::new("ssh-keygen");
        command.args(["-q", "-t", "ed25519", "-N", "", "-f", &path]).args(options).envs(world.env.clone());
        Ended::from(command.output().unwrap()).expect(0);
        Self { path, name: name.to_owned() }
    }

    /// Its line of an `allowed_signers` file.
    pub fn line(&self) -> String {
        format!("{} {}", self.name, fs::read_to_string(format!("{}.pub", self.path)).unwrap())
    }
}

/// Gives the world OpenSSH's software FIDO token, which Debian ships among its tests.
pub fn plug_in_a_token(world: &mut World) {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("openssh-tests");
    let token = folder.join("usr/lib/openssh/regress/misc/sk-dummy/sk-dummy.so");
    fs::create_dir_all(&folder).unwrap();
    let turn = fs::File::open(&folder).unwrap();
    turn.lock().unwrap();
    if !token.exists() {
        let script = "apt-get download -qq openssh-tests && dpkg-deb -x openssh-tests_*.deb . && rm ./*.deb";
        Ended::from(Command::new("sh").args(["-c", script]).current_dir(&folder).output().unwrap()).expect(0);
    }
    world.env.push(("SSH_SK_PROVIDER".to_owned(), token.into()));
}
