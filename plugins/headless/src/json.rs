//! The lines of `dsh headless --json`.

use std::io::{self, Write};

use dsh_actors::Session;
use dsh_events::{Block, Event, Member, ROOT, ToolCall, TurnEndReason};
use serde_json::{Value, json};

/// Of any string but the final answer. `dsh replay --json` has them whole.
const LONGEST: usize = 8192;

fn print(line: Value) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

fn cap(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST)]
}

pub fn session(session: &Session) -> io::Result<()> {
    let cwd = session.read(|state| state.settings.cwd.display().to_string());
    print(json!({"type": "session", "sessionId": session.id(), "cwd": cwd}))
}

pub fn answer(text: &str) -> io::Result<()> {
    print(json!({"type": "final", "text": text}))
}

pub fn event(event: &Event) -> io::Result<()> {
    match event {
        Event::TurnStart(start) => {
            print(json!({"type": "status", "phase": "turn_start", "turn": start.turn}))
        }
        Event::StepStart(at) => print(
            json!({"type": "status", "phase": "step_start", "turn": at.turn, "step": at.step}),
        ),
        Event::StepEnd(at) => {
            print(json!({"type": "status", "phase": "step_end", "turn": at.turn, "step": at.step}))
        }
        Event::TurnEnd(end) => {
            if let TurnEndReason::Error { error } = &end.reason {
                print(json!({"type": "error", "message": cap(&error.message)}))?;
            }
            print(
                json!({"type": "status", "phase": "turn_end", "turn": end.turn, "reason": end.reason}),
            )
        }
        Event::AssistantMessage(answer) => {
            answer.message.content.iter().try_for_each(|block| match block {
                Block::Reasoning { text } if !text.is_empty() => {
                    print(json!({"type": "thinking", "text": cap(text)}))
                }
                Block::Text { text } if !text.is_empty() => {
                    print(json!({"type": "text", "text": cap(text)}))
                }
                Block::ToolCall(call) => print(tool_call(call)),
                _ => Ok(()),
            })
        }
        Event::ToolResult(result) => {
            let (message, status) =
                (&result.message, if result.message.is_error { "error" } else { "completed" });
            print(
                json!({"type": "tool_result", "callId": message.tool_call_id, "status": status, "result": cap(&message.text())}),
            )
        }
        Event::InnerCall(inner) => {
            let mut line = tool_call(&inner.call);
            line["within"] = inner.within.as_str().into();
            print(line)
        }
        Event::ScriptNote(note) => print(json!({"type": note.kind, "text": cap(&note.text)})),
        other => subagent(ROOT, other),
    }
}

fn tool_call(call: &ToolCall) -> Value {
    let input =
        serde_json::from_str(&call.arguments).unwrap_or_else(|_| Value::from(cap(&call.arguments)));
    json!({"type": "tool_call", "callId": call.id, "tool": call.name, "input": input})
}

/// Of what a subagent does, only the starts and ends of its own subagents are printed.
pub fn subagent(parent: Member, event: &Event) -> io::Result<()> {
    let (member, status, mut line) = match event {
        Event::SubagentStarted(started) => {
            (started.member, "started".into(), json!({"label": started.label}))
        }
        Event::SubagentResumed(resumed) => (resumed.member, "resumed".into(), json!({})),
        Event::SubagentSettled(end) => (
            end.member,
            end.status.to_string(),
            json!({"text": cap(&end.text), "usage": end.usage}),
        ),
        _ => return Ok(()),
    };
    line["type"] = "subagent".into();
    (line["agent"], line["parent"], line["status"]) = (member.into(), parent.into(), status.into());
    print(line)
}
