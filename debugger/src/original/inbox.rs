//! The original's queues. It takes a message out before showing it to the model, and we take it
//! out by showing it, so its removals are put off until it is clear that nothing will be shown.

use dsh_events::{Event, InboxSplice, MessageId, Queue};
use dsh_projections::Inbox;

/// What the original has queued.
#[derive(Default)]
pub struct Queues {
    next_step: Vec<MessageId>,
    next_turn: Vec<MessageId>,
}

impl Queues {
    fn queue(&mut self, queue: Queue) -> &mut Vec<MessageId> {
        match queue {
            Queue::NextStep => &mut self.next_step,
            Queue::NextTurn => &mut self.next_turn,
        }
    }

    /// Returns our events for one of its splices.
    pub fn splice(&mut self, ours: &Inbox, splice: InboxSplice, cancels: bool) -> Vec<Event> {
        let InboxSplice { target, start, removed_count, inserted } = splice;
        let queue = self.queue(target);
        let start = start.min(queue.len());
        let range = start..start.saturating_add(removed_count).min(queue.len());
        let removed: Vec<_> =
            queue.splice(range, inserted.iter().map(|it| it.id.clone())).collect();
        // An edit or a cancel is final. So is a move, which shows when the message is queued again.
        let is_final = cancels || !inserted.is_empty();
        let is_gone = |id: &MessageId| {
            is_final && removed.contains(id) || inserted.iter().any(|message| message.id == *id)
        };
        let mut events = removals(ours, |_, id| is_gone(id));
        if !inserted.is_empty() {
            let later = &queue[start + inserted.len()..];
            let kept = ours.queue(target).iter().filter(|message| !is_gone(&message.id));
            let start = kept.take_while(|message| !later.contains(&message.id)).count();
            events.push(Event::InboxSplice(InboxSplice {
                target,
                start,
                removed_count: 0,
                inserted,
            }));
        }
        events
    }

    /// Takes out, at the end of a turn, what the original took and never showed.
    pub fn settle(&mut self, ours: &Inbox) -> Vec<Event> {
        removals(ours, |queue, id| !self.queue(queue).contains(id))
    }
}

fn removals(ours: &Inbox, mut is_gone: impl FnMut(Queue, &MessageId) -> bool) -> Vec<Event> {
    let mut events = Vec::new();
    for target in [Queue::NextStep, Queue::NextTurn] {
        for (start, message) in ours.queue(target).iter().enumerate().rev() {
            let removal = InboxSplice { target, start, removed_count: 1, inserted: Vec::new() };
            events.extend(is_gone(target, &message.id).then_some(Event::InboxSplice(removal)));
        }
    }
    events
}
