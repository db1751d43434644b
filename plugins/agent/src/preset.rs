//! The row `agent-presets`: offers the model the tools of its session's preset.

use anyhow::Context;
use dsh_actors::{
    Plugin, Scope, Session,
    hooks::{AgentRequest, PreStep, RequestInput, StepInput},
    seams::Configuration,
    tool::ToolEntry,
};
use dsh_events::{Event, Preset, ToolSpec};
use dsh_projections::is_spelled_alike;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The preset of a new session that is given none.
    default: Option<String>,
}

pub fn plugin() -> Plugin {
    Plugin::new("agent-presets", |config: Config, cx| {
        if let Some(name) = config.default.clone() {
            let scope = cx.scope.clone();
            cx.around(PreStep, move |input: StepInput, next| {
                let (scope, name) = (scope.clone(), name.clone());
                async move {
                    give_default(&scope, name, &input.session).await?;
                    next.run(input).await
                }
            });
        }
        let scope = cx.scope.clone();
        cx.around(AgentRequest, move |input: RequestInput, next| {
            let (scope, default) = (scope.clone(), config.default.clone());
            async move {
                // A plugin that calls a tool before the first step asks here which tools there are.
                if let Some(name) = default {
                    give_default(&scope, name, &input.session).await?;
                }
                let preset = input.session.read(|state| state.settings.preset.clone());
                let mut header = next.run(input).await?;
                if !preset.rows.is_empty() || preset.tools != Default::default() {
                    header.tools = offered(&scope, &preset, &header.tools)?.into();
                }
                Ok(header)
            }
        });
        Ok(())
    })
}

async fn give_default(scope: &Scope, name: String, session: &Session) -> anyhow::Result<()> {
    let is_blank = session
        .read(|state| state.settings.preset.name.is_empty() && state.preamble.system().is_empty());
    if is_blank && session.id().is_root() {
        let presets: Configuration =
            scope.lookup().context("a default preset needs the row configuration")?;
        session.append(Event::Preset(presets.preset(name).await?.into()))?;
    }
    Ok(())
}

fn offered(scope: &Scope, preset: &Preset, usual: &[ToolSpec]) -> anyhow::Result<Vec<ToolSpec>> {
    let (entries, mut tools) = (scope.registered::<ToolEntry>(), Vec::<ToolSpec>::new());
    for row in &preset.rows {
        let mut own = entries.iter().filter(|entry| **entry.scope.name() == **row).peekable();
        anyhow::ensure!(
            own.peek().is_some(),
            "the preset {} needs the tools of the row {row}, which is not running; enable it, or give another --preset",
            preset.name
        );
        tools.extend(own.map(|entry| entry.spec.clone()));
    }
    let is_free = |tool: &&ToolSpec| tools.iter().all(|own| own.name != tool.name);
    let rest: Vec<_> = usual.iter().filter(is_free).cloned().collect();
    tools.extend(rest);
    check_spelling(preset, &tools)?;
    tools.retain(|tool| preset.tools.admits(&tool.name));
    Ok(tools)
}

/// `without: [Bash]` must not pass for a limit while it leaves `bash` on offer.
fn check_spelling(preset: &Preset, tools: &[ToolSpec]) -> anyhow::Result<()> {
    let named = preset.tools.allow.iter().flatten().chain(&preset.tools.deny);
    for name in named.filter(|name| tools.iter().all(|tool| tool.name != **name)) {
        if let Some(meant) = tools.iter().find(|tool| is_spelled_alike(&tool.name, name)) {
            anyhow::bail!(
                "the preset {} names the tool {name}; write it as {}, and give --preset again",
                preset.name,
                meant.name
            );
        }
    }
    Ok(())
}
