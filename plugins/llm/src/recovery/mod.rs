//! The row `llm-retry`: what happens after a request fails or an answer is unfinished.

mod rejection;
mod tools;
mod unfinished;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Error, Result};
use dsh_actors::{
    Context, Next, Plugin, Scope, Session,
    hooks::{AgentRequest, FailedRequest, Recovery, RequestError, TurnStopping},
};
use dsh_events::{Event, Failure, FailureCode, ModelSelection, Role, SessionId, Step};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Config {
    /// For each step and model. A rate limit or a lost network gets twice as many.
    max_retries: u32,
    /// The wait before the first retry; it doubles with each.
    initial_delay_ms: u64,
    /// The longest wait, unless the server asks for more.
    max_delay_ms: u64,
    /// As `PROVIDER/MODEL`. When a model's retries are used up, the session moves to the next.
    fallback_models: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_retries: 5,
            initial_delay_ms: 500,
            max_delay_ms: 60_000,
            fallback_models: Vec::new(),
        }
    }
}

pub fn plugin() -> Plugin {
    Plugin::new("llm-retry", start)
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let parse =
        |name: &String| name.parse().map_err(|why| Error::msg(format!("fallbackModels: {why}")));
    let fallbacks = config.fallback_models.iter().map(parse).collect::<Result<_>>()?;
    let (scope, (switched_at, refused_tools)) = (cx.scope.clone(), Default::default());
    let retrier = Arc::new(Retrier { scope, config, fallbacks, switched_at, refused_tools });
    let own = retrier.clone();
    cx.around(AgentRequest, move |input, next| {
        let own = own.clone();
        async move { Ok(own.refused_tools.leave_out(next.run(input).await?)) }
    });
    cx.around(RequestError, move |failed, next| retrier.clone().recover(failed, next));
    cx.on(TurnStopping, unfinished::tell_the_model);
    Ok(())
}

struct Retrier {
    scope: Scope,
    config: Config,
    fallbacks: Vec<ModelSelection>,
    /// The step of each session's latest fallback, and how many of its retries earlier models had.
    switched_at: Mutex<HashMap<SessionId, (Step, u32)>>,
    refused_tools: tools::RefusedTools,
}

impl Retrier {
    async fn recover(
        self: Arc<Self>,
        failed: FailedRequest,
        next: Next<RequestError>,
    ) -> Result<Recovery> {
        let (session, failure) = (failed.session.clone(), &failed.failure);
        if failure.code == FailureCode::InvalidRequest {
            if self.refused_tools.note(&self.scope, &session, failure)?
                || rejection::leave_out_the_cause(&session, failure)?
            {
                return Ok(Recovery::Retry(Duration::ZERO));
            }
            let failure = rejection::with_advice(&session, failed.failure);
            return next.run(FailedRequest { failure, ..failed }).await;
        }
        unfinished::tell_of_call_as_text(&session, failure)?;
        let Some(allowed) = self.allowed(&session, failure) else { return next.run(failed).await };
        let (id, at) = (session.id(), session.read(|state| state.position.at()));
        let switch = self.switched_at.lock().get(id).copied().filter(|(step, _)| *step == at);
        let retries = failed.retries.saturating_sub(switch.map_or(0, |(_, spent)| spent));
        if retries < allowed {
            return Ok(Recovery::Retry(self.delay(failure, retries)));
        }
        if self.fall_back(&session)? {
            self.switched_at.lock().insert(id.clone(), (at, failed.retries + 1));
            return Ok(Recovery::Retry(Duration::ZERO));
        }
        // Neither of these is an outage, and each try is paid for.
        let is_paid =
            matches!(failure.code, FailureCode::EmptyResponse | FailureCode::PluginStopped);
        if !is_paid && session.read(|it| it.settings.durable) {
            return Ok(Recovery::Retry(self.delay(failure, retries)));
        }
        let message = format!("{failure}; gave up after attempt {}", retries + 1);
        next.run(FailedRequest { failure: Failure { message, ..failed.failure }, ..failed }).await
    }

    /// How many retries a failure gets; none if it is not one that time can mend.
    fn allowed(&self, session: &Session, failure: &Failure) -> Option<u32> {
        use FailureCode::*;
        let most = self.config.max_retries;
        let answered = || {
            session.read(|state| state.history.iter().any(|e| e.message.role == Role::Assistant))
        };
        match failure.code {
            // A server that has never answered is more likely misnamed than down.
            Unreachable if !answered() => Some(most.min(2)),
            RateLimit | Unreachable => Some(most.saturating_mul(2)),
            Server | Timeout | Transport | EmptyResponse | PluginStopped => Some(most),
            _ => None,
        }
    }

    fn delay(&self, failure: &Failure, retries: u32) -> Duration {
        let Config { initial_delay_ms, max_delay_ms, .. } = self.config;
        let backoff = initial_delay_ms.saturating_mul(1 << retries.min(32)).min(max_delay_ms);
        // The jitter keeps parallel agents from coming back all at once.
        let jittered = backoff - fastrand::u64(..=backoff / 5);
        Duration::from_millis(match failure.provider_retry_after_ms {
            Some(0) => 0,
            // A server is taken at its word once. If that was not long enough, the wait grows.
            Some(asked) if retries == 0 => asked,
            asked => jittered.max(asked.unwrap_or(0)),
        })
    }

    /// Moves the session to the model after its own in the list, if there is one.
    fn fall_back(&self, session: &Session) -> Result<bool> {
        let Some(current) = session.read(|state| state.settings.model.clone()) else {
            return Ok(false);
        };
        let is_current = |model: &ModelSelection| {
            model.provider == current.provider && model.model == current.model
        };
        let place = self.fallbacks.iter().rposition(is_current).map_or(0, |place| place + 1);
        let Some(fallback) = self.fallbacks.get(place) else { return Ok(false) };
        session.notify(format!("{current} keeps failing; this session goes on with {fallback}"))?;
        let reasoning_effort = current.reasoning_effort;
        session.append(Event::ModelSelection(ModelSelection {
            reasoning_effort,
            ..fallback.clone()
        }))?;
        Ok(true)
    }
}
