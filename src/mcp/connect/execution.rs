//! `countersign_request_execution`, at a service: a form if a visitor's phrase will do there, and else its queue.

use std::{
    sync::{Arc, MutexGuard, PoisonError},
    time::Duration,
};

use countersign_format::{
    error::{Code, Error, Result},
    ids::{PlanDigest, RunId, Ticket},
    plan::Plan,
    run::RunView,
};
use countersign_runner::gate::{self, Answer};
use countersign_service::{
    http::client::Client,
    rules::{Prompt, QueueRequest, RequestId, Submission},
};
use countersign_store::config::ApprovalRoute;
use rmcp::{
    ErrorData,
    model::{CallToolRequestParams, CallToolResponse, ElicitRequest},
};
use tokio::time::Instant;

use super::{Adapter, OpenForm};
use crate::mcp::{
    APPROVAL_ROUTE,
    execution::{LEAST_WAIT, disabled, missing_capability},
    form,
    tools::{Context, reply},
    waiting::Progress,
};

enum Opened {
    Form(Box<Prompt>, Box<ElicitRequest>),
    Queued(Box<RunView>),
}

pub async fn request(
    adapter: &Arc<Adapter>,
    digest: &str,
    wait: Duration,
    call: CallToolRequestParams,
    context: &Context,
) -> Result<CallToolResponse, ErrorData> {
    let (called, in_the_call) = (Instant::now(), form::is_put_during_the_call(context));
    let respond = async {
        let digest = if adapter.execution_enabled { digest.parse()? } else { return Err(disabled()) };
        let (run, answer) = if !in_the_call && (call.request_state.is_some() || call.input_responses.is_some()) {
            resume(adapter, &digest, call)?
        } else {
            match open(adapter, &digest, context).await? {
                Opened::Queued(run) => return Ok(reply(Ok(run))),
                Opened::Form(prompt, form) if in_the_call => {
                    let (question, mut progress) = (prompt.question(), Progress::of(context));
                    let answer =
                        form::put(*form, question.time_left(), &digest, context, &adapter.closing, &mut progress);
                    (question.run_id.clone(), answer.await)
                }
                Opened::Form(prompt, form) => {
                    let handle = Ticket::random()?.to_string();
                    *open_form(adapter) = Some(OpenForm { handle: handle.clone(), digest, run: prompt.run_id });
                    return Ok(form::returned(*form, handle));
                }
            }
        };
        submit(adapter, &run, answer, context).await?;
        let ended =
            adapter.for_the_end(&run, (called + wait).max(Instant::now() + wait.min(LEAST_WAIT)), context).await;
        if context.ct.is_cancelled() {
            let _ = adapter.cancel(&run).await;
        }
        Ok(reply(ended.map_err(|why| unconfirmed(&run, &why))))
    };
    match respond.await {
        Err(why)
            if why.code == Code::ApprovalUnsupported
                && !in_the_call
                && !form::is_supported(context.client_capabilities()) =>
        {
            Err(missing_capability(why))
        }
        responded => Ok(responded.unwrap_or_else(|why| reply::<()>(Err(why)))),
    }
}

async fn open(adapter: &Arc<Adapter>, digest: &PlanDigest, context: &Context) -> Result<Opened> {
    let (digest, has_forms) = (digest.clone(), form::is_supported(context.client_capabilities()));
    let open = move |adapter: &Adapter| {
        let client = &adapter.client;
        // A form is filled in under the agent's account, so on the socket it could prove nothing.
        if adapter.route() == ApprovalRoute::Form && (has_forms || !client.is_an_accounts()) {
            let plan: Plan = client.get(&format!("/v1/plans/{digest}"))?;
            has_forms.then_some(()).ok_or_else(|| {
                let hint =
                    format!("Nothing ran. With {APPROVAL_ROUTE}=terminal, requests wait for the service's operator.");
                Error::new(Code::ApprovalUnsupported, "this client cannot show a form", hint)
            })?;
            let mut prompt: Prompt = client.post(&format!("/v1/plans/{digest}/challenge"), &serde_json::Map::new())?;
            client.remote().inspect(|remote| prompt.direct_to(remote));
            if !prompt.signature_required {
                let form = form::around(&plan, &prompt.shown(), &prompt.question().phrase)?;
                return Ok(Opened::Form(prompt.into(), form.into()));
            }
            client.post::<RunView>(&format!("/v1/runs/{}/cancel", prompt.run_id), &serde_json::Map::new())?;
        }
        let request_id = RequestId::random()?;
        let queued = client.post("/v1/queue", &QueueRequest { request_id: request_id.clone(), digest });
        or_look_up(client, queued, &request_id).map(|run| Opened::Queued(client.directed(run).into()))
    };
    adapter.call(open).await
}

fn resume(adapter: &Adapter, digest: &PlanDigest, call: CallToolRequestParams) -> Result<(RunId, Answer)> {
    let open = open_form(adapter).take_if(|form| call.request_state.as_ref() == Some(&form.handle));
    let OpenForm { digest: asked_for, run, .. } =
        open.ok_or_else(|| gate::mismatch("the answer is not to an open form of this server"))?;
    if asked_for != *digest {
        return Ok((run, Answer::Withheld(gate::mismatch("the form was for another plan"))));
    }
    Ok((run, form::answer_in(call)))
}

/// `Ok` means that the run has started.
async fn submit(adapter: &Arc<Adapter>, run: &RunId, answer: Answer, context: &Context) -> Result<()> {
    let confirmation = match answer {
        _ if context.ct.is_cancelled() => Err(gate::declined("the call was cancelled")),
        Answer::Typed(phrase) | Answer::Signed { phrase, .. } => Ok(phrase),
        Answer::TimedOut => Err(Error { code: Code::ApprovalExpired, ..gate::declined("no approval came in time") }),
        Answer::Withheld(why) => Err(why),
    };
    if confirmation.is_err() {
        let _ = adapter.cancel(run).await;
    }
    let submission = Submission {
        request_id: RequestId::random()?,
        run_id: run.clone(),
        confirmation: confirmation?,
        signature: None,
    };
    let send = move |Adapter { client, .. }: &Adapter| match or_look_up(
        client,
        client.post("/v1/runs", &submission),
        &submission.request_id,
    ) {
        Err(why) if why.code == Code::ServiceUnreachable => Err(unconfirmed(&submission.run_id, &why)),
        started => started?.refusal.map_or(Ok(()), Err),
    };
    adapter.call(send).await
}

/// A request whose reply was lost is asked after, and never sent again.
fn or_look_up(client: &Client, sent: Result<RunView>, id: &RequestId) -> Result<RunView> {
    match sent {
        Err(lost) if lost.code == Code::ServiceUnreachable => {
            client.get(&format!("/v1/requests/{id}")).map_err(|_| lost)
        }
        answered => answered,
    }
}

/// Every other error tells the agent that nothing ran.
fn unconfirmed(run: &RunId, why: &Error) -> Error {
    why.maybe_ran(run, "Call countersign_get_run with that id before you ask again.")
}

fn open_form(adapter: &Adapter) -> MutexGuard<'_, Option<OpenForm>> {
    adapter.open_form.lock().unwrap_or_else(PoisonError::into_inner)
}
