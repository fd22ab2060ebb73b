//! `countersign approve`: answering a request that waits in a queue, here or in a service.

mod connected;
mod local;
mod watch;

use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    run::{PlanView, RunView},
    text::SafeText,
    units::counted,
};
use countersign_host::{
    output::{self, Exit, Output},
    signals::Interrupt,
};
use countersign_records::Local;
use countersign_runner::{
    gate::{Answer, Question},
    interface::Waiting,
};
use countersign_service::{
    http::client::{Client, Endpoint},
    rules::{QueueRequest, RequestId},
};

use super::{
    backend::Backend,
    sign::{self, Pen},
    terminal::{Reply, Terminal},
};

const NO_TERMINAL: &str = "A human can run `countersign approve` in their own terminal.";
const OTHER_ANSWERS: &str = "`no REASON` refuses, and Ctrl-C leaves it waiting.";

#[derive(Default, clap::Args)]
pub struct Args {
    /// A run id (six digits are enough) [default: the one that has waited longest]
    run: Option<String>,
    #[command(flatten)]
    signing: sign::Args,
    /// Refuse the run that RUN names, and tell whoever asked why
    #[arg(long, value_name = "REASON", requires = "run", conflicts_with = "sign")]
    refuse: Option<String>,
    /// Only list what waits
    #[arg(long, conflicts_with_all = ["run", "sign", "watch"])]
    list: bool,
    /// Stay open, and ring for each new request
    #[arg(long, conflicts_with_all = ["run", "json"])]
    watch: bool,
    /// Answer the queue of the runner at unix:PATH or ssh://HOST. The run happens there
    #[arg(long, value_name = "ADDRESS")]
    connect: Option<Endpoint>,
}

/// Where requests wait, and so where an answer is judged and its run happens.
trait Queue {
    /// The oldest first.
    fn waiting(&self) -> Result<Vec<Waiting>>;
    fn find(&self, prefix: &str) -> Result<RunId>;
    fn pen(&self, signing: &sign::Args) -> Result<Pen>;
    /// Fails if an answer with this pen could not count.
    fn open(&self, run: &RunId, pen: &Pen) -> Result<Opened>;
    fn refuse(&self, run: &RunId, reason: &str) -> Result<RunView>;
    fn answer(&self, run: &RunId, answer: Answer, human: &Human<'_>) -> Result<RunView>;
    /// Has the human answer on the runner's page. None where they are to answer at the terminal.
    fn in_the_browser(&self, run: &RunId, signing: &sign::Args, human: &Human<'_>) -> Result<Option<RunView>>;
    fn render(&self, run: &RunView) -> String;
}

struct Opened {
    request: Waiting,
    question: Question,
}

pub struct Human<'a> {
    pub terminal: &'a Terminal,
    pub interrupt: Interrupt,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    // A watch starts a countersign for each request, whose runner must reach the key. Nor may a browser be confined.
    let starts_programs = args.watch || args.signing.want_the_browser(&Local::settings()?.1);
    match Backend::at(args.connect.clone(), if starts_programs { Local::start_unconfined } else { Local::start })? {
        Backend::Connected(service) => attend(&service, args, output),
        Backend::Local(local) => attend(&local, args, output),
    }
}

/// For `run`: every request to a service joins its queue.
pub fn through_its_queue(
    service: &Client,
    view: &PlanView,
    signing: &sign::Args,
    human: &Human<'_>,
) -> Result<RunView> {
    view.origin
        .policy_warnings
        .iter()
        .for_each(|warning| output::warn(&format!("CI would refuse this run: {warning}")));
    let request = QueueRequest { request_id: RequestId::random()?, digest: view.plan.digest().clone() };
    let run = service.post::<RunView>("/v1/queue", &request)?.run_id;
    let args = Args { signing: signing.clone(), connect: service.remote(), ..Args::default() };
    let ended = decide(service, &run, human, &args)?;
    ended.refusal.clone().map_or(Ok(ended), Err)
}

fn attend(queue: &impl Queue, args: &Args, output: Output) -> Result<Exit> {
    let named = args.run.as_deref().map(|prefix| queue.find(prefix)).transpose()?;
    if let Some((run, reason)) = named.as_ref().zip(args.refuse.as_ref()) {
        return output.print(&queue.refuse(run, reason)?, |run| queue.render(run));
    }
    let terminal = Terminal::open(NO_TERMINAL);
    if args.watch {
        if !args.signing.want_the_browser(&Local::settings()?.1) {
            queue.pen(&args.signing)?;
        }
        return watch::run(queue, &terminal?, args);
    }
    if let Some(run) = &named {
        return ask(queue, run, &terminal?, args, output);
    }
    let waiting = queue.waiting()?;
    match (waiting.first().filter(|_| !args.list), terminal) {
        (Some(oldest), Ok(terminal)) => {
            terminal.say(&format!("{}\n", list(&waiting)));
            ask(queue, &oldest.run_id, &terminal, args, output)
        }
        (unanswered, _) => {
            output.print(&waiting, |waiting| list(waiting))?;
            Ok(unanswered.inspect(|_| output::warn(NO_TERMINAL)).map_or(Exit::Passed, |_| Exit::HumanMustAct))
        }
    }
}

fn ask(queue: &impl Queue, run: &RunId, terminal: &Terminal, args: &Args, output: Output) -> Result<Exit> {
    let run = decide(queue, run, &Human { terminal, interrupt: Interrupt::catch()? }, args)?;
    output.print(&run, |run| queue.render(run))?;
    Ok(if run.refusal.is_some() { Exit::HumanMustAct } else { Exit::of_run(&run) })
}

/// The run when it has ended, or has been refused.
fn decide(queue: &impl Queue, run: &RunId, human: &Human<'_>, args: &Args) -> Result<RunView> {
    if let Some(ended) = queue.in_the_browser(run, &args.signing, human)? {
        return Ok(ended);
    }
    let (pen, terminal) = (queue.pen(&args.signing)?, human.terminal);
    let Opened { request, question } = queue.open(run, &pen)?;
    let requester = SafeText::line(&request.requested_by);
    terminal.say(&format!("Run {run} was asked for at {:.0} by \"{requester}\".\n", request.requested_at));
    let answer = match terminal.ask(&question, OTHER_ANSWERS, &human.interrupt) {
        Reply::Typed(text) => match reason_for_refusing(&text) {
            Some(reason) => return queue.refuse(run, reason),
            None => pen.sign(Answer::Typed(text), &question).map_err(|why| args.still_waiting(run, &why.message))?,
        },
        Reply::TimedOut => Answer::TimedOut,
        Reply::Left(how) => return Err(args.still_waiting(run, how)),
    };
    queue.answer(run, answer, human)
}

impl Args {
    /// The arguments that answer one request of the same queue.
    fn for_run(&self, run: &RunId) -> Vec<String> {
        let connect = self.connect.iter().flat_map(|runner| ["--connect".to_owned(), runner.to_string()]);
        ["approve".to_owned()].into_iter().chain(connect).chain([run.to_string()]).collect()
    }

    fn still_waiting(&self, run: &RunId, how: &str) -> Error {
        let again = SafeText::command(self.for_run(run));
        Error::new(Code::ApprovalDeclined, how, format!("Nothing ran. It still waits: countersign {again}"))
    }
}

/// Enter alone refuses too, as it does for `run`.
fn reason_for_refusing(typed: &str) -> Option<&str> {
    let separates = |c: char| c.is_whitespace() || ",:.".contains(c);
    let (first, rest) = typed.trim().split_once(separates).unwrap_or((typed.trim(), ""));
    ["", "n", "no"].iter().any(|no| first.eq_ignore_ascii_case(no)).then_some(rest)
}

fn list(waiting: &[Waiting]) -> String {
    if waiting.is_empty() {
        return "No request waits. `countersign approve --watch` stays open for the next.\n".to_owned();
    }
    let row = |request: &Waiting| {
        let Waiting { run_id, commit, expires_at, source, .. } = request;
        format!("  {run_id:.12}  {commit:.12}  {expires_at:.0}  {}\n", SafeText::line(source))
    };
    let header = format!("  {:12}  {:12}  {:20}  SOURCE", "RUN", "COMMIT", "LAPSES");
    format!("{} waiting:\n{header}\n{}", counted(waiting.len(), "request"), waiting.iter().map(row).collect::<String>())
}
