//! Which events tell that something went wrong.

use dsh_events::{CommandEnd, Event, SubagentStatus, TurnEndReason};

/// A command that exits with a code other than 0 counts as a failure, though the model is not told
/// of an error.
pub fn is_failure(event: &Event) -> bool {
    match event {
        Event::ToolResult(it) => it.message.is_error || it.meta.exit_code.is_some_and(|it| it != 0),
        Event::TurnEnd(end) => {
            matches!(end.reason, TurnEndReason::Error { .. } | TurnEndReason::Blocked { .. })
        }
        Event::SubagentSettled(end) => end.status == SubagentStatus::Failed,
        Event::CommandDone(done) => done.kind == CommandEnd::Error,
        Event::WorkflowEnd(end) => end.failed,
        Event::Scored(scored) => !crate::is_pass(scored.score),
        Event::LlmRetry(_) | Event::SummaryFailure(_) => true,
        _ => false,
    }
}
