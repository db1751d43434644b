//! The row `budget`: one account for a whole tree, checked before each request.

mod ledger;
mod meter;

use std::sync::Arc;

use anyhow::Result;
use dashmap::DashMap;
use dsh_actors::{
    Context, Next, Plugin, Scope,
    hooks::*,
    seams::{ChunkStream, Journal, LlmCall, Payer},
};
use dsh_events::{
    Event, Failure, FailureCode, Limits, ROOT, RequestHeader, SessionId, TurnEndReason,
};

use self::ledger::Ledger;

/// Its config is the limits of a session that is given none.
pub fn plugin() -> Plugin {
    Plugin::new("budget", start).injects::<Journal>().guards()
}

struct Budget {
    journal: Journal,
    scope: Scope,
    defaults: Limits,
    ledgers: DashMap<SessionId, Arc<Ledger>>,
}

fn start(defaults: Limits, cx: &Context) -> Result<()> {
    let Limits { max_steps, max_tokens, max_cost, max_time_ms } = defaults;
    let counts = [("maxSteps", max_steps), ("maxTokens", max_tokens), ("maxTimeMs", max_time_ms)];
    for (name, limit) in counts
        .map(|(name, it)| (name, it.map(|it| it as f64)))
        .into_iter()
        .chain([("maxCost", max_cost)])
    {
        anyhow::ensure!(limit.is_none_or(|it| it > 0.0), "{name} must be above 0");
    }
    let budget = Arc::new(Budget {
        journal: cx.inject()?,
        scope: cx.scope.clone(),
        defaults,
        ledgers: DashMap::new(),
    });
    let [on_wake, on_loop, on_stop, on_step, on_request, on_stream, on_close] =
        std::array::from_fn(|_| budget.clone());
    cx.on(AgentWake, move |session| {
        let budget = on_wake.clone();
        async move {
            if session.id().is_root() {
                budget.ledger(session.id()).await?.start_clock();
            }
            Ok(())
        }
    });
    cx.on(TurnStopping, move |session| {
        let budget = on_stop.clone();
        async move { Ok(budget.ledger(session.id()).await?.charge_time()?) }
    });
    cx.on(SessionClose, move |root| {
        on_close.ledgers.remove(root.id());
        std::future::ready(Ok(()))
    });
    cx.around(AgentLoop, move |input, next| on_loop.clone().keep_time(input, next));
    cx.around(PreStep, move |step, next| on_step.clone().admit(step, next));
    cx.around(AgentRequest, move |input, next| on_request.clone().require_price(input, next));
    cx.around(LlmStream, move |call, next| on_stream.clone().meter(call, next));
    Ok(())
}

impl Budget {
    async fn ledger(&self, session: &SessionId) -> Result<Arc<Ledger>> {
        let id = session.relative(ROOT);
        if let Some(ledger) = self.ledgers.get(&id) {
            return Ok(ledger.clone());
        }
        let root = match self.scope.registered::<Payer>().iter().find_map(|payer| (payer.0)(&id)) {
            Some(payer) => payer,
            None => self.journal.open(id.clone()).await?,
        };
        let own = root.read(|state| state.account.limits);
        if own.or(self.defaults) != own {
            root.append(Event::BudgetLimits(own.or(self.defaults)))?;
        }
        let entry = self.ledgers.entry(root.id().clone());
        let ledger = entry.or_insert_with(|| Arc::new(Ledger::new(root))).clone();
        self.ledgers.insert(id, ledger.clone());
        Ok(ledger)
    }

    /// The deadline ends a command or a wait as a cancel would.
    async fn keep_time(
        self: Arc<Self>,
        input: LoopInput,
        next: Next<AgentLoop>,
    ) -> Result<Option<TurnEndReason>> {
        let ledger = self.ledger(input.session.id()).await?;
        tokio::select! {
            biased;
            ended = next.run(input) => ended,
            reason = ledger.deadline() => Ok(Some(TurnEndReason::Blocked { reason: reason? })),
        }
    }

    async fn admit(self: Arc<Self>, step: StepInput, next: Next<PreStep>) -> Result<Admission> {
        // A root that another pays for keeps to its own limits too.
        let own = || step.session.read(|state| state.spent().reaches(&state.account.limits));
        let spent = self.ledger(step.session.id()).await?.exhausted()?.or_else(own);
        match spent {
            Some(reason) => Ok(Admission::Block(reason)),
            None => next.run(step).await,
        }
    }

    async fn require_price(
        self: Arc<Self>,
        input: RequestInput,
        next: Next<AgentRequest>,
    ) -> Result<RequestHeader> {
        let ledger = self.ledger(input.session.id()).await?;
        let header = next.run(input).await?;
        check_price(&header, &ledger)?;
        Ok(header)
    }

    /// Every request passes here, those for summaries too.
    async fn meter(self: Arc<Self>, call: LlmCall, next: Next<LlmStream>) -> Result<ChunkStream> {
        // Not every call to a model is a session's, and a command may make one before the agent wakes.
        let root = call.session.relative(ROOT);
        if !self.ledgers.contains_key(&root) {
            let held = self.journal.held().await?;
            if held.iter().all(|session| *session.id() != root) {
                return next.run(call).await;
            }
        }
        let ledger = self.ledger(&root).await?;
        check_price(call.request.preamble.header(), &ledger)?;
        let meter = meter::Meter::new(&call, &ledger);
        Ok(meter.around(next.run(call).await?))
    }
}

fn check_price(header: &RequestHeader, ledger: &Ledger) -> Result<(), Failure> {
    if header.config.price.is_some() || ledger.limits().max_cost.is_none() {
        return Ok(());
    }
    let (provider, model) = (&header.config.provider, &header.config.model);
    let why = format!(
        "--max-cost cannot be kept, as the price of {provider}/{model} is not known; give it a price in the configuration, or use another model"
    );
    Err(Failure::new(FailureCode::Budget, why))
}
