//! Runs hook commands written for Claude Code or Codex.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![]
}
