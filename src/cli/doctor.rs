//! `countersign doctor`

use super::output::{Exit, Output};
use crate::{
    app::{self, App, Diagnosis},
    model::{error::Result, text::SafeText},
};

#[derive(clap::Args)]
pub struct Args {
    /// Print the AppArmor profile for this executable, and do nothing else
    #[arg(long)]
    apparmor_profile: bool,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    if args.apparmor_profile {
        return output.print(&app::apparmor_profile(), String::clone);
    }
    let diagnosis = App::open()?.doctor()?;
    output.print(&diagnosis, render)?;
    Ok(if diagnosis.can_run { Exit::Passed } else { Exit::CannotSandbox })
}

fn render(diagnosis: &Diagnosis) -> String {
    let headline = match (diagnosis.can_run, diagnosis.isolation.missing.is_empty()) {
        (true, true) => "This host can run checks with full isolation.",
        (true, false) => "This host can run checks, but only with REDUCED isolation.",
        (false, _) => "This host cannot run checks.",
    };
    let mut lines = vec![headline.to_owned(), String::new()];
    for (position, layer) in diagnosis.layers.iter().enumerate() {
        lines.push(format!(
            "  {:6} {:13} {}",
            if layer.ok { "ok" } else { "FAILED" },
            layer.name,
            SafeText::line(&layer.detail)
        ));
        let same_fix_follows = diagnosis.layers.get(position + 1).is_some_and(|next| next.fix == layer.fix);
        lines.extend(
            layer
                .fix
                .iter()
                .filter(|_| !same_fix_follows)
                .map(|fix| format!("{:9}{:14}{}", "", "to mend it", SafeText::line(fix))),
        );
    }
    lines.join("\n") + "\n"
}
