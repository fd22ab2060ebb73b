//! The operator's demands on an approval's signature.

use std::path::Path;

use countersign_format::{
    approval::{Approval, ApprovalSignature, Channel},
    error::{Code, Error, Result},
    signature::{AllowedSigners, Signer, SignerRule},
    text::decode_saved,
};
use countersign_host::{files, home::Home};
use countersign_store::config::{self, Config};

use super::mismatch;

pub struct SignatureRules {
    required: bool,
    signers: SignerRule,
}

impl SignatureRules {
    /// Read for every answer, so that a signer who is struck off is refused by a server that is already running.
    pub fn load(home: &Home) -> Result<Self> {
        let Config { require_signature, require_touch, allowed_signers, .. } = Config::load(home)?;
        let allowed = allowed_signers.map(|path| read_signers(&path).map_err(|why| config::broken(&path, &why)));
        Ok(Self {
            required: require_signature || require_touch,
            signers: SignerRule { allowed: allowed.transpose()?, touch: require_touch },
        })
    }

    /// For a front end that cannot sign, so that it does not ask in vain.
    pub fn allow_unsigned(&self) -> Result<()> {
        if !self.required {
            return Ok(());
        }
        Err(Error::new(
            Code::ApprovalUnsupported,
            "the operator requires a signed approval",
            "Nothing ran. At a terminal, pass --sign KEY or set signing_key. A form cannot sign: \
             with COUNTERSIGN_MCP_APPROVAL=terminal, an agent's request waits for `countersign approve`.",
        ))
    }

    /// For an approval that a fleet's service has judged. A worker need name no signers, and may have its own demands.
    pub(super) fn hold(&self, approval: &Approval, pool: &str) -> Result<()> {
        let Some(signature) = &approval.signature else { return self.allow_unsigned() };
        let signer = Signer::of(&approval.consent(pool).bytes()?, &signature.sshsig)
            .map_err(|fault| mismatch(&format!("the signature {fault}")))?;
        self.signers.judge(&signer, approval.approved_at).map(drop).map_err(|short| mismatch(&short.describe(&signer)))
    }

    pub(super) fn apply(&self, unsigned: Approval, sshsig: Option<String>, runner: &str) -> Result<Approval> {
        let Some(sshsig) = sshsig else { return self.allow_unsigned().map(|()| unsigned) };
        // Anyone can make a key, and a signature would earn a stranger the runner's key.
        if unsigned.channel.is_a_visitors() && self.signers.allowed.is_none() {
            return Err(mismatch("the operator has named no allowed_signers, so no signature counts here"));
        }
        let signer = Signer::of(&unsigned.consent(runner).bytes()?, &sshsig)
            .map_err(|fault| mismatch(&format!("the signature {fault}")))?;
        // Any page on this host can ask for a passkey. Only ours holds the assertion to its own origin.
        if signer.is_a_passkey() && unsigned.channel != Channel::Web {
            return Err(mismatch("a passkey approves only on the runner's own page"));
        }
        self.signers.judge(&signer, unsigned.approved_at).map_err(|short| Error {
            hint: "Nothing ran. Sign with a key that the operator's allowed_signers and require_touch admit."
                .to_owned(),
            ..mismatch(&short.describe(&signer))
        })?;
        let signature = ApprovalSignature { key_id: signer.fingerprint(), touched: signer.touched(), sshsig };
        Ok(Approval { approver_authenticated: true, signature: Some(signature), ..unsigned })
    }
}

fn read_signers(path: &Path) -> Result<AllowedSigners, String> {
    let bytes = files::read_bounded(path, AllowedSigners::MAX_BYTES).map_err(|cause| cause.to_string())?;
    AllowedSigners::parse(&decode_saved(&bytes))
}
