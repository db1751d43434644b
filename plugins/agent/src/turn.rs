//! The loop: ask the journal what is owed, do it, append the outcome, and ask again.

use std::{collections::HashMap, sync::Arc};

use dsh_actors::{
    CancellationToken, Hold, Scope, Serial, Session, SessionError, Stopped,
    hooks::{AgentLoop, AgentWake, LoopInput, TurnStopping},
    seams::{Llm, Tools, failure_of},
};
use dsh_events::{Event, ModelSelection, SessionId, Step, TurnEndReason, TurnStart};
use dsh_projections::{Owed, SessionState};
use futures_util::FutureExt;
use tokio::sync::Mutex;
use tracing::Instrument;

pub struct Services {
    pub llm: Llm,
    pub tools: Tools,
    pub default_model: ModelSelection,
    pub max_parallel_calls: usize,
    /// The retries that an agent had used when it crashed in a request, for its next life to count on from.
    pub crashed: parking_lot::Mutex<HashMap<SessionId, u32>>,
}

#[derive(Clone)]
pub struct Loop {
    pub session: Session,
    pub services: Arc<Services>,
    pub scope: Scope,
}

/// Why the loop cannot simply go on.
pub enum Stop {
    EndTurn(TurnEndReason),
    Journal(SessionError),
}

impl From<SessionError> for Stop {
    fn from(error: SessionError) -> Self {
        Self::Journal(error)
    }
}

fn early_end(done: Result<(), Stop>) -> anyhow::Result<Option<TurnEndReason>> {
    match done {
        Ok(()) => Ok(None),
        Err(Stop::EndTurn(reason)) => Ok(Some(reason)),
        Err(Stop::Journal(error)) => Err(error.into()),
    }
}

impl Loop {
    /// Runs until nothing is owed, or a turn stops short. Either way all is durable when it returns.
    pub async fn run(self, cancel: CancellationToken) -> Result<(), SessionError> {
        // Every append is whole and valid, so the work can be dropped at any point.
        let stop = tokio::select! {
            biased;
            () = cancel.cancelled() => Err(Stop::EndTurn(TurnEndReason::Aborted)),
            done = self.do_all_owed() => done,
        };
        match stop {
            Ok(()) => {}
            Err(Stop::EndTurn(reason)) => self.session.end_turn_early(reason)?,
            Err(Stop::Journal(error)) => return Err(error),
        }
        self.session.sync().await
    }

    async fn do_all_owed(&self) -> Result<(), Stop> {
        self.announce(AgentWake).await?;
        loop {
            let (own, lent) = (self.clone(), self.clone());
            let step = Arc::new(Mutex::new(None));
            let perform = Arc::new(move |owed| {
                let (lent, step) = (lent.clone(), step.clone());
                async move { early_end(lent.perform(owed, &mut *step.lock().await).await) }.boxed()
            });
            let input = LoopInput { session: self.session.clone(), perform };
            let built_in = |_| async move { early_end(own.perform_all().await) };
            let error = match self.scope.waterfall(AgentLoop, input, built_in).await {
                Ok(reason) => return reason.map_or(Ok(()), |reason| Err(Stop::EndTurn(reason))),
                Err(error) => error.downcast::<SessionError>(),
            };
            match error {
                Ok(error) => return Err(error.into()),
                // The plugin of another loop is restarting, and its next life goes on from the journal.
                Err(error) if error.is::<Stopped>() && !self.scope.is_stopping() => {
                    self.scope.settled().await
                }
                Err(error) if error.is::<Stopped>() => std::future::pending().await,
                Err(error) => {
                    return Err(Stop::EndTurn(TurnEndReason::Error { error: failure_of(error) }));
                }
            }
        }
    }

    async fn perform_all(&self) -> Result<(), Stop> {
        let mut step = None;
        loop {
            match self.session.read(SessionState::owed) {
                Owed::Nothing => return Ok(()),
                owed => self.perform(owed, &mut step).await?,
            }
        }
    }

    async fn perform(&self, owed: Owed, step: &mut Option<Hold>) -> Result<(), Stop> {
        if step.is_none() && matches!(owed, Owed::StartStep(_) | Owed::Request(_) | Owed::Calls(..))
        {
            *step = Some(self.scope.hold(self.session.id().as_str()).await);
        }
        match owed {
            Owed::Nothing => {}
            Owed::StartTurn(turn) => self.append(Event::TurnStart(TurnStart { turn }))?,
            Owed::StartStep(at) => self.append(Event::StepStart(at))?,
            Owed::Request(at) => self.get_answer(at).instrument(self.span(at)).await?,
            Owed::Calls(at, calls) => self.run_calls(calls).instrument(self.span(at)).await?,
            Owed::EndStep(at) => {
                self.append(Event::StepEnd(at))?;
                *step = None;
            }
            Owed::EndTurn(_) => self.end_turn().await?,
        }
        Ok(())
    }

    pub fn append(&self, event: Event) -> Result<(), SessionError> {
        self.session.append(event).map(drop)
    }

    /// A hook that fails here is reported, and does not take the turn or its answer with it.
    async fn announce<S: Serial<Input = Session>>(&self, point: S) -> Result<(), SessionError> {
        self.scope.settled().await;
        if let Err(error) = self.scope.serial(point, self.session.clone()).await {
            self.session.notify(format!("a hook on {} failed: {error:#}", S::NAME))?;
        }
        Ok(())
    }

    async fn end_turn(&self) -> Result<(), SessionError> {
        self.announce(TurnStopping).await?;
        match self.session.read(SessionState::owed) {
            Owed::EndTurn(end) => self.append(Event::TurnEnd(end)),
            _ => Ok(()),
        }
    }

    fn span(&self, Step { turn, step }: Step) -> tracing::Span {
        tracing::debug_span!("step", session = %self.session.id(), turn, step)
    }
}
