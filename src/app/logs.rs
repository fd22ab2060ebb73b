//! Kept output as text, checked against its hashes on the way out.

use schemars::JsonSchema;
use serde::Serialize;

use super::App;
use crate::{
    model::{
        error::{Code, Error, Result},
        ids::{RunId, Sha256},
        outcome::Evidence,
        output::{Output, Stream},
        text::SafeText,
    },
    source::Access,
};

/// A window on each stream, in the stream's own byte offsets.
#[derive(Clone, Copy)]
pub struct Page {
    pub stream: Option<Stream>,
    pub offset: u64,
    pub limit: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckLog {
    pub run_id: RunId,
    pub check: String,
    pub evidence: Evidence,
    pub stdout: Option<StreamLog>,
    pub stderr: Option<StreamLog>,
}

#[derive(Serialize, JsonSchema)]
pub struct StreamLog {
    pub sha256: Sha256,
    pub size: u64,
    pub truncated: bool,
    /// The kept bytes were later dropped to save space.
    pub dropped: bool,
    pub parts: Vec<Part>,
    pub next_offset: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Part {
    pub offset: u64,
    pub size: u64,
    /// With control and invisible characters spelled out.
    pub text: String,
}

impl CheckLog {
    /// Both streams, with what was not kept marked.
    pub fn text(&self) -> String {
        let name = SafeText::line(&self.check);
        let mut text = String::new();
        for (stream, kept) in [(Stream::Stdout, &self.stdout), (Stream::Stderr, &self.stderr)] {
            let Some(kept) = kept.as_ref().filter(|kept| kept.size > 0) else { continue };
            text +=
                &format!("==> {name}: {stream}{} <==\n", if kept.dropped { " (dropped to save space)" } else { "" });
            let mut shown = 0;
            for part in &kept.parts {
                if part.offset > shown {
                    text += &format!("[... {} bytes were hashed and not kept ...]\n", part.offset - shown);
                }
                text += part.text.strip_suffix('\n').unwrap_or(&part.text);
                text += "\n";
                shown = part.offset + part.size;
            }
        }
        if text.is_empty() { format!("==> {name}: no output <==\n") } else { text }
    }
}

impl Page {
    pub const WHOLE: Self = Self { stream: None, offset: 0, limit: u64::MAX };

    /// The bytes of a page for an agent or a visitor, who may have asked for some number.
    pub fn bounded(asked: Option<u64>) -> u64 {
        asked.unwrap_or(16_384).clamp(1, 65_536)
    }
}

impl App {
    /// Of one check, or of all that have ended.
    pub fn logs(&self, id: &RunId, check: Option<&str>, page: Page, access: &Access) -> Result<Vec<CheckLog>> {
        let run = self.run(id, access)?;
        let results = || {
            run.dependencies.iter().flat_map(|layer| &layer.stages).chain(run.checks.iter().map(|view| &view.result))
        };
        if let Some(unknown) = check.filter(|&name| !results().any(|result| result.name == name)) {
            let names: Vec<&str> = results().map(|result| result.name.as_str()).collect();
            let hint = if names.is_empty() {
                "No check of this run has ended.".to_owned()
            } else {
                format!("Choose from: {}.", names.join(", "))
            };
            return Err(Error::new(Code::UnknownCheck, format!("run {id} has no output for \"{unknown:.80}\""), hint));
        }
        let mut logs = Vec::new();
        for result in results().filter(|result| check.is_none_or(|name| result.name == name)) {
            let [stdout, stderr] = result.streams().map(|(stream, output)| {
                page.stream.is_none_or(|only| only == stream).then(|| self.stream_log(id, output, page))
            });
            logs.push(CheckLog {
                run_id: id.clone(),
                check: result.name.clone(),
                evidence: result.evidence,
                stdout: stdout.transpose()?,
                stderr: stderr.transpose()?,
            });
        }
        Ok(logs)
    }

    pub(super) fn stream_log(&self, run: &RunId, output: &Output, page: Page) -> Result<StreamLog> {
        let mut log = StreamLog {
            sha256: output.sha256.clone(),
            size: output.size,
            truncated: output.truncated,
            dropped: false,
            parts: Vec::new(),
            next_offset: None,
        };
        let mut room = page.limit;
        for kept in output.kept.iter().filter(|kept| kept.offset + kept.size > page.offset) {
            let Some(blob) = self.store.log(run, &kept.sha256)? else {
                log.dropped = true;
                continue;
            };
            let offset = page.offset.max(kept.offset);
            let rest = blob.bytes.get((offset - kept.offset) as usize..).unwrap_or_default();
            let (shown, unshown) = rest.split_at(whole_characters(rest, room));
            room = room.saturating_sub(shown.len() as u64);
            let text = SafeText::block(&String::from_utf8_lossy(shown).replace("\r\n", "\n")).to_string();
            log.parts.extend((!shown.is_empty()).then_some(Part { offset, size: shown.len() as u64, text }));
            if !unshown.is_empty() {
                log.next_offset = Some(offset + shown.len() as u64);
                break;
            }
        }
        Ok(log)
    }
}

/// `room` bytes, and the rest of a character that they would cut.
pub(super) fn whole_characters(bytes: &[u8], room: u64) -> usize {
    let cut = usize::try_from(room).map_or(bytes.len(), |room| room.min(bytes.len()));
    cut + bytes[cut..].iter().take(if cut == 0 { 0 } else { 3 }).take_while(|&&byte| byte & 0xC0 == 0x80).count()
}
