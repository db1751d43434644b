//! The `lsp` tool: definitions, references, implementations and hover text from language servers.

mod answer;
mod connection;
mod server;
mod tool;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![tool::plugin()]
}
