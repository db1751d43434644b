//! Instruction files, skills, plans and the other things that the model is told.

use dsh_actors::Plugin;

pub fn plugins() -> Vec<Plugin> {
    Vec::new()
}
