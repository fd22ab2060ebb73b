//! `countersign run`: the whole loop at a terminal.

use std::time::Duration;

use countersign_format::{
    approval::Channel,
    error::{Code, Result},
    run::{PlanView, RunView},
    text::SafeText,
};
use countersign_host::{
    output::{self, Exit, Output},
    signals::Interrupt,
};
use countersign_records::Local;
use countersign_runner::{Observer, Running, gate::Answer, interface::Progress, require_a_runnable_check};
use countersign_service::http::client::Endpoint;
use countersign_source::Access;
use indicatif::{ProgressBar, ProgressStyle};

use super::{
    approve::{self, Human},
    backend::Backend,
    browser::{self, OwnPage},
    plan, report,
    sign::{self, Pen},
    terminal::Terminal,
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
    /// Run it on the runner at ssh://HOST or unix:PATH [default: `connect` in config.toml]
    #[arg(long, value_name = "ADDRESS")]
    connect: Option<Endpoint>,
}

pub fn run(args: Args, output: Output) -> Result<Exit> {
    let (mut backend, mut page) = (Backend::at(args.connect.clone(), Local::start)?, None);
    // A contract, and so the plan that proves it, is in this account's own store.
    let is_unknown = |digest| backend.find_plan(digest).is_err_and(|why| why.code != Code::ServiceUnreachable);
    if backend.local().is_none() && args.connect.is_none() && args.plan.as_deref().is_some_and(is_unknown) {
        backend = Backend::Local(Local::start()?.into());
    }
    if let Some(local) = backend.local().filter(|_| !args.simulate) {
        local.runner.warm_up();
        page = args.signing.want_the_browser(&local.config).then(|| OwnPage::serve(local)).transpose()?;
    }
    let view = match &args.plan {
        Some(digest) => backend.stored_plan(&backend.find_plan(digest)?)?,
        None => {
            let (view, notice) = args.planning.clone().plan(&backend)?;
            notice.into_iter().for_each(output::warn);
            view
        }
    };
    if args.simulate {
        return super::answers::simulate(&view, output);
    }
    require_a_runnable_check(&view.plan)?;
    let there = args.connect.as_ref().map(|runner| format!(" --connect {runner}")).unwrap_or_default();
    let elsewhere =
        format!("A human can run this in their own terminal: countersign run --plan {}{there}", view.plan.digest());
    let human = Human { terminal: &Terminal::open(&elsewhere)?, interrupt: Interrupt::catch()? };
    let asking = Asking { backend: &backend, page, signing: &args.signing, human: &human };
    let mut run = asking.run(&view)?;
    output.print(&run, report::render)?;

    // A program that reads JSON expects one run. And by now this process has given up the network, which a URL needs.
    let may_offer = !output.json && args.plan.is_none() && run.source.starts_with('/');
    while let Some(profile) = fitting_profile(&run).filter(|_| may_offer && !human.interrupt.has_come()) {
        output::warn(&format!("a limit stopped a check, so here is the plan again under the profile {profile}"));
        let (view, _) = args.planning.clone().with_profile(profile).plan(&backend)?;
        match asking.run(&view) {
            Ok(next) => run = next,
            Err(why) if why.code == Code::RunUnrecorded => return Err(why),
            Err(why) => {
                output::warn(&why.message);
                break;
            }
        }
        output.print(&run, report::render)?;
    }
    Ok(Exit::of_run(&run))
}

struct Asking<'a> {
    backend: &'a Backend,
    page: Option<OwnPage>,
    signing: &'a sign::Args,
    human: &'a Human<'a>,
}

impl Asking<'_> {
    fn run(&self, view: &PlanView) -> Result<RunView> {
        let Human { terminal, interrupt } = self.human;
        let local = match self.backend {
            Backend::Local(local) => local,
            Backend::Connected(service) => return approve::through_its_queue(service, view, self.signing, self.human),
        };
        if let Some(page) = &self.page {
            let run = local.runner.enqueue(view, terminal.name(), None, &[])?;
            browser::invite(&page.link(&run));
            return follow(local, page.wait(&run, interrupt)?, self.human);
        }
        let pen = pen(local, self.signing)?;
        let origin = if pen.signs() { view.origin.clone() } else { view.origin.clone().unsigned() };
        let view = &PlanView { plan: view.plan.clone(), origin };
        let challenge = local.runner.begin(view, Channel::Terminal, terminal.name())?;
        let answer = terminal.ask(&challenge, "Enter alone refuses.", interrupt);
        let answer = pen.sign(answer.into(), &challenge).unwrap_or_else(Answer::Withheld);
        follow(local, local.runner.redeem(&challenge.ticket, answer)?, self.human)
    }
}

fn fitting_profile(run: &RunView) -> Option<&str> {
    run.checks.iter().find_map(|check| check.fitting_profile.as_deref())
}

/// Fails before anything is asked, if the approval could not be signed as it must.
pub fn pen(local: &Local, signing: &sign::Args) -> Result<Pen> {
    let pen = Pen::new(signing, local.config.signing_key.as_deref())?;
    if pen.signs() { Ok(pen) } else { local.runner.allow_unsigned().map(|()| pen) }
}

pub fn follow(local: &Local, running: Running, human: &Human<'_>) -> Result<RunView> {
    let id = running.started.run_id.clone();
    let recorded = running.follow(&mut Spinner::new(human.terminal, &human.interrupt));
    recorded.and_then(|()| local.runs().run(&id, &Access::Operator)).map_err(|why| why.after_run(&id))
}

struct Spinner<'a> {
    bar: ProgressBar,
    interrupt: &'a Interrupt,
}

impl<'a> Spinner<'a> {
    fn new(terminal: &Terminal, interrupt: &'a Interrupt) -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::with_draw_target(None, terminal.draw_target()).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(100));
        Self { bar, interrupt }
    }

    fn begin(&self, step: String, command: String) {
        self.bar.reset_elapsed();
        self.bar.set_prefix(step);
        self.bar.set_message(command);
    }
}

impl Observer for Spinner<'_> {
    fn tell(&mut self, progress: Progress) {
        match progress {
            Progress::Waiting(waiting) => self.bar.set_prefix(waiting.to_string()),
            Progress::Stage(name) => self.begin(SafeText::line(&name).to_string(), String::new()),
            Progress::Check { position, of, name, command } => {
                let step = format!("[{}/{of}] {}", position + 1, SafeText::line(&name));
                self.begin(step, command);
            }
            Progress::Warning(message) => self.bar.suspend(|| output::warn(&message)),
        }
    }

    fn wants_to_stop(&mut self) -> bool {
        self.interrupt.has_come()
    }
}

impl Drop for Spinner<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
