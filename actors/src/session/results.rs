//! Recording a call's one result, whether the model or a script made the call.

use std::sync::Arc;

use dsh_events::*;

use crate::{
    Session, SessionError,
    tool::{Outcome, ToolError},
};

impl Session {
    /// Inner calls that it leaves open are answered first.
    pub fn record_result(&self, id: CallId, outcome: Outcome) -> Result<Seq, SessionError> {
        let (Step { turn, step }, within, left_open) = self.read(|state| {
            let position = &state.position;
            let left_open: Vec<_> = position.calls_within(&id).cloned().collect();
            (position.at(), position.caller_of(&id).cloned(), left_open)
        });
        left_open.iter().try_for_each(|open| self.abandon_call(open, "its script ended"))?;
        self.0.printed.lock().remove(&id);
        let was_ok = outcome.is_ok();
        let (content, error, meta) = match outcome {
            Ok(output) => (output.content, None, output.meta),
            Err(error) => (
                vec![Block::text(format!("Error: {error}"))],
                Some(ToolFailure { code: error.code }),
                ToolMeta::default(),
            ),
        };
        let message = Arc::new(Message::tool_result(id.clone(), content, !was_ok));
        let meta = ToolMeta { within, ..meta };
        match self.append(Event::ToolResult(ToolResult { turn, step, message, error, meta })) {
            // No result, however odd, may leave its call unanswered.
            Err(refused @ (SessionError::Invalid(_) | SessionError::Record(_))) if was_ok => {
                let error =
                    ToolError::new("INVALID_RESULT", format!("the call ran, but {refused}"));
                self.record_result(id, Err(error))
            }
            recorded => recorded,
        }
    }

    /// Answers a call that will not run to its end, because of `what` happened.
    pub fn abandon_call(&self, open: &OpenCall, what: &str) -> Result<(), SessionError> {
        let printed =
            self.0.printed.lock().remove(&open.call.id).filter(|it| !it.trim().is_empty());
        let printed = printed.map_or(String::new(), |it| format!(" It had printed:\n{it}"));
        let error = match open.started {
            None => ToolError::new(
                ToolCode::ABORTED_BEFORE_DISPATCH,
                format!("{what} before this call started."),
            ),
            Some(_) => ToolError::new(
                ToolCode::ABORTED,
                format!("{what} while this call ran. It may have had some of its effect.{printed}"),
            ),
        };
        self.record_result(open.call.id.clone(), Err(error)).map(drop)
    }

    /// Closes whatever is open, so that the history stays valid for the next turn. Nothing may be running.
    pub fn end_turn_early(&self, reason: TurnEndReason) -> Result<(), SessionError> {
        let what = match reason {
            TurnEndReason::Blocked { .. } => "the turn was stopped",
            _ => "the turn was cancelled",
        };
        let calls = self.read(|state| state.position.open_calls().clone());
        calls.iter().try_for_each(|open| self.abandon_call(open, what))?;
        let (phase, at) = self.read(|state| (state.position.phase(), state.position.at()));
        if matches!(phase, Phase::Asking | Phase::Answered) {
            self.append(Event::StepEnd(at))?;
        }
        if phase != Phase::Idle {
            self.append(Event::TurnEnd(TurnEnd { turn: at.turn, reason }))?;
        }
        Ok(())
    }
}
