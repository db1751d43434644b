//! The Agent Client Protocol, version 1: one prompt in a new session.

use anyhow::{Context, Result, ensure};
use dsh_events::{SandboxMode, Usage};
use serde_json::{Value, json};

use super::{Task, count, list, prose, text};
use crate::{
    recorder::Recorder,
    wire::{Listener, Wire},
};

const VERSION: u64 = 1;

pub async fn converse(task: &Task, wire: &mut Wire, recorder: &mut Recorder) -> Result<String> {
    let client = &mut Client { recorder, mode: task.mode, latest: Default::default() };
    // It is offered no files and no terminal of ours, so all that it does is in its own sandbox.
    let hello = json!({
        "protocolVersion": VERSION,
        "clientCapabilities": {},
        "clientInfo": {"name": "dsh", "version": env!("CARGO_PKG_VERSION")},
    });
    let version = wire.call("initialize", hello, client).await?.get("protocolVersion").cloned();
    let version = version.unwrap_or_default();
    ensure!(version == VERSION, "it speaks version {version} of ACP, and dsh speaks {VERSION}");
    let place = json!({"cwd": task.cwd.to_string_lossy(), "mcpServers": []});
    let session = wire.call("session/new", place, client).await?;
    let id = session["sessionId"].as_str().context("it gave its session no id")?;
    let prompt = json!({"sessionId": id, "prompt": [{"type": "text", "text": task.prompt}]});
    let ended = wire.call("session/prompt", prompt, client).await?;
    let usage = &ended["usage"];
    recorder.used = Usage {
        input_tokens: count(&usage["inputTokens"]),
        output_tokens: count(&usage["outputTokens"]),
        cache_read_tokens: count(&usage["cachedReadTokens"]),
        cache_write_tokens: count(&usage["cachedWriteTokens"]),
        reasoning_tokens: count(&usage["thoughtTokens"]),
        cost: recorder.used.cost,
    };
    let reason = text(&ended["stopReason"]);
    ensure!(reason == "end_turn", "it stopped short ({reason}). {}", recorder.said());
    Ok(recorder.said().into())
}

struct Client<'a> {
    recorder: &'a mut Recorder,
    mode: SandboxMode,
    /// An update holds only what has changed, so this is what is known of the latest call.
    latest: Value,
}

impl Listener for Client<'_> {
    fn hear(&mut self, method: &str, params: &Value) -> Result<Option<Value>> {
        match method {
            "session/update" => self.update(&params["update"]).map(|()| None),
            "session/request_permission" => Ok(Some(json!({"outcome": self.decide(params)}))),
            _ => Ok(None),
        }
    }
}

impl Client<'_> {
    fn update(&mut self, update: &Value) -> Result<()> {
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => self.recorder.say(&prose(&update["content"])),
            "agent_thought_chunk" => self.recorder.think(&prose(&update["content"])),
            "usage_update" if update["cost"]["currency"] == "USD" => {
                self.recorder.used.cost = update["cost"]["amount"].as_f64();
            }
            "tool_call" => {
                let name = update["name"].as_str().or(update["kind"].as_str()).unwrap_or("tool");
                let mut arguments = update["rawInput"].as_object().cloned().unwrap_or_default();
                arguments.entry("description").or_insert(update["title"].clone());
                self.recorder.call(text(&update["toolCallId"]), name, &arguments.into())?;
                self.progress(update)?;
            }
            "tool_call_update" => self.progress(update)?,
            _ => {}
        }
        Ok(())
    }

    fn progress(&mut self, update: &Value) -> Result<()> {
        self.learn(update);
        if let status @ ("completed" | "failed") = text(&update["status"]) {
            let call = self.latest.take();
            let output = match (prose(&call["content"]), &call["rawOutput"]) {
                (shown, raw) if shown.is_empty() && raw.is_object() => raw.to_string(),
                (shown, raw) if shown.is_empty() => prose(raw),
                (shown, _) => shown,
            };
            self.recorder.result(text(&call["toolCallId"]), &output, status == "failed")?;
        }
        Ok(())
    }

    fn learn(&mut self, update: &Value) {
        if self.latest["toolCallId"] != update["toolCallId"] {
            self.latest = Value::Null;
        }
        for field in ["toolCallId", "kind", "content", "rawOutput"] {
            if !update[field].is_null() {
                self.latest[field] = update[field].clone();
            }
        }
    }

    /// The sandbox is what bounds it. An "always" is never chosen, as the agent would keep it.
    fn decide(&mut self, request: &Value) -> Value {
        self.learn(&request["toolCall"]);
        let changes = matches!(text(&self.latest["kind"]), "edit" | "delete" | "move");
        let refused = changes && self.mode == SandboxMode::ReadOnly;
        let wanted = if refused { "reject_once" } else { "allow_once" };
        match list(&request["options"]).iter().find(|option| option["kind"] == wanted) {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        }
    }
}
