//! The slash commands that have been run, so that none runs twice.

use std::collections::BTreeMap;

use dsh_events::{CommandDone, Event, MessageId, SessionEvent};
use serde::{Deserialize, Serialize};

use crate::Projection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandLog(BTreeMap<MessageId, Option<CommandDone>>);

impl CommandLog {
    pub fn has_started(&self, id: &MessageId) -> bool {
        self.0.contains_key(id)
    }

    pub fn outcome(&self, id: &MessageId) -> Option<&CommandDone> {
        self.0.get(id)?.as_ref()
    }
}

impl Projection for CommandLog {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::CommandRun(run) => self.0.insert(run.command_id.clone(), None),
            Event::CommandDone(done) => self.0.insert(done.command_id.clone(), Some(done.clone())),
            _ => None,
        };
    }
}
