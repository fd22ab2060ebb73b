//! `countersign passkey`

use std::{sync::mpsc::RecvTimeoutError, time::Duration};

use countersign_format::{
    error::{Code, Error, Result},
    text::SafeText,
};
use countersign_host::{
    output::{Exit, Output},
    signals::Interrupt,
};
use countersign_records::Local;
use countersign_service::{http::client::Endpoint, passkey::Page};
use serde::Serialize;
use toml_edit::value;

use super::{browser, protect::RUNNER, settings::Edit, terminal::Terminal};

const POLL: Duration = Duration::from_millis(100);
const MAX_POLLS: u32 = 6000;

#[derive(Serialize)]
struct Made {
    /// A line for an `allowed_signers` file.
    signer: String,
}

pub fn run(output: Output) -> Result<Exit> {
    let terminal = Terminal::open("A human can run `countersign passkey` in their own terminal.")?;
    let is_protected = Endpoint::is_protected()?;
    output.print(&Made { signer: make(&terminal, &Interrupt::catch()?)? }, |Made { signer }| {
        let allow = SafeText::command(["sudo", RUNNER, "protect", "--signer", signer]);
        let next =
            if is_protected { format!("To have the protected runner take it:\n  {allow}\n") } else { String::new() };
        format!("{signer}\n{next}`countersign init` adds it to a repository's signers.\n")
    })
}

/// Gives its line for an `allowed_signers` file, which this account's own now has.
pub fn make(terminal: &Terminal, interrupt: &Interrupt) -> Result<String> {
    let name = own_name();
    let (address, made) = Page::on_port(0)?.serve_enrolment(&name)?;
    browser::open(&address);
    let mut polls = (0..MAX_POLLS).take_while(|_| !interrupt.has_come()).map(|_| made.recv_timeout(POLL));
    let made = polls.find(|polled| !matches!(polled, Err(RecvTimeoutError::Timeout))).and_then(Result::ok);
    let made = made.ok_or_else(|| Error::new(Code::ApprovalDeclined, "no passkey was made", "Run this again."))?;
    if terminal.line("The code on that page", interrupt)?.trim() != made.code {
        let why = "that is not the code, so the passkey may not be yours, and was not kept";
        return Err(Error::new(Code::ApprovalMismatch, why, "Run this again."));
    }
    let line = format!("{name} {}", made.key);

    let (home, config) = Local::settings()?;
    let signers = config.allowed_signers.unwrap_or_else(|| home.config_file().with_file_name("allowed_signers"));
    let settings = Edit::of(home.config_file())?.in_toml(|settings| {
        settings["allowed_signers"] = value(signers.to_str()?);
        settings["approve_in_browser"] = value(true);
        Some(())
    })?;
    Edit::of(signers)?.with_line(&line).save()?;
    settings.save().map(|()| line)
}

/// This account's, as a signer or a runner is named.
pub fn own_name() -> String {
    countersign_host::account().replace(|c: char| !c.is_alphanumeric() && !"._-@".contains(c), "_")
}
