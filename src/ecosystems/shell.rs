//! Command lines, split as a shell would split them, without running one.

use super::Project;
use crate::model::plan::{Environment, Script};

const MAX_SHOWN_BYTES: usize = 8192;
const INTERPRETERS: [&str; 8] = ["sh", "bash", "dash", "python", "python3", "node", "perl", "ruby"];

/// Leading `VAR=value` words, and the rest. None when a quote is left open.
pub fn split(command: &str) -> Option<(Environment, Vec<String>)> {
    let mut words = shlex::split(command)?.into_iter().peekable();
    let mut env = Environment::new();
    while let Some(word) = words.next_if(|word| word.split_once('=').is_some_and(|(name, _)| is_variable(name))) {
        env.extend(word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    Some((env, words.collect()))
}

pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether splitting alone might not do what a shell would.
pub fn needs_a_shell(command: &str) -> bool {
    command.contains(['|', '&', ';', '<', '>', '(', ')', '$', '`', '*', '?', '[', '{', '~', '\n'])
}

pub fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

pub fn script(source: impl Into<String>, text: &str) -> Script {
    Script {
        source: source.into(),
        text: (text.len() <= MAX_SHOWN_BYTES && !text.contains('\0')).then(|| text.trim_end().to_owned()),
    }
}

/// The repository's file that the command is, or that it gives to an interpreter.
pub fn script_file(project: &Project, argv: &[String]) -> Option<Script> {
    let (program, arguments) = argv.split_first()?;
    let path = if program.contains('/') && project.has(program) {
        program
    } else if INTERPRETERS.contains(&file_name(program)) {
        arguments
            .iter()
            .take_while(|word| !["-c", "-m", "--test"].contains(&word.as_str()))
            .find(|word| !word.starts_with('-'))?
    } else {
        return None;
    };
    // A lone carriage return ends a line for an editor but not for a shell, so the text is shown as stored.
    project.raw_text(path).map(|text| match text {
        Some(text) => script(path, &text),
        None => Script { source: path.clone(), text: None },
    })
}
