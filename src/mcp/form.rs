//! The approval form, and what a client's reply to it amounts to.

use rmcp::model::{
    ClientCapabilities, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema,
};

use super::APPROVAL_ROUTE;
use crate::{
    approval::{self, Answer, Challenge},
    model::{
        error::{Code, Error, Result},
        ids::PlanDigest,
        run::PlanView,
        units::counted,
    },
};

pub const FIELD: &str = "confirmation";

/// Some hosts show only the first three lines of the message, others only the field's description,
/// and others render Markdown. So the first lines stand alone and hold none of the repository's text,
/// and the plan is in both places, indented so that Markdown takes it for code. There is no default value.
pub fn build(view: &PlanView, challenge: &Challenge) -> Result<ElicitRequest> {
    let (phrase, plan) = (&challenge.phrase, &view.plan);
    let sandbox = if plan.isolation.missing.is_empty() { "the sandbox" } else { "a REDUCED sandbox" };
    let checks = plan.checks.iter().filter(|check| check.blocked.is_none()).count();
    let question = format!("Run {} in {sandbox}? Read the plan, then type:", counted(checks, "check"));
    let indented: String = (challenge.differences.clone() + &approval::describe(view))
        .lines()
        .map(|line| format!("{}\n", format!("    {line}").trim_end()))
        .collect();
    let whole = format!("{indented}\nTo run this plan once, type:\n\n    {phrase}\n");

    let message = format!("{question}\nRUN {}\n{}\n\n{whole}", phrase.commit, phrase.digest);
    let description = format!("The plan:\n\n{whole}");
    let schema = ElicitationSchema::builder()
        .required_string_property(FIELD, |field| field.title("Approval phrase").description(description));
    let requested_schema = schema.build().map_err(Error::storage)?;
    Ok(ElicitRequest::new(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }))
}

pub fn answer(reply: Option<ElicitResult>) -> Answer {
    let Some(ElicitResult { action, content, .. }) = reply else {
        return Answer::Withheld(approval::mismatch("the reply was not an answer to the form"));
    };
    match action {
        ElicitationAction::Accept => Answer::Typed(
            content.as_ref().and_then(|content| content.get(FIELD)?.as_str()).unwrap_or_default().to_owned(),
        ),
        ElicitationAction::Decline => Answer::Withheld(approval::declined("the form was declined")),
        _ => Answer::Withheld(approval::declined("the form was cancelled")),
    }
}

/// A capability that names no mode means forms.
pub fn is_supported(client: Option<ClientCapabilities>) -> bool {
    client.and_then(|client| client.elicitation).is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub fn unsupported(how: &str, digest: &PlanDigest) -> Error {
    Error::new(
        Code::ApprovalUnsupported,
        how,
        format!(
            "Nothing ran. With {APPROVAL_ROUTE}=terminal in this server's environment, requests wait for \
             `countersign approve`. For now, ask the human to run this in their own terminal: countersign run --plan {digest}"
        ),
    )
}
