//! `countersign approve --connect`: answering a request in a service's queue. The run happens in the service.

use serde_json::Map;

use super::{Args, NO_TERMINAL, OTHER_ANSWERS, list, reason_for_refusing};
use crate::{
    app::{
        Waiting,
        service::{Decision, Prompt},
    },
    approval::{self, Answer},
    cli::{
        output::{self, Exit, Output},
        report,
        sign::Pen,
        signals::Interrupt,
        terminal::{Reply, Terminal},
        watch,
    },
    config::Config,
    home::Home,
    http::{Refusal, client::Client},
    model::{
        error::{Code, Error, Result},
        outcome::Verdict,
        run::{RunState, RunView},
        text::SafeText,
    },
};

pub fn run(client: &Client, args: &Args, output: Output) -> Result<Exit> {
    if !client.is_on_the_socket() {
        return Err(Error::invalid("a service takes approvals only on its socket", "Give --connect unix:PATH."));
    }
    let waiting: Vec<Waiting> = client.get("/v1/approvals")?;
    let terminal = Terminal::open(NO_TERMINAL);
    if args.watch {
        return watch::run(|| client.get("/v1/approvals"), &terminal?, args);
    }
    let request = match (&args.run, waiting.first()) {
        (Some(prefix), _) => named(&waiting, prefix)?,
        (None, Some(oldest)) if terminal.is_ok() && !args.list => oldest,
        (None, oldest) => {
            output.print(&waiting, |waiting| list(waiting))?;
            let unanswered = oldest.filter(|_| !args.list).inspect(|_| output::warn(NO_TERMINAL));
            return Ok(unanswered.map_or(Exit::Passed, |_| Exit::HumanMustAct));
        }
    };
    match &args.refuse {
        Some(reason) => refuse(client, request, reason, output),
        None => {
            let pen = Pen::new(&args.signing, Config::load(&Home::locate()?)?.signing_key.as_deref())?;
            answer(client, request, &terminal?, &pen, output)
        }
    }
}

fn answer(client: &Client, request: &Waiting, terminal: &Terminal, pen: &Pen, output: Output) -> Result<Exit> {
    let (run, interrupt) = (&request.run_id, Interrupt::catch()?);
    let still_waiting = |how: &str| Error::new(Code::ApprovalDeclined, how, "Nothing ran. It still waits.");
    let prompt: Prompt = client.post(&format!("/v1/approvals/{run}/challenge"), &Map::new())?;
    if prompt.run_id != *run || !prompt.statement_agrees() {
        return Err(approval::mismatch("the service asks for a signature on something other than what it shows"));
    }
    if prompt.signature_required && !pen.signs() {
        return Err(Error::new(
            Code::ApprovalUnsupported,
            "from this account, only a signed approval counts",
            "It still waits. Pass --sign KEY, or approve from an account in the service's `approvers`.",
        ));
    }
    let (question, requester) = (prompt.question(), SafeText::line(&request.requested_by));
    terminal.say(&format!("Run {run} was asked for at {:.0} by {requester}.\n\n", request.requested_at));
    let typed = match terminal.ask(&prompt.shown(), &question, OTHER_ANSWERS, &interrupt) {
        Reply::Typed(text) => text,
        Reply::TimedOut => return Err(Error::new(Code::ApprovalExpired, "the request has lapsed", "Nothing ran.")),
        Reply::Left(how) => return Err(still_waiting(how)),
    };
    if let Some(reason) = reason_for_refusing(&typed) {
        return refuse(client, request, reason, output).map(|_| Exit::HumanMustAct);
    }
    let signed = pen.sign(Answer::Typed(typed.clone()), &question).map_err(|why| still_waiting(&why.message))?;
    let signature = if let Answer::Signed { signature, .. } = signed { Some(signature) } else { None };
    let decision = Decision { confirmation: typed, signature };

    let unconfirmed = |why: Error| {
        let message = format!("run {run} may have run, but its state cannot be read: {why}");
        Error::new(Code::RunUnrecorded, message, "Whoever asked for it can read it when the service is back.")
    };
    let started = client.post(&format!("/v1/approvals/{run}/answer"), &decision);
    let mut state: RunView =
        started.map_err(|why| if why.code == Code::ServiceUnreachable { unconfirmed(why) } else { why })?;
    terminal.say("It runs in the service. Ctrl-C cancels it.\n\n");
    while state.state == RunState::Running {
        if interrupt.has_come() {
            client.post::<RunView>(&format!("/v1/runs/{run}/cancel"), &Map::new()).map_err(unconfirmed)?;
        }
        state = client.get(&format!("/v1/runs/{run}?wait_ms=500")).map_err(unconfirmed)?;
    }
    output.print(&state, report::render_elsewhere)?;
    Ok(if state.verdict == Some(Verdict::Passed) { Exit::Passed } else { Exit::NotPassed })
}

fn refuse(client: &Client, request: &Waiting, reason: &str, output: Output) -> Result<Exit> {
    let refusal = Refusal { reason: reason.to_owned() };
    output
        .print(&client.post(&format!("/v1/approvals/{}/refusal", request.run_id), &refusal)?, report::render_elsewhere)
}

fn named<'a>(waiting: &'a [Waiting], prefix: &str) -> Result<&'a Waiting> {
    let matches = waiting.iter().filter(|request| prefix.len() >= 6 && request.run_id.as_ref().starts_with(prefix));
    match matches.collect::<Vec<_>>()[..] {
        [one] => Ok(one),
        _ => Err(Error::new(
            Code::UnknownRun,
            format!("\"{prefix:.80}\" does not name one run that waits for this account"),
            "--list shows what waits; six digits of an id are enough.",
        )),
    }
}
