//! Just enough HTTP for the stand-in: one request a connection, with a JSON or multipart body.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

pub struct Call {
    pub path: String,
    pub parameters: Value,
    /// Its name and its bytes.
    pub file: Option<(String, Vec<u8>)>,
}

/// None if the client went away.
pub fn read(stream: &TcpStream) -> Option<Call> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|&size| size > 0)?;
    }
    let header = |name: &str| {
        head.lines().filter_map(|line| line.split_once(": ")).find(|(key, _)| key.eq_ignore_ascii_case(name)).unwrap().1
    };
    let mut body = vec![0; header("content-length").parse().unwrap()];
    reader.read_exact(&mut body).ok()?;
    let mut call = Call { path: head.split(' ').nth(1)?.to_owned(), parameters: json!({}), file: None };
    let Some(boundary) = header("content-type").strip_prefix("multipart/form-data; boundary=") else {
        assert_eq!(header("content-type"), "application/json");
        return Some(Call { parameters: serde_json::from_slice(&body).unwrap(), ..call });
    };
    // RFC 2046 allows a boundary 70 characters.
    assert!(boundary.len() <= 70);
    let mut rest = body.strip_prefix(format!("--{boundary}").as_bytes()).unwrap();
    while rest != b"--\r\n" {
        let (head, after) = split(rest, "\r\n\r\n");
        let (content, after) = split(after, &format!("\r\n--{boundary}"));
        match str::from_utf8(head).unwrap().split('"').collect::<Vec<_>>()[..] {
            [_, "document", "; filename=", name, _] => call.file = Some((name.to_owned(), content.to_vec())),
            [_, name, _] => call.parameters[name] = serde_json::from_slice(content).unwrap(),
            _ => panic!("an unknown part"),
        }
        rest = after;
    }
    Some(call)
}

pub fn write(mut stream: &TcpStream, status: u16, body: &Value) {
    let body = body.to_string();
    let head = format!("HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {}\r\n", body.len());
    let _ = stream.write_all(format!("{head}Connection: close\r\n\r\n{body}").as_bytes());
}

fn split<'a>(bytes: &'a [u8], mark: &str) -> (&'a [u8], &'a [u8]) {
    let at = memchr::memmem::find(bytes, mark.as_bytes()).unwrap();
    (&bytes[..at], &bytes[at + mark.len()..])
}
