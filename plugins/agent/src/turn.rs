//! The loop: ask the journal what is owed, do it, append the outcome, and ask again.

use std::sync::Arc;

use dsh_actors::{
    CancellationToken, Scope, Serial, Session, SessionError,
    hooks::{AgentWake, TurnStopping},
    seams::{Llm, Tools},
};
use dsh_events::{Event, ModelSelection, Phase, TurnEnd, TurnEndReason, TurnStart};
use dsh_projections::{Owed, SessionState};

pub struct Services {
    pub llm: Llm,
    pub tools: Tools,
    pub default_model: ModelSelection,
    pub max_parallel_calls: usize,
}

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
            Err(Stop::EndTurn(reason)) => self.end_early(reason)?,
            Err(Stop::Journal(error)) => return Err(error),
        }
        self.session.sync().await
    }

    async fn do_all_owed(&self) -> Result<(), Stop> {
        self.announce(AgentWake).await?;
        let mut step = None;
        loop {
            match self.session.read(SessionState::owed) {
                Owed::StartStep(_) | Owed::Request(_) | Owed::Calls(..) if step.is_none() => {
                    step = Some(self.scope.begin_step(&self.session).await);
                }
                Owed::Nothing => return Ok(()),
                Owed::StartTurn(turn) => self.append(Event::TurnStart(TurnStart { turn }))?,
                Owed::StartStep(at) => self.append(Event::StepStart(at))?,
                Owed::Request(at) => self.get_answer(at).await?,
                Owed::Calls(_, calls) => self.run_calls(calls).await?,
                Owed::EndStep(at) => {
                    self.append(Event::StepEnd(at))?;
                    step = None;
                }
                Owed::EndTurn(_) => self.end_turn().await?,
            }
        }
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

    /// Closes whatever is open, so that the history stays valid for the next turn.
    fn end_early(&self, reason: TurnEndReason) -> Result<(), SessionError> {
        self.abandon_calls()?;
        let (phase, at) = self.session.read(|state| (state.position.phase(), state.position.at()));
        if matches!(phase, Phase::Asking | Phase::Answered) {
            self.append(Event::StepEnd(at))?;
        }
        if phase != Phase::Idle {
            self.append(Event::TurnEnd(TurnEnd { turn: at.turn, reason }))?;
        }
        Ok(())
    }
}
