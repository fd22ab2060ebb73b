//! Naming a run on the command line. `last` is the store's last, which may be of some other project.

use std::{env, path::Path};

use super::output;
use crate::{
    app::App,
    model::{
        error::{Error, Result},
        ids::RunId,
    },
    source::Access,
};

/// To read it: the other project is pointed out.
pub fn run_to_read(app: &App, named: &str) -> Result<RunId> {
    let run = app.find_run(named)?;
    elsewhere(app, named, &run).inspect(|which| output::warn(which));
    Ok(run)
}

/// To publish it or write a policy from it: another project's is refused.
pub fn run_to_act_on(app: &App, named: &str) -> Result<RunId> {
    let run = app.find_run(named)?;
    let refuse = |which| Err(Error::invalid(which, "Name the run by its id; `countersign runs` lists them."));
    elsewhere(app, named, &run).map_or(Ok(run), refuse)
}

fn elsewhere(app: &App, named: &str, run: &RunId) -> Option<String> {
    let here = env::current_dir().ok().filter(|_| named == "last")?;
    let root = here.ancestors().find(|folder| folder.join(".git").exists())?;
    let source = app.run(run, &Access::Operator).ok()?.source;
    (!Path::new(&source).starts_with(root)).then(|| format!("the last run is of {source}, not of this repository"))
}
