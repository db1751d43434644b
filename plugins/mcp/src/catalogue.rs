//! What a server offers, as of its latest lists.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use dsh_actors::tool::ToolEntry;
use dsh_events::{Effects, Json, ToolSpec};
use dsh_projections::{glimpse, start_and_end};
use rmcp::{Peer, RoleClient, model::Prompt};
use serde_json::Value;

use crate::{
    call::{Line, explain},
    naming::public_name,
    schema,
    tool::ServerTool,
};

/// A tool's description and a server's instructions are each cut to this length.
const TEXT_BYTES: usize = 4096;

#[derive(Default)]
pub struct Catalogue {
    /// The key is the name that the model knows, so that the order does not depend on the server's.
    pub tools: BTreeMap<String, Arc<ToolEntry>>,
    /// The key is the name of the prompt's slash command.
    pub prompts: BTreeMap<String, Prompt>,
    pub has_resources: bool,
    pub instructions: Option<String>,
    /// What was left out, and why.
    pub faults: Vec<String>,
}

impl Catalogue {
    pub async fn fetch(line: &Line, peer: &Peer<RoleClient>, patience: Duration) -> Result<Self> {
        let about = peer.peer_info().context("it did not say what it offers")?;
        let list = |is_offered: bool, method: &'static str, field: &'static str| async move {
            if is_offered {
                line.pages(peer, method, field, patience).await
            } else {
                Ok(Vec::new())
            }
        };
        let (tools, prompts) = tokio::join!(
            list(about.capabilities.tools.is_some(), "tools/list", "tools"),
            list(about.capabilities.prompts.is_some(), "prompts/list", "prompts"),
        );
        let mut catalogue = Self {
            has_resources: about.capabilities.resources.is_some(),
            instructions: about.instructions.as_deref().map(short).filter(|it| !it.is_empty()),
            ..Self::default()
        };
        let unlisted = |error| anyhow!("its tools could not be listed: {}", explain(&error));
        for tool in tools.map_err(unlisted)? {
            match entry(line, &tool) {
                Ok(it) => drop(catalogue.tools.entry(it.spec.name.clone()).or_insert(it.into())),
                Err(why) => {
                    let name = glimpse(&tool["name"].to_string(), 100);
                    catalogue.faults.push(format!("the tool {name} is left out: {why:#}"));
                }
            }
        }
        let prompts = prompts.unwrap_or_else(|error| {
            catalogue.faults.push(format!("its prompts could not be listed: {}", explain(&error)));
            Vec::new()
        });
        for prompt in prompts.into_iter().flat_map(serde_json::from_value::<Prompt>) {
            catalogue.prompts.insert(public_name(&line.name, &prompt.name).to_lowercase(), prompt);
        }
        Ok(catalogue)
    }
}

fn short(text: &str) -> String {
    start_and_end(text.trim(), TEXT_BYTES, " […] ").into()
}

fn entry(line: &Line, tool: &Value) -> Result<ToolEntry> {
    let name = tool["name"].as_str().filter(|name| !name.is_empty()).context("it has no name")?;
    let schema =
        schema::normalise(&tool["inputSchema"]).context("its input schema is malformed")?;
    let description = tool["description"].as_str().or(tool["title"].as_str()).unwrap_or(name);
    let spec = ToolSpec {
        name: public_name(&line.name, name),
        description: short(description),
        parameters: Json::new(&schema)?,
    };
    let reads_only = tool["annotations"]["readOnlyHint"] == true;
    let body =
        ServerTool { line: line.clone(), name: name.into(), public: spec.name.clone(), reads_only };
    let effects = if reads_only { Effects::ReadOnly } else { Effects::Irreversible };
    Ok(ToolEntry { spec, effects, timeout: None, body: Box::new(body) })
}
