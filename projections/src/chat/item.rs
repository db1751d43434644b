//! What a conversation is made of, and the updates that build it.

use dsh_events::*;
use serde::Serialize;
use ts_rs::TS;

use super::ToolCard;
use crate::Spend;

/// The event that added an item, and which of that event's items it is. Items are shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, TS)]
pub struct ItemKey {
    pub seq: Seq,
    pub part: u32,
}

/// Its text is a model's, a tool's or a file's: never markup to trust, and not safe for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct ChatItem {
    pub key: ItemKey,
    pub time: Millis,
    /// Whether it may still change. The last update of every item closes it.
    pub open: bool,
    pub body: ItemBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(tag = "op", rename_all = "kebab-case")]
pub enum ChatUpdate {
    /// Adds an item at the end.
    Add { item: ChatItem },
    /// Adds to the text of an open `text` or `reasoning` item.
    Append { key: ItemKey, text: String },
    /// Takes the place of the open item with the same key.
    Change { item: ChatItem },
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum ItemBody {
    /// Added when the model is shown it. Until then it is among the status's queued messages.
    User {
        id: MessageId,
        text: String,
        images: Vec<Attachment>,
    },
    /// Markdown.
    Text(Speech),
    Reasoning(Speech),
    Tool(Box<ToolCard>),
    /// An approval is open until it is decided.
    Approval {
        asked: Box<ApprovalAsked>,
        /// What the call would change, if it is a file's.
        diff: Option<String>,
        decision: Option<Decision>,
    },
    /// Open until its call has a result. A plan's review is a question with a `detail`.
    Question {
        call_id: CallId,
        questions: Vec<Question>,
        /// The call's result, as the model read it.
        answer: Option<String>,
    },
    /// A notice also tells of goals, schedules, plan mode, forks, jobs and a script's progress.
    Notice {
        level: NoticeLevel,
        label: String,
        text: String,
    },
    /// A slash command, as typed.
    Command {
        name: String,
        args: String,
    },
    CommandResult {
        text: String,
        failed: bool,
    },
    /// A compaction is open until it is over.
    Compaction {
        summary: String,
        tokens_before: Option<u64>,
        tokens_after: Option<u64>,
    },
    Retry {
        number: u32,
        delay_ms: u64,
        reason: String,
    },
    /// What the model was told and nobody typed. `source` is a topic, or a plugin's name.
    Context {
        source: String,
        text: String,
    },
    Todos {
        todos: Vec<Todo>,
    },
    /// One when it is set going (`running`), and one when it settles. The status has those at work now.
    Subagent {
        member: Member,
        /// Empty if it was started before the chat was.
        label: String,
        status: SubagentStatus,
        /// The call that waits for it.
        call_id: Option<CallId>,
        /// Its answer, or why there is none.
        text: String,
    },
    /// The changed files are listed just before a turn's end, and again for work that was seen only after it.
    Changes {
        turn: u32,
        files: Vec<ChangedFile>,
        /// There are more than these.
        more: bool,
    },
    TurnEnd {
        turn: u32,
        reason: TurnEndReason,
        /// These two are missing if the turn began before the chat did.
        duration_ms: Option<Millis>,
        /// What the turn spent, without its subagents and without what a fork copied.
        spend: Option<Spend>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
pub struct Speech {
    pub text: String,
    /// Its attempt failed or was cancelled, so it is not in the model's history.
    pub abandoned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeLevel {
    Info,
    Warning,
    Error,
}

/// The data of the event by which a plugin puts a card of its own in the chat.
#[derive(Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginNote {
    pub level: NoticeLevel,
    pub title: String,
    pub text: String,
}

impl PluginNote {
    /// This follows the plugin's name in the event's kind. A plugin's other events can have no dot.
    pub const KIND: &str = "/chat.card";
}

impl ChatUpdate {
    /// Brings a list of items up to date. An item that the list no longer has stays out of it.
    pub fn apply_to(self, items: &mut Vec<ChatItem>) {
        fn find(items: &mut [ChatItem], key: ItemKey) -> Option<&mut ChatItem> {
            items.binary_search_by_key(&key, |item| item.key).ok().map(|place| &mut items[place])
        }
        match self {
            Self::Add { item } => items.push(item),
            Self::Append { key, text } => {
                if let Some(ItemBody::Text(speech) | ItemBody::Reasoning(speech)) =
                    find(items, key).map(|item| &mut item.body)
                {
                    speech.text += &text;
                }
            }
            Self::Change { item } => {
                if let Some(old) = find(items, item.key) {
                    *old = item;
                }
            }
        }
    }
}
