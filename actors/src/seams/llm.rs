//! Language models, whoever serves them.

use std::sync::Arc;

use dsh_events::*;
use dsh_projections::{Answer, AnswerBuilder, Request, nearest};
use futures_util::{TryStreamExt, stream::BoxStream};
use serde::Serialize;
use ts_rs::TS;

use crate::{BoxFuture, Registered, Scope, Stopped, seam};

/// An answer as it arrives, in batches: one per read from the network. Nothing is sent before it
/// is first polled, and dropping it hangs up.
pub type ChunkStream = BoxStream<'static, Result<Vec<Chunk>, Failure>>;

pub struct LlmCall {
    /// The conversation that the request extends, so that its earlier encoding can be reused.
    pub session: SessionId,
    pub request: Request,
}

/// A request as a provider's server got it. The headers, and so the key, are left out.
#[derive(Clone, Serialize)]
pub struct Exchange {
    pub session: SessionId,
    pub provider: String,
    pub model: String,
    pub body: String,
    /// It is `None` if no answer came.
    pub status: Option<u16>,
    /// Only a tap that wants it gets it. Secrets are not yet hidden in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<RawAnswer>,
}

/// The body of an answer, before it is decoded.
#[derive(Clone, Serialize)]
pub struct RawAnswer {
    pub text: String,
    /// Whether it was too long, so that `text` is only its start.
    pub cut: bool,
}

/// An extension point: it is told of each request once the server has begun to answer, or has failed to.
pub struct Wiretap {
    pub hear: Box<dyn Fn(Exchange) -> BoxFuture<'static, ()> + Send + Sync>,
    /// With this it is told only once the answer is over, and nothing waits for it.
    pub wants_answer: bool,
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

impl Llm {
    /// The whole answer to a request that is part of no conversation. It is tried once.
    pub async fn answer(&self, call: LlmCall) -> Result<Answer, Failure> {
        let header = call.request.preamble.header().clone();
        let batches = self.stream(call).await?;
        let mut answer = AnswerBuilder::default();
        batches.try_concat().await?.iter().for_each(|chunk| answer.push(chunk));
        answer.finish(&header.config, 0)
    }
}

/// An extension point: a source of models, under the name that `--model PROVIDER/MODEL` uses.
pub struct ModelProvider {
    pub name: String,
    pub adapter: Arc<dyn Adapter>,
}

impl Scope {
    /// Finds the provider with this name. If there are two, the later row's wins.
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

    /// The future runs while the request's event is being synced. Only the stream may send anything.
    fn stream(&self, call: LlmCall) -> BoxFuture<'static, ChunkStream>;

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
    /// The variable that gives its address, whatever the settings say.
    #[serde(skip)]
    pub address_variable: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, TS)]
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
