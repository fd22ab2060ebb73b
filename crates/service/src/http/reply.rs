//! Results and errors as HTTP replies.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use countersign_format::{
    error::{Code, Error, Result},
    ids::RunId,
    text::SafeText,
};
use countersign_records::{artifacts::ArtifactFile, bundle::Bundle};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use crate::rules::Service;

pub const JSON: &str = "application/json";
const BYTES: &str = "application/octet-stream";

/// What a route gives, both on the wire and in the OpenAPI document.
pub trait Reply: Send + 'static {
    fn content(schemas: &mut SchemaGenerator) -> Value;
    fn respond(self) -> Response;
}

impl<T: Serialize + JsonSchema + Send + 'static> Reply for T {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        json!({JSON: {"schema": schemas.subschema_for::<T>()}})
    }

    fn respond(self) -> Response {
        json_reply(&self)
    }
}

/// Bytes that a check may have written, which a browser must save and never show.
pub struct Download {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Download {
    pub fn artifact(ArtifactFile { path, bytes, .. }: ArtifactFile) -> Self {
        Self { name: path.rsplit('/').next().unwrap_or_default().to_owned(), bytes }
    }

    pub fn receipt_folder(run: &RunId, bundle: &Bundle) -> Result<Self> {
        Ok(Self { name: format!("receipt-{run:.12}.tar"), bytes: bundle.tar()? })
    }
}

impl Reply for Download {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({BYTES: {}})
    }

    fn respond(self) -> Response {
        let name = self.name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        let disposition = format!("attachment; filename=\"{name:.200}\"");
        ([(header::CONTENT_TYPE, BYTES), (header::CONTENT_DISPOSITION, &disposition)], self.bytes).into_response()
    }
}

pub struct WithCookie<T>(pub Option<String>, pub T);

impl<T: Reply> Reply for WithCookie<T> {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        T::content(schemas)
    }

    fn respond(self) -> Response {
        (self.0.map(|cookie| [(header::SET_COOKIE, cookie)]), self.1.respond()).into_response()
    }
}

/// The same JSON as the command line gives, and as safe to print.
pub fn json_reply(value: &impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, JSON)], text(value)).into_response()
}

pub fn refusal(why: Error) -> Response {
    let why = Service::disclose(why);
    let mut response = (status(why.code), json_reply(&why)).into_response();
    response.headers_mut().extend(why.retry_after_seconds.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait))));
    response
}

/// A whole reply, for a connection that is turned away unread.
pub fn unasked(why: &Error) -> Vec<u8> {
    let (status, body) = (status(why.code), text(why));
    let retry = why.retry_after_seconds.map(|wait| format!("retry-after: {wait}\r\n")).unwrap_or_default();
    let head = format!("content-type: {JSON}\r\ncontent-length: {}\r\nconnection: close\r\n{retry}", body.len());
    format!("HTTP/1.1 {status}\r\n{head}\r\n{body}").into_bytes()
}

pub async fn no_such_route() -> Response {
    refusal(Error::new(Code::UnknownRoute, "there is no such route", "/openapi.json lists the routes."))
}

pub async fn no_such_method() -> Response {
    let why = Error::new(Code::UnknownRoute, "this route takes another method", "The Allow header names it.");
    (StatusCode::METHOD_NOT_ALLOWED, json_reply(&why)).into_response()
}

/// Every status that `status` gives, for the OpenAPI document.
pub const REFUSALS: [(&str, &str); 10] = [
    ("400", "The request, or the source that it names, cannot be used"),
    ("401", "There is no session, or it has expired"),
    ("403", "It is not allowed, or not approved; nothing ran"),
    ("404", "The caller has no such thing"),
    ("408", "The request came too slowly"),
    ("409", "It conflicts with an earlier request, or with the state of the plan or run"),
    ("413", "The request is too large"),
    ("429", "A quota is used up; Retry-After says for how long"),
    ("500", "The service failed"),
    ("503", "This host cannot sandbox, or the fleet's database is away"),
];

pub fn status(code: Code) -> StatusCode {
    use Code::*;
    match code {
        NoSession => StatusCode::UNAUTHORIZED,
        ApprovalDeclined | ApprovalExpired | ApprovalMismatch | ApprovalUnsupported => StatusCode::FORBIDDEN,
        ExecutionDisabled | HostNotAllowed | NotPermitted | PathNotAllowed => StatusCode::FORBIDDEN,
        NoContract | UnknownArtifact | UnknownCheck | UnknownPlan | UnknownRequest | UnknownRoute | UnknownRun => {
            StatusCode::NOT_FOUND
        }
        RequestTooSlow => StatusCode::REQUEST_TIMEOUT,
        ContractOpen | NoReceipt | NothingToRun | PlanChanged | RequestConflict => StatusCode::CONFLICT,
        RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        QuotaExceeded => StatusCode::TOO_MANY_REQUESTS,
        GitFailed | InvalidConfig | RunUnrecorded | StorageFailed | StorageFull => StatusCode::INTERNAL_SERVER_ERROR,
        DatabaseUnavailable | SandboxUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

fn text(value: &impl Serialize) -> String {
    format!("{}\n", SafeText::json(&serde_json::to_string(value).unwrap_or_else(|_| "null".to_owned())))
}
