//! What the model saw, as examples in OpenAI's chat form: one for each stretch in which its prompt only grew.

use std::{collections::HashSet, io::Write};

use anyhow::{Context, Result};
use dsh_events::{Event, Json, Member, Message, RequestHeader, Role, Seq};
use dsh_projections::{Preamble, Request, SessionState};
use dsh_store::Reader;
use serde_json::{Value, json};

use super::Dataset;

impl Dataset<'_> {
    /// Writes a line for each context of each session of the tree, and returns how many.
    pub fn messages(&self, out: &mut dyn Write) -> Result<usize> {
        let mut lines = 0;
        for member in Member::through(self.root.last_member()?) {
            let (reader, mut state) = (self.root.relative(member)?, SessionState::default());
            // The answers that were given in the open context.
            let mut answers = HashSet::new();
            let mut close = |state: &SessionState, answers: &mut HashSet<Seq>| {
                // What another program's model saw is not known.
                if !answers.is_empty() && state.family.descriptor.runner.is_none() {
                    writeln!(out, "{}", self.example(&reader, state, answers)?)?;
                    lines += 1;
                }
                answers.clear();
                anyhow::Ok(())
            };
            self.each(&reader, |event, is_copied| {
                if ends_context(&event.event, &state) {
                    close(&state, &mut answers)?;
                } else if matches!(&event.event, Event::AssistantMessage(it) if !is_copied && is_sent(&it.message)) {
                    answers.insert(event.seq);
                }
                Ok(state.apply(&event)?)
            })?;
            close(&state, &mut answers)?;
        }
        Ok(lines)
    }

    fn example(
        &self,
        reader: &Reader,
        state: &SessionState,
        answers: &HashSet<Seq>,
    ) -> Result<Value> {
        // The plain Chat protocol's own encoder words it, whichever protocol the model spoke.
        let mut header = RequestHeader::clone(state.preamble.header());
        header.config.wire = Some(Json::new(&json!({}))?);
        let model = format!("{}/{}", header.config.provider, header.config.model);
        let preamble = Preamble::new(header.into(), state.preamble.system().clone());
        let request = Request { preamble, history: state.history.clone() };
        let body = dsh_llm::request_body(&request, |image| Ok(self.home.store.blob(image)?))?;
        let mut body: Value = serde_json::from_slice(&body)?;
        let tools = body.get_mut("tools").map_or(json!([]), Value::take);
        let messages = body["messages"].as_array_mut().context("the request has no messages")?;

        let is_answer = |message: &Value| message["role"] == "assistant";
        messages.truncate(messages.iter().rposition(is_answer).map_or(0, |last| last + 1));
        let entries = state.history.iter().filter(|entry| is_sent(&entry.message));
        for (message, entry) in messages.iter_mut().filter(|it| is_answer(it)).zip(entries) {
            let reasoning = entry.message.reasoning();
            if !reasoning.is_empty() {
                message["reasoning_content"] = reasoning.into();
            }
            // It is learnt from in the example in which it was given.
            if !answers.contains(&entry.seq) {
                message["weight"] = 0.into();
            }
        }
        Ok(json!({"messages": messages, "tools": tools, "session": reader.id(), "model": model}))
    }
}

/// Whether it is an answer that later requests hold. One of reasoning alone is left out of them.
fn is_sent(message: &Message) -> bool {
    let says_something = message.texts().any(|text| !text.trim().is_empty());
    message.role == Role::Assistant && (says_something || message.calls().next().is_some())
}

/// Whether the requests after this event no longer start with those before it.
fn ends_context(event: &Event, before: &SessionState) -> bool {
    match event {
        Event::RequestHeader(change) => {
            let key =
                |it: &RequestHeader| (it.tools.clone(), it.config.model.clone(), it.config.images);
            key(&change.header) != key(before.preamble.header())
        }
        Event::SystemMessage(_)
        | Event::Omission(_)
        | Event::Prune(_)
        | Event::Rewrite(_)
        | Event::Summary(_) => true,
        _ => false,
    }
}
