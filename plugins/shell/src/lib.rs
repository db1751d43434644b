//! Shell commands, background jobs and terminals.

mod bash;
mod command;
mod foreground;
mod jobs;
mod launcher;
mod left_running;
mod marker;
mod output;
mod persistent;
mod shell;
mod terminal;

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    vec![
        bash::plugin(),
        persistent::plugin(),
        jobs::plugin(),
        jobs::tools::plugin(),
        terminal::plugin(),
    ]
}
