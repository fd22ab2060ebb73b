//! `countersign gc`

use countersign_format::{
    error::Result,
    units::{bytes, counted},
};
use countersign_host::output::{self, Exit, Output};
use countersign_insight::analysis;
use countersign_records::{Local, gc::gc, prune::PruneRequest};
use countersign_service::http::client::Endpoint;

use super::protect::as_the_runner;

#[derive(clap::Args)]
#[command(after_help = "\
With --refs, the refs of one tree go or stay together, by the first of these that fits:
  tip           kept    it is that of a branch, a tag or a work tree's HEAD
  open          kept    it is of an unmerged commit or pull request, or was uncommitted work on one
  unrecognised  kept    one of its refs is damaged, or was not written by `publish`
  merged        pruned  it is in the default branch's history, and its runs were merged or are old
  abandoned     pruned  its last run is older than --abandoned-after
  recent        kept    any other

Git cannot tell a closed pull request from an open one. A pruned commit no longer verifies: tag it to keep its
receipts, or publish them again. Without --remote, the next fetch brings the refs back. With it, --delete is one
atomic push, which fails if a ref has changed. A shallow clone, or a remote with several push URLs, is refused.")]
pub struct Args {
    /// Also remove every source tree, dependency layer and download that is not in use, every plan that never ran, and refused runs
    #[arg(long)]
    all: bool,
    /// Leave the store alone, and list the refs of merged and abandoned work in this clone's refs/countersign/
    #[arg(long, conflicts_with = "all")]
    refs: bool,
    /// With --refs: work that no branch holds is abandoned this long after its last run
    #[arg(long, value_name = "DAYS", requires = "refs", conflicts_with = "all", default_value_t = 90, value_parser = clap::value_parser!(u32).range(1..=36_500))]
    abandoned_after: u32,
    /// With --refs: take in that remote's branches, pull requests and refs too [default remote: origin]
    #[arg(long, value_name = "REMOTE", requires = "refs", conflicts_with = "all", num_args = 0..=1, default_missing_value = "origin")]
    remote: Option<String>,
    /// With --refs: delete what is listed
    #[arg(long, requires = "refs", conflicts_with = "all")]
    delete: bool,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    if args.refs {
        let request = PruneRequest {
            abandoned_after_days: args.abandoned_after,
            remote: args.remote.clone(),
            delete: args.delete,
        };
        return super::published::prune(&request, output);
    }
    if Endpoint::is_protected()? {
        output::warn(&format!("this is your own store. For the protected runner's: {}", as_the_runner("gc")));
    }
    let local = Local::start()?;
    analysis::trim(&local.home, args.all)?;
    output.print(&gc(&local.home, &local.config, &local.store, args.all)?, |done| {
        let mut lines = vec![
            format!("Source trees  {} removed, {} kept", done.snapshots_removed, bytes(done.snapshot_bytes)),
            format!("Dependencies  {} removed, {} kept", done.layers_removed, bytes(done.layer_bytes)),
            format!("Downloads     {} kept", bytes(done.download_bytes)),
            format!(
                "Output        that of {} dropped, {} kept",
                counted(done.logs_dropped.len(), "run"),
                bytes(done.log_bytes)
            ),
        ];
        lines.extend(done.logs_dropped.iter().map(|run| format!("              {run}")));
        lines.push(format!("Never ran     {} forgotten", counted(done.records_forgotten, "record")));
        lines.push(format!("Receipts      all {} kept\n", done.receipts));
        lines.join("\n")
    })
}
