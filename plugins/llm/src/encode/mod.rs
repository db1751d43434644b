//! Turns a request into a protocol's bytes, one message at a time.
//!
//! A body is its settings, tools and system prompt, then the history, then a short tail with all
//! that may differ between steps. So each body starts with the one before, less that tail.

mod buffer;
mod chat;
mod messages;
mod responses;
mod turn;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use bytes::Bytes;
use dsh_events::{Attachment, BlobId, CallId, Failure, FailureCode, RequestHeader, Role};
use dsh_projections::{Digest, Entry, Request};
use serde_json::{Map, Value, json};

use crate::wire::{Api, Habits, Wire};
pub use buffer::Body;
use buffer::Buffer;
use turn::{Part, Said};

/// The content of the images that a request shows.
pub type Images = HashMap<BlobId, Bytes>;

/// Messages requires a limit even when nobody knows the model's.
const DEFAULT_LIMIT: u64 = 8192;

/// How one protocol spells a conversation. Calls and results reach it paired, with legal ids.
trait Writer: Send {
    fn user(&mut self, out: &mut Buffer, parts: &[Part]);
    fn assistant(&mut self, out: &mut Buffer, said: &[Said]);
    fn result(&mut self, out: &mut Buffer, id: &str, parts: &[Part], is_error: bool);
    /// Ends the history in a copy of the buffer, and names the field of the output limit.
    fn close(&self, out: &mut Buffer) -> &str;
}

/// The encoding of one conversation so far.
pub struct Encoder {
    header: Arc<RequestHeader>,
    wire: Wire,
    writer: Box<dyn Writer>,
    out: Buffer,
    /// The digest of the tools and the system prompt.
    preamble: Digest,
    /// How many entries are encoded, and their digest.
    done: (usize, Digest),
    ids: HashSet<Arc<str>>,
    /// The calls without a result yet: each one's id in the journal and on the wire.
    owed: Vec<(CallId, Arc<str>)>,
    last_speaker: Option<Role>,
}

impl Encoder {
    pub fn new(request: &Request) -> Result<Self, Failure> {
        let (header, system) = (request.preamble.header().clone(), request.preamble.system());
        let wire = header.config.wire.as_ref().map_or(Ok(Wire::default()), |wire| wire.parse());
        let wire = wire.map_err(|error| {
            let why =
                format!("this build cannot read the request's settings ({error}); update dsh");
            Failure::new(FailureCode::Config, why)
        })?;
        let mut out = Buffer::default();
        out.raw(r#"{"stream":true"#);
        if !wire.habits.model_in_path {
            out.field("model", &header.config.model);
        }
        let system = Some(&**system).filter(|system| !system.trim().is_empty());
        let (habits, tools) = (&wire.habits, &*header.tools);
        let writer: Box<dyn Writer> = match wire.api {
            Api::Messages => Box::new(messages::Messages::open(&mut out, habits, system, tools)),
            Api::Chat => Box::new(chat::Chat::open(&mut out, habits, system, tools)),
            Api::Responses => Box::new(responses::Responses::open(&mut out, habits, system, tools)),
        };
        let signed = habits.signed_prefix.then_some((system, tools));
        let preamble = Digest::default().then(&signed);
        let (done, ids, owed) = Default::default();
        Ok(Self { header, wire, writer, out, preamble, done, ids, owed, last_speaker: None })
    }

    pub fn wire(&self) -> &Wire {
        &self.wire
    }

    /// Whether `request`, which has this encoder's preamble, starts with all that is encoded.
    pub fn leads_to(&self, request: &Request) -> bool {
        let (count, digest) = self.done;
        count == 0 || request.history.get(count - 1).is_some_and(|entry| entry.digest == digest)
    }

    /// The images that [`Self::encode`] will need, each with the entry that holds it.
    pub fn images_needed<'a>(&self, request: &'a Request) -> Vec<(&'a Entry, &'a Attachment)> {
        let fresh = request.history[self.done.0..].iter().filter(|_| self.header.config.images);
        fresh.flat_map(|entry| entry.message.images().map(move |image| (entry, image))).collect()
    }

    /// Identifies all that is encoded, where the server binds its signatures to that.
    pub fn prefix(&self) -> Option<String> {
        self.wire
            .habits
            .signed_prefix
            .then(|| format!("{:016x}", self.preamble.then(&self.done.1).0))
    }

    /// Encodes the entries that are new, and returns the whole body.
    pub fn encode(&mut self, request: &Request, images: &Images) -> Body {
        for entry in &request.history[self.done.0..] {
            self.push(entry, images);
            self.done = (self.done.0 + 1, entry.digest);
            self.out.seal();
        }
        // A later request cannot extend one that had to be completed like this, so it starts anew.
        if !self.owed.is_empty() || matches!(self.last_speaker, None | Some(Role::Assistant)) {
            self.settle();
            self.user(&[Part::text("Continue.")]);
            self.done.0 = usize::MAX;
        }
        let mut out = self.out.clone();
        let limit_field = self.writer.close(&mut out);
        let limit = self.limit(out.tokens());
        if let Some(limit) = limit {
            out.field(limit_field, &limit);
        }
        if let Some(first) = request.history.first().filter(|_| self.wire.habits.cache_key) {
            out.field("prompt_cache_key", &format!("{:016x}", first.digest.0));
        }
        for (name, value) in &self.settings(limit) {
            out.field(name, value);
        }
        out.raw("}");
        out.into_body()
    }

    /// The output limit, lowered so that it fits in the window beside the prompt.
    fn limit(&self, prompt: u64) -> Option<u64> {
        let config = &self.header.config;
        let most =
            config.max_tokens.or((self.wire.api == Api::Messages).then_some(DEFAULT_LIMIT))?;
        // The estimate errs high, so a prompt that seems to leave no room is the server's to judge.
        let room = |window: u64| window.saturating_sub(prompt).max(window / 16).max(16);
        Some(config.context_window.map_or(most, |window| most.min(room(window))))
    }

    /// The configured fields, with a thinking budget that is below the limit, as it must be.
    fn settings(&self, limit: Option<u64>) -> Map<String, Value> {
        let mut body = self.wire.body.clone();
        let budget = body.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
        match limit.filter(|limit| budget >= Some(*limit)) {
            Some(..2048) => drop(body.shift_remove("thinking")),
            Some(limit) => body["thinking"]["budget_tokens"] = json!(limit / 2),
            None => {}
        }
        body
    }

    fn push(&mut self, entry: &Entry, images: &Images) {
        let message = &*entry.message;
        match message.role {
            Role::Assistant => self.assistant(entry),
            Role::User | Role::System => {
                let parts = turn::parts(message, images);
                if !parts.is_empty() {
                    self.settle();
                    self.user(&parts);
                }
            }
            Role::Tool => {
                let answers = |(id, _): &(CallId, _)| Some(id) == message.tool_call_id.as_ref();
                if let Some(place) = self.owed.iter().position(answers) {
                    let (_, id) = self.owed.remove(place);
                    self.result(&id, &turn::parts(message, images), message.is_error);
                }
            }
        }
    }

    fn user(&mut self, parts: &[Part]) {
        self.writer.user(&mut self.out, parts);
        self.last_speaker = Some(Role::User);
    }

    fn result(&mut self, id: &str, parts: &[Part], is_error: bool) {
        self.writer.result(&mut self.out, id, parts, is_error);
        self.last_speaker = Some(Role::Tool);
    }

    /// Answers the calls whose results are not in the history.
    fn settle(&mut self) {
        for (_, id) in std::mem::take(&mut self.owed) {
            self.result(&id, &[Part::text("Error: this call has no result.")], true);
        }
    }

    fn assistant(&mut self, entry: &Entry) {
        let message = &*entry.message;
        if message.texts().all(|text| text.trim().is_empty()) && message.calls().next().is_none() {
            return;
        }
        self.settle();
        if self.last_speaker.is_none() {
            self.user(&[Part::text("The conversation so far follows.")]);
        }
        for call in message.calls() {
            let id = wire_id(&call.id, entry, &self.wire.habits, &mut self.ids);
            self.owed.push((call.id.clone(), id));
        }
        let replay = turn::own_replay(message, &self.header.config, self.wire.api, self.prefix());
        let ids = self.owed.iter().map(|(_, id)| &**id);
        self.writer.assistant(&mut self.out, &turn::said(message, replay.as_ref(), ids));
        self.last_speaker = Some(Role::Assistant);
    }
}

/// The call's own id if every server takes it and it is new here, else a hash.
fn wire_id(id: &CallId, entry: &Entry, habits: &Habits, used: &mut HashSet<Arc<str>>) -> Arc<str> {
    let text = id.as_str();
    let legal = match habits.short_call_ids {
        true => text.len() == 9 && text.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        false => (1..=40).contains(&text.len()) && text.chars().all(turn::is_plain),
    };
    let (mut candidate, mut digest) = (legal.then(|| Arc::from(text)), entry.digest);
    loop {
        if let Some(id) = candidate.filter(|id| used.insert(Arc::clone(id))) {
            return id;
        }
        digest = digest.then(id);
        candidate = Some(format!("{:09x}", digest.0 >> 28).into());
    }
}

/// The body that is sent for `request`. `image` fetches the content of an image that it shows.
///
/// A provider that speaks no protocol, such as the scripted one, gets the request in neutral form.
pub fn request_body(
    request: &Request,
    mut image: impl FnMut(&BlobId) -> anyhow::Result<Vec<u8>>,
) -> anyhow::Result<Vec<u8>> {
    let header = request.preamble.header();
    if header.config.wire.is_none() {
        let messages: Vec<_> = request.history.iter().map(|entry| &entry.message).collect();
        let (config, tools, system) = (&header.config, &header.tools, request.preamble.system());
        let body =
            json!({"config": config, "tools": tools, "system": system, "messages": messages});
        return Ok(serde_json::to_vec(&body)?);
    }
    let mut encoder = Encoder::new(request)?;
    let mut images = Images::new();
    for (_, Attachment { attachment_id: id, .. }) in encoder.images_needed(request) {
        images.insert(id.clone(), image(id)?.into());
    }
    Ok(encoder.encode(request, &images).to_vec())
}
