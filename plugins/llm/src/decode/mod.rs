//! Turns a response's bytes into chunks, whichever protocol they are in.

mod chat;
mod messages;
mod output;
mod responses;
mod sse;
#[cfg(test)]
mod tests;
mod think_tags;

use dsh_events::{Chunk, Failure, FailureCode};
use serde::Deserialize;

use crate::{failure::excerpt, wire::Api};
use output::Output;

/// No real event comes near this size; a server that never ends a line does.
const LARGEST_EVENT: usize = 64 << 20;
/// Ten times what any model may write; a server that ignores the output limit may never stop.
const LONGEST_ANSWER: usize = 16 << 20;

type Decoded = Result<(), Failure>;

trait Protocol: Send {
    /// Takes one event's data, or a whole unstreamed answer.
    fn event(&mut self, data: &str, out: &mut Output) -> Decoded;

    /// Gives up whatever is still held back.
    fn end(&mut self, _out: &mut Output) {}
}

enum Body {
    Unseen,
    Events,
    /// A JSON document or a page, in place of a stream.
    Whole(Vec<u8>),
}

pub struct Decoder {
    api: Api,
    protocol: Box<dyn Protocol>,
    framer: sse::Framer,
    body: Body,
    out: Output,
}

impl Decoder {
    pub fn new(api: Api) -> Self {
        let protocol: Box<dyn Protocol> = match api {
            Api::Messages => Box::<messages::Messages>::default(),
            Api::Chat => Box::<chat::Chat>::default(),
            Api::Responses => Box::<responses::Responses>::default(),
        };
        let (framer, out) = Default::default();
        Self { api, protocol, framer, body: Body::Unseen, out }
    }

    /// Reads the next bytes. What they spell waits in [`Self::take`], also after a failure.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Decoded {
        if let Body::Unseen = self.body {
            bytes = bytes.trim_ascii_start();
            self.body = match bytes.first() {
                None => return Ok(()),
                Some(b'{' | b'[' | b'<') => Body::Whole(Vec::new()),
                Some(_) => Body::Events,
            };
        }
        let pending = if let Body::Whole(whole) = &mut self.body {
            whole.extend_from_slice(bytes);
            whole.len()
        } else {
            self.framer.feed(bytes, |data| event(&mut *self.protocol, data, &mut self.out))?;
            self.framer.pending()
        };
        if pending > LARGEST_EVENT {
            return Err(Failure::new(FailureCode::Server, "it sent an event of over 64 MiB"));
        }
        if self.out.bytes > LONGEST_ANSWER {
            let why = format!("it sent an answer of over {} MiB", LONGEST_ANSWER >> 20);
            return Err(Failure::new(FailureCode::Server, why));
        }
        Ok(())
    }

    pub fn take(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.out.chunks)
    }

    /// Whether the model has begun to write, so that the prompt has been read.
    pub fn has_begun(&self) -> bool {
        self.out.has_blocks()
    }

    /// Whether the model has said why it stopped. Only the usage can still be missing.
    pub fn has_finished(&self) -> bool {
        self.out.finish.is_some()
    }

    /// Whether the stream's last event has come.
    pub fn has_ended(&self) -> bool {
        self.out.ended
    }

    /// Call at the end of the body. `prefix` goes into the replay state.
    pub fn end(&mut self, prefix: Option<String>) -> Decoded {
        match std::mem::replace(&mut self.body, Body::Events) {
            Body::Whole(page) if page.starts_with(b"<") => {
                let page = excerpt(&String::from_utf8_lossy(&page));
                return Err(Failure::new(
                    FailureCode::Server,
                    format!("it sent a web page: {page}"),
                ));
            }
            Body::Whole(whole) => {
                let inner =
                    whole.trim_ascii().strip_prefix(b"[").and_then(|b| b.strip_suffix(b"]"));
                event(&mut *self.protocol, inner.unwrap_or(&whole), &mut self.out)?;
                self.out.ended = true;
            }
            // The last event may lack its blank line. If it is half an event, the answer was cut off.
            _ => self.feed(b"\n\n").or_else(|failure| match failure.code {
                FailureCode::Transport => Ok(()),
                _ => Err(failure),
            })?,
        }
        self.protocol.end(&mut self.out);
        self.out.close(self.api, prefix)
    }
}

fn event(protocol: &mut dyn Protocol, data: &[u8], out: &mut Output) -> Decoded {
    out.ended |= data == b"[DONE]";
    match str::from_utf8(data) {
        Ok("[DONE]") => Ok(()),
        Ok(data) => protocol.event(data, out),
        Err(_) => protocol.event(&String::from_utf8_lossy(data), out),
    }
}

fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data).map_err(|error| {
        let why = format!("it sent a malformed event ({error}): {}", excerpt(data));
        Failure::new(FailureCode::Transport, why)
    })
}

/// Servers say "nothing" with a missing field, with null and with an empty string.
fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn text_at(value: &serde_json::Value, field: &str) -> Option<String> {
    filled(value[field].as_str().map(str::to_owned))
}

fn elements(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
