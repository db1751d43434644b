//! The messages that the model sees, in order.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use dsh_events::{Event, Message, Seq, SessionEvent, Source};
use serde::{Deserialize, Serialize};

use crate::{Projection, omission::without};

/// Cloning is cheap, and a clone is a snapshot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    entries: Arc<Vec<Entry>>,
    /// Where the latest standing context on each topic is.
    topics: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Of the event that brought the message.
    pub seq: Seq,
    pub message: Arc<Message>,
    /// Of this message and all before it. Two histories that agree here agree up to here.
    pub digest: Digest,
}

/// A running hash, to tell at once whether two requests differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Digest {
    pub fn then(self, value: &impl Serialize) -> Self {
        let mut bytes = Vec::with_capacity(1024);
        bytes.extend(self.0.to_le_bytes());
        // Only values that came out of JSON are hashed, and those go back into it.
        serde_json::to_writer(&mut bytes, value).ok();
        let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(&bytes).as_bytes();
        Self(u64::from_le_bytes([a, b, c, d, e, f, g, h]))
    }
}

impl History {
    pub fn push(&mut self, seq: Seq, message: Arc<Message>) {
        if let Source::Context { topic } = &message.source {
            self.topics.insert(topic.clone(), self.entries.len());
        }
        let digest = self.digest().then(&message);
        Arc::make_mut(&mut self.entries).push(Entry { seq, message, digest });
    }

    /// Drops the latest answer and the results that follow it.
    pub(crate) fn drop_last_answer(&mut self) {
        let answer = self.entries.iter().rposition(|entry| entry.message.calls().next().is_some());
        Arc::make_mut(&mut self.entries).truncate(answer.unwrap_or(usize::MAX));
    }

    pub fn digest(&self) -> Digest {
        self.entries.last().map_or_else(Digest::default, |entry| entry.digest)
    }

    /// What the model was last told on this topic, if it can still see it.
    pub fn context(&self, topic: &str) -> Option<&Message> {
        Some(&self.entries.get(*self.topics.get(topic)?)?.message)
    }
}

impl Deref for History {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

impl Projection for History {
    fn apply(&mut self, event: &SessionEvent) {
        if let Some(message) = event.event.history_message() {
            self.push(event.seq, message.clone());
        } else if let Event::Omission(omission) = &event.event {
            for Entry { seq, message, .. } in std::mem::take(self).iter() {
                let omitted =
                    omission.events.contains(seq).then(|| without(message, omission.part));
                self.push(*seq, omitted.map_or_else(|| message.clone(), Arc::new));
            }
        }
    }
}

/// The messages that a model would be sent after these events.
pub fn derive_messages<'a>(
    events: impl IntoIterator<Item = &'a SessionEvent>,
) -> Vec<Arc<Message>> {
    History::fold(events).iter().map(|entry| entry.message.clone()).collect()
}
