//! A plugin as a source of answers: a model provider, or a hook around another's stream.

use std::{future::ready, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use dsh_actors::{
    BoxFuture, Next, Registered,
    hooks::LlmStream,
    now,
    seams::{
        Adapter, ChunkStream, Exchange, LlmCall, ModelInfo, ModelProvider, ProviderInfo, RawAnswer,
        Wiretap, failure_of,
    },
};
use dsh_events::{Chunk, Failure, FailureCode, ModelSelection, Price, RequestConfig};
use futures_util::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

use super::check_word;
use crate::{
    instance::Instance,
    link::{Thrown, parse},
    visit::Visit,
};

/// The answer waits for a listener on requests.
const TAP_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderOffer {
    handler: u32,
    pub name: String,
    #[serde(default)]
    models: Vec<ModelOffer>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ModelOffer {
    id: String,
    context_window: Option<u64>,
    price: Option<Price>,
}

impl ProviderOffer {
    pub fn check(&self, instance: &Instance) -> Result<()> {
        check_word("provider", &self.name)?;
        let clashes = |it: &&Registered<ModelProvider>| {
            it.name == self.name && it.scope.name() != instance.scope.name()
        };
        if let Some(other) = instance.scope.registered::<ModelProvider>().iter().find(clashes) {
            bail!(
                "the row {} has a provider {} too; rename this one",
                other.scope.name(),
                self.name
            );
        }
        instance.require_conversation("a model provider")
    }

    pub fn register(self, instance: &Arc<Instance>) {
        let (name, provider) =
            (self.name.clone(), Provider { instance: instance.clone(), offer: self });
        instance.scope.register(ModelProvider { name, adapter: Arc::new(provider) });
    }
}

struct Provider {
    instance: Arc<Instance>,
    offer: ProviderOffer,
}

impl Adapter for Provider {
    fn resolve(
        &self,
        chosen: ModelSelection,
    ) -> BoxFuture<'static, Result<RequestConfig, Failure>> {
        let ModelSelection { provider, model, reasoning_effort } = chosen;
        let known = self.offer.models.iter().find(|known| known.id == model);
        let (context_window, price) =
            known.map(|it| (it.context_window, it.price.clone())).unwrap_or_default();
        let config = RequestConfig {
            provider,
            model,
            reasoning_effort,
            context_window,
            price,
            ..Default::default()
        };
        ready(Ok(config)).boxed()
    }

    fn stream(&self, call: LlmCall) -> BoxFuture<'static, ChunkStream> {
        if self.instance.placement.root.is_some() && !self.instance.serves(&call.session) {
            let why = format!("the provider {} is on trial in another session", self.offer.name);
            return ready(stream::iter([Err(Failure::new(FailureCode::Config, why))]).boxed())
                .boxed();
        }
        ready(answer(&self.instance, self.offer.handler, call, None)).boxed()
    }

    fn describe(&self) -> BoxFuture<'static, Result<ProviderInfo, Failure>> {
        let info = |ModelOffer { id, context_window, price }| ModelInfo {
            id,
            context_window,
            price,
            ..Default::default()
        };
        let models = self.offer.models.iter().cloned().map(info).collect();
        ready(Ok(ProviderInfo { models, ..Default::default() })).boxed()
    }
}

pub fn add_hook(instance: &Arc<Instance>, handler: u32) {
    let own = instance.clone();
    instance.scope.around(LlmStream, move |call: LlmCall, next| match own.serves(&call.session) {
        true => ready(Ok(answer(&own, handler, call, Some(next)))).boxed(),
        false => next.run(call).boxed(),
    });
}

pub fn tap(instance: &Arc<Instance>, handler: u32, wants_answer: bool) {
    let own = instance.clone();
    let hear = move |exchange: Exchange| {
        let instance = own.clone();
        async move {
            if let Err(error) = tell_tap(&instance, handler, exchange).await {
                (instance.placement.log)(format!("its listener on requests failed: {error:#}"));
            }
        }
        .boxed()
    };
    instance.scope.register(Wiretap { hear: Box::new(hear), wants_answer });
}

async fn tell_tap(instance: &Arc<Instance>, handler: u32, mut exchange: Exchange) -> Result<()> {
    let (live, root) = (instance.live_roots().await?, exchange.session.split().0);
    let Some(session) = live.iter().find(|it| *it.id() == root) else { return Ok(()) };
    if let Some(RawAnswer { text, .. }) = &mut exchange.answer {
        let secrets = session.secrets();
        *text = secrets.redact(secrets.redact_json(std::mem::take(text)));
        // An answer may stop in the middle of a secret.
        text.truncate(text.len() - secrets.unfinished(text));
    }
    let mut visit = Visit::new(instance, Some(session));
    // A request of its own would be heard too, without end.
    visit.only_draws = true;
    visit.run_within(TAP_LIMIT, handler, json!(exchange)).await.map(drop)
}

type Batch = Result<Vec<Chunk>, Failure>;

/// It stands between a handler, the stream that it wraps, and whoever reads the answer.
struct Relay {
    out: mpsc::Sender<Batch>,
    upstream: Mutex<Option<ChunkStream>>,
    /// What the wrapped stream failed with, which says more than the handler's echo of it.
    failure: parking_lot::Mutex<Option<Failure>>,
    price: Option<Price>,
}

fn answer(
    instance: &Arc<Instance>,
    handler: u32,
    call: LlmCall,
    next: Option<Next<LlmStream>>,
) -> ChunkStream {
    let (preamble, mut visit) = (&call.request.preamble, Visit::new(instance, None));
    let header = preamble.header().clone();
    visit.history = Some(call.request.history.clone());
    let request = json!({
        "provider": header.config.provider,
        "model": header.config.model,
        "effort": header.config.reasoning_effort,
        "maxTokens": header.config.max_tokens,
        "system": preamble.system(),
        "tools": header.tools,
    });
    let upstream = next.map(|next| {
        let opened = next.run(call).map(|opened| {
            opened.unwrap_or_else(|error| stream::iter([Err(failure_of(error))]).boxed())
        });
        opened.flatten_stream().boxed()
    });
    let (out, mut batches) = mpsc::channel(1);
    let price = header.config.price.clone();
    let relay = Relay { out, upstream: Mutex::new(upstream), failure: Default::default(), price };
    let work = relay.run(visit, handler, request).into_stream().filter_map(|()| ready(None));
    stream::select(stream::poll_fn(move |cx| batches.poll_recv(cx)), work).boxed()
}

impl Relay {
    async fn run(self, visit: Visit, handler: u32, request: Value) {
        let relay = &self;
        let extra = move |name: &str, args: &Value| match name {
            "chunks" => Some(relay.give(args.clone()).boxed()),
            "upstream" => Some(relay.take().boxed()),
            _ => None,
        };
        match visit.run_with(handler, request, &extra).await {
            Ok(said) if said == "pass" => {
                let Some(mut upstream) = self.upstream.lock().await.take() else { return };
                while let Some(batch) = upstream.next().await {
                    self.out.send(batch).await.ok();
                }
            }
            Ok(_) => {}
            Err(error) => {
                let failure = self.failure.lock().take().unwrap_or_else(|| failure(error));
                self.out.send(Err(failure)).await.ok();
            }
        }
    }

    async fn give(&self, chunks: Value) -> Result<Value> {
        let mut chunks: Vec<Chunk> = parse(chunks).context("that is not a piece of an answer")?;
        for chunk in &mut chunks {
            if let (Chunk::Usage { usage }, Some(price)) = (chunk, &self.price) {
                usage.cost = usage.cost.or(Some(price.cost(usage, now())));
            }
        }
        self.out.send(Ok(chunks)).await.ok();
        Ok(Value::Null)
    }

    async fn take(&self) -> Result<Value> {
        let mut upstream = self.upstream.lock().await;
        let batch = upstream.as_mut().context("a provider has no next()")?.next().await.transpose();
        let batch = batch.inspect_err(|failure| *self.failure.lock() = Some(failure.clone()))?;
        Ok(json!(batch))
    }
}

/// An error with the `code` of a failure, such as `RATE_LIMIT`, is retried as that one is.
fn failure(error: anyhow::Error) -> Failure {
    match error.downcast::<Thrown>() {
        Ok(Thrown { message, code }) => {
            // Only the supervisor bounds the retries of a stopped plugin.
            let code = parse(json!(code)).ok().filter(|code| *code != FailureCode::PluginStopped);
            Failure::new(code.unwrap_or(FailureCode::Internal), message)
        }
        Err(other) => failure_of(other),
    }
}
