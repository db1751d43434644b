//! Tests whether a model answers and calls tools, outside any session.

use std::sync::Arc;

use dsh_events::*;
use dsh_projections::{Answer, History, Preamble, Request, Spend};
use serde::Serialize;
use serde_json::json;
use ts_rs::TS;

use super::{Llm, LlmCall};
use crate::{new_id, now};

const TEST_TOOL: &str = "ping";
/// How often a test asks again, for a server that refuses optional fields one by one.
const TEST_RETRIES: usize = 4;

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
            let mut both = Spend::from(usage);
            both += Spend::from(answer.usage.unwrap_or_default());
            usage = Usage { cost: both.cost(), ..both.usage };
        }
        Ok(ModelTest { duration_ms: now() - started, context_window, usage, calls_tools })
    }

    /// Gives the model's answer, and the size of its window.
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
}
