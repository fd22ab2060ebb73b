//! Checking any agent's store against the overlay. This opens no store of ours.

use std::{fs::File, io, path::Path};

use crate::{
    files,
    memory::{self, CheckOptions, CheckReport},
    model::error::{Error, Result},
    source::Access,
};

/// For the operator, `-` is standard input, and a pipe will do for a file.
pub fn check_memory(path: &Path, options: CheckOptions, access: &Access) -> Result<CheckReport> {
    let name = path.to_string_lossy();
    let file = match access {
        Access::Operator if name == "-" => return memory::check(io::stdin(), &name, options),
        Access::Operator => File::open(path),
        _ => files::open_regular(&access.locate_file(&name)?),
    };
    let file = file.map_err(|cause| Error::invalid(format!("{name}: {cause}"), "Name a JSON or JSON Lines file."))?;
    memory::check(file, &name, options)
}
