//! The chat view model as the protocol's updates.

use std::{collections::HashMap, path::PathBuf};

use agent_client_protocol::v1::schema::{self as acp, SessionUpdate as Update};
use dsh_actors::{LiveOutput, Session};
use dsh_events::*;
use dsh_projections::{
    Chat, ChatItem, ChatUpdate, ItemBody, ItemKey, NoticeLevel, Projection, ToolStatus, fenced,
};

use crate::cards;

/// Renders one session. Of a subagent it gives only the calls, each under the subagent's label.
pub struct Renderer {
    pub chat: Chat,
    member: Member,
    prefix: String,
    cwd: PathBuf,
    shows_notices: bool,
    /// The open items that text is added to, with the update that carries it.
    speaking: HashMap<ItemKey, fn(acp::ContentChunk) -> Update>,
    /// The open cards, as the editor has them.
    cards: HashMap<ItemKey, acp::ToolCall>,
    /// The card of each subagent that works in the background.
    subagents: HashMap<Member, ItemKey>,
}

impl Renderer {
    pub fn new(session: &Session, shows_notices: bool) -> Self {
        let member = session.id().split().1;
        let (cwd, label) = session
            .read(|state| (state.settings.cwd.clone(), state.family.descriptor.label.clone()));
        let prefix = if member == ROOT { String::new() } else { format!("[{label}] ") };
        let (chat, speaking, cards, subagents) = Default::default();
        Self { chat, member, prefix, cwd, shows_notices, speaking, cards, subagents }
    }

    /// All that the chat has been given, each item as it is now.
    pub fn replay(&mut self) -> Vec<Update> {
        let mut updates = Vec::new();
        for item in self.chat.take_items() {
            let typed = match &item.body {
                ItemBody::User { text, images, .. } => {
                    Some(format!("{text}{}", "\n[image]".repeat(images.len())))
                }
                ItemBody::Command { name, args } => Some(format!("/{name} {args}")),
                ItemBody::Text(speech) | ItemBody::Reasoning(speech) if speech.abandoned => {
                    continue;
                }
                _ => None,
            };
            updates.extend(match typed {
                Some(typed) => Some(Update::UserMessageChunk(self.chunk(item.key, typed))),
                None => self.item(item),
            });
        }
        updates
    }

    /// A turn that a prompt awaits has its failure reported as the answer to that.
    pub fn live(&mut self, event: &SessionEvent, is_awaited: bool) -> Vec<Update> {
        if let Event::WorkingDirectory(moved) | Event::WorkspaceMove(moved) = &event.event {
            self.cwd = moved.cwd.clone();
        }
        self.chat.apply(event);
        let updates = self.chat.take_updates().into_iter().filter_map(|update| match update {
            ChatUpdate::Append { key, text } => {
                Some(self.speaking.get(&key)?(self.chunk(key, text)))
            }
            ChatUpdate::Add { item } | ChatUpdate::Change { item } => match item.body {
                ItemBody::Tool(_) | ItemBody::Subagent { .. } => self.item(item),
                _ if self.member != ROOT || self.speaking.remove(&item.key).is_some() => None,
                ItemBody::TurnEnd { .. } if is_awaited => None,
                _ => self.item(item),
            },
        });
        updates.collect()
    }

    /// What a running command has printed so far.
    pub fn output(&self, LiveOutput { call_id, text }: &LiveOutput) -> Option<Update> {
        let fields = acp::ToolCallUpdateFields::new().content(vec![fenced("", text).into()]);
        let id = self.id(self.chat.key_of(call_id)?);
        Some(Update::ToolCallUpdate(acp::ToolCallUpdate::new(id, fields)))
    }

    pub fn card_of(&self, call: &CallId) -> Option<acp::ToolCallUpdate> {
        Some(self.cards.get(&self.chat.key_of(call)?)?.clone().into())
    }

    /// A call's own id is unique only within its step.
    fn id(&self, ItemKey { seq, part }: ItemKey) -> String {
        format!("{}.{seq}.{part}", self.member)
    }

    fn chunk(&self, key: ItemKey, text: String) -> acp::ContentChunk {
        acp::ContentChunk::new(text.into()).message_id(acp::MessageId::from(self.id(key)))
    }

    fn item(&mut self, ChatItem { key, open, body, .. }: ChatItem) -> Option<Update> {
        match body {
            ItemBody::Text(speech) => self.speak(key, open, speech.text, Update::AgentMessageChunk),
            ItemBody::Reasoning(speech) => {
                self.speak(key, open, speech.text, Update::AgentThoughtChunk)
            }
            ItemBody::Tool(card) => {
                let call = cards::call(self.id(key), &card, &self.cwd, &self.prefix);
                if card.status == ToolStatus::Running
                    && self.cards.insert(key, call.clone()).is_some()
                {
                    let fields = acp::ToolCallUpdateFields::new().status(call.status);
                    return Some(Update::ToolCallUpdate(acp::ToolCallUpdate::new(
                        self.id(key),
                        fields,
                    )));
                }
                self.card(key, open, call)
            }
            ItemBody::Todos { todos } => {
                Some(Update::Plan(acp::Plan::new(todos.into_iter().map(plan_entry).collect())))
            }
            ItemBody::CommandResult { text, .. } => {
                let text = if text.contains('\n') { fenced("", &text) } else { text };
                self.speak(key, false, text + "\n\n", Update::AgentMessageChunk)
            }
            ItemBody::Compaction { summary, .. } => {
                let status = if open { SubagentStatus::Running } else { SubagentStatus::Completed };
                self.work(key, "Compact the conversation".into(), status, summary)
            }
            ItemBody::Subagent { member, label, status, call_id: None, text } => {
                let first = match status {
                    SubagentStatus::Running => *self.subagents.entry(member).or_insert(key),
                    _ => self.subagents.remove(&member)?,
                };
                self.work(first, format!("{}Subagent {member} {label}", self.prefix), status, text)
            }
            ItemBody::Notice { level, label, text } => self.notice(key, level, label, text),
            ItemBody::Retry { delay_ms, reason, .. } => {
                let label = format!("trying again in {} s", delay_ms.div_ceil(1000));
                self.notice(key, NoticeLevel::Warning, label, reason)
            }
            ItemBody::TurnEnd {
                reason:
                    TurnEndReason::Error { error: Failure { message: why, .. } }
                    | TurnEndReason::Blocked { reason: why },
                ..
            } => self.notice(key, NoticeLevel::Error, "the turn stopped".into(), why),
            _ => None,
        }
    }

    fn speak(
        &mut self,
        key: ItemKey,
        open: bool,
        text: String,
        update: fn(acp::ContentChunk) -> Update,
    ) -> Option<Update> {
        self.speaking.extend(open.then_some((key, update)));
        Some(update(self.chunk(key, text)))
    }

    fn card(&mut self, key: ItemKey, open: bool, call: acp::ToolCall) -> Option<Update> {
        let shown =
            if open { self.cards.insert(key, call.clone()) } else { self.cards.remove(&key) };
        Some(match shown {
            Some(_) => Update::ToolCallUpdate(call.into()),
            None => Update::ToolCall(call),
        })
    }

    /// A card for what takes time and is no call.
    fn work(
        &mut self,
        key: ItemKey,
        title: String,
        status: SubagentStatus,
        outcome: String,
    ) -> Option<Update> {
        let shown = match status {
            SubagentStatus::Running => acp::ToolCallStatus::InProgress,
            SubagentStatus::Completed => acp::ToolCallStatus::Completed,
            _ => acp::ToolCallStatus::Failed,
        };
        let content = Vec::from_iter((!outcome.is_empty()).then(|| outcome.into()));
        let call = acp::ToolCall::new(self.id(key), title).kind(acp::ToolKind::Think);
        self.card(key, status == SubagentStatus::Running, call.status(shown).content(content))
    }

    /// An editor with no place for notices gets those that matter among the agent's words.
    fn notice(
        &self,
        key: ItemKey,
        level: NoticeLevel,
        label: String,
        text: String,
    ) -> Option<Update> {
        let severity = match level {
            NoticeLevel::Info => self.shows_notices.then_some(acp::NoticeSeverity::Info)?,
            NoticeLevel::Warning => acp::NoticeSeverity::Warning,
            NoticeLevel::Error => acp::NoticeSeverity::Error,
        };
        let quoted = format!("\n\n> {label}: {}\n\n", text.replace('\n', "\n> "));
        Some(match self.shows_notices {
            true => Update::Notice(acp::Notice::new(severity, label).description(text)),
            false => Update::AgentMessageChunk(self.chunk(key, quoted)),
        })
    }
}

fn plan_entry(Todo { content, status }: Todo) -> acp::PlanEntry {
    let status = match status {
        TodoStatus::Pending => acp::PlanEntryStatus::Pending,
        TodoStatus::InProgress => acp::PlanEntryStatus::InProgress,
        TodoStatus::Completed => acp::PlanEntryStatus::Completed,
    };
    acp::PlanEntry::new(content, acp::PlanEntryPriority::Medium, status)
}
