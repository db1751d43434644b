//! The items of a call: its card, and what it asks of the user.

use dsh_events::*;

use super::{Chat, ItemBody, ItemKey, ToolCard, ToolStatus};

pub(super) struct OpenCard {
    key: ItemKey,
    /// Its open approval or question.
    asking: Option<ItemKey>,
}

impl Chat {
    pub(super) fn expect_call(&mut self, call: &ToolCall, within: Option<&CallId>) {
        let within = within.and_then(|id| self.key_of(id));
        let key = self.begin(ItemBody::Tool(Box::new(ToolCard { within, ..ToolCard::new(call) })));
        self.calls.insert(call.id.clone(), OpenCard { key, asking: None });
    }

    /// The item of an open call.
    pub fn key_of(&self, call: &CallId) -> Option<ItemKey> {
        self.calls.get(call).map(|open| open.key)
    }

    pub(super) fn start_call(&mut self, start: &ToolStart) {
        let (Some(key), time) = (self.key_of(&start.call_id), self.time) else { return };
        self.change(key, |body| {
            if let ItemBody::Tool(card) = body {
                (card.status, card.started_at) = (ToolStatus::Running, Some(time));
            }
        });
    }

    /// It makes no update of its own, since the call's result follows at once.
    pub(super) fn note_changes(&mut self, call: &CallId, files: Vec<ChangedFile>) {
        let item = self.key_of(call).and_then(|key| self.open.get_mut(&key));
        if let Some(ItemBody::Tool(card)) = item.map(|item| &mut item.body) {
            card.changed = files;
        }
    }

    pub(super) fn finish_call(&mut self, result: &ToolResult) {
        let Some(call) = &result.message.tool_call_id else { return };
        self.stop_asking(call, Some(result.message.text()));
        let (Some(open), time) = (self.calls.remove(call), self.time) else { return };
        self.close(open.key, |body| {
            if let ItemBody::Tool(card) = body {
                card.finish(result, time);
            }
        });
    }

    pub(super) fn ask_approval(&mut self, asked: &ApprovalAsked) {
        let item = self.key_of(&asked.call_id).and_then(|key| self.open.get(&key));
        let diff = item.and_then(|item| match &item.body {
            ItemBody::Tool(card) => card.proposed_diff(),
            _ => None,
        });
        let body = ItemBody::Approval { asked: Box::new(asked.clone()), diff, decision: None };
        self.ask(&asked.call_id, body);
    }

    /// Asking again after a crash takes the place of what was open.
    pub(super) fn ask(&mut self, call: &CallId, body: ItemBody) {
        self.stop_asking(call, None);
        if self.calls.contains_key(call) {
            let key = self.begin(body);
            self.calls.entry(call.clone()).and_modify(|open| open.asking = Some(key));
        }
    }

    pub(super) fn decide(&mut self, decided: &ApprovalDecided) {
        let found = self.open.values().find(
            |item| matches!(&item.body, ItemBody::Approval { asked, .. } if asked.id == decided.id),
        );
        let Some(key) = found.map(|item| item.key) else { return };
        self.close(key, |body| {
            if let ItemBody::Approval { decision, .. } = body {
                *decision = Some(decided.outcome);
            }
        });
    }

    pub(super) fn stop_asking(&mut self, call: &CallId, said: Option<String>) {
        let Some(key) = self.calls.get_mut(call).and_then(|open| open.asking.take()) else {
            return;
        };
        self.close(key, |body| match body {
            ItemBody::Approval { decision, .. } => *decision = Some(Decision::Cancelled),
            ItemBody::Question { answer, .. } => *answer = said,
            _ => {}
        });
    }

    /// The calls that were open when a subagent branched off are its parent's to finish.
    pub(super) fn disown_calls(&mut self) {
        self.calls.clear();
        while let Some(&key) = self.open.keys().next() {
            self.close(key, |body| {
                if let ItemBody::Tool(card) = body {
                    card.status = ToolStatus::Completed;
                }
            });
        }
    }
}
