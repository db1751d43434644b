//! Language models, whoever serves them.

use std::sync::Arc;

use dsh_events::{
    Chunk, Failure, FailureCode, Message, Millis, ModelSelection, Price, RequestConfig,
    RequestHeader, SessionId, Usage,
};
use dsh_projections::{AnswerBuilder, History, Preamble, Request, nearest};
use futures_util::{TryStreamExt, stream::BoxStream};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{BoxFuture, Registered, Scope, Stopped, new_id, now, seam};

/// Enough to prove that the model answers, and cheap at any price.
const TEST_TOKENS: u64 = 64;

/// An answer as it arrives, in batches: one per read from the network. Nothing is sent before it
/// is first polled, and dropping it hangs up.
pub type ChunkStream = BoxStream<'static, Result<Vec<Chunk>, Failure>>;

pub struct LlmCall {
    /// The conversation that the request extends, so that its earlier encoding can be reused.
    pub session: SessionId,
    pub request: Request,
}

seam! {
    /// Routes each request to the [`ModelProvider`] that it names.
    pub Llm: LlmProvider = "llm" {
        /// Called before every request, so it is quick after the first time.
        fn resolve(model: ModelSelection) -> Result<RequestConfig, Failure>;
        /// Runs the `llm/stream` hooks around the provider.
        fn stream(call: LlmCall) -> Result<ChunkStream, Failure>;
        /// Every provider, with the models that are known without asking its server.
        fn providers() -> Result<Vec<ProviderInfo>, Failure>;
        /// The models that the provider's server lists.
        fn discover(provider: String) -> Result<Vec<ModelInfo>, Failure>;
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelTest {
    pub duration_ms: Millis,
    pub context_window: Option<u64>,
    pub usage: Usage,
}

impl Llm {
    /// Sends the model one short request.
    pub async fn test(&self, model: ModelSelection) -> anyhow::Result<ModelTest> {
        let thoughtless = ModelSelection { reasoning_effort: Some("off".into()), ..model };
        let config =
            RequestConfig { max_tokens: Some(TEST_TOKENS), ..self.resolve(thoughtless).await? };
        let header = RequestHeader { config: config.clone(), ..RequestHeader::default() };
        let mut history = History::default();
        history.push(0, Arc::new(Message::user("Reply with the word OK.")));
        let request = Request { preamble: Preamble::new(Arc::new(header), "".into()), history };
        let (started, mut answer) = (now(), AnswerBuilder::default());
        let mut batches = self.stream(LlmCall { session: new_id().into(), request }).await?;
        while let Some(batch) = batches.try_next().await? {
            batch.iter().for_each(|chunk| answer.push(chunk));
        }
        let usage = answer.finish(&config, 0)?.usage.unwrap_or_default();
        Ok(ModelTest { duration_ms: now() - started, context_window: config.context_window, usage })
    }
}

/// An extension point: a source of models, under the name that `--model PROVIDER/MODEL` uses.
pub struct ModelProvider {
    pub name: String,
    pub adapter: Arc<dyn Adapter>,
}

impl Scope {
    /// Of two with this name, that of the later row.
    pub async fn model_provider(&self, name: &str) -> Result<Registered<ModelProvider>, Failure> {
        // A provider that is restarting is not an unknown one.
        self.settled().await;
        let providers = self.registered::<ModelProvider>();
        providers.iter().rfind(|provider| provider.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = providers.iter().map(|provider| provider.name.as_str()).collect();
            let advice = match nearest(name, names.iter().copied()) {
                Some(close) => format!("did you mean {close}?"),
                None => {
                    format!(
                        "use one of {}, or add it with \"dsh config provider\"",
                        names.join(", ")
                    )
                }
            };
            Failure::new(FailureCode::Config, format!("there is no provider {name:?}; {advice}"))
        })
    }
}

pub trait Adapter: Send + Sync {
    fn resolve(&self, model: ModelSelection) -> BoxFuture<'static, Result<RequestConfig, Failure>>;

    fn stream(&self, call: LlmCall) -> ChunkStream;

    /// The router fills in the name.
    fn describe(&self) -> BoxFuture<'static, Result<ProviderInfo, Failure>> {
        Box::pin(async { Ok(ProviderInfo::default()) })
    }

    fn discover(&self) -> BoxFuture<'static, Result<Vec<ModelInfo>, Failure>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderInfo {
    pub name: String,
    /// What has to be set before it can be used, such as `OPENAI_API_KEY`.
    pub missing: Vec<String>,
    pub models: Vec<ModelInfo>,
    /// The name of each key that it sends, with the base URL that gets it.
    #[serde(skip)]
    pub key_destinations: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    pub id: String,
    pub context_window: Option<u64>,
    pub reasoning_efforts: Vec<String>,
    pub price: Option<Price>,
}

impl From<Stopped> for Failure {
    fn from(stopped: Stopped) -> Self {
        Self::new(FailureCode::PluginStopped, stopped.to_string())
    }
}

/// The failure behind an error that came out of a hook.
pub fn failure_of(error: anyhow::Error) -> Failure {
    let failure =
        error.downcast::<Failure>().or_else(|error| error.downcast::<Stopped>().map(Failure::from));
    failure.unwrap_or_else(|error| Failure::new(FailureCode::Internal, format!("{error:#}")))
}
