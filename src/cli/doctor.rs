//! `countersign doctor`

use countersign_format::{error::Result, text::SafeText};
use countersign_host::output::{Exit, Output};
use countersign_records::Local;
use countersign_runner::doctor::{Diagnosis, Finding, apparmor_profile};
use countersign_service::http::client::Endpoint;
use serde::Serialize;

use super::{backend::Backend, init::pieces};

#[derive(clap::Args)]
pub struct Args {
    /// Print the AppArmor profile for this executable, and do nothing else
    #[arg(long)]
    apparmor_profile: bool,
    /// Test the runner at ssh://HOST or unix:PATH [default: `connect` in config.toml]
    #[arg(long, value_name = "ADDRESS", conflicts_with = "apparmor_profile")]
    connect: Option<Endpoint>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    host: Diagnosis,
    /// Of the repository's gate, if it has one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pieces: Vec<Finding>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    if args.apparmor_profile {
        return output.print(&apparmor_profile(), String::clone);
    }
    let backend = Backend::at(args.connect.clone(), Local::start)?;
    let report = Report { host: backend.diagnose()?, pieces: pieces::examine(&backend) };
    let host = backend.remote().map_or_else(|| "This host".to_owned(), |remote| remote.to_string());
    output.print(&report, |report| render(&host, report))?;
    Ok(match (report.host.can_run, report.pieces.iter().all(|piece| piece.ok)) {
        (false, _) => Exit::CannotSandbox,
        (true, false) => Exit::NotPassed,
        (true, true) => Exit::Passed,
    })
}

fn render(host: &str, Report { host: diagnosis, pieces }: &Report) -> String {
    let headline = match (diagnosis.can_run, diagnosis.isolation.missing.is_empty()) {
        (true, true) => "can run checks with full isolation.",
        (true, false) => "can run checks, but only with REDUCED isolation.",
        (false, _) => "cannot run checks.",
    };
    let mut lines = vec![format!("{host} {headline}"), String::new()];
    lines.extend(rows(&diagnosis.layers));
    if !pieces.is_empty() {
        let fit = if pieces.iter().all(|piece| piece.ok) { "fit" } else { "do NOT fit" };
        lines.push(format!("\nThe pieces of this repository's gate {fit}.\n"));
        lines.extend(rows(pieces));
    }
    lines.join("\n") + "\n"
}

fn rows(findings: &[Finding]) -> Vec<String> {
    let mut lines = Vec::new();
    for (position, layer) in findings.iter().enumerate() {
        lines.push(format!(
            "  {:6} {:13} {}",
            if layer.ok { "ok" } else { "FAILED" },
            layer.name,
            SafeText::line(&layer.detail)
        ));
        let same_fix_follows = findings.get(position + 1).is_some_and(|next| next.fix == layer.fix);
        lines.extend(
            layer
                .fix
                .iter()
                .filter(|_| !same_fix_follows)
                .map(|fix| format!("{:9}{:14}{}", "", "to mend it", SafeText::line(fix))),
        );
    }
    lines
}
