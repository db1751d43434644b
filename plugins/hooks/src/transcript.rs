//! The file at `transcript_path`: a session's messages, in the layout that Claude Code's hooks read.
//!
//! It is a fold of the journal. Each process writes it afresh for its first hook, and then only adds.

use std::{
    fs::File,
    io::{BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use dsh_actors::{Session, seams::Storage};
use dsh_events::{Block, Event, Message, ROOT, Role, Seq, SessionEvent, SessionId, Source};
use dsh_projections::{Projection, Settings};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{sync::Mutex, task::spawn_blocking};

use crate::dialect::{Dialect, View};

/// How many events are read at a time.
const PAGE: u64 = 4096;

/// Clones refer to the same file.
#[derive(Clone, Default)]
pub struct Transcript(Arc<Mutex<Written>>);

#[derive(Default)]
struct Written {
    next: Seq,
    settings: Settings,
    last_entry: Option<String>,
}

impl Transcript {
    /// Adds what the session has recorded since the last time, and says where the file is.
    pub async fn update(&self, storage: &Storage, session: &Session) -> Result<PathBuf> {
        let tree = storage.store().await?.tree(session.id())?;
        let path = tree.transcript().context("the session is not kept in files")?;
        let mut written = self.0.clone().lock_owned().await;
        if !path.exists() {
            *written = Written::default();
        }
        let end = session.next_seq();
        while written.next < end {
            let until = end.min(written.next + PAGE);
            let events = session.events(written.next..until).await?;
            let (path, id) = (path.clone(), session.id().clone());
            // The lock goes along, so that a cancelled hook cannot part the file from its count.
            let add = move || {
                // After a failure it starts afresh.
                let mut so_far = std::mem::take(&mut *written);
                so_far.add(&path, &id, &events)?;
                *written = Written { next: until, ..so_far };
                anyhow::Ok(written)
            };
            written = spawn_blocking(add).await??;
        }
        Ok(path)
    }
}

impl Written {
    fn add(&mut self, path: &Path, id: &SessionId, events: &[SessionEvent]) -> Result<()> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        if self.next == Seq::FIRST {
            file.set_len(0)?;
        }
        let (mut file, (root, member)) = (BufWriter::new(file), id.split());
        for event in events {
            self.settings.apply(event);
            let Some(message) = event.event.history_message() else { continue };
            let (uuid, body) = (format!("{id}-{}", event.seq), self.body(&event.event, message));
            let entry = json!({
                "type": body["role"],
                "parentUuid": self.last_entry.replace(uuid.clone()),
                "uuid": uuid,
                "sessionId": root,
                "timestamp": Timestamp::from_millisecond(event.time)?.to_string(),
                "cwd": self.settings.cwd.to_string_lossy(),
                "isSidechain": member != ROOT,
                "isMeta": message.role == Role::User && message.source != Source::User,
                "message": body,
            });
            writeln!(file, "{entry}")?;
        }
        Ok(file.flush()?)
    }

    fn body(&self, event: &Event, message: &Message) -> Value {
        let Event::AssistantMessage(answer) = event else {
            let content = match &message.tool_call_id {
                None => json!(message.text()),
                Some(call) => json!([{
                    "type": "tool_result",
                    "tool_use_id": call,
                    "content": message.text(),
                    "is_error": message.is_error,
                }]),
            };
            return json!({"role": "user", "content": content});
        };
        let content: Vec<_> = message.content.iter().filter_map(|it| self.block(it)).collect();
        let mut body = json!({"role": "assistant", "id": message.id, "content": content});
        if let Source::Model { model, .. } = &message.source {
            body["model"] = json!(model);
        }
        if let Some(usage) = &answer.usage {
            body["usage"] = json!({
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "cache_read_input_tokens": usage.cache_read_tokens,
                "cache_creation_input_tokens": usage.cache_write_tokens,
            });
        }
        body
    }

    fn block(&self, block: &Block) -> Option<Value> {
        Some(match block {
            Block::Text { text } => json!({"type": "text", "text": text}),
            Block::Reasoning { text } => json!({"type": "thinking", "thinking": text}),
            Block::Image { .. } => return None,
            Block::ToolCall(call) => {
                let arguments = serde_json::from_str(&call.arguments).unwrap_or(json!({}));
                let cwd = &self.settings.cwd;
                let view = View::foreign(Dialect::ClaudeCode, &call.name, &arguments, cwd);
                json!({"type": "tool_use", "id": call.id, "name": view.names[0], "input": view.input})
            }
        })
    }
}
