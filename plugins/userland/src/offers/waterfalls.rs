//! What a script sees at each waterfall, and what its answer does there.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow, ensure};
use dsh_actors::{
    Session,
    hooks::*,
    tool::{Invocation, Outcome, Output, ToolError},
};
use dsh_events::{Block, Card, Message, RequestHeader, ToolCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{hooks::Bridge, tool::result_text};
use crate::{
    link::parse,
    visit::{Image, show_image, show_message},
};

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
            add: Option<String>,
            /// For each message in turn, its new text.
            #[serde(default)]
            texts: Vec<Option<String>>,
        }
        let Changes { add, texts } = parse(changes)?;
        ensure!(texts.len() <= input.messages.len(), "there are more texts than messages");
        for (message, text) in input.messages.iter_mut().zip(texts) {
            let Some(text) = text else { continue };
            ensure!(!text.trim().is_empty(), "a message may not be made blank");
            let content = &mut Arc::make_mut(message).content;
            content.retain(|block| !matches!(block, Block::Text { .. }));
            content.insert(0, Block::text(text));
        }
        input.messages.extend(add.map(|text| Arc::new(Message::plugin("script", text))));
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

    fn occasion(input: &FailedRequest) -> Value {
        input.retries.into()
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
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResultVerdict {
    text: String,
    #[serde(default)]
    is_error: bool,
    /// Those of the result's own images that stay.
    #[serde(default)]
    images: Vec<Image>,
    card: Option<Box<Card>>,
}

impl ResultVerdict {
    fn outcome(&self, session: &Session) -> Outcome {
        let text = result_text(&self.text, session);
        if self.is_error {
            Err(ToolError::new(ToolCode::TOOL_FAILED, text))
        } else {
            let mut output = Output::text(text);
            output.meta.card.clone_from(&self.card);
            Ok(output)
        }
    }

    /// What the call did to a file stays on record, whatever the model is told of it.
    fn replace(&self, outcome: Outcome, session: &Session) -> Outcome {
        let (Output { content, mut meta }, mut output) =
            (outcome.unwrap_or_default(), self.outcome(session)?);
        let stays = |block: &Block| matches!(block, Block::Image { attachment } if self.images.iter().any(|it| it.id == attachment.attachment_id));
        output.content.extend(content.into_iter().filter(stays));
        // A card that was made of the old result may show what this hook has taken out.
        meta.card = output.meta.card;
        Ok(Output { meta, ..output })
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
    let images =
        outcome.iter().flat_map(|output| &output.content).filter_map(|block| match block {
            Block::Image { attachment } => Some(show_image(attachment)),
            _ => None,
        });
    json!({"text": text, "isError": outcome.is_err(), "images": images.collect::<Value>()})
}

impl Bridge for Execute {
    const POINT: Self = Self;
    type Verdict = ResultVerdict;

    fn session(call: &Invocation) -> &Session {
        &call.session
    }

    fn call(call: &Invocation) -> Option<&Invocation> {
        Some(call)
    }

    fn show(call: &Invocation) -> Value {
        show_call(call)
    }

    fn show_output(outcome: &Outcome) -> Value {
        show_outcome(outcome)
    }

    fn decide(verdict: &ResultVerdict, session: &Session) -> Option<Result<Outcome>> {
        verdict.images.is_empty().then(|| Ok(verdict.outcome(session)))
    }

    fn decide_alone(verdict: &ResultVerdict, session: &Session) -> Option<Result<Outcome>> {
        Some(Ok(verdict.outcome(session)))
    }

    fn adjust(outcome: Outcome, verdict: ResultVerdict, session: &Session) -> Outcome {
        verdict.replace(outcome, session)
    }
}

impl Bridge for PostExecute {
    const POINT: Self = Self;
    type Verdict = ResultVerdict;

    fn session((call, _): &(Invocation, Outcome)) -> &Session {
        &call.session
    }

    fn call((call, _): &(Invocation, Outcome)) -> Option<&Invocation> {
        Some(call)
    }

    fn show((call, outcome): &(Invocation, Outcome)) -> Value {
        json!({"call": show_call(call), "result": show_outcome(outcome)})
    }

    fn show_output(outcome: &Outcome) -> Value {
        show_outcome(outcome)
    }

    fn adjust(outcome: Outcome, verdict: ResultVerdict, session: &Session) -> Outcome {
        verdict.replace(outcome, session)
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
