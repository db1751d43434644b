//! Gets each of a step's calls exactly one result, in the model's order.

use std::sync::Arc;

use dsh_actors::{
    BoxFuture, SessionError,
    seams::PreparedCall,
    tool::{Outcome, ToolError},
};
use dsh_events::*;
use futures_util::{FutureExt, StreamExt, stream::FuturesOrdered};

use crate::turn::Loop;

impl Loop {
    pub async fn run_calls(&self, at: Step, calls: Vec<OpenCall>) -> Result<(), SessionError> {
        let mut running = FuturesOrdered::new();
        for call in calls {
            let id = call.call.id.clone();
            let PreparedCall { parallel, delegates, run } = self.prepare(call).await;
            let room = match (delegates, parallel) {
                (true, _) => usize::MAX,
                (_, true) => self.services.max_parallel_calls - 1,
                _ => 0,
            };
            self.finish_down_to(room, at, &mut running).await?;
            running.push_back(run.map(|outcome| (id, outcome)).boxed());
            if !parallel {
                self.finish_down_to(0, at, &mut running).await?;
            }
        }
        self.finish_down_to(0, at, &mut running).await
    }

    async fn finish_down_to(
        &self,
        most: usize,
        at: Step,
        running: &mut FuturesOrdered<BoxFuture<'static, (CallId, Outcome)>>,
    ) -> Result<(), SessionError> {
        while running.len() > most
            && let Some((id, outcome)) = running.next().await
        {
            if outcome.as_ref().is_err_and(|error| error.code == "PLUGIN_STOPPED") {
                // If the process is ending, this never returns, and the call stays open for a resume.
                self.scope.settled().await;
            }
            self.record_result(at, id, outcome)?;
        }
        Ok(())
    }

    async fn prepare(&self, open: OpenCall) -> PreparedCall {
        let prepared = if let Some((since, Effects::Irreversible)) = open.started {
            Err(outcome_unknown(since))
        } else if self.session.read(|state| state.progress.finish == Some(Finish::MaxTokens)) {
            let why = "your answer was cut off at the output limit, so none of its calls was run. Make them again, in smaller pieces.";
            Err(ToolError::new("ANSWER_CUT_OFF", why))
        } else {
            self.scope.settled().await;
            self.services.tools.prepare(self.session.clone(), open).await
        };
        prepared.unwrap_or_else(|error| PreparedCall {
            parallel: true,
            delegates: false,
            run: std::future::ready(Err(error)).boxed(),
        })
    }

    /// Answers the open calls of a turn that is ending early.
    pub fn abandon_calls(&self) -> Result<(), SessionError> {
        let (at, calls) =
            self.session.read(|state| (state.position.at(), state.position.open_calls().clone()));
        calls.into_iter().try_for_each(|open| {
            let error = match open.started {
                None => ToolError::new("ABORTED_BEFORE_DISPATCH", "the turn was cancelled before this call started."),
                Some(_) => ToolError::new("ABORTED", "the turn was cancelled while this call ran. It may have had some of its effect."),
            };
            self.record_result(at, open.call.id, Err(error))
        })
    }

    fn record_result(&self, at: Step, id: CallId, outcome: Outcome) -> Result<(), SessionError> {
        let was_ok = outcome.is_ok();
        let (content, error, meta) = match outcome {
            Ok(output) => (output.content, None, output.meta),
            Err(error) => (
                vec![Block::text(format!("Error: {error}"))],
                Some(ToolFailure { code: error.code.into() }),
                ToolMeta::default(),
            ),
        };
        let message = Arc::new(Message::tool_result(id.clone(), content, !was_ok));
        match self.append(Event::ToolResult(ToolResult {
            turn: at.turn,
            step: at.step,
            message,
            error,
            meta,
        })) {
            // No result, however odd, may leave its call unanswered.
            Err(refused @ (SessionError::Invalid(_) | SessionError::Record(_))) if was_ok => self
                .record_result(
                    at,
                    id,
                    Err(ToolError::new("INVALID_RESULT", format!("the call ran, but {refused}"))),
                ),
            recorded => recorded,
        }
    }
}

fn outcome_unknown(since: Millis) -> ToolError {
    let since = jiff::Timestamp::from_millisecond(since).unwrap_or_default().strftime("%F %T UTC");
    let known = format!(
        "the outcome of this call is unknown. It started at {since}, and the run was interrupted before its result \
         was recorded. It has not been run again. It may have had all, some or none of its effect: check before you repeat it."
    );
    ToolError::new("TOOL_OUTCOME_UNKNOWN", known)
}
