//! Finds where a request stops extending the one before, which is where a provider's cache ends.

use std::fmt;

use dsh_events::{Event, RequestHeader, Seq, SessionEvent};

use crate::{Digest, History, Preamble, Projection};

/// The first thing, in the order that a server reads them, that differs from the request before.
#[derive(Clone, Debug, PartialEq)]
pub enum PrefixBreak {
    Model,
    Effort,
    /// This tool came, went, moved or changed.
    Tool(String),
    SystemPrompt,
    /// The message at `place`, counted from 0, which the event `seq` had brought.
    Message {
        place: usize,
        seq: Seq,
    },
}

impl fmt::Display for PrefixBreak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model => write!(f, "the model changed"),
            Self::Effort => write!(f, "the reasoning effort changed"),
            Self::Tool(name) => write!(f, "the tools changed, first at {name}"),
            Self::SystemPrompt => write!(f, "the system prompt changed"),
            Self::Message { place, seq } => {
                write!(f, "message {} (event {seq}) changed or went", place + 1)
            }
        }
    }
}

/// Compares each request with the one before.
#[derive(Default)]
pub struct PrefixWatch {
    /// Where the latest request stopped extending the one before, if it did.
    pub broken: Option<PrefixBreak>,
    preamble: Preamble,
    history: History,
    sent_preamble: Option<Preamble>,
    /// Only digests are kept, since a shared history would have to be copied as it grows.
    sent: Vec<(Seq, Digest)>,
}

impl Projection for PrefixWatch {
    fn apply(&mut self, event: &SessionEvent) {
        self.preamble.apply(event);
        self.history.apply(event);
        if let Event::LlmRequest(_) = event.event {
            self.broken = self.compare();
        }
    }
}

impl PrefixWatch {
    fn compare(&mut self) -> Option<PrefixBreak> {
        let history = &self.history;
        let agrees =
            |place: usize| history.get(place).is_some_and(|e| e.digest == self.sent[place].1);
        // A digest covers all before it, so the search back ends at once unless something changed.
        let shared = (0..self.sent.len()).rfind(|place| agrees(*place)).map_or(0, |last| last + 1);
        let lost =
            self.sent.get(shared).map(|(seq, _)| PrefixBreak::Message { place: shared, seq: *seq });
        self.sent.truncate(shared);
        self.sent.extend(history[shared..].iter().map(|entry| (entry.seq, entry.digest)));
        let (old, new) = (self.sent_preamble.replace(self.preamble.clone())?, &self.preamble);
        // A fold that began in the middle of a session has not seen the header.
        if old.digest() == new.digest() || old.header().config.model.is_empty() {
            return lost;
        }
        let prompt = (old.system() != new.system()).then_some(PrefixBreak::SystemPrompt);
        header_change(old.header(), new.header()).or(prompt).or(lost)
    }
}

fn header_change(old: &RequestHeader, new: &RequestHeader) -> Option<PrefixBreak> {
    if (&old.config.provider, &old.config.model) != (&new.config.provider, &new.config.model) {
        return Some(PrefixBreak::Model);
    }
    let same = old.tools.iter().zip(&*new.tools).take_while(|(old, new)| old == new).count();
    let gone = old.tools.get(same).filter(|old| new.tools.iter().all(|new| new.name != old.name));
    let tool = gone.or(new.tools.get(same)).map(|tool| PrefixBreak::Tool(tool.name.clone()));
    let effort = old.config.reasoning_effort != new.config.reasoning_effort;
    tool.or(effort.then_some(PrefixBreak::Effort))
}
