//! The subagents that a plugin starts and steers.

use anyhow::{Result, bail};
use dsh_actors::seams::{Assignment, Descendant, Subagents, report};
use dsh_events::{Handover, Member, Message, SubagentStatus, ToolFilter};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Visit;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Run(Box<Task>),
    Start(Box<Task>),
    Wait(Member),
    Send(Member, String),
    Stop(Member),
    List(()),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Task {
    prompt: String,
    #[serde(default)]
    label: String,
    model: Option<String>,
    agent: Option<String>,
    persona: Option<String>,
    tools: Option<Vec<String>>,
    schema: Option<Value>,
    #[serde(default)]
    isolated: bool,
    #[serde(default)]
    fork: bool,
    #[serde(default)]
    read_only: bool,
}

impl Task {
    fn assignment(self, key: String, handover: Handover) -> Assignment {
        Assignment {
            key,
            handover,
            label: self.label,
            prompt: self.prompt,
            fork: self.fork,
            agent: self.agent,
            model: self.model,
            persona: self.persona,
            tools: ToolFilter { allow: self.tools, deny: Vec::new() },
            schema: self.schema,
            isolated: self.isolated,
            read_only: self.read_only,
            ..Assignment::default()
        }
    }
}

impl Visit {
    pub(super) async fn agents(&self, order: Order, key: String) -> Result<Value> {
        self.instance.require_conversation("a subagent")?;
        let (agents, parent) = (self.seam::<Subagents>()?, self.session()?.clone());
        let (plugin, key) = (self.instance.name(), format!("plugin-{key}"));
        let child = match order {
            Order::Run(task) => {
                agents.start(parent.clone(), task.assignment(key, Handover::Plugin)).await?
            }
            Order::Wait(child) => child,
            Order::Start(task) => {
                return Ok(json!(
                    agents.start(parent, task.assignment(key, Handover::Message)).await?
                ));
            }
            Order::Send(child, text) => {
                let message = Message { id: key.into(), ..Message::plugin(plugin, text) };
                agents.send(parent, child, message).await?;
                return Ok(Value::Null);
            }
            Order::Stop(child) => return Ok(agents.stop(parent, child).await?.into()),
            Order::List(()) => {
                let show = |Descendant { member, parent, label, status, .. }| json!({"id": member, "parent": parent, "label": label, "status": status});
                return Ok(agents.list(parent).await?.into_iter().map(show).collect());
            }
        };
        let (_, settled) = agents.wait(parent, child).await?;
        if settled.status != SubagentStatus::Completed {
            bail!("{}", report(&settled));
        }
        let texts = [Some(settled.text), settled.changes].into_iter().flatten();
        Ok(match settled.value {
            Some(value) => value.parse()?,
            None => texts.collect::<Vec<_>>().join("\n\n").into(),
        })
    }
}
