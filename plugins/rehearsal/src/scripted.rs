//! The row `llm-scripted`: the provider `scripted`, whose models read their answers from the configuration.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Context, Plugin,
    seams::{Adapter, ChunkStream, LlmCall, ModelProvider},
};
use dsh_events::{Chunk, Failure, FailureCode, Finish, ModelSelection, RequestConfig, Role, Usage};
use futures_util::{FutureExt, StreamExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Scripts {
    /// Each model's answers. It gives the first one that the history does not hold yet, so a
    /// script carries on through a resume or a fork.
    models: BTreeMap<String, Vec<Answer>>,
    /// The pause before each word.
    word_delay_ms: u64,
    /// The provider's name, if not `scripted`.
    provider: Option<String>,
    /// What a model says once its script has run out. Without it, that is an error.
    afterwards: Option<String>,
    /// Reports estimated token counts, at no cost.
    report_usage: bool,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Answer {
    pub reasoning: String,
    pub text: String,
    pub calls: Vec<Call>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    name: String,
    #[serde(default)]
    arguments: serde_json::Map<String, Value>,
}

pub fn plugin() -> Plugin {
    Plugin::new("llm-scripted", |scripts: Scripts, cx: &Context| {
        let name = scripts.provider.clone().unwrap_or_else(|| "scripted".into());
        cx.register(ModelProvider { name, adapter: Arc::new(scripts) });
        Ok(())
    })
}

impl Scripts {
    fn script(&self, model: &str) -> Result<&[Answer], Failure> {
        let missing = || {
            Failure::new(
                FailureCode::Config,
                format!(
                    "there is no script {model:?}; add it under \"models\" in the row llm-scripted"
                ),
            )
        };
        self.models.get(model).map(Vec::as_slice).ok_or_else(missing)
    }
}

impl Adapter for Scripts {
    fn resolve(
        &self,
        ModelSelection { provider, model, .. }: ModelSelection,
    ) -> BoxFuture<'static, Result<RequestConfig, Failure>> {
        std::future::ready(self.script(&model).map(drop).map(|()| RequestConfig {
            provider,
            model,
            ..Default::default()
        }))
        .boxed()
    }

    fn stream(&self, LlmCall { request, .. }: LlmCall) -> BoxFuture<'static, ChunkStream> {
        let model = &request.preamble.header().config.model;
        let given =
            request.history.iter().filter(|entry| entry.message.role == Role::Assistant).count();
        let ran_out = || {
            Failure::new(
                FailureCode::Config,
                format!("the script {model:?} has no answer number {}; add one", given + 1),
            )
        };
        let afterwards = self.afterwards.clone().map(|text| Answer { text, ..Answer::default() });
        let answer = (self.script(model))
            .and_then(|script| script.get(given).cloned().or(afterwards).ok_or_else(ran_out));
        let input_tokens = self.report_usage.then(|| request.tokens());
        let delay = Duration::from_millis(self.word_delay_ms);
        let chunks = async_stream::try_stream! {
            for chunk in answer?.chunks(input_tokens) {
                if !delay.is_zero() {
                    tokio::time::sleep(delay).await;
                }
                yield vec![chunk];
            }
        };
        Box::pin(std::future::ready(chunks.boxed()))
    }
}

impl Answer {
    pub fn chunks(self, input_tokens: Option<u64>) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        chunks.extend(
            self.reasoning
                .split_inclusive(' ')
                .map(|word| Chunk::ReasoningDelta { index: 0, text: word.into() }),
        );
        chunks.extend(
            self.text
                .split_inclusive(' ')
                .map(|word| Chunk::TextDelta { index: 1, text: word.into() }),
        );
        let reason = if self.calls.is_empty() { Finish::Stop } else { Finish::ToolCalls };
        chunks.extend((2..).zip(self.calls).map(|(index, call)| Chunk::ToolCallDelta {
            index,
            id: None,
            name: Some(call.name),
            arguments_delta: Value::Object(call.arguments).to_string(),
        }));
        chunks.extend(input_tokens.map(|input_tokens| {
            let (output_tokens, cost) = (chunks.len() as u64, Some(0.0));
            let usage = Usage { input_tokens, output_tokens, cost, ..Usage::default() };
            Chunk::Usage { usage: usage.into() }
        }));
        chunks.push(Chunk::Finish { reason, replay_state: None });
        chunks
    }
}
