//! What a script sees at each waterfall, and what its answer does there.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use dsh_actors::{
    Session,
    hooks::*,
    tool::{Invocation, Outcome, Output, ToolError},
};
use dsh_events::{Block, Message, RequestHeader, ToolCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{hooks::Bridge, tool::result_text};
use crate::{link::parse, visit::show_message};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepVerdict {
    block: Option<String>,
}

impl Bridge for PreStep {
    const POINT: Self = Self;
    type Verdict = StepVerdict;

    fn session(input: &StepInput) -> &Session {
        &input.session
    }

    fn show(input: &StepInput) -> Value {
        json!({"messages": input.messages.iter().map(|it| show_message(it)).collect::<Value>()})
    }

    fn show_output(output: &Admission) -> Value {
        match output {
            Admission::Proceed => json!({}),
            Admission::Block(reason) => json!({"block": reason}),
        }
    }

    fn amend(input: &mut StepInput, changes: Value) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Changes {
            add: String,
        }
        input.messages.push(Arc::new(Message::plugin("script", parse::<Changes>(changes)?.add)));
        Ok(())
    }

    fn decide(verdict: &StepVerdict, _: &Session) -> Option<Result<Admission>> {
        verdict.block.clone().map(|reason| Ok(Admission::Block(reason)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RequestVerdict {
    tools: Option<Vec<String>>,
    max_tokens: Option<u64>,
}

impl Bridge for AgentRequest {
    const POINT: Self = Self;
    type Verdict = RequestVerdict;

    fn session(input: &RequestInput) -> &Session {
        &input.session
    }

    fn show(input: &RequestInput) -> Value {
        json!({"model": input.model.to_string(), "effort": input.model.reasoning_effort})
    }

    fn show_output(header: &RequestHeader) -> Value {
        let tools: Vec<_> = header.tools.iter().map(|tool| &tool.name).collect();
        json!({"tools": tools, "maxTokens": header.config.max_tokens})
    }

    fn amend(input: &mut RequestInput, changes: Value) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Changes {
            model: Option<String>,
            effort: Option<String>,
        }
        let Changes { model, effort } = parse(changes)?;
        if let Some(model) = model {
            input.model = model.parse().map_err(|error: String| anyhow!(error))?;
        }
        input.model.reasoning_effort = effort.or(input.model.reasoning_effort.take());
        Ok(())
    }

    fn adjust(mut header: RequestHeader, verdict: RequestVerdict, _: &Session) -> RequestHeader {
        if let Some(kept) = verdict.tools {
            header.tools =
                header.tools.iter().filter(|it| kept.contains(&it.name)).cloned().collect();
        }
        header.config.max_tokens = verdict.max_tokens.or(header.config.max_tokens);
        header
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ErrorVerdict {
    retry_in_ms: Option<u64>,
}

impl Bridge for RequestError {
    const POINT: Self = Self;
    type Verdict = ErrorVerdict;

    fn session(input: &FailedRequest) -> &Session {
        &input.session
    }

    fn show(input: &FailedRequest) -> Value {
        json!({"failure": input.failure, "retries": input.retries})
    }

    fn show_output(output: &Recovery) -> Value {
        match output {
            Recovery::Retry(delay) => json!({"retryInMs": delay.as_millis() as u64}),
            Recovery::GiveUp(_) => json!({}),
        }
    }

    fn decide(verdict: &ErrorVerdict, _: &Session) -> Option<Result<Recovery>> {
        verdict.retry_in_ms.map(|millis| Ok(Recovery::Retry(Duration::from_millis(millis))))
    }
}

pub fn show_call(call: &Invocation) -> Value {
    json!({"id": call.call_id, "name": call.name, "args": call.arguments, "effects": call.effects})
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallVerdict {
    deny: Option<String>,
}

impl Bridge for PreExecute {
    const POINT: Self = Self;
    type Verdict = CallVerdict;

    fn session(call: &Invocation) -> &Session {
        &call.session
    }

    fn show(call: &Invocation) -> Value {
        show_call(call)
    }

    fn show_output(_: &Invocation) -> Value {
        json!({})
    }

    fn decide(verdict: &CallVerdict, _: &Session) -> Option<Result<Invocation>> {
        verdict
            .deny
            .as_ref()
            .map(|reason| Err(ToolError::new(ToolCode::PLUGIN_DENIED, reason).into()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResultVerdict {
    text: String,
    #[serde(default)]
    is_error: bool,
}

impl ResultVerdict {
    fn outcome(&self, session: &Session) -> Outcome {
        let text = result_text(&self.text, session);
        if self.is_error {
            Err(ToolError::new(ToolCode::TOOL_FAILED, text))
        } else {
            Ok(Output::text(text))
        }
    }
}

fn show_outcome(outcome: &Outcome) -> Value {
    let text = match outcome {
        Err(error) => error.message.clone(),
        Ok(output) => {
            let texts = output.content.iter().filter_map(|block| match block {
                Block::Text { text } => Some(text.as_str()),
                _ => None,
            });
            texts.collect()
        }
    };
    json!({"text": text, "isError": outcome.is_err()})
}

impl Bridge for Execute {
    const POINT: Self = Self;
    type Verdict = ResultVerdict;

    fn session(call: &Invocation) -> &Session {
        &call.session
    }

    fn show(call: &Invocation) -> Value {
        show_call(call)
    }

    fn show_output(outcome: &Outcome) -> Value {
        show_outcome(outcome)
    }

    fn decide(verdict: &ResultVerdict, session: &Session) -> Option<Result<Outcome>> {
        Some(Ok(verdict.outcome(session)))
    }
}

impl Bridge for PostExecute {
    const POINT: Self = Self;
    type Verdict = ResultVerdict;

    fn session((call, _): &(Invocation, Outcome)) -> &Session {
        &call.session
    }

    fn show((call, outcome): &(Invocation, Outcome)) -> Value {
        json!({"call": show_call(call), "result": show_outcome(outcome)})
    }

    fn show_output(outcome: &Outcome) -> Value {
        show_outcome(outcome)
    }

    /// What the call did to a file stays on record, whatever the model is told of it.
    fn adjust(outcome: Outcome, verdict: ResultVerdict, session: &Session) -> Outcome {
        let meta = outcome.map(|output| output.meta).unwrap_or_default();
        verdict.outcome(session).map(|output| Output { meta, ..output })
    }
}

impl Bridge for Summarise {
    const POINT: Self = Self;
    type Verdict = String;

    fn session(input: &SummaryInput) -> &Session {
        &input.session
    }

    fn show(input: &SummaryInput) -> Value {
        let history = input.session.read(|state| state.history.clone());
        let end = history.place_of(input.through).map_or(0, |last| last + 1);
        let messages: Value = history[..end].iter().map(|it| show_message(&it.message)).collect();
        json!({"messages": messages, "focus": input.focus, "maxTokens": input.most_tokens})
    }

    fn show_output(summary: &Option<String>) -> Value {
        json!(summary)
    }

    fn decide(summary: &String, _: &Session) -> Option<Result<Option<String>>> {
        Some(Ok(Some(summary.clone())))
    }
}
