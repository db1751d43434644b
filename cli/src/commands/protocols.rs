//! `dsh acp` and `dsh sdk`: the front ends that a program talks to, on stdin and stdout.

use anyhow::Result;
use serde_json::json;

use super::Command;
use crate::{args::AgentFlags, limits::require_budget, shell::Shell};

#[derive(clap::Args, Default)]
pub struct Protocol {
    #[command(flatten)]
    agent: AgentFlags,
}

/// The command that a bare `dsh --profile NAME` means, if that profile has one of these front ends.
pub fn of_profile(shell: &Shell) -> Result<Option<Command>> {
    let Some(profile) = shell.launcher.profile.as_deref() else { return Ok(None) };
    Ok(shell.compose(profile)?.into_rows().iter().find_map(|row| match row.plugin.name {
        "acp" => Some(Command::Acp(Protocol::default())),
        "sdk" => Some(Command::Sdk(Protocol::default())),
        _ => None,
    }))
}

impl Protocol {
    /// `name` is that of the profile, and of its front end.
    pub fn run(self, name: &str, shell: &Shell) -> Result<u8> {
        let composition = shell.compose(name)?;
        let has_flags = self.agent != AgentFlags::default();
        let options = self.agent.options(shell)?;
        let config = if has_flags { json!({"options": options}) } else { json!({}) };
        let rows = composition.rows_for(name, &config)?;
        require_budget(&options, &rows)?;
        shell.boot(rows)
    }
}
