//! Other makers' agents as subagents. Each row is one program, with a tool that hands it a task.

mod bounds;
mod budget;
mod protocol;
mod recorder;
mod row;
mod run;
mod wire;

use dsh_actors::Plugin;

use protocol::Protocol;

pub fn plugins() -> Vec<Plugin> {
    vec![
        row::plugin("subagent-claude-code", Protocol::Claude),
        row::plugin("subagent-codex", Protocol::Codex),
        row::plugin("subagent-acp", Protocol::Acp),
    ]
}
