//! The provider-neutral request that a session's events amount to.

use std::sync::Arc;

use dsh_events::{Event, RequestHeader, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::{Digest, History, Projection, SessionState};

/// What a request holds ahead of the history.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preamble {
    header: Arc<RequestHeader>,
    system: Arc<str>,
    digest: Digest,
}

impl Preamble {
    pub fn new(header: Arc<RequestHeader>, system: Arc<str>) -> Self {
        Self { digest: Digest::default().then(&(&header, &system)), header, system }
    }

    pub fn header(&self) -> &Arc<RequestHeader> {
        &self.header
    }

    pub fn system(&self) -> &Arc<str> {
        &self.system
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

impl Projection for Preamble {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::RequestHeader(change) => {
                *self = Self::new(change.header.clone(), self.system.clone())
            }
            Event::SystemMessage(system) => {
                *self = Self::new(self.header.clone(), system.message.text().into())
            }
            _ => {}
        }
    }
}

/// It shares its parts with the session, so it costs the same at any length. Drop it before the
/// history grows, or that append copies the list of messages.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub preamble: Preamble,
    pub history: History,
}

impl Request {
    /// What `llm/request` records.
    pub fn hash(&self) -> String {
        format!("{:016x}", self.preamble.digest.then(&self.history.digest()).0)
    }
}

impl SessionState {
    pub fn request(&self) -> Request {
        Request { preamble: self.preamble.clone(), history: self.history.clone() }
    }
}
