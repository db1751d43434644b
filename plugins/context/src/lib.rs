//! Instruction files, skills, plans and the other things that the model is told.
//!
//! All of it is appended to the history before a request, and nothing told is ever edited.

mod agents;
mod check;
mod commands;
mod git;
mod images;
mod instructions;
mod ledger;
mod memory;
mod plan;
mod project;
mod references;
mod repeat;
mod skills;
mod telling;
mod todo;

use dsh_actors::Plugin;
pub use telling::survey;

pub fn plugins() -> Vec<Plugin> {
    vec![
        commands::plugin(),
        commands::settings::plugin(),
        commands::init::plugin(),
        references::plugin(),
        instructions::plugin(),
        skills::plugin(),
        agents::plugin(),
        memory::plugin(),
        todo::plugin(),
        plan::plugin(),
        repeat::plugin(),
        check::plugin(),
        git::plugin(),
        images::plugin(),
    ]
}
