//! The `repeat-tool-reminder` row: tells a model that it is making the same call over and over.
//!
//! The count is read from the end of the history, so it survives a resume and needs no state.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{Plugin, hooks::StepInput};
use dsh_events::{Message, Role, Source, ToolCall};
use dsh_projections::History;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::telling::{Teller, before_each_request, start_of, typed};

const NAME: &str = "repeat-tool-reminder";
const SHOWN_BYTES: usize = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Config {
    /// The numbers of identical calls in a row that bring a reminder. The lowest brings a gentle one.
    thresholds: Vec<usize>,
    /// Tools that neither count nor break a run. A `*` at the end matches any ending.
    exclude: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self { thresholds: vec![3, 5, 8], exclude: Vec::new() }
    }
}

pub fn plugin() -> Plugin {
    Plugin::new(NAME, |config: Config, context| {
        before_each_request(context, Arc::new(config));
        Ok(())
    })
}

impl Teller for Config {
    async fn tell(&self, step: &mut StepInput) -> Result<()> {
        if typed(step).next().is_none()
            && let Some(text) = step.session.read(|state| self.reminder(&state.history))
        {
            step.messages.push(Arc::new(Message::plugin(NAME, text)));
        }
        Ok(())
    }
}

impl Config {
    fn calls<'a>(&self, message: &'a Message) -> impl Iterator<Item = &'a ToolCall> {
        let matches = |pattern: &String, name: &str| {
            pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
        };
        let mut calls: Vec<_> = message.calls().collect();
        calls.retain(|call| !self.exclude.iter().any(|pattern| matches(pattern, &call.name)));
        calls.into_iter().rev()
    }

    fn reminder(&self, history: &History) -> Option<String> {
        let messages = history.iter().rev().map(|entry| &*entry.message);
        let mut since_prompt = messages.take_while(|message| message.source != Source::User);
        let is_ours =
            |it: &Message| matches!(&it.source, Source::Plugin { plugin } if plugin == NAME);
        // If this finds a reminder, the step has had its own already, and has no calls to show.
        let answer = since_prompt.find(|it| it.role == Role::Assistant || is_ours(it))?;
        let latest = self.calls(answer).next()?;
        let in_answer = self.calls(answer).take_while(|call| same(call, latest)).count();
        let earlier = since_prompt.flat_map(|message| self.calls(message));
        let run = self.calls(answer).chain(earlier).take_while(|call| same(call, latest));
        let count = run.take(self.thresholds.iter().max()? + in_answer).count();
        let crossed = count - in_answer + 1..=count;
        let threshold = self.thresholds.iter().filter(|it| crossed.contains(it)).max()?;
        if Some(threshold) == self.thresholds.iter().min() {
            return Some(format!(
                "That was the same call {count} times in a row. If the result has not changed, \
                 another approach will serve you better than another try."
            ));
        }
        Some(format!(
            "You have now called {} {count} times in a row with {}. Unless you are waiting for \
             something, stop: use the results you have, try something else, or tell the user what \
             blocks you.",
            latest.name,
            start_of(&latest.arguments, SHOWN_BYTES)
        ))
    }
}

/// The order of keys and the spacing do not matter.
fn same(a: &ToolCall, b: &ToolCall) -> bool {
    let parsed = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    a.name == b.name
        && (a.arguments == b.arguments || parsed(a).is_some_and(|a| Some(a) == parsed(b)))
}
