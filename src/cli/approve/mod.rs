//! `countersign approve`: answering a request that waits in the queue.

mod connected;

use super::{
    output::{self, Exit, Output},
    report, run,
    sign::{self, Pen},
    signals::Interrupt,
    terminal::{Reply, Terminal},
    watch,
};
use crate::{
    app::{App, Waiting},
    approval::{self, Answer},
    http::client::{Address, Client},
    model::{
        approval::Channel,
        error::{Code, Error, Result},
        ids::RunId,
        text::SafeText,
        units::counted,
    },
};

const NO_TERMINAL: &str = "A human can run `countersign approve` in their own terminal.";
const OTHER_ANSWERS: &str = "`no REASON` refuses, and Ctrl-C leaves it waiting.";

#[derive(clap::Args)]
pub struct Args {
    /// A run id (six digits are enough) [default: the one that has waited longest]
    run: Option<String>,
    #[command(flatten)]
    pub signing: sign::Args,
    /// Refuse the run, and tell whoever asked why
    #[arg(long, value_name = "REASON", requires = "run", conflicts_with = "sign")]
    refuse: Option<String>,
    /// Only list what waits
    #[arg(long, conflicts_with_all = ["run", "sign", "watch"])]
    list: bool,
    /// Stay open, and ring for each new request
    #[arg(long, conflicts_with_all = ["run", "json"])]
    watch: bool,
    /// Answer the queue of the service at this socket. The run happens there
    #[arg(long, value_name = "unix:PATH")]
    pub connect: Option<Address>,
}

pub fn run(args: &Args, output: Output) -> Result<Exit> {
    if let Some(address) = &args.connect {
        return connected::run(&Client::new(address.clone()), args, output);
    }
    let app = App::open()?;
    let named = args.run.as_deref().map(|prefix| app.find_run(prefix)).transpose()?;
    if let Some((run, reason)) = named.as_ref().zip(args.refuse.as_ref()) {
        return output.print(&app.refuse_request(run, "the human", reason)?, report::render);
    }
    let terminal = Terminal::open(NO_TERMINAL);
    if args.watch {
        run::pen(&app, &args.signing)?;
        return watch::run(|| app.waiting(), &terminal?, args);
    }
    if let Some(run) = &named {
        return answer(&app, run, &terminal?, &run::pen(&app, &args.signing)?, output);
    }
    let waiting = app.waiting()?;
    match (waiting.first(), terminal) {
        (Some(oldest), Ok(terminal)) if !args.list => {
            terminal.say(&format!("{}\n", list(&waiting)));
            answer(&app, &oldest.run_id, &terminal, &run::pen(&app, &args.signing)?, output)
        }
        (oldest, _) => {
            output.print(&waiting, |waiting| list(waiting))?;
            let unanswered = oldest.filter(|_| !args.list).inspect(|_| output::warn(NO_TERMINAL));
            Ok(unanswered.map_or(Exit::Passed, |_| Exit::HumanMustAct))
        }
    }
}

fn answer(app: &App, run: &RunId, terminal: &Terminal, pen: &Pen, output: Output) -> Result<Exit> {
    let interrupt = Interrupt::catch()?;
    let (request, view, question) = app.open_request(run)?;
    let run = &question.run_id;
    let requester = SafeText::line(&request.requested_by);
    terminal.say(&format!("Run {run} was asked for at {:.0} by \"{requester}\".\n\n", request.requested_at));
    let answer = match terminal.ask(&approval::describe(&view), &question, OTHER_ANSWERS, &interrupt) {
        Reply::Typed(text) => match reason_for_refusing(&text) {
            Some(reason) => {
                output.print(&app.refuse_request(run, "the human", reason)?, report::render)?;
                return Ok(Exit::HumanMustAct);
            }
            None => pen.sign(Answer::Typed(text), &question).map_err(|why| still_waiting(run, &why.message))?,
        },
        Reply::TimedOut => Answer::TimedOut,
        Reply::Left(how) => return Err(still_waiting(run, how)),
    };
    let grant = app.answer_request(run, Channel::Terminal, terminal.name(), answer)?;
    run::execute(app, grant, terminal, &interrupt, output)
}

/// Enter alone refuses too, as it does for `run`.
fn reason_for_refusing(typed: &str) -> Option<&str> {
    let separates = |c: char| c.is_whitespace() || ",:.".contains(c);
    let (first, rest) = typed.trim().split_once(separates).unwrap_or((typed.trim(), ""));
    ["", "n", "no"].iter().any(|no| first.eq_ignore_ascii_case(no)).then_some(rest)
}

fn still_waiting(run: &RunId, how: &str) -> Error {
    Error::new(Code::ApprovalDeclined, how, format!("Nothing ran. It still waits: countersign approve {run:.12}"))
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
