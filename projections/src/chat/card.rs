//! A tool call as one card, from the model's asking to its result.

use dsh_events::*;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::ItemKey;
use crate::{call_subject, own_tool_name, text_argument};

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ToolCard {
    /// The id is unique only within its step; the item's key is unique in the session.
    pub call_id: CallId,
    pub name: String,
    pub kind: ToolKind,
    /// What the call is about: its command, path or pattern. It may have many lines, or be empty.
    pub title: String,
    /// A string, if the model did not write JSON.
    #[ts(type = "unknown")]
    pub arguments: Value,
    /// The card of the script that made this call.
    pub within: Option<ItemKey>,
    pub status: ToolStatus,
    /// The result. What a command has printed so far is not in the journal: see `Session::follow_output`.
    pub output: String,
    /// What a plugin shows in place of the result while the card is folded.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub folded: Option<String>,
    pub images: Vec<Attachment>,
    /// The hunks of a unified diff of `path`.
    pub diff: Option<String>,
    /// The file that it reads or changes: as the model named it, and absolute once it has a result.
    pub path: Option<String>,
    /// What a call that has no diff of its own, such as a command, has changed.
    pub changed: Vec<ChangedFile>,
    pub exit_code: Option<i32>,
    pub started_at: Option<Millis>,
    pub duration_ms: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum ToolKind {
    Read,
    Edit,
    Search,
    Execute,
    Fetch,
    Script,
    Delegate,
    /// Todos, plans, goals and questions, which have items of their own as well.
    Think,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "kebab-case")]
pub enum ToolStatus {
    /// It waits for earlier calls, or for approval.
    Pending,
    Running,
    Completed,
    Failed,
    /// A cancel or a crash ended it.
    Interrupted,
}

impl ToolCard {
    pub fn new(call: &ToolCall) -> Self {
        let arguments: Value = serde_json::from_str(&call.arguments)
            .unwrap_or_else(|_| call.arguments.as_str().into());
        let kind = match own_tool_name(&call.name) {
            "str_replace_editor" if arguments["command"] == "view" => ToolKind::Read,
            "read" | "read_image" | "skill" | "session_event_read" => ToolKind::Read,
            "write" | "edit" | "str_replace_editor" => ToolKind::Edit,
            "glob" | "grep" | "lsp" | "session_search" => ToolKind::Search,
            "bash" | "terminal_open" | "terminal_send" => ToolKind::Execute,
            "web_fetch" | "web_search" => ToolKind::Fetch,
            "run_code" | "workflow" | "apply_patch" => ToolKind::Script,
            "todo_write" | "exit_plan_mode" | "ask_user_question" => ToolKind::Think,
            "create_goal" | "get_goal" | "update_goal" => ToolKind::Think,
            name if name.starts_with("subagent") => ToolKind::Delegate,
            _ => ToolKind::Other,
        };
        let path = matches!(kind, ToolKind::Read | ToolKind::Edit)
            .then(|| text_argument(&arguments, "file_path"))
            .flatten();
        Self {
            call_id: call.id.clone(),
            name: call.name.clone(),
            kind,
            title: path.or_else(|| call_subject(&arguments)).unwrap_or_default().into(),
            path: path.map(String::from),
            arguments,
            within: None,
            status: ToolStatus::Pending,
            output: String::new(),
            folded: None,
            images: Vec::new(),
            diff: None,
            changed: Vec::new(),
            exit_code: None,
            started_at: None,
            duration_ms: None,
        }
    }

    /// The text that an edit would take out, and the text that it would put in.
    pub fn proposal(&self) -> Option<(&str, &str)> {
        let text = |field| text_argument(&self.arguments, field);
        let (old, new) = (text("old_string"), text("new_string").or_else(|| text("content")));
        (self.kind == ToolKind::Edit && old.or(new).is_some())
            .then(|| (old.unwrap_or_default(), new.unwrap_or_default()))
    }

    /// The proposal, as the lines of a diff.
    pub fn proposed_diff(&self) -> Option<String> {
        let (old, new) = self.proposal()?;
        let removed = old.lines().map(|line| format!("-{line}\n"));
        Some(removed.chain(new.lines().map(|line| format!("+{line}\n"))).collect())
    }

    pub(super) fn finish(&mut self, result: &ToolResult, time: Millis) {
        let ToolResult { message, meta, .. } = result;
        self.status = match () {
            _ if result.is_cut_off() || result.is_cancelled() => ToolStatus::Interrupted,
            _ if message.is_error => ToolStatus::Failed,
            _ => ToolStatus::Completed,
        };
        (self.output, self.images) = (message.text(), message.images().cloned().collect());
        (self.diff, self.exit_code) = (meta.diff.clone(), meta.exit_code);
        self.path = meta.file.as_ref().map(|file| file.path.clone()).or(self.path.take());
        if self.diff.is_some() {
            self.changed.clear();
        }
        if let Some(Card { title, text, folded }) = meta.card.as_deref().cloned() {
            self.folded = folded;
            self.title = title.unwrap_or_else(|| std::mem::take(&mut self.title));
            self.output = text.unwrap_or_else(|| std::mem::take(&mut self.output));
        }
        self.duration_ms = self.started_at.map(|start| time - start);
    }
}
