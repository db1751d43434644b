//! The `check-reminder` row: an agent that is about to finish, with changes that it has not run, is
//! asked once to check them.
//!
//! It is decided from the end of the history, so it survives a resume and needs no state.

use std::path::Path;

use dsh_actors::{NoConfig, Plugin, Session, hooks::TurnStopping};
use dsh_events::{Finish, Message, Queue, Role, Source, ToolCall, TurnEnd, TurnEndReason};
use dsh_projections::{Owed, SessionState, own_tool_name, text_argument};
use serde_json::Value;

const NAME: &str = "check-reminder";
const REMINDER: &str = "You have changed files and run nothing since. If a test, a build or a quick \
    run can check the change, run it now. Then give your final answer again, in full: only your last \
    one is shown.";

/// Nothing can be run to check a file with one of these extensions, nor as a rule one with none.
const PROSE: [&str; 5] = ["md", "markdown", "txt", "rst", "adoc"];
/// How the names start of the tools that run something, or that have another agent do so.
const RUNNERS: [&str; 8] =
    ["bash", "terminal_", "job_output", "run_code", "workflow", "subagent", "lsp", "mcp_"];

pub fn plugin() -> Plugin {
    Plugin::new(NAME, |_: NoConfig, context| {
        context.on(TurnStopping, |session: Session| async move {
            if session.read(is_due) {
                session.enqueue(Queue::NextStep, Message::plugin(NAME, REMINDER))?;
            }
            Ok(())
        });
        Ok(())
    })
}

fn is_due(state: &SessionState) -> bool {
    let is_finishing =
        matches!(state.owed(), Owed::EndTurn(TurnEnd { reason: TurnEndReason::Completed, .. }))
            && state.progress.finish == Some(Finish::Stop);
    let can_run = state.preamble.header().tools.iter().any(|tool| tool.name == "bash");
    if !is_finishing || !can_run || state.settings.preset.no_context {
        return false;
    }
    let messages = state.history.iter().rev().map(|entry| &*entry.message);
    let since_prompt = messages.take_while(|message| message.source != Source::User);
    let is_ours = |it: &Message| matches!(&it.source, Source::Plugin { plugin } if plugin == NAME);
    let mut failed = Vec::new();
    for message in since_prompt.clone() {
        if message.role == Role::Tool && message.is_error {
            failed.extend(&message.tool_call_id);
        }
        for call in message.calls().collect::<Vec<_>>().into_iter().rev() {
            if RUNNERS.iter().any(|start| own_tool_name(&call.name).starts_with(start)) {
                return false;
            }
            if !failed.contains(&&call.id) && changes_code(call) {
                return !since_prompt.clone().any(is_ours);
            }
        }
    }
    false
}

fn changes_code(call: &ToolCall) -> bool {
    let is_code = |path: &str| {
        let extension = Path::new(path.trim()).extension();
        extension.is_some_and(|it| !PROSE.iter().any(|prose| it.eq_ignore_ascii_case(prose)))
    };
    let arguments = || serde_json::from_str::<Value>(&call.arguments).unwrap_or_default();
    match own_tool_name(&call.name) {
        "str_replace_editor" if arguments()["command"] == "view" => false,
        "edit" | "write" | "str_replace_editor" => {
            text_argument(&arguments(), "file_path").is_some_and(is_code)
        }
        "apply_patch" => text_argument(&arguments(), "input").is_some_and(|patch| {
            let sections = patch.lines().filter_map(|line| line.strip_prefix("*** "));
            sections.filter_map(|section| section.split_once(':')).any(|(_, path)| is_code(path))
        }),
        _ => false,
    }
}
