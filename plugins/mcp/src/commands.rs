//! `/mcp`, and a slash command for each of the servers' prompts.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use dsh_actors::{
    Scope, Session,
    seams::{CommandCall, CommandOutput, McpStatus, SlashCommand},
};
use dsh_projections::glimpse;
use rmcp::model::{Prompt, PromptArgument};
use serde_json::{Map, Value, json};

use crate::{call::Line, content::words_of, offer::may_use_servers, roster::Roster};

pub fn register(scope: &Scope, roster: &Arc<Roster>) {
    let (own, sourcing) = (roster.clone(), roster.clone());
    let summary = "Show the MCP servers, or start one afresh";
    scope.register(SlashCommand::new("mcp", "[restart NAME]", summary, move |call| {
        mcp(own.clone(), call)
    }));
    scope.command_source(move |session| prompts(sourcing.clone(), session));
}

async fn mcp(roster: Arc<Roster>, call: CommandCall) -> Result<CommandOutput> {
    let servers = roster.refresh(&call.session).await?;
    match call.args.split_once(char::is_whitespace) {
        None if call.args.is_empty() => {}
        Some(("restart" | "reconnect", name)) => {
            let server = servers.iter().find(|server| server.definition.name == name.trim());
            server
                .with_context(|| format!("there is no server {name:?}; /mcp lists them"))?
                .restart()
        }
        _ => bail!("use /mcp, or /mcp restart NAME"),
    }
    for server in servers.iter() {
        server.line.listed().await;
    }
    let statuses: Vec<_> = servers.iter().map(|server| server.status()).collect();
    Ok(CommandOutput::text(report(&statuses)))
}

/// Describes the state of each server for a person to read.
pub fn report(servers: &[McpStatus]) -> String {
    if servers.is_empty() {
        return "No MCP server is set up. Add one with \"dsh mcp add\".".into();
    }
    let width = servers.iter().map(|server| server.name.chars().count()).max().unwrap_or(0);
    let describe = |server: &McpStatus| {
        let count = |count, what| match count {
            0 => None,
            1 => Some(format!("1 {what}")),
            _ => Some(format!("{count} {what}s")),
        };
        let facts = [
            Some(server.state.to_string()),
            count(server.tools.len(), "tool"),
            count(server.prompts.len(), "prompt"),
            server.has_resources.then(|| "resources".into()),
            Some(server.target.clone()).filter(|target| !target.is_empty()),
            Some(server.origin.clone()),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let problem = server.problem.iter().flat_map(|problem| problem.lines());
        let problem: String = problem.map(|line| format!("\n{:width$}  {line}", "")).collect();
        format!("{:width$}  {facts}{problem}", server.name)
    };
    servers.iter().map(describe).collect::<Vec<_>>().join("\n")
}

async fn prompts(roster: Arc<Roster>, session: Session) -> Result<Vec<SlashCommand>> {
    let mut commands = Vec::new();
    if !may_use_servers(&session) {
        return Ok(commands);
    }
    for server in roster.of(&session).await?.iter() {
        server.line.listed().await;
        for (name, prompt) in &server.catalogue().unwrap_or_default().prompts {
            let summary = glimpse(prompt.description.as_ref().unwrap_or(&prompt.name), 100);
            let (usage, line, prompt) = (usage(prompt), server.line.clone(), prompt.clone());
            commands.push(SlashCommand::new(name, &usage, &summary, move |call| {
                fill_in(line.clone(), prompt.clone(), call.args)
            }));
        }
    }
    Ok(commands)
}

fn usage(prompt: &Prompt) -> String {
    let word = |argument: &PromptArgument| match argument.required {
        Some(true) => argument.name.to_uppercase(),
        _ => format!("[{}]", argument.name.to_uppercase()),
    };
    prompt.arguments.iter().flatten().map(word).collect::<Vec<_>>().join(" ")
}

async fn fill_in(line: Line, prompt: Prompt, typed: String) -> Result<CommandOutput> {
    let params = json!({"name": prompt.name, "arguments": arguments(&prompt, &typed)?});
    let result = line.request("prompts/get", params).await?;
    let messages = result["messages"].as_array().into_iter().flatten();
    let text = words_of(messages.map(|message| &message["content"]));
    ensure!(!text.trim().is_empty(), "the server {} gave an empty prompt", line.name);
    Ok(CommandOutput { text: String::new(), prompt: Some(text) })
}

/// Arguments are typed in order, quoted as in a shell, or as `NAME=VALUE`. A prompt's only argument
/// takes all the text.
fn arguments(prompt: &Prompt, typed: &str) -> Result<Map<String, Value>> {
    let wanted = prompt.arguments.as_deref().unwrap_or_default();
    let words = match wanted {
        [_] if !typed.is_empty() => vec![typed.to_owned()],
        _ => shlex::split(typed).context("a quote is not closed")?,
    };
    let (mut given, mut unnamed) = (Map::new(), Vec::new());
    for word in words {
        match word.split_once('=').filter(|(name, _)| wanted.iter().any(|it| it.name == *name)) {
            Some((name, value)) => drop(given.insert(name.into(), value.into())),
            None => unnamed.push(word),
        }
    }
    let mut unnamed = unnamed.into_iter();
    for PromptArgument { name, required, .. } in wanted {
        if !given.contains_key(name) {
            let value = unnamed.next();
            let is_met = value.is_some() || *required != Some(true);
            ensure!(is_met, "{name} is missing; this prompt takes {}", usage(prompt));
            given.extend(value.map(|value| (name.clone(), value.into())));
        }
    }
    ensure!(
        unnamed.next().is_none(),
        "this prompt takes {} arguments at most; quote one that has spaces",
        wanted.len()
    );
    Ok(given)
}
