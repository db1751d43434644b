//! The lines of `dsh headless --json`, which are the original's, field for field.
//!
//! The last adds the `totals`, the `end`, the `score` and the `tags`. Only a run of `--workflow`, which the original lacks, has further types.

use std::{
    cell::{Cell, RefCell},
    io,
    sync::atomic::{AtomicBool, Ordering},
};

use dsh_actors::{Session, stdio::STDOUT};
use dsh_events::{Block, Event, Member, ROOT, ToolCall, TurnEndReason, Usage};
use dsh_projections::{SessionState, Tally};
use serde_json::{Value, json};

/// Any string but the final answer is cut to this length. `dsh replay --json` has them whole.
const LONGEST_STRING: usize = 8 << 10;
/// Any line but the last is kept within this length, with its line break.
const LONGEST_LINE: usize = 32 << 10;

/// Whether the line that ends the output has been printed.
static ENDED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Lines {
    is_workflow: Cell<bool>,
    /// The open step's answer used this much.
    usage: Cell<Option<Usage>>,
    /// The calls of that answer that have not been printed.
    calls: RefCell<Vec<ToolCall>>,
}

/// Returns whether it cut anything.
fn cut_strings(value: &mut Value) -> bool {
    match value {
        Value::String(text) if text.len() > LONGEST_STRING => {
            text.truncate(text.floor_char_boundary(LONGEST_STRING));
            true
        }
        Value::Array(all) => all.iter_mut().map(cut_strings).filter(|cut| *cut).count() > 0,
        Value::Object(all) => all.values_mut().map(cut_strings).filter(|cut| *cut).count() > 0,
        _ => false,
    }
}

fn print(mut line: Value) -> io::Result<()> {
    if cut_strings(&mut line) {
        line["truncated"] = true.into();
    }
    let mut text = line.to_string();
    if text.len() >= LONGEST_LINE
        && let Some(fields) = line.as_object_mut()
    {
        fields.retain(|_, field| !field.is_object() && !field.is_array());
        line["truncated"] = true.into();
        text = line.to_string();
    }
    STDOUT.write(&(text + "\n"))
}

/// Ends the output of a run whose turn has ended, however it did.
pub fn answer(text: &str, state: &SessionState) -> io::Result<()> {
    let (spend, Tally { steps, time_ms, end, score, tags, .. }) =
        (state.tree_spend(), Tally::of(state));
    // The totals are not named `usage`, which a reader may be adding up over all lines.
    let mut totals = usage(spend.usage);
    (totals["cost"], totals["unpriced"]) = (spend.cost().into(), spend.unpriced.into());
    (totals["steps"], totals["timeMs"]) = (steps.into(), time_ms.into());
    let line = json!({"type": "final", "text": text, "totals": totals, "end": end, "score": score, "tags": tags});
    ENDED.store(true, Ordering::Relaxed);
    STDOUT.write(&format!("{line}\n"))
}

/// Ends the output of a run that failed outside a turn.
pub fn print_failure(error: &anyhow::Error) {
    if !ENDED.load(Ordering::Relaxed) {
        print(json!({"type": "error", "message": format!("{error:#}")})).ok();
    }
}

impl Lines {
    pub fn session(&self, session: &Session, starts_workflow: bool) -> io::Result<()> {
        let (cwd, owes_workflow) = session
            .read(|state| (state.settings.cwd.display().to_string(), state.scripts.owed.is_some()));
        self.is_workflow.set(starts_workflow || owes_workflow);
        print(json!({"type": "session", "sessionId": session.id(), "cwd": cwd}))
    }

    pub fn event(&self, event: &Event) -> io::Result<()> {
        let status =
            |phase: &str, turn: u32| json!({"type": "status", "phase": phase, "turn": turn});
        match event {
            Event::TurnStart(start) => print(status("turn_start", start.turn)),
            Event::StepStart(at) | Event::StepEnd(at) => {
                let starts = matches!(event, Event::StepStart(_));
                let mut line = status(if starts { "step_start" } else { "step_end" }, at.turn);
                line["step"] = at.step.into();
                self.usage.take().into_iter().for_each(|used| line["usage"] = usage(used));
                print(line)
            }
            Event::TurnEnd(end) => {
                let mut line = status("turn_end", end.turn);
                line["reason"] = json!(end.reason);
                if end.reason == TurnEndReason::Aborted {
                    line["reason"]["reason"] = json!({"kind": "user"});
                }
                print(line)
            }
            Event::AssistantMessage(answer) => {
                self.usage.set(answer.usage);
                self.calls.replace(answer.message.calls().cloned().collect());
                answer.message.content.iter().try_for_each(|block| match block {
                    Block::Reasoning { text } => print(json!({"type": "thinking", "text": text})),
                    Block::Text { text } => print(json!({"type": "text", "text": text})),
                    _ => Ok(()),
                })
            }
            Event::ToolStart(start) => self.call(|call| call.id == start.call_id),
            Event::ToolResult(result) if result.meta.within.is_none() => {
                let (message, id) = (&result.message, &result.message.tool_call_id);
                // A call that was refused never started, so it has not been printed yet.
                self.call(|call| Some(&call.id) == id.as_ref())?;
                let status = if message.is_error { "error" } else { "completed" };
                print(
                    json!({"type": "tool_result", "callId": id, "status": status, "result": message.text()}),
                )
            }
            Event::ScriptNote(note) if self.is_workflow.get() => {
                print(json!({"type": note.kind, "text": note.text}))
            }
            other => self.subagent(ROOT, other),
        }
    }

    fn call(&self, is_it: impl Fn(&mut ToolCall) -> bool) -> io::Result<()> {
        let Some(call) = self.calls.borrow_mut().extract_if(.., is_it).next() else {
            return Ok(());
        };
        let input = serde_json::from_str(&call.arguments).unwrap_or(Value::from(call.arguments));
        print(json!({"type": "tool_call", "callId": call.id, "tool": call.name, "input": input}))
    }

    /// Of what a workflow's agents do, only their starts and ends are printed.
    pub fn subagent(&self, parent: Member, event: &Event) -> io::Result<()> {
        let (member, status, mut line) = match event {
            _ if !self.is_workflow.get() => return Ok(()),
            Event::SubagentStarted(started) => {
                (started.member, "started".into(), json!({"label": started.label}))
            }
            Event::SubagentResumed(resumed) => (resumed.member, "resumed".into(), json!({})),
            Event::SubagentSettled(end) => {
                (end.member, end.status.to_string(), json!({"text": end.text, "usage": end.usage}))
            }
            _ => return Ok(()),
        };
        line["type"] = "subagent".into();
        (line["agent"], line["parent"], line["status"]) =
            (member.get().into(), parent.get().into(), status.into());
        print(line)
    }
}

fn usage(used: Usage) -> Value {
    let mut usage = json!(Usage { cost: None, ..used });
    usage["totalTokens"] = used.prompt_tokens().saturating_add(used.output_tokens).into();
    usage
}
