//! Where results and errors go, and the exit status that each means.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde::Serialize;

use crate::model::{
    error::{Code, Error, Result},
    text::SafeText,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    NotPassed = 1,
    BadInput = 2,
    HumanMustAct = 3,
    CannotSandbox = 4,
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

impl Output {
    pub fn print<T: Serialize>(self, value: &T, render: impl FnOnce(&T) -> String) -> Result<Exit> {
        let text = if self.json { to_json(value) } else { render(value) };
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // A reader that left early, or a terminal that hung up, changes no result.
            Err(cause) if cause.kind() == io::ErrorKind::StorageFull => {
                Err(Error::disk_full(format!("standard output: {cause}")))
            }
            _ => Ok(Exit::Passed),
        }
    }

    pub fn fail(self, error: &Error) -> Exit {
        if !self.json || self.print(error, |_| String::new()).is_err() {
            let _ = writeln!(
                io::stderr(),
                "error: {}\nhint: {}",
                SafeText::line(&error.message),
                SafeText::line(&error.hint)
            );
        }
        match error.code {
            Code::ApprovalDeclined
            | Code::ApprovalExpired
            | Code::ApprovalMismatch
            | Code::ApprovalUnsupported
            | Code::PlanChanged
            | Code::ExecutionDisabled => Exit::HumanMustAct,
            Code::ReceiptAltered | Code::RunUnrecorded => Exit::NotPassed,
            Code::SandboxUnavailable => Exit::CannotSandbox,
            _ => Exit::BadInput,
        }
    }
}

pub fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "warning: {}", SafeText::line(message));
}

fn to_json<T: Serialize>(value: &T) -> String {
    format!("{}\n", SafeText::json(&serde_json::to_string_pretty(value).unwrap_or_else(|_| "null".to_owned())))
}
