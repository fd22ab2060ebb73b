//! `countersign show --html`

use std::path::Path;

use super::output::{Exit, Output};
use crate::{
    app::{App, Shown},
    files, html,
    model::error::{AtPath, Error, Result},
    source::Access,
};

pub fn run(id: &str, file: Option<&Path>, output: Output) -> Result<Exit> {
    if output.json {
        return Err(Error::invalid("--html and --json are two forms of output", "Give one of them."));
    }
    let app = App::open()?;
    let page = match app.show(id)? {
        Shown::Plan(view) => html::plan_file(&view),
        Shown::Run(run) => html::report_file(&app.report(&run.run_id, &Access::Operator)?),
    };
    match file {
        Some(file) => files::write_output(file, page)
            .at(file)
            .map(|()| Exit::Passed)
            .map_err(|why| Error { hint: "Give a file in a folder that you can write to.".to_owned(), ..why }),
        None => output.print(&page, String::clone),
    }
}
