//! `countersign run`: the whole loop at a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::{
    output::{self, Exit, Output},
    plan, report,
    sign::{self, Pen},
    signals::Interrupt,
    terminal::Terminal,
};
use crate::{
    app::{App, Observer},
    approval::{self, Answer, Grant},
    model::{approval::Channel, error::Result, plan::Check, run::WaitForRoom, text::SafeText},
    source::Access,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    planning: plan::Args,
    /// Run a stored plan, named by its digest
    #[arg(long, value_name = "DIGEST", conflicts_with = "planning")]
    plan: Option<String>,
    /// Run nothing and ask nothing: print an unsigned report that is marked as simulated, and exit 1
    #[arg(long)]
    simulate: bool,
    #[command(flatten)]
    signing: sign::Args,
}

pub fn run(args: Args, output: Output) -> Result<Exit> {
    let app = App::open()?;
    let view = match &args.plan {
        Some(digest) => app.stored_plan(&app.find_plan(digest)?, &Access::Operator)?,
        None => {
            let (view, notice) = args.planning.plan(&app)?;
            notice.into_iter().for_each(output::warn);
            view
        }
    };
    if args.simulate {
        return super::answers::simulate(&app, view.plan.digest(), output);
    }
    App::require_a_runnable_check(&view.plan)?;
    let elsewhere =
        format!("A human can run this in their own terminal: countersign run --plan {}", view.plan.digest());
    let (terminal, pen) = (Terminal::open(&elsewhere)?, pen(&app, &args.signing)?);
    let interrupt = Interrupt::catch()?;

    let challenge = app.request_run(&view, Channel::Terminal, terminal.name())?;
    let answer = terminal.ask(&approval::describe(&view), &challenge, "Enter alone refuses.", &interrupt);
    let answer = pen.sign(answer.into(), &challenge).unwrap_or_else(Answer::Withheld);
    let grant = app.redeem(&challenge.ticket, answer)?;
    execute(&app, grant, &terminal, &interrupt, output)
}

/// Fails before anything is asked, if the approval could not be signed as it must.
pub fn pen(app: &App, signing: &sign::Args) -> Result<Pen> {
    let pen = Pen::new(signing, app.config.signing_key.as_deref())?;
    if pen.signs() { Ok(pen) } else { app.allow_unsigned().map(|()| pen) }
}

pub fn execute(app: &App, grant: Grant, terminal: &Terminal, interrupt: &Interrupt, output: Output) -> Result<Exit> {
    let (id, checks) = (grant.run_id().clone(), grant.plan().checks.clone());
    let recorded = app.execute(grant, &mut Progress::new(&checks, terminal, interrupt));
    let run = recorded.and_then(|()| app.run(&id, &Access::Operator)).map_err(|why| why.after_run(&id))?;
    output.print(&run, report::render).map(|_| Exit::of_run(&run))
}

struct Progress<'a> {
    checks: &'a [Check],
    spinner: ProgressBar,
    interrupt: &'a Interrupt,
}

impl<'a> Progress<'a> {
    fn new(checks: &'a [Check], terminal: &Terminal, interrupt: &'a Interrupt) -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::with_draw_target(None, terminal.draw_target()).with_style(style);
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self { checks, spinner, interrupt }
    }
}

impl Observer for Progress<'_> {
    fn waiting(&mut self, waiting: WaitForRoom) {
        self.spinner.set_prefix(waiting.to_string());
    }

    fn stage_started(&mut self, name: &str) {
        self.spinner.reset_elapsed();
        self.spinner.set_prefix(SafeText::line(name).to_string());
        self.spinner.set_message("");
    }

    fn check_started(&mut self, position: usize) {
        let Some(check) = self.checks.get(position) else { return };
        self.spinner.reset_elapsed();
        self.spinner.set_prefix(format!("[{}/{}] {}", position + 1, self.checks.len(), SafeText::line(&check.name)));
        self.spinner.set_message(SafeText::command(&check.argv).to_string());
    }

    fn wants_to_stop(&mut self) -> bool {
        self.interrupt.has_come()
    }

    fn warn(&mut self, message: &str) {
        self.spinner.suspend(|| output::warn(message));
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}
