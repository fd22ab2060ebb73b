//! One request and its reply, each on a connection of its own, so that no library sends it again on another.

use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    time::Duration,
};

use countersign_format::units::MIB;
use ureq::http::{Method, Request};

use crate::http::reply::JSON;

/// Planning a large commit is the longest that the service takes.
pub const PATIENCE: Duration = Duration::from_secs(900);
pub const MAX_REPLY_BYTES: u64 = 64 * MIB;

/// With a body it is a POST.
pub struct Outgoing<'a> {
    pub path: &'a str,
    pub body: Option<&'a [u8]>,
    pub cookie: Option<&'a str>,
}

pub struct Incoming {
    pub status: u16,
    pub cookies: Vec<String>,
    pub body: Vec<u8>,
}

impl Outgoing<'_> {
    fn method(&self) -> Method {
        if self.body.is_some() { Method::POST } else { Method::GET }
    }
}

pub fn over_the_network(origin: &str, outgoing: &Outgoing<'_>) -> Result<Incoming, ureq::Error> {
    let agent =
        countersign_fetch::outbound::agent_for(&origin.parse().map_err(|_| ureq::Error::BadUri(origin.to_owned()))?);
    let mut request = Request::builder().method(outgoing.method()).uri(format!("{origin}{}", outgoing.path));
    if let Some(cookie) = outgoing.cookie {
        request = request.header("cookie", cookie);
    }
    let reply = match outgoing.body {
        Some(body) => agent.run(
            agent
                .configure_request(request.header("content-type", JSON).body(body)?)
                .timeout_global(Some(PATIENCE))
                .build(),
        ),
        None => agent.run(agent.configure_request(request.body(())?).timeout_global(Some(PATIENCE)).build()),
    };
    let (head, reply) = reply?.into_parts();
    let mut body = Vec::new();
    reply.into_reader().take(MAX_REPLY_BYTES).read_to_end(&mut body)?;
    let cookies = head.headers.get_all("set-cookie").iter().flat_map(|line| line.to_str().map(str::to_owned)).collect();
    Ok(Incoming { status: head.status.as_u16(), cookies, body })
}

/// The service sends a reply whole and then closes, so its body is all that follows its head.
pub fn over_a_stream(mut stream: UnixStream, outgoing: &Outgoing<'_>) -> io::Result<Incoming> {
    let body = outgoing.body.unwrap_or_default();
    stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.set_write_timeout(Some(PATIENCE)))?;
    let fields =
        format!("host: localhost\r\nconnection: close\r\ncontent-type: {JSON}\r\ncontent-length: {}", body.len());
    let head = format!("{} {} HTTP/1.1\r\n{fields}\r\n\r\n", outgoing.method(), outgoing.path);
    // A refusal may come before the request is all sent, and it says more than the broken pipe does.
    let sent = stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(body));
    let mut bytes = Vec::new();
    let received = stream.take(MAX_REPLY_BYTES).read_to_end(&mut bytes);
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut reply = httparse::Response::new(&mut headers);
    match (reply.parse(&bytes), reply.code) {
        (Ok(httparse::Status::Complete(start)), Some(status)) => {
            Ok(Incoming { status, cookies: Vec::new(), body: bytes[start..].to_vec() })
        }
        _ => sent.and(received).and(Err(io::ErrorKind::UnexpectedEof.into())),
    }
}
