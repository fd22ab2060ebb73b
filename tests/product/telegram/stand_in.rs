//! A Bot API server on loopback that holds a bot to the documented rules. A test that ends with one broken fails.

use std::{
    collections::{HashMap, VecDeque},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::wire::{self, Call};

pub const TOKEN: &str = "123456:stand-in_secret-of-no-real-bot";
pub const SECRET: &str = "stand-in_secret-of-no-real-bot";
/// The chat under which the faults of `getUpdates` are listed.
pub const POLLS: i64 = 0;

pub struct StandIn {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub unconfirmed: Vec<Value>,
    /// Given with the next poll, whatever its offset.
    pub redelivered: Vec<Value>,
    pub last_update: i64,
    /// The offset of each poll.
    pub polls: Vec<Option<i64>>,
    pub chats: HashMap<i64, Chat>,
    /// What the next calls for a chat meet, one each.
    pub faults: HashMap<i64, VecDeque<Fault>>,
    not_before: HashMap<i64, Instant>,
    breaches: Vec<String>,
    closed: bool,
}

#[derive(Default)]
pub struct Chat {
    /// Both sides count on from it.
    pub last_message: i64,
    pub sent: Vec<Sent>,
    /// The bot's calls hang while it is set.
    pub held: bool,
    pub hanging: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Sent {
    /// Outside any `pre` entity: where Telegram would find links, mentions and commands. For a file, its name.
    pub live: String,
    pub quoted: String,
    pub file: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    /// The connection closes with no reply.
    Dropped,
    /// The description repeats the path, and so the token, as a careless proxy's would.
    Status(u16),
    RetryAfter(u64),
}

impl StandIn {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = Arc::clone(&api.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().closed) {
                let state = Arc::clone(&state);
                thread::spawn(move || wire::read(&stream).map(|call| answer(&state, &stream, call)));
            }
        });
        api
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn fail(&self, chat: i64, faults: &[Fault]) {
        self.state().faults.entry(chat).or_default().extend(faults);
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.state().closed = true;
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
        let breaches = self.state().breaches.clone();
        assert!(thread::panicking() || breaches.is_empty(), "{breaches:?}");
    }
}

fn answer(shared: &Mutex<State>, stream: &TcpStream, call: Call) {
    let refuse = |code: u16, why: &str, parameters: Value| {
        wire::write(
            stream,
            code,
            &json!({"ok": false, "error_code": code, "description": why, "parameters": parameters}),
        );
    };
    let Some(method) = call.path.strip_prefix(&format!("/bot{TOKEN}/")) else {
        return refuse(401, "Unauthorized", Value::Null);
    };
    let chat = call.parameters["chat_id"].as_i64().unwrap_or(POLLS);
    let mut state = shared.lock().unwrap();
    if state.not_before.get(&chat).is_some_and(|&time| Instant::now() < time) {
        state.breaches.push(format!("{method} came before retry_after had passed"));
    }
    match state.faults.get_mut(&chat).and_then(VecDeque::pop_front).unwrap_or(Fault::None) {
        Fault::None => drop(state),
        Fault::Dropped => return,
        Fault::Status(code) => return refuse(code, &format!("fault {code} at {}", call.path), Value::Null),
        Fault::RetryAfter(seconds) => {
            state.not_before.insert(chat, Instant::now() + Duration::from_secs(seconds));
            return refuse(429, "Too Many Requests", json!({"retry_after": seconds}));
        }
    }
    let result = match (method, &call.file) {
        ("getUpdates", None) => poll(shared, &call.parameters),
        ("sendMessage", None) => message(&call.parameters).and_then(|sent| deliver(shared, chat, sent)),
        ("sendDocument", Some((name, file))) if (1..=50 << 20).contains(&file.len()) => {
            deliver(shared, chat, Sent { live: name.clone(), file: file.clone(), ..Sent::default() })
        }
        _ => Err("no such method"),
    };
    match result {
        Ok(result) => wire::write(stream, 200, &json!({"ok": true, "result": result})),
        Err(why) => {
            shared.lock().unwrap().breaches.push(format!("{method}: {why}"));
            refuse(400, why, Value::Null);
        }
    }
}

fn poll(shared: &Mutex<State>, parameters: &Value) -> Result<Value, &'static str> {
    let (offset, started) = (parameters["offset"].as_i64(), Instant::now());
    let limit = parameters["limit"].as_u64().filter(|limit| (1..=100).contains(limit)).ok_or("a bad limit")?;
    let timeout = parameters["timeout"].as_u64().filter(|&timeout| timeout > 0).ok_or("short polling")?;
    let mut state = shared.lock().unwrap();
    state.unconfirmed.retain(|update| update["update_id"].as_i64() >= offset);
    state.polls.push(offset);
    let this = state.polls.len();
    // A later poll ends this one, whose bot is then dead.
    while state.polls.len() == this && !state.closed && started.elapsed().as_secs() < timeout {
        let mut updates = std::mem::take(&mut state.redelivered);
        updates.extend(state.unconfirmed.iter().take(limit as usize).cloned());
        if !updates.is_empty() {
            return Ok(updates.into());
        }
        drop(state);
        thread::sleep(Duration::from_millis(25));
        state = shared.lock().unwrap();
    }
    Ok(json!([]))
}

fn message(parameters: &Value) -> Result<Sent, &'static str> {
    let mut text: Vec<u16> = parameters["text"].as_str().ok_or("no text")?.encode_utf16().collect();
    if !(1..=4096).contains(&text.len()) {
        return Err("the message is empty or too long");
    }
    if !parameters["parse_mode"].is_null() || parameters["link_preview_options"]["is_disabled"] != true {
        return Err("markup or a link preview");
    }
    let quoted: Vec<u16> = match parameters["entities"].as_array().map_or(&[][..], Vec::as_slice) {
        [] => Vec::new(),
        [entity] if entity["type"] == "pre" => {
            let [start, length] = ["offset", "length"].map(|name| entity[name].as_u64().unwrap_or(1 << 20) as usize);
            text.get(start..start + length).ok_or("an entity ends after the text")?;
            text.drain(start..start + length).collect()
        }
        _ => return Err("unexpected entities"),
    };
    let whole = |units: &[u16]| String::from_utf16(units).map_err(|_| "an entity cuts a character");
    Ok(Sent { live: whole(&text)?, quoted: whole(&quoted)?, file: Vec::new() })
}

fn deliver(shared: &Mutex<State>, id: i64, sent: Sent) -> Result<Value, &'static str> {
    shared.lock().unwrap().chats.get_mut(&id).ok_or("that user never wrote to the bot")?.hanging += 1;
    loop {
        let mut state = shared.lock().unwrap();
        let (closed, chat) = (state.closed, state.chats.get_mut(&id).unwrap());
        if closed || !chat.held {
            (chat.hanging, chat.last_message) = (chat.hanging - 1, chat.last_message + 1);
            chat.sent.push(sent);
            let date = jiff::Timestamp::now().as_second();
            return Ok(json!({"message_id": chat.last_message, "date": date, "chat": {"id": id, "type": "private"}}));
        }
        drop(state);
        thread::sleep(Duration::from_millis(25));
    }
}
