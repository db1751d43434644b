//! The row `system-prompt`: who the agent is, which never changes, and where it is, which may.

use std::sync::LazyLock;

use anyhow::Result;
use dsh_actors::{
    Context, Plugin,
    hooks::{PreStep, PromptSection, StepInput},
};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

const PERSONA: &str = include_str!("persona.md");

/// A date needs only the zone's rules. To find its name too, jiff lists every zone that there is.
static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    let rules = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime").ok());
    rules
        .flatten()
        .and_then(|it| TimeZone::tzif("local", &it).ok())
        .unwrap_or_else(TimeZone::system)
});

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Replaces the opening of the system prompt. `{{model}}` and `{{cwd}}` are filled in.
    persona: Option<String>,
}

pub fn plugin() -> Plugin {
    Plugin::new("system-prompt", start)
}

fn start(config: Config, cx: &Context) -> Result<()> {
    cx.register(PromptSection(config.persona.unwrap_or_else(|| PERSONA.into())));
    cx.around(PreStep, move |input: StepInput, next| {
        let today = ZONE.to_datetime(jiff::Timestamp::now()).date();
        async move {
            let (workspace, cwd) = input.session.read(|state| (state.settings.workspace.clone(), state.settings.cwd.clone()));
            let moved = if cwd == workspace { String::new() } else { format!("Current directory: {}\n", cwd.display()) };
            let (os, workspace) = (std::env::consts::OS, workspace.display());
            let text = format!("<environment>\nWorkspace: {workspace}\n{moved}System: {os}\nDate: {today}\n</environment>");
            input.session.tell_context("environment", text)?;
            next.run(input).await
        }
    });
    Ok(())
}
