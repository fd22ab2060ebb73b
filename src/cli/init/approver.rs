//! How this account approves runs, and where its runner's key lies. Neither belongs to one repository.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use countersign_format::{
    error::{AtPath, Code, Error, Result},
    signature::{AllowedSigners, passkey::is_a_passkey},
    text::SafeText,
    units::KIB,
};
use countersign_host::{files, programs::SearchPath};
use countersign_records::Local;
use countersign_service::http::client::{CHOICE, Endpoint};
use nix::unistd::Uid;
use toml_edit::value;

use crate::cli::{
    approve::Human,
    passkey::{self, own_name},
    protect::{self, RUNNER, SIGNERS},
    settings::Edit,
};

const WHY_A_PASSKEY: &str =
    "With a passkey you approve a run by your fingerprint, face or PIN, which no agent can do for you.\n";
const WHY_A_NEW_PASSKEY: &str = "Your settings name a signer, but an agent could have put it there. To keep the key from agents,\n\
    make a new passkey, or name your SSH key with --sign.\n";
const OF_A_KEY_FILE: &str =
    "\nAn agent that can use this SSH key can approve runs. A passkey or a FIDO key needs your touch.\n";
const WHY_AN_ACCOUNT: &str = "\nAn agent with a shell can read a key in your account, and so forge a receipt. This command gives the runner\n\
    an account and a systemd service of its own, and `sudo countersign protect --undo` removes the service:\n";

/// This account's line for an `allowed_signers` file.
pub enum Signer {
    /// The human has just made or named it, or root's own list has it.
    Vouched(String),
    /// Only this account's settings name it, and an agent could have put it there.
    Remembered(String),
}

impl Signer {
    pub fn line(&self) -> &str {
        let (Self::Vouched(line) | Self::Remembered(line)) = self;
        line
    }
}

/// None if it approves by the phrase alone.
pub fn signer(named: Option<&Path>, may_make_one: bool, human: &Human<'_>) -> Result<Option<Signer>> {
    if let Some(key) = named {
        return Ok(Some(Signer::Vouched(adopt(&path::absolute(key).at(key)?)?)));
    }
    let known = known_signer()?;
    let why = match &known {
        None if may_make_one => WHY_A_PASSKEY,
        Some(Signer::Remembered(_)) if may_protect() && sudo().is_some() => WHY_A_NEW_PASSKEY,
        _ => return Ok(known),
    };
    if !human.terminal.agrees(why, "Make one in your browser?", None, &human.interrupt)? {
        return Ok(known);
    }
    Ok(Some(Signer::Vouched(passkey::make(human.terminal, &human.interrupt)?)))
}

/// The key that it signs with, or else its latest passkey. One that the protected runner lists goes first.
pub fn known_signer() -> Result<Option<Signer>> {
    let (_, config) = Local::settings()?;
    let own_lines = |file: &Path| -> Result<Vec<String>> {
        let is_ours = |line: &&str| line.split(' ').next() == Some(&own_name());
        Ok(Edit::of(file)?.after.lines().rev().filter(is_ours).map(str::to_owned).collect())
    };
    let mut remembered = Vec::from_iter(config.signing_key.as_deref().map(line_of).transpose()?);
    if let Some(file) = config.allowed_signers.filter(|_| config.approve_in_browser) {
        let is_of_a_passkey = |line: &String| AllowedSigners::parse(line).is_ok_and(|it| it.keys().any(is_a_passkey));
        remembered.extend(own_lines(&file)?.into_iter().filter(is_of_a_passkey));
    }
    let listed = if may_protect() { own_lines(Path::new(SIGNERS))? } else { Vec::new() };
    Ok(match remembered.iter().find(|line| listed.contains(line)) {
        Some(line) => Some(Signer::Vouched(line.clone())),
        None => remembered.into_iter().next().map(Signer::Remembered),
    })
}

fn adopt(key: &Path) -> Result<String> {
    let (line, (home, config)) = (line_of(key)?, Local::settings()?);
    config.allowed_signers.iter().try_for_each(|file| Edit::of(file)?.with_line(&line).save())?;
    let settings = Edit::of(home.config_file())?.in_toml(|settings| {
        settings["signing_key"] = value(key.to_str()?);
        Some(())
    })?;
    settings.save().map(|()| line)
}

fn line_of(key: &Path) -> Result<String> {
    let public = if key.extension() == Some("pub".as_ref()) { key.to_owned() } else { key.with_added_extension("pub") };
    let unusable = |cause: String| {
        Error::invalid(format!("{}: {cause}", public.display()), "Name an SSH key that has its .pub file beside it.")
    };
    let text = files::read_text(&public, 16 * KIB).map_err(|cause| unusable(cause.to_string()))?;
    let line = format!("{} {}", own_name(), text.split_whitespace().take(2).collect::<Vec<_>>().join(" "));
    AllowedSigners::parse(&line).map(|_| line).map_err(unusable)
}

/// Not where the account has chosen a runner or a store.
fn may_protect() -> bool {
    [CHOICE, "COUNTERSIGN_HOME"].into_iter().all(|name| env::var_os(name).is_none_or(|it| it.is_empty()))
}

/// None where it could not protect the key.
fn sudo() -> Option<PathBuf> {
    SearchPath::outside(None).find("sudo").next().filter(|_| protect::is_possible() && !Uid::effective().is_root())
}

/// Offers the protected runner, or to bring it up to date. Gives whether this account then uses one.
pub fn protect(signer: Option<&Signer>, human: &Human<'_>) -> Result<bool> {
    let is_protected = Endpoint::is_protected()?;
    let Some(Signer::Vouched(signer)) = signer.filter(|_| may_protect()) else { return Ok(is_protected) };
    let Some(sudo) = sudo() else {
        human.terminal.say(
            "\nThe key stays in your account, where an agent with a shell could read it and forge a receipt.\n\
             Keeping it elsewhere takes systemd, sudo and an account that is not root.\n",
        );
        return Ok(is_protected);
    };
    if is_protected && is_this_program() && !Edit::of(SIGNERS)?.with_line(signer).changes_it() {
        return Ok(true);
    }
    if !is_a_token(signer) {
        human.terminal.say(OF_A_KEY_FILE);
    }
    let program = env::current_exe().map_err(Error::storage)?.into_os_string();
    let arguments = [program, "protect".into(), "--signer".into(), signer.into()];
    let shown = SafeText::command(arguments.iter().map(|word| word.to_string_lossy()));
    if !human.terminal.agrees(&format!("{WHY_AN_ACCOUNT}  sudo {shown}\n"), "Run it?", None, &human.interrupt)? {
        return Ok(is_protected);
    }
    if !Command::new(sudo).args(arguments).stdout(std::io::stderr()).status().is_ok_and(|status| status.success()) {
        let hint = "Its own message is above. No file of the repository was written; run this again.";
        return Err(Error::new(Code::NotPermitted, "the runner was not given its own account", hint));
    }
    Ok(true)
}

/// Whether the protected runner is a copy of this build, as far as their sizes show.
pub fn is_this_program() -> bool {
    let size = |path: &str| fs::metadata(path).ok().map(|about| about.len());
    size(RUNNER) == size("/proc/self/exe")
}

pub fn is_a_token(line: &str) -> bool {
    AllowedSigners::parse(line).is_ok_and(|signers| signers.are_all_tokens())
}
