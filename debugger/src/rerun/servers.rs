//! Offers the MCP tools that the recording had. No server is started: their results are recorded too.

use std::{collections::HashMap, sync::Arc};

use dsh_actors::{
    BoxFuture, NoConfig, Plugin, Session,
    hooks::AgentRequest,
    tool::{Escalation, Invocation, Outcome, ToolBody, ToolEntry, ToolError, ToolSource},
};
use dsh_events::{Effects, Event, Member, Step, ToolCode, ToolSpec};
use serde_json::Value;

use super::stage::step_of;
use crate::compare::run::Run;

type Offers = HashMap<(Member, u32, u32), Arc<[ToolSpec]>>;

pub fn plugin(recorded: &Run) -> Plugin {
    let (mut offers, mut latest) = (Offers::new(), HashMap::<Member, Arc<[ToolSpec]>>::new());
    for (member, event) in &recorded.events {
        match &event.event {
            Event::RequestHeader(change) => {
                let served = change.header.tools.iter().filter(|it| dsh_mcp::is_mcp_tool(&it.name));
                latest.insert(*member, served.cloned().collect());
            }
            // A fork of its parent starts with the parent's tools.
            Event::SubagentStarted(child) => {
                let inherited = latest.get(member).cloned().unwrap_or_default();
                latest.entry(child.member).or_insert(inherited);
            }
            Event::LlmRequest(it) => {
                let tools = latest.get(member).cloned().unwrap_or_default();
                offers.insert((*member, it.turn, it.step), tools);
            }
            _ => {}
        }
    }
    let offers = Arc::new(offers);
    let offered = move |session: &Session| {
        let Step { turn, step } = step_of(session);
        offers.get(&(session.id().split().1, turn, step)).cloned().unwrap_or_default()
    };
    Plugin::new("rerun-servers", move |_: NoConfig, cx| {
        let (asking, finding) = (offered.clone(), offered.clone());
        cx.around(AgentRequest, move |input, next| {
            let served = asking(&input.session);
            async move {
                let mut header = next.run(input).await?;
                header.tools = header.tools.iter().chain(&*served).cloned().collect();
                Ok(header)
            }
        });
        cx.register(ToolSource(Box::new(move |session, name| {
            let spec = finding(session).iter().find(|it| it.name == name)?.clone();
            let (effects, body) = (Effects::Irreversible, Box::new(Offline));
            Some(Arc::new(ToolEntry { spec, effects, timeout: None, body }))
        })));
        Ok(())
    })
}

struct Offline;

impl ToolBody for Offline {
    fn inspect(&self, _: &Value) -> Result<Option<Escalation>, ToolError> {
        Ok(None)
    }

    fn call<'a>(&'a self, _: &'a Invocation) -> BoxFuture<'a, Outcome> {
        Box::pin(async {
            Err(ToolError::new(ToolCode::RERUN_OFFLINE, "a rerun starts no MCP server"))
        })
    }
}
