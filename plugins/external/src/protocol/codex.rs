//! Codex's app server: JSON-RPC, with one turn in a thread that is not kept.

use anyhow::{Context, Result, ensure};
use dsh_events::Usage;
use serde_json::{Value, json};

use super::{Home, Task, count, list, prose, text};
use crate::{
    recorder::Recorder,
    wire::{Listener, Wire},
};

pub const HOME: Home = Home {
    variable: "CODEX_HOME",
    folder: ".codex",
    settings: &["config.toml", "AGENTS.md", "rules"],
    login: Some("auth.json"),
};

/// These notifications are turned off, since each item also comes whole when it is over.
const DELTAS: [&str; 4] = [
    "item/agentMessage/delta",
    "item/commandExecution/outputDelta",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
];

/// The app server reads no key from its environment.
fn key(task: &Task) -> Option<&String> {
    task.variables.get("CODEX_API_KEY").or(task.variables.get("OPENAI_API_KEY"))
}

pub fn arguments(task: &Task) -> Vec<String> {
    // The login must not be saved, or logging in with the key would replace the user's own.
    let unsaved = key(task).map(|_| ["-c", r#"cli_auth_credentials_store="ephemeral""#]);
    unsaved.into_iter().flatten().chain(["app-server"]).map(String::from).collect()
}

pub async fn converse(task: &Task, wire: &mut Wire, recorder: &mut Recorder) -> Result<String> {
    let (id, answer, ended) = Default::default();
    let thread = &mut Thread { recorder, id, answer, ended };
    let hello = json!({
        "clientInfo": {"name": "dsh", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {"optOutNotificationMethods": DELTAS},
    });
    wire.call("initialize", hello, thread).await?;
    wire.notify("initialized").await;
    if let Some(key) = key(task) {
        wire.call("account/login/start", json!({"type": "apiKey", "apiKey": key}), thread).await?;
    }
    let account = wire.call("account/read", json!({}), thread).await?;
    ensure!(
        !account["account"].is_null() || account["requiresOpenaiAuth"] != true,
        "it has no login. In its row, the user must list OPENAI_API_KEY under \"keys\", or \
         ~/.codex/auth.json under \"writable\""
    );
    // The thread starts read-only, because with more Codex would trust the project's own settings.
    let settings = json!({
        "cwd": task.cwd.to_string_lossy(), "ephemeral": true, "approvalPolicy": "never", "sandbox": "read-only",
    });
    let started = wire.call("thread/start", settings, thread).await?;
    thread.id = started["thread"]["id"].as_str().context("it gave its thread no id")?.into();
    thread.recorder.model = text(&started["model"]).into();
    let turn = json!({
        "threadId": thread.id,
        "input": [{"type": "text", "text": task.prompt}],
        "sandboxPolicy": {"type": "externalSandbox", "networkAccess": "enabled"},
    });
    wire.call("turn/start", turn, thread).await?;
    while thread.ended.is_null() {
        wire.serve(thread).await?;
    }
    let (status, error) = (text(&thread.ended["status"]), &thread.ended["error"]);
    ensure!(status == "completed", "its turn ended as {status}. {}", text(&error["message"]));
    Ok(std::mem::take(&mut thread.answer.text))
}

struct Thread<'a> {
    recorder: &'a mut Recorder,
    id: String,
    answer: Answer,
    /// The turn, once it is over.
    ended: Value,
}

#[derive(Default)]
struct Answer {
    text: String,
    /// Not all models say which message is their answer.
    is_marked: bool,
}

impl Listener for Thread<'_> {
    fn hear(&mut self, method: &str, params: &Value) -> Result<Option<Value>> {
        match method {
            // Its own subagents have threads too.
            _ if params["threadId"] != self.id => {}
            "item/started" => self.start(&params["item"])?,
            "item/completed" => self.finish(&params["item"])?,
            "thread/tokenUsage/updated" => {
                self.recorder.used = usage(&params["tokenUsage"]["total"])
            }
            "error" if params["willRetry"] == true => {
                self.recorder.notify(text(&params["error"]["message"]))?;
            }
            "turn/completed" => self.ended = params["turn"].clone(),
            _ => {}
        }
        Ok(None)
    }
}

impl Thread<'_> {
    fn start(&mut self, item: &Value) -> Result<()> {
        let (name, arguments) = match text(&item["type"]) {
            "userMessage" | "hookPrompt" | "agentMessage" | "reasoning" | "plan" => return Ok(()),
            "commandExecution" => ("shell", json!({"command": item["command"]})),
            "fileChange" => {
                let paths: Vec<_> =
                    list(&item["changes"]).iter().map(|it| text(&it["path"])).collect();
                ("apply_patch", json!({"path": paths.join(", ")}))
            }
            "mcpToolCall" => (text(&item["tool"]), item["arguments"].clone()),
            other => (other, item.clone()),
        };
        self.recorder.call(text(&item["id"]), name, &arguments)
    }

    fn finish(&mut self, item: &Value) -> Result<()> {
        let output = match text(&item["type"]) {
            "agentMessage" => {
                let (said, is_marked) = (text(&item["text"]), item["phase"] == "final_answer");
                if is_marked || (item["phase"].is_null() && !self.answer.is_marked) {
                    self.answer = Answer { text: said.into(), is_marked };
                }
                self.recorder.message(said);
                return Ok(());
            }
            "reasoning" => {
                self.recorder.think(&(prose(&item["summary"]) + &prose(&item["content"]) + "\n"));
                return Ok(());
            }
            "commandExecution" => prose(&item["aggregatedOutput"]),
            "fileChange" => list(&item["changes"]).iter().map(|it| text(&it["diff"])).collect(),
            "mcpToolCall" => prose(&item["result"]) + text(&item["error"]["message"]),
            _ => item.to_string(),
        };
        let failed = matches!(text(&item["status"]), "failed" | "declined");
        self.recorder.result(text(&item["id"]), &output, failed)
    }
}

fn usage(total: &Value) -> Usage {
    let (read, written) =
        (count(&total["cachedInputTokens"]), count(&total["cacheWriteInputTokens"]));
    Usage {
        input_tokens: count(&total["inputTokens"]).saturating_sub(read).saturating_sub(written),
        output_tokens: count(&total["outputTokens"]),
        cache_read_tokens: read,
        cache_write_tokens: written,
        reasoning_tokens: count(&total["reasoningOutputTokens"]),
        cost: None,
    }
}
