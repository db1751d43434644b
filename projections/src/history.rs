//! The messages that the model sees, in order.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use dsh_events::{Block, Event, Invalid, Message, Prune, Role, Seq, SessionEvent, Source, Summary};
use serde::{Deserialize, Serialize};

use crate::{Projection, abridged, estimate_tokens, message_text, omission::without};

/// Cloning is cheap, and a clone is a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    entries: Arc<Vec<Entry>>,
    /// Where the latest standing context on each topic is.
    topics: BTreeMap<String, usize>,
    tokens: u64,
    measured: Option<Measured>,
    #[serde(skip)]
    is_hollow: bool,
}

/// The latest prompt that a server counted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub prompt_tokens: u64,
    /// The estimate for the history in that prompt.
    pub history_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The event that brought the message. These numbers rise along a history, except at its summary.
    pub seq: Seq,
    pub message: Arc<Message>,
    /// The digest of this message and all before it. Two histories that agree here agree up to here.
    pub digest: Digest,
    /// An estimate of the size of this message alone.
    pub tokens: u64,
}

/// A running hash, to tell at once whether two requests differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Digest {
    pub fn then(self, value: &impl Serialize) -> Self {
        self.then_sized(value).0
    }

    /// As [`Self::then`], and it also gives the size of the value as JSON.
    fn then_sized(self, value: &impl Serialize) -> (Self, usize) {
        let mut bytes = Vec::with_capacity(1024);
        bytes.extend(self.0.to_le_bytes());
        // Only values that came out of JSON are hashed, and those go back into it.
        serde_json::to_writer(&mut bytes, value).ok();
        let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(&bytes).as_bytes();
        (Self(u64::from_le_bytes([a, b, c, d, e, f, g, h])), bytes.len() - size_of::<u64>())
    }
}

impl History {
    /// A history that keeps only what [`Self::check`] needs, and so folds in a fraction of the time.
    /// No request and no checkpoint can be made of it.
    pub fn hollow() -> Self {
        Self { is_hollow: true, ..Self::default() }
    }

    pub fn push(&mut self, seq: Seq, message: Arc<Message>) {
        if self.is_hollow {
            let message = Arc::new(Message::new(message.role, Source::User, Vec::new()));
            let entry = Entry { seq, message, digest: Digest::default(), tokens: 0 };
            return Arc::make_mut(&mut self.entries).push(entry);
        }
        if let Source::Context { topic } = &message.source {
            self.topics.insert(topic.clone(), self.entries.len());
        }
        let (digest, bytes) = self.digest().then_sized(&message);
        let tokens = estimate_tokens(bytes, message.images().count());
        self.tokens += tokens;
        Arc::make_mut(&mut self.entries).push(Entry { seq, message, digest, tokens });
    }

    /// An estimate of the size of all its messages.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    pub fn measured(&self) -> Option<Measured> {
        self.measured
    }

    pub fn place_of(&self, seq: Seq) -> Option<usize> {
        self.iter().position(|entry| entry.seq == seq)
    }

    /// Drops the latest answer and the results that follow it.
    pub(crate) fn drop_last_answer(&mut self) {
        let answer = self.entries.iter().rposition(|entry| entry.message.calls().next().is_some());
        Arc::make_mut(&mut self.entries).truncate(answer.unwrap_or(usize::MAX));
        self.tokens = self.iter().map(|entry| entry.tokens).sum();
    }

    pub fn digest(&self) -> Digest {
        self.entries.last().map_or_else(Digest::default, |entry| entry.digest)
    }

    /// What the model was last told on this topic, if it can still see it.
    pub fn context(&self, topic: &str) -> Option<&Message> {
        Some(&self.entries.get(*self.topics.get(topic)?)?.message)
    }

    /// Whether the message at `place` is the latest standing context on its topic.
    pub fn is_standing(&self, place: usize) -> bool {
        let source = self.get(place).map(|entry| &entry.message.source);
        matches!(source, Some(Source::Context { topic }) if self.topics.get(topic) == Some(&place))
    }

    /// The validator's rules for a summary, which only a history can check.
    pub fn check(&self, SessionEvent { seq, event, .. }: &SessionEvent) -> Result<(), Invalid> {
        let Event::Summary(Summary { through, kept, .. }) = event else { return Ok(()) };
        let broken = |rule| Err(Invalid { seq: *seq, kind: event.kind().into(), rule });
        let Some(last) = self.place_of(*through) else {
            return broken("a summary ends at a message of the history");
        };
        let (old, rest) = self.split_at(last + 1);
        if rest.first().is_some_and(|entry| entry.message.role == Role::Tool) {
            return broken("a summary parts no call from its result");
        }
        let is_input = |entry: &&Entry| entry.message.role == Role::User;
        let mut inputs = old.iter().filter(is_input).map(|entry| entry.seq);
        if !kept.iter().all(|kept| inputs.any(|seq| seq == *kept)) {
            return broken("a summary keeps only input that it covers, in order");
        }
        Ok(())
    }

    pub fn prune(&mut self, Prune { through, keep_bytes }: Prune) {
        let shorter = |Entry { seq, message, .. }: &Entry| {
            (message.role == Role::Tool && *seq <= through).then_some(())?;
            let whole = message_text(message);
            let mut text = abridged(&whole, keep_bytes, *seq).into_owned();
            if message.images().next().is_some() {
                text +=
                    &format!("\n[Left out to save room; session_event_read shows event {seq}.]");
            }
            (text != whole)
                .then(|| Message { content: vec![Block::text(text)], ..(**message).clone() })
        };
        self.rewrite(shorter);
    }

    fn summarise(&mut self, seq: Seq, summary: &Summary) {
        let Some(last) = self.place_of(summary.through) else { return };
        let entries = self.restart();
        let (old, rest) = entries.split_at(last + 1);
        for entry in old.iter().filter(|entry| summary.kept.contains(&entry.seq)) {
            self.push(entry.seq, entry.message.clone());
        }
        self.push(seq, summary.message.clone());
        rest.iter().for_each(|entry| self.push(entry.seq, entry.message.clone()));
    }

    /// Replaces each message for which `change` gives another.
    fn rewrite(&mut self, change: impl Fn(&Entry) -> Option<Message>) {
        for entry in self.restart().iter() {
            self.push(entry.seq, change(entry).map_or_else(|| entry.message.clone(), Arc::new));
        }
    }

    /// Takes the entries out, so that pushing them again gives each its new digest and place.
    fn restart(&mut self) -> Arc<Vec<Entry>> {
        let Self { measured, is_hollow, .. } = *self;
        std::mem::replace(self, Self { measured, is_hollow, ..Self::default() }).entries
    }
}

impl Deref for History {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

impl Projection for History {
    fn apply(&mut self, SessionEvent { seq, event, .. }: &SessionEvent) {
        match event {
            Event::AssistantMessage(answer) => {
                let counted = answer.usage.map(|usage| usage.prompt_tokens());
                let history_tokens = self.tokens;
                self.measured =
                    counted.map(|prompt_tokens| Measured { prompt_tokens, history_tokens });
            }
            Event::Omission(omission) => self.rewrite(|Entry { seq, message, .. }| {
                omission.events.contains(seq).then(|| without(message, omission.part))
            }),
            Event::Prune(prune) => self.prune(*prune),
            Event::Rewrite(rewrite) => self.rewrite(|Entry { seq, message, .. }| {
                (*seq == rewrite.event && message.role != Role::Assistant)
                    .then(|| Message { content: rewrite.content.clone(), ..(**message).clone() })
            }),
            Event::Summary(summary) => self.summarise(*seq, summary),
            _ => {}
        }
        if let Some(message) = event.history_message() {
            self.push(*seq, message.clone());
        }
    }
}

/// The messages that a model would be sent after these events.
pub fn derive_messages<'a>(
    events: impl IntoIterator<Item = &'a SessionEvent>,
) -> Vec<Arc<Message>> {
    History::fold(events).iter().map(|entry| entry.message.clone()).collect()
}

#[cfg(test)]
mod tests;
