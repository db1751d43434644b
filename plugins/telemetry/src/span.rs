//! Spans in OTLP's types, with ids that follow from the journal.

use dsh_events::{CallId, Millis, Seq, SessionId, Step, Usage};
use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, ArrayValue, KeyValue, any_value},
    trace::v1::{Span, Status, status::StatusCode},
};
use serde_json::Value;

/// Names a span within its tree. A turn that a new process finishes thus keeps its trace.
#[derive(Clone, Hash)]
pub struct Key(String);

impl Key {
    pub fn turn(session: &SessionId, turn: u32) -> Self {
        Self(format!("{session} turn {turn}"))
    }

    pub fn call(session: &SessionId, Step { turn, step }: Step, call: &CallId) -> Self {
        Self(format!("{session} call {turn} {step} {call}"))
    }

    pub fn request(session: &SessionId, seq: Seq) -> Self {
        Self(format!("{session} request {seq}"))
    }

    /// Users choose session ids too, so the time at which the tree began tells two alike apart.
    fn id(&self, born: Millis, bytes: usize) -> Vec<u8> {
        blake3::hash(format!("{born} {bytes} {}", self.0).as_bytes()).as_bytes()[..bytes].into()
    }
}

/// Where a span belongs.
#[derive(Clone)]
pub struct Place {
    /// The turn at the top of its trace.
    pub trace: Key,
    pub parent: Option<Key>,
}

pub fn attribute(key: &str, value: impl Into<Value>) -> KeyValue {
    KeyValue { key: key.into(), value: Some(any(value.into())), ..KeyValue::default() }
}

fn any(value: Value) -> AnyValue {
    use any_value::Value::{ArrayValue as List, BoolValue, DoubleValue, IntValue, StringValue};
    let value = match value {
        Value::Bool(truth) => BoolValue(truth),
        Value::Number(it) => it.as_i64().map_or(DoubleValue(it.as_f64().unwrap_or(0.0)), IntValue),
        Value::Array(items) => List(ArrayValue { values: items.into_iter().map(any).collect() }),
        Value::String(text) => StringValue(text),
        other => StringValue(other.to_string()),
    };
    AnyValue { value: Some(value) }
}

/// A span that has begun.
pub struct Open(pub Span);

fn nanos(time: Millis) -> u64 {
    u64::try_from(time).unwrap_or(0).saturating_mul(1_000_000)
}

impl Open {
    pub fn new(born: Millis, key: &Key, place: &Place, name: String, time: Millis) -> Self {
        Self(Span {
            trace_id: place.trace.id(born, 16),
            span_id: key.id(born, 8),
            parent_span_id: place.parent.as_ref().map(|it| it.id(born, 8)).unwrap_or_default(),
            name,
            start_time_unix_nano: nanos(time),
            ..Span::default()
        })
    }

    /// A null is left out.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        let value = value.into();
        if !value.is_null() {
            self.0.attributes.push(attribute(key, value));
        }
        self
    }

    pub fn seconds_until(&self, time: Millis) -> f64 {
        nanos(time).saturating_sub(self.0.start_time_unix_nano) as f64 / 1e9
    }

    pub fn count(&mut self, usage: &Usage) {
        self.set("gen_ai.usage.input_tokens", usage.prompt_tokens())
            .set("gen_ai.usage.output_tokens", usage.output_tokens)
            .set("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens)
            .set("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens)
            .set("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens)
            .set("dsh.cost_usd", usage.cost);
    }

    pub fn fail(&mut self, kind: impl Into<Value>, message: String) {
        self.set("error.type", kind);
        self.0.status = Some(Status { code: StatusCode::Error.into(), message });
    }

    pub fn end(self, time: Millis) -> Span {
        Span { end_time_unix_nano: nanos(time).max(self.0.start_time_unix_nano), ..self.0 }
    }
}
