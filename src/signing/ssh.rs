//! A human's SSH signature on an approval, in OpenSSH's PROTOCOL.sshsig.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use ssh_key::{HashAlg, SshSig, public::KeyData};

use crate::{
    files,
    model::{
        error::{Code, Error, Result},
        units::KIB,
    },
    programs::SearchPath,
};

pub const NAMESPACE: &str = "countersign-approval-v1";
const MAX_SIGNATURE_BYTES: u64 = 16 * KIB;
/// In the flags that a FIDO authenticator signs (PROTOCOL.u2f).
const USER_PRESENT: u8 = 0x01;

/// The key behind a signature that held. Only `Signer::of` makes one.
#[derive(Debug)]
pub struct Signer {
    key: KeyData,
    touched: bool,
}

/// Signs by way of OpenSSH, which knows passphrases, agents and tokens. We never read a private key.
pub struct SshKeygen {
    program: PathBuf,
    key: PathBuf,
}

impl Signer {
    pub fn of(statement: &[u8], signature: &str) -> Result<Self, &'static str> {
        if signature.len() as u64 > MAX_SIGNATURE_BYTES {
            return Err("is larger than 16 KiB");
        }
        let signature = SshSig::from_pem(signature).map_err(|_| "is not what `ssh-keygen -Y sign` writes")?;
        let key = signature.public_key().clone();
        if key.is_certificate() {
            return Err("was made with a certificate, where the plain key is needed");
        }
        ssh_key::PublicKey::from(key.clone())
            .verify(NAMESPACE, statement, &signature)
            .map_err(|_| "is not for this run, plan, runner and expiry in the namespace countersign-approval-v1")?;
        // Neither this crate nor ssh-keygen looks at the flags, which stand before a four-byte counter.
        let flags = signature.signature_bytes().last_chunk::<5>().map(|tail| tail[0]);
        let is_token = matches!(key, KeyData::SkEd25519(_) | KeyData::SkEcdsaSha2NistP256(_));
        Ok(Self { touched: is_token && flags.is_some_and(|flags| flags & USER_PRESENT != 0), key })
    }

    pub fn fingerprint(&self) -> String {
        self.key.fingerprint(HashAlg::Sha256).to_string()
    }

    /// As a `.pub` file has it, without a comment.
    pub fn public_key(&self) -> String {
        ssh_key::PublicKey::from(self.key.clone()).to_openssh().unwrap_or_default()
    }

    pub fn touched(&self) -> bool {
        self.touched
    }

    pub(super) fn is(&self, key: &KeyData) -> bool {
        self.key == *key
    }
}

impl SshKeygen {
    /// `key` is a private key, or the public half of one that an agent holds.
    pub fn with_key(key: &Path, search_path: &SearchPath) -> Result<Self> {
        files::open_regular(key).map_err(|cause| {
            Error::invalid(
                format!("the signing key {}: {cause}", key.display()),
                "Nothing ran. Name an SSH private key, or the .pub file of a key that your agent holds.",
            )
        })?;
        let program = search_path.find("ssh-keygen").next().ok_or_else(|| {
            Error::invalid(
                "ssh-keygen is not installed",
                "Install it, for example with `sudo apt install openssh-client`.",
            )
        })?;
        Ok(Self { program, key: key.to_owned() })
    }

    /// The statement goes through a pipe, where no other process can change it. OpenSSH talks to the terminal itself.
    pub fn sign(&self, statement: &[u8]) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(&self.key);
        let ended = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().and_then(|mut child| {
            let written = child.stdin.take().map_or(Ok(()), |mut input| input.write_all(statement));
            child.wait_with_output().and_then(|ended| written.map(|()| ended))
        });
        ended.ok().filter(|ended| ended.status.success()).and_then(|ended| ended.stdout.try_into().ok()).ok_or_else(
            || {
                Error::new(
                    Code::ApprovalDeclined,
                    format!("ssh-keygen did not sign with {}", self.key.display()),
                    "Nothing ran. Its own message is above.",
                )
            },
        )
    }
}
