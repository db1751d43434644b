//! The agent: its loop, the pipeline of its tool calls, and what it is told about itself.

mod agent;
mod agents;
mod arguments;
mod calls;
mod pipeline;
mod preset;
mod prompt;
mod request;
mod stream;
mod turn;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![
        dsh_actors::owners(),
        agents::plugin(),
        pipeline::plugin(),
        preset::plugin(),
        prompt::plugin(),
    ]
}
