//! The session cookie, and the caller that a request comes from.

use axum::http::{header, request::Parts};

use super::Peer;
use crate::{
    app::service::{Caller, Service},
    model::error::Result,
};

pub const NAME: &str = "countersign_session";

/// The value of `Set-Cookie`. No script can read it, and no other site's request carries it.
pub fn set(service: &Service, token: &str) -> String {
    let settings = service.settings();
    let secure = if settings.public_url().is_some_and(|url| url.scheme() == "https") { "; Secure" } else { "" };
    format!("{NAME}={token}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", settings.session_seconds)
}

/// On the socket the kernel says who calls, and a cookie counts for nothing.
pub fn caller(service: &Service, head: &Parts) -> Result<Caller> {
    if let Some(Peer::Account(caller)) = head.extensions.get() {
        return Ok(caller.clone());
    }
    let lines = head.headers.get_all(header::COOKIE).iter();
    let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';')).flat_map(str::from_utf8);
    service.resume_session(cookies.filter_map(|pair| pair.trim().strip_prefix(NAME)?.strip_prefix('=')).next())
}
