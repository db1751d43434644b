//! Runs hook commands that were written for Claude Code or Codex.
//!
//! `book` finds a session's hooks, `engine` runs those of one event, and `calls`, `asking` and
//! `turns` put what they decide into effect. `guards` applies the rules of `permissions`, which
//! come from the same files.

mod asking;
mod book;
mod calls;
mod dialect;
mod engine;
mod file;
mod guards;
mod matcher;
mod merged;
mod permissions;
mod process;
mod reply;
mod rows;
mod transcript;
mod turns;

use dsh_actors::Plugin;

use crate::dialect::Dialect;

pub fn plugins() -> Vec<Plugin> {
    vec![
        rows::engine(),
        rows::file("hooks-claude-code", Dialect::ClaudeCode),
        rows::file("hooks-codex", Dialect::Codex),
    ]
}
