//! The rows `tool-subagent` and `tool-subagent-control`.

use dsh_actors::{
    NoConfig, Plugin,
    seams::{Assignment, Descendant, Subagents},
    tool::{Invocation, Outcome, Output, Tool, ToolError},
};
use dsh_events::{Effects, Member, Message, SubagentStatus, ToolFilter};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// `list_agents` shows only this many of the subagents that have settled, the latest ones.
const MOST_SETTLED_LISTED: usize = 100;

pub fn starting() -> Plugin {
    Plugin::new("tool-subagent", |_: NoConfig, cx| {
        cx.tool(Subagent(cx.inject()?))?;
        cx.tool(Fork(cx.inject()?))
    })
    .injects::<Subagents>()
}

pub fn steering() -> Plugin {
    Plugin::new("tool-subagent-control", |_: NoConfig, cx| {
        cx.tool(SendMessage(cx.inject()?))?;
        cx.tool(ListAgents(cx.inject()?))?;
        cx.tool(InterruptAgent(cx.inject()?))
    })
    .injects::<Subagents>()
}

struct Subagent(Subagents);

/// Hand a task to a new agent that sees only the prompt, and get its answer. Calls in one step run in parallel.
#[derive(Deserialize, JsonSchema)]
struct SubagentArgs {
    /// 3-5 words
    description: String,
    prompt: String,
    /// Return now; the answer comes as a message
    run_in_background: Option<bool>,
    /// A listed agent definition
    agent: Option<String>,
    model: Option<String>,
    persona: Option<String>,
    /// Allow only these
    tools: Option<Vec<String>>,
    /// JSON Schema for the answer
    schema: Option<Map<String, Value>>,
    /// Work in a copy of the workspace and return a diff
    isolated: Option<bool>,
}

impl Tool for Subagent {
    type Args = SubagentArgs;
    const NAME: &str = "subagent";
    const EFFECTS: Effects = Effects::Recoverable;
    const DELEGATES: bool = true;

    async fn run(&self, args: SubagentArgs, call: &Invocation) -> Outcome {
        let (header, in_code) = call
            .session
            .read(|state| (state.preamble.header().clone(), state.scripts.tools.clone()));
        let is_unknown = |name: &&String| {
            header.tools.iter().all(|tool| tool.name != **name) && !in_code.contains(*name)
        };
        if let Some(name) = args.tools.iter().flatten().find(is_unknown) {
            return Err(ToolError::invalid_arguments(format!("you have no tool {name:?} to give")));
        }
        // Some models fill in every parameter, with nothing where they mean to leave it out.
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let task = Assignment {
            label: args.description,
            prompt: args.prompt,
            agent: given(args.agent),
            model: given(args.model),
            persona: given(args.persona),
            tools: ToolFilter { allow: args.tools, deny: Vec::new() },
            schema: args.schema.filter(|schema| !schema.is_empty()).map(Value::Object),
            isolated: args.isolated.unwrap_or_default(),
            ..Assignment::default()
        };
        self.0.delegate(call, task, args.run_in_background.unwrap_or_default()).await
    }
}

struct Fork(Subagents);

/// As subagent, but it also sees this conversation so far.
#[derive(Deserialize, JsonSchema)]
struct ForkArgs {
    description: String,
    prompt: String,
    run_in_background: Option<bool>,
    isolated: Option<bool>,
}

impl Tool for Fork {
    type Args = ForkArgs;
    const NAME: &str = "subagent_fork";
    const EFFECTS: Effects = Effects::Recoverable;
    const DELEGATES: bool = true;

    async fn run(&self, args: ForkArgs, call: &Invocation) -> Outcome {
        let task = Assignment {
            label: args.description,
            prompt: args.prompt,
            fork: true,
            isolated: args.isolated.unwrap_or_default(),
            ..Assignment::default()
        };
        self.0.delegate(call, task, args.run_in_background.unwrap_or_default()).await
    }
}

struct SendMessage(Subagents);

/// Steer your running subagent, or give a finished one more work. Its answer comes as a message.
#[derive(Deserialize, JsonSchema)]
struct SendArgs {
    agent_id: Member,
    message: String,
}

impl Tool for SendMessage {
    type Args = SendArgs;
    const NAME: &str = "send_message";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: SendArgs, call: &Invocation) -> Outcome {
        if args.message.trim().is_empty() {
            return Err(ToolError::invalid_arguments("the message is blank"));
        }
        let (child, id) = (args.agent_id, format!("parent-{}", call.key()).into());
        let message = Message { id, ..Message::plugin(crate::PARENT, args.message) };
        self.0.send(call.session.clone(), child, message).await?;
        Ok(Output::text(format!("Subagent {child} has the message.")))
    }
}

struct ListAgents(Subagents);

/// List your subagents and their status.
#[derive(Deserialize, JsonSchema)]
struct ListArgs {
    scope: Option<Reach>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Reach {
    Children,
    Descendants,
}

impl Tool for ListAgents {
    type Args = ListArgs;
    const NAME: &str = "list_agents";
    const EFFECTS: Effects = Effects::ReadOnly;

    async fn run(&self, args: ListArgs, call: &Invocation) -> Outcome {
        let own = call.session.id().split().1;
        let mut all = self.0.list(call.session.clone()).await?;
        all.retain(|it| it.parent == own || args.scope == Some(Reach::Descendants));
        let is_settled = |it: &Descendant| it.status != SubagentStatus::Running;
        let older =
            all.iter().filter(|it| is_settled(it)).count().saturating_sub(MOST_SETTLED_LISTED);
        all.extract_if(.., |it| is_settled(it)).take(older).for_each(drop);
        let line = |it: &Descendant| {
            let status = if it.queued { "queued".into() } else { it.status.to_string() };
            let under =
                if it.parent == own { String::new() } else { format!(", under {}", it.parent) };
            format!("{} ({status}{under}): {}", it.member, it.label)
        };
        let mut lines: Vec<_> = all.iter().map(line).collect();
        lines.extend((older > 0).then(|| format!("{older} older ones have ended.")));
        lines.extend(all.is_empty().then(|| "You have no subagents.".into()));
        Ok(Output::text(lines.join("\n")))
    }
}

struct InterruptAgent(Subagents);

/// Stop a subagent and all below it.
#[derive(Deserialize, JsonSchema)]
struct InterruptArgs {
    agent_id: Member,
}

impl Tool for InterruptAgent {
    type Args = InterruptArgs;
    const NAME: &str = "interrupt_agent";
    const EFFECTS: Effects = Effects::Recoverable;

    async fn run(&self, args: InterruptArgs, call: &Invocation) -> Outcome {
        let member = args.agent_id;
        let was_running = self.0.stop(call.session.clone(), member).await?;
        let what = if was_running { "has been stopped" } else { "is not running" };
        Ok(Output::text(format!("Subagent {member} {what}.")))
    }
}
