//! Shows the model its servers' tools and instructions, and tells the user of servers in trouble.
//!
//! The row comes after those that filter tools, so presets, subagents and code mode see these too.

use std::sync::Arc;

use anyhow::Result;
use dsh_actors::{
    Next, Scope, Session,
    hooks::{Admission, AgentRequest, AgentWake, PreStep, StepInput},
    seams::{MCP_PREFIX, McpState},
    tool::{ToolEntry, ToolSource},
};
use dsh_events::{ROOT, ToolFilter, ToolSpec};
use dsh_projections::SessionState;

use crate::{naming::prefix_of, resources, roster::Roster, search, server::Server, tool::Awaited};

const TOPIC: &str = "mcp";

pub fn is_mcp_tool(name: &str) -> bool {
    name.starts_with(MCP_PREFIX)
        || resources::NAMES.contains(&name)
        || search::NAMES.contains(&name)
}

pub fn hook(scope: &Scope, roster: &Arc<Roster>) {
    let [waking, stepping, asking, finding] = std::array::from_fn(|_| roster.clone());
    scope.on(AgentWake, move |session| waking.clone().wake(session));
    scope.around(PreStep, move |step, next| stepping.clone().before_step(step, next));
    scope.around(AgentRequest, move |input, next| {
        let (roster, session) = (asking.clone(), input.session.clone());
        async move {
            let mut header = next.run(input).await?;
            let specs = roster.specs(&session)?;
            if !specs.is_empty() {
                let mut tools = header.tools.to_vec();
                for spec in specs {
                    if tools.iter().all(|earlier| earlier.name != spec.name) {
                        tools.push(spec);
                    }
                }
                header.tools = tools.into();
            }
            Ok(header)
        }
    });
    scope.register(ToolSource(Box::new(move |session, name| finding.find(session, name))));
}

/// Returns the filter of the session's preset, and the one that a subagent was given.
pub fn filters(state: &SessionState) -> [&ToolFilter; 2] {
    [&state.settings.preset.tools, &state.family.descriptor.tools]
}

pub fn admits(session: &Session, tool: &str) -> bool {
    session.read(|state| filters(state).iter().all(|filter| filter.admits(tool)))
}

/// This is false for a preset such as `minimal`, which then neither starts servers nor waits for
/// them.
pub fn may_use_servers(session: &Session) -> bool {
    let reaches = |name: &String| {
        is_mcp_tool(name)
            || name.strip_suffix('*').is_some_and(|start| MCP_PREFIX.starts_with(start))
    };
    let is_open =
        |it: &&ToolFilter| it.allow.as_ref().is_none_or(|names| names.iter().any(reaches));
    session.read(|state| filters(state).iter().all(is_open))
}

/// The tools that the session last had of a server that has yet to list them in this process.
/// Keeping them keeps the provider's cache.
fn remembered(session: &Session, server: &Server) -> Vec<ToolSpec> {
    if server.state() == McpState::Failed {
        return Vec::new();
    }
    let prefix = prefix_of(&server.definition.name);
    let header = session.read(|state| state.preamble.header().clone());
    header.tools.iter().filter(|tool| tool.name.starts_with(&prefix)).cloned().collect()
}

impl Roster {
    async fn wake(self: Arc<Self>, session: Session) -> Result<()> {
        if !may_use_servers(&session) {
            return Ok(());
        }
        let servers = match session.id().split().1 {
            ROOT => self.refresh(&session).await?,
            _ => self.of(&session).await?,
        };
        // After a crash, open calls run before any request, so the wait that precedes a step comes
        // too late for them.
        if session.read(|state| !state.position.open_calls().is_empty()) {
            for server in servers.iter() {
                server.line.listed().await;
            }
        }
        Ok(())
    }

    async fn before_step(
        self: Arc<Self>,
        step: StepInput,
        next: Next<PreStep>,
    ) -> Result<Admission> {
        let session = &step.session;
        if !may_use_servers(session) {
            return next.run(step).await;
        }
        let servers = self.of(session).await?;
        for server in servers.iter() {
            server.line.listed().await;
            if server.definition.required && server.catalogue().is_none() {
                server.tried().await;
                if let (None, Some(problem)) = (server.catalogue(), server.problem()) {
                    let name = &server.definition.name;
                    let reason = format!(
                        "the MCP server {name} has failOnStartupError, and is not ready: {problem}"
                    );
                    return Ok(Admission::Block(reason));
                }
            }
            self.tell_user(session, server)?;
        }
        let instructions = servers.iter().filter_map(|server| {
            let (name, catalogue) = (&server.definition.name, server.catalogue()?);
            let text = catalogue.instructions.as_ref()?.replace("</mcp_server", "<\\/mcp_server");
            let is_offered = catalogue.tools.keys().any(|tool| admits(session, tool));
            is_offered.then(|| format!("<mcp_server name={name:?}>\n{text}\n</mcp_server>"))
        });
        let instructions = instructions.collect::<Vec<_>>().join("\n");
        if !instructions.is_empty() {
            let text = format!("What these servers say about their own tools:\n{instructions}");
            session.tell_context(TOPIC, text)?;
        }
        if self.is_searched(session) {
            session.tell_context("mcp-tools", self.index(session))?;
        }
        next.run(step).await
    }

    fn tell_user(&self, session: &Session, server: &Server) -> Result<()> {
        let (name, origin) = (&server.definition.name, &server.definition.origin);
        let (state, problem) = (server.state(), server.problem());
        let news = match (state, problem) {
            (McpState::Ready, None) => return Ok(()),
            (McpState::Ready, Some(faults)) => format!("is ready, but {faults}"),
            (McpState::Starting, _) => {
                "is slow to start; its tools join in when it is ready".into()
            }
            (McpState::Reconnecting, why) => {
                format!("is being tried again: {}", why.unwrap_or_default())
            }
            (McpState::Failed, why) => format!("is not used: {}", why.unwrap_or_default()),
        };
        if self.is_news(session, format!("{name} {state}")) {
            session.notify(format!("the MCP server {name} ({origin}) {news}"))?;
        }
        Ok(())
    }

    fn specs(self: &Arc<Self>, session: &Session) -> Result<Vec<ToolSpec>> {
        let (mut specs, mut has_resources) = (Vec::new(), false);
        let is_searched = self.is_searched(session);
        if is_searched {
            specs.extend(search::tools(self)?.map(|tool| tool.spec));
            has_resources = resources::were_offered(session);
        }
        for server in self.known(session).unwrap_or_default().iter() {
            match server.catalogue() {
                Some(catalogue) if is_searched => has_resources |= catalogue.has_resources,
                None if is_searched => {}
                Some(catalogue) => {
                    specs.extend(catalogue.tools.values().map(|tool| tool.spec.clone()));
                    has_resources |= catalogue.has_resources;
                }
                None => {
                    let earlier = remembered(session, server);
                    has_resources |= !earlier.is_empty() && resources::were_offered(session);
                    specs.extend(earlier);
                }
            }
        }
        if has_resources {
            specs.extend(resources::tools(self)?.map(|tool| tool.spec));
        }
        Ok(specs)
    }

    fn find(self: &Arc<Self>, session: &Session, name: &str) -> Option<Arc<ToolEntry>> {
        if resources::NAMES.contains(&name) || search::NAMES.contains(&name) {
            let mut tools =
                resources::tools(self).ok()?.into_iter().chain(search::tools(self).ok()?);
            return tools.find(|tool| tool.spec.name == name).map(Arc::new);
        }
        self.known(session)?.iter().find_map(|server| match server.catalogue() {
            Some(catalogue) => catalogue.tools.get(name).cloned(),
            None => {
                let spec = remembered(session, server).into_iter().find(|it| it.name == name)?;
                Some(Awaited::entry(server.clone(), spec).into())
            }
        })
    }
}
