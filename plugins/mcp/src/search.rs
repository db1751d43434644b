//! The two tools that stand for the servers' own when those are too many to list.
//!
//! What a search finds comes as its result, so the request's tools stay the same and its cache holds.

use std::{cmp::Reverse, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    BoxFuture, Session,
    tool::{Escalation, Invocation, Outcome, Tool, ToolBody, ToolEntry, ToolError},
};
use dsh_events::{Effects, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{content, offer::admits, roster::Roster, tool::own_entry};

pub const NAMES: [&str; 2] = [Search::NAME, "mcp_call"];

/// The tools are listed in the request unless they are past both of these limits.
const MOST_LISTED: usize = 40;
const MOST_LISTED_BYTES: usize = 32 << 10;
const MOST_FOUND: usize = 5;
/// This bounds the names that the model is told, for all servers together.
const INDEX_BYTES: usize = 8 << 10;

pub fn tools(roster: &Arc<Roster>) -> Result<[ToolEntry; 2]> {
    let text = json!({"type": "string"});
    let search = json!({"type": "object", "properties": {"query": text}, "required": ["query"]});
    let call = json!({
        "type": "object",
        "properties": {"tool": text, "arguments": {"type": "object"}},
        "required": ["tool"],
    });
    let searching = "Find tools of the MCP servers by keywords or by name, and get their schemas.";
    let calling = "Call a tool that mcp_search has shown you.";
    Ok([
        own_entry(NAMES[0], searching, &search, Box::new(Search(roster.clone())))?,
        own_entry(NAMES[1], calling, &call, Box::new(Call(roster.clone())))?,
    ])
}

impl Roster {
    /// The servers' tools that the session may use.
    fn admitted(&self, session: &Session) -> Vec<Arc<ToolEntry>> {
        let servers = self.known(session).unwrap_or_default();
        let catalogues: Vec<_> = servers.iter().filter_map(|server| server.catalogue()).collect();
        let tools = catalogues.iter().flat_map(|catalogue| catalogue.tools.values());
        tools.filter(|tool| admits(session, &tool.spec.name)).cloned().collect()
    }

    /// A session that has once searched goes on so, whichever servers are ready at the moment.
    pub fn is_searched(&self, session: &Session) -> bool {
        let was =
            session.read(|it| it.preamble.header().tools.iter().any(|it| it.name == NAMES[0]));
        let is_too_much = || {
            let tools = self.admitted(session);
            let size =
                |it: &Arc<ToolEntry>| it.spec.description.len() + it.spec.parameters.as_str().len();
            tools.len() > MOST_LISTED && tools.iter().map(size).sum::<usize>() > MOST_LISTED_BYTES
        };
        NAMES.iter().all(|name| admits(session, name)) && (was || is_too_much())
    }

    /// What there is to search for. Each server gets an equal share of the room.
    pub fn index(&self, session: &Session) -> String {
        let servers = self.known(session).unwrap_or_default();
        let mut index =
            String::from("These MCP tools are not in your list. Use mcp_search, then mcp_call.");
        for (server, catalogue) in servers.iter().filter_map(|it| Some((it, it.catalogue()?))) {
            let names: Vec<_> = catalogue.tools.keys().filter(|it| admits(session, it)).collect();
            let mut line = format!("\n{}, {} tools:", server.definition.name, names.len());
            for name in &names {
                if line.len() > INDEX_BYTES / servers.len() {
                    line += " …";
                    break;
                }
                line.extend([" ", name.splitn(3, "__").last().unwrap_or(name)]);
            }
            index.extend((!names.is_empty()).then_some(line));
        }
        index
    }
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    query: String,
}

struct Search(Arc<Roster>);

impl Tool for Search {
    type Args = Query;
    const NAME: &str = "mcp_search";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, Query { query }: Query, call: &Invocation) -> Outcome {
        let query = query.trim().to_lowercase();
        let words: Vec<_> =
            query.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let score = |spec: &ToolSpec| {
            let (name, about) = (spec.name.to_lowercase(), spec.description.to_lowercase());
            let hits = |text: &str| words.iter().filter(|word| text.contains(**word)).count();
            (3 * hits(&name) + hits(&about), name.ends_with(&query))
        };
        let mut found = self.0.admitted(&call.session);
        found.retain(|tool| score(&tool.spec).0 > 0);
        found.sort_by_cached_key(|tool| (Reverse(score(&tool.spec)), tool.spec.name.len()));
        let shown = found.iter().take(MOST_FOUND).map(|tool| {
            let ToolSpec { name, description, parameters } = &tool.spec;
            format!("{name}: {description}\n{}\n\n", parameters.as_str())
        });
        let mut text: String = shown.collect();
        text += &format!("({} of {} tools that match.)", found.len().min(MOST_FOUND), found.len());
        let items = [json!({"type": "text", "text": text})];
        Ok(content::output(&self.0.host.scope, call, &items).await)
    }
}

struct Call(Arc<Roster>);

impl ToolBody for Call {
    fn inspect(&self, _: &Value) -> Result<Option<Escalation>, ToolError> {
        Ok(None)
    }

    /// Only a call that names no other tool gets here.
    fn call<'a>(&'a self, _: &'a Invocation) -> BoxFuture<'a, Outcome> {
        Box::pin(async {
            Err(ToolError::invalid_arguments("name a tool that mcp_search has shown"))
        })
    }

    fn is_typed(&self) -> bool {
        true
    }

    fn stands_for(&self, session: &Session, tool: &str) -> bool {
        self.0.admitted(session).iter().any(|it| it.spec.name == tool)
    }

    fn forward(&self, arguments: &Value) -> Option<(String, Value)> {
        Some((
            arguments["tool"].as_str()?.into(),
            arguments.get("arguments").cloned().unwrap_or(json!({})),
        ))
    }
}
