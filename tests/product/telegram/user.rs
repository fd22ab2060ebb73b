//! Someone in a private chat with the bot.

use std::cell::Cell;

use serde_json::{Value, json};

use super::stand_in::{Sent, StandIn};
use crate::rig::{check, eventually};

pub struct User<'a> {
    api: &'a StandIn,
    pub id: i64,
    read: Cell<usize>,
}

impl StandIn {
    pub fn user(&self, id: i64) -> User<'_> {
        User { api: self, id, read: Cell::new(0) }
    }

    /// Gives the update.
    pub fn update(&self, kind: &str, content: Value) -> Value {
        let mut state = self.state();
        state.last_update += 1;
        let update = json!({"update_id": state.last_update, kind: content});
        state.unconfirmed.push(update.clone());
        update
    }
}

impl User<'_> {
    /// A message that has its place in the chat, and has not reached the bot.
    pub fn write(&self, text: &str) -> Value {
        let mut state = self.api.state();
        let chat = state.chats.entry(self.id).or_default();
        chat.last_message += 1;
        json!({
            "message_id": chat.last_message,
            "date": jiff::Timestamp::now().as_second(),
            "from": {"id": self.id, "is_bot": false, "first_name": "User"},
            "chat": {"id": self.id, "type": "private"},
            "text": text,
        })
    }

    /// Gives the update.
    pub fn send(&self, text: &str) -> Value {
        self.api.update("message", self.write(text))
    }

    pub fn next(&self) -> Sent {
        let position = self.read.replace(self.read.get() + 1);
        eventually("a reply", || self.api.state().chats[&self.id].sent.get(position).cloned())
    }

    /// The next message, which must hold these words.
    #[track_caller]
    pub fn expect(&self, words: &str) -> Sent {
        let sent = self.next();
        assert!(sent.live.contains(words) || sent.quoted.contains(words), "no \"{words}\" in {sent:?}");
        sent
    }

    #[track_caller]
    pub fn ask(&self, text: &str, words: &str) -> Sent {
        self.send(text);
        self.expect(words)
    }

    /// The parts of a plan, and the message after them.
    pub fn read_plan(&self) -> (Vec<Sent>, Sent) {
        let mut parts = Vec::new();
        loop {
            match self.next() {
                part if part.live.starts_with("Plan") => parts.push(part),
                after => return (parts, after),
            }
        }
    }

    /// Gives the phrase.
    #[track_caller]
    pub fn offered(&self, command: &str) -> String {
        self.send(command);
        let (parts, last) = self.read_plan();
        assert!(!parts.is_empty() && last.quoted.starts_with("RUN "), "{last:?}");
        last.quoted
    }

    /// Plans one command, named `it`, in the world's `repo`, and gives the phrase.
    #[track_caller]
    pub fn inspect(&self, argv: &[&str]) -> String {
        self.offered(&inspect(argv))
    }

    /// Gives the report, which must hold these words.
    #[track_caller]
    pub fn approve(&self, phrase: &str, words: &str) -> Sent {
        self.ask(phrase, "has started");
        self.expect(words)
    }
}

pub fn inspect(argv: &[&str]) -> String {
    format!("/inspect repo\ncheck {}", check("it", argv))
}

pub fn digest_in(phrase: &str) -> &str {
    phrase.rsplit(' ').next().unwrap()
}

pub fn run_in(report: &Sent) -> &str {
    report.quoted.lines().find_map(|line| line.strip_prefix("Run  ")).unwrap()
}
