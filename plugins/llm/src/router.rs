//! The row `llm`: hands each request to the provider that it names.

use dsh_actors::{
    NoConfig, Plugin, Registered, Reply, Scope,
    hooks::LlmStream,
    seams::{
        ChunkStream, Llm, LlmCall, LlmProvider, ModelInfo, ModelProvider, ProviderInfo, failure_of,
    },
};
use dsh_events::{Failure, FailureCode, ModelSelection, RequestConfig};
use futures_util::StreamExt;

pub fn plugin() -> Plugin {
    Plugin::new("llm", |_: NoConfig, cx| {
        cx.provide::<Llm>(Box::new(Router(cx.scope.clone()))).map(drop)
    })
    .provides::<Llm>()
}

#[derive(Clone)]
struct Router(Scope);

impl Router {
    async fn find(&self, name: &str) -> Result<Registered<ModelProvider>, Failure> {
        // A provider that is restarting is not an unknown one.
        self.0.settled().await;
        let providers = self.0.registered::<ModelProvider>();
        providers.iter().rfind(|provider| provider.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = providers.iter().map(|provider| provider.name.as_str()).collect();
            let advice = match names
                .iter()
                .find(|known| strsim::damerau_levenshtein(known, name) <= 2)
            {
                Some(close) => format!("did you mean {close}?"),
                None => format!("use one of {}, or add it to the row llm-pi-ai", names.join(", ")),
            };
            Failure::new(FailureCode::Config, format!("there is no provider {name:?}; {advice}"))
        })
    }

    /// The stream is the provider's code, so a panic in it restarts the provider.
    async fn ask(self, call: LlmCall) -> anyhow::Result<ChunkStream> {
        let provider = self.find(&call.request.preamble.header().config.provider).await?;
        let mut chunks = provider.scope.call(|| provider.adapter.stream(call))?;
        Ok(Box::pin(async_stream::try_stream! {
            while let Some(batch) = provider.scope.run(chunks.next()).await? {
                yield batch?;
            }
        }))
    }
}

impl LlmProvider for Router {
    fn resolve(&mut self, model: ModelSelection) -> Reply<Result<RequestConfig, Failure>> {
        let router = self.clone();
        Reply::later(async move {
            let provider = router.find(&model.provider).await?;
            provider.scope.run(async { provider.adapter.resolve(model).await }).await?
        })
    }

    fn stream(&mut self, call: LlmCall) -> Reply<Result<ChunkStream, Failure>> {
        let router = self.clone();
        Reply::later(async move {
            let scope = router.0.clone();
            scope.waterfall(LlmStream, call, |call| router.ask(call)).await.map_err(failure_of)
        })
    }

    fn providers(&mut self) -> Reply<Result<Vec<ProviderInfo>, Failure>> {
        let scope = self.0.clone();
        Reply::later(async move {
            scope.settled().await;
            let mut all = Vec::new();
            for provider in scope.registered::<ModelProvider>().iter() {
                let info =
                    provider.scope.run(async { provider.adapter.describe().await }).await??;
                all.push(ProviderInfo { name: provider.name.clone(), ..info });
            }
            Ok(all)
        })
    }

    fn discover(&mut self, provider: String) -> Reply<Result<Vec<ModelInfo>, Failure>> {
        let router = self.clone();
        Reply::later(async move {
            let provider = router.find(&provider).await?;
            provider.scope.run(async { provider.adapter.discover().await }).await?
        })
    }
}
