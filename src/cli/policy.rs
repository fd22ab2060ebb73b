//! `countersign policy`

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use super::{
    last,
    output::{self, Exit, Output},
};
use crate::{
    app::App,
    files,
    model::{
        error::{Error, Result},
        text::SafeText,
    },
};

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
    let app = App::open()?;
    let draft = app.draft_policy(&last::run_to_act_on(&app, &args.run)?, args.repository.as_deref())?;
    for check in &draft.unguarded {
        output::warn(&format!("only the command of {check} is pinned; add the files that say what it does"));
    }
    let Some(path) = &args.to else {
        return output.print(&draft, |draft| draft.policy.clone());
    };
    files::refuse_links(path)
        .and_then(|()| fs::create_dir_all(path.parent().unwrap_or(Path::new(""))))
        .and_then(|()| File::create_new(path)?.write_all(draft.policy.as_bytes()))
        .map_err(|cause| {
            Error::invalid(format!("{}: {cause}", path.display()), "Name a new file, or leave out --to and compare.")
        })?;
    output.print(&draft, |_| {
        let file = SafeText::command([path.to_string_lossy()]);
        format!("Wrote {file}. Read it, and commit it to the branch that CI guards. Then CI runs:\n  countersign verify --policy {file} --policy-rev refs/remotes/origin/BRANCH\n")
    })
}
