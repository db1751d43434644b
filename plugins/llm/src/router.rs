//! The row `llm`: hands each request to the provider that it names.

use dsh_actors::{
    NoConfig, Plugin, Reply, Scope,
    hooks::LlmStream,
    seams::{
        ChunkStream, Llm, LlmCall, LlmProvider, ModelInfo, ModelProvider, ProviderInfo, failure_of,
    },
};
use dsh_events::{Failure, ModelSelection, RequestConfig};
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
    /// The stream is the provider's code, so a panic in it restarts the provider.
    async fn ask(self, call: LlmCall) -> anyhow::Result<ChunkStream> {
        let provider =
            self.0.model_provider(&call.request.preamble.header().config.provider).await?;
        let mut chunks = provider.scope.run(async { provider.adapter.stream(call).await }).await?;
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
            let provider = router.0.model_provider(&model.provider).await?;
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
            let provider = router.0.model_provider(&provider).await?;
            provider.scope.run(async { provider.adapter.discover().await }).await?
        })
    }
}
