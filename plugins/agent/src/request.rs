//! Getting a step's answer: record all that the model will see, sync, ask, and retry if a hook says so.

use std::{
    panic::{AssertUnwindSafe, resume_unwind},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use dsh_actors::{
    SessionError,
    hooks::*,
    seams::{LlmCall, failure_of},
};
use dsh_events::*;
use dsh_projections::{Answer, SessionState, call_written_as_text, is_call_written_as_text};
use futures_util::FutureExt;

use crate::{
    stream,
    turn::{Loop, Stop},
};

/// How many restarts of the rows that decide on a failed request are waited for.
const MOST_RESTARTS_AWAITED: u32 = 5;

impl Loop {
    pub async fn get_answer(&self, at: Step) -> Result<(), Stop> {
        let Step { turn, step } = at;
        let mut crashed = self.services.crashed.lock().remove(self.session.id());
        for retries in crashed.unwrap_or(0).. {
            // A plugin that is restarting gets its tools and hooks back first.
            self.scope.settled().await;
            let attempt = match crashed.take() {
                Some(_) => {
                    Err(Failure::new(FailureCode::PluginStopped, "the agent crashed").into())
                }
                None => AssertUnwindSafe(self.attempt(at)).catch_unwind().await.unwrap_or_else(
                    |panic| {
                        self.services.crashed.lock().insert(self.session.id().clone(), retries);
                        resume_unwind(panic)
                    },
                ),
            };
            let error = match attempt {
                Ok(Admission::Proceed) => break,
                Ok(Admission::Block(reason)) => {
                    return Err(Stop::EndTurn(TurnEndReason::Blocked { reason }));
                }
                Err(error) => error,
            };
            let failure = match error.downcast::<SessionError>() {
                Ok(error @ SessionError::Storage(_)) => return Err(error.into()),
                Ok(error) => failure_of(error.into()),
                Err(error) => failure_of(error),
            };
            let delay = self.recover(failure.clone(), retries).await?;
            let delay_ms = delay.as_millis().try_into().unwrap_or(u64::MAX);
            self.append(Event::LlmRetry(LlmRetry {
                turn,
                step,
                retry: retries + 1,
                delay_ms,
                failure,
            }))?;
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    async fn attempt(&self, at: Step) -> Result<Admission> {
        let Step { turn, step } = at;
        let summary = || self.session.read(|state| state.compactions.summary);
        let (earlier, mut admission) = (summary(), self.admit(at).await?);
        // The hooks get to tell again the standing context that a new summary took out.
        if matches!(admission, Admission::Proceed) && summary() != earlier {
            admission = self.admit(at).await?;
        }
        if let Admission::Block(_) = admission {
            return Ok(admission);
        }
        self.record_header().await?;
        self.record_system_prompt(at)?;

        let request = self.session.read(SessionState::request);
        let header = request.preamble.header().clone();
        let seq = self.session.append(Event::LlmRequest(LlmRequest {
            turn,
            step,
            hash: request.hash(),
        }))?;
        // The request is made ready while the disk syncs; nothing is sent until the stream is polled.
        let (synced, chunks) = (
            self.session.sync(),
            self.services.llm.stream(LlmCall { session: self.session.id().clone(), request }),
        );
        let chunks = chunks.await;
        synced.await?;

        let Answer { message, finish, usage } =
            stream::record(&self.session, at, chunks?).await?.finish(&header.config, seq.get())?;
        // A call that was written as text stays out of the history, where the model would take it
        // for an example.
        if message.calls().next().is_none()
            && !header.tools.is_empty()
            && is_call_written_as_text(&message.text(), &header.tools)
        {
            return Err(call_written_as_text().into());
        }
        self.append(Event::AssistantMessage(AssistantMessage {
            turn,
            step,
            message: Arc::new(message),
            finish,
            usage,
        }))?;
        Ok(Admission::Proceed)
    }

    async fn admit(&self, at: Step) -> Result<Admission> {
        let input = StepInput {
            session: self.session.clone(),
            at,
            messages: self.session.read(|state| state.inbox.due()),
        };
        let admit = |input: StepInput| async move {
            for message in input.messages {
                input.session.append(Event::UserMessage(message))?;
            }
            Ok(Admission::Proceed)
        };
        self.scope.waterfall(PreStep, input, admit).await
    }

    async fn record_header(&self) -> Result<()> {
        let chosen = self.session.read(|state| state.settings.model.clone());
        let model = chosen.clone().unwrap_or_else(|| self.services.default_model.clone());
        let services = self.services.clone();
        let resolve = |input: RequestInput| async move {
            let (config, tools) = (services.llm.resolve(input.model), services.tools.specs());
            Ok(RequestHeader { config: config.await?, tools: tools.await? })
        };
        let input = RequestInput { session: self.session.clone(), model: model.clone() };
        let header = self.scope.waterfall(AgentRequest, input, resolve).await?;
        let header = self.scope.with_models_tools(header)?;
        if chosen.is_none() {
            // The session keeps its model, whatever the default later becomes.
            self.append(Event::ModelSelection(model))?;
        }
        if self.session.read(|state| **state.preamble.header() != header) {
            self.append(Event::RequestHeader(HeaderChange { header: Arc::new(header) }))?;
        }
        Ok(())
    }

    fn record_system_prompt(&self, Step { turn, step }: Step) -> Result<(), SessionError> {
        let own = self.session.read(|state| state.settings.preset.prompt.clone());
        let mut prompt = own.unwrap_or_else(|| self.scope.system_prompt());
        if prompt.contains("{{") {
            prompt = self.session.read(|state| {
                let named = prompt.replace("{{model}}", &state.preamble.header().config.model);
                named.replace("{{cwd}}", &state.settings.workspace.to_string_lossy())
            });
        }
        let prompt = self.session.secrets().redact(prompt);
        if self.session.read(|state| **state.preamble.system() == prompt) {
            return Ok(());
        }
        let message =
            Arc::new(Message::new(Role::System, Source::SystemPrompt, vec![Block::text(prompt)]));
        self.append(Event::SystemMessage(SystemMessage { turn, step, message }))
    }

    /// How long to wait before the next attempt.
    async fn recover(&self, failure: Failure, retries: u32) -> Result<Duration, Stop> {
        let give_up = |failed: FailedRequest| async { Ok(Recovery::GiveUp(failed.failure)) };
        let mut restarts = 0..MOST_RESTARTS_AWAITED;
        let error = loop {
            // The row that retries may be the one that is restarting.
            self.scope.settled().await;
            let input =
                FailedRequest { session: self.session.clone(), failure: failure.clone(), retries };
            match self.scope.waterfall(RequestError, input, give_up).await.map_err(failure_of) {
                Ok(Recovery::Retry(delay)) => return Ok(delay),
                // The row is asked again once it has restarted.
                Err(failure)
                    if failure.code == FailureCode::PluginStopped && restarts.next().is_some() => {}
                Ok(Recovery::GiveUp(failure)) | Err(failure) => break failure,
            }
        };
        Err(Stop::EndTurn(TurnEndReason::Error { error }))
    }
}
