//! What fills the model's window, part by part.

use std::{borrow::Cow, collections::HashMap};

use dsh_events::{Role, Source, ToolCall};

use crate::{
    ChatStatus, SessionState, call_subject, columns, count, estimate_tokens, glimpse,
    tokens::tool_bytes,
};

/// How many of its largest pieces a part names.
const NAMED: usize = 3;

#[derive(Default)]
struct Parts(Vec<(&'static str, HashMap<String, u64>)>);

impl Parts {
    /// `piece` is empty for a part that is not worth taking apart.
    fn add(&mut self, part: &'static str, piece: impl Into<String>, tokens: u64) {
        let place = self.0.iter().position(|it| it.0 == part).unwrap_or_else(|| {
            self.0.push((part, HashMap::new()));
            self.0.len() - 1
        });
        *self.0[place].1.entry(piece.into()).or_default() += tokens;
    }

    fn of(state: &SessionState) -> Self {
        let (mut parts, mut calls) = (Self::default(), HashMap::new());
        let system = estimate_tokens(state.preamble.system().len(), 0);
        parts.add("System prompt", "", system);
        for tool in state.preamble.header().tools.iter() {
            let server = tool.name.strip_prefix("mcp__").and_then(|it| it.split_once("__"));
            let piece = server.map_or(Cow::from(&tool.name), |it| format!("MCP {}", it.0).into());
            parts.add("Tool definitions", piece, estimate_tokens(tool_bytes(tool), 0));
        }
        for entry in state.history.iter() {
            let message = &entry.message;
            calls.extend(message.calls().map(|call| (&call.id, call)));
            let call = message.tool_call_id.as_ref().and_then(|id| calls.get(id));
            let (part, piece) = match &message.source {
                _ if message.role == Role::Tool => {
                    ("Tool results", call.map(|it| named(it)).unwrap_or_default())
                }
                Source::Context { topic } => ("Instructions and context", topic.clone()),
                Source::Plugin { plugin } if plugin == "compaction" => ("Summary", String::new()),
                Source::Plugin { plugin } => ("Instructions and context", plugin.clone()),
                Source::User => ("Your messages", String::new()),
                _ => ("The model's answers", String::new()),
            };
            parts.add(part, piece, entry.tokens);
        }
        parts
    }
}

fn named(call: &ToolCall) -> String {
    let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
    format!("{} {}", call.name, call_subject(&arguments).unwrap_or_default())
}

impl SessionState {
    /// A table for people. The parts are estimates, scaled to add up to the status line's figure.
    pub fn window_report(&self) -> String {
        if self.history.is_empty() {
            return "Nothing has been sent to the model yet.".into();
        }
        let (parts, status) = (Parts::of(self), ChatStatus::of(self));
        let (used, window) = (status.context_tokens, status.context_window.filter(|it| *it > 0));
        let estimated: u64 = parts.0.iter().flat_map(|part| part.1.values()).sum();
        let row = |name: String, tokens: u64| {
            let share = tokens as f64 / estimated.max(1) as f64;
            vec![name, format!("{:.0}", share * used as f64), format!("{:.0}%", share * 100.0)]
        };
        let mut rows = Vec::new();
        for (name, pieces) in parts.0 {
            rows.push(row(name.into(), pieces.values().sum()));
            let mut pieces: Vec<_> = pieces.into_iter().filter(|it| !it.0.is_empty()).collect();
            pieces.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
            let rest = pieces.split_off(pieces.len().min(NAMED));
            let pieces = pieces.into_iter().map(|(piece, tokens)| (glimpse(&piece, 40), tokens));
            let rest = (!rest.is_empty())
                .then(|| (count(rest.len(), "other"), rest.iter().map(|it| it.1).sum()));
            rows.extend(
                pieces.chain(rest).map(|(piece, tokens)| row(format!("  {piece}"), tokens)),
            );
        }
        let of = window.map(|all| format!(" of {all} ({}%)", (used * 100).div_ceil(all)));
        format!(
            "The next request has about {used} tokens{}.\n{}\nThe parts are estimates. /compact makes room.",
            of.unwrap_or_default(),
            columns(&rows)
        )
    }
}
