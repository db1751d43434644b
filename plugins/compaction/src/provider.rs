//! The row `compaction-basic`: the `compaction` seam, and the hooks that compact unasked.

use std::{
    collections::HashMap,
    future::ready,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context as _, Result, bail};
use dsh_actors::{
    CancellationToken, Context, Next, Plugin, Reply, Scope, Session,
    hooks::{Admission, AgentCancel, FailedRequest, PreStep, Recovery, RequestError, StepInput},
    seams::{Compacted, Compaction, CompactionProvider, Llm},
};
use dsh_events::*;
use dsh_projections::{Entry, SessionState, may_spare_other_requests, speaker};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::{
    plan::Plan,
    run::Run,
    summary_request::check_focus,
    window::{Config, Window},
};

/// A step gives up after this many requests were refused as too long. Each refusal about halves
/// what is left to take out.
const MOST_REFUSALS: u32 = 10;

pub fn plugin() -> Plugin {
    Plugin::new("compaction-basic", start).provides::<Compaction>().injects::<Llm>()
}

fn start(config: Config, cx: &Context) -> Result<()> {
    let (busy, stops) = Default::default();
    let compactor = Compactor { scope: cx.scope.clone(), config, llm: cx.inject()?, busy, stops };
    let own = compactor.clone();
    cx.on(AgentCancel, move |session| {
        own.stops.lock().remove(session.id()).inspect(CancellationToken::cancel);
        ready(Ok(()))
    });
    let (before, after) = (compactor.clone(), compactor.clone());
    cx.around(PreStep, move |input, next| before.clone().before_request(input, next));
    if config.auto {
        cx.around(RequestError, move |failed, next| after.clone().after_failure(failed, next));
    }
    cx.provide::<Compaction>(Box::new(compactor)).map(drop)
}

#[derive(Clone)]
struct Compactor {
    scope: Scope,
    config: Config,
    llm: Llm,
    busy: Arc<parking_lot::Mutex<HashMap<SessionId, Weak<Mutex<()>>>>>,
    /// These stop a compaction outside a turn, which no agent would drop at a cancel.
    stops: Arc<parking_lot::Mutex<HashMap<SessionId, CancellationToken>>>,
}

impl CompactionProvider for Compactor {
    fn compact(
        &mut self,
        session: Session,
        trigger: Trigger,
        focus: String,
    ) -> Reply<Result<Compacted>> {
        let asked = CompactionStart { trigger, focus, refused_tokens: None };
        let stop = self.stops.lock().entry(session.id().clone()).or_default().clone();
        Reply::later(self.clone().on_request(session, asked, stop))
    }
}

impl Compactor {
    /// A turn that starts during `/compact` makes no request until that is done.
    async fn alone_in(&self, session: &Session) -> OwnedMutexGuard<()> {
        let lock = {
            let mut busy = self.busy.lock();
            busy.retain(|_, lock| lock.strong_count() > 0);
            let lock = busy.get(session.id()).and_then(Weak::upgrade).unwrap_or_default();
            busy.insert(session.id().clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// Returns `None` while the session has no model.
    async fn prepare<'a>(
        &'a self,
        session: &'a Session,
        owed: CompactionStart,
    ) -> Result<Option<Run<'a>>, Failure> {
        let Some(model) = session.read(|state| state.settings.model.clone()) else {
            return Ok(None);
        };
        let config = self.llm.resolve(model.clone()).await?;
        let window = session.read(|state| Window::of(self.config, config.context_window, state));
        Ok(Some(Run { scope: &self.scope, llm: &self.llm, session, model, config, window, owed }))
    }

    async fn on_request(
        self,
        session: Session,
        asked: CompactionStart,
        stop: CancellationToken,
    ) -> Result<Compacted> {
        check_focus(&asked.focus)?;
        let _alone = self.alone_in(&session).await;
        if session.read(|state| state.position.phase() != Phase::Idle) {
            session.append(Event::CompactionStart(asked))?;
            return Ok(Compacted::BeforeNextRequest);
        }
        let run = self.prepare(&session, asked.clone()).await?;
        let Some(run) = run.filter(has_work) else { return Ok(Compacted::Nothing) };
        session.append(Event::CompactionStart(asked))?;
        let size = || session.read(SessionState::tokens);
        let tokens_before = size();
        let Some(end) = stop.run_until_cancelled(run.finish()).await else {
            // It ends where it is, or the next request would take it up again.
            session.append(Event::CompactionEnd(CompactionEnd {
                tokens_before,
                tokens_after: size(),
            }))?;
            bail!("the compaction was interrupted");
        };
        end.map(Compacted::Now).context("no summary yet; it is tried again before the next request")
    }

    async fn before_request(self, input: StepInput, next: Next<PreStep>) -> Result<Admission> {
        let session = input.session.clone();
        if let blocked @ Admission::Block(_) = next.run(input).await? {
            return Ok(blocked);
        }
        let _alone = self.alone_in(&session).await;
        let (owed, failed) = session
            .read(|state| (state.compactions.owed.clone(), state.compactions.failed_in_step));
        let unasked = CompactionStart {
            trigger: Trigger::Threshold,
            focus: String::new(),
            refused_tokens: None,
        };
        let run = match self.prepare(&session, owed.clone().unwrap_or(unasked)).await {
            Ok(Some(run)) => run,
            // An `agent/request` hook may know a model that no provider does.
            Ok(None) | Err(Failure { code: FailureCode::Config, .. }) => {
                return Ok(Admission::Proceed);
            }
            Err(failure) => return Err(failure.into()),
        };
        if owed.is_none() {
            if !self.config.auto || !run.window.is_nearly_full(session.read(SessionState::tokens)) {
                return Ok(Admission::Proceed);
            }
            if !has_work(&run) {
                let stuck = session.read(|state| too_much_context(state, run.window));
                return Ok(stuck.map_or(Admission::Proceed, Admission::Block));
            }
            session.append(Event::CompactionStart(run.owed.clone()))?;
        } else if failed && run.can_wait() {
            return Ok(Admission::Proceed);
        }
        let is_own = |failure: &Failure| may_spare_other_requests(failure.code);
        match run.finish().await {
            Err(error) if !(error.downcast_ref().is_some_and(is_own) && run.can_wait()) => {
                Err(error)
            }
            _ => Ok(Admission::Proceed),
        }
    }

    async fn after_failure(
        self,
        mut failed: FailedRequest,
        next: Next<RequestError>,
    ) -> Result<Recovery> {
        if failed.failure.code != FailureCode::ContextWindowExceeded {
            return next.run(failed).await;
        }
        let (size, can_shrink, advice) = failed.session.read(|state| {
            let (stated, size) = (state.preamble.header().config.context_window, state.tokens());
            let window = Window::of(self.config, stated, state).at_most(size);
            let may_try = state.compactions.refusals < MOST_REFUSALS;
            (size, may_try && Plan::new(state, window, Trigger::Overflow).has_work(), advice(state))
        });
        if !can_shrink {
            failed.failure.message += &format!("; compaction can take out no more. {advice}");
            return next.run(failed).await;
        }
        let (trigger, refused_tokens) = (Trigger::Overflow, Some(size));
        let start = CompactionStart { trigger, focus: String::new(), refused_tokens };
        failed.session.append(Event::CompactionStart(start))?;
        Ok(Recovery::Retry(Duration::ZERO))
    }
}

fn has_work(run: &Run) -> bool {
    run.session.read(|state| Plan::new(state, run.window, run.owed.trigger).has_work())
}

/// Why to stop, if the context that returns after each compaction is enough to call for the next.
fn too_much_context(state: &SessionState, window: Window) -> Option<String> {
    let history = &state.history;
    let standing = (0..history.len()).filter(|place| history.is_standing(*place));
    // This ends a run, so it goes by the lowest likely count.
    let tokens = standing.map(|place| history[place].tokens).sum::<u64>() * 3 / 4;
    (tokens > window.threshold()).then(|| {
        format!(
            "instructions and other standing context take {tokens} tokens or more, which is past \
             the compaction threshold of {} by themselves. {}",
            window.threshold(),
            advice(state)
        )
    })
}

fn advice(state: &SessionState) -> String {
    let describe = |Entry { seq, message, tokens, .. }: &Entry| match &message.source {
        Source::Context { topic } => format!("{topic}, of about {tokens} tokens: shorten it"),
        _ => format!(
            "event {seq} ({}), of about {tokens} tokens: send a shorter message, which lets it be compacted",
            speaker(message)
        ),
    };
    let preamble = state.preamble.tokens();
    let largest = match state.history.iter().max_by_key(|entry| entry.tokens) {
        Some(entry) if entry.tokens > preamble / 4 => describe(entry),
        _ => {
            format!("the system prompt with the tools, of about {preamble} tokens: use fewer tools")
        }
    };
    format!("A large part is {largest}, or choose a model with a larger window")
}
