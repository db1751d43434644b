//! A server's tool, as the pipeline calls it.

use std::sync::Arc;

use dsh_actors::{
    BoxFuture,
    tool::{Escalation, Invocation, Outcome, Subject, ToolBody, ToolEntry, ToolError},
};
use dsh_events::{Effects, Grant, Json, ToolCode, ToolSpec};
use serde_json::{Value, json};

use crate::{call::Line, content, server::Server};

/// Makes the entry of one of the tools that dsh adds beside those of the servers.
pub fn own_entry(
    name: &str,
    description: &str,
    schema: &Value,
    body: Box<dyn ToolBody>,
) -> anyhow::Result<ToolEntry> {
    let parameters = Json::new(schema)?;
    let spec = ToolSpec { name: name.into(), description: description.into(), parameters };
    Ok(ToolEntry { spec, effects: Effects::ReadOnly, timeout: None, body })
}

pub struct ServerTool {
    pub line: Line,
    /// The server's own name for the tool. The model knows it as `public`.
    pub name: String,
    pub public: String,
    pub reads_only: bool,
}

/// No sandbox holds a server, so a call that may change something needs full access. One that the
/// user has approved beforehand counts as a write, which plan mode and read-only mode still stop.
fn escalation(line: &Line, tool: &str, arguments: &Value) -> Escalation {
    let is_approved = line.auto_approve.covers(&line.name, tool);
    Escalation {
        wanted: if is_approved { Grant::WorkspaceWrite } else { Grant::DangerFullAccess },
        justification: None,
        subject: Subject::Command(format!("{tool} {arguments}")),
        folder: None,
    }
}

impl ToolBody for ServerTool {
    fn inspect(&self, arguments: &Value) -> Result<Option<Escalation>, ToolError> {
        Ok((!self.reads_only).then(|| escalation(&self.line, &self.public, arguments)))
    }

    fn call<'a>(&'a self, call: &'a Invocation) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let params = json!({"name": self.name, "arguments": *call.arguments});
            let calling = self.line.callers.enter(call);
            let result = self.line.request("tools/call", params).await?;
            drop(calling);
            content::of_call(&self.line.scope, call, &result).await
        })
    }
}

/// A tool that the session knows from an earlier process, of a server that is not yet ready.
pub struct Awaited {
    server: Arc<Server>,
    public: String,
}

impl Awaited {
    pub fn entry(server: Arc<Server>, spec: ToolSpec) -> ToolEntry {
        let body = Box::new(Self { server, public: spec.name.clone() });
        ToolEntry { spec, effects: Effects::Irreversible, timeout: None, body }
    }
}

impl ToolBody for Awaited {
    fn inspect(&self, arguments: &Value) -> Result<Option<Escalation>, ToolError> {
        Ok(Some(escalation(&self.server.line, &self.public, arguments)))
    }

    fn call<'a>(&'a self, call: &'a Invocation) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            self.server.line.peer().await?;
            let tool = self.server.catalogue().and_then(|it| it.tools.get(&self.public).cloned());
            let gone =
                || ToolError::new(ToolCode::UNKNOWN_TOOL, "the server no longer has this tool");
            tool.ok_or_else(gone)?.body.call(call).await
        })
    }
}
