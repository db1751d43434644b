//! The fold from one session's events to spans, by OpenTelemetry's conventions for GenAI.

use std::collections::HashMap;

use dsh_events::*;
use dsh_projections::Spend;
use opentelemetry_proto::tonic::trace::v1::{Span, span::SpanKind};
use serde_json::{Value, json};

use crate::{
    content::{clipped, message},
    span::{Key, Open, Place},
};

pub struct Tracer {
    pub session: SessionId,
    /// When its tree began.
    pub born: Millis,
    /// A subagent's turns lie under this span, which gave it its work.
    pub above: Option<Place>,
    pub capture_content: bool,
    pub model: RequestConfig,
    pub turn: Option<Turn>,
    /// Spans that have ended, for the caller to take.
    pub done: Vec<Span>,
}

pub struct Turn {
    span: Open,
    /// The spans of the turn's requests and calls go here.
    inside: Place,
    spend: Spend,
    request: Option<(Open, bool)>,
    /// These calls have no result yet. Each comes with the time at which it started.
    calls: HashMap<CallId, (ToolCall, Option<Millis>)>,
    /// What the model has yet to be sent, if content is captured.
    unsent: Vec<Value>,
}

/// The conventions' name for a provider, where it has one.
fn provider(name: &str) -> &str {
    match name {
        "azure" => "azure.ai.openai",
        "bedrock" => "aws.bedrock",
        "gemini" => "gcp.gemini",
        "mistral" => "mistral_ai",
        "vertex" => "gcp.vertex_ai",
        "deepseek-official" => "deepseek",
        other => other,
    }
}

impl Tracer {
    pub fn apply(&mut self, event: &SessionEvent) {
        if let Event::RequestHeader(change) = &event.event {
            self.model = change.header.config.clone();
        }
        self.turn = match (self.turn.take(), &event.event) {
            (_, Event::TurnStart(start)) => Some(self.begin(start.turn, event.time)),
            (Some(turn), Event::TurnEnd(end)) => {
                self.end(turn, &end.reason, event.time);
                None
            }
            (Some(mut turn), _) => {
                self.within(&mut turn, event);
                Some(turn)
            }
            (None, _) => None,
        };
    }

    fn open(&self, key: &Key, place: &Place, operation: &str, of: &str, time: Millis) -> Open {
        let mut span = Open::new(self.born, key, place, format!("{operation} {of}"), time);
        span.0.kind =
            if operation == "chat" { SpanKind::Client } else { SpanKind::Internal }.into();
        span.set("gen_ai.operation.name", operation)
            .set("gen_ai.conversation.id", self.session.split().0.as_str())
            .set("dsh.session.id", self.session.as_str());
        span
    }

    /// An error's message may quote the conversation.
    fn words(&self, text: &str) -> String {
        if self.capture_content { clipped(text) } else { String::new() }
    }

    fn begin(&self, turn: u32, time: Millis) -> Turn {
        let key = Key::turn(&self.session, turn);
        let place = self.above.clone().unwrap_or(Place { trace: key.clone(), parent: None });
        let agent = if self.session.is_root() { "dsh" } else { "subagent" };
        let mut span = self.open(&key, &place, "invoke_agent", agent, time);
        span.set("gen_ai.agent.name", agent).set("dsh.turn", turn);
        let (inside, (spend, calls, unsent)) =
            (Place { parent: Some(key), ..place }, Default::default());
        Turn { span, inside, spend, request: None, calls, unsent }
    }

    fn end(&mut self, mut turn: Turn, reason: &TurnEndReason, time: Millis) {
        match reason {
            TurnEndReason::Error { error } => {
                self.refused(&mut turn, error, time);
                turn.span.fail(json!(error.code), self.words(&error.message));
            }
            _ => self.cut_off(&mut turn, "cancelled", time),
        }
        let mut span = turn.span;
        span.set("gen_ai.provider.name", provider(&self.model.provider))
            .set("gen_ai.request.model", &*self.model.model)
            .set("dsh.turn.end", json!(reason)["kind"].take())
            .count(&turn.spend.usage);
        self.done.push(span.end(time));
    }

    fn within(&mut self, turn: &mut Turn, SessionEvent { seq, time, event }: &SessionEvent) {
        let time = *time;
        if self.capture_content {
            let shown = event.history_message().filter(|it| it.role != Role::Assistant);
            turn.unsent.extend(shown.map(|it| message(it)));
        }
        match event {
            Event::LlmRequest(request) => {
                let input = self.capture_content.then(|| json!(turn.unsent).to_string());
                let model = self.model.clone();
                let span = self.ask(turn, &model, *seq, time);
                span.set("dsh.step", request.step).set("gen_ai.input.messages", input);
            }
            Event::SummaryRequest(request) => {
                self.ask(turn, &request.config, *seq, time).set("dsh.purpose", "compaction");
            }
            Event::AssistantChunks(AssistantChunks { stream, .. }) => {
                if let (Some((span, heard @ false)), Some(first)) =
                    (&mut turn.request, stream.first())
                {
                    let waited = span.seconds_until(first.time());
                    span.set("gen_ai.response.time_to_first_chunk", waited);
                    *heard = true;
                }
            }
            Event::AssistantMessage(answer) => self.answered(turn, answer, time),
            Event::Summary(summary) => self.settle(turn, summary.usage, time),
            Event::LlmRetry(LlmRetry { failure, .. })
            | Event::SummaryFailure(SummaryFailure { failure, .. }) => {
                self.refused(turn, failure, time)
            }
            Event::InnerCall(InnerCall { call, .. }) => {
                turn.calls.insert(call.id.clone(), (call.clone(), None));
            }
            Event::ToolStart(start) => {
                if let Some((call, started)) = turn.calls.get_mut(&start.call_id) {
                    call.arguments.clone_from(&start.arguments);
                    started.get_or_insert(time);
                }
            }
            Event::ToolResult(result) => self.called(turn, result, *seq, time),
            _ => {}
        }
    }

    fn ask<'a>(
        &mut self,
        turn: &'a mut Turn,
        model: &RequestConfig,
        seq: Seq,
        time: Millis,
    ) -> &'a mut Open {
        self.cut_off(turn, "interrupted", time);
        let key = Key::request(&self.session, seq);
        let mut span = self.open(&key, &turn.inside, "chat", &model.model, time);
        span.set("gen_ai.provider.name", provider(&model.provider))
            .set("gen_ai.request.model", &*model.model)
            .set("gen_ai.request.max_tokens", model.max_tokens)
            .set("gen_ai.request.stream", true)
            .set("dsh.event", seq.get());
        &mut turn.request.insert((span, false)).0
    }

    fn answered(&mut self, turn: &mut Turn, answer: &AssistantMessage, time: Millis) {
        let finish = match answer.finish {
            Finish::Stop => "stop",
            Finish::ToolCalls => "tool_call",
            Finish::MaxTokens => "length",
            Finish::Refusal => "content_filter",
        };
        if let Some((span, _)) = &mut turn.request {
            span.set("gen_ai.response.finish_reasons", [finish]);
            if self.capture_content {
                let mut output = message(&answer.message);
                output["finish_reason"] = finish.into();
                span.set("gen_ai.output.messages", json!([output]).to_string());
            }
        }
        self.settle(turn, answer.usage, time);
        turn.unsent.clear();
        turn.calls
            .extend(answer.message.calls().map(|call| (call.id.clone(), (call.clone(), None))));
    }

    fn settle(&mut self, turn: &mut Turn, usage: Option<Usage>, time: Millis) {
        let Some((mut span, _)) = turn.request.take() else { return };
        if let Some(usage) = usage {
            span.count(&usage);
            turn.spend += Spend::from(usage);
        }
        self.done.push(span.end(time));
    }

    fn refused(&mut self, turn: &mut Turn, failure: &Failure, time: Millis) {
        if let Some((span, _)) = &mut turn.request {
            span.set("http.response.status_code", failure.status)
                .fail(json!(failure.code), self.words(&failure.message));
        }
        self.settle(turn, None, time);
    }

    fn cut_off(&mut self, turn: &mut Turn, how: &str, time: Millis) {
        if let Some((span, _)) = &mut turn.request {
            span.fail(how, String::new());
        }
        self.settle(turn, None, time);
    }

    fn called(&mut self, turn: &mut Turn, result: &ToolResult, seq: Seq, time: Millis) {
        let known = result.message.tool_call_id.as_ref().and_then(|id| turn.calls.remove(id));
        let Some((call, started)) = known else { return };
        let key = |id: &CallId| {
            Key::call(&self.session, Step { turn: result.turn, step: result.step }, id)
        };
        let mut place = turn.inside.clone();
        place.parent = result.meta.within.as_ref().map(key).or(place.parent);
        // The name of a tool that does not exist is text from the model.
        let is_unknown = result.failed_with(ToolCode::UNKNOWN_TOOL);
        let name = if is_unknown && !self.capture_content { "unknown" } else { &call.name };
        let mut span =
            self.open(&key(&call.id), &place, "execute_tool", name, started.unwrap_or(time));
        span.set("gen_ai.tool.name", name)
            .set("gen_ai.tool.call.id", call.id.as_str())
            .set("gen_ai.tool.type", "function")
            .set("process.exit.code", result.meta.exit_code)
            .set("dsh.event", seq.get());
        let text = self.capture_content.then(|| clipped(&result.message.text()));
        span.set(
            "gen_ai.tool.call.arguments",
            self.capture_content.then(|| clipped(&call.arguments)),
        );
        match &result.error {
            Some(error) => span.fail(error.code.as_str(), text.unwrap_or_default()),
            None => drop(span.set("gen_ai.tool.call.result", text)),
        }
        self.done.push(span.end(time));
    }
}
