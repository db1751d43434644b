//! Claude Code in print mode: the task on its input, and a stream of JSON messages back.

use anyhow::{Result, bail};
use dsh_events::{SandboxMode, Usage};
use dsh_projections::Spend;
use serde_json::Value;

use super::{Home, Task, count, list, prose, text};
use crate::{recorder::Recorder, wire::Wire};

pub const HOME: Home = Home {
    variable: "CLAUDE_CONFIG_DIR",
    folder: ".claude",
    settings: &["settings.json", "CLAUDE.md", "agents", "commands", "skills"],
    login: None,
};

pub fn arguments(task: &Task) -> Vec<String> {
    let mut arguments = vec!["--print", "--verbose", "--output-format", "stream-json"];
    arguments.extend(["--no-session-persistence", "--permission-mode", "dontAsk"]);
    // A project's settings could run hooks, or send the key to another address.
    arguments.extend(["--setting-sources", "user"]);
    arguments.extend(["--allowedTools", "Bash,Read,Glob,Grep,WebFetch,WebSearch"]);
    if task.mode != SandboxMode::ReadOnly {
        arguments.push("Edit,Write,NotebookEdit");
    }
    if task.mode != SandboxMode::DangerFullAccess {
        // Its own sandbox cannot be set up inside ours.
        arguments.extend(["--settings", r#"{"sandbox":{"enabled":false}}"#]);
    }
    let dollars = task.allowance.dollars.map(|left| format!("--max-budget-usd={left}"));
    arguments.into_iter().map(String::from).chain(dollars).collect()
}

pub async fn converse(task: &Task, wire: &mut Wire, recorder: &mut Recorder) -> Result<String> {
    wire.write(&task.prompt).await;
    wire.end_input();
    // The whole cost comes with the result.
    recorder.used.cost = Some(0.0);
    let mut counted = Value::Null;
    loop {
        let line = wire.receive().await?;
        let message = &line["message"];
        match text(&line["type"]) {
            "assistant" => {
                // Each block of an answer comes on a line of its own, with the same usage.
                if message["id"] != counted {
                    counted = message["id"].clone();
                    let parts = [recorder.used, usage(&message["usage"])];
                    recorder.used = parts.into_iter().map(Spend::from).sum::<Spend>().usage;
                }
                recorder.model = text(&message["model"]).into();
                record(message, recorder)?;
            }
            "user" => record(message, recorder)?,
            "system" if line["subtype"] == "api_retry" => {
                recorder.notify(&format!("it retries a request: {}", prose(&line["error"])))?;
            }
            "result" => {
                recorder.used =
                    Usage { cost: line["total_cost_usd"].as_f64(), ..usage(&line["usage"]) };
                let answer = text(&line["result"]);
                if line["subtype"] != "success" || line["is_error"] != false {
                    let why = format!("{answer} {}", prose(&line["errors"]));
                    bail!(
                        "{}",
                        if why.trim().is_empty() { text(&line["subtype"]) } else { why.trim() }
                    );
                }
                return Ok(answer.into());
            }
            _ => {}
        }
    }
}

fn record(message: &Value, recorder: &mut Recorder) -> Result<()> {
    for block in list(&message["content"]) {
        match text(&block["type"]) {
            "text" if message["role"] == "assistant" => recorder.message(text(&block["text"])),
            "thinking" => recorder.think(text(&block["thinking"])),
            "tool_use" => {
                recorder.call(text(&block["id"]), text(&block["name"]), &block["input"])?
            }
            "tool_result" => {
                let output = prose(&block["content"]);
                recorder.result(text(&block["tool_use_id"]), &output, block["is_error"] == true)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn usage(usage: &Value) -> Usage {
    Usage {
        input_tokens: count(&usage["input_tokens"]),
        output_tokens: count(&usage["output_tokens"]),
        cache_read_tokens: count(&usage["cache_read_input_tokens"]),
        cache_write_tokens: count(&usage["cache_creation_input_tokens"]),
        reasoning_tokens: count(&usage["output_tokens_details"]["thinking_tokens"]),
        cost: None,
    }
}
