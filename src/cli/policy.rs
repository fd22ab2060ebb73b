//! `countersign policy`

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use countersign_format::{
    error::{Error, Result},
    text::SafeText,
};
use countersign_host::{
    files,
    output::{self, Exit, Output},
};
use countersign_planner::policy::draft_from;
use countersign_records::Local;
use countersign_records::publish::repository_of;

use super::backend::Backend;

#[derive(clap::Args)]
pub struct Args {
    /// A run that passed and that you trust: its id (six digits are enough), or `last`
    run: String,
    /// The file to write, which must be new [default: standard output]
    #[arg(long, visible_alias = "out", value_name = "FILE")]
    to: Option<PathBuf>,
    /// A clone that has the run's commit [default: the run's source, or . for a URL]
    #[arg(long, value_name = "DIR")]
    repository: Option<PathBuf>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    let (backend, name) = Backend::of_run(&args.run, Local::start)?;
    let run = backend.run_to_act_on(&name)?;
    let (signed, history) = (backend.authentic(&run.run_id)?, repository_of(&run.source, args.repository.as_deref())?);
    let draft = draft_from(&signed, &backend.public_keys()?, backend.exposes_its_key(), &history)?;
    for check in &draft.unguarded {
        output::warn(&format!("only the command of {check} is pinned; add the files that say what it does"));
    }
    let Some(path) = &args.to else {
        return output.print(&draft, |draft| draft.policy.clone());
    };
    write_new(path, &draft.policy)?;
    output.print(&draft, |_| {
        let file = SafeText::command([path.to_string_lossy()]);
        format!("Wrote {file}. Read it, and commit it to the branch that CI guards. Then CI runs:\n  countersign verify --policy {file} --policy-rev refs/remotes/origin/BRANCH\n")
    })
}

fn write_new(path: &Path, policy: &str) -> Result<()> {
    let written = files::refuse_links(path)
        .and_then(|()| fs::create_dir_all(path.parent().unwrap_or(Path::new(""))))
        .and_then(|()| files::create_new(path)?.write_all(policy.as_bytes()));
    match written {
        Ok(()) => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists && path.is_file() => Err(Error::invalid(
            format!("{} exists already, and a draft would lose any edits that were made to it", path.display()),
            "Draft to a new file and compare the two, or remove this one first.",
        )),
        Err(cause) => Err(Error::invalid(
            format!("cannot write the policy to {}: {cause}", path.display()),
            "Name a new file in a folder that you can write to, or leave out --to to print the policy.",
        )),
    }
}
