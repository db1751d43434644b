//! A row: its settings, its tool, and the runner that the tool's children get.

use std::{collections::BTreeMap, num::NonZeroU64, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use dsh_actors::{
    Context, Plugin, Scope,
    hooks::SubagentStop,
    seams::{Approval, Assignment, Credentials, Journal, Runner, Sandbox, Subagents, Subprocess},
    tool::{Invocation, Outcome, Tool, ToolEntry},
};
use dsh_events::{Effects, Json, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::protocol::Protocol;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The tool is `subagent_NAME`.
    name: Option<String>,
    /// The program, and any arguments of your own.
    #[serde(default)]
    command: Vec<String>,
    /// The names of the keys that it gets.
    #[serde(default)]
    pub keys: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Files and folders of its own, such as a login, that it may read and change in the sandbox.
    #[serde(default)]
    pub writable: Vec<PathBuf>,
    pub timeout_ms: Option<NonZeroU64>,
    pub max_output_bytes: Option<NonZeroU64>,
}

/// One row's program, and all that running it takes.
pub struct Program {
    pub name: String,
    pub command: Vec<String>,
    pub protocol: Protocol,
    pub config: Config,
    pub user_home: Option<PathBuf>,
    pub scope: Scope,
    pub approval: Approval,
    pub credentials: Credentials,
    pub journal: Journal,
    pub sandbox: Sandbox,
    pub subprocess: Subprocess,
}

pub fn plugin(row: &'static str, protocol: Protocol) -> Plugin {
    Plugin::new(row, move |config: Config, cx| start(protocol, config, cx))
        .injects::<Approval>()
        .injects::<Credentials>()
        .injects::<Journal>()
        .injects::<Sandbox>()
        .injects::<Subagents>()
        .injects::<Subprocess>()
}

fn start(protocol: Protocol, config: Config, cx: &Context) -> Result<()> {
    let name = config.name.clone().unwrap_or_else(|| protocol.name().into());
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    ensure!(
        is_plain && (1..=50).contains(&name.len()),
        "the name {name:?} must be 1 to 50 letters, digits, - or _"
    );
    let tool = format!("subagent_{name}");
    let is_taken = cx.registered::<ToolEntry>().iter().any(|entry| entry.spec.name == tool);
    ensure!(!is_taken, "there is a tool {tool} already; give this row another \"name\"");
    let command = match &config.command[..] {
        [] => protocol.program().into_iter().map(String::from).collect(),
        given => given.to_vec(),
    };
    ensure!(!command.is_empty(), "it needs a \"command\", such as [gemini, --acp]");

    cx.register(ToolEntry {
        spec: spec(tool, &name)?,
        effects: Delegate::EFFECTS,
        timeout: None,
        body: Box::new(Delegate { runner: name.clone(), subagents: cx.inject()? }),
    });
    let program = Arc::new(Program {
        name: name.clone(),
        command,
        protocol,
        config,
        user_home: cx.launch.user_home.clone(),
        scope: cx.scope.clone(),
        approval: cx.inject()?,
        credentials: cx.inject()?,
        journal: cx.inject()?,
        sandbox: cx.inject()?,
        subprocess: cx.inject()?,
    });
    let own = program.clone();
    cx.on(SubagentStop, move |child| own.clone().note_changes(child));
    cx.register(Runner { name, run: Box::new(move |child| Box::pin(program.clone().run(child))) });
    Ok(())
}

/// The spec is written out, because the name and the description differ from row to row.
fn spec(tool: String, name: &str) -> Result<ToolSpec> {
    let description = format!(
        "Hand a task to {name}, another coding agent, and get its answer. It sees only the prompt \
         and the workspace, and takes no further messages."
    );
    let parameters = Json::new(&json!({
        "type": "object",
        "properties": {
            "description": {"type": "string", "description": "3-5 words"},
            "prompt": {"type": "string"},
            "run_in_background": {"type": "boolean"},
            "isolated": {"type": "boolean", "description": "Work in a copy and return a diff"},
        },
        "required": ["description", "prompt"],
    }))?;
    Ok(ToolSpec { name: tool, description, parameters })
}

struct Delegate {
    runner: String,
    subagents: Subagents,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    description: String,
    prompt: String,
    run_in_background: Option<bool>,
    isolated: Option<bool>,
}

impl Tool for Delegate {
    type Args = Args;
    const NAME: &str = "an external subagent";
    const EFFECTS: Effects = Effects::Recoverable;
    const DELEGATES: bool = true;

    async fn run(&self, args: Args, call: &Invocation) -> Outcome {
        let task = Assignment {
            label: args.description,
            prompt: args.prompt,
            isolated: args.isolated.unwrap_or_default(),
            runner: Some(self.runner.clone()),
            ..Assignment::default()
        };
        self.subagents.delegate(call, task, args.run_in_background.unwrap_or_default()).await
    }
}
