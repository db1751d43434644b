//! Reads the chunks of Chat Completions, as its many servers really send them.

use dsh_events::Finish;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Decoded, Protocol, elements, filled,
    output::{Kind, Output},
    parse, text_at,
    think_tags::ThinkTags,
};
use crate::failure;

#[derive(Deserialize)]
struct Event<'a> {
    object: Option<&'a str>,
    choices: Option<Vec<Choice>>,
    usage: Option<Box<Value>>,
    x_groq: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    /// This takes the place of the delta when the answer is not streamed.
    message: Option<Box<Delta>>,
    finish_reason: Option<String>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Delta {
    /// Text, or a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_text: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    /// Text, or the object that it should have spelled.
    arguments: Option<Value>,
}

struct Call {
    block: usize,
    index: Option<i64>,
    id: Option<String>,
    named: bool,
}

/// An answer has at most one block of text and one of reasoning.
#[derive(Default)]
struct Prose {
    text: Option<usize>,
    reasoning: Option<usize>,
}

impl Prose {
    fn block(&mut self, kind: Kind, out: &mut Output) -> usize {
        let block = if kind == Kind::Text { &mut self.text } else { &mut self.reasoning };
        *block.get_or_insert_with(|| out.open(kind))
    }

    fn write(&mut self, kind: Kind, text: String, out: &mut Output) {
        if !text.is_empty() {
            let block = self.block(kind, out);
            out.write(block, text);
        }
    }
}

#[derive(Default)]
pub struct Chat {
    prose: Prose,
    tags: ThinkTags,
    details: Vec<Value>,
    calls: Vec<Call>,
    refused: bool,
}

impl Protocol for Chat {
    fn event(&mut self, data: &str, out: &mut Output) -> Decoded {
        let event: Event = parse(data)?;
        let choice = event.choices.and_then(|choices| choices.into_iter().next());
        let choice_failed = choice.as_ref().is_some_and(|choice| choice.error.is_some());
        if event.error.is_some() || event.object == Some("error") || choice_failed {
            return Err(failure::in_stream(data));
        }
        let groq = event.x_groq.as_ref().map(|extra| &extra["usage"]);
        let in_choice = choice.as_ref().and_then(|choice| choice.usage.as_deref());
        if let Some(usage) = event.usage.as_deref().or(in_choice).or(groq) {
            out.report_inclusive(usage);
        }
        let Some(choice) = choice else { return Ok(()) };
        if let Some(delta) = choice.delta.or(choice.message.map(|whole| *whole)) {
            self.delta(delta, out);
        }
        choice.finish_reason.map_or(Ok(()), |reason| out.stop(&reason))
    }

    fn end(&mut self, out: &mut Output) {
        self.tags.end(|kind, text| self.prose.write(kind, text, out));
        if !self.details.is_empty() {
            let block = self.prose.block(Kind::Reasoning, out);
            out.opaque(block).insert("details".into(), std::mem::take(&mut self.details).into());
        }
        if self.refused && out.finish.is_some() {
            out.finish = Some(Finish::Refusal);
        }
    }
}

impl Chat {
    fn delta(&mut self, delta: Delta, out: &mut Output) {
        let copies = [delta.reasoning_content, delta.reasoning, delta.reasoning_text];
        if let Some(reasoning) = copies.into_iter().find_map(filled) {
            self.prose.write(Kind::Reasoning, reasoning, out);
        }
        delta.reasoning_details.into_iter().flatten().for_each(|detail| self.detail(detail));
        match delta.content {
            Some(Value::String(text)) => {
                self.tags.push(text, |kind, text| self.prose.write(kind, text, out));
            }
            Some(parts) => {
                elements(&parts).iter().for_each(|part| self.part(Kind::Text, part, out))
            }
            None => {}
        }
        if let Some(refusal) = filled(delta.refusal) {
            self.refused = true;
            self.prose.write(Kind::Text, refusal, out);
        }
        delta.tool_calls.into_iter().flatten().for_each(|call| self.call(call, out));
    }

    fn part(&mut self, kind: Kind, part: &Value, out: &mut Output) {
        elements(&part["thinking"]).iter().for_each(|inner| self.part(Kind::Reasoning, inner, out));
        self.prose.write(kind, text_at(part, "text").unwrap_or_default(), out);
    }

    /// Joins consecutive fragments of text or summary, and keeps every other entry apart.
    fn detail(&mut self, detail: Value) {
        let field = match detail["type"].as_str() {
            Some("reasoning.text") => "text",
            Some("reasoning.summary") => "summary",
            _ => return self.details.push(detail),
        };
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"] && text_at(last, "signature").is_none()
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(detail);
        };
        match (&mut last[field], detail[field].as_str()) {
            (Value::String(text), Some(more)) => text.push_str(more),
            (empty, Some(more)) => *empty = json!(more),
            (_, None) => {}
        }
        if let Some(signature) = text_at(&detail, "signature") {
            last["signature"] = signature.into();
        }
    }

    fn call(&mut self, delta: CallDelta, out: &mut Output) {
        let function = delta.function.unwrap_or_default();
        let (id, name) = (filled(delta.id), filled(function.name));
        let place = self.find(delta.index, id.as_deref(), name.is_some()).unwrap_or_else(|| {
            let block = out.open(Kind::Call);
            self.calls.push(Call { block, index: delta.index, id: None, named: false });
            self.calls.len() - 1
        });
        let call = &mut self.calls[place];
        let (id, name) = (id.filter(|_| call.id.is_none()), name.filter(|_| !call.named));
        call.id = call.id.take().or(id.clone());
        call.named |= name.is_some();
        out.name_call(call.block, id, name);
        match function.arguments {
            Some(Value::String(text)) => out.write(call.block, text),
            Some(object) => out.write(call.block, object.to_string()),
            None => {}
        }
        if let Some(extra) = delta.extra_content {
            out.opaque(call.block).insert("extra_content".into(), extra);
        }
    }

    /// The call that a fragment continues, or none if it starts one.
    fn find(&self, index: Option<i64>, id: Option<&str>, named: bool) -> Option<usize> {
        let at_index = |call: &Call| index.is_none() || call.index == index;
        let latest = self.calls.iter().rposition(at_index);
        match id {
            Some(id) => {
                // A known id with a name at another index is a second call under a repeated id.
                let same =
                    |call: &Call| call.id.as_deref() == Some(id) && (!named || at_index(call));
                let nameless = |place: &usize| !named && self.calls[*place].id.is_none();
                self.calls.iter().rposition(same).or(latest.filter(nameless))
            }
            None if index.is_none() && named => latest.filter(|place| !self.calls[*place].named),
            None if named => latest,
            None => latest.or(self
                .calls
                .len()
                .checked_sub(1)
                .filter(|n| self.calls[*n].index.is_none())),
        }
    }
}
