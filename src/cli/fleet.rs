//! `countersign fleet`

use std::path::{Path, PathBuf};

use countersign_fleet::{
    Database,
    database::{Initialised, ListedWorker},
};
use countersign_format::{
    error::{Error, Result},
    json::word,
    text::SafeText,
    units::{self, MIB},
};
use countersign_host::{
    files,
    output::{Exit, Output},
};
use countersign_records::Local;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make the fleet's tables and queue in its database, or bring them up to date
    Init {
        /// pgmq's plain SQL, for a server that lacks its extension
        #[arg(long, value_name = "FILE")]
        pgmq: Option<PathBuf>,
    },
    /// List the workers that were seen in the last week
    Workers,
}

pub fn run(command: &Command, output: Output) -> Result<Exit> {
    let (home, config) = Local::settings()?;
    let database = Database::new(&config.require_a_fleet(&home)?.database, 1)?;
    match command {
        Command::Init { pgmq } => {
            let script = pgmq.as_deref().map(read_script).transpose()?;
            output.print(&database.initialise(script.as_deref())?, |Initialised { version, changed, .. }| {
                format!("The database {} schema {version}.\n", if *changed { "now has" } else { "already has" })
            })
        }
        Command::Workers => {
            database.require_our_schema()?;
            output.print(&database.workers(None)?, |workers| table(workers))
        }
    }
}

fn read_script(path: &Path) -> Result<String> {
    files::read_text(path, 4 * MIB)
        .map_err(|cause| Error::invalid(format!("{}: {cause}", path.display()), "Give --pgmq the file pgmq.sql."))
}

fn table(workers: &[ListedWorker]) -> String {
    if workers.is_empty() {
        return "No worker has been seen. `countersign worker` starts one.\n".to_owned();
    }
    let row = |worker: &ListedWorker| {
        let ListedWorker { key_id, name, state, jobs, architecture, cpu_millicores, memory_bytes, seen_at, .. } =
            worker;
        let [name, architecture] = [name, architecture].map(|text| SafeText::line(text).to_string());
        let room = format!("{} CPU, {}", cpu_millicores / 1000, units::bytes(*memory_bytes));
        let (state, problem) = (word(state), worker.problem.map(|why| format!("  but {why}\n")).unwrap_or_default());
        format!("{name:20.20}  {state:8}  {jobs:4}  {architecture:7.7}  {room:18}  {seen_at:.0}  {key_id}\n{problem}")
    };
    let header = format!("{:20}  {:8}  JOBS  {:7}  {:18}  {:20}  KEY\n", "HOST", "STATE", "ARCH", "ROOM", "SEEN");
    header + &workers.iter().map(row).collect::<String>()
}
