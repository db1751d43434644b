//! Messages that wait to be shown to the model.

use std::{collections::BTreeSet, sync::Arc};

use dsh_events::{Event, Message, MessageId, Queue, SessionEvent, Source};
use serde::{Deserialize, Serialize};

use crate::Projection;

/// The sender of a note on what the user has done by hand. It is read before the prompt that followed it.
pub const USER_DEEDS: &str = "user-action";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inbox {
    next_step: Vec<Arc<Message>>,
    next_turn: Vec<Arc<Message>>,
    /// Whether the open turn has yet to take its one message from `next_turn`.
    turn_owed_prompt: bool,
    /// A message of the user's comes before all that the open turn was owed.
    pub overtaken: bool,
    /// Every message that was ever accepted from a person, or with an id of its own.
    accepted: BTreeSet<MessageId>,
}

impl Inbox {
    pub fn queue(&self, queue: Queue) -> &[Arc<Message>] {
        match queue {
            Queue::NextStep => &self.next_step,
            Queue::NextTurn => &self.next_turn,
        }
    }

    /// The messages that the open step should show to the model.
    pub fn due(&self) -> Vec<Arc<Message>> {
        let prompt = self.next_turn.first().filter(|_| self.turn_owed_prompt);
        let is_deed = |it: &&Arc<Message>| matches!(&it.source, Source::Plugin { plugin } if plugin == USER_DEEDS);
        let (deeds, rest) = (self.next_step.iter().filter(is_deed), self.next_step.iter());
        match prompt {
            Some(prompt) => {
                deeds.chain([prompt]).chain(rest.filter(|it| !is_deed(it))).cloned().collect()
            }
            None => self.next_step.clone(),
        }
    }

    /// Lets a front end send a message twice and have it count once.
    pub fn has_accepted(&self, id: &MessageId) -> bool {
        self.accepted.contains(id)
    }
}

impl Projection for Inbox {
    fn apply(&mut self, event: &SessionEvent) {
        match &event.event {
            Event::InboxSplice(splice) => {
                let queue = match splice.target {
                    Queue::NextStep => &mut self.next_step,
                    Queue::NextTurn => &mut self.next_turn,
                };
                let start = splice.start.min(queue.len());
                let end = start.saturating_add(splice.removed_count).min(queue.len());
                queue.splice(start..end, splice.inserted.iter().cloned());
                let given_at_append = format!("m{}", event.seq);
                let named = splice.inserted.iter().filter(|message| {
                    message.source == Source::User
                        || !message.id.as_str().starts_with(&given_at_append)
                });
                self.accepted.extend(named.map(|message| message.id.clone()));
            }
            Event::Overtaken(_) => self.overtaken = true,
            Event::AssistantMessage(_) | Event::TurnEnd(_) => self.overtaken = false,
            Event::TurnStart(_) => self.turn_owed_prompt = !self.next_turn.is_empty(),
            Event::UserMessage(message) => {
                self.next_step.retain(|queued| queued.id != message.id);
                let waiting = self.next_turn.len();
                self.next_turn.retain(|queued| queued.id != message.id);
                self.turn_owed_prompt &= self.next_turn.len() == waiting;
            }
            _ => {}
        }
    }
}
