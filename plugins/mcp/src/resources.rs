//! The two tools for servers' resources. They are offered only while a server has any.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Session,
    tool::{Invocation, Outcome, Tool, ToolEntry, ToolError},
};
use dsh_events::{Effects, ToolFilter};
use dsh_projections::glimpse;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    content, naming::prefix_of, offer::filters, roster::Roster, server::Server, tool::own_entry,
};

pub const NAMES: [&str; 2] = [List::NAME, Read::NAME];

pub fn tools(roster: &Arc<Roster>) -> Result<[ToolEntry; 2]> {
    let text = json!({"type": "string"});
    let list = json!({"type": "object", "properties": {"server": text}});
    let read = json!({
        "type": "object",
        "properties": {"server": text, "uri": text},
        "required": ["server", "uri"],
    });
    let listing = "List the resources and URI templates of one MCP server, or of all.";
    let reading = "Read a resource of an MCP server.";
    Ok([
        own_entry(List::NAME, listing, &list, Box::new(List(roster.clone())))?,
        own_entry(Read::NAME, reading, &read, Box::new(Read(roster.clone())))?,
    ])
}

pub fn were_offered(session: &Session) -> bool {
    session.read(|state| state.preamble.header().tools.iter().any(|it| it.name == Read::NAME))
}

/// Returns the servers that have resources, or only the `named` one. A session that is denied a
/// whole server is denied its resources.
fn servers(
    roster: &Roster,
    session: &Session,
    named: Option<&str>,
) -> Result<Vec<Arc<Server>>, ToolError> {
    let is_usable = |server: &&Arc<Server>| {
        let prefix = prefix_of(&server.definition.name);
        let spares =
            |it: &&ToolFilter| ToolFilter { allow: None, deny: it.deny.clone() }.admits(&prefix);
        server.catalogue().is_none_or(|it| it.has_resources)
            && session.read(|state| filters(state).iter().all(spares))
    };
    let mut all: Vec<_> =
        roster.known(session).unwrap_or_default().iter().filter(is_usable).cloned().collect();
    let Some(named) = named else { return Ok(all) };
    let names = all.iter().map(|it| &*it.definition.name).collect::<Vec<_>>().join(", ");
    all.retain(|server| server.definition.name == named);
    if all.is_empty() {
        let message = format!("there is no server {named:?} with resources. These have: {names}");
        return Err(ToolError::invalid_arguments(message));
    }
    Ok(all)
}

struct List(Arc<Roster>);

#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    server: Option<String>,
}

impl Tool for List {
    type Args = ListArgs;
    const NAME: &str = "list_mcp_resources";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: ListArgs, call: &Invocation) -> Outcome {
        let mut servers = servers(&self.0, &call.session, args.server.as_deref())?;
        servers.retain(|server| args.server.is_some() || server.catalogue().is_some());
        let lists = futures_util::future::join_all(servers.iter().map(|it| listing(it))).await;
        let items: Vec<_> = lists.into_iter().map(|text| json!({"text": text})).collect();
        Ok(content::output(&self.0.host.scope, call, &items).await)
    }
}

async fn listing(server: &Server) -> String {
    let (fixed, templates) = tokio::join!(
        server.line.list("resources/list", "resources"),
        server.line.list("resources/templates/list", "resourceTemplates"),
    );
    let line = |item: Value| {
        let fields = ["uri", "uriTemplate", "name", "mimeType", "description"];
        let known: Vec<_> = fields.into_iter().filter_map(|field| item[field].as_str()).collect();
        format!("\n- {}", glimpse(&known.join(" · "), 2000))
    };
    let lines = |list: Result<Vec<Value>, ToolError>| match list {
        Ok(items) => items.into_iter().map(line).collect(),
        Err(error) => format!("\n[{error}]"),
    };
    format!("Server {}:{}{}", server.definition.name, lines(fixed), lines(templates))
}

struct Read(Arc<Roster>);

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    server: String,
    uri: String,
}

impl Tool for Read {
    type Args = ReadArgs;
    const NAME: &str = "read_mcp_resource";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: ReadArgs, call: &Invocation) -> Outcome {
        let server = servers(&self.0, &call.session, Some(&args.server))?.remove(0);
        let result = server.line.request("resources/read", json!({"uri": args.uri})).await?;
        let contents = result["contents"].as_array().map_or(&[][..], Vec::as_slice);
        Ok(content::output(&self.0.host.scope, call, contents).await)
    }
}
