//! Language models, whoever serves them.

use std::sync::Arc;

use dsh_events::*;
use dsh_projections::{Answer, AnswerBuilder, History, Preamble, Request, nearest};
use futures_util::{TryStreamExt, stream::BoxStream};
use serde::Serialize;
use serde_json::json;
use ts_rs::TS;

use crate::{BoxFuture, Registered, Scope, Stopped, new_id, now, seam};

const TEST_TOOL: &str = "ping";
/// How often a test asks again, for a server that refuses optional fields one by one.
const TEST_RETRIES: usize = 4;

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

#[derive(Clone, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ModelTest {
    pub duration_ms: Millis,
    pub context_window: Option<u64>,
    pub usage: Usage,
    #[serde(skip)]
    pub calls_tools: bool,
}

impl Llm {
    /// As [`Self::test_with`], with no system prompt and no tool but the test's own.
    pub async fn test(&self, model: ModelSelection) -> anyhow::Result<ModelTest> {
        self.test_with(model, "", &[]).await
    }

    /// Asks the model for a tool call, with the settings of a real step, and sends the result back.
    /// None of `tools` is run.
    pub async fn test_with(
        &self,
        model: ModelSelection,
        system: &str,
        tools: &[ToolSpec],
    ) -> anyhow::Result<ModelTest> {
        let parameters = Json::new(&json!({"type": "object", "properties": {}}))?;
        let own = ToolSpec {
            name: TEST_TOOL.into(),
            description: "Tests the connection.".into(),
            parameters,
        };
        let tools: Arc<[_]> = tools.iter().cloned().chain([own]).collect();
        let (started, mut history) = (now(), History::default());
        history.push(
            Seq::FIRST,
            Message::user(format!("Call {TEST_TOOL}, then reply with the word OK.")).into(),
        );
        let (mut answer, context_window) =
            self.test_answer(&model, system, &tools, &history).await?;
        let calls: Vec<_> = answer.message.calls().map(|call| call.id.clone()).collect();
        let (calls_tools, mut usage) = (!calls.is_empty(), answer.usage.unwrap_or_default());
        if calls_tools {
            history.push(Seq::new(1), answer.message.into());
            for (seq, id) in Seq::each(Seq::new(2)..Seq::MAX).zip(calls) {
                history
                    .push(seq, Message::tool_result(id, vec![Block::text("pong")], false).into());
            }
            answer = self.test_answer(&model, system, &tools, &history).await?.0;
            let more = answer.usage.unwrap_or_default();
            usage = Usage {
                input_tokens: usage.input_tokens.saturating_add(more.input_tokens),
                output_tokens: usage.output_tokens.saturating_add(more.output_tokens),
                cache_read_tokens: usage.cache_read_tokens.saturating_add(more.cache_read_tokens),
                cache_write_tokens: usage
                    .cache_write_tokens
                    .saturating_add(more.cache_write_tokens),
                reasoning_tokens: usage.reasoning_tokens.saturating_add(more.reasoning_tokens),
                cost: usage.cost.zip(more.cost).map(|(first, second)| first + second),
            };
        }
        Ok(ModelTest { duration_ms: now() - started, context_window, usage, calls_tools })
    }

    /// With the model's window.
    async fn test_answer(
        &self,
        model: &ModelSelection,
        system: &str,
        tools: &Arc<[ToolSpec]>,
        history: &History,
    ) -> Result<(Answer, Option<u64>), Failure> {
        let mut retries = 0..TEST_RETRIES;
        loop {
            let config = self.resolve(model.clone()).await?;
            let header = RequestHeader { config: config.clone(), tools: tools.clone() };
            let request = Request {
                preamble: Preamble::new(header.into(), system.into()),
                history: history.clone(),
            };
            match self.answer(LlmCall { session: new_id().into(), request }).await {
                Err(failure)
                    if failure.provider_retry_after_ms == Some(0) && retries.next().is_some() =>
                {
                    continue;
                }
                answer => return Ok((answer?, config.context_window)),
            }
        }
    }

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
