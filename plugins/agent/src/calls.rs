//! Gets each of a step's calls exactly one result, in the model's order.

use dsh_actors::{BoxFuture, SessionError, seams::PreparedCall, tool::Outcome};
use dsh_events::{CallId, OpenCall, ToolCode};
use futures_util::{FutureExt, StreamExt, stream::FuturesOrdered};
use tracing::Instrument;

use crate::turn::Loop;

impl Loop {
    pub async fn run_calls(&self, calls: Vec<OpenCall>) -> Result<(), SessionError> {
        let (mut running, mut waits_for_subagents) = (FuturesOrdered::new(), false);
        for call in calls {
            let id = call.call.id.clone();
            let span = tracing::debug_span!("call", %id, tool = call.call.name);
            let PreparedCall { parallel, delegates, run } = self.prepare(call).await;
            let room = match (delegates, parallel) {
                (true, _) => usize::MAX,
                (_, true) => self.services.max_parallel_calls - 1,
                _ => 0,
            };
            self.finish_down_to(room, &mut running).await?;
            waits_for_subagents |= delegates;
            running.push_back(run.instrument(span).map(|outcome| (id, outcome)).boxed());
            if !parallel {
                self.finish_down_to(0, &mut running).await?;
            }
        }
        // What is left only reads or waits, and the subagents hold off a reload themselves.
        let _aside =
            waits_for_subagents.then(|| self.scope.stand_aside(self.session.id().as_str()));
        self.finish_down_to(0, &mut running).await
    }

    async fn finish_down_to(
        &self,
        most: usize,
        running: &mut FuturesOrdered<BoxFuture<'static, (CallId, Outcome)>>,
    ) -> Result<(), SessionError> {
        while running.len() > most
            && let Some((id, outcome)) = running.next().await
        {
            if outcome.as_ref().is_err_and(|error| error.code == ToolCode::PLUGIN_STOPPED) {
                // If the process is ending, this never returns, and the call stays open for a resume.
                self.scope.settled().await;
            }
            self.session.record_result(id, outcome)?;
        }
        Ok(())
    }

    async fn prepare(&self, open: OpenCall) -> PreparedCall {
        self.scope.settled().await;
        let prepared = self.services.tools.prepare(self.session.clone(), open).await;
        prepared.unwrap_or_else(|error| PreparedCall {
            parallel: true,
            delegates: false,
            run: std::future::ready(Err(error)).boxed(),
        })
    }
}
